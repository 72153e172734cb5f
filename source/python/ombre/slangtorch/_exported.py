"""What a kernel and a `[TorchEntryPoint]` function have in common."""

from __future__ import annotations

import struct
from collections.abc import Mapping
from typing import Any

from .. import _native
from ._values import Types


class Exported:
    """A function of a shader that Python can call, and how its arguments are packed."""

    _kind: str

    def __init__(
        self, shader: _native.TorchShader, description: Mapping[str, Any], types: Types, device: str | None
    ) -> None:
        self._shader = shader
        self._number = description["number"]
        self._name = description["name"]
        self._types = types
        self._device = device
        self._parameters = types.read_fields(description["parameters"])
        self._packer = struct.Struct("=" + self._parameters.format)

    def __repr__(self) -> str:
        return f"<ombre.slangtorch {self._kind} {self._name}({', '.join(self._parameters.fields)})>"
