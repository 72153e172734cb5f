"""Sphere tracing in JAX, with the normal from a nested jax.grad.

Reverse mode needs a scan of fixed length, so rays that have landed are masked. Each step is recomputed in
the backward pass rather than stored.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

MAX_STEPS = 64
HIT_DISTANCE = 1e-4

Vector = tuple[jax.Array, ...]


def _distance(p: Vector, s: Vector) -> jax.Array:
    x, y, z = p

    def sphere(i: int) -> jax.Array:
        return jnp.sqrt((x - s[i]) ** 2 + (y - s[i + 1]) ** 2 + (z - s[i + 2]) ** 2) - s[i + 3]

    def box(i: int) -> jax.Array:
        a, b, c = (jax.nn.relu(abs(v - s[i + k]) - s[i + k + 3]) ** 4 for k, v in enumerate(p))
        return jnp.sqrt(jnp.sqrt(a + b + c)) - s[i + 6]

    def torus(i: int) -> jax.Array:
        radial = jnp.sqrt((x - s[i]) ** 2 + (y - s[i + 1]) ** 2) - s[i + 3]
        return jnp.sqrt(radial**2 + (z - s[i + 2]) ** 2) - s[i + 4]

    def unite(a: jax.Array, b: jax.Array) -> jax.Array:
        return 0.5 * (a + b - jnp.sqrt((a - b) ** 2 + s[28] ** 2))

    return unite(unite(unite(sphere(0), sphere(4)), unite(box(8), box(15))), unite(torus(22), y - s[27]))


def _render(origin: jax.Array, image: jax.Array, shape: jax.Array) -> jax.Array:
    directions, s = jnp.unstack(image.reshape(-1, 3), axis=1), jnp.unstack(shape)

    def point(depth: jax.Array) -> Vector:
        return tuple(origin[k] + depth * directions[k] for k in range(3))

    def advance(state: Vector, _: None) -> tuple[Vector, None]:
        depth, active = state
        clearance = jnp.where(active, _distance(point(depth), s), 0)
        return (depth + clearance, clearance >= HIT_DISTANCE), None

    start = (jnp.zeros_like(directions[0]), jnp.ones_like(directions[0], bool))
    (depth, _), _ = jax.lax.scan(jax.checkpoint(advance, prevent_cse=False), start, length=MAX_STEPS)
    x, y, z = jax.grad(lambda p: _distance(p, s).sum())(point(depth))
    half_lambert = 0.5 + 0.5 * (0.8 * y + 0.6 * z) * jax.lax.rsqrt(x**2 + y**2 + z**2)
    return jnp.stack([half_lambert**2, depth], axis=-1).reshape(*image.shape[:-1], 2)


@jax.jit
def _value_and_gradient(
    origin: jax.Array, image: jax.Array, shape: jax.Array, cotangent: jax.Array
) -> tuple[jax.Array, jax.Array]:
    value, pullback = jax.vjp(lambda s: _render(origin, image, s), shape)
    return value, pullback(cotangent)[0]


def prepare(args: list[np.ndarray], cotangent: np.ndarray) -> Callable[[], tuple[np.ndarray, list[np.ndarray]]]:
    """Return a function that runs one forward and backward pass."""
    arrays = jax.device_put([*args, cotangent])

    def step() -> tuple[np.ndarray, list[np.ndarray]]:
        value, gradient = jax.block_until_ready(_value_and_gradient(*arrays))
        return np.asarray(value), [np.asarray(gradient)]

    return step
