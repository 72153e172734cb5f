// Renders a distance field by sphere tracing. The march finds where a ray hits, or where it comes closest; the gradient
// then needs the field at that one point.

struct Surface : IDifferentiable
{
    float distance;
    float3 normal;
    float3 color;
}

interface IShape
{
    Surface at(float3 point);
}

struct Ball : IDifferentiable
{
    float3 center;
    float radius;
    float3 color;
}

// The shape to fit: balls that melt into each other.
struct Clay : IShape
{
    static const float SHARPNESS = 24.0;
    StructuredBuffer<Ball> balls;

    Surface at(float3 point)
    {
        float total = 1e-30;
        float3 direction = 0.0;
        float3 color = 0.0;
        for (int i = 0; i < balls.getCount(); i++)
        {
            Ball ball = balls[i];
            float3 offset = point - ball.center;
            float distance = sqrt(dot(offset, offset) + 1e-8);
            float weight = exp(SHARPNESS * (ball.radius - distance));
            total += weight;
            direction += weight / distance * offset;
            color += weight * ball.color;
        }
        return { -log(total) / SHARPNESS, normalize(direction / total + 1e-6), color / total };
    }
}

// The shape to match: a mug of coffee with a striped wall.
struct Mug : IShape
{
    Surface at(float3 point)
    {
        float2 ring = float2(length(point.xz + float2(0.15, 0.0)), point.y);
        float3 outward = normalize(float3(point.x + 0.15, 0.0, point.z) + 1e-6);
        float2 toWall = ring - float2(0.45, clamp(ring.y, -0.4, 0.4));
        float2 toCoffee = ring - float2(min(ring.x, 0.4), clamp(ring.y, -0.4, 0.12));
        float3 fromCenter = point - float3(0.46, 0.0, 0.0);
        float3 toHandle = fromCenter - 0.28 * normalize(float3(max(fromCenter.x, 0.0) + 1e-6, fromCenter.y, 0.0));

        float3 glaze = lerp(float3(0.95, 0.8, 0.3), float3(0.15, 0.45, 0.8), smoothstep(0.1, 0.2, abs(point.y)));
        Surface nearest = around(toWall.x * outward + float3(0.0, toWall.y, 0.0), glaze);
        Surface coffee = around(toCoffee.x * outward + float3(0.0, toCoffee.y, 0.0), float3(0.35, 0.2, 0.1));
        Surface handle = around(toHandle, float3(0.85, 0.25, 0.2));
        if (coffee.distance < nearest.distance) nearest = coffee;
        if (handle.distance < nearest.distance) nearest = handle;
        return nearest;
    }

    // A skin around a skeleton, whose nearest point is `offset` away.
    static Surface around(float3 offset, float3 color)
    {
        return { length(offset) - 0.1, normalize(offset + 1e-6), color };
    }
}

// How far along the ray it hits the shape, or else comes closest. All shapes lie within 1.2 of the origin.
float march<S : IShape>(S shape, float3 eye, float3 ray)
{
    float2 closest = float2(1e9, 0.0);
    for (float depth = length(eye) - 1.2; depth < length(eye) + 1.2 && closest.x > 2e-3;)
    {
        float distance = shape.at(eye + depth * ray).distance;
        if (distance < closest.x) closest = float2(distance, depth);
        depth += max(distance, 0.015);
    }
    return closest.y;
}

float3 trace<S : IShape>(S shape, no_diff float2 pixel, no_diff float3 eye, no_diff float blur)
{
    float3 forward = normalize(-eye);
    float3 right = normalize(cross(forward, float3(0.0, 1.0, 0.0)));
    float3 ray = normalize(3.0 * forward + pixel.x * right + pixel.y * cross(right, forward));
    float3 point = eye + detach(no_diff march(shape, eye, ray)) * ray;

    // A ray that misses narrowly still takes some colour, so that the outline has a gradient.
    Surface near = shape.at(point);
    float coverage = exp(-max(near.distance - 2e-3, 0.0) / blur);
    // One Newton step moves the point with the surface.
    Surface surface = shape.at(point + min(near.distance, 0.01) / max(-dot(detach(near.normal), ray), 0.3) * ray);
    float light = 0.6 + 0.4 * dot(surface.normal, normalize(float3(0.3, 0.9, 0.0) - 0.7 * forward));
    return lerp(1.0, light * surface.color, coverage);
}

/// The colour of `pixel`, from -1 to 1, for a camera at `eye` that looks at the origin. Outlines fade over `blur`.
float3 render(StructuredBuffer<Ball> balls, no_diff float2 pixel, no_diff float3 eye, no_diff float blur)
{
    Clay clay = { balls };
    return trace(clay, pixel, eye, blur);
}

/// As `render`, for the shape to match.
float3 photograph(float2 pixel, float3 eye, float blur)
{
    Mug mug = {};
    return trace(mug, pixel, eye, blur);
}
