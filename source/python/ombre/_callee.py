"""What functions and kernels have in common: a call goes to the framework that its arrays belong to."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ._arrays import Library, torch_support
from ._call import Call
from ._program import Groups
from ._signature import Binding

#: The arguments of `Call`. The values are still as the caller gave them, and need have no data.
Matched = tuple[Binding, list[Any], Library, str | None, Groups]

_serial_numbers = itertools.count()


class Callee:
    def __init__(self) -> None:
        #: Stands for this object in a traced graph. It is text, which `torch.compile` never makes a variable.
        self._token = str(next(_serial_numbers))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        torch = sys.modules.get("torch")
        if torch is not None and torch.compiler.is_dynamo_compiling():
            from ._torch_compile import trace_call

            return trace_call(self, args, kwargs)
        binding, leaves, library, device, groups = self._match(args, kwargs)
        if library.is_torch:
            return torch_support().call(binding, leaves, library, device, groups)
        if library.is_jax:
            from . import _jax

            if _jax.needs_xla(binding, leaves, device):
                return _jax.call(binding, leaves, device, groups)
        call = Call(binding, leaves, library, device, groups)
        return call.present_results(call.primal(call.primal_program()))

    def _match(self, args: Sequence[Any], kwargs: Mapping[str, Any], others: Iterable[Any] = ()) -> Matched:
        """`others` are further arrays that have a say in the choice of library."""
        raise NotImplementedError


def torch_operator(function: Callee, /, *args: Any, **kwargs: Any) -> tuple[Any, tuple[Any, ...]]:
    """The operator in `torch.ops.ombre` that stands for this call of a function or a kernel, and its flat arguments.

    It serves all calls that pass the same parameters. For example: `torch.library.opcheck(*torch_operator(f, x))`.
    """
    from ._torch_operator import find

    require_callee(function, "torch_operator")
    return find(function, args, kwargs)


def require_callee(value: object, caller: str) -> None:
    if not isinstance(value, Callee):
        raise TypeError(f"{caller} expects a function of a loaded module, such as module.shade, got {value!r}")
