"""Compares both modes of differentiation with central differences, all in float64 on the interpreter."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from ._arrays import Array
from ._directions import Independence
from ._errors import CompileError
from ._program import Mode, Program
from ._slopes import FIRST_STEP, Ladder, Shape, Slopes, estimate_quickly
from ._subject import Arrays, Reals, Subject, in_a_row

#: Tangents and cotangents are tried with both, since a rule may be right for only one.
_SIGNS = (1, -1)
#: Where rounding hides a slope, an error passes if it is below this times the tolerance.
_LEAST_SLOPE = 1e-8
#: Reverse mode is run for each output of an owner that has no more than these. Else it is run for sums of the outputs
#: whose slack is within a factor of `_BAND`, so that a large one does not hide the error of a small one.
_MOST_OUTPUTS_APART = 32
_BAND = 16


class Mismatch(NamedTuple):
    reals: Reals
    #: How far each of them moves in a step of 1.
    direction: Array
    mode: Mode
    #: The tangents of `reals`, or the cotangents of all outputs, that show it.
    seeds: Array
    #: The output's position in a row of all; None for a weighted sum of several.
    output: int | None
    derivative: float
    differences: float
    shape: Shape
    #: Whether only the first step disagrees, and a closer look does not.
    is_doubtful: bool = False

    @property
    def step(self) -> float:
        return FIRST_STEP * float(np.abs(self.direction).max())


class Programs:
    def __init__(self, subject: Subject) -> None:
        def build(mode: Mode) -> Program:
            return Program(subject.call.signature.root.build_for_checking(subject.request(mode)))

        self.primal, self.backward = build(Mode.PRIMAL), build(Mode.BACKWARD)
        self.forward: Program | None = None
        try:
            self.forward = build(Mode.FORWARD)
        except CompileError as error:  # reverse mode has compiled, so some function has only a backward rule
            if error.diagnostics[0].code != "lost-derivative":
                raise


class Comparison:
    """Runs the programs at one set of arguments. Outputs and their derivatives come in a row."""

    def __init__(self, subject: Subject, programs: Programs, tolerance: float) -> None:
        self.subject = subject
        self.programs = programs
        self.tolerance = tolerance
        self.weights = subject.random_weights()
        self.values = self._evaluate(subject)
        self._cached_backward = lru_cache(len(_SIGNS) * _MOST_OUTPUTS_APART)(self._backward)

    def find_mismatches(self, reals: Reals) -> Iterator[Mismatch]:
        """The first of each shape. Each is in one input and one output, unless it takes several to show."""
        if not self.values.size or not reals.within(self.subject.arrays[reals.leaf]).size:
            return
        independence, seen = Independence(self.subject, reals), set()
        for direction in independence.directions(self.gradient(reals, self.weights)):
            for mismatch in _Probe(self, reals, independence, direction).find_mismatches():
                if (key := (mismatch.shape, mismatch.is_doubtful)) not in seen:
                    seen.add(key)
                    yield mismatch if mismatch.is_doubtful else self._narrow(mismatch, independence)

    def start(self, mode: Mode, reals: Reals, seeds: Array) -> Arrays:
        if mode == Mode.BACKWARD:
            return self.subject.start_backward(seeds)
        arrays = self.subject.start(Mode.FORWARD)
        reals.derivatives(arrays)[...] = seeds
        return arrays

    def tangents(self, reals: Reals, direction: Array) -> Array:
        assert self.programs.forward
        arrays = self.subject.run(self.programs.forward, self.start(Mode.FORWARD, reals, direction))
        return in_a_row(each.derivatives(arrays) for each in self.subject.outputs)

    def gradient(self, reals: Reals, cotangents: Array) -> Array:
        return reals.derivatives(self._cached_backward(cotangents.tobytes()))

    def values_along(self, reals: Reals, direction: Array, step: float) -> Array:
        return self._evaluate(self.subject.moved(reals, step * direction))

    def _narrow(self, mismatch: Mismatch, independence: Independence) -> Mismatch:
        """Halves the inputs that move, for as long as one half shows a mismatch."""
        while (moving := np.flatnonzero(mismatch.direction)).size > 1:
            for half in np.array_split(moving, 2):
                direction = np.zeros_like(mismatch.direction)
                direction.flat[half] = mismatch.direction.flat[half]
                found = _Probe(self, mismatch.reals, independence, direction).find_mismatches()
                if narrower := next((each for each in found if not each.is_doubtful), None):
                    mismatch = narrower
                    break
            else:
                break
        return mismatch

    def _backward(self, cotangents: bytes) -> Arrays:
        return self.subject.run(self.programs.backward, self.subject.start_backward(np.frombuffer(cotangents)))

    def _evaluate(self, subject: Subject) -> Array:
        arrays = subject.run(self.programs.primal, subject.start(Mode.PRIMAL))
        return in_a_row(each.values(arrays) for each in subject.outputs)


class _Trial(NamedTuple):
    mode: Mode
    sign: int


class _Probe:
    """Compares along one direction. Its tables have a row for each owner, and a column for each output of that."""

    def __init__(self, comparison: Comparison, reals: Reals, independence: Independence, direction: Array) -> None:
        self._comparison = comparison
        self._reals = reals
        self._independence = independence
        self._direction = direction
        self._outputs = independence.outputs
        self._weights = comparison.weights[self._outputs]
        self._moves = np.abs(independence.by_owner(direction)).max(axis=1, keepdims=True)
        modes = [Mode.BACKWARD, Mode.FORWARD] if comparison.programs.forward else [Mode.BACKWARD]
        self._trials = [_Trial(mode, sign) for mode in modes for sign in _SIGNS]
        self._tangents = {
            sign: sign * comparison.tangents(reals, sign * direction)[self._outputs]
            for mode, sign in self._trials
            if mode == Mode.FORWARD
        }

    def find_mismatches(self) -> Iterator[Mismatch]:
        """Most directions need one step. Where that disagrees, many steps tell what the slope really is."""
        evaluate = partial(self._comparison.values_along, self._reals, self._direction)
        here, scale = self._comparison.values, self._independence.scale_of(self._direction)
        quick = [self._table(estimate_quickly(evaluate, here, FIRST_STEP * by)) for by in sorted({1, scale})[::-1]]
        at_first = np.array([self._find_wrong(slopes) for slopes in quick])
        if not (is_suspect := at_first.any(axis=0)).any():
            return
        close, across = map(self._table, Ladder(evaluate, here, scale).estimate())
        is_wrong = is_suspect & self._find_wrong(across)
        is_certain = is_wrong & self._find_wrong(close)
        yield from self._first_of_each_shape(is_certain, across._replace(shapes=close.shapes))
        yield from self._first_of_each_shape(is_wrong & ~is_certain & (across.shapes == Shape.STAIRS), across)
        for mismatch in self._first_of_each_shape(at_first[0] & ~is_wrong, quick[0]):
            yield mismatch._replace(is_doubtful=True)

    def _table(self, slopes: Slopes) -> Slopes:
        """With the tolerance among its errors."""
        values, errors, shapes = (each[self._outputs] for each in slopes)
        is_hidden = (np.abs(values) <= errors) | (shapes == Shape.STAIRS)
        allowed = self._comparison.tolerance * (np.abs(values) + is_hidden * _LEAST_SLOPE * self._moves)
        return Slopes(values, errors + allowed, shapes)

    def _find_wrong(self, slopes: Slopes) -> Array:
        """A table for each trial. In reverse mode, all outputs of a sum that is off count as wrong."""
        is_wrong, bands = np.zeros((len(self._trials), *self._outputs.shape), bool), _bands(slopes)
        for table, trial in zip(is_wrong, self._trials, strict=True):
            if trial.mode == Mode.FORWARD:
                table[...] = _is_off(self._tangents[trial.sign], slopes.values, slopes.errors)
                continue
            for band in np.unique(bands):
                table |= (bands == band) & self._is_sum_off(bands == band, trial.sign, slopes)[:, None]
        return is_wrong & (self._moves > 0)

    def _is_sum_off(self, is_summed: Array, sign: int, slopes: Slopes) -> Array:
        """For each owner."""
        expected = np.sum(self._weights * slopes.values, axis=1, where=is_summed)
        slack = np.hypot.reduce(np.where(is_summed, self._weights * slopes.errors, 0), axis=1)
        slack = np.maximum(slack, self._comparison.tolerance * np.abs(expected))
        return _is_off(self._reverse(is_summed, sign), expected, slack)

    def _reverse(self, is_summed: Array, sign: int) -> Array:
        """For each owner, the derivative of a weighted sum of its outputs."""
        gradient = sign * self._comparison.gradient(self._reals, self._cotangents(is_summed, sign))
        return self._independence.by_owner(np.where(self._direction, gradient * self._direction, 0)).sum(axis=1)

    def _cotangents(self, is_summed: Array, sign: int) -> Array:
        cotangents = np.zeros(self._outputs.size)
        cotangents[self._outputs] = np.where(is_summed, sign * self._weights, 0)
        return cotangents

    def _first_of_each_shape(self, is_wrong: Array, slopes: Slopes) -> Iterator[Mismatch]:
        for shape in Shape:
            if len(found := np.argwhere(is_wrong & (slopes.shapes == shape))):
                trial, owner, _ = found[0]
                columns = found[(found[:, 0] == trial) & (found[:, 1] == owner), 2]
                column = columns[np.abs(slopes.values[owner, columns]).argmax()]
                describe = self._in_forward_mode if self._trials[trial].mode == Mode.FORWARD else self._in_reverse_mode
                yield describe(self._trials[trial].sign, owner, column, slopes)

    def _in_forward_mode(self, sign: int, owner: int, column: int, slopes: Slopes) -> Mismatch:
        direction, at = self._independence.only(owner, self._direction), (owner, column)
        found = int(self._outputs[at]), self._tangents[sign][at], slopes.values[at], Shape(slopes.shapes[at])
        return Mismatch(self._reals, direction, Mode.FORWARD, sign * direction, *found)

    def _in_reverse_mode(self, sign: int, owner: int, column: int, slopes: Slopes) -> Mismatch:
        bands = _bands(slopes)[owner]
        columns = self._fewest_off(np.flatnonzero(bands == bands[column]), sign, owner, slopes)
        is_summed, weights = self._marking(owner, columns), self._weights[owner, columns]
        return Mismatch(
            self._reals,
            self._independence.only(owner, self._direction),
            Mode.BACKWARD,
            self._cotangents(is_summed, sign),
            int(self._outputs[owner, columns[0]]) if columns.size == 1 else None,
            self._reverse(is_summed, sign)[owner] / weights.mean(),
            weights @ slopes.values[owner, columns] / weights.mean(),
            Shape(slopes.shapes[owner, column]),
        )

    def _fewest_off(self, columns: Array, sign: int, owner: int, slopes: Slopes) -> Array:
        """Halves the outputs of a sum, for as long as one half is off."""
        for half in np.array_split(columns, 2) if columns.size > 1 else ():
            if self._is_sum_off(self._marking(owner, half), sign, slopes)[owner]:
                return self._fewest_off(half, sign, owner, slopes)
        return columns

    def _marking(self, owner: int, columns: Array) -> Array:
        marks = np.zeros(self._outputs.shape, bool)
        marks[owner, columns] = True
        return marks


def _is_off(derivatives: Array, expected: Array, slack: Array) -> Array:
    return ~(np.abs(derivatives - expected) <= slack) | ~np.isfinite(expected)


def _bands(slopes: Slopes) -> Array:
    """Numbers the sums that reverse mode differentiates. The outputs of one have the same shape."""
    count = slopes.errors.shape[1]
    if count <= _MOST_OUTPUTS_APART:
        return np.broadcast_to(np.arange(count), slopes.errors.shape)
    sizes = np.nan_to_num(np.log(slopes.errors) // np.log(_BAND), nan=1000)
    return sizes.astype(int) * len(Shape) + slopes.shapes
