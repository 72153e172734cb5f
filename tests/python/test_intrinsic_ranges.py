"""Every differentiable function's value and slopes, over its range and at its edges, on every device.

The bounds are those of docs/intrinsics.md. Each kind of function shares one kernel, so that few are compiled.
"""

import functools
import math
import re
from pathlib import Path

import numpy as np
import pytest
from gpu_tools import use_device
from test_intrinsics import ELEMENTWISE, HELPERS, SHAPED, shape_of

import ombre

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
COUNT = 60
INF = float("inf")
NAN = float("nan")
#: For each way to run, the relative and the absolute bound.
BOUNDS = {"interpreter": (1e-6, 0), "cpu": (1e-6, 0), "cuda": (1e-6, 0), "vulkan": (1e-6, 0)}


def magnitudes(least, greatest, signs=(-1, 1), offset=0):
    """Draws sizes that are spread evenly over the orders of magnitude."""
    return lambda random: (
        offset + random.choice(signs, COUNT) * np.exp(random.uniform(*np.log([least, greatest]), COUNT))
    )


HUGE, POSITIVE = magnitudes(1e-15, 1e15), magnitudes(1e-15, 1e15, [1])
WIDE = {
    "abs fabs saturate rcp atan asinh degrees radians viaFrexp": [HUGE],
    "sqrt rsqrt log log2 log10": [POSITIVE],
    "floor ceil trunc round rint frac fract viaModf sinpi cospi": [magnitudes(1e-15, 100)],
    "exp sinh cosh tanh": [magnitudes(1e-15, 80)],
    "exp2": [magnitudes(1e-15, 120)],
    "exp10": [magnitudes(1e-15, 35)],
    "sin cos tan viaSincos": [magnitudes(1e-15, 1000)],
    "asin acos atanh": [magnitudes(1e-15, 0.9999)],
    "acosh": [magnitudes(1e-4, 1e15, [1], offset=1)],
    "atan2 copysign min fmin max fmax fdim step": [HUGE, HUGE],
    "divide": [magnitudes(1e-10, 1e10), magnitudes(1e-10, 1e10)],
    "pow powr": [magnitudes(1e-3, 1e3, [1]), magnitudes(1e-3, 10)],
    "ldexp": [magnitudes(1e-10, 1e10), magnitudes(1e-3, 60)],
    "fmod": [magnitudes(1e-3, 10), magnitudes(0.1, 1e3)],
}
WIDE = {name: draws for names, draws in WIDE.items() for name in names.split()}

SOURCE = f"""{HELPERS}
[Differentiable] float every(int which, float a, float b, float c)
{{
    switch (which) {{ {" ".join(f"case {at}: return {case.expression};" for at, case in enumerate(ELEMENTWISE))} }}
    return 0;
}}"""


def points_of(case, random):
    """Rows of three arguments: in the case's ordinary range, then in its whole one."""
    ordinary = [random.uniform(*bounds, COUNT) for bounds in case.ranges]
    wide = [draw(random) for draw in WIDE.get(case.expression.partition("(")[0], [])] or ordinary
    return np.float32([*np.concatenate([ordinary, wide], axis=1), *np.ones((3 - len(ordinary), 2 * COUNT))])


def exact(case, points):
    """The value, then the slope in each argument; and how much of each may be rounding."""
    points = np.longdouble(points[: len(case.ranges)])
    rows, noise = [case.reference(*points)], [0 * points[0]]
    for moved in np.eye(len(points), dtype=points.dtype)[:, :, None] * 1e-8:
        step = np.sum(moved * points, axis=0)
        rows.append((case.reference(*points * (1 + moved)) - case.reference(*points * (1 - moved))) / (2 * step))
        noise.append(np.abs(rows[0] / step) * 4 * np.finfo(points.dtype).eps)
    return np.array(rows), np.array(noise)


@pytest.fixture(scope="module", params=BOUNDS)
def device(request):
    with pytest.MonkeyPatch.context() as patch:
        yield request.param if request.param in ("interpreter", "cpu") else use_device(request.param, patch)


@functools.cache
def load(source, device):
    return ombre.compile(source, device)


def test_elementwise_functions_over_the_range(device):
    every = load(SOURCE, device).every
    relative, absolute = BOUNDS[device]
    random, faults = np.random.default_rng(0), []
    points = [points_of(case, random) for case in ELEMENTWISE]
    args = (np.arange(len(points), dtype=np.int32)[:, None].repeat(2 * COUNT, 1), *np.stack(points, axis=1))
    values, pullback = ombre.vjp(every, *args)
    reverse = np.array([values, *pullback(1.0)[1:]])
    along_each_axis = [np.broadcast_to(axis[:, None, None], (3, *values.shape)) for axis in np.eye(3)]
    forward = np.array([values, *ombre.jvp(every, [np.stack([x] * 3) for x in args], (None, *along_each_axis))[1]])
    for at, case in enumerate(ELEMENTWISE):
        expected, noise = exact(case, points[at])
        allowed = relative * np.abs(expected) + absolute + noise
        for moved in np.eye(3)[:, :, None] * relative:
            allowed += np.abs(exact(case, points[at] * (1 + moved))[0] - expected)
        for found in (reverse, forward):
            excess = np.nan_to_num(np.abs(found[: len(expected), at] - expected) / (allowed + 1e-37), nan=np.inf)
            row, worst = np.unravel_index(excess.argmax(), excess.shape)
            if excess[row, worst] > 1:
                place = f"{case.expression} at {points[at][:, worst]}, row {row}"
                faults.append(f"{place}: {found[row, at, worst]}, not {expected[row, worst]:.8}")
    assert not faults, "\n".join(dict.fromkeys(faults))


#: An expression, its arguments, its value and its slopes.
EDGES = [
    ("abs(a)", [0], 0, [0]),
    ("sqrt(a)", [0], 0, [0.5 / 1e-7**0.5]),
    ("sqrt(a)", [1e-12], 1e-6, [5e5]),
    ("rsqrt(a)", [0], INF, [-INF]),
    ("rcp(a)", [0], INF, [-1e7]),
    ("rcp(a)", [1e-5], 1e5, [-1e10]),
    ("log(a)", [0], -INF, [INF]),
    ("asin(a)", [1], np.pi / 2, [INF]),
    ("asinh(a)", [1e-10], 1e-10, [1]),
    ("asinh(a)", [-1e15], np.arcsinh(-1e15), [1e-15]),
    ("acosh(a)", [1], 0, [INF]),
    ("atanh(a)", [-1e-10], -1e-10, [1]),
    ("asinh(a)", [-INF], -INF, [0]),
    ("atan(a)", [INF], np.pi / 2, [0]),
    ("atan2(a, b)", [1, -INF], np.pi, [0, 0]),
    ("tanh(a)", [-INF], -1, [0]),
    ("sinpi(a)", [3], 0, [-np.pi]),
    ("cospi(a)", [-1.5], 0, [-np.pi]),
    ("ldexp(a, b)", [0, 1000], 0, [INF, 0]),
    ("ldexp(a, b)", [1, -INF], 0, [0, 0]),
    ("lerp(a, b, c)", [1e20, 1, 1], 1, [0, 1, -1e20]),
    ("pow(a, b)", [-1, 1e10], 1, [-1e10, 0]),
    ("frac(a)", [-2], 0, [1]),
    ("viaFrexp(a)", [8], 8.5, [1 / 16]),
    ("viaFrexp(a)", [2.0**127], 256.5, [2.0**-128]),
    ("saturate(a)", [0], 0, [1]),
    ("saturate(a)", [1], 1, [1]),
    ("clamp(a, b, c)", [1, 1, 2], 1, [1, 0, 0]),
    ("min(a, b)", [2, 2], 2, [0.5, 0.5]),
    ("max(a, b)", [2, 2], 2, [0.5, 0.5]),
    ("max(a, b)", [NAN, 2], 2, [0, 1]),
    ("copysign(a, b)", [3, -0.0], -3, [0, 0]),
    ("pow(a, b)", [0, 0], 1, [0, 0]),
    ("pow(a, b)", [0, 0.5], 0, [0, 0]),
    ("pow(a, b)", [0, 1], 0, [1, 0]),
    ("pow(a, b)", [0, 2], 0, [0, 0]),
    ("pow(a, b)", [0, -1], INF, [0, 0]),
    ("pow(a, b)", [-2, 3], -8, [12, 0]),
    ("pow(a, b)", [1e-30, 2], 0, [2e-30, 0]),
    ("fmod(a, b)", [-7, 2], -1, [1, 3]),
    ("smoothstep(a, b, c)", [1, 1, 2], 1, [0, 0, 0]),
]


def test_kinks_and_poles_of_elementwise_functions(device):
    expressions = [case.expression for case in ELEMENTWISE]
    which = np.int32([expressions.index(expression) for expression, *_ in EDGES])
    points = np.float32([[*point, 1, 1][:3] for _, point, *_ in EDGES])
    values, pullback = ombre.vjp(load(SOURCE, device).every, which, *points.T)
    found = np.transpose([values, *pullback(1.0)[1:]])
    faults = [
        f"{expression} at {point}: {row}"
        for (expression, point, value, slopes), row in zip(EDGES, found, strict=True)
        if not np.allclose(row[: 1 + len(slopes)], [value, *slopes], *BOUNDS[device])
    ]
    assert not faults, "\n".join(faults)


# Functions of vectors and matrices. The numbers of all of a case's arguments lie in a row, and so do its result's.

SHAPED_COUNT = 12
MOST_INPUTS, MOST_OUTPUTS = 18, 8
#: How far an argument's size may be from 1, for the functions that have no natural scale.
SPANS = dict.fromkeys(
    ["dot", "mul", "cross", "transpose", "length", "distance", "normalize", "faceforward", "dst"], 1e15
)
SPANS |= {"determinant": 1e8, "reflect": 1e8}


def sizes_of(case):
    return [math.prod(shape_of(kind)) for kind in case.types]


def arm_for(case):
    numbers = (f"x[{at}]" for at in range(MOST_INPUTS))
    code = [
        f"{kind} {name} = {kind}({', '.join(next(numbers) for _ in range(size))});"
        for (kind, name), size in zip(case.parameters, sizes_of(case), strict=True)
    ]
    code.append(f"{case.result} r = {case.expression};")
    for at, index in enumerate(np.ndindex(shape_of(case.result))):
        code.append(f"y[{at}] = r{''.join(f'[{each}]' for each in index)};")
    return " ".join(code)


SHAPED_SOURCE = f"""{HELPERS}
[Differentiable] Array<float, {MOST_OUTPUTS}> every(int which, float x[{MOST_INPUTS}])
{{
    float y[{MOST_OUTPUTS}] = {{}};
    switch (which) {{ {" ".join(f"case {at}: {{ {arm_for(case)} break; }}" for at, case in enumerate(SHAPED))} }}
    return y;
}}"""


def padded(rows, width):
    return np.float32(np.pad(rows, [(0, 0), (0, width - np.shape(rows)[1])]))


def jacobians(device, numbers, points):
    """For each case, at its rows of points: the values, and the slopes by input and by output from each mode."""
    every = load(SHAPED_SOURCE, device).every
    sizes = [(sum(sizes_of(SHAPED[at])), math.prod(shape_of(SHAPED[at].result))) for at in numbers]
    # Each point comes once for each axis of a tangent or of a cotangent.
    axes = [np.tile(np.arange(max(size)), len(rows)) for size, rows in zip(sizes, points, strict=True)]
    which = np.repeat(np.int32(numbers), list(map(len, axes)))
    x = np.concatenate(
        [padded(rows, MOST_INPUTS).repeat(max(size), 0) for size, rows in zip(sizes, points, strict=True)]
    )
    seeds = np.eye(MOST_INPUTS, dtype=np.float32)[np.concatenate(axes)]
    values, tangents = ombre.jvp(every, (which, x), (None, seeds))
    gradients = ombre.vjp(every, which, x)[1](seeds[:, :MOST_OUTPUTS])[1]
    ends = np.cumsum(list(map(len, axes)))[:-1]
    for (inputs, outputs), *found in zip(
        sizes, *(np.split(each, ends) for each in (values, tangents, gradients)), strict=True
    ):
        value, forward, reverse = (each.reshape(-1, max(inputs, outputs), each.shape[1]) for each in found)
        yield value[:, 0, :outputs], forward[:, :inputs, :outputs], reverse[:, :outputs, :inputs].swapaxes(1, 2)


def shaped_points_of(case, random):
    span = np.log(SPANS.get(case.expression.partition("(")[0], 1))
    arguments = [
        random.uniform(*bounds, (SHAPED_COUNT, size)) * np.exp(random.uniform(-span, span, (SHAPED_COUNT, 1)))
        for bounds, size in zip(case.ranges, sizes_of(case), strict=True)
    ]
    return np.float32(np.hstack(arguments))


def largest_in_each_argument(case, array):
    """Along the second axis, which runs over the inputs."""
    starts = np.cumsum([0, *sizes_of(case)[:-1]])
    return np.maximum.reduceat(np.abs(array), starts, axis=1).repeat(sizes_of(case), axis=1)


def exact_jacobian(case, points):
    """The values, the slopes by input and by output, and how much of those may be rounding."""

    def evaluate(rows):
        arguments = np.split(rows, np.cumsum(sizes_of(case))[:-1], axis=1)
        shaped = [each.reshape(-1, *shape_of(kind)) for each, kind in zip(arguments, case.types, strict=True)]
        return case.reference(*shaped).reshape(len(rows), -1)

    points = np.float64(points)
    values, steps = evaluate(points), 1e-6 * largest_in_each_argument(case, points)
    changes = [evaluate(points + steps * axis) - evaluate(points - steps * axis) for axis in np.eye(points.shape[1])]
    steps = steps[:, :, None]
    return values, np.stack(changes, axis=1) / (2 * steps), 1e-15 * np.abs(values).max(1)[:, None, None] / steps


def test_shaped_functions_over_the_range(device):
    random, faults = np.random.default_rng(0), []
    points = [shaped_points_of(case, random) for case in SHAPED]
    for case, rows, found in zip(SHAPED, points, jacobians(device, range(len(SHAPED)), points), strict=True):
        values, slopes, noise = exact_jacobian(case, rows)
        relative = BOUNDS[device][0] + case.rounding
        value_bound = relative * (np.abs(values) + np.einsum("pio,pi->po", np.abs(slopes), np.abs(rows)))
        slope_bound = relative * largest_in_each_argument(case, slopes).max(2, keepdims=True) + noise
        for moved in np.eye(rows.shape[1]) * relative:
            slope_bound = slope_bound + np.abs(exact_jacobian(case, rows * (1 + moved))[1] - slopes)
        checks = zip(found, (values, slopes, slopes), (value_bound, slope_bound, slope_bound), strict=True)
        for what, (given, expected, bound) in zip(("value", "forward", "reverse"), checks, strict=True):
            if not (np.abs(given - expected) <= bound).all():
                faults.append(f"{case.expression} of {case.types}, {what}: {given}, not {expected}")
    assert not faults, "\n".join(faults)


#: An expression, its arguments, its value, and the slopes of its last component in all the arguments' numbers.
SHAPED_EDGES = [
    ("length(a)", [[0, 0, 0]], [0], [0, 0, 0]),
    ("length(a)", [0], [0], [0]),
    ("distance(a, b)", [[1, 2], [1, 2]], [0], [0, 0, 0, 0]),
    ("normalize(a)", [[1e-15, 0, 0]], [1, 0, 0], [0, 0, 1e15]),
    ("normalize(a)", [[0, 0, 0]], [NAN] * 3, [NAN] * 3),
    ("cross(a, b)", [[1, 2, 3], [2, 4, 6]], [0, 0, 0], [4, -2, 0, -2, 1, 0]),
    ("determinant(a)", [[[1, 2], [2, 4]]], [0], [4, -2, -2, 1]),
    ("determinant(a)", [np.diag([1, 2, 0])], [0], np.diag([0, 0, 2]).ravel()),
    ("determinant(a)", [np.diag([1, 2, 3, 0])], [0], np.diag([0, 0, 0, 6]).ravel()),
    ("refract(a, b, c)", [[1, 0, 0], [0, 0, 1], 2], [0, 0, 0], [0] * 7),
    ("refract(a, b, c)", [[1, 0, 0], [0, 0, 1], 1], [1, 0, 0], [0, 0, 0, -1, 0, 0, 1e-7**-0.5]),
    ("faceforward(a, b, c)", [[1, 2], [1, 0], [0, 1]], [-1, -2], [0, -1, 0, 0, 0, 0]),
]


def test_kinks_and_poles_of_shaped_functions(device):
    forms = [(case.expression, list(map(shape_of, case.types))) for case in SHAPED]
    numbers = [forms.index((expression, list(map(np.shape, point)))) for expression, point, *_ in SHAPED_EDGES]
    points = [np.hstack(list(map(np.ravel, point)))[None] for _, point, *_ in SHAPED_EDGES]
    for edge, (value, forward, reverse) in zip(SHAPED_EDGES, jacobians(device, numbers, points), strict=True):
        found = [*value[0], *forward[0, :, -1], *reverse[0, :, -1]]
        np.testing.assert_allclose(found, [*edge[2], *edge[3], *edge[3]], *BOUNDS[device], err_msg=str(edge[:2]))


# Wave operations, over a quad, which any wave holds. Each reference takes the lanes' values and this lane's index.

FOLDS = {"Sum": np.sum, "Product": np.prod, "Min": np.min, "Max": np.max}
#: For each form of a fold, the lanes that it combines. Where there are none, the kernel gives zero.
FOLD_FORMS = {
    "WaveActive{}(x)": lambda i: range(4),
    "WavePrefix{}(x)": range,
    "WaveMulti{}(x, uint4(11, 0, 0, 0))": lambda i: [0, 1, 3],
    "WaveMask{}(11, x)": lambda i: [0, 1, 3],
    "WaveMaskPrefix{}(15, x)": range,
    "WaveMultiPrefix{}(x, uint4(~0u))": range,
    "WaveMultiPrefixExclusive{}(x, uint4(~0u))": range,
    "WaveMultiPrefixInclusive{}(x, uint4(~0u))": lambda i: range(i + 1),
}
READS = {
    "WaveReadLaneAt(x, 3 - i)": lambda i: 3 - i,
    "WaveShuffle(x, i / 2)": lambda i: i // 2,
    "WaveBroadcastLaneAt(x, 2)": lambda i: 2,
    "WaveReadLaneFirst(x)": lambda i: 0,
    "select(i < 3, WaveRotate(x, 1), x)": lambda i: min(i + 1, 3),
    "WaveClusteredRotate(x, 3, 4)": lambda i: (i + 3) % 4,
    "WaveMaskReadLaneAt(15, x, 1)": lambda i: 1,
    "WaveMaskBroadcastLaneAt(15, x, 3)": lambda i: 3,
    "WaveMaskShuffle(15, x, 3 - i)": lambda i: 3 - i,
    "WaveMaskReadLaneFirst(12, x)": lambda i: 2,
    "QuadReadLaneAt(x, 1)": lambda i: 1,
    "QuadReadAcrossX(x)": lambda i: i ^ 1,
    "QuadReadAcrossY(x)": lambda i: i ^ 2,
    "QuadReadAcrossDiagonal(x)": lambda i: i ^ 3,
}


def fold_case(form, name):
    lanes, call = FOLD_FORMS[form], form.format(name)
    expression = call if lanes(0) else f"select(i > 0, {call}, 0.0)"
    return expression, lambda x, i: FOLDS[name](x[list(lanes(i))]) if lanes(i) else 0


WAVES = dict(fold_case(form, name) for form in FOLD_FORMS for name in FOLDS)
WAVES |= {expression: lambda x, i, lane=lane: x[lane(i)] for expression, lane in READS.items()}
WAVE_SOURCE = f"""StructuredBuffer<float> inputs; RWStructuredBuffer<float> results;
[numthreads(4, 1, 1)] void main(uint i : SV_GroupIndex, uint group : SV_GroupID)
{{
    float x = inputs[4 * group + i], y = 0;
    switch (group % {len(WAVES)}) {{ {" ".join(f"case {at}: y = {each}; break;" for at, each in enumerate(WAVES))} }}
    results[4 * group + i] = y;
}}"""


def test_wave_operations(device):
    def reference(quads):
        return np.array([[[case(x, i) for i in range(4)] for case in WAVES.values()] for x in quads])

    # A zero in a product, and ties, at which central differences give each of the two lanes half.
    quads = np.array([[1.5, -2, 0.75, 3], [3, 0, -1, 2], [0, 0, 2, 2]])
    slopes = np.stack([reference(quads + step) - reference(quads - step) for step in 1e-6 * np.eye(4)], axis=2) / 2e-6
    x = np.float32(quads[:, None].repeat(len(WAVES), 1))
    seeds = np.float32(np.random.default_rng(0).uniform(1, 2, x.shape))
    kernel = load(WAVE_SOURCE, device).entry_point("main")
    named = {"inputs": x, "groups": x.size // 4, "outputs": {"results": 0 * x}}
    values, tangents = ombre.jvp(kernel, (), (seeds, None), **named)
    gradients = ombre.vjp(kernel, **named)[1](seeds)[0]
    expected = reference(quads), np.einsum("qcio,qci->qco", slopes, seeds), np.einsum("qcio,qco->qci", slopes, seeds)
    is_wrong = ~np.isclose([values, tangents, gradients], expected, 1e-5, 1e-5).all(axis=(0, 1, 3))
    assert not np.array(list(WAVES))[is_wrong].tolist()


#: These only move values about. The tests of the language have them.
PLUMBING = {"diffPair", "updatePair", "updatePrimal", "updateDiff", "detach", "makeTuple", "concat"}
PLUMBING |= {"makeArrayFromElement"}


def test_no_differentiable_function_of_the_prelude_is_left_out():
    prelude = "".join(path.read_text() for path in (ROOT / "prelude").glob("*.slang"))
    declaration = r"\[Differentiable\](?:\s*(?:\[.*?\]|__intrinsic_op\(\w+\)))*\s*\w+(?:<[^(]*?>)? ([A-Za-z]\w*)"
    names = set(re.findall(rf"^{declaration}[<(]", prelude, re.MULTILINE))
    names |= {stem + fold for stem in re.findall(declaration + "##Op", prelude) for fold in FOLDS}
    assert len(names) > 120
    assert names - set(re.findall(r"(\w+)\(", SOURCE + SHAPED_SOURCE + WAVE_SOURCE)) == PLUMBING
    documented = set(re.findall(r"`(\w+)`", (ROOT / "docs/intrinsics.md").read_text()))
    assert {name for name in names - documented if not name.startswith(("Wave", "Quad"))} == set()
