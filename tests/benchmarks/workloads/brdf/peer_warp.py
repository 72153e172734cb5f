"""The brdf workload in Warp: one kernel, whose loop over the lights is static and so is unrolled."""

from collections.abc import Callable

import numpy as np
import warp as wp

LIGHT_COUNT = wp.constant(8)


@wp.struct
class Surface:
    """What the loop over the lights needs to know about a pixel."""

    normal: wp.vec3
    diffuse: wp.vec3
    specular: wp.vec3
    alpha2: float


@wp.func
def _visibility(cosine: float, alpha2: float) -> float:
    return 1.0 / (cosine + wp.sqrt(alpha2 + (1.0 - alpha2) * cosine * cosine))


@wp.func
def _reflectance(surface: Surface, to_eye: wp.vec3, eye_visibility: float, to_light: wp.vec3) -> wp.vec3:
    halfway = wp.normalize(to_eye + to_light)
    cos_light = wp.max(wp.dot(surface.normal, to_light), 0.0)
    cos_half = wp.dot(surface.normal, halfway)
    m = 1.0 - wp.dot(halfway, to_eye)
    m2 = m * m
    fresnel = surface.specular + (wp.vec3(1.0) - surface.specular) * (m2 * m2 * m)
    d = cos_half * cos_half * (surface.alpha2 - 1.0) + 1.0
    lobe = surface.alpha2 / (wp.pi * d * d) * _visibility(cos_light, surface.alpha2) * eye_visibility
    return (surface.diffuse + wp.cw_mul(fresnel, wp.vec3(lobe) - surface.diffuse)) * cos_light


@wp.func
def _tone_curve(radiance: float) -> float:
    x = radiance / (1.0 + radiance)
    if x <= 0.0031308:
        return 12.92 * x
    return 1.055 * wp.pow(x, 1.0 / 2.4) - 0.055


@wp.kernel
def _shade(
    positions: wp.array[wp.vec3],
    normals: wp.array[wp.vec3],
    albedos: wp.array[wp.vec3],
    roughnesses: wp.array[float],
    metallics: wp.array[float],
    light_positions: wp.array[wp.vec3],
    light_colors: wp.array[wp.vec3],
    eye: wp.vec3,
    image: wp.array[wp.vec3],
) -> None:
    pixel = wp.tid()
    position = positions[pixel]
    albedo = albedos[pixel]
    metallic = metallics[pixel]
    alpha = roughnesses[pixel] * roughnesses[pixel]
    surface = Surface(
        wp.normalize(normals[pixel]),
        albedo * ((1.0 - metallic) / wp.pi),
        wp.lerp(wp.vec3(0.04), albedo, metallic),
        alpha * alpha,
    )
    to_eye = wp.normalize(eye - position)
    eye_visibility = _visibility(wp.max(wp.dot(surface.normal, to_eye), 0.0), surface.alpha2)

    radiance = wp.vec3()
    for i in range(LIGHT_COUNT):
        offset = light_positions[i] - position
        falloff = 1.0 / wp.dot(offset, offset)
        reflected = _reflectance(surface, to_eye, eye_visibility, offset * wp.sqrt(falloff))
        radiance += wp.cw_mul(reflected, light_colors[i]) * falloff

    image[pixel] = wp.vec3(_tone_curve(radiance[0]), _tone_curve(radiance[1]), _tone_curve(radiance[2]))


def prepare(args: list[np.ndarray], cotangent: np.ndarray) -> Callable[[], tuple[np.ndarray, list[np.ndarray]]]:
    """Moves the inputs into Warp and returns one forward and backward step."""
    types = [wp.vec3, wp.vec3, wp.vec3, float, float, wp.vec3, wp.vec3]
    wrt = [
        wp.array(a.reshape((-1, 3) if dtype is wp.vec3 else -1), dtype, device="cpu", requires_grad=True)
        for a, dtype in zip(args[:7], types, strict=True)
    ]
    eye = wp.vec3(*args[7])
    seed = wp.array(cotangent.reshape(-1, 3), wp.vec3, device="cpu")
    image = wp.zeros_like(seed, requires_grad=True)

    def step() -> tuple[np.ndarray, list[np.ndarray]]:
        for array in wrt:
            array.grad.zero_()
        with wp.Tape() as tape:
            wp.launch(_shade, len(image), [*wrt, eye], [image], device="cpu")
        tape.backward(grads={image: seed})
        gradients = [w.grad.numpy().reshape(a.shape) for w, a in zip(wrt, args[:7], strict=True)]
        return image.numpy().reshape(cotangent.shape), gradients

    return step
