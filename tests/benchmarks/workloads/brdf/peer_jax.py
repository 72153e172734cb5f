"""The brdf workload in JAX: one pixel's shader, mapped over batches of pixels that fit in the cache."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

BATCH = 4096
# XLA's own loops are faster on these short reductions than the library kernels it picks by default.
COMPILER_OPTIONS = {"xla_cpu_experimental_ynn_fusion_type": ""}


def _dot(a: jax.Array, b: jax.Array) -> jax.Array:
    return (a * b).sum()


def _normalize(v: jax.Array) -> jax.Array:
    return v * jax.lax.rsqrt(_dot(v, v))


def _visibility(cosine: jax.Array, alpha2: jax.Array) -> jax.Array:
    return 1 / (cosine + jnp.sqrt(alpha2 + (1 - alpha2) * cosine**2))


def _shade(lights: tuple[jax.Array, ...], eye: jax.Array, pixel: list[jax.Array]) -> jax.Array:
    position, normal, albedo, roughness, metallic = pixel
    normal = _normalize(normal)
    diffuse = albedo * ((1 - metallic) / jnp.pi)
    specular = 0.04 + (albedo - 0.04) * metallic
    alpha2 = roughness**4
    to_eye = _normalize(eye - position)
    eye_visibility = _visibility(jax.nn.relu(_dot(normal, to_eye)), alpha2)

    def reflected(light_position: jax.Array, light_color: jax.Array) -> jax.Array:
        offset = light_position - position
        falloff = 1 / _dot(offset, offset)
        to_light = offset * jnp.sqrt(falloff)
        halfway = _normalize(to_eye + to_light)
        cos_light = jax.nn.relu(_dot(normal, to_light))
        fresnel = specular + (1 - specular) * (1 - _dot(halfway, to_eye)) ** 5
        d = _dot(normal, halfway) ** 2 * (alpha2 - 1) + 1
        lobe = alpha2 / (jnp.pi * d * d) * _visibility(cos_light, alpha2) * eye_visibility
        return (diffuse + fresnel * (lobe - diffuse)) * (cos_light * falloff) * light_color

    radiance = jax.vmap(reflected)(*lights).sum(0)
    x = radiance / (1 + radiance)
    return jnp.where(x <= 0.0031308, 12.92 * x, 1.055 * jnp.maximum(x, 0.003) ** (1 / 2.4) - 0.055)


@partial(jax.jit, compiler_options=COMPILER_OPTIONS)
def _value_and_gradients(args: list[jax.Array], cotangent: jax.Array) -> tuple[jax.Array, list[jax.Array]]:
    def image(*wrt: jax.Array) -> jax.Array:
        pixels = [a.reshape(-1, *a.shape[2:]) for a in wrt[:5]]
        shade = jax.checkpoint(partial(_shade, wrt[5:], args[7]))
        return jax.lax.map(shade, pixels, batch_size=BATCH).reshape(cotangent.shape)

    value, pullback = jax.vjp(image, *args[:7])
    return value, list(pullback(cotangent))


def prepare(args: list[np.ndarray], cotangent: np.ndarray) -> Callable[[], tuple[np.ndarray, list[np.ndarray]]]:
    """Moves the inputs into JAX and returns one forward and backward step."""
    arrays = jax.device_put((args, cotangent))

    def step() -> tuple[np.ndarray, list[np.ndarray]]:
        value, gradients = _value_and_gradients(*arrays)
        return np.asarray(value), [np.asarray(g) for g in gradients]

    return step
