"""The rate at which a call's first derivative changes as its inputs vary. See source/compiler/second_derivative.h."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ._arrays import Array
from ._call import Call
from ._halves import gradient_leaf
from ._program import Mode, Request, placeholder


def vary_tangents(call: Call, given_tangents: Sequence[Any], variations: Sequence[Any]) -> list[Array]:
    """Of the tangents that `Call.forward` gives."""
    request, tangents = call.start_forward(given_tangents)
    rates = call.new_output_tangents()
    seconds = _run(call, request, tangents, rates, variations, call.binding.written)
    return rates + [seconds[index] for index in call.binding.returned]


def vary_gradients(
    call: Call, wanted: Sequence[bool], given_cotangents: Sequence[Any], variations: Sequence[Any]
) -> list[Array]:
    """Of the gradients that `Call.backward` gives: the product of the Hessian and `variations`."""
    request, cotangents, seeds = call.start_backward(wanted, given_cotangents)
    # The kernel needs a first-order gradient only for the buffers that it passes through.
    gradients = [placeholder(gradient_leaf(leaf)) for leaf in call.binding.leaves]
    for index in call.binding.written:
        gradients[index] = seeds[index] if index in seeds else call.new_gradient(index)
    return _run(call, request, gradients, cotangents, variations, range(len(wanted)))


def _run(
    call: Call,
    request: Request,
    of_inputs: Sequence[Array],
    of_outputs: Sequence[Array],
    given_variations: Sequence[Any],
    candidates: range | set[int],
) -> list[Array]:
    """Gives the second derivative of each active input among `candidates`."""
    variations = call.tangents(given_variations)
    program = call.program(request._replace(varied_inputs=tuple(variation is not None for variation in variations)))
    make = call.new_gradient if request.mode == Mode.BACKWARD else call.new_tangent
    seconds = [
        make(index) if is_active and index in candidates else None
        for index, is_active in enumerate(request.active_inputs)
    ]
    inputs = call.inputs_with_copies(program.written)
    call.run(program, inputs, of_inputs, (), of_outputs, second=(variations, seconds))
    return seconds
