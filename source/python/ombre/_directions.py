"""Chooses the directions along which `gradcheck` moves an argument, so that no number hides another's error."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from ._arrays import Array
from ._program import Mode
from ._subject import Reals, Subject, in_a_row

#: Steps are relative to the size of an input, or to this if it is smaller.
_LEAST_SIZE = 0.1
#: A tangent of 1 would hide a rule that forgets to scale by it.
_TANGENT = 0.75
#: Each direction runs the whole call. Past `_ALWAYS_APART`, their count times the call's size is kept to this.
_BUDGET = 2**16
_ALWAYS_APART = 32
_FEWEST_SETS = 4
#: A set is split further into bands, whose gradients are within this factor. The last band takes all smaller ones.
_BAND, _BAND_COUNT = 16, 12


class Independence:
    """Tells which outputs each of some inputs may change.

    The elements of a mapped argument are independent, so one run tries a number of each. Each is an *owner*: of its
    numbers, and of the outputs that it is mapped to. Any other argument is one owner, of all outputs.
    """

    def __init__(self, subject: Subject, reals: Reals) -> None:
        leaf, call = subject.leaf(reals), subject.call
        self._values = reals.within(subject.arrays[reals.leaf])
        self._threads = math.prod(call.groups) * call.batch.size * math.prod(call.signature.group_size)
        is_mapped = leaf.type.space is None and not call.signature.is_kernel and not call.binding.written
        shape = self._values.shape[: self._values.ndim - len(leaf.shape)] if is_mapped else ()
        self._owner_count = math.prod(shape)
        arrays, owners = subject.start(Mode.PRIMAL), np.arange(self._owner_count)
        mapped = np.broadcast_to(owners.reshape(shape), call.batch.shape).ravel()
        of_outputs = in_a_row(np.repeat(mapped, each.values(arrays).size // mapped.size) for each in subject.outputs)
        #: A row for each owner, with the positions of its outputs among all.
        self.outputs = self.by_owner(np.argsort(of_outputs, kind="stable"))

    def by_owner(self, numbers: Array) -> Array:
        """A row for each owner, from an array like the inputs."""
        return np.reshape(numbers, (self._owner_count, -1))

    def directions(self, gradient: Array) -> Iterator[Array]:
        """Together they move each number once. If several must move at a time, those have gradients of like size."""
        sizes = self.by_owner(_TANGENT * step_sizes(self._values))
        classes, count = self.by_owner(_tininess(self._values)), sizes.shape[1]
        set_count = count if count <= _ALWAYS_APART else max(_BUDGET // max(count, self._threads), _FEWEST_SETS)
        sets = np.broadcast_to(np.arange(count), sizes.shape)
        if set_count < count:
            sets = _sets_of_like_size(np.abs(self.by_owner(gradient) * sizes), set_count)
            random = np.random.default_rng(0)
            sizes = sizes * random.uniform(0.5, 1, sizes.shape) * random.choice([-1, 1], sizes.shape)
        keys = sets * (classes.max() + 1) + classes
        for key in np.unique(keys):
            yield np.where(keys == key, sizes, 0).reshape(self._values.shape)

    def scale_of(self, direction: Array) -> float:
        """How much smaller than usual steps must be, to be relative to the inputs that move."""
        return float(0.01 ** _tininess(self._values)[direction != 0].max())

    def only(self, owner: int, direction: Array) -> Array:
        """The part of a direction that is one owner's."""
        is_own = np.arange(self._owner_count)[:, None] == owner
        return np.where(is_own, self.by_owner(direction), 0).reshape(direction.shape)


def step_sizes(values: Array) -> Array:
    """What steps are relative to. An infinity stays where it is, whatever its step."""
    return np.where(np.isfinite(values), np.maximum(np.abs(values), _LEAST_SIZE), 1)


def _sets_of_like_size(effects: Array, set_count: int) -> Array:
    """Numbers the set of each entry, row by row."""
    ranks, effects = effects.argsort().argsort(), np.nan_to_num(effects)
    bands = np.log(effects.max(axis=1, keepdims=True) / effects) // np.log(_BAND)
    return ranks * set_count // effects.shape[1] * _BAND_COUNT + np.fmin(bands, _BAND_COUNT - 1).astype(int)


def _tininess(values: Array) -> Array:
    """By how many factors of 100 each is below `_LEAST_SIZE`. A function may change on that scale, as 1 / x does."""
    sizes = np.where(np.isfinite(values) & (values != 0), np.abs(values), 1)
    return np.clip(np.log10(_LEAST_SIZE / sizes) // 2, 0, 140).astype(int)
