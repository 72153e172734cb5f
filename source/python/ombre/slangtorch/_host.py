"""A `[TorchEntryPoint]` function. The interpreter runs it, to list the tensors to make and the kernels to start."""

from __future__ import annotations

import functools
import json
import struct
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _native
from ._exported import Exported
from ._kernel import CudaKernel
from ._tensors import allocate
from ._values import Arguments, ValueType, View

_FIRST_LIST_WORDS = 1024


class Command(NamedTuple):
    """See `HostCommand` in source/lower/torch_roots.h."""

    what: str
    operands: Sequence[ValueType]
    unpacker: struct.Struct
    kernel: CudaKernel | None


class TorchFunction(Exported):
    """Takes its arguments in order. A struct, an array or a vector is a tuple, both here and in the result."""

    _kind = "function"

    def __call__(self, *given: Any) -> Any:
        if len(given) != len(self._parameters.fields):
            raise TypeError(
                f"{self._name} expects the arguments ({', '.join(self._parameters.fields)}), got {len(given)}"
            )
        arguments = Arguments()
        for (name, type), value in zip(self._parameters.fields.items(), given, strict=True):
            type.flatten(value, f"{self._name}: {name}", arguments)
        # Zero is left for a tensor that the shader declared and never set.
        inputs = {at + 1: tensor for at, tensor in arguments.tensors if tensor is not None}
        for number in inputs:
            arguments.scalars[number - 1] = number
        tensors = {number: tensor.owner for number, tensor in inputs.items()}

        grid = block = result = None
        for command, scalars in self._commands(arguments):
            if command.what == "allocate" and isinstance(view := command.operands[0], View):
                number, shape = view.read(scalars)
                tensors[number] = allocate(shape, view.dtype, list(inputs.values()))
                continue
            values = [operand.rebuild(scalars, tensors) for operand in command.operands]
            if command.kernel:
                named = dict(zip(command.kernel._parameters.fields, values, strict=True))
                command.kernel(**named).launchRaw(block or (), grid or ())
            elif command.what == "size":
                grid, block = values
            elif command.what == "fill":
                _fill(*values)
            else:
                (result,) = values
        return result

    @functools.cached_property
    def _program(self) -> tuple[_native.Program, list[Command]]:
        program, description = self._shader.build_entry_point(self._number)
        commands = []
        for what, operands, kernel in json.loads(description):
            types = [self._types.read(operand) for operand in operands]
            unpacker = struct.Struct("=" + "".join(type.format for type in types))
            commands.append(
                Command(what, types, unpacker, kernel and CudaKernel(self._shader, kernel, self._types, self._device))
            )
        return program, commands

    def _commands(self, arguments: Arguments) -> Iterator[tuple[Command, Iterator[Any]]]:
        """Each command that the function gives, and the scalars of its operands."""
        program, commands = self._program
        words = np.zeros(0, np.uint64)
        needed = _FIRST_LIST_WORDS
        while needed > len(words):
            words = np.zeros(needed, np.uint64)
            _native.launch_raw(
                program, [(words.ctypes.data, words.nbytes)], self._packer.pack(*arguments.scalars), (1, 1, 1), None
            )
            needed = int(words[0]) + 1
        at = 1
        while at < needed:
            command = commands[words[at]]
            yield command, iter(command.unpacker.unpack_from(words.data, (at + 1) * words.itemsize))
            at += 1 + command.unpacker.size // words.itemsize


def _fill(tensor: Any, value: Any) -> None:
    """The components of a vector go along the last axis."""
    if isinstance(value, tuple):
        for index, component in enumerate(value):
            _fill(tensor[..., index], component)
    elif isinstance(tensor, np.ndarray):
        tensor.fill(value)
    elif tensor is not None:
        tensor.detach().fill_(value)
