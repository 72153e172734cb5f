"""The splats workload in JAX: a scan along the tile lists, padded to the longest, a few tiles at a time."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

TILE_SIZE = 16
MIN_ALPHA = 1 / 255
MAX_ALPHA = 0.99
MIN_TRANSMITTANCE = 1e-3

BATCH = 8
# XLA's own loops are faster on these short reductions than the library kernels it picks by default.
COMPILER_OPTIONS = {"xla_cpu_experimental_ynn_fusion_type": ""}

Carry = tuple[jax.Array, jax.Array]


@jax.checkpoint
def _render_tile(tile: tuple[jax.Array, jax.Array]) -> jax.Array:
    """Blends at pixel centres, shaped (2, pixels), a list of splats, shaped (entries, 10)."""
    centers, splats = tile

    @jax.checkpoint
    def blend(carry: Carry, splat: jax.Array) -> tuple[Carry, None]:
        color, transmittance = carry
        mx, my, ux, uy, vx, vy, opacity = splat[:7]
        dx, dy = centers[0] - mx, centers[1] - my
        coverage = jnp.exp(-0.5 * ((ux * dx + uy * dy) ** 2 + (vx * dx + vy * dy) ** 2))
        alpha = jnp.minimum(opacity * coverage, MAX_ALPHA)
        alpha = jnp.where((alpha < MIN_ALPHA) | (transmittance < MIN_TRANSMITTANCE), 0, alpha)
        return (color + splat[7:, None] * (alpha * transmittance), transmittance * (1 - alpha)), None

    pixels = centers.shape[1]
    (color, _), _ = jax.lax.scan(blend, (jnp.zeros((3, pixels)), jnp.ones(pixels)), splats)
    return color


def _render(longest: int, *args: jax.Array) -> jax.Array:
    pixel, _, tile_ranges, tile_splats, means, scales, angles, colors, opacities = args
    rows, columns = pixel.shape[0] // TILE_SIZE, pixel.shape[1] // TILE_SIZE
    centers = pixel.reshape(rows, TILE_SIZE, columns, TILE_SIZE, 2) + 0.5
    centers = centers.transpose(0, 2, 4, 1, 3).reshape(rows * columns, 2, -1)

    c, s, (sx, sy) = jnp.cos(angles), jnp.sin(angles), scales.T
    table = jnp.column_stack([means, c / sx, s / sx, -s / sy, c / sy, opacities, colors])
    slot = tile_ranges[:, :1] + jnp.arange(longest)
    lists = jnp.where((slot < tile_ranges[:, 1:])[..., None], table[tile_splats[slot]], 0)

    image = jax.lax.map(_render_tile, (centers, lists), batch_size=BATCH)
    image = image.reshape(rows, columns, 3, TILE_SIZE, TILE_SIZE)
    return image.transpose(0, 3, 1, 4, 2).reshape(*pixel.shape[:2], 3)


@partial(jax.jit, static_argnums=0, compiler_options=COMPILER_OPTIONS)
def _value_and_gradients(
    longest: int, args: list[jax.Array], cotangent: jax.Array
) -> tuple[jax.Array, list[jax.Array]]:
    value, pullback = jax.vjp(partial(_render, longest, *args[:4]), *args[4:])
    return value, list(pullback(cotangent))


def prepare(args: list[np.ndarray], cotangent: np.ndarray) -> Callable[[], tuple[np.ndarray, list[np.ndarray]]]:
    """Moves the inputs into JAX and returns one forward and backward step."""
    longest = int(np.diff(args[2]).max())
    arrays = jax.device_put((args, cotangent))

    def step() -> tuple[np.ndarray, list[np.ndarray]]:
        value, gradients = _value_and_gradients(longest, *arrays)
        return np.asarray(value), [np.asarray(g) for g in gradients]

    return step
