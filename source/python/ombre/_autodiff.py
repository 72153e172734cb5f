"""Reverse and forward mode, for a call from Python."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ._call import Call
from ._callee import Callee, require_callee
from ._function import Selection
from ._pullback import Pullback
from ._types import kind_of


def vjp(
    function: Callee, /, *args: Any, wrt: Selection | None = None, **kwargs: Any
) -> tuple[Any, Callable[..., tuple[Any, ...]]]:
    """Calls `function`, and returns its results and a pullback.

    The pullback takes a cotangent shaped like the results. It gives one entry for each argument, keywords last: its
    gradient, or None. It reads the arguments again, so they must not change before it runs. `wrt` lists the arguments
    that get a gradient, by position or name; by default, all that can.
    """
    require_callee(function, "vjp")
    call = Call(*function._match(args, kwargs))
    pullback = Pullback(call, call.wanted_leaves(wrt))
    return call.present_results(pullback.primal()), pullback


def value_and_grad(
    function: Callee, /, *args: Any, cotangent: Any = 1.0, wrt: Selection | None = None, **kwargs: Any
) -> tuple[Any, tuple[Any, ...]]:
    """Gives what `vjp` and its pullback would for this cotangent, sooner: one kernel does both sweeps.

    By default the gradients are those of the sum of all the results, such as a loss for each element.
    """
    require_callee(function, "value_and_grad")
    call = Call(*function._match(args, kwargs))
    wanted = call.wanted_leaves(wrt)
    if isinstance(cotangent, int | float):
        cotangents = [cotangent] * len(call.binding.outputs)
    else:
        cotangents = call.binding.flatten_results(cotangent, "the cotangent")
    if (both := call.fused(wanted, cotangents)) is None:
        pullback = Pullback(call, wanted)
        both = pullback.primal(), pullback.gradients(cotangents)
    return call.present_results(both[0]), call.present_gradients(both[1])


def jvp(function: Callee, args: Sequence[Any], tangents: Sequence[Any], /, **kwargs: Any) -> tuple[Any, Any]:
    """Calls `function`, and returns its results and their derivative along `tangents`.

    `tangents` has one entry for each argument, where None is zero. Those for keyword arguments come last, and may be
    left out.
    """
    require_callee(function, "jvp")
    for name, value in (("args", args), ("tangents", tangents)):
        if not isinstance(value, tuple | list):
            raise TypeError(f"jvp expects {name} as a tuple or a list, got {kind_of(value)}")
    call = Call(*function._match(args, kwargs, tangents))
    count = len(call.binding.arguments)
    if len(tangents) not in (len(args), count):
        raise TypeError(f"jvp expects a tangent for each of the {count} arguments, got {len(tangents)}")
    padded = (*tangents, *[None] * (count - len(tangents)))
    outputs, derivatives = call.forward(call.binding.flatten(padded, is_derivative=True))
    return call.present_results(outputs), call.present_results(derivatives, is_derivative=True)
