"""What `torch.compile` traces in place of a call. It is first imported in the middle of such a trace.

Dynamo cannot follow ombre's own Python, so the call goes into its graph whole. The later stages run it on tensors that
have no data, and record its operators.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
import torch._dynamo

from . import _torch_operator
from ._callee import Callee
from ._tracing import owner_of, runs_untraced


def trace_call(callee: Callee, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if _may_have_sinks(callee._token) and torch.is_grad_enabled():
        return _call_outside_graph(callee, args, kwargs)
    found: list[torch.Tensor] = []
    if len(args) == 1 and args[0] is None:  # a kernel with no dict of arguments; a graph may not take None
        args = ()
    args, kwargs = tuple([_to_graph(value, found) for value in args]), _to_graph(kwargs, found)
    results = _call_in_graph(callee._token, args, kwargs)
    return results if found else torch.utils._pytree.tree_map_only(torch.Tensor, lambda each: each.numpy(), results)


@runs_untraced
def _may_have_sinks(token: str) -> bool:
    return any(signature.may_have_sinks() for signature in owner_of(token)._signatures)


@torch.compiler.disable(reason="a custom backward derivative of this shader may write a buffer in place")
def _call_outside_graph(callee: Callee, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return callee(*args, **kwargs)


def _to_graph(value: Any, found: list[torch.Tensor]) -> Any:
    """Adds the caller's own tensors to `found`."""
    if isinstance(value, torch.Tensor):
        found.append(value)
    elif isinstance(value, torch.Size):
        return tuple(value)
    elif isinstance(value, (Mapping, torch.nn.ParameterDict)):
        return {name: _to_graph(part, found) for name, part in value.items()}
    return torch.as_tensor(value) if isinstance(value, np.ndarray) else value


@torch._dynamo.nonstrict_trace
def _call_in_graph(token: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return _torch_operator.call(*_torch_operator.match(owner_of(token), args, kwargs))
