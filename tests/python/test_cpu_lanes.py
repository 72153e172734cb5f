"""Masks, transposing accesses, scalar types and gradient sums on SIMD lanes, against the interpreter and NumPy."""

import shutil

import numpy as np
import pytest

import ombre

DIVERGENT = """
[Differentiable] [noinline]
float damp(float x, int n)
{
    for (int i = 0; i < n; i++)
    {
        if (x > 3.0)
            break;
        x = x * 1.25 + sin(x);
    }
    return x;
}

[Differentiable]
float3 wander(float3 p, float2 q, float4 r, float row[7], int n, StructuredBuffer<float3> table)
{
    float history[20];
    for (int i = 0; i < 20; i++)
        history[i] = p.x * i;
    for (int i = 0; i < n; i++)
    {
        if (i % 3 == n % 2)
            continue;
        history[(i * n) % 20] += row[i % 7] * q.x;
        p += table[(i + n) % 5] * history[n % 20] * 0.01;
    }
    switch (n % 4)
    {
    case 0: return p * damp(q.y, 2);
    case 1: p.y = sqrt(r.x + 2.0); break;
    default: p.z = damp(r.y, n) * r.z * r.w;
    }
    return p;
}
"""


def assert_same_gradients(source, name, *args, rtol=2e-4, **options):
    outcomes = []
    for device in ("cpu", "interpreter"):
        value, pullback = ombre.vjp(ombre.compile(source, device=device, **options)[name], *args)
        cotangent = np.random.default_rng(1).uniform(0.5, 1.5, value.shape).astype(value.dtype)
        outcomes.append([value, *(gradient for gradient in pullback(cotangent) if gradient is not None)])
    assert len(outcomes[0]) > 1
    for got, expected in zip(*outcomes, strict=True):
        np.testing.assert_allclose(got, expected, rtol=rtol, atol=rtol * np.abs(expected).max(initial=0) / 10)


def uniform(rng, *shape):
    return rng.uniform(-1, 1, shape).astype(np.float32)


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"OMBRE_CPU_WIDTH": "4", "OMBRE_CPU_PARTS": "2", "OMBRE_CXX": "g++"},
        {"OMBRE_CPU_WIDTH": "16", "OMBRE_CPU_PARTS": "1"},
    ],
    ids=["host", "narrow-g++", "wide"],
)
def test_divergent_code_at_each_width(monkeypatch, settings):
    if "OMBRE_CXX" in settings and not shutil.which(settings["OMBRE_CXX"]):
        pytest.skip("g++ is not installed")
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    rng = np.random.default_rng(0)
    for count in (3, 77):
        arrays = [uniform(rng, count, width) for width in (3, 2, 4, 7)]
        assert_same_gradients(DIVERGENT, "wander", *arrays, rng.integers(0, 12, count, np.int32), uniform(rng, 5, 3))


def test_no_tail_is_written_past():
    source = """
    RWStructuredBuffer<float3> points;
    uniform uint count;
    [numthreads(5, 1, 1)]
    void fill(uint3 id : SV_DispatchThreadID) { if (id.x < count) points[id.x] = float3(id.x, 1, 2); }
    """
    kernel = ombre.compile(source, device="cpu").entry_point("fill")
    for count in range(40):
        points = np.full((48, 3), -1, np.float32)
        kernel.dispatch(groups=(8, 1, 1), points=points, count=count)
        assert points.tolist() == [[i, 1, 2] if i < count else [-1, -1, -1] for i in range(48)]


def test_thread_ids_in_three_dimensions():
    source = """
    RWStructuredBuffer<uint> codes;
    [numthreads(3, 2, 2)]
    void number(uint3 id : SV_DispatchThreadID, uint3 group : SV_GroupID, uint thread : SV_GroupIndex)
    {
        codes[(id.z * 6 + id.y) * 6 + id.x] = group.x + 10 * group.y + 100 * group.z + 1000 * thread;
    }
    """
    codes = np.zeros((8, 6, 6), np.uint32)
    ombre.compile(source, device="cpu").entry_point("number").dispatch(groups=(2, 3, 4), codes=codes.reshape(-1))
    z, y, x = np.indices(codes.shape)
    np.testing.assert_array_equal(codes, x // 3 + y // 2 * 10 + z // 2 * 100 + (x % 3 + y % 2 * 3 + z % 2 * 6) * 1000)


INTEGERS = ["int8_t", "uint8_t", "int16_t", "uint16_t", "int", "uint", "int64_t", "uint64_t"]


@pytest.mark.parametrize("name", INTEGERS)
def test_integer_types(name):
    source = """
    T[14] both(T a, T b, float x)
    {
        return { a + b, a * b, a / b, a % b, a / T(7), a << b, a >> b, min(a, b), max(a, b), ~a ^ -b,
                 a < b ? a : T(3), T(x), T(a == b), T(float(a >> T(2)) > x) };
    }
    """
    dtype = np.dtype({"int": "int32", "uint": "uint32"}.get(name, name.removesuffix("_t")))
    limits = np.iinfo(dtype)
    edges = np.array([0, 1, 2, 7, 100, limits.min, limits.max, limits.max - 1, -1 if limits.min else 9], dtype)
    a, b = np.repeat(edges, len(edges)), np.tile(edges, len(edges))
    x = np.resize(np.float32([0.9, -0.9, 300.5, -300.5, 3e9, -3e9, 1e30, -np.inf, np.nan, 77]), len(a))
    cpu, interpreter = (
        ombre.compile(source, d, defines={"T": name}, bounds="zero").both for d in ("cpu", "interpreter")
    )
    np.testing.assert_array_equal(cpu(a, b, x), interpreter(a, b, x))


def test_half_rounds_after_each_operation():
    source = "half2 combine(half a, half b, bool flip) { return half2(flip ? a * b + a : a / b, max(a, b)); }"
    a = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    b = np.random.default_rng(0).permutation(a)
    flip = np.arange(len(a)) % 3 == 0
    got = ombre.compile(source, device="cpu").combine(a, b, flip)
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(got[:, 0], np.where(flip, a * b + a, a / b))
        np.testing.assert_array_equal(got[:, 1], np.fmax(a, b))


def test_doubles_and_their_gradients():
    source = """
    [Differentiable]
    double mix(double x, double shared, uint i, StructuredBuffer<double2> table)
    {
        return x > 0.0 ? exp(x) * shared : sqrt(-x) * dot(table[i], double2(x, shared));
    }
    """
    rng = np.random.default_rng(0)
    args = rng.uniform(-1, 1, 37), np.float64(0.3), rng.integers(0, 3, 37, np.uint32), rng.uniform(-1, 1, (3, 2))
    assert_same_gradients(source, "mix", *args, rtol=1e-12)


LISTS = """
[Differentiable]
float blend(float x, int list, StructuredBuffer<int> starts, StructuredBuffer<float2> items)
{
    float color = 0.0;
    float clear = 1.0;
    int end = starts[list + 1];
    for (int i = starts[list]; i < end; i++)
    {
        float alpha = 0.5 * exp(-abs(x - sin(items[i].x)));
        if (alpha < 0.2)
            continue;
        color += clear * alpha * items[i].y;
        clear *= 1.0 - alpha;
        if (clear < 0.05)
            break;
    }
    return color;
}
"""


@pytest.mark.slow
@pytest.mark.parametrize("run_length", [1, 3, 5, 16, 200])
def test_lanes_that_share_a_list_or_do_not(run_length):
    rng = np.random.default_rng(run_length)
    starts = np.cumsum([0, 9, 0, 30, 4, 17, 1], dtype=np.int32)
    lists = np.repeat(rng.integers(0, 6, 150, np.int32), run_length)[:150]
    assert_same_gradients(LISTS, "blend", uniform(rng, 150), lists, starts, uniform(rng, starts[-1], 2))


def test_large_local_arrays_stay_off_the_stack():
    source = """
    float pick(int n)
    {
        float squares[400000];
        for (int i = 0; i < 400000; i++)
            squares[i] = float(i % 1000) * n;
        return squares[n * 10001];
    }
    """
    n = np.arange(20, dtype=np.int32)
    np.testing.assert_array_equal(ombre.compile(source, device="cpu").pick(n), n * n)


BOUNDS = """[Differentiable]
float2 fetch(int i, bool wanted, StructuredBuffer<float2> data)
{
    if (!wanted)
        return float2(-1.0);
    return data[i] + data[i & 7];
}
"""


def test_an_index_out_of_range_names_its_line():
    fetch = ombre.compile(BOUNDS, device="cpu").fetch
    data = np.arange(16, dtype=np.float32).reshape(8, 2)
    index = np.int32([1, 2, -5, 2**30, 0])
    np.testing.assert_array_equal(fetch(index, (index >= 0) & (index < 8), data)[:, 0], [4, 8, -1, -1, 0])
    with pytest.raises(IndexError, match=r":6:\d+: index -5 is out of range.* 8"):
        fetch(index, index < 8, data)
    # The kernel assumes that `i & 7` is in range, until it meets a shorter buffer.
    np.testing.assert_array_equal(fetch(index, (index >= 0) & (index < 8), data[:3])[:, 0], [4, 8, -1, -1, 0])
    with pytest.raises(IndexError, match=r"index 2 is out of range.* 2"):
        fetch(index, (index >= 0) & (index < 8), data[:2])


@pytest.mark.parametrize("length", [0, 3, 9])
def test_an_index_out_of_range_reads_zero_and_adds_nothing(length):
    index = np.arange(-10, 20, dtype=np.int32)
    data = uniform(np.random.default_rng(0), length, 2)
    assert_same_gradients(BOUNDS, "fetch", index, index % 5 != 0, data, bounds="zero")


def test_sums_over_millions_keep_their_accuracy():
    source = """
    [Differentiable]
    float weigh(no_diff float x, float shared, int slot, StructuredBuffer<float> table)
    {
        return x * (shared + table[slot]);
    }
    """
    count = 4_000_003
    x = np.full(count, 0.1, np.float32)
    slot = (np.arange(count) % 5 == 0).astype(np.int32)
    _, pullback = ombre.vjp(ombre.compile(source, device="cpu").weigh, x, np.float32(1), slot, np.float32([1, 2]))
    for _ in range(2):
        _, d_shared, _, d_table = pullback(np.ones(count, np.float32))
        np.testing.assert_allclose(d_shared, count * float(x[0]), rtol=2e-6)
        np.testing.assert_allclose(d_table, np.bincount(slot) * float(x[0]), rtol=2e-7)


@pytest.mark.slow
@pytest.mark.parametrize("width", [1, 2, 3, 4])
def test_a_busy_entry_of_a_large_table_keeps_its_accuracy(width):
    source = """
    [Differentiable]
    float fetch(uint slot, StructuredBuffer<vector<float, N>> table) { return dot(table[slot], vector<float, N>(0.1)); }
    """
    rng = np.random.default_rng(width)
    count, entries = 2_000_001, 70_000
    slot = np.where(rng.random(count) < 0.9, 5, rng.integers(0, entries, count)).astype(np.uint32)
    fetch = ombre.compile(source, device="cpu", defines={"N": width}).fetch
    _, pullback = ombre.vjp(fetch, slot, np.zeros((entries, width), np.float32))
    expected = np.repeat(np.bincount(slot, minlength=entries)[:, None] * float(np.float32(0.1)), width, axis=1)
    for _ in range(2):
        np.testing.assert_allclose(pullback(np.ones(count, np.float32))[1], expected, rtol=5e-5)


def test_sums_over_long_loops_keep_their_accuracy():
    source = """
    [Differentiable]
    float repeat(int trips, StructuredBuffer<float> weights)
    {
        float sum = 0.0;
        for (int i = 0; i < trips; i++)
            sum += 0.1 * weights[i & 1];
        return sum;
    }
    """
    trips = np.full(500, 20_000, np.int32)
    _, pullback = ombre.vjp(ombre.compile(source, device="cpu").repeat, trips, np.float32([1, 2]))
    np.testing.assert_allclose(pullback(np.ones(500, np.float32))[1], [500_000, 500_000], rtol=1e-6)


def test_the_last_wave_of_a_mapped_call_has_only_its_elements():
    source = "int count(int x) { return WaveActiveSum(x); }"
    got = ombre.compile(source, device="cpu").count(np.ones(70, np.int32))
    assert got.tolist() == [32] * 64 + [6] * 6
