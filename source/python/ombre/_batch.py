"""Broadcasts the leading axes of a call's arguments, without copying any."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ._arrays import Array
from ._types import Leaf, Shape

MAX_ELEMENTS = 2**31 - 1


class Pattern(NamedTuple):
    """What a kernel is specialised to. See `Mapping` in source/compiler/mapped_kernel.h."""

    rank: int
    #: For each leaf, a bit for each axis that it spans; the last axis is bit 0.
    axes: tuple[int, ...]
    #: Likewise, those of its axes along which it repeats one stored item. Empty if no leaf does.
    repeated_axes: tuple[int, ...] = ()
    #: The leaves for which `is_by_rows` holds.
    by_rows: tuple[int, ...] = ()

    def spans_batch(self, leaf: int) -> bool:
        return self.axes[leaf] == (1 << self.rank) - 1


class Batch(NamedTuple):
    shape: Shape
    size: int
    pattern: Pattern
    #: The kernel's uniforms.
    element_count: list[Array]
    axis_sizes: list[Array]


def leading_shapes(leaves: Sequence[Leaf], shapes: Sequence[Shape]) -> list[Shape]:
    """The axes of each leaf's array that are mapped over."""
    pairs = zip(leaves, shapes, strict=True)
    return [() if leaf.type.space else tuple(shape[: len(shape) - len(leaf.shape)]) for leaf, shape in pairs]


def broadcast(leaves: Sequence[Leaf], shapes: Sequence[Shape], stored_shapes: Sequence[Shape]) -> Batch:
    """`shapes` has the whole shape of each leaf. In `stored_shapes`, an axis along which it repeats has length 1."""
    leading = leading_shapes(leaves, shapes)
    # The stored arrays count as leaves of their own, whose axes are compared with those of the whole at the end.
    both = leading + leading_shapes(leaves, stored_shapes)
    lengths: list[int] = []
    merged_sizes: list[int] = []
    merged_spans: list[list[bool]] = []
    for axis in range(1, max(map(len, leading), default=0) + 1):
        along = [shape[-axis] if axis <= len(shape) else 1 for shape in both]
        spans = [length != 1 for length in along]
        lengths.append(_common_length(along, leaves, leading))
        if merged_spans and merged_spans[-1] == spans:
            merged_sizes[-1] *= lengths[-1]
        elif any(spans):
            merged_sizes.append(lengths[-1])
            merged_spans.append(spans)

    size = math.prod(lengths)
    if size > MAX_ELEMENTS:
        raise ValueError(f"a call maps over at most {MAX_ELEMENTS} elements, got {size}; split the batch")
    if not merged_spans:  # One element. Use the kernel that a longer batch of these arguments would.
        merged_spans.append([bool(shape) for shape in both])
    masks = [sum(spans[at] << bit for bit, spans in enumerate(merged_spans)) for at in range(len(both))]
    axes = tuple(masks[: len(leaves)])
    repeated = tuple(whole & ~stored for whole, stored in zip(axes, masks[len(leaves) :], strict=True))
    pattern = Pattern(len(merged_spans), axes, repeated if any(repeated) else ())
    count, *sizes = (np.array(number if size else 0, np.uint32) for number in (size, *merged_sizes))
    return Batch(tuple(reversed(lengths)), size, pattern, [count], list(sizes))


def _common_length(along: list[int], leaves: Sequence[Leaf], leading: list[Shape]) -> int:
    first = next((at for at, length in enumerate(along) if length != 1), 0)
    for at, length in enumerate(along):
        if length not in (1, along[first]):
            raise ValueError(
                f"{leaves[at].label} expects leading axes that broadcast with those of {leaves[first].name}, "
                f"{leading[first]}, got {leading[at]}"
            )
    return along[first]
