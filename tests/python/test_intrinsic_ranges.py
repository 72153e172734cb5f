"""Every elementwise function's value and slopes, over its range and at its edges, on every device.

The bounds are those of docs/intrinsics.md.
"""

import numpy as np
import pytest
from gpu_tools import use_device
from test_intrinsics import EDGES, ELEMENTWISE, HELPERS

import ombre

pytestmark = pytest.mark.slow

COUNT = 60
#: For each way to run, the relative and the absolute bound.
BOUNDS = {"interpreter": (1e-6, 0), "cpu": (1e-6, 0), "cuda": (1e-6, 0), "vulkan": (1e-5, 1e-6)}
#: Further absolute errors, by expression and device. The slope of tanh is 1 - tanh², and lavapipe has rough arcs.
EXCEPTIONS = {("tanh(a)", name): 3e-7 for name in BOUNDS} | {("asin(a)", "vulkan"): 4e-4, ("acos(a)", "vulkan"): 4e-4}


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
        name = request.param if request.param in ("interpreter", "cpu") else use_device(request.param, patch)
        yield name, ombre.compile(SOURCE, name).every


def test_values_and_slopes_over_the_range(device):
    name, every = device
    relative, absolute = BOUNDS[name]
    random, faults = np.random.default_rng(0), []
    points = [points_of(case, random) for case in ELEMENTWISE]
    args = (np.arange(len(points), dtype=np.int32)[:, None].repeat(2 * COUNT, 1), *np.stack(points, axis=1))
    values, pullback = ombre.vjp(every, *args)
    reverse = np.array([values, *pullback(1.0)[1:]])
    along_each_axis = [np.broadcast_to(axis[:, None, None], (3, *values.shape)) for axis in np.eye(3)]
    forward = np.array([values, *ombre.jvp(every, [np.stack([x] * 3) for x in args], (None, *along_each_axis))[1]])
    for at, case in enumerate(ELEMENTWISE):
        expected, noise = exact(case, points[at])
        allowed = relative * np.abs(expected) + absolute + noise + EXCEPTIONS.get((case.expression, name), 0)
        for moved in np.eye(3)[:, :, None] * relative:
            allowed += np.abs(exact(case, points[at] * (1 + moved))[0] - expected)
        for found in (reverse, forward):
            excess = np.nan_to_num(np.abs(found[: len(expected), at] - expected) / (allowed + 1e-37), nan=np.inf)
            row, worst = np.unravel_index(excess.argmax(), excess.shape)
            if excess[row, worst] > 1:
                place = f"{case.expression} at {points[at][:, worst]}, row {row}"
                faults.append(f"{place}: {found[row, at, worst]}, not {expected[row, worst]:.8}")
    assert not faults, "\n".join(dict.fromkeys(faults))


def test_kinks_and_poles(device):
    name, every = device
    expressions = [case.expression for case in ELEMENTWISE]
    edges = [edge for edge in EDGES if edge[0] in expressions]
    which = np.int32([expressions.index(expression) for expression, *_ in edges])
    values, pullback = ombre.vjp(every, which, *np.float32([[*point, 1, 1][:3] for _, point, *_ in edges]).T)
    found = np.transpose([values, *pullback(1.0)[1:]])
    faults = [
        f"{expression} at {point}: {row}"
        for (expression, point, value, slopes), row in zip(edges, found, strict=True)
        if not np.allclose(row[: 1 + len(slopes)], [value, *slopes], *BOUNDS[name])
    ]
    assert not faults, "\n".join(faults)
