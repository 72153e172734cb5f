"""A call on PyTorch tensors. Imported only once a tensor has been seen.

An eager call on ordinary tensors is a step of autograd that runs its kernels directly, which is several times quicker
than a trip through PyTorch's dispatcher. All else goes to the operators of `_torch_operator`.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch.autograd import forward_ad

from . import _torch_operator
from ._arrays import Library
from ._call import Call
from ._places import Place, field_of, find_places, follow, gather, output_places
from ._program import Groups
from ._pullback import Pullback
from ._shortcut import DESCRIBERS
from ._signature import Binding
from ._types import is_dict

_ORDINARY = frozenset({torch.Tensor, torch.nn.Parameter})
#: Whether this backward sweep may be run again. PyTorch 2.1 cannot tell.
_retains_graph = getattr(torch._C._autograd, "_get_current_graph_task_keep_graph", lambda: True)


def call(binding: Binding, leaves: list[Any], library: Library, device: str | None, groups: Groups) -> Any:
    places: list[Place] = []
    tensors: list[torch.Tensor] = []
    for index, value in enumerate(leaves):
        for place, part in find_places([(index, value)]) if is_dict(value) else (((index, ()), value),):
            if isinstance(part, torch.Tensor):
                places.append(place)
                tensors.append(part)
    if is_transformed() or not all(map(is_ordinary, tensors)):
        return _torch_operator.call(binding, leaves, device, groups)

    call = Call(binding, leaves, library, device, groups)
    needed = [leaf for (leaf, _), tensor in zip(places, tensors, strict=True) if tensor.requires_grad]
    if needed and torch.is_grad_enabled():
        step = Step(call, leaves, places, device, needed)
        return step.arrange(_ShaderCall.apply(step, *tensors))
    return call.present_results(call.primal(call.primal_program()))


def is_transformed() -> bool:
    """Whether anything but reverse-mode autograd must see the call."""
    return bool(
        forward_ad._current_level >= 0
        or torch._C._are_functorch_transforms_active()
        or torch._C._len_torch_dispatch_stack()
        or torch._C._is_tracing()
    )


def is_ordinary(tensor: torch.Tensor | None) -> bool:
    return tensor is None or (type(tensor) in _ORDINARY and torch._C._has_storage(tensor) and not tensor.is_meta)


def is_plain_backward(cotangents: Sequence[Any]) -> bool:
    """Whether nothing will look into the backward sweep, or differentiate it."""
    return not torch.is_grad_enabled() and not is_transformed() and all(map(is_ordinary, cotangents))


def _describe(tensor: torch.Tensor) -> object:
    """For a shortcut."""
    if is_transformed() or not tensor.is_cpu or not torch._C._has_storage(tensor) or tensor.is_neg():
        return None
    return tensor.dtype, tensor.shape, tensor.stride(), tensor.requires_grad and torch.is_grad_enabled()


def stand_in(value: Any, lengths: Iterable[int]) -> Any:
    """See `Library.stand_in`."""
    if isinstance(value, torch.SymInt | torch.SymFloat | torch.SymBool):
        return value.node.pytype(0)
    if not isinstance(value, torch.Tensor):
        return value
    dtype = torch.float32 if value.dtype == torch.bfloat16 else value.dtype
    if is_ordinary(value) and value.is_cpu and not is_transformed():
        return value.to(dtype).numpy(force=True)
    # A comparison makes a compiled graph depend on its outcome. The rest of a symbolic length stays open.
    shape = [
        size if isinstance(size, int) else next((each for each in lengths if size == each), size.node.hint)
        for size in value.shape
    ]
    return np.zeros(shape, str(dtype).removeprefix("torch."))


class Step:
    """What one call needs to remember for autograd. `needed` has the leaves that hold a tensor that requires grad."""

    def __init__(
        self, call: Call, leaves: list[Any], places: list[Place], device: str | None, needed: list[int]
    ) -> None:
        binding = call.binding
        self.call = call
        self.places = places
        self.device = device
        #: The buffers that change in place, and so are not saved.
        self.written = () if binding.returned else binding.written
        self.has_dicts = any(map(is_dict, leaves))
        #: Each value that is no tensor.
        self.others = []
        if self.has_dicts or len(places) < len(leaves):
            self.others = [pair for pair in find_places(enumerate(leaves)) if pair[0] not in places]
        wanted = [False] * len(leaves)
        for index in needed:
            if index in self.written:
                _torch_operator.refuse_written_gradient(binding.leaves[index])
            wanted[index] = binding.can_have_derivative(index)
        watched = {leaf for (leaf, _), _ in self.others}
        self.pullback = Pullback(call, wanted, [leaf for leaf, _ in places if leaf not in watched])
        #: Where each result of the step lies among the binding's outputs, if any of those may be a dict.
        self.outputs: list[Place] | None = None
        if binding.returned and self.has_dicts:
            self.outputs = output_places(binding, [place for place, _ in find_places(enumerate(leaves))])

    def run(self) -> tuple[list[Any], list[Any]]:
        """The results, and those of them that have no derivative."""
        call, leaves = self.call, self.call.binding.outputs
        results = call.present_outputs(self.pullback.primal())
        if self.outputs is None:
            return results, [result for result, leaf in zip(results, leaves, strict=True) if not leaf.is_differentiable]
        results = [follow(results[at], fields) for at, fields in self.outputs]
        flags = [field_of(leaves[at], fields)[1] for at, fields in self.outputs]
        return results, [result for result, flag in zip(results, flags, strict=True) if not flag]

    def by_output(self, values: Sequence[Any]) -> Sequence[Any]:
        return values if self.outputs is None else gather(len(self.call.binding.outputs), self.outputs, values)

    def arrange(self, results: Sequence[Any]) -> Any:
        return self.call.binding.unflatten_results(self.by_output(results))

    def backward(self, saved: Sequence[Any], is_needed: Sequence[bool], cotangents: Sequence[Any]) -> list[Any]:
        """A gradient or None for each of `places`."""
        if is_plain_backward(cotangents):
            gradients = self._gradients(cotangents)
        else:
            gradients = self._traceable_gradients(saved, is_needed, cotangents)
        if self.call.library.ordinal is None:
            return gradients
        # A call on a GPU may take tensors of the host too.
        pairs = zip(gradients, saved, strict=True)
        return [
            None if gradient is None or tensor is None else gradient.to(tensor.device) for gradient, tensor in pairs
        ]

    def _gradients(self, cotangents: Sequence[Any]) -> list[Any]:
        assert self.pullback is not None
        arrays = self.pullback.gradients(self.by_output(cotangents))
        leaves = [self.call.present_input(index, array) for index, array in enumerate(arrays)]
        return [follow(leaves[leaf], fields) for leaf, fields in self.places]

    def _traceable_gradients(
        self, saved: Sequence[Any], is_needed: Sequence[bool], cotangents: Sequence[Any]
    ) -> list[Any]:
        """The same, by operators that can be differentiated or mapped in turn."""
        assert self.pullback is not None
        call, binding = self.call, self.call.binding
        if self.written or self.pullback.sinks:
            reason = f"{call.signature.name}() writes a buffer in place, so it has first derivatives only"
            return _torch_operator.forbid_derivatives(reason, self._gradients(cotangents), [*saved, *cotangents])
        self.pullback.check_unchanged()
        values = dict([*zip(self.places, saved, strict=True), *self.others])
        outputs = self.outputs or [(at, ()) for at in range(len(binding.outputs))]
        operator, tensors = _torch_operator.prepare(
            binding, gather(len(binding.leaves), values, values.values()), self.device
        )
        needs, seeds = dict(zip(self.places, is_needed, strict=True)), dict(zip(outputs, cotangents, strict=True))
        gradients = operator.vjp(
            _torch_operator.applier(call.groups),
            tensors,
            [needs.get(place, False) for place in operator.operands],
            [seeds[place] for place in operator.outputs],
        )
        return [gradients[operator.operands.index(place)] for place in self.places]


class _ShaderCall(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, step: Step, *tensors: torch.Tensor) -> tuple[Any, ...]:
        results, constants = step.run()
        ctx.step = step
        if step.written:
            pairs = zip(step.places, tensors, strict=True)
            ctx.save_for_backward(*(None if leaf in step.written else tensor for (leaf, _), tensor in pairs))
        else:
            ctx.save_for_backward(*tensors)
        ctx.set_materialize_grads(False)
        if constants:
            ctx.mark_non_differentiable(*filter(torch.is_tensor, constants))
        return tuple(results)

    @staticmethod
    def backward(ctx: Any, *cotangents: Any) -> tuple[Any, ...]:
        saved = ctx.saved_tensors  # raises PyTorch's usual error if one was changed in place, or has been freed
        step: Step = ctx.step
        gradients = step.backward(saved, ctx.needs_input_grad[1:], cotangents)
        if not _retains_graph():
            ctx.step = None  # it holds the arguments' memory, which the results would keep alive
        return None, *gradients


DESCRIBERS.update(dict.fromkeys(_ORDINARY, _describe))
