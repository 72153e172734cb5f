// 3D Gaussian splatting, forward only: a projection that is mapped over the Gaussians, and a rasteriser in which a
// group owns a tile and stages its splats in shared memory, a batch at a time.

static const int TILE_SIZE = TILE;
static const int BATCH = TILE_SIZE * TILE_SIZE;
static const float MIN_ALPHA = 1.0 / 255.0;

struct Gaussian : IDifferentiable
{
    float3 position;
    float3 logScale;
    float4 rotation; // a quaternion of any length
    float3 color;
    float logitOpacity;
}

struct Camera
{
    float3 position;
    float3x3 axes; // right, down and forward
    float focalLength;
    float2 center;
}

float3x3 rotationMatrix(float4 q)
{
    return float3x3(
        1 - 2 * (q.y * q.y + q.z * q.z), 2 * (q.x * q.y - q.w * q.z), 2 * (q.x * q.z + q.w * q.y),
        2 * (q.x * q.y + q.w * q.z), 1 - 2 * (q.x * q.x + q.z * q.z), 2 * (q.y * q.z - q.w * q.x),
        2 * (q.x * q.z - q.w * q.y), 2 * (q.y * q.z + q.w * q.x), 1 - 2 * (q.x * q.x + q.y * q.y));
}

// The conic is the inverse of the splat's covariance: xx, xy and yy.
void project(Gaussian g, Camera camera, out float2 mean, out float3 conic, out float4 color, out no_diff float3 reachAndDepth)
{
    float3 view = mul(camera.axes, g.position - camera.position);
    float zoom = camera.focalLength / view.z;
    mean = camera.center + zoom * view.xy;

    float3x3 shape = mul(camera.axes, rotationMatrix(normalize(g.rotation)));
    float3 across = zoom * (shape[0] - shape[2] * view.x / view.z) * exp(g.logScale);
    float3 down = zoom * (shape[1] - shape[2] * view.y / view.z) * exp(g.logScale);
    float3 covariance = float3(dot(across, across) + 0.3, dot(across, down), dot(down, down) + 0.3);
    conic = float3(covariance.z, -covariance.y, covariance.x) / (covariance.x * covariance.z - covariance.y * covariance.y);

    color = float4(g.color, 1 / (1 + exp(-g.logitOpacity)));
    reachAndDepth = detach(float3(sqrt(2 * max(log(color.w / MIN_ALPHA), 0.0) * covariance.xz), view.z));
}

groupshared float2 batchMeans[BATCH];
groupshared float3 batchConics[BATCH];
groupshared float4 batchColors[BATCH];
groupshared int doneCount;

// Tile t blends, front to back and over white, the splats that tileLists names from tileStarts[t] on.
[shader("compute")]
[numthreads(TILE_SIZE, TILE_SIZE, 1)]
void rasterize(
    uint3 pixel : SV_DispatchThreadID,
    uint3 group : SV_GroupID,
    uint thread : SV_GroupIndex,
    uniform int tilesPerRow,
    uniform StructuredBuffer<int> tileStarts,
    uniform StructuredBuffer<int> tileLists,
    uniform StructuredBuffer<float2> means,
    uniform StructuredBuffer<float3> conics,
    uniform StructuredBuffer<float4> colors,
    uniform RWStructuredBuffer<float3> image)
{
    int tile = int(group.y) * tilesPerRow + int(group.x);
    int end = tileStarts[tile + 1];
    float3 color = float3(0.0);
    float transmittance = 1.0;
    bool done = false;
    if (thread == 0)
        doneCount = 0;

    for (int first = tileStarts[tile]; first < end; first += BATCH)
    {
        GroupMemoryBarrierWithGroupSync();
        if (doneCount == BATCH)
            break;

        int count = min(BATCH, end - first);
        if (int(thread) < count)
        {
            int splat = tileLists[first + int(thread)];
            batchMeans[thread] = means[splat];
            batchConics[thread] = conics[splat];
            batchColors[thread] = colors[splat];
        }
        GroupMemoryBarrierWithGroupSync();

        for (int i = 0; i < count && !done; i++)
        {
            float2 d = float2(pixel.xy) + 0.5 - batchMeans[i];
            float power = dot(batchConics[i], float3(0.5 * d.x * d.x, d.x * d.y, 0.5 * d.y * d.y));
            float alpha = min(batchColors[i].w * exp(-power), 0.99);
            if (alpha < MIN_ALPHA)
                continue;

            color += batchColors[i].xyz * (alpha * transmittance);
            transmittance *= 1.0 - alpha;
            if (transmittance < 1e-3)
            {
                done = true;
                InterlockedAdd(doneCount, 1);
            }
        }
    }
    image[int(pixel.y) * tilesPerRow * TILE_SIZE + int(pixel.x)] = color + transmittance;
}

// The scene to be fitted, which has no Gaussians: three striped balls on a chequered disc, sphere-traced.
float distanceToScene(float3 p, out float3 albedo)
{
    float2 rim = float2(length(p.xz) - 0.95, abs(p.y + 0.45) - 0.04);
    float nearest = min(max(rim.x, rim.y), 0.0) + length(max(rim, 0.0));
    albedo = sin(7 * p.x) * sin(7 * p.z) > 0 ? float3(0.85, 0.8, 0.7) : float3(0.3, 0.35, 0.4);
    for (int i = 0; i < 3; i++)
    {
        float radius = 0.25 + 0.08 * i;
        float ball = length(p - float3(0.48 * cos(2.1 * i), radius - 0.41, 0.48 * sin(2.1 * i))) - radius;
        if (ball < nearest)
        {
            nearest = ball;
            albedo = (0.55 + 0.4 * cos(2.1 * i + float3(0, 2, 4))) * (sin(25 * p.y + 10 * p.x) > 0.5 ? 0.5 : 1.0);
        }
    }
    return nearest;
}

float3 photograph(float2 point, Camera camera)
{
    float3 direction = normalize(mul(float3((point - camera.center) / camera.focalLength, 1), camera.axes));
    float3 p = camera.position;
    for (int i = 0; i < 200 && length(p) < 10; i++)
    {
        float3 albedo, unused;
        float gap = distanceToScene(p, albedo);
        if (gap < 1e-3)
            return albedo * (0.45 + 0.55 * max((distanceToScene(p + float3(0.004, 0.008, 0.004), unused) - gap) * 100, 0.0));
        p += gap * direction;
    }
    return float3(1.0);
}
