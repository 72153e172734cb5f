"""Shortcuts for calls on PyTorch tensors; see `_shortcut`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from ._arrays import Array
from ._call import Call
from ._program import Program, Role
from ._pullback import Pullback
from ._shortcut import Launch, Recipe, Shortcut, Slot, describe, find_leaves, recipe
from ._torch import Step, is_plain_backward


def make_shortcut(call: Call, arguments: Sequence[Any]) -> Shortcut | None:
    values: list[Any] = []
    describe(arguments, [], values)
    is_needed = [isinstance(value, torch.Tensor) and value.requires_grad for value in values]
    if not any(is_needed) or not torch.is_grad_enabled():
        return _Plain(call, arguments, call.primal_program(), values)
    # A NumPy array has no count of its changes, so a full call must watch it.
    if any(isinstance(value, np.ndarray) for value in values):
        return None
    wanted = [False] * len(call.inputs)
    for index, needed in zip(find_leaves(call, arguments), is_needed, strict=True):
        wanted[index] = needed and call.binding.can_have_derivative(index)
    programs = Pullback(call, wanted, range(len(wanted))).independent_programs()
    return None if programs is None else _Recorded(call, arguments, programs, values, wanted)


class _Plain(Shortcut):
    def __init__(self, call: Call, arguments: Sequence[Any], program: Program, values: list[Any]) -> None:
        super().__init__(call, arguments, program)
        self.library = call.library
        #: The positions of the tensors among the values.
        self.tensors = [at for at, value in enumerate(values) if isinstance(value, torch.Tensor)]

    def to_arrays(self, values: Sequence[Any]) -> list[Array]:
        return self.convert(list(map(self.library.adopt, values)))

    def run(self, values: Sequence[Any]) -> tuple[torch.Tensor, ...]:
        return tuple(map(torch.from_numpy, self.primal(self.to_arrays(values))))

    def arrange(self, results: Sequence[torch.Tensor]) -> Any:
        return results[0] if self.has_one_array else self.binding.unflatten_results(results)

    def __call__(self, values: list[Any]) -> Any:
        return self.arrange(self.run(values))


class _Recorded(_Plain):
    """A step of autograd."""

    def __init__(
        self,
        call: Call,
        arguments: Sequence[Any],
        programs: tuple[Program, Program],
        values: list[Any],
        wanted: list[bool],
    ) -> None:
        super().__init__(call, arguments, programs[0], values)
        self._device = call.device
        outputs = call.signature.outputs
        self.constant_outputs = [at for at, leaf in enumerate(outputs) if not leaf.is_differentiable]
        self._seeded = [at for at, leaf in enumerate(outputs) if leaf.is_differentiable]
        self._with_gradient = [at for at, index in enumerate(self.leaves) if wanted[index]]
        made: dict[Slot, Recipe] = {
            (Role.INPUT_DERIVATIVE, index): recipe(
                *call.gradient_form(index), is_zeroed=not call.batch.pattern.spans_batch(index)
            )
            for index in self.leaves
            if wanted[index]
        }
        taken = self.inputs + [(Role.OUTPUT_DERIVATIVE, at) for at in self._seeded]
        self._backward = Launch(call, programs[1], taken, made)

    def __call__(self, values: list[Any]) -> Any:
        return self.arrange(_RepeatedCall.apply(self, *values))

    def gradients(self, values: list[Any], cotangents: Sequence[Any]) -> list[Any]:
        """One for each value."""
        seeds = [cotangents[at] for at in self._seeded]
        if is_plain_backward(cotangents) and not any(seed is None for seed in seeds):
            arrays = self._backward(self.to_arrays(values) + [seed.contiguous().numpy(force=True) for seed in seeds])
            found = zip(self._with_gradient, map(torch.from_numpy, arrays), strict=True)
        else:
            found = zip(self.tensors, self._gradients_in_full(values, cotangents), strict=True)
        return list(map(dict(found).get, range(len(values))))

    def _gradients_in_full(self, values: list[Any], cotangents: Sequence[Any]) -> list[Any]:
        """One for each tensor."""
        given = dict(zip(self.leaves, values, strict=True))
        leaves = [given.get(index) for index in range(len(self.binding.leaves))]
        call = Call(self.binding, leaves, self.library, self._device)
        needed = [self.leaves[at] for at in self._with_gradient]
        step = Step(call, leaves, [(self.leaves[at], ()) for at in self.tensors], self._device, needed)
        is_needed = [at in self._with_gradient for at in self.tensors]
        return step.backward([values[at] for at in self.tensors], is_needed, cotangents)


class _RepeatedCall(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, shortcut: _Recorded, *values: Any) -> tuple[torch.Tensor, ...]:
        results = shortcut.run(values)
        others = list(values)
        for at in shortcut.tensors:
            others[at] = None
        ctx.shortcut, ctx.others = shortcut, others
        ctx.save_for_backward(*map(values.__getitem__, shortcut.tensors))
        ctx.set_materialize_grads(False)
        if shortcut.constant_outputs:
            ctx.mark_non_differentiable(*(results[at] for at in shortcut.constant_outputs))
        return results

    @staticmethod
    def backward(ctx: Any, *cotangents: Any) -> tuple[Any, ...]:
        values = list(ctx.others)
        for at, tensor in zip(ctx.shortcut.tensors, ctx.saved_tensors, strict=True):
            values[at] = tensor
        return None, *ctx.shortcut.gradients(values, cotangents)
