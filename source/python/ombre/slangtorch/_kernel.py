"""A `[CudaKernel]` function, which Python binds to arguments and then launches."""

from __future__ import annotations

import math
import operator
import sys
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .. import _native
from .._errors import listing
from .._program import Mode
from ._exported import Exported
from ._tensors import Tensor, cuda_ordinal, group_by_memory
from ._values import Arguments, Types

_MAX_BLOCK_THREADS = 1024
_MAX_THREADS = 2**32

Size = tuple[int, int, int]


class CudaKernel(Exported):
    """`kernel(x=..., y=...).launchRaw(blockSize=..., gridSize=...)` runs it; `fwd` and `bwd` are its derivatives."""

    _kind = "kernel"

    def __init__(
        self, shader: _native.TorchShader, description: Mapping[str, Any], types: Types, device: str | None
    ) -> None:
        super().__init__(shader, description, types, device)
        #: Each with the numbers of the buffers that it writes.
        self._programs: dict[Any, tuple[_native.Program, list[int]]] = {}

    def __call__(self, /, *positional: Any, **arguments: Any) -> Launch:
        return self._bind(Mode.PRIMAL, positional, arguments)

    def fwd(self, /, *positional: Any, **arguments: Any) -> Launch:
        """Each `DiffTensorView` is a pair of values and tangents."""
        return self._bind(Mode.FORWARD, positional, arguments)

    def bwd(self, /, *positional: Any, **arguments: Any) -> Launch:
        """Each `DiffTensorView` is a pair of values and gradients."""
        return self._bind(Mode.BACKWARD, positional, arguments)

    def _bind(self, mode: Mode, positional: Sequence[Any], given: Mapping[str, Any]) -> Launch:
        names = self._parameters.fields
        if positional:
            raise ValueError(f"{self._name} takes its arguments by keyword: {listing(names)}")
        if unknown := [name for name in given if name not in names]:
            raise ValueError(f"{self._name} has no parameter {listing(unknown)}; it has {listing(names)}")
        if missing := [name for name in names if name not in given]:
            raise ValueError(f"{self._name} lacks the arguments {listing(missing)}")
        arguments = Arguments()
        for name, type in names.items():
            type.flatten(given[name], f"{self._name}: {name}", arguments)
        return Launch(self, mode, arguments)

    def _launch(self, mode: Mode, arguments: Arguments, block: Size, grid: Size) -> None:
        places = [(at, tensor) for at, tensor in arguments.tensors if tensor is not None]
        tensors = [tensor for _, tensor in places]
        buffers: list[tuple[int, int]] = []
        numbers = {}
        for group in group_by_memory(tensors):
            start = tensors[group[0]].start
            for index in group:
                at, tensor = places[index]
                arguments.scalars[at] = (tensor.address - start) // tensor.item_bytes
                numbers[at] = len(buffers)
            buffers.append((start, max(tensors[index].end for index in group) - start))
        layouts = tuple(
            (numbers[at], tensor.unit_axis(), len(tensor.shape)) if tensor else (None, None, 0)
            for at, tensor in arguments.tensors
        )

        ordinal = cuda_ordinal(tensors)
        program, written = self._program(mode, block, layouts, self._device_for(ordinal))
        for at, tensor in places:
            if numbers[at] in written:
                _check_writable(tensor, tensors)
        stream = None if ordinal is None else sys.modules["torch"].cuda.current_stream(ordinal).cuda_stream
        if all(grid):
            _native.launch_raw(program, buffers, self._packer.pack(*arguments.scalars), grid, stream)

    def _device_for(self, ordinal: int | None) -> str:
        if ordinal is None:
            return self._device or "cpu"
        if self._device not in (None, "cuda", f"cuda:{ordinal}"):
            raise RuntimeError(
                f"this module was loaded for the device {self._device!r}, got a tensor on cuda:{ordinal}"
            )
        return f"cuda:{ordinal}"

    def _program(self, *key: Any) -> tuple[_native.Program, list[int]]:
        if (found := self._programs.get(key)) is None:
            program = self._shader.build_kernel(self._number, *key)
            found = self._programs[key] = program, [index for _, index, _, is_written in program.slots() if is_written]
        return found


class Launch:
    """A kernel and its arguments."""

    def __init__(self, kernel: CudaKernel, mode: Mode, arguments: Arguments) -> None:
        self._kernel = kernel
        self._mode = mode
        self._arguments = arguments
        self._was_launched = False

    def launchRaw(self, blockSize: Sequence[int], gridSize: Sequence[int]) -> None:
        """Runs `gridSize` blocks, each of `blockSize` threads. Both are three whole numbers."""
        self._was_launched = True
        block, grid = _size("blockSize", blockSize), _size("gridSize", gridSize)
        if not 1 <= math.prod(block) <= _MAX_BLOCK_THREADS:
            raise ValueError(f"blockSize expects from 1 to {_MAX_BLOCK_THREADS} threads in all, got {blockSize!r}")
        if max(map(operator.mul, block, grid)) >= _MAX_THREADS:
            raise ValueError(f"gridSize expects at most {_MAX_THREADS - 1} threads along each axis, got {gridSize!r}")
        self._kernel._launch(self._mode, self._arguments, block, grid)

    def __del__(self) -> None:
        if not self._was_launched:
            warnings.warn(
                f"{self._kernel!r} was given arguments but never ran; call launchRaw", RuntimeWarning, stacklevel=2
            )


def _size(keyword: str, given: Any) -> Size:
    try:
        x, y, z = map(operator.index, given)
    except (TypeError, ValueError):
        raise ValueError(f"{keyword} expects three whole numbers, got {given!r}") from None
    if min(x, y, z) < 0:
        raise ValueError(f"{keyword} expects no negative number, got {given!r}")
    return x, y, z


def _check_writable(tensor: Tensor, all_tensors: Sequence[Tensor]) -> None:
    if isinstance(tensor.owner, np.ndarray) and not tensor.owner.flags.writeable:
        raise RuntimeError(f"{tensor.label} is written, but the array is read-only")
    for other in all_tensors:
        if other.dtype != tensor.dtype and max(other.start, tensor.start) < min(other.end, tensor.end):
            raise RuntimeError(
                f"{tensor.label} is written, so it cannot share memory with {other.label} of another type"
            )
