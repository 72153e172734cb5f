"""The hash encoding in Warp: one thread for each level and point, so that no loop is dynamic."""

from collections.abc import Callable

import numpy as np
import warp as wp

LEVELS = 8
COARSEST = 16
ENTRIES = 1 << 16
PRIME_Y = wp.uint32(2654435761)
PRIME_Z = wp.uint32(805459861)


@wp.func
def slot(x: int, y: int, z: int, resolution: int) -> int:
    side = resolution + 1
    if side * side <= ENTRIES // side:
        return x + side * (y + side * z)
    mixed = wp.uint32(x) ^ (wp.uint32(y) * PRIME_Y) ^ (wp.uint32(z) * PRIME_Z)
    return int(mixed & wp.uint32(ENTRIES - 1))


@wp.kernel
def encode(positions: wp.array[wp.vec3], table: wp.array[wp.vec2], features: wp.array2d[wp.vec2]):
    level, i = wp.tid()
    resolution = COARSEST << level
    scaled = positions[i] * float(resolution)
    x, y, z = int(scaled[0]), int(scaled[1]), int(scaled[2])
    fx, fy, fz = scaled[0] - float(x), scaled[1] - float(y), scaled[2] - float(z)

    feature = wp.vec2()
    for dz in range(2):
        for dy in range(2):
            for dx in range(2):
                weight = wp.where(dx, fx, 1.0 - fx) * wp.where(dy, fy, 1.0 - fy) * wp.where(dz, fz, 1.0 - fz)
                feature += weight * table[level * ENTRIES + slot(x + dx, y + dy, z + dz, resolution)]
    features[i, level] = feature


def prepare(args: list[np.ndarray], cotangent: np.ndarray) -> Callable[[], tuple[np.ndarray, list[np.ndarray]]]:
    """Return a function that runs one forward and backward pass."""
    count = len(cotangent)
    with wp.ScopedDevice("cpu"):
        positions = wp.array(args[0], dtype=wp.vec3, requires_grad=True)
        table = wp.array(args[1], dtype=wp.vec2, requires_grad=True)
        features = wp.empty((count, LEVELS), dtype=wp.vec2, requires_grad=True)
        seed = wp.array(cotangent.reshape(count, LEVELS, 2), dtype=wp.vec2)

    def step() -> tuple[np.ndarray, list[np.ndarray]]:
        positions.grad.zero_()
        table.grad.zero_()
        with wp.Tape() as tape:
            wp.launch(encode, (LEVELS, count), [positions, table], [features], device="cpu")
        tape.backward(grads={features: seed})
        return features.numpy().reshape(count, -1), [positions.grad.numpy(), table.grad.numpy()]

    return step
