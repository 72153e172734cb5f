"""The parts of the core library that have no derivative."""

import numpy as np
import pytest

import ombre

# Each is true. `one` is 1 at run time.
FACTS = """
    sign(-2.5 * one) == -1 && all(sign(int3(-4, 0, 9) * one) == int3(-1, 0, 1)) && sign(7u) == 1
    abs(-3 * one) == 3 && min(one, -2) == -2 && max(uint(one), ~0u) == ~0u && clamp(9 * one, 2, 5) == 5
    min(int64_t(one) << 40, (1ll << 40) + 1) == 1ll << 40 && median3(5, one, 3) == 3 && mad(2, 3, one) == 7
    dot(int2(2, 3), int2(4, one)) == 11 && all(mul(int2x2(1, 2, 3, 4), int2(one, 1)) == int2(3, 7))
    all(transpose(bool2x2(true, true, false, true))[0] == bool2(true, false))
    any(float3(0, 0, one)) && !all(int2(one, 0)) && all(float2x2(1, 2, 3, one)) && !any(false)
    all(select(bool2(true, false), int2(1, 2), int2(3, 4)) == int2(1, 4)) && select(one > 1, 5, 6) == 6
    all(and(bool2(true, true), bool2(true, false)) == bool2(true, false)) && or(false, one == 1)
    isnan(0.0 / (one - 1)) && isinf(-1.0h / half(one - 1)) && isfinite(1e300l * one) && !isfinite(0.0 / (one - 1))
    abs(sin(1.0l * one) - 0.8414709848078965l) < 1e-15l && abs(degrees(1.0l * one) - 57.29577951308232l) < 1e-13l
    sqrt(half(2 * one)) == 1.4140625h && round(2.5 * one) == 2 && round(-3.5 * one) == -4
    nextafter(float(one), 2.0) == asfloat(0x3f800001) && nextafter(0.0, -1.0 * one) == asfloat(0x80000001u)
    asuint(float(one)) == 0x3f800000u && asint(~0u) == -1 && all(asfloat(int2(0, 0x40000000)) == float2(0, 2))
    asuint16(half(one)) == 0x3c00 && asfloat16(uint16_t(0xc000)) == -2.0h && asdouble(0u, 0x3ff00000u) == 1.0l
    f32tof16(-2.0 * one) == 0xc000u && all(f16tof32(uint2(0x3c00, 0x3800)) == float2(1, 0.5))
    bit_cast<uint64_t>(uint2(one, 2)) == 0x200000001ull && reinterpret<uint8_t>(0x1234 * one) == 0x34
    1u << 32 == 0 && -8 >> 40 == -1 && 1u << (32 + one) == 2
    countbits(-one) == 32 && countbits(int8_t(-one)) == 8 && all(countbits(uint64_t2(3, 7ull << 40)) == uint2(2, 3))
    reversebits(uint(one)) == 0x80000000u && reversebits(uint16_t(one)) == 0x8000
    firstbithigh(12u * one) == 3 && firstbithigh(-5 * one) == 2 && firstbithigh(-one) == -1 && firstbithigh(0u) == ~0u
    firstbitlow(12 * one) == 2 && firstbitlow(0u) == ~0u && firstbithigh(uint64_t(one) << 50) == 50
    bitfieldExtract(0xabcdu * one, 4, 8) == 0xbcu && bitfieldExtract(0xf0 * one, 4, 4) == -1
    bitfieldInsert(0xffffu * one, 0u, 4, 8) == 0xf00fu && bitfieldInsert(1u, 7u, 0, 32) == 7u
    packUnorm4x8(float4(0, one, 0.2, 7)) == 0xff33ff00u && packSnorm2x16(float2(-one, 1)) == 0x7fff8001u
    all(unpackSnorm4x8ToFloat(0x7f008081u) == float4(-1, -1, 0, 1)) && unpackUnorm2x16ToFloat(0xffff0000u).y == 1
    all(unpackHalf2x16ToFloat(packHalf2x16(float2(one, -0.5))) == float2(1, -0.5))
    pack_clamp_s8(int4(-300, 300, -one, 0)) == 0x00ff7f80u && all(unpack_s8s32(0x80ff017fu) == int4(127, 1, -1, -128))
    dot4add_i8packed(0xff02u, 0x0304u, one) == 6 && dot4add_u8packed(0xff02u, 0x0304u, 1u) == 774u
    all(msad4(0x0a0u, uint2(0x04030201, 0), uint4(one)) == uint4(160, 159, 158, 157))
    int.maxValue == 0x7fffffff && uint8_t.maxValue == 255 && float.minValue == asfloat(0xff7fffffu)
    makeTuple(one, 2.0) < makeTuple(1, 3.0) && concat(makeTuple(one), makeTuple(4u, 5.0))._2 == 5
    makeArrayFromElement<int, 3>(one)[2] == 1
    Conditional<int, true>(one).get().value == 1 && !Conditional<int, false>(one).get().hasValue
    viaIInteger(6 * one, 3) == 15 && all(viaIArithmetic(int2(one, 9), int2(4, 2)) == int2(-1, -2))
    viaIArray(float3(one, 2, 4)) == 7 && viaIArray(makeArrayFromElement<float, 2>(one)) == 2
""".strip().splitlines()

HELPERS = """
int viaIInteger<T : IInteger>(T a, T b) { return (((a & b) << 2) | (a ^ b) % T(4) + a).toInt(); }
T viaIArithmetic<T : IArithmetic>(T a, T b) { return -min(a, b); }

float viaIArray<A : IArray<float>>(A values)
{
    float sum = 0;
    for (int i = 0; i < values.getCount(); i++) sum += values[i];
    return sum;
}
"""


@pytest.fixture(scope="module")
def facts():
    functions = (f"bool fact{number}(int one) {{ return {fact}; }}\n" for number, fact in enumerate(FACTS))
    return ombre.compile(HELPERS + "".join(functions), device="interpreter")


@pytest.mark.parametrize("number", range(len(FACTS)))
def test_fact(facts, number):
    assert facts[f"fact{number}"](1), FACTS[number]


def dispatch(text, **arguments):
    ombre.compile(text, device="interpreter").entry_point("main").dispatch(groups=(1, 1, 1), **arguments)


def test_a_byte_buffer_holds_any_type_at_any_aligned_address():
    source = np.arange(32, dtype=np.uint8)
    target = np.full(32, 255, dtype=np.uint8)
    dispatch(
        """
        struct Record { uint16_t tag; float2 at; }
        ByteAddressBuffer source;
        RWByteAddressBuffer target;
        [numthreads(1, 1, 1)] void main()
        {
            target.Store(2, source.Load<uint16_t3>(6));
            target.Store<uint8_t>(9, source.Load<uint8_t>(31));
            target.Store(12, source.Load<Record>(4).at);
            target.Store2(20, source.Load2(24));
            uint bytes;
            source.GetDimensions(bytes);
            target.Store(28, bytes);
        }""",
        source=source,
        target=target,
    )
    assert target.tolist() == [255, 255, *range(6, 12), 255, 31, 255, 255, *range(8, 16), *range(24, 32), 32, 0, 0, 0]


def test_atomics_combine_the_whole_group():
    words = np.array([0, 100, 0, 0], dtype=np.int32)
    counters = np.array([50, 0], dtype=np.uint32)
    floats = np.zeros(1, dtype=np.float32)
    dispatch(
        """
        RWStructuredBuffer<int> words;
        RWStructuredBuffer<Atomic<uint>> counters;
        RWByteAddressBuffer floats;
        groupshared int total;
        [numthreads(4, 1, 1)] void main(int id : SV_GroupIndex)
        {
            if (id == 0) total = 0;
            GroupMemoryBarrierWithGroupSync();
            int ticket;
            InterlockedAdd(total, 1, ticket);
            InterlockedOr(words[0], 1 << ticket);
            InterlockedMin(words[1], id - 5);
            InterlockedCompareStore(words[2], 0, 7);
            counters[0].sub(id);
            counters[1].increment();
            floats.InterlockedAddF32(0, 0.25 * id);
            GroupMemoryBarrierWithGroupSync();
            InterlockedAdd(words[3], total);
        }""",
        words=words,
        counters=counters,
        floats=floats.view(np.uint8),
    )
    assert (words.tolist(), counters.tolist(), floats.tolist()) == ([15, -5, 7, 16], [44, 4], [1.5])


def test_printf(capfd):
    dispatch('[numthreads(1, 1, 1)] void main() { printf("%d and %.2f, %x\\n", -3, 0.5, 255u); }')
    assert capfd.readouterr().out == "-3 and 0.50, ff\n"


@pytest.mark.parametrize(
    "body", ["GroupMemoryBarrierWithWaveSync();", "RayDesc ray;", "bytes.InterlockedAddF64(0, 1);"]
)
def test_a_missing_part_of_the_library_is_called_unsupported(body):
    with pytest.raises(ombre.CompileError, match="unsupported"):
        ombre.compile(f"RWByteAddressBuffer bytes; void f() {{ {body} }}")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "bits", "torch_name"),
    [
        ("BFloat16", "uint16", "bfloat16"),
        ("FloatE4M3", "uint8", "float8_e4m3fn"),
        ("FloatE5M2", "uint8", "float8_e5m2"),
    ],
)
def test_narrow_floats_convert_as_in_pytorch(name, bits, torch_name):
    torch = pytest.importorskip("torch")
    module = ombre.compile(
        f"""
        float2 widen({bits}_t2 bits) {{ return float2(bit_cast<vector<{name}, 2>>(bits)); }}
        float narrow(float x) {{ return float({name}(x)); }}""",
        device="interpreter",
    )
    dtype = getattr(torch, torch_name)
    codes = np.arange(256, dtype=bits) * np.array(1 if bits == "uint8" else 257, dtype=bits)
    values = torch.from_numpy(codes).view(dtype).float().numpy()
    np.testing.assert_array_equal(module.widen(codes.reshape(-1, 2)).ravel(), values)
    steps = np.sort(values[np.isfinite(values)]).astype(np.float64)
    between = np.float32([steps[:-1] + share * np.diff(steps) for share in (0.3, 0.5, 0.7)])
    np.testing.assert_array_equal(module.narrow(between), torch.from_numpy(between).to(dtype).float().numpy())
