"""Compares a Slang function with a Python one, in value and in derivative."""

import numpy as np

import ombre

POINTS = (-1.3, 0.4, 0.9, 2.2)


def load(source, **options):
    return ombre.compile(source, device="interpreter", **options)


def slope(function, x):
    step = 1e-6
    return (function(x + step) - function(x - step)) / (2 * step)


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=2e-5, atol=2e-5)


def check_values(source, reference):
    """`source` defines `float f(float x)`."""
    assert_close(load(source).f(np.float32(POINTS)), [reference(x) for x in POINTS])


def check_derivatives(source, reference, derivative=None):
    """`source` defines a differentiable `float f(float x)`.

    Both modes must give `derivative`, which is by default the slope of `reference`.
    """
    module = load(
        source
        + """
        float forward(float x) { return fwd_diff(f)(diffPair(x, 1.0)).d; }
        float backward(float x) { var pair = diffPair(x, 0.0); bwd_diff(f)(pair, 1.0); return pair.d; }
        """
    )
    points = np.float32(POINTS)
    slopes = [derivative(x) if derivative else slope(reference, x) for x in POINTS]
    assert_close(module.f(points), [reference(x) for x in POINTS])
    assert_close(module.forward(points), slopes)
    assert_close(module.backward(points), slopes)
