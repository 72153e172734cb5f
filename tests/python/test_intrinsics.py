"""The core library's maths: values against NumPy, and derivatives against float64 central differences."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest

import ombre

COUNT = 12


class Case(NamedTuple):
    """`expression` is over `a`, `b` and `c`, each drawn from its range."""

    expression: str
    reference: Callable
    ranges: tuple
    types: tuple = ()
    result: str = "float"
    #: A relative error that it has on every device, from a type narrower than float.
    rounding: float = 0

    @property
    def parameters(self):
        return list(zip(self.types or ["float"] * len(self.ranges), "abc", strict=False))


ANY = (-3.0, 3.0)
POSITIVE = (0.1, 4.0)
UNIT = (-0.9, 0.9)


def dot(a, b):
    return np.sum(a * b, axis=-1, keepdims=True)


def smoothstep(low, high, x):
    t = np.clip((x - low) / (high - low), 0, 1)
    return t * t * (3 - 2 * t)


def refract(incident, normal, ratio):
    ratio = ratio[:, None]
    square = 1 - ratio**2 * (1 - dot(normal, incident) ** 2)
    return np.where(square < 0, 0, ratio * incident - (ratio * dot(normal, incident) + np.sqrt(abs(square))) * normal)


def lit(light, half, exponent):
    specular = np.where((light < 0) | (half < 0), 0, abs(half) ** exponent)
    return np.stack([np.ones_like(light), np.maximum(light, 0), specular, np.ones_like(light)], axis=-1)


def dst(a, b):
    return np.stack([np.ones_like(a[:, 0]), a[:, 1] * b[:, 1], a[:, 2], b[:, 3]], axis=-1)


def elementwise(names, reference, *ranges):
    return [Case(f"{name}({', '.join('abc'[: len(ranges)])})", reference, ranges) for name in names.split()]


def shaped(expression, reference, result, *types):
    return Case(expression, reference, (ANY,) * len(types), types, result)


ELEMENTWISE = [
    *elementwise("abs fabs", np.abs, ANY),
    *elementwise("floor", np.floor, ANY),
    *elementwise("ceil", np.ceil, ANY),
    *elementwise("trunc", np.trunc, ANY),
    *elementwise("round rint", np.rint, ANY),
    *elementwise("frac fract", lambda a: a - np.floor(a), ANY),
    *elementwise("saturate", lambda a: np.clip(a, 0, 1), (-1, 2)),
    *elementwise("sqrt", np.sqrt, POSITIVE),
    *elementwise("rsqrt", lambda a: a**-0.5, POSITIVE),
    *elementwise("rcp", np.reciprocal, POSITIVE),
    *elementwise("exp", np.exp, ANY),
    *elementwise("exp2", np.exp2, ANY),
    *elementwise("exp10", lambda a: 10**a, ANY),
    *elementwise("log", np.log, POSITIVE),
    *elementwise("log2", np.log2, POSITIVE),
    *elementwise("log10", np.log10, POSITIVE),
    *elementwise("sin", np.sin, ANY),
    *elementwise("cos", np.cos, ANY),
    *elementwise("tan", np.tan, (-1.4, 1.4)),
    *elementwise("sinpi", lambda a: np.sin(np.pi * a), ANY),
    *elementwise("cospi", lambda a: np.cos(np.pi * a), ANY),
    *elementwise("tanpi", lambda a: np.tan(np.pi * a), (0.6, 1.4)),
    *elementwise("asin", np.arcsin, UNIT),
    *elementwise("acos", np.arccos, UNIT),
    *elementwise("atan", np.arctan, ANY),
    *elementwise("sinh", np.sinh, ANY),
    *elementwise("cosh", np.cosh, ANY),
    *elementwise("tanh", np.tanh, ANY),
    *elementwise("asinh", np.arcsinh, ANY),
    *elementwise("acosh", np.arccosh, (1.1, 5)),
    *elementwise("atanh", np.arctanh, UNIT),
    *elementwise("degrees", np.degrees, ANY),
    *elementwise("radians", np.radians, ANY),
    *elementwise("atan2", np.arctan2, ANY, ANY),
    *elementwise("pow", np.power, POSITIVE, ANY),
    *elementwise("powr", lambda a, b: abs(a) ** b, (-4, -0.1), ANY),
    *elementwise("ldexp", lambda a, b: a * 2**b, ANY, ANY),
    *elementwise("fmod", np.fmod, ANY, (-2, -0.5)),
    *elementwise("divide", np.divide, ANY, POSITIVE),
    *elementwise("copysign", np.copysign, ANY, ANY),
    *elementwise("min fmin", np.minimum, ANY, ANY),
    *elementwise("max fmax", np.maximum, ANY, ANY),
    *elementwise("fdim", lambda a, b: np.maximum(a - b, 0), ANY, ANY),
    *elementwise("step", lambda a, b: 1.0 * (b >= a), ANY, ANY),
    *elementwise("min3 fmin3", lambda *each: np.min(each, axis=0), ANY, ANY, ANY),
    *elementwise("max3 fmax3", lambda *each: np.max(each, axis=0), ANY, ANY, ANY),
    *elementwise("median3 fmedian3", lambda *each: np.median(each, axis=0), ANY, ANY, ANY),
    *elementwise("mad fma", lambda a, b, c: a * b + c, ANY, ANY, ANY),
    *elementwise("lerp", lambda a, b, c: a + (b - a) * c, ANY, ANY, ANY),
    *elementwise("clamp", np.clip, ANY, (-2, 0), (0, 2)),
    *elementwise("smoothstep", smoothstep, (-2, -0.5), (0.5, 2), ANY),
    Case("select(a < b, a * c, b)", lambda a, b, c: np.where(a < b, a * c, b), (ANY, ANY, ANY)),
    Case("viaSincos(a)", lambda a: np.sin(a) + 2 * np.cos(a), (ANY,)),
    Case("viaModf(a)", lambda a: np.modf(a)[0] + 2 * np.modf(a)[1], (ANY,)),
    Case("viaFrexp(a)", lambda a: np.frexp(a)[0] + 2 * np.frexp(a)[1], (ANY,)),
]

SHAPED = [
    shaped("dot(a, b)", lambda a, b: dot(a, b)[:, 0], "float", "float4", "float4"),
    shaped("dot(a, b)", np.multiply, "float", "float", "float"),
    shaped(
        "dot2add(half2(a), half2(b), c)", lambda a, b, c: dot(a, b)[:, 0] + c, "float", "float2", "float2", "float"
    )._replace(rounding=2e-3),
    shaped("mul(a, b)", np.multiply, "float", "float", "float"),
    shaped("mul(a, b)", lambda a, b: dot(a, b)[:, 0], "float", "float2", "float2"),
    shaped("mul(a, b)", lambda a, b: a[:, None] * b, "float3", "float", "float3"),
    shaped("mul(a, b)", lambda a, b: a * b[:, None], "float2", "float2", "float"),
    shaped("mul(a, b)", lambda a, b: a[:, None, None] * b, "float2x2", "float", "float2x2"),
    shaped("mul(a, b)", lambda a, b: a * b[:, None, None], "float2x3", "float2x3", "float"),
    shaped("mul(a, b)", lambda a, b: np.einsum("nr,nrc->nc", a, b), "float3", "float2", "float2x3"),
    shaped("mul(a, b)", lambda a, b: np.einsum("nrc,nc->nr", a, b), "float2", "float2x3", "float3"),
    shaped("mul(a, b)", np.matmul, "float2x4", "float2x3", "float3x4"),
    shaped("transpose(a)", lambda a: a.swapaxes(1, 2), "float3x2", "float2x3"),
    *(shaped("determinant(a)", np.linalg.det, "float", f"float{n}x{n}") for n in (2, 3, 4)),
    shaped("cross(a, b)", np.cross, "float3", "float3", "float3"),
    shaped("length(a)", np.abs, "float", "float"),
    shaped("length(a)", lambda a: np.linalg.norm(a, axis=1), "float", "float3"),
    shaped("distance(a, b)", lambda a, b: np.linalg.norm(a - b, axis=1), "float", "float2", "float2"),
    shaped("distance(a, b)", lambda a, b: abs(a - b), "float", "float", "float"),
    shaped("reflect(a, b)", lambda a, b: a - 2 * a * b * b, "float", "float", "float"),
    shaped("normalize(a)", lambda a: a / np.sqrt(dot(a, a)), "float3", "float3"),
    shaped("reflect(a, b)", lambda a, b: a - 2 * dot(a, b) * b, "float3", "float3", "float3"),
    Case("refract(a, b, c)", refract, (UNIT, UNIT, (0.5, 1.5)), ("float3", "float3", "float"), "float3"),
    shaped("faceforward(a, b, c)", lambda a, b, c: -a * np.sign(dot(b, c)), "float2", "float2", "float2", "float2"),
    shaped("dst(a, b)", dst, "float4", "float4", "float4"),
    shaped("lit(a, b, c)", lit, "float4", "float", "float", "float"),
    shaped("max(a, b)", lambda a, b: np.maximum(a, b[:, None]), "float3", "float3", "float"),
    shaped("sin(a)", np.sin, "float2x3", "float2x3"),
    shaped("lerp(a, b, 0.25)", lambda a, b: 0.75 * a + 0.25 * b, "float2x2", "float2x2", "float2x2"),
    shaped("clamp(a, -1, 2)", lambda a: np.clip(a, -1, 2), "float3x2", "float3x2"),
    shaped("select(a < b, a, b)", np.minimum, "float3", "float3", "float3"),
    shaped("viaIFloat(a, b)", lambda a, b: np.maximum(a * b, -a) / 2, "float3", "float3", "float3"),
]

HELPERS = """
[Differentiable] float viaSincos(float x) { float s, c; sincos(x, s, c); return s + 2 * c; }
[Differentiable] float viaModf(float x) { float whole; float part = modf(x, whole); return part + 2 * whole; }
[Differentiable] float viaFrexp(float x) { int power; float mantissa = frexp(x, power); return mantissa + 2 * power; }
[Differentiable] T viaIFloat<T : IFloat>(T a, T b) { return max(a * b, -a) / T(2); }
"""

CASES = ELEMENTWISE + SHAPED


def source_of(number, case):
    """The case as a function, and as its derivative along (1, 1, ...)."""
    parameters = ", ".join(f"{kind} {name}" for kind, name in case.parameters)
    pairs = ", ".join(f"diffPair({name}, {kind}(1))" for kind, name in case.parameters)
    return f"""
        [Differentiable] {case.result} f{number}({parameters}) {{ return {case.expression}; }}
        [Differentiable] {case.result} slope{number}({parameters}) {{ return fwd_diff(f{number})({pairs}).d; }}"""


@functools.cache
def library():
    source = HELPERS + "".join(source_of(number, case) for number, case in enumerate(CASES))
    return ombre.compile(source, device="interpreter")


def shape_of(kind):
    return tuple(int(size) for size in kind.removeprefix("float").split("x") if size)


def draw(random, kind, bounds):
    return random.uniform(*bounds, (COUNT, *shape_of(kind))).astype(np.float32)


def difference(function, arguments, direction, step=1e-5):
    def moved(sign):
        return function(*(x + sign * step * np.float64(d) for x, d in zip(arguments, direction, strict=True)))

    return (moved(1) - moved(-1)) / (2 * step)


def per_element(products):
    return products.reshape(COUNT, -1).sum(axis=1)


@pytest.mark.parametrize("number", range(len(CASES)), ids=[" ".join([case.expression, *case.types]) for case in CASES])
def test_value_and_derivatives(number):
    def assert_close(found, expected, tolerance):
        tolerance += case.rounding
        np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance * max(1, np.median(abs(expected))))

    case = CASES[number]
    random = np.random.default_rng(1)
    arguments = [draw(random, kind, bounds) for (kind, _), bounds in zip(case.parameters, case.ranges, strict=True)]
    tangents = [draw(random, kind, (-1, 1)) for kind, _ in case.parameters]
    cotangent = draw(random, case.result, (-1, 1))
    exact = [np.float64(x) for x in arguments]
    expected = difference(case.reference, exact, tangents)

    value, tangent = ombre.jvp(library()[f"f{number}"], arguments, tangents)
    assert_close(value, case.reference(*exact), 1e-5)
    assert_close(tangent, expected, 1e-4)

    gradients = ombre.vjp(library()[f"f{number}"], *arguments)[1](cotangent)
    found = sum(per_element(gradient * d) for gradient, d in zip(gradients, tangents, strict=True))
    assert_close(found, per_element(expected * cotangent), 1e-4)

    def slope(*point):
        return difference(case.reference, point, [1] * len(point))

    curvature = ombre.jvp(library()[f"slope{number}"], arguments, tangents)[1]
    assert_close(curvature, difference(slope, exact, tangents, step=1e-4), 1e-3)
