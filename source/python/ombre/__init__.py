"""A differentiable Slang compiler: write the forward shader, and call it and its gradient like a NumPy function."""

from ._autodiff import jvp, vjp
from ._errors import CompileError, Diagnostic, GradientError
from ._function import Function
from ._gradcheck import gradcheck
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
    "gradcheck",
    "jvp",
    "load",
    "vjp",
]
