"""PyTorch's tensors and NumPy's arrays, as the memory and the strides that a kernel sees."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._types import kind_of

MAX_AXES = 5
_MAX_SCALARS = 2**32


class Tensor(NamedTuple):
    #: Keeps the memory alive.
    owner: Any
    label: str
    #: The CUDA device that it is on, if any.
    ordinal: int | None
    #: As the shader declares it.
    dtype: str
    item_bytes: int
    shape: Sequence[int]
    #: In scalars.
    strides: Sequence[int]
    #: Of its first element, and of all the memory that it spans.
    address: int
    start: int
    end: int

    def unit_axis(self) -> int | None:
        """The last axis, if its elements are adjacent."""
        return len(self.shape) - 1 if self.shape and (self.strides[-1] == 1 or self.shape[-1] <= 1) else None


def read_tensor(value: Any, dtype: str, width: int, label: str) -> Tensor:
    """`width` is the number of scalars in one of the shader's elements."""
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(value, torch.Tensor):
        if not (value.is_cpu or value.is_cuda) or value.layout != torch.strided or value.is_neg():
            raise RuntimeError(f"{label} expects a plain tensor on the CPU or on CUDA")
        actual, item_bytes = str(value.dtype).removeprefix("torch."), value.element_size()
        address, strides, ordinal = value.data_ptr(), value.stride(), value.device.index if value.is_cuda else None
    elif isinstance(value, np.ndarray):
        if not value.flags.aligned or not value.dtype.isnative:
            raise RuntimeError(f"{label} expects an array that is aligned, and in this machine's byte order")
        actual, item_bytes, ordinal = value.dtype.name, value.itemsize, None
        address, strides = value.ctypes.data, tuple(stride // item_bytes for stride in value.strides)
    else:
        raise TypeError(f"{label} expects a tensor, got {kind_of(value)}")

    # PyTorch has little support for unsigned types, so people keep them in signed tensors.
    if actual != dtype and actual.removeprefix("u") != dtype.removeprefix("u"):
        raise RuntimeError(f"{label} expects a tensor of {dtype}, got {actual}")
    shape = tuple(value.shape)
    if len(shape) > MAX_AXES:
        raise RuntimeError(f"{label} has {len(shape)} axes, and a TensorView has at most {MAX_AXES}")
    least, most = _span(shape, strides, label)
    tensor = Tensor(
        value,
        label,
        ordinal,
        dtype,
        item_bytes,
        shape,
        strides,
        address,
        address + least * item_bytes,
        address + most * item_bytes,
    )
    if width > 1 and tensor.unit_axis() is None:
        raise RuntimeError(f"{label} holds vectors, so its last axis must be contiguous")
    return tensor


def _span(shape: Sequence[int], strides: Sequence[int], label: str) -> tuple[int, int]:
    """The offsets of the lowest scalar, and of the one past the highest."""
    if 0 in shape:
        return 0, 0
    least, most = 0, 1
    for size, stride in zip(shape, strides, strict=True):
        if stride > 0:
            most += (size - 1) * stride
        elif stride < 0:
            least += (size - 1) * stride
        elif size > 1:
            raise RuntimeError(f"{label} is broadcast, so its elements share memory; pass its .contiguous()")
    if most - least >= _MAX_SCALARS:
        raise RuntimeError(f"{label} spans {most - least} scalars, and a TensorView has at most {_MAX_SCALARS - 1}")
    return least, most


def group_by_memory(tensors: Sequence[Tensor]) -> list[list[int]]:
    """The indices of the tensors, with those that overlap together. The groups are in order of their least index."""
    groups: list[list[int]] = []
    ends: dict[str, tuple[int, list[int]]] = {}
    for index in sorted(range(len(tensors)), key=lambda index: tensors[index].start):
        tensor = tensors[index]
        end, group = ends.get(tensor.dtype, (0, []))
        if tensor.start >= end:
            groups.append(group := [])
        group.append(index)
        ends[tensor.dtype] = max(end, tensor.end), group
    return sorted(groups, key=min)


def cuda_ordinal(tensors: Sequence[Tensor]) -> int | None:
    """Of the device that they are all on. An empty tensor may be anywhere."""
    placed = [tensor for tensor in tensors if tensor.start != tensor.end] or tensors[:1]
    for tensor in placed[1:]:
        if tensor.ordinal != placed[0].ordinal:
            raise RuntimeError(f"{tensor.label} is not on the same device as {placed[0].label}")
    return placed[0].ordinal if placed else None


def allocate(shape: Sequence[int], dtype: str, inputs: Sequence[Tensor]) -> Any:
    """A tensor of the same library as `inputs`, and on their device."""
    torch = sys.modules.get("torch")
    if torch is None or (inputs and isinstance(inputs[0].owner, np.ndarray)):
        return np.empty(shape, dtype)
    ordinal = cuda_ordinal(inputs) if inputs or not torch.cuda.is_available() else torch.cuda.current_device()
    signed = dtype if dtype == "uint8" else dtype.removeprefix("u")
    return torch.empty(shape, dtype=getattr(torch, signed), device="cpu" if ordinal is None else f"cuda:{ordinal}")
