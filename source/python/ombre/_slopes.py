"""Estimates the slopes of many outputs along one direction by central differences, each with its own error."""

from __future__ import annotations

from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ._arrays import Array

#: Gives all outputs after a step of some size.
Evaluate = Callable[[float], Array]

FIRST_STEP = 1e-5
_LARGEST_STEP, _SMALLEST_STEP = 1e-3, 1e-11
#: Of an output, relative to its size.
_ROUNDING = 1e-15
#: Where each side of a step is sampled. Even spacing could fall in with the rounding, and hide it.
_OFFSETS = np.array([0.293, 0.437, 0.619, 0.827, 1])
#: Takes those samples to what a parabola leaves of them.
_RESIDUALS = np.eye(len(_OFFSETS)) - np.vander(_OFFSETS, 3) @ np.linalg.pinv(np.vander(_OFFSETS, 3))
#: How far noise may exceed what a few samples show of it.
_MARGIN = 12


class Shape(IntEnum):
    """Of an output, close to the arguments."""

    SMOOTH = 0
    #: Flat or straight between fine steps, which may be those of rounding.
    STAIRS = 1
    #: Not finite, here or just beside.
    EDGE = 2
    JUMP = 3
    KINK = 4


class Slopes(NamedTuple):
    """Each has an entry for each output."""

    values: Array
    errors: Array
    shapes: Array


def estimate_quickly(evaluate: Evaluate, here: Array, step: float) -> Slopes:
    """Takes each output to be smooth."""
    above, below = evaluate(step), evaluate(-step)
    slopes = np.where(np.isfinite(here), (above - below) / (2 * step), np.nan)
    # Where rounding would excuse more, a larger step must tell.
    errors = np.minimum(_ROUNDING * np.abs(here) / step, 1e-3 * np.abs(slopes))
    return Slopes(slopes, errors, np.full(here.shape, Shape.SMOOTH))


class Ladder:
    """Differences over steps that grow by tens, since one step may straddle a kink, miss a fast change or drown in
    rounding. Its arrays have a row for each step and a column for each output.

    It chooses a step from the samples alone: a derivative that could choose would find one whose error hides its own.
    """

    def __init__(self, evaluate: Evaluate, here: Array, scale: float) -> None:
        """The function may change `scale` times as fast as usual steps would show."""
        count = 1 + round(np.log10(_LARGEST_STEP / _SMALLEST_STEP) - np.log10(scale))
        steps = _LARGEST_STEP * 0.1 ** np.arange(count)[::-1]
        rows = [_sample(evaluate, here, step) for step in steps]
        self._slopes, self._bends, noise, self._roughness = np.stack(rows, axis=1)
        self._here, self._steps = here, steps[:, None]
        self._least_noise = _least_noise(self._roughness)
        self._noise_errors = _MARGIN * np.maximum(np.maximum.accumulate(noise), self._least_noise) / self._steps
        self._changes = np.abs(np.diff(self._slopes, axis=0))
        self._errors = self._noise_errors + np.vstack([self._distance_to_limit(), self._changes])
        self._errors[0, self._diverges()] = 0
        # Terms that cancel leave as much noise in a derivative as in its function.
        self._errors += _MARGIN * np.fmax.reduce(self._roughness[steps < 2 * FIRST_STEP], initial=0)

    def estimate(self) -> tuple[Slopes, Slopes]:
        """The slopes close by, and those across any fine stairs. Without stairs, the two are the same."""
        is_close = self._agrees_with_smaller_steps(np.zeros_like(self._roughness))
        is_close[1:, self._diverges()] = False
        close = self._sharpest(is_close)
        values, errors = _at(self._slopes, close), _at(self._errors, close)
        is_across = self._agrees_with_smaller_steps(_MARGIN * self._roughness)
        is_one_stair = ~is_close[1] & ~self._diverges()  # only the smallest step has its slope
        is_across &= self._is_resolved() | is_one_stair
        is_across &= np.abs(self._slopes - values) > self._errors + errors
        has_stairs = is_across.any(axis=0)
        across, shapes = np.where(has_stairs, self._sharpest(is_across), close), self._shapes(close)
        return (
            Slopes(values, errors, shapes),
            Slopes(_at(self._slopes, across), _at(self._errors, across), np.where(has_stairs, Shape.STAIRS, shapes)),
        )

    def _distance_to_limit(self) -> Array:
        """Of the smallest step's slope, if that still closes in on one, as at a minimum."""
        return np.where(self._changes[1] > 2 * self._changes[0], self._changes[0], 0)

    def _diverges(self) -> Array:
        """Whether the slope grows without end as the step shrinks, and by the same factor, unlike noise."""
        growth = self._slopes[:3] / self._slopes[1:4]
        is_clear = np.abs(self._slopes[0]) * self._steps[0] > _MARGIN * self._least_noise
        return is_clear & (growth.min(axis=0) > 1.2) & (growth.max(axis=0) < 1.1 * growth.min(axis=0))

    def _agrees_with_smaller_steps(self, unseen_noise: Array) -> Array:
        """`unseen_noise` is what the smaller steps may have, although they do not show it."""
        agrees = np.isfinite(self._errors)
        for row in range(1, len(agrees)):
            slack = self._noise_errors[:row] + self._noise_errors[row] + unseen_noise[row] / self._steps[:row]
            agrees[row] &= (np.abs(self._slopes[:row] - self._slopes[row]) <= slack).all(axis=0)
        return agrees

    def _is_resolved(self) -> Array:
        """Not so for a step that spans many waves, which look like noise."""
        return (self._errors < 0.5 * np.abs(self._slopes)) | (self._roughness < 1e-5 * np.abs(self._here))

    def _sharpest(self, is_allowed: Array) -> Array:
        return np.where(is_allowed, self._errors, np.inf).argmin(axis=0)

    def _shapes(self, rows: Array) -> Array:
        smaller = np.maximum(rows, 1) - 1
        bend, larger_bend = _at(self._bends, smaller), _at(self._bends, smaller + 1)
        is_edge = ~np.isfinite(_at(self._slopes + self._errors, rows))
        is_jump = self._diverges() & (self._slopes[0] / self._slopes[1] > 8)
        is_kink = (bend > 0.5 * larger_bend) & (bend > 4 * _at(self._noise_errors, smaller))
        return np.select([is_edge, is_jump, is_kink | self._diverges()], [Shape.EDGE, Shape.JUMP, Shape.KINK])


def _sample(evaluate: Evaluate, here: Array, step: float) -> Array:
    """The central difference, the change in slope from left to right, the noise, and the noise that both sides have."""
    left, right = (np.stack([evaluate(side * offset) - here for offset in _OFFSETS]) for side in (-step, step))
    noises = [_noise(left), _noise(right)]
    rounding = _ROUNDING / _MARGIN * (np.abs(here) + np.abs(left[-1]) + np.abs(right[-1]))
    slope, bend = (right[-1] - left[-1]) / (2 * step), np.abs(right[-1] + left[-1]) / step
    return np.stack([slope, bend, np.maximum(*noises) + rounding, np.minimum(*noises)])


def _noise(samples: Array) -> Array:
    """Zero if they are all the same."""
    return np.abs(_RESIDUALS @ (samples - samples[0])).max(axis=0)


def _least_noise(roughness: Array) -> Array:
    """What most steps show, since the few samples of one may all round alike."""
    is_rough = roughness > 0
    least = np.where(is_rough.mean(axis=0) > 0.4, roughness.min(axis=0, where=is_rough, initial=np.inf), 0)
    return np.fmax(np.median(roughness[:5], axis=0), least)


def _at(table: Array, rows: Array) -> Array:
    return table[rows, np.arange(rows.size)]
