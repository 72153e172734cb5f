"""A differentiable Slang compiler: write the forward shader, and call it and its gradient like a NumPy function."""

import importlib
import typing

from ._autodiff import jvp, value_and_grad, vjp
from ._callee import torch_operator
from ._errors import CompileError, Diagnostic, GradientError
from ._function import Function
from ._kernel import Kernel
from ._module import Module, compile, load
from ._native import __version__

__all__ = [
    "CompileError",
    "Diagnostic",
    "Function",
    "GradientError",
    "Kernel",
    "Module",
    "__version__",
    "compile",
    "explain",
    "gradcheck",
    "jvp",
    "load",
    "torch_operator",
    "value_and_grad",
    "vjp",
]


def load_ipython_extension(shell: typing.Any) -> None:
    """`%load_ext ombre` calls this, and so adds the `%%ombre` cell."""
    from ._notebook import register

    register(shell)


#: The names that loading and calling a shader do not need, and the modules that are imported on their first use.
_LAZY = {"explain": "._explain", "gradcheck": "._gradcheck"}

if typing.TYPE_CHECKING:
    from ._explain import explain
    from ._gradcheck import gradcheck
else:

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module 'ombre' has no attribute {name!r}")
        return getattr(importlib.import_module(_LAZY[name], __name__), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *_LAZY} - {"importlib", "typing"})
