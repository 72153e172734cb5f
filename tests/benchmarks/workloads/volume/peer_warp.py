"""The volume workload in Warp.

Warp's backward pass does not restore the variables of a dynamic loop, nor the place where it broke off.
So every transmittance is kept in an array, and a ray that has stopped idles through its remaining steps.
"""

import math
from collections.abc import Callable

import numpy as np
import warp as wp

RESOLUTION = wp.constant(64)
STEP = wp.constant(1 / 74)
MIN_TRANSMITTANCE = wp.constant(1e-3)
MAX_STEPS = math.ceil(2 * math.sqrt(3) / STEP)


@wp.func
def _trilinear(grid: wp.array3d[wp.vec4], position: wp.vec3) -> wp.vec4:
    p = (position + wp.vec3(1.0)) * (0.5 * float(RESOLUTION - 1))
    x = wp.clamp(int(p[0]), 0, RESOLUTION - 2)
    y = wp.clamp(int(p[1]), 0, RESOLUTION - 2)
    z = wp.clamp(int(p[2]), 0, RESOLUTION - 2)
    f = p - wp.vec3(float(x), float(y), float(z))
    v00 = wp.lerp(grid[z, y, x], grid[z, y, x + 1], f[0])
    v10 = wp.lerp(grid[z, y + 1, x], grid[z, y + 1, x + 1], f[0])
    v01 = wp.lerp(grid[z + 1, y, x], grid[z + 1, y, x + 1], f[0])
    v11 = wp.lerp(grid[z + 1, y + 1, x], grid[z + 1, y + 1, x + 1], f[0])
    return wp.lerp(wp.lerp(v00, v10, f[1]), wp.lerp(v01, v11, f[1]), f[2])


@wp.kernel
def _march(
    origin: wp.vec3,
    directions: wp.array[wp.vec3],
    grid: wp.array3d[wp.vec4],
    transmittances: wp.array2d[float],
    image: wp.array[wp.vec3],
) -> None:
    ray = wp.tid()
    direction = directions[ray]
    a = wp.cw_div(wp.vec3(-1.0) - origin, direction)
    b = wp.cw_div(wp.vec3(1.0) - origin, direction)
    near = wp.max(wp.max(wp.min(a, b)), 0.0)
    far = wp.min(wp.max(a, b))

    color = wp.vec3()
    transmittances[ray, 0] = 1.0
    for i in range(wp.max(int(wp.ceil((far - near) / STEP)), 0)):
        transmittance = transmittances[ray, i]
        if transmittance < MIN_TRANSMITTANCE:
            transmittances[ray, i + 1] = 0.0
        else:
            t = near + float(i) * STEP
            dt = wp.min(STEP, far - t)
            medium = _trilinear(grid, origin + direction * (t + 0.5 * dt))
            survival = wp.exp(-medium[3] * dt)
            color += wp.vec3(medium[0], medium[1], medium[2]) * (transmittance * (1.0 - survival))
            transmittances[ray, i + 1] = transmittance * survival
    image[ray] = color


def prepare(args: list[np.ndarray], cotangent: np.ndarray) -> Callable[[], tuple[np.ndarray, list[np.ndarray]]]:
    """Moves the inputs into Warp and returns one forward and backward step."""
    with wp.ScopedDevice("cpu"):
        origin = wp.vec3(*args[0])
        directions = wp.array(args[1].reshape(-1, 3), wp.vec3)
        grid = wp.array(args[2].reshape(RESOLUTION, RESOLUTION, RESOLUTION, 4), wp.vec4, requires_grad=True)
        seed = wp.array(cotangent.reshape(-1, 3), wp.vec3)
        transmittances = wp.zeros((len(directions), MAX_STEPS + 1), float, requires_grad=True)
        image = wp.zeros_like(seed, requires_grad=True)

    def step() -> tuple[np.ndarray, list[np.ndarray]]:
        grid.grad.zero_()  # The backward pass itself clears the gradients of what the kernel writes.
        with wp.Tape() as tape:
            wp.launch(_march, len(image), [origin, directions, grid], [transmittances, image], device="cpu")
        tape.backward(grads={image: seed})
        return image.numpy().reshape(cotangent.shape), [grid.grad.numpy().reshape(args[2].shape)]

    return step
