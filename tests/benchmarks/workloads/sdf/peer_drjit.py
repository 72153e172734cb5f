"""Sphere tracing in Dr.Jit. The normal is analytic, because Dr.Jit has no second derivatives.

Reverse mode is not implemented for a symbolic loop of this kind, so the steps are masked and unrolled
into one frozen kernel. That measured faster than evaluating them and dropping the rays that have landed.
"""

from collections.abc import Callable

import drjit as dr
import numpy as np
from drjit.llvm.ad import Array2f, Array3f, Bool, Float, UInt32

MAX_STEPS = 64
HIT_DISTANCE = 1e-4

Field = tuple[Float, Array3f]  # A distance and its spatial gradient; the march never evaluates the latter.


def _sphere(p: Array3f, s: list[Float]) -> Field:
    q = p - Array3f(s[0:3])
    length = dr.norm(q)
    return length - s[3], q / length


def _box(p: Array3f, s: list[Float]) -> Field:
    q = p - Array3f(s[0:3])
    outside = dr.maximum(abs(q) - Array3f(s[3:6]), 0)
    length = dr.sqrt(dr.norm(outside * outside))
    return length - s[6], (outside / length) ** 3 * dr.select(q < 0, -1.0, 1.0)


def _torus(p: Array3f, s: list[Float]) -> Field:
    q = p - Array3f(s[0:3])
    shrink = 1 - s[3] / dr.norm(q.xy)
    offset = Array3f(q.x * shrink, q.y * shrink, q.z)
    length = dr.norm(offset)
    return length - s[4], offset / length


def _unite(first: Field, second: Field, blend: Float) -> Field:
    (a, a_gradient), (b, b_gradient) = first, second
    root = dr.norm(Array2f(a - b, blend))
    return 0.5 * (a + b - root), dr.lerp(a_gradient, b_gradient, 0.5 + 0.5 * (a - b) / root)


def _scene(p: Array3f, s: list[Float]) -> Field:
    spheres = _unite(_sphere(p, s[0:4]), _sphere(p, s[4:8]), s[28])
    boxes = _unite(_box(p, s[8:15]), _box(p, s[15:22]), s[28])
    rest = _unite(_torus(p, s[22:27]), (p.y - s[27], Array3f(0, 1, 0)), s[28])
    return _unite(_unite(spheres, boxes, s[28]), rest, s[28])


def _render(origin: Array3f, direction: Array3f, s: list[Float]) -> Array2f:
    depth, active = Float(0), Bool(True)
    for _ in range(MAX_STEPS):
        clearance, _ = _scene(dr.fma(direction, depth, origin), s)
        depth = depth + dr.select(active, clearance, 0)
        active = active & (clearance >= HIT_DISTANCE)
    normal = dr.normalize(_scene(dr.fma(direction, depth, origin), s)[1])
    return Array2f(dr.square(0.5 + 0.5 * dr.dot(normal, Array3f(0, 0.8, 0.6))), depth)


def _value_and_gradient(origin: Array3f, direction: Array3f, shape: Float, cotangent: Array2f) -> tuple[Float, Float]:
    shape = Float(shape)
    dr.enable_grad(shape)
    # A copy of each parameter in every ray sums its gradient across the rays once, not at each use.
    copies = [dr.gather(Float, shape, dr.full(UInt32, i, dr.width(direction))) for i in range(len(shape))]
    value = _render(origin, direction, copies)
    dr.set_grad(value, cotangent)
    dr.enqueue(dr.ADMode.Backward, value)
    dr.traverse(dr.ADMode.Backward)
    return dr.ravel(dr.detach(value)), dr.grad(shape)


def prepare(args: list[np.ndarray], cotangent: np.ndarray) -> Callable[[], tuple[np.ndarray, list[np.ndarray]]]:
    """Return a function that runs one forward and backward pass."""
    origin, direction = (Array3f(a.reshape(-1, 3).T.copy()) for a in args[:2])
    shape, seed = Float(args[2]), Array2f(cotangent.reshape(-1, 2).T.copy())
    frozen = dr.freeze(_value_and_gradient)

    def step() -> tuple[np.ndarray, list[np.ndarray]]:
        value, gradient = frozen(origin, direction, shape, seed)
        dr.eval(value, gradient)
        return value.numpy().reshape(cotangent.shape), [gradient.numpy()]

    return step
