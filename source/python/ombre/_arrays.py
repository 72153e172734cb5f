"""The array libraries that callers use. Each is imported only once one of its arrays has been seen.

Inside ombre an array is a NumPy view of the caller's memory or, on a CUDA device, a `DeviceArray`.
"""

from __future__ import annotations

import functools
import importlib
import math
import sys
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from . import _native
from ._types import DType, Shape, is_dict

#: A NumPy array, or a `DeviceArray`, which has the few parts of its interface that ombre uses.
Array = Any

#: Smaller arrays come from NumPy, whose allocator keeps their pages anyway.
_POOLED_BYTES = 64 * 1024
_DLPACK_CUDA = 2
_DLPACK_KINDS = {0: "i", 1: "u", 2: "f", 5: "c", 6: "b"}
_LEGACY_STREAM = 1
_PLAIN = frozenset({np.ndarray, float, int, bool, list, type(None)})


def is_pooled(shape: Shape, dtype: DType) -> bool:
    return math.prod(shape) * dtype.itemsize >= _POOLED_BYTES


class Library:
    """NumPy, and the base of the others."""

    #: The CUDA device that the arrays live on, if any.
    ordinal: int | None = None
    is_torch = False
    is_jax = False
    #: Whether its arrays have no memory yet. Then `launch` runs a kernel; see _jax_ffi.py.
    is_traced = False

    def adopt(self, value: Any) -> Any:
        """One of this library's arrays as ombre's own, in the same memory. Anything else passes through."""
        return value

    def stand_in(self, value: Any, lengths: Iterable[int]) -> Any:
        """A value on the host that fits the same overloads, even if this one has no data.

        `lengths` are those that the overloads' parameters fix.
        """
        return value

    def mark_written(self, value: Any) -> None:
        """Tells the library that a kernel changed one of its arrays in place."""

    def present(self, array: Array) -> Any:
        """A result as one of this library's arrays."""
        return array if array.shape else array[()]

    def empty(self, shape: Shape, dtype: DType) -> Array:
        if not is_pooled(shape, dtype):
            return np.empty(shape, dtype)
        # NumPy's stubs know the buffer protocol only from Python 3.12.
        block: Any = _native.Block(math.prod(shape) * dtype.itemsize)
        return np.ndarray(shape, dtype, block)

    def zeros(self, shape: Shape, dtype: DType) -> Array:
        if not is_pooled(shape, dtype):
            return np.zeros(shape, dtype)
        array = self.empty(shape, dtype)
        array.reshape(-1).view(np.uint8).fill(0)
        return array

    def own_zeros(self, shape: Shape, dtype: DType) -> Any:
        """Zeros that can be an argument of a call on this library's arrays, even of one that is being traced."""
        return self.present(self.zeros(shape, dtype))

    def stream(self) -> int:
        return 0

    def launch(self, program: Any, arguments: list[Any], groups: tuple[int, int, int]) -> None:
        raise NotImplementedError


class Immutable(Library):
    """A library whose arrays a kernel only reads, through the host."""

    def __init__(self, namespace: Any) -> None:
        self._namespace = namespace

    def present(self, array: Array) -> Any:
        return self._namespace.asarray(array)

    def own_zeros(self, shape: Shape, dtype: DType) -> Any:
        return self.zeros(shape, dtype)


class Jax(Immutable):
    is_jax = True

    def __init__(self, module: Any) -> None:
        super().__init__(module.numpy)
        self._tracer = module.core.Tracer

    def adopt(self, value: Any) -> Any:
        if isinstance(value, self._tracer):
            raise TypeError(
                "under JAX's transforms, call a function, or a kernel with outputs=, and take derivatives with "
                "jax.vjp and jax.jvp; got a tracer where an array's memory is needed"
            )
        return value

    def stand_in(self, value: Any, lengths: Iterable[int]) -> Any:
        if not isinstance(value, self._tracer):
            return value
        is_foreign_real = value.dtype.kind == "V"  # such as bfloat16
        return np.zeros(value.shape, np.float32 if is_foreign_real else value.dtype)


@functools.cache
def torch_support() -> Any:
    """The module `_torch`. An import statement would cost each call a microsecond."""
    return importlib.import_module("._torch", __package__)


class Torch(Library):
    is_torch = True

    def __init__(self, module: Any) -> None:
        self.module = module

    def adopt(self, value: Any) -> Any:
        if not isinstance(value, self.module.Tensor):
            return value
        return (value.float() if value.dtype is self.module.bfloat16 else value).numpy(force=True)

    def stand_in(self, value: Any, lengths: Iterable[int]) -> Any:
        return torch_support().stand_in(value, lengths)

    def mark_written(self, value: Any) -> None:
        if isinstance(value, self.module.Tensor):
            self.module.autograd.graph.increment_version(value)

    def present(self, array: Array) -> Any:
        return self.module.from_numpy(array)

    def own_zeros(self, shape: Shape, dtype: DType) -> Any:
        device = "cpu" if self.ordinal is None else f"cuda:{self.ordinal}"
        return self.module.zeros(shape, dtype=getattr(self.module, dtype.name), device=device)


class Cuda(Library):
    """Arrays on a CUDA device, with CuPy's interface. Their own library allocates, converts and copies them."""

    def __init__(self, module: Any, ordinal: int) -> None:
        self.module = module
        self.ordinal = ordinal

    def adopt(self, value: Any) -> Any:
        ordinal = _cuda_ordinal(value)
        if ordinal not in (None, self.ordinal):
            raise ValueError(
                f"the arrays of one call must be on one device, got cuda:{self.ordinal} and cuda:{ordinal}"
            )
        return value if ordinal is None else DeviceArray(value, self)

    def stand_in(self, value: Any, lengths: Iterable[int]) -> Any:
        return super().stand_in(value, lengths) if _cuda_ordinal(value) is None else np.zeros(value.shape, value.dtype)

    def present(self, array: Array) -> Any:
        return array.owner if isinstance(array, DeviceArray) else self.upload(array)

    def empty(self, shape: Shape, dtype: DType) -> Array:
        return DeviceArray(self.allocate(shape, dtype), self)

    def zeros(self, shape: Shape, dtype: DType) -> Array:
        array = self.empty(shape, dtype)
        with self.current():
            array.owner[...] = 0
        return array

    def stream(self) -> int:
        return int(self.module.cuda.get_current_stream(self.ordinal).ptr)

    def current(self) -> Any:
        """A context in which this is the library's current device."""
        return self.module.cuda.Device(self.ordinal)

    def allocate(self, shape: Shape, dtype: DType) -> Any:
        with self.current():
            return self.module.empty(shape, dtype)

    def upload(self, array: Array) -> Any:
        with self.current():
            return self.module.asarray(array)

    def download(self, owner: Any) -> Array:
        return owner.get()


class TorchCuda(Cuda, Torch):
    stand_in = Torch.stand_in

    def adopt(self, value: Any) -> Any:
        if not isinstance(value, self.module.Tensor) or not value.is_cuda:
            return Torch.adopt(self, value)
        return super().adopt((value.float() if value.dtype == self.module.bfloat16 else value).detach().resolve_neg())

    def current(self) -> Any:
        return self.module.cuda.device(self.ordinal)

    def stream(self) -> int:
        return int(self.module.cuda.current_stream(self.ordinal).cuda_stream)

    def allocate(self, shape: Shape, dtype: DType) -> Any:
        return self.module.empty(shape, dtype=getattr(self.module, dtype.name), device=f"cuda:{self.ordinal}")

    def upload(self, array: Array) -> Any:
        return self.module.from_numpy(array).to(f"cuda:{self.ordinal}")

    def download(self, owner: Any) -> Array:
        return owner.numpy(force=True)


class DeviceArray:
    """An array on a CUDA device, seen through DLPack."""

    def __init__(self, owner: Any, library: Cuda) -> None:
        self.owner = owner
        self.library = library
        with library.current():  # PyTorch exports no tensor of another device
            capsule = owner.__dlpack__(stream=library.stream() or _LEGACY_STREAM)
        self.address, shape, code, bits, self._is_contiguous = _native.read_dlpack(capsule)
        self.shape = tuple(shape)
        self.dtype: DType = np.dtype(f"{_DLPACK_KINDS.get(code, 'V')}{bits // 8}")
        self.size = math.prod(self.shape)
        self.nbytes = self.size * self.dtype.itemsize

    def __array__(self, dtype: object = None, copy: object = None) -> Array:
        return self.library.download(self.owner)

    @property
    def strides(self) -> Shape:
        """In bytes or in items: only which of them are zero has a meaning."""
        return tuple(self.owner.stride() if self.library.is_torch else self.owner.strides)

    def __getitem__(self, key: tuple[slice, ...]) -> DeviceArray:
        return DeviceArray(self.owner[key], self.library)

    def on_host(self) -> Array:
        return np.asarray(self)

    def _copy_as(self, shape: Shape, dtype: DType) -> DeviceArray:
        copy = self.library.allocate(shape, dtype)
        with self.library.current():
            copy[...] = self.owner
        return DeviceArray(copy, self.library)

    def copy(self) -> DeviceArray:
        return self._copy_as(self.shape, self.dtype)

    def contiguous(self) -> DeviceArray:
        return self if self._is_contiguous else self.copy()

    def astype(self, dtype: DType, order: str = "C") -> DeviceArray:
        return self._copy_as(self.shape, np.dtype(dtype))

    def broadcast_to(self, shape: Shape) -> DeviceArray:
        return self._copy_as(shape, self.dtype)

    def min(self) -> Any:
        return self.owner.min()

    def max(self) -> Any:
        return self.owner.max()


NUMPY = Library()


def _cuda_ordinal(value: Any) -> int | None:
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack_device__"):
        return None
    kind, ordinal = value.__dlpack_device__()
    return int(ordinal) if kind == _DLPACK_CUDA else None


def library_of(values: Iterable[Any], device: str | None) -> Library:
    """The library of the arrays among `values`, and inside their dicts. One on a CUDA device comes first."""
    found = NUMPY
    for value in values:
        if type(value) in _PLAIN:
            continue
        library = library_of(value.values(), device) if is_dict(value) else _library_of_array(value, device)
        if library.ordinal is not None:
            return library
        if found is NUMPY:
            found = library
    return found


def _library_of_array(value: Any, device: str | None) -> Library:
    may_stay_on_device = device is None or device.startswith("cuda")
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(value, torch.Tensor):
        if value.is_cuda and not may_stay_on_device:
            raise ValueError(f"this module was loaded for the device {device!r}, got a tensor on {value.device}")
        return TorchCuda(torch, value.device.index) if value.is_cuda else Torch(torch)
    if isinstance(value, np.ndarray | np.generic):
        return NUMPY
    if (jax := sys.modules.get("jax")) is not None and isinstance(value, jax.Array):
        return Jax(jax)
    package = type(value).__module__.partition(".")[0]
    if package == "cupy" and may_stay_on_device and (ordinal := _cuda_ordinal(value)) is not None:
        return Cuda(importlib.import_module(package), ordinal)
    return Immutable(value.__array_namespace__()) if hasattr(value, "__array_namespace__") else NUMPY


def map_tree(function: Callable[[Any], Any], tree: Any) -> Any:
    """Applies `function` to all but None in nested dicts."""
    if is_dict(tree):
        return {name: map_tree(function, part) for name, part in tree.items()}
    return None if tree is None else function(tree)
