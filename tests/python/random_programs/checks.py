"""Compares what ombre computes for a program with the program's meaning in Python."""

from dataclasses import dataclass

import numpy as np

import ombre

from .dual import Dual, Fragile, total
from .program import BUFFER_LENGTH, GROUP_SIZE, copy

# More than one SIMD vector, and not a whole number of them.
ELEMENTS = 19
TOLERANCE = 2e-3
# The positions of the arguments of `f`. The one that is in neither is an integer.
MAPPED = (0, 1, 2)
SHARED = (4, 5)
REAL = MAPPED + SHARED


@dataclass
class Sample:
    """Arguments, and for each element its value and its gradient with respect to each real argument."""

    arguments: list
    values: np.ndarray
    gradients: dict


def draw_arguments(seed):
    random = np.random.default_rng(seed)
    shapes = [(ELEMENTS,), (ELEMENTS, 3), (ELEMENTS, 4), (4,), (BUFFER_LENGTH,)]
    arguments = [random.uniform(-1, 1, shape).astype(np.float32) for shape in shapes]
    arguments.insert(3, random.integers(0, 7, ELEMENTS, dtype=np.int32))
    return arguments


def evaluate(program, arguments):
    """Of one element: the value, and the gradient for each real argument."""
    sizes = [np.size(arguments[n]) for n in REAL]
    seeds = iter(np.eye(sum(sizes)))
    inputs = [argument.tolist() for argument in arguments]
    for n in REAL:
        duals = [Dual(float(number), next(seeds)) for number in np.ravel(arguments[n])]
        inputs[n] = duals if np.ndim(arguments[n]) else duals[0]
    memory = [copy(inputs[2]), copy(inputs[1])]
    result, _ = program.functions[-1].call(inputs, memory)
    if program.is_kernel:
        result = total([result, *memory[0]])
    parts = np.split(result.gradient + np.zeros(sum(sizes)), np.cumsum(sizes)[:-1])
    return result.value, {n: part.reshape(np.shape(arguments[n])) for n, part in zip(REAL, parts, strict=True)}


def element(arguments, index):
    return [argument if n in SHARED else argument[index] for n, argument in enumerate(arguments)]


def take_sample(program, seed):
    """Leaves out the elements that are fragile. None if all are."""
    arguments = draw_arguments(seed)
    results = {}
    for index in range(ELEMENTS):
        try:
            results[index] = evaluate(program, element(arguments, index))
        except Fragile:
            continue
    if not results:
        return None
    values, gradients = zip(*results.values(), strict=True)
    by_argument = {n: np.array([gradient[n] for gradient in gradients]) for n in REAL}
    return Sample(element(arguments, list(results)), np.array(values), by_argument)


def assert_close(what, actual, expected):
    bound = TOLERANCE * (1 + np.abs(expected).max())
    assert np.abs(actual - expected).max() <= bound, f"wrong {what}:\n{actual}\nexpected\n{expected}"


class MappedFunction:
    def __init__(self, module):
        self.function = module.f

    def value(self, arguments):
        return self.function(*arguments)

    def forward(self, arguments, tangents):
        return ombre.jvp(self.function, arguments, tangents)

    def backward(self, arguments, cotangent, wrt):
        if len(cotangent) % 2:
            value, pullback = ombre.vjp(self.function, *arguments, wrt=wrt)
            return value, pullback(cotangent)
        return ombre.value_and_grad(self.function, *arguments, cotangent=cotangent, wrt=wrt)


class Kernel:
    """Its value is the sum of what it leaves in `y` and in `state`."""

    NAMES = ("x", "v", "state", "n", "shared_row", "data")

    def __init__(self, module):
        self.kernel = module.entry_point("kernel")

    def run(self, dispatch, arguments, derivatives, d_y):
        count = len(arguments[0])
        y = np.zeros(count, np.float32)
        arguments = [argument.copy() for argument in arguments]
        named = {
            name: argument if derivative is None else (argument, derivative)
            for name, argument, derivative in zip(self.NAMES, arguments, derivatives, strict=True)
        }
        dispatch(groups=(-(-count // GROUP_SIZE), 1, 1), count=count, y=y if d_y is None else (y, d_y), **named)
        return y + arguments[2].sum(axis=1)

    def value(self, arguments):
        return self.run(self.kernel.dispatch, arguments, [None] * len(arguments), None)

    def forward(self, arguments, tangents):
        d_y = np.zeros_like(arguments[0])
        return self.run(self.kernel.dispatch_forward, arguments, tangents, d_y), d_y + tangents[2].sum(axis=1)

    def backward(self, arguments, cotangent, wrt):
        gradients = [np.zeros_like(argument) if n in wrt else None for n, argument in enumerate(arguments)]
        gradients[2] = np.repeat(cotangent[:, None], 4, axis=1)
        self.run(self.kernel.dispatch_backward, arguments, gradients, cotangent.copy())
        return None, gradients


def check_value(function, sample):
    assert_close("value", function.value(sample.arguments), sample.values)


def check_forward(function, sample):
    random = np.random.default_rng(0)
    tangents = [None] * len(sample.arguments)
    expected = 0
    for n in REAL:
        tangents[n] = random.uniform(-1, 1, sample.arguments[n].shape).astype(np.float32)
        expected += (sample.gradients[n] * tangents[n]).reshape(len(sample.values), -1).sum(axis=1)
    value, tangent = function.forward(sample.arguments, tangents)
    assert_close("value of jvp", value, sample.values)
    assert_close("tangent", tangent, expected)


def check_backward(function, sample, wrt):
    weights = np.random.default_rng(0).uniform(0.5, 1, len(sample.values)).astype(np.float32)
    value, gradients = function.backward(sample.arguments, weights, wrt)
    if value is not None:
        assert_close("value of the reverse mode", value, sample.values)
    for n in wrt:
        weighted = (sample.gradients[n].T * weights).T
        assert_close(f"gradient {n}", gradients[n], weighted.sum(axis=0) if n in SHARED else weighted)


def check(program, seed, device):
    """Returns how many elements were compared."""
    sample = take_sample(program, seed)
    if sample is None:
        return 0
    function = (Kernel if program.is_kernel else MappedFunction)(ombre.compile(program.text(), device=device))
    check_value(function, sample)
    check_forward(function, sample)
    # Some seeds leave arguments out, to try the activity analysis.
    check_backward(function, sample, REAL if seed % 3 else REAL[seed % 2 :: 2])
    return len(sample.values)
