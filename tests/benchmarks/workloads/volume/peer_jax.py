"""The volume workload in JAX: a scan of fixed length, with finished rays masked."""

import itertools
import math
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

RESOLUTION = 64
STEP = 1 / 74
MIN_TRANSMITTANCE = 1e-3
MAX_STEPS = math.ceil(2 * math.sqrt(3) / STEP)

# XLA's own loops are faster on these short reductions than the library kernels it picks by default.
COMPILER_OPTIONS = {"xla_cpu_experimental_ynn_fusion_type": ""}

Carry = tuple[jax.Array, jax.Array, jax.Array, jax.Array]


def _trilinear(grid: jax.Array, position: jax.Array) -> jax.Array:
    p = (position + 1) * (0.5 * (RESOLUTION - 1))
    cell = jnp.clip(p.astype(jnp.int32), 0, RESOLUTION - 2)
    f = jnp.clip(p - cell, 0, 1)
    base = (cell[2] * RESOLUTION + cell[1]) * RESOLUTION + cell[0]
    corners = np.array(list(itertools.product((0, 1), repeat=3)))
    index = base + corners @ np.array([1, RESOLUTION, RESOLUTION**2])
    wx, wy, wz = (jnp.where(corners[:, k], f[k], 1 - f[k]) for k in range(3))
    return (grid.at[index].get(mode="promise_in_bounds") * (wx * wy * wz)[:, None]).sum(0)


def _march(origin: jax.Array, grid: jax.Array, direction: jax.Array) -> jax.Array:
    a, b = (-1 - origin) / direction, (1 - origin) / direction
    near, far = jnp.maximum(jnp.minimum(a, b).max(), 0), jnp.maximum(a, b).min()

    def segment(i: jax.Array | int) -> tuple[jax.Array, jax.Array]:
        t = near + i * STEP
        dt = jnp.clip(far - t, 0, STEP)
        return origin + direction * (t + 0.5 * dt), dt

    # The position is carried, because XLA may otherwise round it once for the cell and again for the weights.
    def advance(carry: Carry, i: jax.Array) -> tuple[Carry, None]:
        color, transmittance, position, dt = carry
        medium = _trilinear(grid, position)
        survival = jnp.exp(-medium[3] * jnp.where(transmittance < MIN_TRANSMITTANCE, 0, dt))
        color += medium[:3] * (transmittance * (1 - survival))
        return (color, transmittance * survival, *segment(i + 1)), None

    (color, *_), _ = jax.lax.scan(advance, (jnp.zeros(3), jnp.ones(()), *segment(0)), jnp.arange(MAX_STEPS))
    return color


@partial(jax.jit, compiler_options=COMPILER_OPTIONS)
def _value_and_gradient(args: list[jax.Array], cotangent: jax.Array) -> tuple[jax.Array, jax.Array]:
    origin, direction, grid = args

    def image(grid: jax.Array) -> jax.Array:
        return jax.vmap(partial(_march, origin, grid))(direction.reshape(-1, 3)).reshape(direction.shape)

    value, pullback = jax.vjp(image, grid)
    return value, pullback(cotangent)[0]


def prepare(args: list[np.ndarray], cotangent: np.ndarray) -> Callable[[], tuple[np.ndarray, list[np.ndarray]]]:
    """Moves the inputs into JAX and returns one forward and backward step."""
    arrays = jax.device_put((args, cotangent))

    def step() -> tuple[np.ndarray, list[np.ndarray]]:
        value, gradient = _value_and_gradient(*arrays)
        return np.asarray(value), [np.asarray(gradient)]

    return step
