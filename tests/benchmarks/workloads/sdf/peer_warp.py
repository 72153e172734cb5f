"""Sphere tracing in Warp. The normal is analytic, because a tape cannot differentiate through wp.grad.

The adjoint of a dynamic loop does not recover overwritten locals, so each step is one launch that writes
a new array of depths. A ray that has landed only copies its depth.
"""

from collections.abc import Callable

import numpy as np
import warp as wp

MAX_STEPS = 64
HIT_DISTANCE = 1e-4
GROUP = 1024  # Rays for each copy of the parameters: a single float32 sum over all rays is off by 1e-3.


@wp.func
def load3(s: wp.array[float], i: int) -> wp.vec3:
    return wp.vec3(s[i], s[i + 1], s[i + 2])


@wp.func
def sphere(p: wp.vec3, s: wp.array[float], i: int) -> float:
    return wp.length(p - load3(s, i)) - s[i + 3]


@wp.func
def box(p: wp.vec3, s: wp.array[float], i: int) -> float:
    outside = wp.max(wp.abs(p - load3(s, i)) - load3(s, i + 3), wp.vec3())
    return wp.sqrt(wp.length(wp.cw_mul(outside, outside))) - s[i + 6]


@wp.func
def torus(p: wp.vec3, s: wp.array[float], i: int) -> float:
    q = p - load3(s, i)
    return wp.length(wp.vec2(wp.length(wp.vec2(q[0], q[1])) - s[i + 3], q[2])) - s[i + 4]


@wp.func
def unite(a: float, b: float, blend: float) -> float:
    return 0.5 * (a + b - wp.sqrt((a - b) * (a - b) + blend * blend))


@wp.func
def scene(p: wp.vec3, s: wp.array[float]) -> float:
    blend = s[28]
    spheres = unite(sphere(p, s, 0), sphere(p, s, 4), blend)
    boxes = unite(box(p, s, 8), box(p, s, 15), blend)
    return unite(unite(spheres, boxes, blend), unite(torus(p, s, 22), p[1] - s[27], blend), blend)


# Each field is the spatial gradient of a distance, followed by that distance.
@wp.func
def field(gradient: wp.vec3, distance: float) -> wp.vec4:
    return wp.vec4(gradient[0], gradient[1], gradient[2], distance)


@wp.func
def sphere_field(p: wp.vec3, s: wp.array[float], i: int) -> wp.vec4:
    return field(wp.normalize(p - load3(s, i)), sphere(p, s, i))


@wp.func
def box_field(p: wp.vec3, s: wp.array[float], i: int) -> wp.vec4:
    q = p - load3(s, i)
    distance = box(p, s, i)
    u = wp.max(wp.abs(q) - load3(s, i + 3), wp.vec3()) / (distance + s[i + 6])
    return field(wp.cw_mul(wp.cw_mul(u, u), wp.cw_mul(u, wp.sign(q))), distance)


@wp.func
def torus_field(p: wp.vec3, s: wp.array[float], i: int) -> wp.vec4:
    q = p - load3(s, i)
    return field(wp.normalize(q - s[i + 3] * wp.normalize(wp.vec3(q[0], q[1], 0.0))), torus(p, s, i))


@wp.func
def unite_fields(a: wp.vec4, b: wp.vec4, blend: float) -> wp.vec4:
    gap = a[3] - b[3]
    mixed = wp.lerp(a, b, 0.5 + 0.5 * gap / wp.sqrt(gap * gap + blend * blend))
    return wp.vec4(mixed[0], mixed[1], mixed[2], unite(a[3], b[3], blend))


@wp.func
def scene_normal(p: wp.vec3, s: wp.array[float]) -> wp.vec3:
    blend = s[28]
    spheres = unite_fields(sphere_field(p, s, 0), sphere_field(p, s, 4), blend)
    boxes = unite_fields(box_field(p, s, 8), box_field(p, s, 15), blend)
    rest = unite_fields(torus_field(p, s, 22), wp.vec4(0.0, 1.0, 0.0, p[1] - s[27]), blend)
    whole = unite_fields(unite_fields(spheres, boxes, blend), rest, blend)
    return wp.normalize(wp.vec3(whole[0], whole[1], whole[2]))


@wp.kernel
def replicate(shape: wp.array[float], copies: wp.array2d[float]):
    group, k = wp.tid()
    copies[group, k] = shape[k]


@wp.kernel
def advance(
    step: int,
    origin: wp.vec3,
    directions: wp.array[wp.vec3],
    copies: wp.array2d[float],
    last_step: wp.array[int],
    depth: wp.array[float],
    next_depth: wp.array[float],
):
    i = wp.tid()
    if step > last_step[i]:
        next_depth[i] = depth[i]
    else:
        clearance = scene(origin + depth[i] * directions[i], copies[i // GROUP])
        next_depth[i] = depth[i] + clearance
        if clearance < HIT_DISTANCE:
            last_step[i] = step


@wp.kernel
def shade(
    origin: wp.vec3,
    directions: wp.array[wp.vec3],
    copies: wp.array2d[float],
    depth: wp.array[float],
    image: wp.array[wp.vec2],
):
    i = wp.tid()
    normal = scene_normal(origin + depth[i] * directions[i], copies[i // GROUP])
    half_lambert = 0.5 + 0.5 * wp.dot(normal, wp.vec3(0.0, 0.8, 0.6))
    image[i] = wp.vec2(half_lambert * half_lambert, depth[i])


def prepare(args: list[np.ndarray], cotangent: np.ndarray) -> Callable[[], tuple[np.ndarray, list[np.ndarray]]]:
    """Return a function that runs one forward and backward pass."""
    with wp.ScopedDevice("cpu"):
        directions = wp.array(args[1].reshape(-1, 3), dtype=wp.vec3)
        shape = wp.array(args[2], requires_grad=True)
        count = len(directions)
        copies = wp.empty((-(-count // GROUP), len(shape)), requires_grad=True)
        last_step = wp.empty(count, dtype=int)
        depths = [wp.zeros(count, requires_grad=i > 0) for i in range(MAX_STEPS + 1)]
        image = wp.empty(count, dtype=wp.vec2, requires_grad=True)
        seed = wp.array(cotangent.reshape(-1, 2), dtype=wp.vec2)
    common = [wp.vec3(args[0]), directions, copies]

    def step() -> tuple[np.ndarray, list[np.ndarray]]:
        shape.grad.zero_()  # The backward pass itself clears the gradients of the arrays that were written.
        last_step.fill_(MAX_STEPS)
        with wp.Tape() as tape:
            wp.launch(replicate, copies.shape, [shape], [copies], device="cpu")
            for i in range(MAX_STEPS):
                wp.launch(advance, count, [i, *common, last_step, depths[i]], [depths[i + 1]], device="cpu")
            wp.launch(shade, count, [*common, depths[-1]], [image], device="cpu")
        tape.backward(grads={image: seed})
        return image.numpy().reshape(cotangent.shape), [shape.grad.numpy()]

    return step
