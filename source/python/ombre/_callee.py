"""What functions and kernels have in common: a call goes to the framework that its arrays belong to."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal

from ._arrays import Library, torch_support
from ._call import Call
from ._program import Groups
from ._shortcut import Shortcut, describe, has_shortcut
from ._signature import Binding, Signature
from ._tracing import new_token

#: The arguments of `Call`. The values are still as the caller gave them, and need have no data.
Matched = tuple[Binding, list[Any], Library, str | None, Groups]

_MAX_SHORTCUTS = 256


class Callee:
    _device: str | None

    def __init__(self) -> None:
        self._token = new_token(self)
        #: By what `describe` says of the arguments. True marks those seen once, and False those that can have none.
        self._shortcuts: dict[tuple[object, ...], Shortcut | bool] = {}

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        torch = sys.modules.get("torch")
        # A call on NumPy's arrays must work beside a PyTorch that is too old for this question.
        if torch is not None and getattr(torch.compiler, "is_dynamo_compiling", bool)():
            from ._torch_compile import trace_call

            return trace_call(self, args, kwargs)
        key: list[object] = [*kwargs]
        values: list[Any] = []
        if describe((*args, *kwargs.values()) if kwargs else args, key, values):
            shortcut = self._shortcuts.get(tuple(key))
            if shortcut is None or shortcut is True:
                shortcut = self._prepare_shortcut(tuple(key), args, kwargs)
            if shortcut is not False:
                return shortcut(values)
        return self._call_in_full(*self._match(args, kwargs))

    def _prepare_shortcut(
        self, key: tuple[object, ...], args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Shortcut | Literal[False]:
        """Only arguments that come a second time get one, since the sizes of some programs never repeat."""
        if key not in self._shortcuts:
            if len(self._shortcuts) >= _MAX_SHORTCUTS:
                self._shortcuts.clear()
            self._shortcuts[key] = len(self._signatures) == 1  # the value of a number may decide between overloads
            return False
        call, arguments = Call(*self._match(args, kwargs)), (*args, *kwargs.values())
        shortcut: Shortcut | Literal[False] = False
        if has_shortcut(call) and call.library.is_torch:
            from ._torch_shortcut import make_shortcut

            shortcut = make_shortcut(call, arguments) or False
        elif has_shortcut(call):
            shortcut = Shortcut(call, arguments, call.primal_program())
        self._shortcuts[key] = shortcut
        return shortcut

    @staticmethod
    def _call_in_full(binding: Binding, leaves: list[Any], library: Library, device: str | None, groups: Groups) -> Any:
        if library.is_torch:
            return torch_support().call(binding, leaves, library, device, groups)
        if library.is_jax:
            from . import _jax

            if _jax.needs_xla(binding, leaves, device):
                return _jax.call(binding, leaves, device, groups)
        call = Call(binding, leaves, library, device, groups)
        return call.present_results(call.primal(call.primal_program()))

    @cached_property
    def _signatures(self) -> list[Signature]:
        """The overloads that the host can call. A kernel has one."""
        raise NotImplementedError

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
