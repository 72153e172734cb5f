"""Turns an `Operator` into calls through XLA's foreign function interface, while JAX lowers a program.

The operator runs as it would on real memory, but on `_TracedArray`s: variables that each hold a JAX array. Where a
kernel would run, a custom call is added to the program, and what the kernel writes then holds that call's results.
"""

from __future__ import annotations

import functools
import hashlib
import math
import os
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from . import _native
from ._arrays import Array, DeviceArray, Library
from ._operator import Operator
from ._program import Groups, Program, Role
from ._signature import Binding
from ._types import DType, Shape

_TARGET = "ombre"
_HOST = -1


def run_in_xla(operator: Operator, arrays: Sequence[Any], groups: Groups, platform: str) -> list[Any]:
    """`platform` is "cpu" or "cuda"."""
    _register_handler(platform)
    return operator.run(arrays, _Tracing(operator.binding, platform, operator.device), groups)


@functools.cache
def _register_handler(platform: str) -> None:
    with open(os.path.join(jax.ffi.include_dir(), "xla", "ffi", "api", "c_api.h"), "rb") as header:
        handler = _native.xla_handler(header.read(), platform)
    jax.ffi.register_ffi_target(_TARGET, handler, platform="CUDA" if platform == "cuda" else platform)


class _Tracing(Library):
    is_traced = True

    def __init__(self, binding: Binding, platform: str, device: str | None) -> None:
        self._binding = binding
        self._ordinals = [_HOST]
        if platform == "cuda":  # A program is lowered before it is given its devices.
            chosen = (device or "").partition("cuda:")[2]
            every = [each.local_hardware_id for each in jax.local_devices(backend="cuda")]
            self._ordinals = [int(chosen)] if chosen else every
            self.ordinal = self._ordinals[0]

    def adopt(self, value: Any) -> Any:
        if not isinstance(value, jax.Array):
            return value
        is_foreign_real = value.dtype.kind == "V"  # such as bfloat16
        return _TracedArray.of(value.astype(np.float32) if is_foreign_real else value, self)

    def present(self, array: Array) -> Any:
        return array.contents()

    def empty(self, shape: Shape, dtype: DType) -> Array:
        return _TracedArray(shape, dtype, self)

    def zeros(self, shape: Shape, dtype: DType) -> Array:
        array = self.empty(shape, dtype)
        array.owner = array.contents()
        return array

    def launch(self, program: Program, arguments: list[Any], groups: Groups) -> None:
        results: list[_TracedArray] = []
        operands: list[Any] = []
        aliases: dict[int, int] = {}
        #: For each argument, the bytes of a constant or the fields of an `XlaArray` of source/python/xla_launch.h.
        sources: list[Any] = []
        for slot, array in zip(program.slots, arguments, strict=True):
            if slot in program.written_slots:
                if isinstance(array, np.ndarray):  # a placeholder, which nothing reads back
                    array = self.zeros((array.nbytes,), np.dtype(np.uint8))
                if array.owner is not None:  # XLA copies it first if anything else still needs it
                    aliases[len(operands)] = len(results)
                    operands.append(array.memory())
                sources.append((len(results), array.memory_type().dtype.itemsize, False))
                results.append(array)
            elif isinstance(array, np.ndarray):
                sources.append(array.tobytes())
            else:
                index = len(program.written_slots) + len(operands)
                sources.append((index, array.memory_type().dtype.itemsize, self._is_uniform(*slot)))
                operands.append(array.memory())

        call = jax.ffi.ffi_call(_TARGET, [array.memory_type() for array in results], input_output_aliases=aliases)
        for array, memory in zip(results, call(*operands, key=self._register(program, sources, groups)), strict=True):
            array.set_memory(memory)

    def _is_uniform(self, role: int, index: int) -> bool:
        if role != Role.INPUT:
            return False
        type = self._binding.leaves[index].type
        return type.space is not None and not type.is_unsized

    def _register(self, program: Program, sources: list[Any], groups: Groups) -> str:
        """The key is all that XLA and JAX's cache on disk know of a kernel, so it is a digest of all that it does."""
        root = self._binding.signature.root
        request, device = root.origin_of(program)
        programs = {
            ordinal: (program if ordinal == _HOST else root.program(request, f"cuda:{ordinal}")).native
            for ordinal in self._ordinals
        }
        facts = _native.__version__, device, self._ordinals, sources, groups
        key = hashlib.sha256(_native.kernel_identity(program.native) + repr(facts).encode()).hexdigest()
        _native.add_xla_launch(key, programs, sources, groups)
        return key


class _TracedArray(DeviceArray):
    """Its `owner` is a JAX array, or for a struct a dict with one of these for each field. None is not yet written."""

    def __init__(self, shape: Shape, dtype: DType, library: Any, owner: Any = None) -> None:
        self.owner = owner
        self.library = library
        self.shape = tuple(shape)
        self.dtype = np.dtype(dtype)
        self.size = math.prod(shape)
        self.nbytes = self.size * self.dtype.itemsize

    @staticmethod
    def of(value: Any, library: Library) -> _TracedArray:
        return _TracedArray(value.shape, value.dtype, library, value)

    def contents(self) -> Any:
        """Zeros if nothing has been written, as in a call on no elements."""
        if self.owner is not None:
            return self.owner
        if self.dtype.names is None:
            return jnp.zeros(self.shape, self.dtype)
        parts = {name: self.dtype[name] for name in self.dtype.names}
        return {name: self.library.zeros(self.shape + part.shape, part.base) for name, part in parts.items()}

    def __getitem__(self, field: Any) -> Any:
        return self.contents()[field]

    def __setitem__(self, whole: Any, value: Any) -> None:
        self.owner = value.owner if isinstance(value, _TracedArray) else jnp.asarray(value)

    def copy(self) -> _TracedArray:
        owner = self.owner
        if isinstance(owner, dict):
            owner = {name: part.copy() for name, part in owner.items()}
        return _TracedArray(self.shape, self.dtype, self.library, owner)

    def contiguous(self) -> _TracedArray:
        return self

    def on_host(self) -> _TracedArray:
        """That is left to the moment when the kernel runs."""
        return self

    def astype(self, dtype: DType, order: str = "C") -> _TracedArray:
        return self.of(self.contents().astype(dtype), self.library)

    def min(self) -> int:
        """The values are unknown, so whole numbers pass the check of their range, and wrap as in JAX."""
        return 0

    max = min

    def memory_type(self) -> Any:
        """XLA has no structs. An array of them is rows of words, each as wide as its narrowest scalar."""
        if self.dtype.names is None:
            return jax.ShapeDtypeStruct(self.shape, self.dtype)
        word = np.dtype(f"u{_narrowest(self.dtype)}")
        return jax.ShapeDtypeStruct((self.size, self.dtype.itemsize // word.itemsize), word)

    def memory(self) -> Any:
        """Of `memory_type`."""
        if self.dtype.names is None:
            return self.contents()
        type = self.memory_type()
        return self._to_words(type.dtype).reshape(type.shape)

    def set_memory(self, memory: Any) -> None:
        if self.dtype.names is None:
            self.owner = memory
        else:
            self._from_words(memory)

    def _to_words(self, word: DType) -> Any:
        """With a row for each item."""
        if self.dtype.names is None:
            return jax.lax.bitcast_convert_type(self.contents(), word)
        columns, end = [], 0
        for name, first, count in _field_spans(self.dtype, word):
            columns += [jnp.zeros((self.size, first - end), word), self[name]._to_words(word).reshape(self.size, count)]
            end = first + count
        return jnp.concatenate([*columns, jnp.zeros((self.size, self.dtype.itemsize // word.itemsize - end), word)], 1)

    def _from_words(self, words: Any) -> None:
        count = self.dtype.itemsize // words.dtype.itemsize
        if self.dtype.names is None:
            self.owner = jax.lax.bitcast_convert_type(words.reshape(self.shape + (count,) * (count > 1)), self.dtype)
            return
        self.owner, rows = self.contents(), words.reshape(self.size, count)
        for name, first, count in _field_spans(self.dtype, words.dtype):
            self[name]._from_words(rows[:, first : first + count])


def _narrowest(dtype: DType) -> int:
    if dtype.names is None:
        return dtype.itemsize
    return min((_narrowest(dtype[name].base) for name in dtype.names), default=1)


def _field_spans(dtype: DType, word: DType) -> list[tuple[str, int, int]]:
    """The name of each field, its first word, and its number of words."""
    fields: Any = dtype.fields
    return [(name, at // word.itemsize, part.itemsize // word.itemsize) for name, (part, at, *_) in fields.items()]
