// An image as a blend of 2D Gaussians. This is the forward shader and nothing else: the loop has no bound, and no
// buffer has derivative code.

static const int TILE_SIZE = TILE;

// A Gaussian of height one, lowered so that it ends at REACH standard deviations.
float gaussian(float2 offset, float2 inverseScale, float2 axis)
{
    float2 local = float2(dot(axis, offset), axis.x * offset.y - axis.y * offset.x) * inverseScale;
    return max(exp(-0.5 * dot(local, local)) - exp(-0.5 * REACH * REACH), 0.0);
}

// Tile t is touched by the Gaussians that tileLists names from tileStarts[t] up to tileStarts[t + 1].
float3 render(
    int2 pixel,
    int tilesPerRow,
    StructuredBuffer<int> tileStarts,
    StructuredBuffer<int> tileLists,
    StructuredBuffer<float2> means,
    StructuredBuffer<float2> logScales,
    StructuredBuffer<float> angles,
    StructuredBuffer<float3> colors)
{
    int tile = pixel.y / TILE_SIZE * tilesPerRow + pixel.x / TILE_SIZE;
    float2 center = float2(pixel) + 0.5;

    float3 color = float3(0.0);
    float coverage = 1e-3;
    for (int i = tileStarts[tile]; i < tileStarts[tile + 1]; i++)
    {
        int g = tileLists[i];
        float weight = gaussian(center - means[g], exp(-logScales[g]), float2(cos(angles[g]), sin(angles[g])));
        color += weight * colors[g];
        coverage += weight;
    }
    return color / coverage;
}
