"""Runs shaders that were written for slangtorch, on the CPU or on CUDA: `import ombre.slangtorch as slangtorch`."""

from __future__ import annotations

import json
import os
import sys
import types
from collections.abc import Iterable, Mapping
from typing import Any

from .. import _errors, _module, _native
from ._host import TorchFunction
from ._kernel import CudaKernel
from ._values import Types

__all__ = ["clearPersistentShaderCache", "clearSessionShaderCache", "clearShaderCaches", "loadModule"]


class CompileError(_errors.CompileError, RuntimeError):
    """slangtorch raises a `RuntimeError`, so code that was written for it catches those."""


def loadModule(
    fileName: _module.Path,
    skipSlang: object = None,
    verbose: bool = False,
    defines: Mapping[str, Any] | None = None,
    includePaths: Iterable[_module.Path] | None = None,
    skipNinjaCheck: bool = False,
    slangGenLineInfo: bool = True,
    cudaFastMath: bool = True,
    cudaGenLineInfo: bool = True,
    extraSlangFlags: Iterable[str] | None = None,
    extraCudaFlags: Iterable[str] | None = None,
    *,
    device: str | None = None,
    bounds: str = "error",
) -> Any:
    """Reads and checks a Slang file. The result has its kernels, its `[TorchEntryPoint]` functions, and their structs.

    Of `extraSlangFlags`, -D and -I have an effect. The keywords that only steer slangtorch's own build have none.
    `device` and `bounds` are as in `ombre.load`: by default a kernel runs where its tensors live, and an index outside
    an axis of a tensor raises `IndexError`.
    """
    macros, folders = dict(defines or {}), list(includePaths or ())
    _read_flags(extraSlangFlags or (), macros, folders)
    try:
        loaded = _module.load(fileName, device, defines=macros, include_dirs=folders, bounds=bounds)
        shader = _native.TorchShader(loaded._shader.session)
        functions = json.loads(shader.describe())
    except _errors.CompileError as error:
        raise CompileError(error.diagnostics) from None
    if verbose:
        print(f"ombre: loaded {os.fsdecode(fileName)}", *loaded.diagnostics, sep="\n", file=sys.stderr)

    known = Types()
    # The file's own functions come first, and so win over an import's.
    members = {
        function["name"].rpartition(".")[2]: (TorchFunction if function["runs_on_host"] else CudaKernel)(
            shader, function, known, device
        )
        for function in reversed(functions)
    }
    module = types.ModuleType(os.path.splitext(os.path.basename(os.fsdecode(fileName)))[0])
    vars(module).update(known.tuple_classes, **members)
    return module


def _read_flags(flags: Iterable[str], macros: dict[str, Any], folders: list[_module.Path]) -> None:
    words = iter(map(str, flags))
    for flag in words:
        if flag.startswith("-D"):
            name, has_value, value = (flag[2:] or next(words, "")).partition("=")
            macros[name] = value if has_value else 1
        elif flag.startswith("-I"):
            folders.append(flag[2:] or next(words, ""))


def clearShaderCaches() -> None:
    """Has nothing to do: each `loadModule` reads its files again, and a compiled kernel is found by its whole text."""


clearSessionShaderCache = clearPersistentShaderCache = clearShaderCaches
