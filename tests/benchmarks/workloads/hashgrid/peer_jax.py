"""The hash encoding in JAX: a loop over the levels, each recomputed in the backward pass, not stored."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

LEVELS = 8
COARSEST = 16
ENTRIES = 1 << 16


def _slot(x: jax.Array, y: jax.Array, z: jax.Array, resolution: jax.Array) -> jax.Array:
    side = resolution + 1
    hashed = (x ^ (y * np.uint32(2654435761)) ^ (z * 805459861)) & (ENTRIES - 1)
    return jnp.where(side * side <= ENTRIES // side, x + side * (y + side * z), hashed)


@jax.checkpoint
def _sample_level(points: jax.Array, entries: jax.Array, resolution: jax.Array) -> jax.Array:
    scaled = points * resolution
    x, y, z = cell = scaled.astype(jnp.uint32)
    weights = (1 - (scaled - cell), scaled - cell)
    feature = jnp.zeros((len(x), 2))
    for i, j, k in np.ndindex(2, 2, 2):
        entry = entries.at[_slot(x + i, y + j, z + k, resolution)].get(mode="promise_in_bounds")
        feature += (weights[i][0] * weights[j][1] * weights[k][2])[:, None] * entry
    return feature


def _encode(positions: jax.Array, table: jax.Array) -> jax.Array:
    points = positions.T
    levels = (table.reshape(LEVELS, ENTRIES, 2), COARSEST << jnp.arange(LEVELS, dtype=jnp.uint32))
    features = jax.lax.map(lambda level: _sample_level(points, *level), levels)
    return features.transpose(1, 0, 2).reshape(len(positions), -1)


@jax.jit
def _value_and_gradients(
    positions: jax.Array, table: jax.Array, cotangent: jax.Array
) -> tuple[jax.Array, tuple[jax.Array, ...]]:
    value, pullback = jax.vjp(_encode, positions, table)
    return value, pullback(cotangent)


def prepare(args: list[np.ndarray], cotangent: np.ndarray) -> Callable[[], tuple[np.ndarray, list[np.ndarray]]]:
    """Return a function that runs one forward and backward pass."""
    arrays = jax.device_put([*args, cotangent])

    def step() -> tuple[np.ndarray, list[np.ndarray]]:
        value, gradients = jax.block_until_ready(_value_and_gradients(*arrays))
        return np.asarray(value), [np.asarray(g) for g in gradients]

    return step
