"""Optimisations that run before autodiff must leave gradients as they were."""

import numpy as np
import pytest

import ombre

SOURCE = """
[Differentiable]
float decay(float x, int count, int slot, StructuredBuffer<float> rates)
{
    float total = 1.0;
    for (int i = 0; i < count; i++)
        total = total * exp(rates[slot]) + log(x);
    return total;
}

[Differentiable]
float guardedLog(float x)
{
    return log(x) > -5.0 ? log(x) : 0.0;
}

[Differentiable]
float strided(float x, int count, int seed)
{
    bool goesOn = seed > 0;
    int stride = 1;
    if (goesOn)
        for (int k = 0; k < seed; k++)
            stride *= 3;
    float total = 0.0;
    for (int i = 0, j = 1; i < count; i++, j += stride)
    {
        total += x * j;
        if (!goesOn)
            break;
    }
    return total;
}
"""


@pytest.mark.parametrize("device", ["interpreter", "cpu"])
def test_invariants_of_a_loop_with_no_trips_contribute_nothing(device):
    decay = ombre.compile(SOURCE, device=device).decay
    x = np.array([0.0, 2.0], np.float32)
    rates = np.array([0.5], np.float32)

    # The first element would take the logarithm of zero and read outside the buffer, if its loop ran.
    value, pullback = ombre.vjp(decay, x, np.int32([0, 2]), np.int32([7, 0]), rates)
    d_x, _, _, d_rates = pullback(np.ones(2, np.float32))

    growth = np.exp(0.5)
    np.testing.assert_allclose(value, [1, growth**2 + (growth + 1) * np.log(2)], rtol=1e-5)
    np.testing.assert_allclose(d_x, [0, (growth + 1) / 2], rtol=1e-5)
    np.testing.assert_allclose(d_rates, [2 * growth**2 + growth * np.log(2)], rtol=1e-5)


def test_a_value_that_a_condition_computed_too_stays_in_its_branch():
    guarded_log = ombre.compile(SOURCE, device="interpreter").guardedLog

    _, pullback = ombre.vjp(guarded_log, np.array([0.0, 2.0], np.float32))

    np.testing.assert_allclose(pullback(np.ones(2, np.float32))[0], [0, 0.5])


def test_a_step_may_come_from_a_branch_on_what_also_ends_the_loop():
    strided = ombre.compile(SOURCE, device="cpu").strided

    _, pullback = ombre.vjp(strided, np.float32([2, 2]), 3, np.int32([0, 2]))

    np.testing.assert_array_equal(pullback(np.ones(2, np.float32))[0], [1, 1 + 10 + 19])
