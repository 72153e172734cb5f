"""Draws inputs for a program, and evaluates it in Python. Nothing here uses ombre."""

import contextlib
from dataclasses import dataclass
from random import Random

import numpy as np

from . import dual
from .collectives import MAX_ROUNDS
from .program import BUFFER_LENGTH, copy

# The shape of one item of each real argument. Each element has its own of the first three, and the others are shared.
SHAPES = {"x": (), "v": (3,), "row": (4,), "shared_row": (4,), "data": (BUFFER_LENGTH,)}
MAPPED = ("x", "v", "row", "n")
# The value of a kernel's invocation is `y[id] + sums[id] + dot(state[id], STATE_WEIGHTS)`.
STATE_WEIGHTS = [1.0, 0.5, -0.75, 1.25]
DIFFERENCE_STEP = 2.0**-23
NOISY_RUNS = 8
# Relative to one plus the size of what is expected. A slope that passes through halves is rounded as they are.
TOLERANCE, TOLERANCE_OF_HALF_SLOPES = 2e-4, 1e-2


@dataclass
class Sample:
    """Arguments by name, a tangent for some of them, and what each element should then give."""

    arguments: dict
    tangents: dict
    values: np.ndarray
    slopes: np.ndarray
    #: The slopes of the first group again, by central differences. Empty if the program has no true derivative.
    differences: np.ndarray
    slope_tolerance: float = TOLERANCE


def draw_arguments(random, count):
    shapes = {name: (count, *shape) if name in MAPPED else shape for name, shape in SHAPES.items()}
    arguments = {name: random.uniform(-1, 1, shape).astype(np.float32) for name, shape in shapes.items()}
    return arguments | {
        "n": random.integers(0, 7, count, np.int32),
        "rounds": random.integers(2, MAX_ROUNDS + 1, ()).astype(np.int32),
    }


def draw_tangents(random, arguments, wrt):
    """None is near zero, so that no wrong term can hide."""
    drawn = {name: random.uniform(-0.5, 0.5, arguments[name].shape) for name in wrt}
    return {name: (each + np.copysign(0.5, each)).astype(np.float32) for name, each in drawn.items()}


def select(arrays, elements):
    return {name: array[elements] if name in MAPPED else array for name, array in arrays.items()}


def evaluate(program, arguments, tangents, step=dual.STEP * 1j, store=dual.store):
    """The dual value of each element of one group, at `step` times the tangents from the arguments."""
    inputs = {
        name: (array + step * tangents[name].astype(np.float64) if name in tangents else array).tolist()
        for name, array in arguments.items()
    }
    x, v, rows, n = (inputs[name] for name in MAPPED)
    group = {"state": copy(rows), "sums": [0] * len(x), "tile": copy(v[-1:] + v[:-1]), "staged": copy(x)}
    group |= {"rounds": inputs["rounds"], "tally": 2, "store": store}
    f, frames = program.functions[-1], []
    for lane, own in enumerate(zip(x, v, rows, n, strict=True)):
        carried = [part * x[lane] if program.group_size else 0 for part in v[lane]]
        memory = group | {"lane": lane, "slot": lane, "carried": carried}
        frames.append(f.enter([*own, inputs["shared_row"], inputs["data"]], memory))
    try:
        results = np.array([store(result) for result in f.call_together(frames)], complex)
    except (OverflowError, ValueError) as error:  # `cmath` refuses a number that has grown without bound.
        raise dual.Fragile from error
    return results + group["sums"] + np.dot(group["state"], STATE_WEIGHTS) if program.group_size else results


def groups_of(program, count):
    """An element of a mapped function is a group of its own."""
    return np.arange(count).reshape(-1, program.group_size or 1)


def central_differences(program, arguments, tangents):
    above, below = (evaluate(program, arguments, tangents, step).real for step in (DIFFERENCE_STEP, -DIFFERENCE_STEP))
    return (above - below) / (2 * DIFFERENCE_STEP)


def take_sample(program, random, count, wrt):
    """Of about `count` elements, in whole groups. It leaves out those that are fragile, and gives None if all are."""
    count += -count % (program.group_size or 1)
    arguments = draw_arguments(random, count)
    tangents = draw_tangents(random, arguments, wrt)
    kept, results, differences = [], [], np.zeros(0)
    for group in groups_of(program, count):
        inputs = select(arguments, group), select(tangents, group)
        with contextlib.suppress(dual.Fragile):
            result = evaluate(program, *inputs)
            if not kept and program.features.isdisjoint(["cuts", "halves"]):
                differences = central_differences(program, *inputs)
            results.extend(result)
            kept.extend(group)
    if not kept:
        return None
    results = np.array(results)
    tolerance = TOLERANCE_OF_HALF_SLOPES if "halves" in program.features else TOLERANCE
    inputs = select(arguments, kept), select(tangents, kept)
    return Sample(*inputs, results.real, dual.slope(results), differences, tolerance)


def rounding_error(program, sample, group):
    """About the most that rounding could change a value or a slope of the group, as a share of its tolerance."""
    random, worst = Random(0), 0.0
    store = dual.noisy_store(random)
    for _ in range(NOISY_RUNS):
        arguments = select(sample.arguments, group)
        arguments |= {name: np.vectorize(store)(arguments[name].astype(complex)).real for name in SHAPES}
        try:
            with dual.noisy_halves(random):
                noisy = evaluate(program, arguments, select(sample.tangents, group), store=store)
        except dual.Fragile:
            return np.inf
        values = noisy.real, sample.values[group], TOLERANCE
        slopes = dual.slope(noisy), sample.slopes[group], sample.slope_tolerance
        for actual, exact, tolerance in values, slopes:
            worst = max(worst, np.max(np.abs(actual - exact) / (1 + np.abs(exact))) / tolerance)
    return worst


def well_conditioned(program, sample, bound):
    """Leaves out the groups whose `rounding_error` reaches `bound`, and gives None if all do."""
    groups = groups_of(program, len(sample.values))
    kept = [element for group in groups if rounding_error(program, sample, group) < bound for element in group]
    if not kept:
        return None
    arguments, tangents = select(sample.arguments, kept), select(sample.tangents, kept)
    differences = sample.differences if kept[0] == 0 else np.zeros(0)
    return Sample(arguments, tangents, sample.values[kept], sample.slopes[kept], differences, sample.slope_tolerance)
