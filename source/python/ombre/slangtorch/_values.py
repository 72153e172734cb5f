"""The arguments of a launch: from tuples, dicts and tensors to the list of scalars that a kernel takes, and back."""

from __future__ import annotations

import re
from collections import namedtuple
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .._errors import listing
from .._types import kind_of
from ._tensors import MAX_AXES, Tensor, read_tensor

#: Each scalar is packed in a slot of eight bytes.
_SLOT_FORMATS = {
    "bool": "?7x",
    **{"int8": "b7x", "int16": "h6x", "int32": "i4x", "int64": "q"},
    **{"uint8": "B7x", "uint16": "H6x", "uint32": "I4x", "uint64": "Q"},
    **{"float16": "e6x", "float32": "f4x", "float64": "d"},
}
_TENSOR_SCALARS = 2 * MAX_AXES + 2

DiffTensorView = namedtuple("DiffTensorView", ["value", "grad"], defaults=[None])


class Arguments:
    """The scalars of some values, in order. Each tensor's first is its position, which is filled in later."""

    def __init__(self) -> None:
        self.scalars: list[Any] = []
        #: Each tensor, with the index of its position among the scalars. One that was left out is None.
        self.tensors: list[tuple[int, Tensor | None]] = []


class ValueType:
    #: For `struct.pack`.
    format = ""

    def flatten(self, value: Any, label: str, into: Arguments) -> None:
        raise NotImplementedError

    def rebuild(self, scalars: Iterator[Any], tensors: Mapping[int, Any]) -> Any:
        """The reverse of `flatten`, as nested tuples. The position of a tensor is its key in `tensors`."""
        raise NotImplementedError


class Unsupported(ValueType):
    def __init__(self, name: str) -> None:
        self._name = name

    def flatten(self, value: Any, label: str, into: Arguments) -> None:
        raise TypeError(f"{label} is a {self._name}, which slangtorch cannot pass; make it a TensorView")


class Number(ValueType):
    def __init__(self, dtype: str) -> None:
        self.format = _SLOT_FORMATS[dtype]
        self._dtype = dtype
        is_integer = "int" in dtype
        self._range = range(np.iinfo(dtype).min, np.iinfo(dtype).max + 1) if is_integer else None
        self._largest = float(np.finfo(dtype).max) if "float" in dtype else 1.0

    def flatten(self, value: Any, label: str, into: Arguments) -> None:
        number = value.item() if hasattr(value, "item") and np.prod(value.shape) == 1 else value
        if not isinstance(number, int | float) or (self._range and isinstance(number, float)):
            raise TypeError(f"{label} expects one {self._dtype}, got {kind_of(value)}")
        if self._range and number not in self._range:
            raise ValueError(f"{label} expects one {self._dtype}, and {number} does not fit")
        # `struct` refuses to round a real to an infinity.
        into.scalars.append(number if self._range or abs(number) <= self._largest else number * np.inf)

    def rebuild(self, scalars: Iterator[Any], tensors: Mapping[int, Any]) -> Any:
        return next(scalars)


class Series(ValueType):
    """A vector, a matrix of rows, or an array."""

    def __init__(self, element: ValueType, length: int) -> None:
        self.format = element.format * length
        self._element = element
        self._length = length

    def flatten(self, value: Any, label: str, into: Arguments) -> None:
        if not hasattr(value, "__len__") or isinstance(value, str | Mapping):
            raise ValueError(f"{label} expects a tuple or a list of {self._length}, got {kind_of(value)}")
        if len(value) != self._length:
            raise ValueError(f"{label} expects {self._length} items, got {len(value)}")
        for index, part in enumerate(value):
            self._element.flatten(part, f"{label}[{index}]", into)

    def rebuild(self, scalars: Iterator[Any], tensors: Mapping[int, Any]) -> Any:
        return tuple(self._element.rebuild(scalars, tensors) for _ in range(self._length))


class Struct(ValueType):
    def __init__(self, fields: Mapping[str, ValueType]) -> None:
        self.format = "".join(field.format for field in fields.values())
        self.fields = fields

    def flatten(self, value: Any, label: str, into: Arguments) -> None:
        if isinstance(value, Mapping) and value.keys() == self.fields.keys():
            value = [value[name] for name in self.fields]
        if not isinstance(value, tuple | list) or len(value) != len(self.fields):
            given = listing(value) if isinstance(value, Mapping) else kind_of(value)
            raise TypeError(f"{label} expects a dict or a tuple with the fields {listing(self.fields)}, got {given}")
        for (name, field), part in zip(self.fields.items(), value, strict=True):
            field.flatten(part, f"{label}.{name}", into)

    def rebuild(self, scalars: Iterator[Any], tensors: Mapping[int, Any]) -> Any:
        return tuple(field.rebuild(scalars, tensors) for field in self.fields.values())


class View(ValueType):
    """A `TensorView` or a `TorchTensor`."""

    format = "q" * _TENSOR_SCALARS

    def __init__(self, dtype: str, width: int) -> None:
        self.dtype = dtype
        self._width = width

    def flatten(self, value: Any, label: str, into: Arguments) -> None:
        tensor = None if value is None else read_tensor(value, self.dtype, self._width, label)
        into.tensors.append((len(into.scalars), tensor))
        if tensor is None:
            into.scalars += [0] * _TENSOR_SCALARS
        else:
            padding = (0,) * (MAX_AXES - len(tensor.shape))
            into.scalars += (0, *tensor.strides, *padding, *tensor.shape, *padding, len(tensor.shape))

    def rebuild(self, scalars: Iterator[Any], tensors: Mapping[int, Any]) -> Any:
        return tensors.get(self.read(scalars)[0])

    @staticmethod
    def read(scalars: Iterator[Any]) -> tuple[int, Sequence[int]]:
        """The position and the shape."""
        position, *rest, dims = (next(scalars) for _ in range(_TENSOR_SCALARS))
        return position, rest[MAX_AXES:][:dims]


class DiffView(Struct):
    """A `DiffTensorView` whose derivatives are in one tensor: the values alone, or a pair."""

    def flatten(self, value: Any, label: str, into: Arguments) -> None:
        parts = value if isinstance(value, tuple | list) else (value,)
        if len(parts) not in (1, 2):
            raise ValueError(f"{label} expects a tensor, or a pair of it and its derivative, got {len(parts)} items")
        derivative = parts[1] if len(parts) == 2 else None
        self.fields["primal"].flatten(parts[0], label, into)
        # A [TorchEntryPoint] spells out the struct that holds the derivative.
        wrapped = derivative if isinstance(derivative, tuple) else (derivative,)
        self.fields["diff"].flatten(wrapped, label, into)


class Types:
    """Reads the descriptions of source/python/slangtorch.cpp, and makes a named tuple for each struct."""

    def __init__(self) -> None:
        self.tuple_classes: dict[str, Any] = {"DiffTensorView": DiffTensorView}

    def read(self, description: Mapping[str, Any]) -> ValueType:
        match description["kind"]:
            case "scalar":
                return Number(description["dtype"])
            case "sequence":
                return Series(self.read(description["element"]), description["length"])
            case "tensor":
                return View(description["dtype"], description["width"])
            case "struct":
                return self._read_struct(description["name"], self.read_fields(description["fields"]).fields)
        return Unsupported(description["name"])

    def read_fields(self, fields: Sequence[tuple[str, Any]]) -> Struct:
        return Struct({name: self.read(type) for name, type in fields})

    def _read_struct(self, name: str, fields: Mapping[str, ValueType]) -> Struct:
        if re.fullmatch(r"DiffTensorView<\w+, AtomicAdd>", name):
            return DiffView(fields)
        name = name.partition("<")[0].rpartition(".")[2]
        if name.isidentifier():
            self.tuple_classes.setdefault(name, namedtuple(name, list(fields), rename=True))
        return Struct(fields)
