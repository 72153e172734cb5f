// A relief under three coloured lights. There is no derivative code here.

static const float3 LIGHTS[3] = {float3(-0.64, -0.37, 0.67), float3(0.64, -0.37, 0.67), float3(0.0, 0.74, 0.67)};

/// The height that is to be found, in pixels: a rosette on a dome.
float rosette(int2 pixel, int size)
{
    float2 p = 2.0 * (pixel + 0.5) / size - 1.0;
    float radius = length(p);
    float petals = cos(9.0 * atan2(p.y, p.x) + 7.0 * radius) * radius * radius + 0.12 * cos(30.0 * radius);
    return size * smoothstep(0.95, 0.6, radius) * (0.07 * cos(1.6 * radius) + 0.03 * petals);
}

/// `heights` has a row and a column more than the picture.
float3 shade(int2 pixel, int size, StructuredBuffer<float> heights)
{
    int at = pixel.y * (size + 1) + pixel.x;
    float3 normal = normalize(float3(heights[at] - heights[at + 1], heights[at] - heights[at + size + 1], 1.0));
    float3 color;
    for (int i = 0; i < 3; i++)
        color[i] = pow(0.5 + 0.5 * dot(normal, LIGHTS[i]), 3);
    return color;
}
