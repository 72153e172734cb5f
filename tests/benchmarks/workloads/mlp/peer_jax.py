"""The neural texture in JAX: three matrix products under one jit."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

FREQUENCIES = np.pi * 2 ** np.arange(4, dtype=np.float32)


def _linear(x: jax.Array, weights: jax.Array, biases: jax.Array) -> jax.Array:
    return x @ weights.reshape(len(biases), -1).T + biases


def _texture(uv: jax.Array, parameters: list[jax.Array]) -> jax.Array:
    w0, b0, w1, b1, w2, b2 = parameters
    angles = uv[:, None, :] * FREQUENCIES[:, None]
    x = jnp.concatenate([jnp.sin(angles), jnp.cos(angles)], axis=-1).reshape(len(uv), -1)
    x = jax.nn.leaky_relu(_linear(x, w0, b0), 0.01)
    x = jax.nn.leaky_relu(_linear(x, w1, b1), 0.01)
    return jax.nn.sigmoid(_linear(x, w2, b2))


@jax.jit
def _value_and_gradients(
    uv: jax.Array, parameters: list[jax.Array], cotangent: jax.Array
) -> tuple[jax.Array, list[jax.Array]]:
    value, pullback = jax.vjp(lambda p: _texture(uv, p), parameters)
    return value, pullback(cotangent)[0]


def prepare(args: list[np.ndarray], cotangent: np.ndarray) -> Callable[[], tuple[np.ndarray, list[np.ndarray]]]:
    """Return a function that runs one forward and backward pass."""
    uv, *parameters, seed = jax.device_put([*args, cotangent])

    def step() -> tuple[np.ndarray, list[np.ndarray]]:
        value, gradients = jax.block_until_ready(_value_and_gradients(uv, parameters, seed))
        return np.asarray(value), [np.asarray(g) for g in gradients]

    return step
