"""What lets `torch.compile` trace up to ombre's objects without looking inside them. It needs no import of PyTorch."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

_serial_numbers = itertools.count()
_owners: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()


def new_token(owner: object) -> str:
    """Stands for `owner` in a trace. It is text, so a graph takes it as a constant, and is not used for another."""
    token = str(next(_serial_numbers))
    _owners[token] = owner
    return token


def owner_of(token: str) -> Any:
    return _owners[token]


def runs_untraced(function: F) -> F:
    """As `torch.compiler.assume_constant_result`: the trace calls `function` at once. It must take only constants."""
    vars(function)["_dynamo_marked_constant"] = True
    return function
