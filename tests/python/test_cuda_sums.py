"""How CUDA kernels add to neighbouring floats, and leave out the checks that a buffer's length makes needless."""

import re

import numpy as np
import pytest
from gpu_tools import check_compiles, use_device
from numpy.testing import assert_array_equal

import ombre

pytestmark = pytest.mark.slow
THREADS = 70  # two whole warps, and a part of one

SUMS = """
RWStructuredBuffer<float> flat;
RWStructuredBuffer<float4> quads;
RWStructuredBuffer<float2> pairs;
RWStructuredBuffer<float[37]> rows;
StructuredBuffer<int> places;
[numthreads(70, 1, 1)] void main(uint i : SV_DispatchThreadID) {
    int at = places[i];
    if (at == -1) return;
    [ForceUnroll] for (int k = 4; k >= 0; k--) InterlockedAdd(flat[(at & 3) * 5 + k], float(i + k));
    [ForceUnroll] for (int k = 0; k < 4; k++) InterlockedAdd(quads[at][k], float(i % 3 * k));
    [ForceUnroll] for (int k = 0; k < 4; k++) InterlockedAdd(pairs[(at & 3) + k / 2][k % 2], float(i + k));
    [ForceUnroll] for (int k = 0; k < 37; k++) InterlockedAdd(rows[at][k], float(i * k % 7));
}"""
lanes = np.arange(THREADS, dtype=np.int32)
PLACES = {
    "one": 0 * lanes + 1,
    "some lanes": np.where(lanes % 5 < 3, 2, -1),
    "two lanes": np.where(lanes % 16 == 3, 1, -1),
    "scattered": lanes % 3,
    "one past the end": 0 * lanes + 3,
    "scattered past the end": lanes % 7 - 3,
}


@pytest.fixture
def cuda(monkeypatch):
    return use_device("cuda", monkeypatch)


def test_runs_of_sums_agree_with_the_interpreter(cuda):
    kernels = [ombre.compile(SUMS, device, bounds="zero").entry_point("main") for device in (cuda, "interpreter")]
    for name, places in PLACES.items():
        # The lengths cut the last runs short.
        shapes = {"flat": (17,), "quads": (3, 4), "pairs": (4, 2), "rows": (3, 37)}
        found, expected = ({key: np.ones(shape, np.float32) for key, shape in shapes.items()} for _ in kernels)
        for kernel, buffers in zip(kernels, (found, expected), strict=True):
            kernel.dispatch(buffers, places=places, groups=1)
        for key in shapes:
            assert_array_equal(found[key], expected[key], f"{key}, {name}")


def test_one_atomic_adds_only_floats_of_one_element():
    code = ombre.compile(SUMS).entry_point("main").emit("cuda")
    runs = re.findall(r"accumulate_run<(\d)>\(&(\w+)", code)
    assert runs == [("1", "flat"), ("4", "quads"), ("2", "pairs"), ("4", "rows"), ("1", "rows")]
    check_compiles(code, "cuda")


def test_a_toolkit_with_no_vector_atomics_compiles_sums():
    older = "#undef __CUDACC_VER_MAJOR__\n#define __CUDACC_VER_MAJOR__ 11\n"
    only_scalars = "#define atomicAdd(address, ...) atomicAdd(address, +__VA_ARGS__)\n"
    code = ombre.compile(SUMS).entry_point("main").emit("cuda")
    check_compiles(older + only_scalars + code, "cuda")


def test_gradients_past_the_end_of_a_buffer_are_dropped(cuda):
    source = """[Differentiable] float blend(StructuredBuffer<float4> table, int at, float x) {
        return dot(table[at & 7], float4(1, 2, 3, x)) + table[(at & 7) + 1].y * x;
    }"""
    modules = [ombre.compile(source, device, bounds="zero") for device in (cuda, "interpreter")]
    for name, places in PLACES.items():
        arguments = np.ones((3, 4), np.float32), np.int32(places), np.float32(lanes)
        found, expected = (ombre.value_and_grad(module.blend, *arguments)[1] for module in modules)
        assert_array_equal(found[0], expected[0], name)


def test_a_sum_does_not_move_past_a_read(cuda):
    source = """RWStructuredBuffer<float> data;
    [numthreads(1, 1, 1)] void main() {
        InterlockedAdd(data[0], 1.0);
        InterlockedAdd(data[1], data[0]);
    }"""
    data = np.float32([5, 0])
    ombre.compile(source, cuda).entry_point("main").dispatch(data=data, groups=1)
    assert data.tolist() == [6, 6]


@pytest.mark.parametrize("bounds", ["error", "zero"])
def test_a_buffer_that_is_shorter_than_its_indices_may_be_is_still_checked(cuda, bounds):
    source = "float look_up(StructuredBuffer<float> OMBRE_HOLDS, uint i) { return OMBRE_HOLDS[i % 8]; }"
    look_up = ombre.compile(source, cuda, bounds=bounds).look_up
    for length in 8, 7, 8:
        table = np.arange(1, length + 1, dtype=np.float32)
        assert look_up(table, [0, 14]).tolist() == [1, 7]
        if length == 7 and bounds == "error":
            with pytest.raises(IndexError, match="index 7 is out of range"):
                look_up(table, [0, 15])
        else:
            assert look_up(table, [0, 15]).tolist() == [1, 8 * (length == 8)]
