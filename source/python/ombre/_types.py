"""Shader types as the host sees them, and their leaves: the arrays that stand for a value of each.

The order of leaves is that of source/compiler/leaves.h.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple, TypeGuard

import numpy as np

from ._errors import listing

Shape = tuple[int, ...]
DType = np.dtype[Any]

_SCALAR_NAMES = {"float16": "half", "float32": "float", "float64": "double", "int32": "int", "uint32": "uint"}
_SPACE_NAMES = {
    "buffer": "StructuredBuffer<{}>",
    "rw_buffer": "RWStructuredBuffer<{}>",
    "bytes": "ByteAddressBuffer",
    "rw_bytes": "RWByteAddressBuffer",
    "constant_buffer": "ConstantBuffer<{}>",
    "uniform": "{}",
    "sampler": "SamplerState",
    "comparison_sampler": "SamplerComparisonState",
}
BOOL_STORAGE = np.dtype(np.uint32)


class Field(NamedTuple):
    name: str
    type: Type
    is_differentiable: bool


class Type:
    """Numbers (`scalar` is set) or structs (`fields`), in an array of some `shape`; or else memory that holds them."""

    def __init__(self, description: Mapping[str, Any]) -> None:
        self.space: str | None = description.get("space")
        self.is_byte_addressed = self.space in ("bytes", "rw_bytes")
        #: Whether the memory holds any number of items, rather than one.
        self.is_unsized: bool = description.get("is_unsized", False)
        self.shape: Shape = tuple(description["shape"])
        self.scalar: DType | None = np.dtype(description["scalar"]) if "scalar" in description else None
        self.is_bool = description.get("scalar") == "bool"
        self.fields = [Field(name, Type(type), flag) for name, type, flag in description["fields"]]
        self.holds_column_major: bool = description.get("is_column_major", False) or any(
            field.type.holds_column_major for field in self.fields
        )
        self.name = self._spell(description)
        #: The axes of a texture, before that of its channels; else zero.
        self.texture_axes: int = description.get("texture", ("", 0))[1]
        #: Of the arrays that hold it in memory.
        self.storage = self._storage()
        self.holds_halves = np.dtype(np.float16) in self.scalar_types()

    def _spell(self, description: Mapping[str, Any]) -> str:
        split = len(self.shape) - description.get("numeric_axes", 0)
        name: str = description.get("struct_name", "")
        if self.scalar is not None:
            name = _SCALAR_NAMES.get(self.scalar.name, "bool" if self.is_bool else f"{self.scalar.name}_t")
        name += "x".join(map(str, self.shape[split:])) + "".join(f"[{length}]" for length in self.shape[:split])
        if "texture" in description:
            return f"{description['texture'][0]}<{name}>"
        return _SPACE_NAMES[self.space].format(name) if self.space else name

    def _storage(self) -> DType:
        if self.scalar is not None:
            return BOOL_STORAGE if self.is_bool else self.scalar
        return np.dtype([(name, type.storage, type.shape) for name, type, _ in self.fields], align=True)

    @cached_property
    def gradient_type(self) -> Type:
        """With a float for each half, as in source/ir/cotangent_type.h."""
        import copy  # not needed to load a shader

        wide = copy.copy(self)
        wide.scalar = np.dtype(np.float32) if self.holds_halves and self.scalar is not None else self.scalar
        wide.fields = [field._replace(type=field.type.gradient_type) for field in self.fields]
        wide.storage, wide.holds_halves = wide._storage(), False
        return wide

    def scalar_types(self) -> set[DType]:
        if self.scalar is not None:
            return {self.scalar}
        return {scalar for field in self.fields for scalar in field.type.scalar_types()}

    def holds_reals(self) -> bool:
        return self.is_byte_addressed or any(scalar.kind == "f" for scalar in self.scalar_types())

    def has_derivative(self) -> bool:
        if self.scalar is not None:
            return self.holds_reals()
        return any(field.is_differentiable and field.type.has_derivative() for field in self.fields)

    @property
    def is_leaf(self) -> bool:
        return self.space is not None or self.scalar is not None

    def leaves(self, label: str, is_differentiable: bool, outer: Shape = ()) -> Iterator[Leaf]:
        if self.is_leaf:
            yield Leaf(
                label, self, () if self.space else outer + self.shape, is_differentiable and self.has_derivative()
            )
            return
        for name, type, has_derivative in self.fields:
            yield from type.leaves(f"{label}.{name}", is_differentiable and has_derivative, outer + self.shape)

    def field_values(self, value: object, label: str, is_derivative: bool) -> list[Any]:
        """The value of each field of a struct. A derivative may leave out those that are zero."""
        names = [field.name for field in self.fields]
        if isinstance(value, np.ndarray) and value.dtype.names is not None:
            value = {name: value[name] for name in value.dtype.names}
        if value is None and is_derivative:
            value = {}
        if not is_dict(value):
            raise TypeError(
                f"{label} expects a dict with the fields of {self.name} ({listing(names)}), got {kind_of(value)}"
            )
        if unknown := [name for name in value if name not in names]:
            raise TypeError(
                f"{label} expects the fields of {self.name} ({listing(names)}), got also {listing(unknown)}"
            )
        if not is_derivative and (missing := [name for name in names if name not in value]):
            raise TypeError(
                f"{label} expects the fields of {self.name} ({listing(names)}), but lacks {listing(missing)}"
            )
        return [value.get(name) for name in names]

    def flatten(self, value: object, label: str, is_derivative: bool = False) -> list[Any]:
        """What `value` gives for each leaf."""
        if self.is_leaf:
            return [value]
        pairs = zip(self.fields, self.field_values(value, label, is_derivative), strict=True)
        return [
            leaf for field, part in pairs for leaf in field.type.flatten(part, f"{label}.{field.name}", is_derivative)
        ]

    def unflatten(self, leaves: Iterator[Any]) -> Any:
        """The reverse of `flatten`. A struct all of whose leaves are None is None."""
        if self.is_leaf:
            return next(leaves)
        parts = {field.name: field.type.unflatten(leaves) for field in self.fields}
        return None if parts and all(part is None for part in parts.values()) else parts


class Leaf(NamedTuple):
    #: For messages: "shade(): light.position".
    label: str
    type: Type
    #: The trailing axes that one element takes.
    shape: Shape
    is_differentiable: bool

    @property
    def name(self) -> str:
        """Its label without the function's."""
        return self.label.rpartition(": ")[2]


def is_dict(value: object) -> TypeGuard[Mapping[str, Any]]:
    """Whether it can stand for a struct. PyTorch's `ParameterDict` can, though it is no `Mapping`."""
    if not hasattr(value, "keys"):  # much quicker than the checks below
        return False
    layers = sys.modules.get("torch.nn")
    return isinstance(value, Mapping) or (layers is not None and isinstance(value, layers.ParameterDict))


def kind_of(value: object) -> str:
    """How a message describes what it got."""
    if isinstance(value, np.ndarray):
        return f"an array of {value.dtype} with shape {value.shape}"
    return "None" if value is None else f"a value of type {type(value).__name__}"
