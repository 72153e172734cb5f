"""The operators and functions that expressions are made of: how each is spelled, and what it means.

Offsets such as 0.03 keep the zeros that variables start with away from kinks. Integers are small, and never negative.
"""

import cmath
import functools
import math
import operator

from . import dual
from .program import DOUBLE, FLOAT, HALF, HALVES, INT, LAMBDA, LONG, MAP, MATRIX, ROW, VECTOR

ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}


def elementwise(function):
    def apply(*operands):
        return list(map(apply, *operands)) if type(operands[0]) is list else function(*operands)

    return apply


def dot(a, b):
    return sum(map(operator.mul, a, b))


def cross(a, b):
    return [a[n - 2] * b[n - 1] - a[n - 1] * b[n - 2] for n in range(3)]


def length(v):
    """Of `v + 1.7`."""
    size = cmath.sqrt(sum((x + 1.7) * (x + 1.7) for x in v))
    if size.real < 0.1:
        raise dual.Fragile
    return size


def smoothstep(x, edge):
    t = dual.clamp((x + 1.3) / (3.1 + cmath.sin(edge)), 0, 1)
    return t * t * (3 - 2 * t)


def scale(by):
    return lambda x: by * x


def ripple(k, n):
    frequency, offset = k[n % 3], k[0]
    return lambda x: cmath.sin(frequency * x) + offset


def then(first, second):
    return lambda x: second(first(x))


def ramp(start, rise):
    start, rise = dual.store(start), dual.store(rise)  # or an array could grow without bound, and never be checked
    return [start + rise * (n / 64) for n in range(len(LONG.parts))]


def horner(coefficients, x):
    return functools.reduce(lambda total, term: total * cmath.cos(x) + term, coefficients, 0)


# On floats and on vectors.
ELEMENTWISE = {
    "sin({0})": cmath.sin,
    "cos({0})": cmath.cos,
    "(-{0})": operator.neg,
    "(0.5 * {0})": lambda x: 0.5 * x,
    "({0} + {1})": operator.add,
    "({0} - {1})": operator.sub,
    "({0} * {1})": operator.mul,
    "({0} * {1} + {2})": lambda a, b, c: a * b + c,
    "({0} / (2.0 + sin({1})))": lambda a, b: a / (2 + cmath.sin(b)),
}
INTRINSICS = {
    "tanh({0})": cmath.tanh,
    "atan({0})": cmath.atan,
    "exp(sin({0}))": lambda x: cmath.exp(cmath.sin(x)),
    "exp2(cos({0}))": lambda x: 2 ** cmath.cos(x),
    "log(1.5 + sin({0}))": lambda x: cmath.log(1.5 + cmath.sin(x)),
    "sqrt(1.0 + {0} * {0})": lambda x: cmath.sqrt(1 + x * x),
    "rsqrt(2.0 + cos({0}))": lambda x: 1 / cmath.sqrt(2 + cmath.cos(x)),
    "pow(1.5 + sin({0}), cos({1}))": lambda a, b: (1.5 + cmath.sin(a)) ** cmath.cos(b),
    "pow(1.5 + sin({0}), 3.0)": lambda x: (1.5 + cmath.sin(x)) ** 3,
    "atan2({0}, 2.0 + sin({1}))": lambda a, b: cmath.atan(a / (2 + cmath.sin(b))),
    "abs({0} + 0.03)": lambda x: dual.absolute(x + 0.03),
    "frac({0} + 0.37)": lambda x: x + 0.37 - dual.floor(x + 0.37),
    "min({0}, {1} + 0.03)": lambda a, b: dual.minimum(a, b + 0.03),
    "max({0}, {1} + 0.03)": lambda a, b: dual.maximum(a, b + 0.03),
    "saturate({0} + 0.03)": lambda x: dual.clamp(x + 0.03, 0, 1),
    "clamp({0}, cos({1}) - 1.43, 0.61)": lambda a, b: dual.clamp(a, cmath.cos(b) - 1.43, 0.61),
    "lerp({0}, {1}, {2})": lambda a, b, t: a + (b - a) * t,
    "select({0} < 0.13, {1}, {2})": lambda x, a, b: a if dual.less(x, 0.13) else b,
}

# Text that is infinite or a NaN for every `{1}`, with a slope that is infinite or a NaN too.
INFINITIES = [
    "exp(100.0 + sin({1}))",
    "((2.0 + sin({1})) / max(cos({1}) - 2.0, 0.0))",
    "(-log(abs(0.0 * {1})))",
    "pow(3.0 + cos({1}), 200.0)",
]
NANS = [
    "log(sin({1}) - 2.0)",
    "asin(2.5 + sin({1}))",
    "normalize(float3(max(sin({1}) - 2.0, 0.0))).x",  # A Vulkan driver may fold a product with a literal zero.
    "(exp(100.0 + sin({1})) - exp(99.0 + cos({1})))",
]
# Ways to give `{0}` that leave BAD unused, and others that absorb an infinity.
IGNORING = [
    "select(sin({1}) < 2.0, {0}, BAD)",
    "select(bool2(cos({1}) > 2.0, true), float2(BAD, 0.5), float2({0}, BAD)).x",
    "(float2({0}, BAD) * float2(1.0, {1})).x",
    "float3(BAD, {0}, BAD)[1 + int(sin({1}) > 2.0)]",
    "min({0}, BAD)",
    "max(-BAD, {0})",
]
ABSORBING = [
    "({0} + 1.0 / (1.0 + BAD))",
    "({0} + exp(-BAD))",
    "({0} * tanh(BAD))",
    "({0} * saturate(BAD))",
    "({0} + {0} / BAD)",
]
UNUSED = [way.replace("BAD", bad) for way in IGNORING for bad in INFINITIES + NANS]
UNUSED += [way.replace("BAD", bad) for way in ABSORBING for bad in INFINITIES * 2]
# Each has a side that is a NaN or has an infinite slope only where it is not chosen.
GUARDED = {
    "select({0} < 0.13, {1}, sqrt({0} - 0.03))": lambda a, b: b if dual.less(a, 0.13) else cmath.sqrt(a - 0.03),
    "select({0} < 0.13, {1}, log(max({0}, 0.0)))": lambda a, b: b if dual.less(a, 0.13) else cmath.log(a),
}

ON_DOUBLES = {
    "({0} + {1})": operator.add,
    "({0} * {1} - 0.25l)": lambda a, b: a * b - 0.25,
    "({0} / (2.0l + cos({1})))": lambda a, b: a / (2 + cmath.cos(b)),
    "sin({0})": cmath.sin,
    "sqrt(1.0l + {0} * {0})": lambda x: cmath.sqrt(1 + x * x),
    "tanh({0})": cmath.tanh,
}
# No product is added to anything, since a device may fuse the two, and round once.
ON_HALVES = {
    "({0} + {1})": lambda a, b: dual.rounded(a + b),
    "({0} - {1})": lambda a, b: dual.rounded(a - b),
    "max({0} * {1}, -3.0h)": lambda a, b: dual.maximum(dual.rounded(a * b), -3),
    "(-{0})": operator.neg,
    "sin({0})": lambda x: dual.to_half(cmath.sin(x)),
    "lerp({0}, {1}, 0.25h)": lambda a, b: dual.to_half(a + (b - a) / 4),
}


def on(kind, feature, table):
    for template, function in table.items():
        yield feature, kind, template, function, [kind] * sum(f"{{{n}}}" in template for n in range(3))


def on_floats_and_vectors(feature, table):
    yield from on(FLOAT, feature, table)
    yield from on(VECTOR, feature, {template: elementwise(function) for template, function in table.items()})


# The feature that allows it, if it needs one; its type, text and meaning; and the types of its operands.
OPERATIONS = [
    *on_floats_and_vectors(None, ELEMENTWISE),
    *on_floats_and_vectors("intrinsics", INTRINSICS),
    (None, FLOAT, "dot({0}, {1})", dot, [VECTOR, VECTOR]),
    (None, VECTOR, "float3({0}, {1}, {2})", lambda *parts: list(parts), [FLOAT] * 3),
    (None, VECTOR, "({0} * {1})", lambda v, s: [x * s for x in v], [VECTOR, FLOAT]),
    (None, VECTOR, "{0}.zxy", lambda v: [v[2], v[0], v[1]], [VECTOR]),
    (None, VECTOR, "{0}.yyx", lambda v: [v[1], v[1], v[0]], [VECTOR]),
    (None, MATRIX, "float2x3({0}, {1})", lambda *rows: list(rows), [VECTOR] * 2),
    (None, MATRIX, "({0} - 0.5 * {1})", elementwise(lambda a, b: a - 0.5 * b), [MATRIX] * 2),
    (None, INT, "(({0} + {1}) % 7)", lambda a, b: (a + b) % 7, [INT] * 2),
    (None, INT, "(({0} * {1}) % 7)", lambda a, b: a * b % 7, [INT] * 2),
    (None, INT, "abs({0} - {1})", lambda a, b: abs(a - b), [INT] * 2),
    (None, INT, "min({0} + 1, {1})", lambda a, b: min(a + 1, b), [INT] * 2),
    (None, INT, "max({0} - 2, 0)", lambda n: max(n - 2, 0), [INT]),
    (None, INT, "({0} >> 1)", lambda n: n >> 1, [INT]),
    (None, INT, "(({0} - 3) & 3)", lambda n: (n - 3) & 3, [INT]),
    (None, INT, "(({0} - 3) / 2 + 1)", lambda n: int((n - 3) / 2) + 1, [INT]),
    ("intrinsics", INT, "int(2.3 + 2.0 * sin({0}))", lambda x: dual.floor(2.3 + 2 * cmath.sin(x)), [FLOAT]),
    ("intrinsics", FLOAT, "smoothstep(-1.3, 1.8 + sin({1}), {0})", smoothstep, [FLOAT] * 2),
    ("intrinsics", FLOAT, "length({0} + 1.7)", length, [VECTOR]),
    ("intrinsics", FLOAT, "mul({0}, {1}).y", lambda m, v: dot(m[1], v), [MATRIX, VECTOR]),
    ("intrinsics", VECTOR, "normalize({0} + 1.7)", lambda v: [(x + 1.7) / length(v) for x in v], [VECTOR]),
    ("intrinsics", VECTOR, "cross({0}, {1})", cross, [VECTOR] * 2),
    (
        "intrinsics",
        VECTOR,
        "mul({0}.xy, {1})",
        lambda v, m: [dot(v, xy) for xy in zip(*m, strict=True)],
        [VECTOR, MATRIX],
    ),
    *on(FLOAT, "infinities", dict.fromkeys(UNUSED, lambda used, unused: used)),
    *[*on_floats_and_vectors("infinities", GUARDED)] * 4,
    *on(DOUBLE, "doubles", ON_DOUBLES),
    *[("doubles", DOUBLE, "double({0})", lambda x: x, [FLOAT])] * 3,
    *[("doubles", FLOAT, "float({0})", lambda x: x, [DOUBLE])] * 4,
    *on(HALF, "halves", ON_HALVES),
    *[("halves", HALF, "half({0})", dual.to_half, [FLOAT])] * 3,
    ("halves", HALF, "dot({0}, {1})", lambda a, b: dual.to_half(dot(a, b)), [HALVES] * 2),
    *[("halves", FLOAT, "float({0})", lambda x: x, [HALF])] * 4,
    ("halves", VECTOR, "float3(half3({0}))", elementwise(dual.to_half), [VECTOR]),
    *[("lambdas", FLOAT, "{0}({1})", lambda function, x: function(x), [LAMBDA, FLOAT])] * 5,
    *[("lambdas", FLOAT, "applied({0}, {1})", lambda function, x: function(function(x)), [LAMBDA, FLOAT])] * 2,
    *[("cuts", FLOAT, "detach({0})", lambda x: x.real, [FLOAT])] * 2,
    *[("cuts", FLOAT, "steep({0})", lambda x: dual.chain(x, 0.5 * x.real, math.cos(x.real)), [FLOAT])] * 2,
    *[("generics", FLOAT, "horner({0}, cos({1}))", horner, [kind, FLOAT]) for kind in (ROW, LONG)],
    (
        "generics",
        FLOAT,
        "twice(ripple({0}, {1}), {2})",
        lambda k, n, x: ripple(k, n)(ripple(k, n)(x)),
        [VECTOR, INT, FLOAT],
    ),
    *[("dispatch", FLOAT, "{0}.apply({1})", lambda map, x: map(x), [MAP, FLOAT])] * 3,
    ("dispatch", FLOAT, "twice({0}, {1})", lambda map, x: map(map(x)), [MAP, FLOAT]),
    ("dispatch", MAP, "scale({0})", scale, [FLOAT]),
    (
        "dispatch",
        MAP,
        "then(scale({0}), ripple({1}, {2}))",
        lambda by, k, n: then(scale(by), ripple(k, n)),
        [FLOAT, VECTOR, INT],
    ),
    (
        "dispatch",
        MAP,
        "choose({0}, {1}, {2})",
        lambda n, by, k: ripple(k, n) if n % 2 else scale(by),
        [INT, FLOAT, VECTOR],
    ),
]
