"""The hash encoding in Dr.Jit: levels and corners unrolled into one frozen kernel of packet gathers."""

from collections.abc import Callable
from itertools import product

import drjit as dr
import numpy as np
from drjit.llvm.ad import Array2f, Array3f, Array3u, ArrayXf, Float, UInt32

LEVELS = 8
COARSEST = 16
ENTRIES = 1 << 16


def _slot(vertex: Array3u, resolution: int) -> UInt32:
    x, y, z = vertex
    if (side := resolution + 1) ** 3 <= ENTRIES:
        return x + side * (y + side * z)
    return (x ^ (y * UInt32(2654435761)) ^ (z * 805459861)) & (ENTRIES - 1)


def _sample_level(position: Array3f, table: Float, level: int) -> Array2f:
    resolution = COARSEST << level
    scaled = position * resolution
    cell = Array3u(scaled)
    fraction = scaled - Array3f(cell)
    weights = (1 - fraction, fraction)
    feature = Array2f(0)
    for x, y, z in product((0, 1), repeat=3):
        entry = dr.gather(Array2f, table, level * ENTRIES + _slot(cell + Array3u(x, y, z), resolution))
        feature = dr.fma(entry, weights[x].x * weights[y].y * weights[z].z, feature)
    return feature


def _value_and_gradients(position: Array3f, table: Float, cotangent: ArrayXf) -> tuple[Float, Float, Float]:
    position, table = Array3f(position), Float(table)
    dr.enable_grad(position, table)
    value = ArrayXf([f for level in range(LEVELS) for f in _sample_level(position, table, level)])
    dr.set_grad(value, cotangent)
    dr.enqueue(dr.ADMode.Backward, value)
    dr.traverse(dr.ADMode.Backward)
    return dr.ravel(dr.detach(value)), dr.ravel(dr.grad(position)), dr.grad(table)


def prepare(args: list[np.ndarray], cotangent: np.ndarray) -> Callable[[], tuple[np.ndarray, list[np.ndarray]]]:
    """Return a function that runs one forward and backward pass."""
    position, table = Array3f(args[0].T.copy()), Float(args[1].ravel())
    seed = ArrayXf([Float(column) for column in cotangent.T.copy()])
    frozen = dr.freeze(_value_and_gradients)

    def step() -> tuple[np.ndarray, list[np.ndarray]]:
        results = frozen(position, table, seed)
        dr.eval(results)
        value, *gradients = (r.numpy().reshape(a.shape) for r, a in zip(results, [cotangent, *args], strict=True))
        return value, gradients

    return step
