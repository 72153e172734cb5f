"""A kernel that is called like a function, on NumPy's arrays."""

import numpy as np
import pytest

import ombre

SOURCE = """
[numthreads(2, 1, 1)]
void scale(uint3 id : SV_DispatchThreadID, uniform StructuredBuffer<float> x, uniform float gain,
           uniform RWStructuredBuffer<float2> y, uniform RWStructuredBuffer<float> total)
{
    y[id.x] = float2(gain * x[id.x], 1);
    total[id.x] *= x[id.x];
}
"""


@pytest.fixture(scope="module")
def kernel():
    return ombre.compile(SOURCE, device="interpreter").entry_point("scale")


def test_it_gives_new_arrays(kernel):
    start = np.float32([1, 2, 3])
    total, y = kernel({"x": [4, 5]}, groups=1, outputs={"total": start, "y": (3, 2)}, gain=2)
    assert (total.tolist(), y.tolist(), start.tolist()) == ([4, 10, 3], [[8, 1], [10, 1], [0, 0]], [1, 2, 3])
    assert kernel(groups=0, outputs={"total": start, "y": 2}, x=[1], gain=2)[0].tolist() == [1, 2, 3]


def test_both_modes(kernel):
    arguments = {"groups": 1, "outputs": {"total": [1, 2, 3], "y": (2, 2)}, "x": [4, 5], "gain": 2}
    _, pullback = ombre.vjp(kernel, **arguments)
    cotangent = np.ones(3, np.float32), np.ones((2, 2), np.float32)
    for _ in range(2):
        d_x, d_gain, d_total, d_y = pullback(cotangent)
        assert (d_x.tolist(), d_gain, d_total.tolist(), d_y.any()) == ([3, 4], 9, [4, 5, 1], False)

    _, (d_total, d_y) = ombre.jvp(kernel, (), ([1, 0], 1, [0, 1, 1], None), **arguments)
    assert (d_total.tolist(), d_y.tolist()) == ([1, 5, 1], [[6, 0], [5, 0]])


def test_one_number_stands_for_a_whole_buffer(kernel):
    arguments = {"groups": 1, "outputs": {"total": [1, 2, 3], "y": (2, 2)}, "x": [4, 5], "gain": 2}
    _, (d_x, d_gain, d_total, _) = ombre.value_and_grad(kernel, **arguments)
    assert (d_x.tolist(), d_gain, d_total.tolist()) == ([3, 4], 9, [4, 5, 1])
    _, (d_total, d_y) = ombre.jvp(kernel, (), (3, None, None, None), **arguments)
    assert (d_total.tolist(), d_y.tolist()) == ([3, 6, 0], [[6, 0], [6, 0]])


@pytest.mark.parametrize("outputs", [{"y": 4}, {"y": 4, "total": 2, "x": 2}, ["y", "total"]])
def test_the_outputs_are_the_buffers_that_it_writes(kernel, outputs):
    with pytest.raises(TypeError, match=r"each buffer that the kernel writes \('y', 'total'\), got "):
        kernel(groups=1, outputs=outputs, x=[4, 5], gain=2)


def test_an_output_that_it_leaves_alone_passes_through():
    source = SOURCE.replace("total[id.x] *= x[id.x];", "")
    kernel = ombre.compile(source, device="interpreter").entry_point("scale")
    (total, _), pullback = ombre.vjp(kernel, groups=1, outputs={"total": [1, 2], "y": 4}, x=[4, 5], gain=2)
    assert (total.tolist(), pullback(([3, 4], None))[2].tolist()) == ([1, 2], [3, 4])


def test_an_output_is_no_argument_too(kernel):
    with pytest.raises(TypeError, match="two values for 'total'"):
        kernel(groups=1, outputs={"y": 4, "total": 2}, x=[4, 5], gain=2, total=[1, 2])
