"""The splats workload in Warp.

Warp's backward pass does not restore the variables of a dynamic loop, nor the place where it broke off.
So a kernel that is not differentiated does the skipping and stopping and lists each pixel's splats, and the
kernel that blends them keeps every transmittance in an array.
"""

from collections.abc import Callable

import numpy as np
import warp as wp

TILE_SIZE = wp.constant(16)
MIN_ALPHA = wp.constant(1 / 255)
MAX_ALPHA = wp.constant(0.99)
MIN_TRANSMITTANCE = wp.constant(1e-3)


@wp.func
def _alpha(offset: wp.vec2, frame: wp.mat22, opacity: float) -> float:
    local = frame * offset
    return wp.min(opacity * wp.exp(-0.5 * wp.dot(local, local)), MAX_ALPHA)


@wp.kernel
def _make_frames(scales: wp.array[wp.vec2], angles: wp.array[float], frames: wp.array[wp.mat22]) -> None:
    splat = wp.tid()
    scale = scales[splat]
    c = wp.cos(angles[splat])
    s = wp.sin(angles[splat])
    frames[splat] = wp.mat22(c / scale[0], s / scale[0], -s / scale[1], c / scale[1])


@wp.kernel(enable_backward=False)
def _select(
    pixels: wp.array[wp.vec2i],
    means: wp.array[wp.vec2],
    frames: wp.array[wp.mat22],
    opacities: wp.array[float],
    tiles_per_row: int,
    tile_ranges: wp.array[wp.vec2i],
    tile_splats: wp.array[int],
    hits: wp.array2d[int],
    counts: wp.array[int],
) -> None:
    p = wp.tid()
    pixel = pixels[p]
    span = tile_ranges[(pixel[1] // TILE_SIZE) * tiles_per_row + pixel[0] // TILE_SIZE]
    center = wp.vec2(pixel) + wp.vec2(0.5)
    count = wp.int32(0)
    transmittance = wp.float32(1.0)
    for i in range(span[0], span[1]):
        splat = tile_splats[i]
        alpha = _alpha(center - means[splat], frames[splat], opacities[splat])
        if alpha < MIN_ALPHA:
            continue
        hits[p, count] = splat
        count += 1
        transmittance *= 1.0 - alpha
        if transmittance < MIN_TRANSMITTANCE:
            break
    counts[p] = count


@wp.kernel
def _blend(
    pixels: wp.array[wp.vec2i],
    means: wp.array[wp.vec2],
    frames: wp.array[wp.mat22],
    opacities: wp.array[float],
    colors: wp.array[wp.vec3],
    hits: wp.array2d[int],
    counts: wp.array[int],
    transmittances: wp.array2d[float],
    image: wp.array[wp.vec3],
) -> None:
    p = wp.tid()
    center = wp.vec2(pixels[p]) + wp.vec2(0.5)
    color = wp.vec3()
    transmittances[p, 0] = 1.0
    for k in range(counts[p]):
        splat = hits[p, k]
        alpha = _alpha(center - means[splat], frames[splat], opacities[splat])
        transmittance = transmittances[p, k]
        color += colors[splat] * (alpha * transmittance)
        transmittances[p, k + 1] = transmittance * (1.0 - alpha)
    image[p] = color


def prepare(args: list[np.ndarray], cotangent: np.ndarray) -> Callable[[], tuple[np.ndarray, list[np.ndarray]]]:
    """Moves the inputs into Warp and returns one forward and backward step."""
    with wp.ScopedDevice("cpu"):
        pixels = wp.array(args[0].reshape(-1, 2), wp.vec2i)
        tiles = [int(args[1]), wp.array(args[2], wp.vec2i), wp.array(args[3], int)]
        types = [wp.vec2, wp.vec2, float, wp.vec3, float]
        wrt = [wp.array(a, dtype, requires_grad=True) for a, dtype in zip(args[4:], types, strict=True)]
        means, scales, angles, colors, opacities = wrt
        seed = wp.array(cotangent.reshape(-1, 3), wp.vec3)

        n, longest = len(pixels), int(np.diff(args[2]).max())
        frames = wp.zeros(len(means), wp.mat22, requires_grad=True)
        hits, counts = wp.zeros((n, longest), int), wp.zeros(n, int)
        transmittances = wp.zeros((n, longest + 1), float, requires_grad=True)
        image = wp.zeros(n, wp.vec3, requires_grad=True)
        common = [pixels, means, frames, opacities]

    def step() -> tuple[np.ndarray, list[np.ndarray]]:
        for array in wrt:  # The backward pass itself clears the gradients of what the kernels write.
            array.grad.zero_()
        with wp.ScopedDevice("cpu"), wp.Tape() as tape:
            wp.launch(_make_frames, len(frames), [scales, angles], [frames])
            wp.launch(_select, n, [*common, *tiles], [hits, counts], record_tape=False)
            wp.launch(_blend, n, [*common, colors, hits, counts], [transmittances, image])
        tape.backward(grads={image: seed})
        return image.numpy().reshape(cotangent.shape), [array.grad.numpy() for array in wrt]

    return step
