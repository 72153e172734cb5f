"""`buffer[i] += x` and its kin lose no update, and the interpreter reports what is still a race."""

import numpy as np
import pytest
from gpu_tools import CUDA, use_device
from numpy.testing import assert_allclose, assert_array_equal

import ombre
import ombre.slangtorch as slangtorch

COUNT = 300
BINS = np.arange(COUNT, dtype=np.int32) ** 2 % 4  # only bins 0 and 1
TERMS = (np.arange(COUNT) % 5).astype(np.float32)


@pytest.fixture(params=["interpreter", "cpu", "vulkan", CUDA])
def device(request, monkeypatch):
    return request.param if request.param in ("interpreter", "cpu") else use_device(request.param, monkeypatch)


def sums(terms=1):
    return np.bincount(BINS, np.broadcast_to(terms, COUNT), 4)


FORMS = """
struct Cell { int count; float3 color; float2x2 frame; };
void add(inout float to, float x) { to += x; }
void f(int i, float x, RWStructuredBuffer<int4> whole, RWStructuredBuffer<float> reals, RWStructuredBuffer<Cell> cells,
       RWStructuredBuffer<float4> quads, RWStructuredBuffer<uint> bits, RWStructuredBuffer<bool> flags,
       RWByteAddressBuffer bytes, RWTexture2D<float> image)
{
    whole[i].x++;
    --whole[i].y;
    whole[i] += int4(0, 0, 2, 0);
    whole[i][3 - i] -= 3;
    reals[i + 4] = x + reals[i + 4] - 1;
    add(reals[i], x);
    if (x > 2) reals[8] += x;
    Cell cell = cells[i];
    cell.count += 1;
    cells[i] = cell;
    cells[i].color += float3(x, 1, 2);
    cells[i].frame -= x;
    quads[i].zx += float2(x, 1);
    bits[0] |= 1u << uint(x);
    bits[1] &= ~(1u << uint(x));
    bits[2 + i] ^= uint(x);
    flags[i] |= x == 4;
    bytes.Store(4 * i, bytes.Load(4 * i) + 1);
    bytes.Store<float>(16 + 4 * i, bytes.Load<float>(16 + 4 * i) + x);
    image[int2(i, 0)] += x;
}"""


def test_every_form_of_update(device):
    whole, reals, quads = np.zeros((4, 4), np.int32), np.zeros(9, np.float32), np.zeros((4, 4), np.float32)
    cells = np.zeros(4, [("count", "i4"), ("color", "f4", 3), ("frame", "f4", (2, 2))])
    bits, flags = np.uint32([0, 255, 0, 0]), np.zeros(4, np.uint32)
    words, image = np.zeros(8, np.uint32), np.zeros((1, 4), np.float32)
    ombre.compile(FORMS, device).f(BINS, TERMS, whole, reals, cells, quads, bits, flags.view(np.uint8), words, image)
    expected = np.outer(sums(), [1, -1, 2, 0]) - 3 * np.fliplr(np.diag(sums()))
    assert_array_equal(whole, expected)
    assert_array_equal(reals, [*sums(TERMS), *sums(TERMS - 1), TERMS[TERMS > 2].sum()])
    assert_array_equal(cells["count"], sums())
    assert_array_equal(cells["color"], np.stack([sums(TERMS), sums(), sums(2)], 1))
    assert_array_equal(cells["frame"], np.broadcast_to(-sums(TERMS)[:, None, None], (4, 2, 2)))
    assert_array_equal(quads, np.stack([sums(), sums(0), sums(TERMS), sums(0)], 1))
    assert bits.tolist() == [31, 224, *(np.bitwise_xor.reduce(TERMS[at == BINS].astype(int)) for at in (0, 1))]
    assert flags.tolist() == [1, 1, 0, 0]
    assert_array_equal([words[:4], words[4:].view(np.float32), image[0]], [sums(), sums(TERMS), sums(TERMS)])


def test_every_width(device):
    source = """void f(int i, float x, RWStructuredBuffer<half> a, RWStructuredBuffer<double> b,
        RWStructuredBuffer<int16_t> c, RWStructuredBuffer<uint8_t> d, RWStructuredBuffer<int64_t> e)
    { a[i] += x; b[i] += x; c[i] -= int(x); d[i]++; e[i] += int64_t(x) << 32; }"""
    arrays = [np.zeros(4, dtype) for dtype in ("f2", "f8", "i2", "u1", "i8")]
    ombre.compile(source, device).f(BINS, TERMS, *arrays)
    assert_array_equal(arrays, [sums(TERMS), sums(TERMS), -sums(TERMS), sums(), sums(TERMS) * 2**32])


def test_every_width_in_one_struct(device):
    source = """struct Row { half a; int16_t b; float c; double d; };
    void f(int i, float x, RWStructuredBuffer<Row> rows)
    { rows[i].a += x; rows[i].b++; rows[i].c += x; rows[i].d -= x; }"""
    rows = np.zeros(4, [("a", "f2"), ("b", "i2"), ("c", "f4"), ("d", "f8")])
    ombre.compile(source, device).f(BINS, TERMS, rows)
    assert_array_equal([rows[name] for name in "abcd"], [sums(TERMS), sums(), sums(TERMS), -sums(TERMS)])


def test_a_counter_hands_out_each_slot_once(device):
    count = np.zeros(1, np.int32)
    slots = ombre.compile("int f(int i, RWStructuredBuffer<int> count) { return count[0]++; }", device).f(BINS, count)
    assert sorted(slots) == list(range(COUNT)) and count[0] == COUNT


SPLAT = """
StructuredBuffer<int> bins; StructuredBuffer<float> x; RWStructuredBuffer<float2> y;
[numthreads(30, 1, 1)] void main(uint i : SV_DispatchThreadID) { y[bins[i]] += float2(x[i] * x[i], x[i]); }"""


def test_derivatives_of_a_shared_update(device):
    kernel = ombre.compile(SPLAT, device).entry_point("main")
    y, tangent = np.zeros((4, 2), np.float32), np.zeros((4, 2), np.float32)
    kernel.dispatch_forward(groups=10, bins=BINS, x=(TERMS, np.ones_like(TERMS)), y=(y, tangent))
    assert_array_equal([y.T, tangent.T], [[sums(TERMS**2), sums(TERMS)], [sums(2 * TERMS), sums()]])
    gradient, cotangent = np.zeros_like(TERMS), np.float32([[1, 2], [3, 4], [5, 6], [7, 8]])
    kernel.dispatch_backward(groups=10, bins=BINS, x=(TERMS, gradient), y=(y, left := cotangent.copy()))
    assert_array_equal(gradient, 2 * TERMS * cotangent[BINS, 0] + cotangent[BINS, 1])
    assert_array_equal(left, cotangent)


@pytest.mark.parametrize("way", ["interpreter", "cpu", CUDA])
def test_tensors(way, tmp_path, monkeypatch):
    (tmp_path / "shader.slang").write_text("""[AutoPyBindCUDA] [CUDAKernel] [Differentiable]
    void splat(TensorView<int> bins, TensorView<int> counts, DiffTensorView x, DiffTensorView y) {
        uint i = cudaBlockIdx().x * cudaBlockDim().x + cudaThreadIdx().x;
        counts[bins[i]] += 1;
        y[bins[i]] += x[i] * x[i];
    }""")
    device = use_device(way, monkeypatch) if way == "cuda" else way
    splat = slangtorch.loadModule(tmp_path / "shader.slang", device=device).splat
    grid = {"blockSize": (30, 1, 1), "gridSize": (10, 1, 1)}
    counts, y, tangent = np.zeros(4, np.int32), np.zeros(4, np.float32), np.zeros(4, np.float32)
    splat(bins=BINS, counts=counts, x=TERMS, y=y).launchRaw(**grid)
    assert_array_equal([counts, y], [sums(), sums(TERMS**2)])
    splat.fwd(bins=BINS, counts=counts, x=(TERMS, np.ones_like(TERMS)), y=(y, tangent)).launchRaw(**grid)
    assert_array_equal(tangent, sums(2 * TERMS))
    gradient, cotangent = np.zeros_like(TERMS), np.float32([1, 2, 3, 4])
    splat.bwd(bins=BINS, counts=counts, x=(TERMS, gradient), y=(y, cotangent.copy())).launchRaw(**grid)
    assert_array_equal(gradient, 2 * TERMS * cotangent[BINS])


def test_threads_of_the_cpu_meet():
    source = """RWStructuredBuffer<int> counts; RWStructuredBuffer<float3> rows; RWStructuredBuffer<float> reals;
    RWStructuredBuffer<int2> mixed;
    [numthreads(64, 1, 1)] void main(uint3 id : SV_DispatchThreadID) {
        counts[id.x * id.y % 3]++;
        rows[id.x] += float3(1, 2, 0.1);
        reals[0] += 0.1;
        reals[1 + id.x % 2] += 0.1;
        mixed[id.x % 2] += 1;
        InterlockedAdd(mixed[0].x, 1);
    }"""
    width, height = 1024, 4000
    counts, mixed = np.zeros(3, np.int32), np.zeros((2, 2), np.int32)
    rows, reals = np.zeros((width, 3), np.float32), np.zeros(3, np.float32)
    kernel = ombre.compile(source, "cpu").entry_point("main")
    kernel.dispatch(groups=(width // 64, height), counts=counts, rows=rows, reals=reals, mixed=mixed)
    assert_array_equal(counts, np.bincount(np.outer(np.arange(width), np.arange(height)).ravel() % 3))
    assert_array_equal(rows[:, :2], np.broadcast_to([height, 2 * height], (width, 2)))
    assert_allclose(reals, np.array([1, 0.5, 0.5]) * width * height * 0.1, rtol=1e-4)
    assert_array_equal(mixed, np.array([[3, 1], [1, 1]]) * width * height // 2)


def test_an_invocation_sees_its_own_updates(device):
    source = """float f(int i, float x, RWStructuredBuffer<float> v)
    { float before = v[i]; v[i] += x; v[i] *= 2; for (int k = 0; k < i % 3; k++) v[i] -= 1; return before + v[i]; }"""
    own, v = np.arange(COUNT), np.ones(COUNT, np.float32)
    found = ombre.compile(source, device).f(own, TERMS, v)
    assert_array_equal([v, found - 1], [2 * (1 + TERMS) - own % 3] * 2)


@pytest.mark.parametrize(
    "body",
    [
        "b[i] = n;",
        "b[i] *= 2;",
        "b[i] = max(b[i], n);",
        "b[i] += 1; return b[i];",
        "if (b[i] < 10) b[i] += 1;",
        "if (n % 2 == 0) b[0] += 1; else b[0] |= 4;",
        "int s = b[i]; for (int k = 0; k < n; k++) s += k * s; b[i] = s;",
        "b[n] = n; return b[i];",
    ],
)
def test_the_interpreter_reports_what_is_still_a_race(body):
    source = f"int f(int i, int n, RWStructuredBuffer<int> b)\n{{ {body} {'' if 'return' in body else 'return 0;'} }}"
    function = ombre.compile(source, "interpreter").f
    with pytest.raises(RuntimeError, match=r":2:\d+: data race on 'b': element \d+ .* element \d+ .*no set order"):
        function(BINS, np.arange(COUNT), np.ones(COUNT, np.int32))


def test_emitted_code_keeps_the_plain_update():
    assert "Interlocked" not in ombre.compile(SPLAT, None).entry_point("main").emit("hlsl")
