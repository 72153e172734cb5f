"""Makes sure that what a kernel writes reaches the caller's arrays."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ._arrays import Array, DeviceArray
from ._convert import packed_fields
from ._types import Leaf, kind_of


def check_writes(written: Iterable[Any], used: Iterable[Any], leaves: Any, given: Any, arrays: Any) -> None:
    """Checks that what a kernel writes will reach the caller. `arrays` are what `given` was converted to.

    `written` and `used` hold indices of the other three.
    """
    for index in written:
        leaf, array = leaves[index], arrays[index]
        for value, converted in packed_fields(given[index], array):
            _check_writable(leaf, value, converted, is_copied_back=isinstance(given[index], Mapping))
        for other in used:
            if other != index and _overlap(array, arrays[other]):
                name = leaves[other].name
                raise ValueError(f"{leaf.label} is written, so it must not share memory with {name}; pass a copy")


def copy_back(written: Iterable[Any], given: Any, arrays: Any) -> None:
    """Updates the dicts that were packed into buffers that a kernel wrote."""
    for index in written:
        if isinstance(given[index], Mapping):
            for value, packed in packed_fields(given[index], arrays[index]):
                value[...] = packed


def _check_writable(leaf: Leaf, value: Any, converted: Array, is_copied_back: bool) -> None:
    if isinstance(value, DeviceArray) and value is converted:
        return
    problem = kind_of(value)
    if isinstance(value, np.ndarray):
        if not value.flags.writeable:
            problem = "a read-only array"
        elif value.dtype == converted.dtype:
            if is_copied_back or not value.size or np.may_share_memory(value, converted):
                return
            problem = "an array that is not contiguous"
    elif isinstance(value, DeviceArray):
        problem = f"a CUDA array of {value.dtype} that would have to be copied"
    raise TypeError(
        f"{leaf.label} is written, so it expects a contiguous, writable array of {converted.dtype}, got {problem}"
    )


def _overlap(first: Array, second: Array) -> bool:
    if isinstance(first, DeviceArray) != isinstance(second, DeviceArray):
        return False
    if isinstance(first, DeviceArray):
        return bool(
            max(first.address, second.address) < min(first.address + first.nbytes, second.address + second.nbytes)
        )
    return bool(np.may_share_memory(first, second))
