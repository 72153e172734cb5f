// A flat sample of a material, photographed from above under a point light. The sample spans -1 to 1 in x and y.

static const float PI = 3.14159265;
static const float3 CAMERA = float3(0.0, 0.0, 2.5);

struct Material : IDifferentiable
{
    float3 albedo;
    float2 slope;
    float roughness;
}

// The GGX lobe of a dielectric, with Smith's shadowing and Schlick's Fresnel term.
float gloss(float3 normal, no_diff float3 toLight, no_diff float3 toCamera, float roughness)
{
    float3 halfway = normalize(toLight + toCamera);
    float alpha = roughness * roughness;
    float cosine = dot(normal, halfway);
    float spread = cosine * cosine * (alpha * alpha - 1.0) + 1.0;
    float distribution = alpha * alpha / (PI * spread * spread);
    float2 facing = max(float2(dot(normal, toLight), dot(normal, toCamera)), 0.0);
    float2 shadowing = lerp(facing, 1.0, 0.5 * alpha);
    float fresnel = lerp(pow(1.0 - dot(halfway, toCamera), 5.0), 1.0, 0.04);
    return distribution * fresnel / (4.0 * shadowing.x * shadowing.y);
}

/// What the camera records at one place of the sample, after its tone curve.
float3 photograph(Material material, no_diff float2 place, no_diff float3 light)
{
    float3 normal = normalize(float3(-material.slope, 1.0));
    float3 offset = light - float3(place, 0.0);
    float3 toLight = normalize(offset);
    float3 toCamera = normalize(CAMERA - float3(place, 0.0));
    float irradiance = 16.0 * max(dot(normal, toLight), 0.0) / dot(offset, offset);
    float3 radiance = irradiance * (material.albedo / PI + gloss(normal, toLight, toCamera, material.roughness));
    return pow(radiance / (1.0 + radiance) + 1e-3, 1.0 / 2.2);
}

float tileHeight(float2 place)
{
    float2 edge = 0.5 - abs(frac(2.0 * place) - 0.5);
    float ripple = sin(19.0 * place.x + 3.0 * sin(11.0 * place.y)) * sin(17.0 * place.y);
    return smoothstep(0.03, 0.16, edge.x) * smoothstep(0.03, 0.16, edge.y) * (0.022 + 0.004 * ripple);
}

/// The material to be captured: glazed tiles in rough grout.
Material tiles(float2 place)
{
    var position = diffPair(place);
    bwd_diff(tileHeight)(position, 1.0);
    float2 cell = floor(2.0 * place);
    float3 glaze = 0.36 + 0.33 * cos(2.4 * cell.x + 1.3 * cell.y + float3(0.0, 1.1, 2.6));
    float2 local = frac(2.0 * place) - 0.5;
    float petal = length(local) - 0.2 - 0.08 * cos(6.0 * atan2(local.y, local.x));
    float paint = smoothstep(0.01, -0.01, petal);
    float grout = smoothstep(0.002, 0.0, tileHeight(place));
    return { lerp(lerp(glaze, 0.8, paint), 0.15, grout), position.d, lerp(lerp(0.3, 0.5, paint), 0.8, grout) };
}
