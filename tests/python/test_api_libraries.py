"""Arrays of other libraries. Each test is skipped where its library is not installed."""

import numpy as np
import pytest

import ombre
from ombre import _native

SOURCE = """
struct Lamp : IDifferentiable { float2 color; int kind; }
[Differentiable] float2 shade(Lamp lamp, StructuredBuffer<float> table, float x, out int kind)
{
    kind = lamp.kind;
    return lamp.color * table[lamp.kind] * sin(x);
}
[Differentiable] double square(double x) { return x * x; }
float plain(float x) { return x; }
"""


@pytest.fixture(scope="module")
def module():
    return ombre.compile(SOURCE)


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(params=["cpu", "cuda"])
def place(request, torch):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no CUDA device")
    return request.param


@pytest.mark.slow
def test_tensors_take_part_in_autograd(module, torch, place):
    color = torch.tensor([1.0, 2.0], device=place, requires_grad=True)
    table = torch.tensor([3.0, 4.0], device=place, dtype=torch.float64, requires_grad=True)
    x = torch.linspace(0, 1, 6, device=place, requires_grad=True)
    kinds = torch.tensor([0, 1, 1], device=place)

    result, kind = module.shade({"color": color, "kind": kinds}, table, x[::2])
    expected = (color * (table[kinds] * x[::2].sin())[:, None]).float()
    assert (kind.tolist(), kind.requires_grad) == ([0, 1, 1], False)
    torch.testing.assert_close(result, expected)
    got, want = (torch.autograd.grad(y.square().sum(), (color, table, x)) for y in (result, expected))
    torch.testing.assert_close(got, want, rtol=1e-5, atol=1e-5)


@pytest.mark.slow
def test_both_modes_pass_torchs_own_check(module, torch, place):
    x = torch.tensor([0.5, -2.0], device=place, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(module.square, x, check_forward_ad=True)


@pytest.mark.slow
def test_vjp_gives_tensors(module, torch, place):
    value, pullback = ombre.vjp(module.square, torch.tensor([3.0], device=place))
    (gradient,) = pullback(torch.ones_like(value))
    assert (gradient.tolist(), gradient.device.type) == ([6], place)


@pytest.mark.slow
def test_autograd_never_loses_a_gradient_silently(module, torch):
    x = torch.ones(2, requires_grad=True)
    assert torch.autograd.grad(module.plain(x).sum(), x)[0].tolist() == [1, 1]
    y = 2 * x
    result = module.square(y)
    y += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        result.sum().backward()


@pytest.mark.slow
def test_results_are_jax_arrays_for_jax_arguments(module):
    jax = pytest.importorskip("jax")
    result = module.plain(jax.numpy.arange(3.0))
    assert isinstance(result, jax.Array)
    assert result.tolist() == [0, 1, 2]


def test_dlpack_description():
    array = np.zeros((4, 1, 3), np.float32)
    assert _native.read_dlpack(array[1:].__dlpack__()) == (array[1:].ctypes.data, [3, 1, 3], 2, 32, True)
    assert _native.read_dlpack(array[::2].__dlpack__())[4] is False
