"""Nested loops, whose first inner tapes are kept and whose later ones are recorded again."""

import numpy as np
import pytest
from test_autodiff import DEVICES, differences

import ombre

SOURCE = """
[Differentiable]
float f(float x, int rounds, int length)
{
    float level = x;
    for (int round = 0; round < rounds; round++)
    {
        if (round % 3 == 1)
            continue;
        bool done = false;
        for (int i = 0; i < LENGTH && !done; i++)
        {
            level = 0.999 * level + 0.001 * exp(-level * level * x) * (i % 3);
            done = round == 2 && i == 3;
        }
    }
    return level;
}"""


def reference(x, rounds, length):
    level = x
    for at in range(rounds):
        for i in range(0 if at % 3 == 1 else min(length, 4) if at == 2 else length):
            level = 0.999 * level + 0.001 * np.exp(-level * level * x) * (i % 3)
    return level


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("length", ["length", "min(length, 300)"], ids=["growing", "fixed"])
def test_lanes_on_both_sides_of_the_kept_rows_get_right_gradients(device, length):
    function = ombre.compile(SOURCE, device=device, defines={"LENGTH": length}).f
    assert "kept_" in function.emit("ir", mode="backward")
    rounds = np.array([0, 1, 3, 40, 40, 5, 4, 4, 2], np.int32)
    lengths = np.array([5, 0, 9, 7, 40, 255, 256, 257, 300], np.int32)
    x = np.linspace(0.5, 1.5, len(rounds), dtype=np.float32)

    value, pullback = ombre.vjp(function, x, rounds, lengths)
    cases = list(zip(x.astype(np.float64), rounds, lengths, strict=True))
    np.testing.assert_allclose(value, [reference(*case) for case in cases], rtol=1e-4)
    expected = [differences(reference, case, 0, 1.0) for case in cases]
    np.testing.assert_allclose(pullback(np.ones_like(value))[0], expected, rtol=1e-3)
