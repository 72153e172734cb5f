"""Makes sure that what a kernel writes reaches the caller's arrays."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ._arrays import Array, DeviceArray, Library, map_tree
from ._convert import packed_fields
from ._types import Leaf, is_dict, kind_of


class Passed(NamedTuple):
    """One value at each step of its way to a kernel. A step that copies it may lose a write."""

    leaf: Leaf
    #: As the caller gave it.
    original: Any
    #: After `Library.adopt`.
    adopted: Any
    #: What the kernel gets.
    array: Array

    @staticmethod
    def own(leaf: Leaf, array: Array) -> Passed:
        """For an array that the caller never sees."""
        return Passed(leaf, array, array, array)


def check_writes(written: Iterable[Passed], used: Sequence[Passed] = ()) -> None:
    """Checks that what a kernel writes will reach the caller, and overlaps nothing else that it uses."""
    for leaf, original, adopted, array in written:
        _check_adopted_in_place(leaf, original, adopted)
        for value, converted in packed_fields(adopted, array):
            _check_writable(leaf, value, converted, is_copied_back=isinstance(adopted, Mapping))
        for other in used:
            if other.leaf is not leaf and _overlap(array, other.array):
                name = other.leaf.name
                raise ValueError(f"{leaf.label} is written, so it must not share memory with {name}; pass a copy")


def copy_back(written: Iterable[Passed]) -> None:
    """Updates the dicts that were packed into buffers that a kernel wrote."""
    for each in written:
        if isinstance(each.adopted, Mapping):
            for value, packed in packed_fields(each.adopted, each.array):
                value[...] = packed


def finish_writes(written: Sequence[Passed], library: Library) -> None:
    """As `copy_back`, and tells the caller's library of the changes."""
    copy_back(written)
    for each in written:
        map_tree(library.mark_written, each.original)


def _check_adopted_in_place(leaf: Leaf, original: Any, adopted: Any) -> None:
    """A tensor that NumPy cannot view, such as one of bfloat16, is adopted as a copy."""
    if original is adopted:
        return
    if is_dict(original):
        for name, part in original.items():
            _check_adopted_in_place(leaf, part, adopted[name])
    elif hasattr(original, "data_ptr") and adopted.size:
        address = adopted.owner.data_ptr() if isinstance(adopted, DeviceArray) else adopted.ctypes.data
        if address != original.data_ptr():
            raise TypeError(
                f"{leaf.label} is written, so it expects a tensor that can be used where it lies, got one of "
                f"{original.dtype} on {original.device} that would have to be copied"
            )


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
