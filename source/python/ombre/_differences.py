"""Compares both modes of differentiation with central differences, all in float64 on the interpreter."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ._arrays import Array
from ._errors import CompileError
from ._program import Mode, Program
from ._subject import Arrays, Reals, Subject, in_a_row

#: A difference may straddle a kink, miss a fast change or drown in rounding, so where one step fails the next is tried.
_STEPS = (1e-5, 1e-7, 1e-9, 1e-3)
_ROUNDING = 1e-14
#: Steps are relative to the size of an input, or to this if it is smaller.
_LEAST_SIZE = 0.1
#: An array of more numbers than this is checked along a few random directions, not along each axis.
_MAX_AXES = 32
_RANDOM_DIRECTIONS = 3
_MAX_OUTPUTS_TRIED = 64


class Mismatch(NamedTuple):
    reals: Reals
    #: How far each of them moves in a step of 1.
    direction: Array
    mode: Mode
    #: The output's position in a row of all; None for a weighted sum of them.
    output: int | None
    derivative: float
    differences: float
    #: "smooth", "kink", "jump" or "edge"; or "doubtful", if only the first step disagreed.
    shape: str

    @property
    def step(self) -> float:
        return _STEPS[0] * float(np.abs(self.direction).max())


class Programs:
    def __init__(self, subject: Subject) -> None:
        def build(mode: Mode) -> Program:
            return Program(subject.call.signature.root.build_for_checking(subject.request(mode)))

        self.primal, self.backward = build(Mode.PRIMAL), build(Mode.BACKWARD)
        self.forward: Program | None = None
        try:
            self.forward = build(Mode.FORWARD)
        except CompileError as error:  # a function may have only a backward rule
            if error.diagnostics[0].code != "no-derivative":
                raise


class Comparison:
    """In its rows of numbers, the first is the weighted sum of the outputs, which reverse mode differentiates."""

    def __init__(self, subject: Subject, programs: Programs, tolerance: float) -> None:
        self.subject = subject
        self.weights = subject.random_weights()
        self._programs = programs
        self._tolerance = tolerance
        self._values = self._evaluate(subject)
        self._gradients = self._backward(self.weights)

    def find_mismatches(self, reals: Reals) -> Iterator[Mismatch]:
        """Each is in one number, unless it takes several to show."""
        values = reals.within(self.subject.arrays[reals.leaf])
        # A tangent of 1 would hide a rule that forgets to scale by it.
        sizes = 0.75 * np.maximum(np.abs(values), _LEAST_SIZE)
        if values.size <= _MAX_AXES:
            directions = [np.reshape(axis, values.shape) for axis in np.eye(values.size)]
        else:
            directions = list(np.random.default_rng(0).uniform(-1, 1, (_RANDOM_DIRECTIONS, *values.shape)))
        for direction in directions:
            if mismatch := self._check(reals, np.where(direction, direction * sizes, 0)):
                yield mismatch if mismatch.shape == "doubtful" else self._name_output(self._narrow(mismatch))

    def start_forward(self, reals: Reals, direction: Array) -> Arrays:
        arrays = self.subject.start(Mode.FORWARD)
        reals.derivatives(arrays)[...] = direction
        return arrays

    def _check(self, reals: Reals, direction: Array) -> Mismatch | None:
        mismatch = self._compare(reals, direction)
        sizes = np.abs(reals.within(self.subject.arrays[reals.leaf]))
        is_tiny = (sizes > 0) & (sizes < _LEAST_SIZE) & (direction != 0)
        if mismatch and mismatch.shape not in ("smooth", "doubtful") and is_tiny.any():
            # The function may change on the scale of a tiny input, as a logarithm does.
            closer = self._compare(reals, np.where(is_tiny, direction * sizes / _LEAST_SIZE, direction))
            if not closer or closer.shape in ("smooth", "doubtful"):
                return closer
        return mismatch

    def _compare(self, reals: Reals, direction: Array) -> Mismatch | None:
        derivatives = self._derivatives(reals, direction)
        is_wrong = np.arange(self._values.size) < (self._values.size if self._programs.forward else 1)
        slopes: list[tuple[Array, Array]] = []
        first = None
        for step in _STEPS:
            left, right, slack = self._slopes(reals, direction, step)
            slopes.append((left, right))
            error = np.abs(derivatives - (left + right) / 2)
            if len(slopes) == 2:
                # A smaller step has more slack, so it clears nothing if it only repeats the first.
                repeats = np.abs(left + right - sum(slopes[0])) < 0.2 * np.abs(derivatives - sum(slopes[0]) / 2)
                if (is_wrong & repeats).any():
                    is_wrong &= repeats
                    break
            is_wrong &= ~(error <= slack)
            if not is_wrong.any():
                break
            first = int(is_wrong.argmax()) if first is None else first
        if first is None:
            return None
        at = int(is_wrong.argmax()) if is_wrong.any() else first
        wide, narrow = ((left[at], right[at]) for left, right in slopes[:2])
        shape = _shape(wide, narrow, derivatives[at]) if is_wrong.any() else "doubtful"
        mode, output = (Mode.FORWARD, at - 1) if at else (Mode.BACKWARD, None)
        return Mismatch(reals, direction, mode, output, derivatives[at], sum(wide) / 2, shape)

    def _slopes(self, reals: Reals, direction: Array, step: float) -> tuple[Array, Array, Array]:
        """To the left, to the right, and how far a right derivative may be from their mean."""
        above, below = (self._evaluate(self.subject.moved(reals, by * direction)) for by in (step, -step))
        sizes, values = np.abs(above - below) / (2 * step), np.abs(self._values)
        slack = self._tolerance * (sizes + 1e-3 * (sizes[1:].mean() + step * np.abs(direction).max()))
        slack += _ROUNDING * (values + values[1:].mean()) / step
        slack[0] = self._tolerance * sizes[0] + np.linalg.norm(self.weights * slack[1:])
        return (self._values - below) / step, (above - self._values) / step, slack

    def _narrow(self, mismatch: Mismatch) -> Mismatch:
        """Halves the inputs that move, for as long as one half shows a mismatch."""
        while (moving := np.flatnonzero(mismatch.direction)).size > 1:
            for half in np.array_split(moving, 2):
                direction = np.zeros_like(mismatch.direction)
                direction.flat[half] = mismatch.direction.flat[half]
                if (narrower := self._check(mismatch.reals, direction)) and narrower.shape != "doubtful":
                    mismatch = narrower
                    break
            else:
                break
        return mismatch

    def _name_output(self, mismatch: Mismatch) -> Mismatch:
        """For reverse mode, looks for the one output that is most wrong."""
        if mismatch.output is not None:
            return mismatch
        left, right, slack = (row[1:] for row in self._slopes(mismatch.reals, mismatch.direction, _STEPS[0]))
        expected = (left + right) / 2
        for at in np.argsort(-np.nan_to_num(np.abs(expected), nan=np.inf), kind="stable")[:_MAX_OUTPUTS_TRIED]:
            gradients = self._backward(np.where(np.arange(expected.size) == at, self.weights, 0))
            derivative = _along(mismatch.reals.derivatives(gradients), mismatch.direction) / self.weights[at]
            if not abs(derivative - expected[at]) <= slack[at]:
                return mismatch._replace(output=int(at), derivative=derivative, differences=expected[at])
        return mismatch

    def _derivatives(self, reals: Reals, direction: Array) -> Array:
        derivatives = np.zeros_like(self._values)
        derivatives[0] = _along(reals.derivatives(self._gradients), direction)
        if self._programs.forward:
            arrays = self.subject.run(self._programs.forward, self.start_forward(reals, direction))
            derivatives[1:] = in_a_row(each.derivatives(arrays) for each in self.subject.outputs)
        return derivatives

    def _backward(self, weights: Array) -> Arrays:
        return self.subject.run(self._programs.backward, self.subject.start_backward(weights))

    def _evaluate(self, subject: Subject) -> Array:
        arrays = subject.run(self._programs.primal, subject.start(Mode.PRIMAL))
        outputs = in_a_row(each.values(arrays) for each in subject.outputs)
        return np.append(self.weights @ outputs, outputs)


def _along(gradient: Array, direction: Array) -> float:
    return float(np.sum(gradient * direction, where=direction != 0))


def _shape(wide: tuple[float, float], narrow: tuple[float, float], derivative: float) -> str:
    """From the slopes to the left and to the right, over two steps."""
    if not np.isfinite([*wide, *narrow]).all():
        return "edge"
    error, bend = abs(sum(wide) / 2 - derivative), abs(wide[1] - wide[0])
    if abs(sum(narrow) - sum(wide)) > 20 * error:
        return "jump"
    return "kink" if bend > 0.1 * error and abs(narrow[1] - narrow[0]) > 0.3 * bend else "smooth"
