"""Shaders that meet each of the CPU target's own optimisations, and their near misses, against the interpreter."""

import shutil
import subprocess

import numpy as np
import pytest
from test_cpu_lanes import DIVERGENT, assert_same_gradients, uniform

import ombre

pytestmark = pytest.mark.slow

CELLS = """[Differentiable]
float walk(int start, int steps, float t, StructuredBuffer<vector<T, N>> grid)
{
    T sum = 0;
    for (int i = 0; i < steps; i++)
    {
        int cell = start + 3 * i;
        let near = lerp(grid[cell], grid[cell - 1], T(t));
        let far = lerp(grid[cell + 40], grid[cell + 41], T(t));
        sum += dot(near * far, vector<T, N>(1)) + near[0];
    }
    return float(sum);
}
"""


@pytest.mark.parametrize(
    ("scalar", "width", "settings"),
    [
        ("float", 1, {"OMBRE_CPU_PARTS": "2"}),
        ("float", 2, {"OMBRE_CPU_WIDTH": "16"}),
        ("float", 3, {"OMBRE_CPU_WIDTH": "4"}),
        ("float", 4, {}),
        ("double", 3, {}),
    ],
)
def test_neighbouring_cells_of_small_and_large_grids(monkeypatch, scalar, width, settings):
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    rng = np.random.default_rng(width)
    for cells in (200, 140_000):
        grid = rng.uniform(-1, 1, (cells, width)).astype(np.float32 if scalar == "float" else np.float64)
        start, steps = rng.integers(1, cells - 110, 203, np.int32), rng.integers(0, 20, 203, np.int32)
        assert_same_gradients(CELLS, "walk", start, steps, uniform(rng, 203), grid, defines={"T": scalar, "N": width})


@pytest.mark.parametrize(("start", "line", "index"), [(0, 8, -1), (59, 9, 100), (-42, 8, -43)])
def test_a_neighbour_out_of_range_names_its_line(start, line, index):
    walk = ombre.compile(CELLS, device="cpu", defines={"T": "float", "N": 4}).walk
    grid = np.ones((100, 4), np.float32)
    assert walk(np.int32([1, 58, start]), np.int32([1, 1, 0]), np.float32(0.5), grid).tolist() == [5, 5, 0]
    with pytest.raises(IndexError, match=rf":{line}:\d+: index {index} is out of range"):
        walk(np.int32([1, 58, start]), np.int32(1), np.float32(0.5), grid)


@pytest.mark.parametrize("settings", [{}, {"OMBRE_CPU_PARTS": "2", "OMBRE_CPU_WIDTH": "4"}])
def test_a_table_that_is_gathered_at_indices_from_a_tape(monkeypatch, settings):
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    source = """[Differentiable] float2 hop(float x, uint seed, int steps, StructuredBuffer<float2> table) {
        float2 sum = 0;
        for (int i = 0; i < steps; i++) {
            seed = seed * 2654435761u + 7u;
            sum += sin(x + i) * table[(seed >> 8) % 50000u];
        }
        return sum;
    }"""
    rng, seeds = np.random.default_rng(0), np.arange(203, dtype=np.uint32)
    assert "prefetch_in(" in ombre.compile(source).hop.emit("cpp", mode="backward").rpartition("void run_packet")[2]
    assert_same_gradients(source, "hop", uniform(rng, 203), seeds, rng.integers(0, 70, 203), uniform(rng, 50000, 2))


def test_more_scattered_sums_in_a_row_than_a_queue_keeps_room_for():
    source = """
    struct Entry : IDifferentiable { float3 color; float weight; };
    [Differentiable]
    float blend(uint key, StructuredBuffer<Entry> table)
    {
        float sum = 0.0;
        [ForceUnroll]
        for (uint i = 0; i < 20; i++)
        {
            let entry = table[((key ^ i) * 2654435761u) % 50];
            sum += entry.weight * dot(entry.color, float3(1, 2, i));
        }
        return sum;
    }
    """
    rng = np.random.default_rng(0)
    keys, table = np.arange(301, dtype=np.uint32), {"color": uniform(rng, 50, 3), "weight": uniform(rng, 50)}
    cpu, interpreter = (
        ombre.vjp(ombre.compile(source, device=device).blend, keys, table)[1](np.ones(301, np.float32))[1]
        for device in ("cpu", "interpreter")
    )
    for field in table:
        np.testing.assert_allclose(cpu[field], interpreter[field], rtol=1e-4, atol=1e-3)


SHARED_LIST = """typealias Gains = StructuredBuffer<float>; [Differentiable]
float waves(float x, int count, StructuredBuffer<int> list, StructuredBuffer<float2> items, Gains gains)
{
    float sum = 0.0;
    for (int i = 0; i < count; i++)
    {
        float term = x * sin(items[list[i]].x * count) + exp(items[list[i]].y);
        if (term > 4.0)
            sum += gains[i];
        sum = 0.5 * sum + term;
        if (list[i] == 0)
            break;
    }
    return sum;
}
"""


def test_uniform_work_is_done_for_many_trips_at_once():
    rng = np.random.default_rng(0)
    items, gains = uniform(rng, 30, 2), uniform(rng, 75)
    assert "trips_ahead" in ombre.compile(SHARED_LIST).waves.emit("cpp", shared=["count"])
    for count in (1, 16, 75):
        order = rng.integers(1, 30, count, np.int32)
        assert_same_gradients(SHARED_LIST, "waves", 3 * uniform(rng, 37), np.int32(count), order, items, gains)


def test_reads_that_never_happen_are_not_reported():
    waves = ombre.compile(SHARED_LIST, device="cpu").waves
    order, items, no_gains = np.int32([1, 0, 999]), np.zeros((2, 2), np.float32), np.zeros(0, np.float32)
    assert waves(np.float32([1, 2]), np.int32(50), order, items, no_gains).tolist() == [1.5, 1.5]
    items[1, 1] = 2
    with pytest.raises(IndexError, match=r":9:\d+: index 0 is out of range"):
        waves(np.float32([1, 2]), np.int32(50), order, items, no_gains)


LAYERS = """
[Differentiable]
float layers(float x[18], StructuredBuffer<float> weights)
{
    float y[20];
    for (int row = 0; row < 20; row++)
    {
        float sum = 0.0;
        for (int column = 0; column < 18; column++)
            sum += weights[row * 18 + column] * x[column];
        y[row] = sum / x[0];
    }
    // Each row reads those before it, so rows cannot run together, and the zeros that `z` starts with matter.
    float z[20] = {};
    for (int row = 0; row < 20; row++)
    {
        float sum = y[row];
        for (int column = 0; column < 20; column++)
            sum += 0.1 * weights[row + column] * z[column];
        z[row] = sum;
    }
    float partly[20] = {};
    for (int i = 0; i < 19; i++)
        partly[i] = z[i + 1];
    float total = 0.0;
    for (int i = 0; i < 20; i++)
        total += partly[i] * partly[i];
    return total;
}
"""


@pytest.mark.parametrize("count", [5, 64, 99])
def test_matrix_products_in_full_and_partial_packets(count):
    rng = np.random.default_rng(count)
    x = uniform(rng, count, 18)
    x[:, 0] += 2  # the lanes that are off divide by zero
    assert_same_gradients(LAYERS, "layers", x, uniform(rng, 360))


LIGHTS = """
[Differentiable]
float3 light(float3 position, float3 normal, float3 lights[6], float3 colors[6])
{
    float3 sum = float3(0.0);
    [ForceUnroll]
    for (int i = 0; i < 6; i++)
    {
        float3 offset = lights[i] - position;
        float3 direction = normalize(offset);
        float3 halfway = normalize(direction + float3(0, 0, 2));
        float3 mirrored = reflect(direction, normal);
        float3 sheen = cross(halfway, mirrored) * cross(direction, normal) + lerp(halfway, mirrored, direction);
        sum += colors[i] * (sheen * sheen + max(dot(normal, direction), 0.0)) / (1.0 + length(offset));
    }
    return pow(sum + 0.1, 1.0 / 2.2);
}
"""


def test_a_long_body_stays_in_its_loop():
    rng = np.random.default_rng(0)
    args = uniform(rng, 45, 3), uniform(rng, 45, 3), 3 * uniform(rng, 6, 3), 1 + uniform(rng, 6, 3)
    light = ombre.compile(LIGHTS, device="cpu").light
    assert "for (i32 i" in light.emit("cpp", shared=["lights", "colors"]).partition("run_packet")[2]
    assert_same_gradients(LIGHTS, "light", *args)
    cotangent = np.ones((45, 3), np.float32)
    fused, apart = ombre.value_and_grad(light, *args, cotangent=cotangent)[1], ombre.vjp(light, *args)[1](cotangent)
    for got, expected in zip(fused, apart, strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-3, atol=1e-4)


def test_branches_on_one_condition_come_together_only_if_they_can():
    source = """
    uint chase(uint key, bool isDense, StructuredBuffer<uint> table)
    {
        uint keys[3] = { key, key + 5, 0 };
        uint sum = 0;
        [ForceUnroll]
        for (int i = 0; i < 3; i++)
        {
            uint k = i == 2 ? sum : keys[i];
            uint slot;
            if (isDense)
                slot = ((k * 3 + 1) * k + 2) * k + (k >> 3) / 7;
            else
                slot = ((k * 77 ^ 5) * k ^ 9) * k ^ (k >> 2) / 3;
            sum += table[slot & 63];
        }
        return sum;
    }
    """
    keys, table = np.arange(50, dtype=np.uint32), np.random.default_rng(0).integers(0, 999, 64, np.uint32)
    cpu, interpreter = (ombre.compile(source, device=device).chase for device in ("cpu", "interpreter"))
    for is_dense in (True, False):
        np.testing.assert_array_equal(cpu(keys, is_dense, table), interpreter(keys, is_dense, table))


def test_a_large_result_is_whole_when_the_call_returns():
    source = "float[21] count(float x) { float y[21]; for (int i = 0; i < 21; i++) y[i] = x + i; return y; }"
    x = np.arange(60_003, dtype=np.float32)
    np.testing.assert_array_equal(ombre.compile(source, device="cpu").count(x), x[:, None] + np.arange(21))


@pytest.mark.parametrize(
    ("width", "flags", "register"),
    [
        (16, ["--target=x86_64-linux-gnu", "-march=skylake-avx512", "-mprefer-vector-width=512"], "%zmm"),
        (4, ["--target=aarch64-linux-gnu"], ".4s"),
    ],
    ids=["AVX-512", "NEON"],
)
def test_other_instruction_sets_compile(width, flags, register):
    if not shutil.which("clang++"):
        pytest.skip("clang++ is not installed")
    every = "[Differentiable] float every(float x) { return floor(x) + tan(x) + pow(x, 1.5) + tanh(x) + int(x); }"
    module = ombre.compile(DIVERGENT + CELLS + every, defines={"T": "float", "N": 2})
    for function in (module.wander, module.walk, module.every):
        code = function.emit("cpp", "backward").replace("OMBRE_WIDTH 8", f"OMBRE_WIDTH {width}")
        command = ["clang++", "-std=c++17", "-O1", "-w", "-S", "-x", "c++", "-", "-o", "-", *flags]
        assembly = subprocess.run(command, input=code, capture_output=True, text=True, check=True).stdout
        assert register in assembly
