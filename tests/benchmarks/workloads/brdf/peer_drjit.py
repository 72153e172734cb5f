"""The brdf workload in Dr.Jit: the loop over the lights is unrolled and the whole step is frozen."""

from collections.abc import Callable

import drjit as dr
import numpy as np
from drjit.llvm.ad import Array3f, Float, UInt

LIGHT_COUNT = 8


def _visibility(cosine: Float, alpha2: Float) -> Float:
    return dr.rcp(cosine + dr.sqrt(alpha2 + (1 - alpha2) * cosine * cosine))


def _shade(
    position: Array3f,
    normal: Array3f,
    albedo: Array3f,
    roughness: Float,
    metallic: Float,
    light_positions: Array3f,
    light_colors: Array3f,
    eye: Array3f,
) -> Array3f:
    normal = dr.normalize(normal)
    diffuse = albedo * ((1 - metallic) * dr.inv_pi)
    specular = dr.lerp(0.04, albedo, metallic)
    alpha2 = dr.square(dr.square(roughness))
    to_eye = dr.normalize(eye - position)
    eye_visibility = _visibility(dr.maximum(dr.dot(normal, to_eye), 0), alpha2)

    radiance = Array3f(0)
    for i in range(LIGHT_COUNT):
        # An index as wide as the image makes the lights' gradients scatter-adds in the same kernel.
        index = dr.full(UInt, i, dr.width(position))
        offset = dr.gather(Array3f, light_positions, index) - position
        falloff = dr.rcp(dr.squared_norm(offset))
        to_light = offset * dr.sqrt(falloff)
        halfway = dr.normalize(to_eye + to_light)
        cos_light = dr.maximum(dr.dot(normal, to_light), 0)
        fresnel = specular + (1 - specular) * (1 - dr.dot(halfway, to_eye)) ** 5
        d = dr.square(dr.dot(normal, halfway)) * (alpha2 - 1) + 1
        lobe = alpha2 / (dr.pi * d * d) * _visibility(cos_light, alpha2) * eye_visibility
        brdf = diffuse + fresnel * (lobe - diffuse)
        radiance += brdf * (cos_light * falloff) * dr.gather(Array3f, light_colors, index)

    x = radiance / (1 + radiance)
    return dr.select(x <= 0.0031308, 12.92 * x, 1.055 * dr.maximum(x, 0.003) ** (1 / 2.4) - 0.055)


def _value_and_gradients(args: list[Array3f | Float], cotangent: Array3f) -> list[Float]:
    wrt = [dr.detach(a) for a in args[:7]]
    dr.enable_grad(wrt)
    value = _shade(*wrt, args[7])
    dr.set_grad(value, cotangent)
    gradients = dr.backward_to(wrt)
    return [dr.ravel(a, order="F") for a in (dr.detach(value), *gradients)]


def prepare(args: list[np.ndarray], cotangent: np.ndarray) -> Callable[[], tuple[np.ndarray, list[np.ndarray]]]:
    """Moves the inputs into Dr.Jit and returns one forward and backward step."""

    def vectors(a: np.ndarray) -> Array3f:
        return Array3f(np.ascontiguousarray(a.reshape(-1, 3).T))

    arrays = [Float(a.ravel()) if i in (3, 4) else vectors(a) for i, a in enumerate(args)]
    seed = vectors(cotangent)
    dr.make_opaque(arrays, seed)
    frozen = dr.freeze(_value_and_gradients)

    def step() -> tuple[np.ndarray, list[np.ndarray]]:
        results = frozen(arrays, seed)
        dr.sync_thread()
        value, *gradients = (
            r.numpy().reshape(like.shape) for r, like in zip(results, [cotangent, *args[:7]], strict=True)
        )
        return value, gradients

    return step
