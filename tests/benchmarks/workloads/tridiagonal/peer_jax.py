"""The Thomas algorithm in JAX: two scans over the rows, each across all the systems at once."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

Rows = tuple[jax.Array, ...]


def _eliminate(previous: Rows, row: Rows) -> tuple[Rows, Rows]:
    (upper_before, rhs_before), (lower, diagonal, upper, rhs) = previous, row
    pivot = diagonal - lower * upper_before
    scaled = (upper / pivot, (rhs - lower * rhs_before) / pivot)
    return scaled, scaled


def _substitute(following: jax.Array, row: Rows) -> tuple[jax.Array, jax.Array]:
    upper, rhs = row
    x = rhs - upper * following
    return x, x


def _solve(*rows: jax.Array) -> jax.Array:
    zero = jnp.zeros_like(rows[0][0])
    eliminate = jax.checkpoint(_eliminate, prevent_cse=False)  # Recomputing is cheaper than storing.
    _, eliminated = jax.lax.scan(eliminate, (zero, zero), rows)
    return jax.lax.scan(_substitute, zero, eliminated, reverse=True)[1]


@jax.jit
def _value_and_gradients(rows: list[jax.Array], cotangent: jax.Array) -> tuple[jax.Array, Rows]:
    value, pullback = jax.vjp(_solve, *rows)
    return value, pullback(cotangent)


def prepare(args: list[np.ndarray], cotangent: np.ndarray) -> Callable[[], tuple[np.ndarray, list[np.ndarray]]]:
    """Return a function that runs one forward and backward pass. The systems lie along the last axis."""
    *rows, seed = jax.device_put([a.T.copy() for a in (*args, cotangent)])

    def step() -> tuple[np.ndarray, list[np.ndarray]]:
        value, gradients = jax.block_until_ready(_value_and_gradients(rows, seed))
        return np.asarray(value).T, [np.asarray(g).T for g in gradients]

    return step
