"""A derivative follows a float through its bits: casts, packing, narrow floats and byte-address buffers."""

import numpy as np
import pytest
from gpu_tools import gpu  # noqa: F401
from language_checks import load

import ombre

COMMON = """
struct Pair { half low; half high; }
struct Record { int id; float weight; }
static uint keptBits;
[noinline] uint pack(uint low, uint high) { return low | high << 16; }
[noinline] float unpack(uint word, uint which) { return f16tof32(word >> (16 * (which & 1))); }
"""

#: With x = 1.5, and the slope that each has there.
TRIPS = {
    "asfloat(asuint(x))": 1,
    "asfloat(asuint(-x) & 0x7fffffff)": 1,
    "asfloat(asuint(x) ^ 0x80000000)": -1,
    "asfloat(asuint(x) | asuint(-3 * x) & 0x80000000)": -1,
    "asfloat((asuint(x) + 0x8000) & 0xffff0000)": 1,
    "asfloat(asuint(x) & (x > 0 ? ~0u : 0u) | asuint(3 * x) & (x > 0 ? 0u : ~0u))": 1,
    "asfloat(asint(x) + (x < 0 ? -int(256 * x) : int(256 * x)))": 1,
    "asfloat(asuint(x) + (uint(2 * x) << 23))": 8,
    "bit_cast<float2>(bit_cast<uint2>(float2(x, 2 * x)).yx).x": 2,
    "reinterpret<Record>(float2(x, 3 * x)).weight": 3,
    "f16tof32(f32tof16(x))": 1,
    "dot(unpackHalf2x16ToFloat(packHalf2x16(float2(x, 2 * x))), float2(1, 10))": 21,
    "unpack(pack(f32tof16(x), f32tof16(2 * x)), uint(x))": 2,
    "unpack(pack(f32tof16(x), f32tof16(2 * x)), uint(x) + 1)": 1,
    "float(reinterpret<Pair>(packHalf2x16(float2(x, 5 * x))).high)": 5,
    "float(asfloat16(asuint16(half(x))))": 1,
    "float(BFloat16(x))": 1,
    "float(FloatE4M3(x))": 1,
    "float(FloatE5M2(-x))": -1,
    "float(FloatE4M3(1000 * x))": 0,
    "dot(float2(vector<BFloat16, 2>(float2(x, 2 * x))), float2(1, 10))": 21,
    "nextafter(x, 9.0)": 1,
    "(keptBits = asuint(2 * x), asfloat(keptBits))": 2,
    "halves(x)": 4,
    "doubled(x)": 2,
}
HELPERS = """
float halves(float x)
{
    uint words[2];
    for (int i = 0; i < x * 2 + 1; i++) words[i / 2] |= f32tof16(x * (i + 1)) << (16 * (i & 1));
    return f16tof32(words[1] >> 16);
}
float doubled(float x) { uint low, high; asuint(double(2 * x), low, high); return float(asdouble(low, high)); }
"""


@pytest.mark.parametrize("trip", TRIPS)
def test_a_derivative_comes_back_from_bits(trip):
    module = load(f"""{COMMON}{HELPERS}float f(float x) {{ return {trip}; }}
        float backward(float x) {{ var pair = diffPair(x); bwd_diff(f)(pair, 1.0); return pair.d; }}
        float square(float x) {{ return f(x) * f(x); }}
        float slope(float x) {{ return fwd_diff(square)(diffPair(x, 1.0)).d; }}""")
    slopes = [ombre.jvp(module.f, (1.5,), (1.0,))[1], ombre.vjp(module.f, 1.5)[1](1.0)[0], module.backward(1.5)]
    assert slopes == [TRIPS[trip]] * 3
    assert ombre.vjp(module.slope, 1.5)[1](1.0)[0] == 2 * TRIPS[trip] ** 2


LOADS = [
    (np.float32, "w.Load<float>(4 * i)"),
    (np.float32, "asfloat(w.Load(4 * i))"),
    (np.float32, "asfloat(w.Load4(0))[i]"),
    (np.float32, "w.Load<float2x2>(0)[i / 2][i % 2]"),
    (np.float32, "i == 0 ? w.Load<float>(0) : w.Load<Record>(4 * i - 4).weight"),
    (np.float16, "w.Load<half>(2 * i)"),
    (np.float16, "w.Load<half4>(0)[i]"),
    (np.float16, "unpack(w.Load(i / 2 * 4), i)"),
    (np.float64, "float(w.Load<double>(8 * i))"),
]


@pytest.mark.parametrize("dtype, loaded", LOADS)
def test_the_floats_of_a_byte_address_buffer_have_gradients(dtype, loaded):
    f = load(f"{COMMON}float f(ByteAddressBuffer w, int i) {{ float v = {loaded}; return v * v; }}").f
    w, at = np.array([1, 2, 3, 4], dtype), [0, 1, 3, 3]
    gradient = ombre.vjp(f, w, at)[1](1.0)[0]
    assert gradient.dtype == dtype and gradient.tolist() == [2, 4, 0, 16]
    assert ombre.jvp(f, (w, at), ([1, 10, 100, 1], None))[1].tolist() == [2, 40, 8, 8]


def test_gradcheck_checks_a_function_that_uses_a_byte_address_buffer():
    f = load("""float f(float x, ByteAddressBuffer w, RWByteAddressBuffer b)
        { b.Store<float>(4, x * x); return x * w.Load<float>(4) + b.Load<float>(0); }""").f
    ombre.gradcheck(f, 1.3, np.float32([1, 2]), np.zeros(8, np.uint8))


def test_gradcheck_says_where_rounding_hides_the_slope():
    with pytest.raises(ombre.GradientError, match="rounded into bits") as caught:
        ombre.gradcheck(load("float f(float x)\n{ return x * f16tof32(f32tof16(x)); }").f, 1.3)
    assert (caught.value.kind, caught.value.line) == ("jump", 2)


def test_integers_beside_the_floats_stay_integers():
    f = load("float f(ByteAddressBuffer w) { return w.Load<float>(4 * w.Load(0)) * (w.Load<int>(0) + 1); }").f
    w = np.float32([0, 5, 7])
    w.view(np.int32)[0] = 2
    assert ombre.vjp(f, w)[1](1.0)[0].tolist() == [0, 0, 3]
    assert ombre.vjp(f, w.view(np.uint8))[1](1.0) == (None,)
    assert ombre.vjp(f, w.view(np.uint8), wrt="w")[1](1.0)[0].view(np.float32).tolist() == [0, 0, 3]


def test_an_array_of_other_floats_than_the_shader_loads_has_no_gradient():
    f = load("float f(ByteAddressBuffer w) { return w.Load<half>(2); }").f
    with pytest.raises(TypeError, match="takes the bytes of w as float16"):
        ombre.vjp(f, np.float32([1]))[1](1.0)


def test_floats_of_several_sizes_in_one_buffer_are_refused():
    f = load("float f(ByteAddressBuffer w, float x) { return x * w.Load<half>(0) * w.Load<float>(4); }").f
    w = np.array([(2, 3)], np.dtype([("a", np.float16), ("b", np.float32)], align=True))
    assert ombre.vjp(f, w, 1.0, wrt="x")[1](1.0)[1] == 6
    with pytest.raises(ombre.CompileError, match="'w' holds floats of several sizes"):
        ombre.vjp(f, w, 1.0)


def test_so_are_bfloat16s():
    f = load("float f(ByteAddressBuffer w, int i) { return float(w.Load<BFloat16>(2 * i)); }").f
    with pytest.raises(ombre.CompileError, match="or bfloat16s"):
        ombre.vjp(f, np.zeros(2, np.uint16), 0, wrt="w")


@pytest.mark.slow
def test_a_tensor_of_bfloat16_is_not_taken_as_the_bytes_of_floats():
    torch = pytest.importorskip("torch")
    f = load("float f(ByteAddressBuffer w) { return float(w.Load<BFloat16>(2)); }").f
    w = torch.tensor([1, 2], dtype=torch.bfloat16)
    assert f(w.view(torch.int16)) == 2
    with pytest.raises(TypeError, match="view"):
        f(w)


KERNEL = """StructuredBuffer<float> x; RWStructuredBuffer<float> y; RWByteAddressBuffer bytes; groupshared uint tile[2];
[numthreads(2, 1, 1)] void main(uint i : SV_GroupIndex) { float v = x[i] * x[i]; BODY }"""
SYNC = "AllMemoryBarrierWithGroupSync();"
#: Each leaves in `y` the square of the other thread's `x`.
EXCHANGES = [
    f"bytes.Store<float>(4 * i, v); {SYNC} y[i] = bytes.Load<float>(4 - 4 * i);",
    f"bytes.Store(4 * i, asuint(v)); {SYNC} y[i] = asfloat(bytes.Load(4 - 4 * i));",
    f"bytes.Store<half>(2 * i, half(v)); {SYNC} y[i] = bytes.Load<half>(2 - 2 * i);",
    f"bytes.Store<double>(8 * i, v); {SYNC} y[i] = float(bytes.Load<double>(8 - 8 * i));",
    f"bytes.InterlockedAddF32(4 * i, v); {SYNC} y[i] = bytes.Load<float>(4 - 4 * i);",
    f"bytes.Store<float>(4 * i, v); y[1 - i] = bytes.Load<float>(4 * i); bytes.Store(4 * i, 0); {SYNC}"
    "y[i] += bytes.Load<float>(0);",
    f"tile[i] = packHalf2x16(float2(1, v)); {SYNC} y[i] = unpackHalf2x16ToFloat(tile[1 - i]).y;",
    "y[i] = asfloat(WaveReadLaneAt(asuint(v), 1 - i));",
]


def check_exchange(body, device):
    kernel = ombre.compile(KERNEL.replace("BODY", body), device=device).entry_point("main")
    x, dx, y, dy = np.float32([[2, 3], [0, 0], [0, 0], [1, 10]])
    kernel.dispatch_backward(groups=1, x=(x, dx), y=(y, dy), bytes=np.zeros(16, np.uint8))
    assert dx.tolist() == [40, 6]
    kernel.dispatch_forward(groups=1, x=(x, np.float32([1, 10])), y=(y, dy), bytes=np.zeros(16, np.uint8))
    assert (y.tolist(), dy.tolist()) == ([9, 4], [60, 4])


@pytest.mark.parametrize("body", EXCHANGES)
def test_a_gradient_passes_through_memory_as_bits(body):
    check_exchange(body, "interpreter")


@pytest.mark.slow
@pytest.mark.parametrize("body", [EXCHANGES[0], EXCHANGES[2]])
def test_it_does_on_the_cpu(body):
    check_exchange(body, "cpu")


@pytest.mark.parametrize("body", [EXCHANGES[0], EXCHANGES[6]])
def test_it_does_on_gpus(body, gpu):  # noqa: F811
    check_exchange(body, gpu)


def test_a_byte_address_buffer_may_be_a_kernels_result():
    kernel = load(KERNEL.replace("BODY", "bytes.Store<float>(4 * i, v);")).entry_point("main")
    result, pullback = ombre.vjp(kernel, groups=1, x=[2, 3], outputs={"bytes": np.zeros(2, np.float32)})
    assert result.tolist() == [4, 9] and pullback(np.float32([1, 10]))[0].tolist() == [4, 60]
