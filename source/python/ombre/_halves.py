"""A backward kernel keeps the gradient of each half in a float32. These are the arrays for that, and the way back."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ._arrays import Array, DeviceArray
from ._types import DType, Leaf, Shape, Type, is_dict

_HALF = np.dtype(np.float16)
_BYTE = np.dtype(np.uint8)


def gradient_leaf(leaf: Leaf) -> Leaf:
    return leaf._replace(type=leaf.type.gradient_type) if leaf.type.holds_halves else leaf


def gradient_form(type: Type, shape: Shape, dtype: DType) -> tuple[Shape, DType]:
    """The shape and the dtype of what a kernel takes for the gradient of such an array."""
    if not type.holds_halves:
        return shape, dtype
    if dtype == _BYTE:
        count = math.prod(shape) // (type.storage.itemsize * math.prod(type.shape))
        shape = (count, *type.shape) if type.is_unsized else type.shape
    return shape, np.dtype(np.float32) if dtype == _HALF else type.gradient_type.storage


def as_items(value: Any, type: Type) -> Any:
    """Raw bytes that hold halves, as an array of `type` on the host. Anything else passes through."""
    if not type.holds_halves or not isinstance(value, np.ndarray | DeviceArray) or value.dtype != _BYTE:
        return value
    shape = gradient_form(type, value.shape, _BYTE)[0]
    return np.frombuffer(np.ascontiguousarray(value), type.storage, math.prod(shape)).reshape(shape)


def keeps_halves(value: Any, type: Type) -> bool:
    """Whether the caller's `value` holds the halves of `type` as halves."""
    if is_dict(value):
        return any(keeps_halves(value.get(name), part) for name, part, _ in type.fields)
    dtype = getattr(value, "dtype", None)
    return type.holds_halves and dtype is not None and dtype in (_HALF, type.storage, _BYTE if type.space else _HALF)


def like_argument(gradient: Any, given: Any, type: Type) -> Any:
    """Rounds to halves only where the caller gave halves. `gradient` is a dict if `given` is."""
    if gradient is None or not type.holds_halves:
        return gradient
    if isinstance(gradient, dict):
        return {name: like_argument(gradient[name], given[name], part) for name, part, _ in type.fields}
    if not keeps_halves(given, type):
        return gradient
    dtype = given.dtype
    with np.errstate(over="ignore"):
        narrow = gradient.astype(type.storage if dtype == _BYTE else dtype)
    return narrow.reshape(-1).view(_BYTE) if dtype == _BYTE and isinstance(narrow, np.ndarray) else narrow


def widened(array: Array, type: Type) -> Array:
    """A copy of a gradient that the caller keeps in halves."""
    return as_items(array, type).astype(gradient_form(type, array.shape, array.dtype)[1])


def round_into(array: Array, wide: Array, type: Type) -> None:
    """The reverse of `widened`."""
    narrow = like_argument(wide, array, type)
    if isinstance(array, DeviceArray):
        array.owner[slice(narrow.size) if array.dtype == _BYTE else ...] = array.library.present(narrow)
    else:
        array.reshape(-1)[: narrow.size] = narrow.reshape(-1)
