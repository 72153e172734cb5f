"""The sums that derivatives make keep their digits, and those of halves are made in floats."""

import numpy as np
import pytest
from gpu_tools import CUDA, use_device
from numpy.testing import assert_allclose, assert_array_equal

import ombre
from ombre import slangtorch

TENTH = float(np.float32(0.1))
#: A plain float sum of 40,000 tenths is off by 3e-4. Debian's lavapipe allows 65,535 trips in all.
TERMS = {"interpreter": 40_000, "cpu": 10_000_000, "vulkan": 15_000, "cuda": 200_000}


@pytest.fixture(params=["interpreter", "cpu", "vulkan", CUDA])
def device(request, monkeypatch):
    return request.param if request.param in ("interpreter", "cpu") else use_device(request.param, monkeypatch)


def gradients(function, *arguments, wrt=None):
    return ombre.vjp(function, *arguments, wrt=wrt)[1](1.0)


LOOPS = """
[noinline] float pick(float a[40], int i) { return a[i % 2 * 7]; }
double along(float w, float3 v, float tiny[3], float wide[40], float passed[40], StructuredBuffer<float> b,
             float t, int n)
{
    double s = 0;
    for (int i = 0; i < n; i++)
    {
        s += (w + v.x + v[1 + i % 2] + tiny[uint(i) % 2] + wide[i % 2 * 7] + pick(passed, i) + b[i % 2]) * t;
        if (i % 2 == 0) s += v.x * t;
    }
    return s;
}
double drifting(float start, float step, float t, int n)
{
    double s = 0;
    for (int i = 0; i < n; i++) { s += start * t; start += step; }
    return s;
}
double nested(float w, float wide[40], float t, int outer, int inner)
{
    double s = 0;
    for (int i = 0; i < outer; i++)
        for (int k = 0; k < inner; k++) s += (w + wide[k % 2 * 7]) * t;
    return s;
}"""


def halves_at(*places, length):
    expected = np.zeros(length)
    expected[list(places)] = 0.5
    return expected


def test_sums_along_a_loop(device):
    n = TERMS[device]
    arguments = 1.0, np.ones(3), np.ones(3), np.ones(40), np.ones(40), np.ones(2), TENTH, n
    found = gradients(ombre.compile(LOOPS, device).along, *arguments, wrt=["w", "v", "tiny", "wide", "passed", "b"])
    wide = halves_at(0, 7, length=40)
    for gradient, share in zip(found, [1, [1.5, 0.5, 0.5], [0.5, 0.5, 0], wide, wide, [0.5, 0.5]], strict=False):
        assert_allclose(gradient, np.multiply(share, n * TENTH), rtol=3e-5)


def test_a_sum_that_the_loop_also_reads(device):
    n = TERMS[device]
    found = gradients(ombre.compile(LOOPS, device).drifting, 1.0, 0.0, TENTH, n, wrt=["start", "step"])
    assert_allclose(found[:2], [n * TENTH, n * (n - 1) / 2 * TENTH], rtol=3e-5)


def test_sums_along_nested_loops_of_any_shape(device):
    function, n = ombre.compile(LOOPS, device).nested, TERMS[device] // (2 if device == "vulkan" else 1)
    for inner in (2, 100, n // 5) if device != "vulkan" else (100, n // 5):
        found = gradients(function, 1.0, np.ones(40), TENTH, n // inner, inner, wrt=["w", "wide"])
        assert_allclose(found[0], n * TENTH, rtol=3e-5)
        assert_allclose(found[1], halves_at(0, 7, length=40) * n * TENTH, rtol=3e-5)


WRITTEN = """
struct Material { int tag; float3 tint; };
static float gain;
static float table[40];
static float huge[2000];
static Material material;
[noinline] float shade(int i) { return gain + material.tint.y - table[i % 2 * 7]; }
double statics(float w, float3 v, float wide[40], float t, int n)
{
    gain = w;
    material.tint = v;
    table[0] = wide[0];
    table[7] = wide[7];
    double s = 0;
    for (int i = 0; i < n; i++) s += (shade(i) + gain + material.tint.x) * t;
    return s;
}
double far(float w, float t, int n)
{
    double s = 0;
    huge[1500] = w;
    for (int i = 0; i < n; i++) s += huge[1500 + i % 2] * t;
    return s;
}
double local(float wide[40], float t, int n)
{
    double s = 0;
    for (int i = 0; i < n; i++) { s += wide[i % 2 * 7] * t; wide[20 + i % 3] = t; }
    return s;
}
double replaced(float first, float second, float t, int n)
{
    double s = 0;
    gain = first;
    for (int i = 0; i < n; i++) { s += gain * t; if (i == 0) gain = second; }
    return s;
}"""


def test_sums_for_static_variables(device):
    n, module = TERMS[device], ombre.compile(WRITTEN, device)
    found = gradients(module.statics, 1.0, np.ones(3), np.ones(40), TENTH, n, wrt=["w", "v", "wide"])
    for gradient, share in zip(found, [2, [1, 1, 0], -halves_at(0, 7, length=40)], strict=False):
        assert_allclose(gradient, np.multiply(share, n * TENTH), rtol=1e-5)


def test_a_sum_for_a_large_static_array():
    found = gradients(ombre.compile(WRITTEN, "interpreter").far, 1.0, TENTH, 40_000, wrt="w")
    assert_allclose(found[0], 20_000 * TENTH, rtol=1e-5)


def test_a_sum_for_an_array_that_the_loop_also_writes(device):
    n = TERMS[device]
    found = gradients(ombre.compile(WRITTEN, device).local, np.ones(40), TENTH, n, wrt="wide")
    assert_allclose(found[0], halves_at(0, 7, length=40) * n * TENTH, rtol=1e-5)


def test_what_a_long_sum_lost_does_not_reach_the_value_before_it():
    function = ombre.compile(WRITTEN, "interpreter").replaced
    first, second = gradients(function, 1.0, 1.0, TENTH, 20_000, wrt=["first", "second"])[:2]
    assert first == TENTH and np.isclose(second, 19_999 * TENTH, rtol=1e-6)
    assert gradients(function, 1.0, 1.0, -np.inf, 2000, wrt=["first", "second"])[1] == -np.inf


def test_sums_for_shared_memory_that_the_kernel_also_writes(device):
    source = """RWStructuredBuffer<float> data; groupshared float tile[2];
    [numthreads(2, 1, 1)] void main(uint id : SV_DispatchThreadID, uniform int n) {
        tile[id] = data[id];
        GroupMemoryBarrierWithGroupSync();
        float s = 0;
        for (int i = 0; i < n; i++) s += (tile[i % 2] + data[2 + i % 2]) * 0.1;
        data[4 + id] = s;
    }"""
    n = {**TERMS, "interpreter": 20_000, "cpu": 1_000_000, "vulkan": 4000, "cuda": 40_000}[device]
    gradient = np.float32([0, 0, 0, 0, 1, 1])
    kernel = ombre.compile(source, device).entry_point("main")
    kernel.dispatch_backward(groups=1, n=n, data=(np.ones(6, np.float32), gradient))
    assert_allclose(gradient, [n * TENTH] * 4 + [0, 0], rtol=3e-6)


def test_lanes_whose_loops_end_in_different_blocks():
    counts = np.int32([0, 1, 511, 512, 513, 1024, 5000, 300_000, 2])
    w, wide = np.ones(counts.size), np.ones((counts.size, 40))
    found = gradients(ombre.compile(LOOPS, "cpu").nested, w, wide, TENTH, counts, counts[::-1] % 700, wrt=["w", "wide"])
    assert_allclose([found[0], found[1].sum(1)], [counts * (counts[::-1] % 700) * TENTH] * 2, rtol=3e-5)


def test_sums_across_invocations(device):
    source = """struct Row { int tag; float2 a; };
    float f(float w, StructuredBuffer<float> table, StructuredBuffer<Row> rows, int i)
    { return (w + table[i * 5000] + rows[i].a.y) * 0.1; }"""
    n = {**TERMS, "vulkan": 1_000_000, "cuda": 50_000}[device]
    rows = {"tag": [1, 2], "a": np.ones((2, 2))}
    found = gradients(ombre.compile(source, device).f, 1.0, np.ones(100_000), rows, np.arange(n, dtype=np.int32) % 2)
    assert_allclose(found[0], n * TENTH, rtol=5e-5)
    assert_allclose(found[1], halves_at(0, 5000, length=100_000) * n * TENTH, rtol=5e-5)
    assert_allclose(found[2]["a"], np.array([[0, 0.5]] * 2) * n * TENTH, rtol=5e-5)


@pytest.mark.parametrize("assign, kept", [("=", 0), ("+=", 1)])
@pytest.mark.parametrize("place, shares", [("0", [1, 0]), ("id % 2", [0.5, 0.5])])
def test_sums_across_invocations_for_a_buffer_that_is_also_written(device, assign, kept, place, shares):
    source = f"""[numthreads(200, 1, 1)]
    void spread(uint id : SV_DispatchThreadID, uniform RWStructuredBuffer<float2> b)
    {{ b[2 + id] {assign} 0.1 * b[{place}]; }}"""
    n = {**TERMS, "cpu": 2_000_000, "vulkan": 1_000_000, "cuda": 50_000}[device]
    values, gradient = np.ones((2, n + 2, 2), np.float32)
    ombre.compile(source, device).entry_point("spread").dispatch_backward(groups=(n // 200, 1, 1), b=(values, gradient))
    assert_allclose(gradient[:2].T, [1 + np.multiply(shares, n * TENTH)] * 2, rtol=5e-5)
    assert_array_equal(gradient[2:], kept)


@pytest.mark.parametrize("assign, kept", [("=", 0), ("+=", 1)])
def test_the_reverse_of_a_write_sees_the_whole_of_a_long_sum(device, assign, kept):
    source = f"""[numthreads(256, 1, 1)]
    void share(uint group : SV_GroupID, uint lane : SV_GroupIndex, uint id : SV_DispatchThreadID,
               uniform StructuredBuffer<float> x, uniform RWStructuredBuffer<float> b,
               uniform RWStructuredBuffer<float> y)
    {{
        if (lane == 0) b[group] {assign} x[group];
        AllMemoryBarrierWithGroupSync();
        y[id] = b[group];
    }}"""
    kernel, groups = ombre.compile(source, device).entry_point("share"), 300
    x, dx, b, db = np.zeros((4, groups), np.float32)
    db += 100_000  # A sum is set aside only if it is far larger than a term.
    y, dy = np.ones((2, groups * 256), np.float32)
    kernel.dispatch_backward(groups=(groups, 1, 1), x=(x, dx), b=(b, db), y=(y, dy))
    assert_array_equal(dx, 100_256)
    assert_array_equal(db, 100_256 * kept)


def test_sums_at_a_place_that_every_group_shares(device):
    source = """[numthreads(2, 1, 1)]
    void spread(uint id : SV_DispatchThreadID, uint lane : SV_GroupThreadID, uniform RWStructuredBuffer<float> b)
    { b[2 + id] = 0.1 * b[lane]; }
    [numthreads(2, 1, 1)]
    void count(uint lane : SV_GroupThreadID, uniform RWStructuredBuffer<float> b) { b[lane] += 0.1; }"""
    module, groups = ombre.compile(source, device), 40_000
    values, gradient = np.ones((2, 2 * groups + 2), np.float32)
    module.entry_point("spread").dispatch_backward(groups=groups, b=(values, gradient))
    assert_allclose(gradient[:2], 1 + groups * TENTH, rtol=1e-4)
    counts = np.zeros(2, np.float32)
    module.entry_point("count").dispatch(groups=groups, b=counts)
    assert_allclose(counts, groups * TENTH, rtol=1e-4)


def test_the_sources_own_sums_into_a_buffer(device):
    source = """void f(int i, RWStructuredBuffer<float> a, RWStructuredBuffer<float> b)
    { a[i] += 0.1; InterlockedAdd(b[i], 0.1); }"""
    n = {**TERMS, "interpreter": 80_000, "vulkan": 1_000_000, "cuda": 80_000}[device]
    a, b = np.zeros(2, np.float32), np.zeros(2, np.float32)
    ombre.compile(source, device).f(np.arange(n, dtype=np.int32) % 2, a, b)
    assert_allclose([a, b], n / 2 * TENTH, rtol=5e-5)


@pytest.mark.parametrize("scalar, dtype, tolerance", [("float", np.float32, 5e-5), ("half", np.float16, 1e-3)])
def test_sums_for_a_byte_address_buffer(device, scalar, dtype, tolerance):
    source = f"float f(ByteAddressBuffer b, int i) {{ return 0.1 * b.Load<{scalar}>(i * sizeof({scalar})); }}"
    n = {**TERMS, "cpu": 1_000_000, "vulkan": 1_000_000, "cuda": 50_000}[device]
    found = gradients(ombre.compile(source, device).f, np.ones(4, dtype), np.arange(n, dtype=np.int32) % 2 * 3)
    assert_allclose(found[0], halves_at(0, 3, length=4) * n * TENTH, rtol=tolerance)


@pytest.mark.parametrize("device", ["interpreter", "cpu", "vulkan"], indirect=True)
def test_sums_for_a_tensor_view(device, tmp_path):
    (tmp_path / "shader.slang").write_text("""[AutoPyBindCUDA] [CUDAKernel] [Differentiable]
    void pick(DiffTensorView w, DiffTensorView y) {
        uint i = cudaBlockIdx().x * cudaBlockDim().x + cudaThreadIdx().x;
        y[i] = w[i % 2] * 0.1;
    }""")
    n = 80_000 if device == "interpreter" else 1_000_000
    w, y = (np.ones(2, np.float32), np.zeros(2, np.float32)), (np.zeros(n, np.float32), np.ones(n, np.float32))
    pick = slangtorch.loadModule(tmp_path / "shader.slang", device=device).pick
    pick.bwd(w=w, y=y).launchRaw(blockSize=(100, 1, 1), gridSize=(n // 100, 1, 1))
    assert_allclose(w[1], n / 2 * TENTH, rtol=5e-5)


HALVES = """
struct Row { half2 a; double b; };
static half kept;
float f(half w, half3 v[2], StructuredBuffer<half> table, StructuredBuffer<Row> rows, float x, int n)
{
    kept = table[1];
    float s = 0;
    for (int i = 0; i < n; i++)
        s += x * (float(w * v[i % 2].y) + float(table[0]) + float(kept) + float(rows[0].a.y) * float(rows[0].b));
    return s;
}"""


@pytest.mark.parametrize("x", [1e3, 1e-10])
def test_gradients_of_halves_are_summed_in_floats(device, x):
    rows = {"a": np.float32([[1, 2]]), "b": [3.0]}
    arguments = 2.0, np.ones((2, 3), np.float32), np.ones(2, np.float32), rows, np.full(3, x), 3000
    w, v, table, rows = gradients(ombre.compile(HALVES, device).f, *arguments)[:4]
    assert {each.dtype for each in (w, v, table, rows["a"])} == {np.dtype(np.float32)}
    found = [w, *v[:, 1], *table, rows["a"][0, 1], rows["b"][0]]
    assert_allclose(found, np.array([1, 1, 1, 1, 1, 3, 2]) * 9000 * x, rtol=1e-4)


def test_an_argument_of_halves_gets_a_gradient_of_halves():
    function = ombre.compile(HALVES, "interpreter").f
    row = np.array([([1, 2], 3)], np.dtype([("a", "f2", 2), ("b", "f8")], align=True))
    for rows in (row, row.view(np.uint8), {"a": row["a"], "b": row["b"]}):
        for table in (np.ones(2, np.float16), np.ones(2, np.float16).view(np.uint8)):
            found = gradients(function, np.float16(2), np.ones((2, 3)), table, rows, 1.0, 4096)
            assert found[0].dtype == np.float16 and found[0] == 4096
            assert found[2].dtype == table.dtype and found[2].view(np.float16).tolist() == [4096, 4096]
            of_rows = found[3] if isinstance(rows, dict) else found[3].view(row.dtype)
            assert of_rows["a"].dtype == np.float16 and of_rows["a"].tolist() == [[0, 3 * 4096]]


SCALE = """StructuredBuffer<half> w; RWStructuredBuffer<half> y;
[numthreads(50, 1, 1)] void main(uint i : SV_DispatchThreadID) { y[i] = w[0] * half(2); }"""


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_a_dispatch_adds_to_gradients_of_halves_or_of_floats(device, dtype):
    kernel = ombre.compile(SCALE, device).entry_point("main")
    gradient, cotangent = np.full(1, 8, dtype), np.ones(5000, dtype)
    kernel.dispatch_backward(groups=100, w=(np.ones(1, np.float16), gradient), y=(np.ones(5000, np.float16), cotangent))
    assert gradient.tolist() == [10_008] and not cotangent.any()


def test_a_kernel_that_returns_halves():
    kernel = ombre.compile(SCALE, "interpreter").entry_point("main")
    pullback = ombre.vjp(kernel, groups=100, outputs={"y": 5000}, w=np.ones(1, np.float32))[1]
    assert_array_equal(pullback(np.full(5000, 100, np.float16))[0], np.float32([1e6]))


MASTER = "float f(float x, StructuredBuffer<half> w, half u) { return x * float(w[0] * w[0] * u); }"


@pytest.mark.slow
@pytest.mark.parametrize("size", [1e3, 1e-10])
def test_pytorch_gives_a_float_tensor_a_float_gradient(size):
    torch = pytest.importorskip("torch")
    function, x = ombre.compile(MASTER, "interpreter").f, torch.full((100,), size)
    for _ in range(3):  # later calls take a shortcut
        w, u = torch.ones(1, requires_grad=True), torch.ones((), requires_grad=True)
        function(x, w, u).sum().backward()
        assert_allclose([w.grad.item(), u.grad.item()], [200 * size, 100 * size], rtol=1e-5)
    hessian = torch.func.hessian(lambda w: function(x, w, u).sum())(w.detach())
    assert_allclose(hessian.item(), 200 * size, rtol=1e-5)
    half = torch.ones(1, dtype=torch.float16, requires_grad=True)
    function(torch.ones(4096), half, 1.0).sum().backward()
    assert half.grad.tolist() == [8192]


@pytest.mark.slow
def test_jax_gives_a_float_array_a_float_gradient():
    jax = pytest.importorskip("jax")
    function = ombre.compile(MASTER, "interpreter").f
    gradient = jax.grad(lambda w, u, x: function(x, w, u).sum(), (0, 1))
    w, u = gradient(np.ones(1, np.float32), np.float16(1), np.full(100, 400, np.float32))
    assert (w.dtype, u.dtype) == (np.float32, np.float16) and (w[0], u) == (80_000, 40_000)
