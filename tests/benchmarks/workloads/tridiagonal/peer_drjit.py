"""The Thomas algorithm in Dr.Jit: both sweeps unrolled into one frozen kernel."""

from collections.abc import Callable

import drjit as dr
import numpy as np
from drjit.llvm.ad import ArrayXf, Float


def _solve(lower: ArrayXf, diagonal: ArrayXf, upper: ArrayXf, rhs: ArrayXf) -> ArrayXf:
    pivot, x = list(diagonal), list(rhs)
    for i in range(1, len(x)):
        factor = lower[i] / pivot[i - 1]
        pivot[i] = pivot[i] - factor * upper[i - 1]
        x[i] = x[i] - factor * x[i - 1]
    x[-1] = x[-1] / pivot[-1]
    for i in reversed(range(len(x) - 1)):
        x[i] = (x[i] - upper[i] * x[i + 1]) / pivot[i]
    return ArrayXf(x)


def _value_and_gradients(system: list[ArrayXf], cotangent: ArrayXf) -> list[Float]:
    system = [ArrayXf(a) for a in system]
    dr.enable_grad(system)
    value = _solve(*system)
    dr.set_grad(value, cotangent)
    dr.enqueue(dr.ADMode.Backward, value)
    dr.traverse(dr.ADMode.Backward)
    return [dr.ravel(a) for a in (dr.detach(value), *dr.grad(system))]


def prepare(args: list[np.ndarray], cotangent: np.ndarray) -> Callable[[], tuple[np.ndarray, list[np.ndarray]]]:
    """Return a function that runs one forward and backward pass."""
    *system, seed = (ArrayXf([Float(column) for column in a.T.copy()]) for a in (*args, cotangent))
    frozen = dr.freeze(_value_and_gradients)

    def step() -> tuple[np.ndarray, list[np.ndarray]]:
        results = frozen(system, seed)
        dr.eval(results)
        value, *gradients = (r.numpy().reshape(cotangent.shape) for r in results)
        return value, gradients

    return step
