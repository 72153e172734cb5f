"""Turns what the caller passes into C-contiguous arrays of the shader's types, or says exactly what is wrong.

An array that already fits comes back as the same object, which is how callers know that nothing was copied.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ._arrays import Array, DeviceArray
from ._errors import require_choice
from ._types import DType, Leaf, Shape, Type, is_dict, kind_of

_BYTE = np.dtype(np.uint8)
_NUMBERS = (float, int)
_HALF_MAX = 65504
#: In the order of the values that `SamplerFlag` of source/compiler/emulate_textures.h makes.
_SAMPLERS = ("wrap", "clamp", "nearest wrap", "nearest clamp")


def to_leaf(value: object, leaf: Leaf) -> Array:
    if leaf.type.space is not None:
        return _to_memory(value, leaf.type, leaf.label, is_derivative=False)
    array = _to_numbers(value, leaf.type, leaf.label)
    if leaf.shape:
        check_trailing_axes(leaf, array.shape)
    return array


def refuse_widened_bytes(original: object, leaf: Leaf) -> None:
    """NumPy cannot view a tensor of bfloat16, so that is adopted as floats, which have other bytes."""
    if leaf.type.is_byte_addressed and str(getattr(original, "dtype", "")) == "torch.bfloat16":
        raise TypeError(f"{leaf.label} takes a tensor's bytes, so pass one of bfloat16 as tensor.view(torch.int16)")


def check_trailing_axes(leaf: Leaf, shape: Shape) -> None:
    if leaf.shape and shape[-len(leaf.shape) :] != leaf.shape:
        raise _shape_error(leaf.label, leaf.type, _pattern(leaf.shape), shape)


def to_derivative(value: object, leaf: Leaf, shape: Shape, label: str) -> Array:
    """A tangent or cotangent for an array of `shape`. One number stands for itself throughout."""
    array = _to_numbers(value, leaf.type, label)
    if array.shape == shape:
        return array
    if array.shape:
        raise _shape_error(label, leaf.type, str(shape), array.shape)
    return array.broadcast_to(shape) if isinstance(array, DeviceArray) else np.full(shape, array)


def to_memory_derivative(value: object, leaf: Leaf, primal: Array, label: str) -> Array:
    if leaf.type.is_byte_addressed and primal.dtype.kind == "f":  # its floats lie where the buffer's own do
        array = _to_numbers(value, leaf.type, label, primal.dtype)
    else:
        array = _to_memory(value, leaf.type, label, is_derivative=True)
    if array.nbytes != primal.nbytes or (leaf.type.texture_axes and array.shape != primal.shape):
        raise _shape_error(label, leaf.type, str(primal.shape), array.shape)
    if is_by_rows(array, leaf.type) != is_by_rows(primal, leaf.type):
        raise ValueError(
            f"{label} expects {leaf.type.name} in the form of its values: both flat, or both as rows and columns"
        )
    return array


def is_by_rows(array: Array, type: Type) -> bool:
    """Whether the array gives as rows and columns what the shader stores by columns. A flat one is that storage.

    The kernel is then built to use the array where it lies; see source/compiler/store_by_rows.h.
    """
    return type.holds_column_major and (array.dtype.names is not None if type.scalar is None else len(array.shape) > 1)


def as_dicts(value: Any) -> Any:
    """With each structured array as a dict of its fields, for the frameworks, which have none."""
    names = value.keys() if is_dict(value) else getattr(getattr(value, "dtype", None), "names", None)
    return value if names is None else {name: as_dicts(value[name]) for name in names}


def unpack(packed: Array, type: Type, is_derivative: bool, is_differentiable: bool = True) -> Any:
    """The contents or the derivative of memory that was given as a dict, as such a dict."""
    if is_derivative and not (is_differentiable and type.has_derivative()):
        return None
    if type.scalar is not None:
        return packed.copy()
    return {name: unpack(packed[name], part, is_derivative, flag) for name, part, flag in type.fields}


def packed_fields(value: Any, packed: Array) -> Iterator[tuple[Any, Array]]:
    """Pairs each array in a dict with its copy in the structured array that was made from the dict."""
    if isinstance(value, Mapping):
        for name, part in value.items():
            yield from packed_fields(part, packed[name])
    else:
        yield value, packed


def _pattern(shape: Shape) -> str:
    return f"({', '.join(['...', *map(str, shape)])})"


def _shape_error(label: str, type: Type, wanted: str, got: Shape) -> ValueError:
    return ValueError(f"{label} expects {type.name} with shape {wanted}, got shape {got}")


def _as_array(value: object, type: Type, label: str) -> Array:
    if isinstance(value, DeviceArray):
        return value
    try:
        return np.asarray(value)
    except ValueError:
        raise ValueError(f"{label} expects {type.name}, got rows of unequal length") from None
    except RuntimeError as refusal:  # PyTorch's, for a tensor that requires grad
        if not isinstance(value, list | tuple):
            raise
        raise TypeError(
            f"{label} expects {type.name}, got a {value.__class__.__name__} of tensors that require grad; "
            "join them with torch.stack"
        ) from refusal


def _to_numbers(value: Any, type: Type, label: str, scalar: DType | None = None) -> Array:
    """Whole numbers convert to any number type if they fit, and reals only to real types."""
    storage = type.storage if scalar is None else scalar
    if value.__class__ in _NUMBERS and storage.kind == "f" and -_HALF_MAX <= value <= _HALF_MAX:
        return np.array(value, storage)  # it fits any real type, and the checks below would take longer than the call
    array = value if value.__class__ is np.ndarray else _as_array(value, type, label)
    if array.dtype == storage and not type.is_bool:
        return _contiguous(array)

    kind = array.dtype.kind
    if kind == "O" and array.size and all(isinstance(item, int) for item in array.flat):
        kind = "i"  # too large for any of NumPy's integers
    if kind not in "biuf":
        raise TypeError(f"{label} expects {type.name}, got {kind_of(value)}")
    if storage.kind != "f" and kind != "b" and array.size:
        if kind == "f":
            raise TypeError(f"{label} expects {type.name}, got real numbers ({array.dtype}); round and cast them first")
        least, most = (0, 1) if type.is_bool else (np.iinfo(storage).min, np.iinfo(storage).max)
        for extreme in (int(array.min()), int(array.max())):
            if not least <= extreme <= most:
                raise ValueError(f"{label} expects {type.name}, from {least} to {most}, got {extreme}")
    try:
        with np.errstate(over="raise"):
            return _contiguous(array) if array.dtype == storage else array.astype(storage, order="C")
    except (FloatingPointError, OverflowError):
        raise ValueError(f"{label} expects {type.name}, got a number too large for {storage}") from None


def _contiguous(array: Array) -> Array:
    if isinstance(array, DeviceArray):
        return array.contiguous()
    flags = array.flags
    return array if flags.c_contiguous and flags.aligned else array.copy(order="C")


def _to_memory(value: object, type: Type, label: str, is_derivative: bool) -> Array:
    if type.texture_axes:
        return _to_texture(value, type, label)
    if type.space in ("sampler", "comparison_sampler"):
        require_choice(label, value if isinstance(value, str) else kind_of(value), _SAMPLERS)
        return np.array(_SAMPLERS.index(str(value)), np.uint32)
    if isinstance(value, DeviceArray) and not type.is_unsized and not is_derivative:
        value = value.on_host()  # a kernel takes its uniforms from the host
    if type.is_byte_addressed and isinstance(value, np.ndarray | DeviceArray) and not value.dtype.hasobject:
        return _contiguous(value)
    if type.scalar is None and isinstance(value, Mapping):
        return _pack(value, type, label, is_derivative)
    array = _as_array(value, type, label)
    item_bytes = type.storage.itemsize * math.prod(type.shape)

    if array.dtype == _BYTE and len(array.shape) == 1:
        if not type.is_unsized and array.nbytes < item_bytes:
            raise ValueError(f"{label} expects {type.name}, which takes {item_bytes} bytes, got {array.nbytes}")
        return _contiguous(array)
    if type.scalar is not None:
        return _check_items(_to_numbers(value, type, label), type, type.shape, label)
    if array.dtype == type.storage:
        return _check_items(_contiguous(array), type, type.shape, label)
    if array.dtype.names is not None:
        return _pack(array, type, label, is_derivative)

    scalars = type.scalar_types()
    if len(scalars) == 1 and (scalar := scalars.pop()).kind != "b":
        return _check_items(_to_numbers(value, type, label, scalar), type, (item_bytes // scalar.itemsize,), label)
    raise TypeError(f"{label} expects {type.name}, as a dict, a structured array or raw bytes, got {kind_of(value)}")


def _to_texture(value: object, type: Type, label: str) -> Array:
    if type.storage.kind == "f" and getattr(value, "dtype", None) == _BYTE:
        raise TypeError(f"{label} expects {type.name}, got an array of uint8; divide it by 255 first")
    array = _to_numbers(value, type, label)
    if len(array.shape) < type.texture_axes or array.shape[type.texture_axes :] != type.shape or not array.size:
        axes = ("depth", "height", "width")[-type.texture_axes :]
        raise _shape_error(label, type, f"({', '.join(map(str, axes + type.shape))})", array.shape)
    return array


def _check_items(array: Array, type: Type, item: Shape, label: str) -> Array:
    """Memory takes items on the trailing axes, or all their numbers along one axis."""
    count, is_flat = math.prod(item), len(array.shape) == 1
    if not type.is_unsized:
        if array.shape == item or (is_flat and array.size == count):
            return array
        raise _shape_error(label, type, str(item), array.shape)
    if array.shape and (not item or array.shape[-len(item) :] == item or (is_flat and array.size % count == 0)):
        return array
    raise _shape_error(label, type, _pattern(item) if item else "(n,)", array.shape)


def _pack(value: object, type: Type, label: str, is_derivative: bool) -> Array:
    """Interleaves the fields of a struct. Those of a buffer each carry its axis."""
    columns = list(_columns(value, type, label, (), type.shape, is_derivative))
    items = next((column.shape[: len(column.shape) - len(shape)] for _, _, shape, column in columns), ())
    items = (items or (1,)) if type.is_unsized else ()
    traced = (column.library for *_, column in columns if isinstance(column, DeviceArray))
    packed = next(traced, np).zeros(items + type.shape, type.storage)
    for path, part, shape, column in columns:
        if column.shape != items + shape:
            raise _shape_error(".".join((label, *path)), part, str(items + shape), column.shape)
        place = packed
        for name in path:
            place = place[name]
        place[...] = column
    return packed


def _columns(
    value: object, type: Type, label: str, path: tuple[str, ...], outer: Shape, is_derivative: bool
) -> Iterator[tuple[tuple[str, ...], Type, Shape, Array]]:
    for (name, part, _), given in zip(type.fields, type.field_values(value, label, is_derivative), strict=True):
        place, shape = f"{label}.{name}", outer + part.shape
        if part.scalar is None:
            yield from _columns(given, part, place, (*path, name), shape, is_derivative)
        elif given is not None or not is_derivative:
            column = _to_numbers(given, part, place)
            yield (*path, name), part, shape, column.on_host() if isinstance(column, DeviceArray) else column
