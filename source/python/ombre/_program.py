"""The kernels that the native module builds from a shader, and what tells them apart."""

from __future__ import annotations

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from . import _native
from ._arrays import Array, DeviceArray, Library
from ._errors import read_diagnostics, require_choice, show_warnings
from ._types import Leaf

Groups = tuple[int, int, int]


class Mode(IntEnum):
    PRIMAL = 0
    FORWARD = 1
    BACKWARD = 2

    @staticmethod
    def named(name: str) -> Mode:
        require_choice("mode", name, [mode.name.lower() for mode in Mode])
        return Mode[name.upper()]


class Sweeps(IntEnum):
    """Which work a backward kernel does. See source/compiler/saved_sweep.h."""

    BACKWARD = 0
    FUSED = 1
    SAVING = 2
    RESUMING = 3


class Request(NamedTuple):
    """All that tells one kernel of a root from another. See `KernelRequest` in source/python/session.h."""

    mode: Mode = Mode.PRIMAL
    given: tuple[bool, ...] = ()
    rank: int = 1
    axes: tuple[int, ...] = ()
    active_inputs: tuple[bool, ...] = ()
    active_outputs: tuple[bool, ...] = ()
    repeated_axes: tuple[int, ...] = ()
    varied_inputs: tuple[bool, ...] = ()
    sweeps: Sweeps = Sweeps.BACKWARD
    scratch: tuple[int, ...] = ()
    by_rows: tuple[int, ...] = ()


class Emitted(NamedTuple):
    target: str
    output: bytes
    reflection: str
    checkpoint_report: str

    def code(self) -> str | bytes:
        return self.output if self.target == "spirv" else self.output.decode(errors="replace")

    def bindings(self) -> dict[str, Any]:
        require_choice("target", self.target, ("spirv", "hlsl", "cuda"))
        import json  # slow to import, and not needed to load a shader

        return dict(json.loads(self.reflection))


class Shader:
    """A checked source file. A copy or a pickle of it holds only what it was loaded from."""

    def __init__(self, *arguments: Any) -> None:
        self._arguments = arguments
        self.session = _native.load(*arguments)
        self.warnings = read_diagnostics(self.session.warnings())
        show_warnings(self.warnings)

    def __reduce__(self) -> tuple[Any, ...]:
        return Shader, self._arguments


class Root:
    """One overload of a function, or with no `overload` an entry point, and the kernels built from it so far."""

    def __init__(self, shader: Shader, name: str, overload: int | None = None, declaration: str = "") -> None:
        self.declaration = declaration
        self._shader = shader
        self._key = name, overload
        self._programs: dict[tuple[Request, str], Program] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Root, (self._shader, *self._key, self.declaration)

    def describe(self) -> Any:
        """See source/python/describe.h."""
        import json

        return json.loads(self._shader.session.describe(self._key))

    def program(self, request: Request, device: str) -> Program:
        if (program := self._programs.get((request, device))) is None:
            native = self._shader.session.build(self._key, request, device)
            program = self._programs[request, device] = Program(native)
        return program

    def origin_of(self, program: Program) -> tuple[Request, str]:
        """The request and the device that gave one of its programs."""
        return next(origin for origin, each in list(self._programs.items()) if each is program)

    def build_for_checking(self, request: Request) -> _native.Program:
        return self._shader.session.build_for_checking(self._key, request)

    def build_for_tracing(self, request: Request) -> _native.Program:
        return self._shader.session.build_for_tracing(self._key, request)

    def emit(self, request: Request, target: str, debug: bool) -> Emitted:
        output, reflection, report = self._shader.session.emit(self._key, request, str(target), bool(debug))
        return Emitted(target, output, reflection, report)


class Role(IntEnum):
    """`Slot::Role` of source/compiler/host_interface.h."""

    INPUT = 0
    INPUT_DERIVATIVE = 1
    OUTPUT = 2
    OUTPUT_DERIVATIVE = 3
    ELEMENT_COUNT = 4
    AXIS_SIZE = 5
    TEXTURE_SHAPE = 6
    VARIATION = 7
    SECOND_DERIVATIVE = 8
    SAVED = 9


def device_for(library: Library, requested: str | None) -> str:
    """With no device asked for, a call runs where its arrays live."""
    if library.ordinal is None:
        return requested or "cpu"
    device = f"cuda:{library.ordinal}"
    if requested not in (None, "cuda", device):
        raise ValueError(f"this module was loaded for the device {requested!r}, got an array on {device}")
    return device


def placeholder(leaf: Leaf) -> Array:
    """Stands for memory that the caller left out."""
    return np.zeros((0 if leaf.type.is_unsized else 1, *leaf.type.shape), leaf.type.storage)


class Program:
    def __init__(self, native: _native.Program) -> None:
        self.native = native
        slots = native.slots()
        #: For each slot of `Role.SAVED`, what one element takes.
        self.saved_bytes = native.saved_bytes
        self._floats_in_bytes = native.floats_in_bytes
        self._textures = [index for role, index, _, _ in slots if role == Role.TEXTURE_SHAPE]
        #: The role and the number of each of the kernel's arguments; then of those that it uses, and that it writes.
        self.slots = [(role, index) for role, index, _, _ in slots]
        self.used_slots = [(role, index) for role, index, is_used, _ in slots if is_used]
        self.written_slots = [(role, index) for role, index, _, is_written in slots if is_written]
        #: The numbers of the input leaves that the kernel reads or writes, and of those that it writes.
        self.used = frozenset(index for role, index in self.used_slots if role == Role.INPUT)
        self.written = [index for role, index in self.written_slots if role == Role.INPUT]

    def arguments(self, arrays: Any) -> list[Any]:
        """`arrays` has a list for each `Role` that the kernel has, but for the shapes of textures."""
        for index, name, scalar in self._floats_in_bytes:
            if (given := arrays[Role.INPUT][index].dtype).kind == "f" and given != scalar:
                raise TypeError(
                    f"the shader takes the bytes of {name} as {scalar}, so an array of {given} has no derivative there"
                )
        if self._textures:
            shapes = {at: np.array((*arrays[Role.INPUT][at].shape, 1, 1, 1)[:4], np.int32) for at in self._textures}
            arrays = {**dict(enumerate(arrays)), Role.TEXTURE_SHAPE: shapes}
        return [arrays[role][index] for role, index in self.slots]

    def run(self, arrays: Any, library: Library, groups: Groups = (1, 1, 1)) -> None:
        arguments = self.arguments(arrays)
        if library.is_traced:
            library.launch(self, arguments, groups)
        elif library.ordinal is None:
            self.native.run(arguments, groups)
        else:
            places = [(a.address, a.nbytes) if isinstance(a, DeviceArray) else a for a in arguments]
            self.native.run_on_stream(places, groups, library.stream())
