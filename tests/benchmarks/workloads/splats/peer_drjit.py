"""The splats workload in Dr.Jit.

Reverse mode cannot go through a symbolic loop that carries a product. So a symbolic loop that is not
differentiated does the skipping and stopping and lists each pixel's splats, and all of these hits are then
blended at once, with a prefix sum of logarithms for the transmittance. That beats an evaluated or unrolled
loop. The sizes depend on the data, so the step is not frozen.
"""

from collections.abc import Callable

import drjit as dr
import numpy as np
from drjit.llvm.ad import Array2f, Array2u, Array3f, Array4f, Bool, Float, UInt

TILE_SIZE = 16
MIN_ALPHA = 1 / 255
MAX_ALPHA = 0.99
MIN_TRANSMITTANCE = 1e-3

State = tuple[UInt, UInt, Float]


def _render(
    longest: int, pixel: Array2u, tiles_per_row: int, tile_ranges: UInt, tile_splats: UInt, *splats: Float
) -> Array3f:
    means, scales, angles, colors, opacities = splats
    sx, sy = dr.unravel(Array2f, scales)
    s, c = dr.sincos(angles)
    frames = dr.ravel(Array4f(c / sx, s / sx, -s / sy, c / sy))

    def alpha_at(pixel: Array2u, splat: UInt) -> Float:
        dx, dy = Array2f(pixel) + 0.5 - dr.gather(Array2f, means, splat)
        ux, uy, vx, vy = dr.gather(Array4f, frames, splat)
        coverage = dr.exp(-0.5 * (dr.square(ux * dx + uy * dy) + dr.square(vx * dx + vy * dy)))
        return dr.minimum(dr.gather(Float, opacities, splat) * coverage, MAX_ALPHA)

    n = dr.width(pixel)
    tile = pixel // TILE_SIZE
    start, stop = dr.gather(Array2u, tile_ranges, tile.y * tiles_per_row + tile.x)
    hits = dr.empty(UInt, n * longest)

    def unfinished(i: UInt, _count: UInt, transmittance: Float) -> Bool:
        return (i < stop) & (transmittance >= MIN_TRANSMITTANCE)

    def select(i: UInt, count: UInt, transmittance: Float) -> State:
        splat = dr.gather(UInt, tile_splats, i)
        alpha = alpha_at(pixel, splat)
        hit = alpha >= MIN_ALPHA
        dr.scatter(hits, splat, dr.arange(UInt, n) * longest + count, hit)
        return i + 1, count + UInt(hit), dr.select(hit, transmittance * (1 - alpha), transmittance)

    with dr.suspend_grad():
        _, count, _ = dr.while_loop((start, dr.zeros(UInt, n), dr.ones(Float, n)), unfinished, select)
    dr.eval(count, hits)

    # One lane for each hit. `slot` is its place in a table with a row for each pixel.
    row = int(dr.max(count)[0])
    slot = dr.arange(UInt, n * row)
    slot = dr.compress(slot % row < dr.gather(UInt, count, slot // row))
    owner = slot // row
    splat = dr.gather(UInt, hits, owner * longest + slot % row)
    alpha = alpha_at(dr.gather(Array2u, pixel, owner), splat)

    table = dr.zeros(Float, n * row)
    dr.scatter(table, dr.log(1 - alpha), slot, mode=dr.ReduceMode.Permute)
    before = dr.gather(Float, dr.block_prefix_sum(table, row), slot, mode=dr.ReduceMode.Permute)
    image = dr.zeros(Array3f, n)
    dr.scatter_add(image, dr.gather(Array3f, colors, splat) * (alpha * dr.exp(before)), owner)
    return image


def prepare(args: list[np.ndarray], cotangent: np.ndarray) -> Callable[[], tuple[np.ndarray, list[np.ndarray]]]:
    """Moves the inputs into Dr.Jit and returns one forward and backward step."""
    longest, tiles_per_row = int(np.diff(args[2]).max()), int(args[1])
    pixel, tile_ranges, tile_splats = (UInt(args[i].ravel().astype(np.uint32)) for i in (0, 2, 3))
    pixel = dr.unravel(Array2u, pixel)
    splats = [Float(a.ravel()) for a in args[4:]]
    seed = dr.unravel(Array3f, Float(cotangent.ravel()))
    dr.eval(pixel, seed)

    def step() -> tuple[np.ndarray, list[np.ndarray]]:
        wrt = [dr.detach(a) for a in splats]
        dr.enable_grad(wrt)
        image = _render(longest, pixel, tiles_per_row, tile_ranges, tile_splats, *wrt)
        dr.set_grad(image, seed)
        gradients = dr.backward_to(wrt)
        value = dr.ravel(dr.detach(image))
        dr.eval(value, gradients)
        dr.sync_thread()
        shaped = [g.numpy().reshape(a.shape) for g, a in zip(gradients, args[4:], strict=True)]
        return value.numpy().reshape(cotangent.shape), shaped

    return step
