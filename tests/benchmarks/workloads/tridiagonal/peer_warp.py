"""The Thomas algorithm in Warp, one thread for each system.

The adjoint of a dynamic loop does not recover overwritten locals, so each sweep writes its rows once to
global arrays and reads them back from there.
"""

from collections.abc import Callable

import numpy as np
import warp as wp


@wp.kernel
def solve(
    lower: wp.array2d[float],
    diagonal: wp.array2d[float],
    upper: wp.array2d[float],
    rhs: wp.array2d[float],
    eliminated: wp.array2d[wp.vec2],
    x: wp.array2d[float],
):
    s = wp.tid()
    last = x.shape[1] - 1
    eliminated[s, 0] = wp.vec2(diagonal[s, 0], rhs[s, 0])
    for i in range(1, last + 1):
        above = eliminated[s, i - 1]
        factor = lower[s, i] / above[0]
        eliminated[s, i] = wp.vec2(diagonal[s, i] - factor * upper[s, i - 1], rhs[s, i] - factor * above[1])

    bottom = eliminated[s, last]
    x[s, last] = bottom[1] / bottom[0]
    for k in range(last):
        j = last - 1 - k
        row = eliminated[s, j]
        x[s, j] = (row[1] - upper[s, j] * x[s, j + 1]) / row[0]


def prepare(args: list[np.ndarray], cotangent: np.ndarray) -> Callable[[], tuple[np.ndarray, list[np.ndarray]]]:
    """Return a function that runs one forward and backward pass."""
    with wp.ScopedDevice("cpu"):
        system = [wp.array(a, requires_grad=True) for a in args]
        eliminated = wp.empty(cotangent.shape, dtype=wp.vec2, requires_grad=True)
        x = wp.empty(cotangent.shape, requires_grad=True)
        seed = wp.array(cotangent)

    def step() -> tuple[np.ndarray, list[np.ndarray]]:
        for array in system:  # The backward pass itself clears the gradients of the arrays that were written.
            array.grad.zero_()
        with wp.Tape() as tape:
            wp.launch(solve, len(cotangent), system, [eliminated, x], device="cpu")
        tape.backward(grads={x: seed})
        return x.numpy(), [a.grad.numpy() for a in system]

    return step
