"""Both sweeps in one call, and values that the forward call saves for the backward one."""

import numpy as np
import pytest

import ombre

DEVICES = ["interpreter", "cpu"]

SOURCE = """
// The root of x^3 + x = c by bisection, then one Newton step that carries the derivative.
[Differentiable]
float root(float c, out bool isLarge, out float3 powers)
{
    float low = -4.0, high = 4.0;
    for (int i = 0; high - low > 1e-5; i++)
    {
        float middle = 0.5 * (low + high);
        if (middle * middle * middle + middle < detach(c)) low = middle; else high = middle;
    }
    isLarge = low > 1.0;
    float x = low - (low * low * low + low - c) / (3.0 * low * low + 1.0);
    powers = float3(x, x * x, isLarge ? x * x * x : 0.0);
    return x;
}

float rounded(float x) { return round(x); }
[PrimalSubstituteOf(rounded)] [Differentiable] float unrounded(float x) { return x; }
[Differentiable] float quantized(float x) { return 2.0 * rounded(x); }

[Differentiable] float logged(float x, RWStructuredBuffer<int> calls) { calls[0] += 1; return x * x; }

static float scale = 1.0;
[Differentiable] float doubled(float x) { scale *= 2.0; return scale * x; }
"""

ROOTS = np.linspace(-2.2, 2.2, 19)
C = (ROOTS**3 + ROOTS).astype(np.float32)
SLOPE = 1 / (3 * ROOTS**2 + 1)
SLOPE_OF_POWERS = SLOPE * (1 + 2 * ROOTS + np.where(ROOTS > 1, 3 * ROOTS**2, 0))


@pytest.mark.parametrize("device", DEVICES)
def test_a_pullback_starts_from_what_the_forward_call_saved(device):
    (x, is_large, _), pullback = ombre.vjp(ombre.compile(SOURCE, device=device).root, C)
    assert pullback._saved
    np.testing.assert_allclose(x, ROOTS, atol=1e-5)
    np.testing.assert_array_equal(is_large, ROOTS > 1)
    for _ in range(2):
        np.testing.assert_allclose(pullback((1.0, None, 1.0))[0], SLOPE + SLOPE_OF_POWERS, rtol=1e-3, atol=1e-4)
    # With a cotangent left out, another kernel runs, from the arguments alone.
    np.testing.assert_allclose(pullback((1.0, None, None))[0], SLOPE, rtol=1e-3)


def test_two_pullbacks_keep_their_own_saved_values():
    root = ombre.compile(SOURCE, device="interpreter").root
    first, second = ombre.vjp(root, C[:5])[1], ombre.vjp(root, C[7:12])[1]
    np.testing.assert_allclose(first((1.0, None, 0.0))[0], SLOPE[:5], rtol=1e-3)
    np.testing.assert_allclose(second((1.0, None, 0.0))[0], SLOPE[7:12], rtol=1e-3)


@pytest.mark.parametrize("device", DEVICES)
def test_one_call_gives_results_and_the_gradient_of_their_sum(device):
    (x, is_large, powers), (d_c,) = ombre.value_and_grad(ombre.compile(SOURCE, device=device).root, C)
    np.testing.assert_allclose(x, ROOTS, atol=1e-5)
    np.testing.assert_allclose(powers[:, 1], ROOTS**2, atol=1e-4)
    np.testing.assert_array_equal(is_large, ROOTS > 1)
    np.testing.assert_allclose(d_c, SLOPE + SLOPE_OF_POWERS, rtol=1e-3, atol=1e-4)


def test_one_call_takes_a_cotangent():
    root = ombre.compile(SOURCE, device="interpreter").root
    _, (d_c,) = ombre.value_and_grad(root, C, cotangent=(np.arange(19), None, None))
    np.testing.assert_allclose(d_c, np.arange(19) * SLOPE, rtol=1e-3)


def test_one_call_gives_the_values_of_the_function_and_not_of_its_substitute():
    value, (slope,) = ombre.value_and_grad(ombre.compile(SOURCE, device="interpreter").quantized, 1.25)
    assert (value, slope) == (2, 2)


def test_one_call_has_each_effect_once():
    module = ombre.compile(SOURCE, device="interpreter")
    calls = np.zeros(1, np.int32)
    value, (slope, _) = ombre.value_and_grad(module.logged, 3.0, calls)
    assert (value, slope, calls[0]) == (9, 6, 1)
    value, (slope,) = ombre.value_and_grad(module.doubled, 3.0)
    assert (value, slope) == (6, 2)


def test_one_call_gives_results_that_have_no_gradient():
    module = ombre.compile("[Differentiable] float f(float x, int n) { return floor(x) + n; }", device="interpreter")
    value, gradients = ombre.value_and_grad(module.f, 1.5, 2)
    assert (value, gradients) == (3, (0, None))
    assert ombre.value_and_grad(module.f, 1.5, 2, wrt=()) == (3, (None, None))
