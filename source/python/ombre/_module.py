"""Loading and compiling shader source."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

from ._errors import require_choice, suggestion
from ._function import Function
from ._help import OfInstance, document_entry_point
from ._kernel import Kernel
from ._program import Root, Shader
from ._tracing import new_token, owner_of, runs_untraced
from ._types import kind_of

Path = str | os.PathLike[str]

_MAX_SHOWN_NAMES = 12
_DEVICES = "cpu|interpreter|vulkan(:.+)?|cuda(:[0-9]{1,4})?"


class Module:
    """A checked shader file. Its functions are its attributes; `module["name"]` works for any name."""

    __module__ = "ombre"
    __doc__ = OfInstance(lambda self: self._document(), __doc__)

    def __init__(self, shader: Shader, path: str, device: str | None) -> None:
        self._shader = shader
        self._path = path
        self._device = device
        self._found = _Found()
        self._token = new_token(self)
        #: The warnings.
        self.diagnostics = list(shader.warnings)

    def __repr__(self) -> str:
        names = self._names()
        shown = names[:_MAX_SHOWN_NAMES] + ["..."] * (len(names) > _MAX_SHOWN_NAMES)
        return f"<ombre.Module {self._path!r}: {', '.join(shown) or 'no functions'}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Module, (self._shader, self._path, self._device)

    def __getitem__(self, name: str) -> Function:
        """The function that `name` gives, such as "shade", "Light.falloff" or "norm<float, 3>"."""
        if not isinstance(name, str):
            raise TypeError(f"a module is indexed by a function's name, got {kind_of(name)}")
        if (attribute := _find_function(self._token, name)) is None:
            names = self._shader.session.function_names()
            raise KeyError(f"{self._path} has no function {name!r}{suggestion(name, names)}")
        function: Function = getattr(self._found, attribute)
        return function

    def __getattr__(self, name: str) -> Function:
        if name.startswith("__"):
            raise AttributeError(name)
        try:
            return self[name]
        except KeyError as error:
            raise AttributeError(error.args[0]) from None

    def __contains__(self, name: str) -> bool:
        return bool(self._shader.session.find(name))

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *self._shader.session.function_names()})

    def entry_point(self, name: str) -> Kernel:
        """The function `name` as a compute kernel, with or without `[shader("compute")]`."""
        kernel: Kernel = getattr(self._found, _find_kernel(self._token, name))
        return kernel

    def _names(self) -> list[str]:
        return list(dict.fromkeys(self._shader.session.function_names()))

    def _members(self) -> dict[str, Function | Kernel]:
        """Each function, or the kernel of one that is marked as a compute entry point."""
        kernels = self._shader.session.kernel_names()
        return {name: self.entry_point(name) if name in kernels else self[name] for name in self._names()}

    def _document(self) -> str:
        kernels = self._shader.session.kernel_names()
        pages = [
            document_entry_point(Root(self._shader, name), name) if name in kernels else str(self[name].__doc__)
            for name in self._names()
        ]
        return "\n\n\n".join([f"The functions and kernels of {self._path}.", *pages])


class _Found:
    """Holds a module's functions and kernels, each from its first use on.

    That use may be inside `torch.compile`, which sees attributes that appear while it traces, but not keys of a dict.
    """


@runs_untraced
def _find_function(token: str, name: str) -> str | None:
    """Its attribute of `_Found`, if there is such a function."""
    module: Module = owner_of(token)
    attribute = f"function_{name.encode().hex()}"
    if not hasattr(module._found, attribute):
        overloads = [Root(module._shader, name, *found) for found in enumerate(module._shader.session.find(name))]
        if not overloads:
            return None
        setattr(module._found, attribute, Function(name, overloads, module._device))
    return attribute


@runs_untraced
def _find_kernel(token: str, name: str) -> str:
    module: Module = owner_of(token)
    attribute = f"kernel_{str(name).encode().hex()}"
    if not hasattr(module._found, attribute):
        setattr(module._found, attribute, Kernel(Root(module._shader, name), name, module._device))
    return attribute


def load(
    path: Path,
    device: str | None = None,
    *,
    defines: Mapping[str, Any] | None = None,
    include_dirs: Iterable[Path] = (),
    matrix_layout: str = "row",
    bounds: str = "error",
    memory_budget: int | None = None,
    deterministic: bool = False,
) -> Module:
    """Reads and checks a Slang file. Raises `CompileError` if it is wrong.

    `device` is "cpu", "vulkan", "cuda" or "interpreter"; by default each call runs where its arrays live.
    `matrix_layout`, "row" or "column", is how buffers store matrices. An index outside a buffer raises `IndexError`,
    or with `bounds="zero"` reads zero and writes nothing. `memory_budget` is the bytes that one GPU thread may spend on
    a differentiated loop. `deterministic` makes gradients the same to the bit in every run.
    """
    if isinstance(path, str) and "\n" in path:
        raise ValueError("load expects the path of a file; for source text, use ombre.compile")
    with open(os.fspath(path), "rb") as file:
        text = file.read()
    return check_source(
        os.fsdecode(path), text, device, defines, include_dirs, matrix_layout, bounds, memory_budget, deterministic
    )


def compile(
    source: str,
    device: str | None = None,
    *,
    defines: Mapping[str, Any] | None = None,
    include_dirs: Iterable[Path] = (),
    matrix_layout: str = "row",
    bounds: str = "error",
    memory_budget: int | None = None,
    deterministic: bool = False,
) -> Module:
    """As `load`, for source text. Its imports are looked for in the current folder, then in `include_dirs`."""
    if not isinstance(source, str):
        raise TypeError(f"compile expects source text, got {kind_of(source)}; for a file, use ombre.load")
    text = source.encode(errors="surrogateescape")
    return check_source(
        "<source>", text, device, defines, include_dirs, matrix_layout, bounds, memory_budget, deterministic
    )


def check_source(
    path: str,
    text: bytes,
    device: str | None,
    defines: Mapping[str, Any] | None,
    include_dirs: Iterable[Path],
    matrix_layout: str,
    bounds: str,
    memory_budget: int | None,
    deterministic: bool,
) -> Module:
    if device is not None and not re.fullmatch(_DEVICES, device := str(device)):
        raise ValueError(f"device expects 'cpu', 'vulkan', 'cuda' or 'interpreter', got {device!r}")
    require_choice("matrix_layout", matrix_layout, ("row", "column"))
    require_choice("bounds", bounds, ("error", "zero"))
    if memory_budget is not None and not (isinstance(memory_budget, int) and 0 <= memory_budget < 2**32):
        raise ValueError(f"memory_budget expects a number of bytes, got {memory_budget!r}")
    if not isinstance(defines, Mapping | None):
        raise TypeError(f"defines expects a dict of macros and their values, got {kind_of(defines)}")
    if isinstance(include_dirs, str | os.PathLike):
        include_dirs = [include_dirs]
    shader = Shader(
        os.fsencode(path),
        text,
        {str(name): _macro_text(value) for name, value in (defines or {}).items()},
        [os.fsencode(folder) for folder in include_dirs],
        matrix_layout == "column",
        bounds == "zero",
        memory_budget,
        bool(deterministic),
    )
    return Module(shader, path, device)


def _macro_text(value: object) -> str:
    """A bool becomes 1 or 0, which both `#if` and the language understand."""
    return "" if value is None else str(int(value) if isinstance(value, bool) else value)
