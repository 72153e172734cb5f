// Several small numbers in one word, the first in the lowest bits.

typealias uint8_t4_packed = uint;
typealias int8_t4_packed = uint;

uint packUint4x8(uint4 x) { return __sum((x & 0xffu) << uint4(0, 8, 16, 24)); }
uint packInt4x8(int4 x) { return packUint4x8(uint4(x)); }
uint packUint4x8Clamp(int4 x) { return packInt4x8(clamp(x, 0, 255)); }
uint packInt4x8Clamp(int4 x) { return packInt4x8(clamp(x, -128, 127)); }
uint4 unpackUint4x8ToUint32(uint word) { return (uint4(word) >> uint4(0, 8, 16, 24)) & 0xffu; }
int4 unpackInt4x8ToInt32(uint word) { return (int4(word) << int4(24, 16, 8, 0)) >> 24; }
uint16_t4 unpackUint4x8ToUint16(uint word) { return uint16_t4(unpackUint4x8ToUint32(word)); }
int16_t4 unpackInt4x8ToInt16(uint word) { return int16_t4(unpackInt4x8ToInt32(word)); }

// HLSL's names for those.
uint pack_u8(uint4 x) { return packUint4x8(x); }
uint pack_s8(int4 x) { return packInt4x8(x); }
uint pack_clamp_u8(int4 x) { return packUint4x8Clamp(x); }
uint pack_clamp_s8(int4 x) { return packInt4x8Clamp(x); }
uint4 unpack_u8u32(uint word) { return unpackUint4x8ToUint32(word); }
int4 unpack_s8s32(uint word) { return unpackInt4x8ToInt32(word); }
uint16_t4 unpack_u8u16(uint word) { return unpackUint4x8ToUint16(word); }
int16_t4 unpack_s8s16(uint word) { return unpackInt4x8ToInt16(word); }

uint __pack2x16(uint2 x) { return (x.x & 0xffffu) | (x.y << 16u); }
uint2 __unpack2x16(uint word) { return uint2(word & 0xffffu, word >> 16u); }

uint packUnorm4x8(float4 x) { return packUint4x8(uint4(round(saturate(x) * 255.0))); }
uint packSnorm4x8(float4 x) { return packInt4x8(int4(round(clamp(x, -1.0, 1.0) * 127.0))); }
uint packUnorm2x16(float2 x) { return __pack2x16(uint2(round(saturate(x) * 65535.0))); }
uint packSnorm2x16(float2 x) { return __pack2x16(uint2(int2(round(clamp(x, -1.0, 1.0) * 32767.0)))); }
uint packHalf2x16(float2 x) { return __pack2x16(f32tof16(x)); }

float4 unpackUnorm4x8ToFloat(uint word) { return float4(unpackUint4x8ToUint32(word)) / 255.0; }
float4 unpackSnorm4x8ToFloat(uint word) { return max(float4(unpackInt4x8ToInt32(word)) / 127.0, -1.0); }
float2 unpackUnorm2x16ToFloat(uint word) { return float2(__unpack2x16(word)) / 65535.0; }
float2 unpackSnorm2x16ToFloat(uint word) { return max(float2((int2(word) << int2(16, 0)) >> 16) / 32767.0, -1.0); }
float2 unpackHalf2x16ToFloat(uint word) { return f16tof32(__unpack2x16(word)); }

half4 unpackUnorm4x8ToHalf(uint word) { return half4(unpackUnorm4x8ToFloat(word)); }
half4 unpackSnorm4x8ToHalf(uint word) { return half4(unpackSnorm4x8ToFloat(word)); }
half2 unpackUnorm2x16ToHalf(uint word) { return half2(unpackUnorm2x16ToFloat(word)); }
half2 unpackSnorm2x16ToHalf(uint word) { return half2(unpackSnorm2x16ToFloat(word)); }
half2 unpackHalf2x16ToHalf(uint word) { return half2(unpackHalf2x16ToFloat(word)); }

uint dot4add_u8packed(uint a, uint b, uint sum) { return dot(unpack_u8u32(a), unpack_u8u32(b)) + sum; }
int dot4add_i8packed(uint a, uint b, int sum) { return dot(unpack_s8s32(a), unpack_s8s32(b)) + sum; }
int4 D3DCOLORtoUBYTE4(float4 color) { return int4(color.zyxw * 255.001953); }

// Adds the absolute differences between the nonzero bytes of `reference` and each four-byte window of `source`.
uint4 msad4(uint reference, uint2 source, uint4 sums)
{
    int4 wanted = int4(unpack_u8u32(reference));
    [ForceUnroll] for (uint i = 0u; i < 4u; i++)
    {
        uint window = i == 0u ? source.x : (source.x >> (8u * i)) | (source.y << (32u - 8u * i));
        sums[i] += uint(dot(abs(int4(unpack_u8u32(window)) - wanted), int4(wanted != 0)));
    }
    return sums;
}
