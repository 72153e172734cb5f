// A hash grid of several resolutions, after Müller et al., "Instant Neural Graphics Primitives" (2022).
// The host defines LEVELS, and ROWS, the rows of the table that each level has.

static const float COARSEST = 8.0;

/// A coarse level has a row for each corner of its grid. In a finer one, corners share rows.
uint rowOf(uint2 corner, uint cells)
{
    uint side = cells + 1;
    uint place = side * side <= ROWS ? corner.y * side + corner.x : corner.x ^ (corner.y * 2654435761u);
    return place % ROWS;
}

/// Two features for each level at `uv`, which is from 0 to 1. The last level has `finest` cells a side.
void encode(float2 uv, no_diff float finest, StructuredBuffer<float2> table, out float2 features[LEVELS])
{
    for (uint level = 0; level < LEVELS; level++)
    {
        uint cells = uint(COARSEST * pow(finest / COARSEST, float(level) / (LEVELS - 1)));
        float2 place = uv * cells;
        uint2 corner = uint2(place);
        float2 weight = place - float2(corner);
        uint first = level * ROWS;
        float2 top = lerp(table[first + rowOf(corner, cells)],
                          table[first + rowOf(corner + uint2(1, 0), cells)], weight.x);
        float2 bottom = lerp(table[first + rowOf(corner + uint2(0, 1), cells)],
                             table[first + rowOf(corner + uint2(1, 1), cells)], weight.x);
        features[level] = lerp(top, bottom, weight.y);
    }
}
