// The backward kernel of forward.slang as renderers write it by hand: walk back to front, undo the blend by division,
// and sum across the wave before any atomic add. It starts from two values a pixel that `record` leaves, as the forward
// kernel of such a renderer would.

#include "forward.slang"

RWStructuredBuffer<float> finalTransmittances;
RWStructuredBuffer<int> blendedEnds; // One past the last entry of tileSplats that the pixel blended.

StructuredBuffer<float> dImage;
RWStructuredBuffer<float> dMeans;
RWStructuredBuffer<float> dScales;
RWStructuredBuffer<float> dAngles;
RWStructuredBuffer<float> dColors;
RWStructuredBuffer<float> dOpacities;

static const int TERMS = 10; // Mean, axes, colour and opacity.
groupshared float batchGradients[BATCH][TERMS];
groupshared int lastEnd;

int pixelIndex(uint3 pixel)
{
    return int(pixel.y) * tilesPerRow * TILE_SIZE + int(pixel.x);
}

[numthreads(TILE_SIZE, TILE_SIZE, 1)]
void record(uint3 pixel : SV_DispatchThreadID, uint3 group : SV_GroupID)
{
    int tile = int(group.y) * tilesPerRow + int(group.x);
    float transmittance = 1.0;
    int end = tileRanges[2 * tile];
    for (int i = end; i < tileRanges[2 * tile + 1] && transmittance >= MIN_TRANSMITTANCE; i++)
    {
        int splat = tileSplats[i];
        float4 axes = scaledAxes(scales[splat], angles[splat]);
        float alpha = alphaAt(float2(pixel.xy) + 0.5 - means[splat], axes, opacities[splat]);
        if (alpha < MIN_ALPHA)
            continue;
        transmittance *= 1.0 - alpha;
        end = i + 1;
    }
    finalTransmittances[pixelIndex(pixel)] = transmittance;
    blendedEnds[pixelIndex(pixel)] = end;
}

void stage(uint slot, int splat)
{
    batchMeans[slot] = means[splat];
    batchAxes[slot] = scaledAxes(scales[splat], angles[splat]);
    batchColors[slot] = float3(colors[3 * splat], colors[3 * splat + 1], colors[3 * splat + 2]);
    batchOpacities[slot] = opacities[splat];
    [ForceUnroll]
    for (int term = 0; term < TERMS; term++)
        batchGradients[slot][term] = 0.0;
}

void flush(uint slot, int splat)
{
    float d[TERMS] = batchGradients[slot];
    float4 axes = batchAxes[slot];
    float2 scale = scales[splat];
    InterlockedAdd(dMeans[2 * splat], d[0]);
    InterlockedAdd(dMeans[2 * splat + 1], d[1]);
    InterlockedAdd(dScales[2 * splat], -(d[2] * axes.x + d[3] * axes.y) / scale.x);
    InterlockedAdd(dScales[2 * splat + 1], -(d[4] * axes.z + d[5] * axes.w) / scale.y);
    InterlockedAdd(dAngles[splat], d[3] * axes.x - d[2] * axes.y + d[5] * axes.z - d[4] * axes.w);
    [ForceUnroll]
    for (int channel = 0; channel < 3; channel++)
        InterlockedAdd(dColors[3 * splat + channel], d[6 + channel]);
    InterlockedAdd(dOpacities[splat], d[9]);
}

[numthreads(TILE_SIZE, TILE_SIZE, 1)]
void backward(uint3 pixel : SV_DispatchThreadID, uint3 group : SV_GroupID, uint thread : SV_GroupIndex)
{
    int start = tileRanges[2 * (int(group.y) * tilesPerRow + int(group.x))];
    int index = pixelIndex(pixel);
    float2 center = float2(pixel.xy) + 0.5;
    float3 dColor = float3(dImage[3 * index], dImage[3 * index + 1], dImage[3 * index + 2]);
    float transmittance = finalTransmittances[index];
    int ownEnd = blendedEnds[index];
    float behind = 0.0; // What the splats behind add to the loss.

    if (thread == 0)
        lastEnd = start;
    GroupMemoryBarrierWithGroupSync();
    InterlockedMax(lastEnd, ownEnd);
    GroupMemoryBarrierWithGroupSync();

    for (int end = lastEnd; end > start; end -= BATCH)
    {
        int count = min(BATCH, end - start);
        if (int(thread) < count)
            stage(thread, tileSplats[end - 1 - int(thread)]);
        GroupMemoryBarrierWithGroupSync();

        for (int i = 0; i < count; i++)
        {
            float2 offset = center - batchMeans[i];
            float4 axes = batchAxes[i];
            float2 local = float2(dot(axes.xy, offset), dot(axes.zw, offset));
            float coverage = exp(-0.5 * dot(local, local));
            float unclamped = batchOpacities[i] * coverage;
            bool isBlended = end - 1 - i < ownEnd && unclamped >= MIN_ALPHA;
            if (!WaveActiveAnyTrue(isBlended))
                continue;

            float alpha = isBlended ? min(unclamped, MAX_ALPHA) : 0.0;
            float undo = 1.0 / (1.0 - alpha);
            transmittance *= undo;
            float weight = alpha * transmittance;
            float worth = dot(dColor, batchColors[i]);
            float dAlpha = isBlended && unclamped < MAX_ALPHA ? worth * transmittance - behind * undo : 0.0;
            behind += worth * weight;

            float2 dLocal = -dAlpha * unclamped * local;
            float2 dMean = -(dLocal.x * axes.xy + dLocal.y * axes.zw);
            float terms[TERMS] = {
                dMean.x, dMean.y, dLocal.x * offset.x, dLocal.x * offset.y, dLocal.y * offset.x, dLocal.y * offset.y,
                dColor.r * weight, dColor.g * weight, dColor.b * weight, dAlpha * coverage
            };
            [ForceUnroll]
            for (int term = 0; term < TERMS; term++)
                terms[term] = WaveActiveSum(terms[term]);
            if (WaveIsFirstLane())
            {
                [ForceUnroll]
                for (int term = 0; term < TERMS; term++)
                    InterlockedAdd(batchGradients[i][term], terms[term]);
            }
        }
        GroupMemoryBarrierWithGroupSync();

        if (int(thread) < count)
            flush(thread, tileSplats[end - 1 - int(thread)]);
    }
}
