"""Values and slopes of the library's functions from the least to the greatest half, float and double, on every device.

The references work in long doubles, whose range is far wider, and take slopes by a complex step. The bounds are
those of docs/intrinsics.md. All functions share one kernel, so that few are compiled.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest
from gpu_tools import use_device

import ombre

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(np.finfo(np.longdouble).nmant < 63, reason="a long double is only a double here"),
]

TYPES = {"half": np.float16, "float": np.float32, "double": np.float64}
BOUNDS = {"half": 1e-3, "float": 1e-6, "double": 2e-15}
COUNT = 400
INPUTS = 9
PI = 4 * np.arctan(np.longdouble(1))


class Case(NamedTuple):
    """`expression` is over scalars `a`, `b`, `c`, or vectors `u`, `v`, `w`. `reference` takes those in it."""

    expression: str
    reference: Callable
    #: Makes the arguments from numbers of any size, where most of those would be outside the function's domain.
    arrange: Callable = lambda x, random: x
    #: Whether the bound also covers a change of that size in the arguments.
    is_sensitive: bool = False


def sinpi(a):
    whole = np.rint(a.real)
    return np.sin(PI * (a - whole)) * (1 - 2 * (whole % 2))


def cospi(a):
    return sinpi(0.5 - np.abs(a.real - 2 * np.rint(a.real / 2))) - 1j * a.imag * PI * sinpi(a.real)


def fmod(a, b):
    rest = np.fmod(a.real, b.real)
    return rest + 1j * (a.imag - b.imag * np.rint((a.real - rest) / b.real))


def atan2(a, b):
    return np.arctan2(a.real, b.real) + 1j * (a.imag * b.real - b.imag * a.real) / (a.real**2 + b.real**2)


def power(a, b):
    value = a.real**b.real
    return value + 1j * value * (a.imag * b.real / a.real + b.imag * np.log(np.where(a.real > 0, a.real, 1)))


def smoothstep(a, b, c):
    t, rest = (c - a) / (b - a), (b - c) / (b - a)
    inside = np.where(t.real < 0.5, t * t * (3 - 2 * t), 1 - rest * rest * (3 - 2 * rest))
    return np.where(t.real < 0, 0, np.where(rest.real < 0, 1, inside))


def dot(u, v):
    return np.sum(u * v, axis=0)


def length(u):
    return np.sqrt(dot(u, u))


def refract(u, v, c):
    square = 1 - c * c * (1 - dot(u, v) ** 2)
    return np.where(square.real < 0, 0, c * u[0] - (c * dot(u, v) + np.sqrt(square)) * v[0])


def stepwise(function):
    return lambda *each: function(*(x.real for x in each)) + 0j


def positive(x, random):
    return np.abs(x)


def within_one(x, random):
    return np.where(np.abs(x) < 1, x, np.sign(x) * (1 - 1 / np.abs(x) ** 0.05))


def above_one(x, random):
    return np.where(np.abs(x) > 1, np.abs(x), 1.001 + np.abs(x) ** 0.05).clip(1.001)


def with_logarithms(x, random):
    """Half of the numbers become those whose exponentials have every size."""
    return np.where(random.random(x.shape) < 0.5, x, np.log(np.abs(x)) * random.uniform(-1.5, 1.5, x.shape))


def for_powers(x, random):
    whole = random.random(x[0].shape) < 0.3
    base = np.where(random.random(x[0].shape) < 0.5, x[0], x[2] ** 0 * random.uniform(-3, 3, x[0].shape))
    exponent = np.log(np.abs(x[1])) / np.log(np.abs(base))
    return np.array([np.where(whole, base, np.abs(base)), np.where(whole, np.rint(exponent), exponent), *x[2:]])


def for_ldexp(x, random):
    exponent = np.log2(np.abs(x[1] / x[0]))
    return np.array([x[0], np.where(random.random(x[0].shape) < 0.5, np.rint(exponent), exponent), *x[2:]])


def alike(x, random):
    """Half of the points have numbers of one size."""
    return np.where(random.random(x[0].shape) < 0.5, x, x[0] * random.uniform(-1, 1, x.shape))


def for_blends(x, random):
    weight = np.where(random.random(x[0].shape) < 0.2, random.integers(0, 2, x[0].shape), random.random(x[0].shape))
    return np.array([*alike(x, random)[:2], weight, *x[3:]])


def unit(x):
    return x / length(x)


def for_reflection(x, random):
    return np.array([*alike(x, random)[:3], *unit(random.normal(size=x[:3].shape)), *x[6:]])


def for_refraction(x, random):
    normal = unit(random.normal(size=x[:3].shape))
    incident = unit(normal + random.normal(size=x[:3].shape) * 0.5 ** random.integers(0, 10, x[0].shape))
    return np.array([*incident, *normal, *2 ** random.uniform(-9, 9, x[:3].shape)])


def for_facing(x, random):
    """The components of each vector share a sign, so that rounding cannot change that of a dot product."""
    return x[[0, 3, 6]].repeat(3, axis=0) * random.uniform(0.6, 1, x.shape)


def roots(degree):
    """Products of this many numbers reach the type's limits. Those of halves go past them, since they may cancel."""

    def arrange(x, random):
        reach = 0.8 if np.abs(x).max() < 1e5 else 0.98 / degree
        return np.sign(x) * np.abs(alike(x, random)) ** reach

    return arrange


CASES = [
    *(Case(f"{name}(a)", stepwise(getattr(np, name))) for name in ("floor", "ceil", "trunc", "rint")),
    Case("frac(a)", lambda a: a - np.floor(a.real)),
    Case("fmod(a, b)", fmod, alike),
    Case("divide(a, b)", lambda a, b: a / b, roots(3)),
    Case("mad(a, b, c)", lambda a, b, c: a * b + c, roots(2), True),
    Case("fma(a, b, c)", lambda a, b, c: a * b + c, roots(2), True),
    Case("lerp(a, b, c)", lambda a, b, c: a * (1 - c) + b * c, for_blends, True),
    Case("smoothstep(a, b, c)", smoothstep, alike, True),
    Case("ldexp(a, b)", lambda a, b: a * np.exp(b * np.log(np.longdouble(2))), for_ldexp),
    Case("mantissa(a)", lambda a: a * np.ldexp(np.longdouble(1), -np.frexp(a.real)[1])),
    Case("exponent(a)", stepwise(lambda a: np.frexp(a)[1])),
    Case("sqrt(a)", np.sqrt, positive),
    Case("rsqrt(a)", lambda a: 1 / np.sqrt(a), positive),
    Case("rcp(a)", lambda a: 1 / a),
    Case("exp(a)", np.exp, with_logarithms, True),
    Case("exp2(a)", lambda a: power(2 + 0 * a, a), with_logarithms),
    Case("exp10(a)", lambda a: power(10 + 0 * a, a), with_logarithms, True),
    Case("pow(a, b)", power, for_powers, True),
    *(Case(f"{name}(a)", getattr(np, name), positive) for name in ("log", "log2", "log10")),
    *(Case(f"{name}(a)", getattr(np, name)) for name in ("sin", "cos", "tan")),
    Case("sinpi(a)", lambda a: sinpi(a.real) + 1j * a.imag * PI * cospi(a.real)),
    Case("cospi(a)", cospi),
    Case("tanpi(a)", lambda a: sinpi(a.real) / cospi(a.real).real + 1j * a.imag * PI / cospi(a.real).real ** 2),
    Case("asin(a)", np.arcsin, within_one),
    Case("acos(a)", np.arccos, within_one),
    Case("atan(a)", np.arctan),
    Case("atan2(a, b)", atan2, alike),
    Case("degrees(a)", lambda a: a * 180 / PI),
    Case("radians(a)", lambda a: a * PI / 180),
    *(Case(f"{name}(a)", getattr(np, name), with_logarithms, True) for name in ("sinh", "cosh", "tanh")),
    Case("asinh(a)", np.arcsinh),
    Case("acosh(a)", np.arccosh, above_one),
    Case("atanh(a)", np.arctanh, within_one),
    Case("length(u)", length, alike),
    Case("length(vector<T, 4>(u, v.x))", lambda u, v: length(np.array([*u, v[0]])), alike),
    Case("distance(u, v)", lambda u, v: length(u - v), alike),
    Case("normalize(u).x", lambda u: unit(u)[0], alike),
    Case("reflect(u, v).x", lambda u, v: u[0] - 2 * dot(u, v) * v[0], for_reflection, True),
    Case("refract(u, v, w.x).x", lambda u, v, w: refract(u, v, w[0]), for_refraction, True),
    Case(
        "faceforward(u, v, w).x",
        lambda u, v, w: np.where(dot(v, w).real < 0, u[0], -u[0]),
        for_facing,
    ),
    Case("dot(u, v)", dot, roots(2), True),
    Case("mul(u, matrix<T, 3, 2>(v.x, 0, v.y, 0, v.z, 0)).x", dot, roots(2), True),
    Case("cross(u, v).x", lambda u, v: u[1] * v[2] - u[2] * v[1], roots(2), True),
    Case("determinant(matrix<T, 3, 3>(u, v, w))", lambda u, v, w: dot(u, np.cross(v, w, axis=0)), roots(3), True),
]
ROWS = {"a": 0, "b": 1, "c": 2, "u": slice(0, 3), "v": slice(3, 6), "w": slice(6, 9)}


def source(kind, cases):
    return f"""typedef {kind} T;
[Differentiable] T mantissa(T x) {{ int e; return frexp(x, e); }}
[Differentiable] T exponent(T x) {{ T e; frexp(x, e); return e; }}
[Differentiable] T every(int which, T x[{INPUTS}])
{{
    T a = x[0], b = x[1], c = x[2];
    vector<T, 3> u = {{ a, b, c }}, v = {{ x[3], x[4], x[5] }}, w = {{ x[6], x[7], x[8] }};
    switch (which) {{ {" ".join(f"case {at}: return {case.expression};" for at, case in enumerate(cases))} }}
    return 0;
}}"""


def names_in(case):
    return sorted(set(re.findall(r"\b[abcuvw]\b", case.expression)))


def input_count(case):
    return int(np.max(np.arange(INPUTS)[ROWS[names_in(case)[-1]]])) + 1


def draw(case, dtype, count, random):
    """A row for each input. The points have any size, or one near 1, or one near the type's limits."""
    info, shape = np.finfo(dtype), (INPUTS, count)
    least, greatest = info.minexp - info.nmant, info.maxexp
    spans = np.array(
        [(least, greatest), (least, greatest), (-4, 24), (least, info.minexp + 2), (greatest - 2, greatest)]
    )
    low, high = spans[random.integers(0, len(spans), count)].T
    x = random.choice([-1, 1], shape) * 2 ** np.longdouble(random.uniform(low, np.minimum(high, greatest), shape))
    x = np.clip(case.arrange(x, random), -info.max, info.max).astype(dtype)
    return np.where(x == 0, dtype(1), x) if "lerp" not in case.expression else x


def exact(case, x):
    """The value, then the slope in each input."""
    steps = np.minimum(np.abs(x) + (x == 0), 1) * np.longdouble("1e-900")
    rows = []
    for axis in range(input_count(case)):
        moved = x + 1j * steps * (np.arange(INPUTS) == axis)[:, None]
        found = case.reference(*(moved[ROWS[name]] for name in names_in(case)))
        rows += [found.real] * (axis == 0) + [found.imag / steps[axis]]
    return np.array(rows)


def allowance(case, x, expected, relative, info):
    floor = np.longdouble(info.smallest_subnormal)
    allowed = relative * np.abs(expected) + floor
    if "u" in names_in(case):
        allowed[1:] += relative * np.abs(expected[1:]).max(0)
    if "length" in case.expression or "distance" in case.expression:
        allowed[1:] += 2 * floor / expected[0]
    if "normalize" in case.expression:
        allowed[0] += relative * info.smallest_normal**0.5
        allowed[1:] += np.where(length(x[:3]) * info.max > 1, relative / length(x[:3]), np.inf)
    for axis in np.eye(INPUTS)[: input_count(case) * case.is_sensitive, :, None]:
        changes = [np.abs(exact(case, x + sign * axis * (relative * np.abs(x) + floor)) - expected) for sign in (-1, 1)]
        allowed += np.nan_to_num(np.maximum(*changes), posinf=np.inf)
    return allowed


def run(every, cases, points, has_forward):
    """For each case, from each mode: the values, then the slopes in each input."""
    which = np.repeat(np.arange(len(cases), dtype=np.int32), [x.shape[1] for x in points])
    values, pullback = ombre.vjp(every, which, np.hstack(points).T)
    reverse = np.split(np.vstack([values, pullback(1.0)[1].T]), np.flatnonzero(np.diff(which)) + 1, axis=1)
    for at, (case, x) in enumerate(zip(cases, points, strict=True)):
        modes = {"reverse": reverse[at][: 1 + input_count(case)]}
        if has_forward:
            axes = np.eye(INPUTS, dtype=x.dtype)[: input_count(case), None].repeat(x.shape[1], 1)
            arguments = np.full(axes.shape[:2], at, np.int32), x.T + 0 * axes
            values, tangents = ombre.jvp(every, arguments, (None, axes))
            modes["forward"] = np.vstack([values[0], tangents])
        yield modes


def faults_of(case, x, modes, relative, may_flush):
    info, x = np.finfo(x.dtype), np.longdouble(x)
    expected = exact(case, x)
    allowed = allowance(case, x, expected, relative, info)
    if info.bits > 16:
        allowed[0 if may_flush or case.is_sensitive else 1 :] += 8 * np.longdouble(info.smallest_normal)
    # Beside a number that does not fit, slopes may be anything.
    fits = (np.abs(expected[1:]) + allowed[1:] <= info.max / (1 + 3 * case.is_sensitive)).all(0) & (
        np.abs(expected[0]) <= info.max
    )
    is_checked = np.vstack([np.abs(expected[0]) + allowed[0] <= info.max, *[fits] * (len(expected) - 1)])
    if may_flush and info.bits > 16:
        is_checked &= ((np.abs(x) >= info.smallest_normal) | (x == 0))[: input_count(case)].all(0)
        is_checked[1:] &= (np.abs(expected[0]) >= 4 * info.smallest_normal) | (expected[0] == 0)
    assert is_checked.mean() > 0.05, case.expression
    for mode, found in modes.items():
        excess = np.where(is_checked, np.nan_to_num(np.abs(found - expected) / allowed, nan=np.inf), 0)
        excess[0, (np.abs(expected[0]) - allowed[0] > info.max * np.longdouble(1.001)) & np.isfinite(found[0])] = np.inf
        row, worst = np.unravel_index(excess.argmax(), excess.shape)
        if excess[row, worst] > 1:
            place = f"{case.expression} at {np.float64(x[: input_count(case), worst])}, {mode}, row {row}"
            yield f"{place}: {found[row, worst]}, not {float(expected[row, worst])} ({np.sum(excess > 1)} such)"


def sweep(kind, device, cases, count=COUNT, has_forward=False):
    random = np.random.default_rng(0)
    with np.errstate(all="ignore"):
        points = [draw(case, TYPES[kind], count, random) for case in cases]
        found = run(ombre.compile(source(kind, cases), device).every, cases, points, has_forward)
        return [
            fault
            for case, x, modes in zip(cases, points, found, strict=True)
            for fault in faults_of(case, x, modes, BOUNDS[kind], may_flush=device == "vulkan")
        ]


#: The CPU and CUDA leave doubles to their own libraries, and CUDA floats too.
RUNS = [(way, kind) for way in ("interpreter", "vulkan") for kind in TYPES]
RUNS += [("cpu", "half"), ("cpu", "float"), ("cuda", "half")]


@pytest.mark.parametrize("way, kind", RUNS)
def test_functions_over_the_range_of_their_type(way, kind, monkeypatch):
    device = way if way in ("interpreter", "cpu") else use_device(way, monkeypatch)
    faults = sweep(kind, device, CASES, has_forward=way == "interpreter")
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("way", ["vulkan", "hlsl"])
def test_division_by_a_constant_zero(way, monkeypatch):
    f = ombre.compile("float3 f(float3 x) { return x / float3(0, -0.0, 2); }", use_device(way, monkeypatch)).f
    np.testing.assert_equal(f([[1, 1, 1], [-2, 0, 4]]), [[np.inf, -np.inf, 0.5], [-np.inf, np.nan, 2]])


def test_hlsl(monkeypatch):
    """Of the functions of doubles, glslang compiles only those that need no 64-bit integers."""
    device = use_device("hlsl", monkeypatch)
    of_doubles = [case for case in CASES if re.match("floor|ceil|trunc|rint|r?sqrt|length|normalize", case.expression)]
    faults = sweep("float", device, CASES) + sweep("double", device, of_doubles)
    assert not faults, "\n".join(faults)
