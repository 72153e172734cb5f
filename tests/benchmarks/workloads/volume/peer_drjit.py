"""The volume workload in Dr.Jit.

Reverse mode cannot go through a symbolic loop that carries a product. So every sample inside the cube gets
a lane, and the transmittance comes from a prefix sum of optical depths. The number of lanes depends on the
data and tracing is cheap, so the step is not frozen.
"""

import math
from collections.abc import Callable

import drjit as dr
import numpy as np
from drjit.llvm.ad import Array3f, Array3i, Array4f, Float, UInt

RESOLUTION = 64
STEP = 1 / 74
MIN_TRANSMITTANCE = 1e-3
MAX_STEPS = math.ceil(2 * math.sqrt(3) / STEP)


def _trilinear(grid: Float, position: Array3f) -> Array4f:
    p = (position + 1) * (0.5 * (RESOLUTION - 1))
    cell = dr.clip(Array3i(p), 0, RESOLUTION - 2)
    f = p - Array3f(cell)
    base = UInt((cell.z * RESOLUTION + cell.y) * RESOLUTION + cell.x)

    def edge(y: int, z: int) -> Array4f:
        index = base + (z * RESOLUTION + y) * RESOLUTION
        return dr.lerp(dr.gather(Array4f, grid, index), dr.gather(Array4f, grid, index + 1), f.x)

    return dr.lerp(dr.lerp(edge(0, 0), edge(1, 0), f.y), dr.lerp(edge(0, 1), edge(1, 1), f.y), f.z)


def _march(origin: Array3f, direction: Array3f, grid: Float) -> Array3f:
    n = dr.width(direction)
    a, b = (-1 - origin) / direction, (1 - origin) / direction
    near, far = dr.maximum(dr.max(dr.minimum(a, b)), 0), dr.min(dr.maximum(a, b))

    def locate(slot: UInt) -> tuple[UInt, Float, Float]:
        """The ray, start and length of a step, from its place in a table with a row for each ray."""
        ray = slot // MAX_STEPS
        t = dr.gather(Float, near, ray) + Float(slot % MAX_STEPS) * STEP
        return ray, t, dr.minimum(dr.gather(Float, far, ray) - t, STEP)

    dr.eval(near, far)
    slot = dr.compress(locate(dr.arange(UInt, n * MAX_STEPS))[2] > 0)
    ray, t, dt = locate(slot)
    medium = _trilinear(grid, origin + dr.gather(Array3f, direction, ray) * (t + 0.5 * dt))
    dr.eval(medium)  # Otherwise each later kernel would repeat the lookups.

    depth = medium.w * dt
    table = dr.zeros(Float, n * MAX_STEPS)
    dr.scatter(table, depth, slot, mode=dr.ReduceMode.Permute)
    before = dr.gather(Float, dr.block_prefix_sum(table, MAX_STEPS), slot, mode=dr.ReduceMode.Permute)
    transmittance = dr.exp(-before)
    weight = dr.select(transmittance < MIN_TRANSMITTANCE, 0, transmittance * (1 - dr.exp(-depth)))
    image = dr.zeros(Array3f, n)
    dr.scatter_add(image, medium.xyz * weight, ray)
    return image


def prepare(args: list[np.ndarray], cotangent: np.ndarray) -> Callable[[], tuple[np.ndarray, list[np.ndarray]]]:
    """Moves the inputs into Dr.Jit and returns one forward and backward step."""
    origin, direction, seed = (dr.unravel(Array3f, Float(a.ravel())) for a in (*args[:2], cotangent))
    voxels = Float(args[2].ravel())
    dr.make_opaque(origin, direction, seed)

    def step() -> tuple[np.ndarray, list[np.ndarray]]:
        grid = dr.detach(voxels)
        dr.enable_grad(grid)
        image = _march(origin, direction, grid)
        dr.set_grad(image, seed)
        gradient = dr.backward_to(grid)
        value = dr.ravel(dr.detach(image))
        dr.eval(value, gradient)
        dr.sync_thread()
        return value.numpy().reshape(cotangent.shape), [gradient.numpy().reshape(args[2].shape)]

    return step
