"""Makes a call on PyTorch tensors a step of autograd. Imported only once a tensor has been seen."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NoReturn

import torch

from ._call import Call, Pullback

#: The position of an argument, then the keys that lead to a tensor inside it.
Path = tuple[Any, ...]


def call_with_autograd(call: Call, values: Sequence[Any]) -> Any:
    tensors = dict(_tensors(dict(enumerate(values)), ()))
    step = _Step(call, list(tensors))
    if torch.is_grad_enabled():
        step.expect_backward([path for path, tensor in tensors.items() if tensor.requires_grad])
    return call.signature.unflatten_results(_ShaderCall.apply(step, *tensors.values()))


def _tensors(tree: Any, path: Path) -> Iterator[tuple[Path, torch.Tensor]]:
    if isinstance(tree, torch.Tensor):
        yield path, tree
    elif isinstance(tree, Mapping):
        for key, part in tree.items():
            yield from _tensors(part, (*path, key))


def _follow(tree: Any, path: Path) -> Any:
    for key in path:
        tree = None if tree is None else tree[key]
    return tree


class _Step:
    """What one call needs to remember for autograd."""

    def __init__(self, call: Call, paths: list[Path]) -> None:
        self.call = call
        self.paths = paths
        self.primal = call.primal_program()
        #: The positions of the arguments that hold a buffer that the function writes.
        self.written = {
            at
            for at, (_, leaves) in enumerate(call.binding.arguments)
            if any(leaf in leaves for leaf in self.primal.written)
        }
        self.pullback: Pullback | None = None

    def expect_backward(self, paths: list[Path]) -> None:
        binding = self.call.binding
        positions = {path[0] for path in paths}
        for position in positions & self.written:
            label = binding.arguments[position][0].label
            raise TypeError(f"{label} is written in place, so it cannot require a gradient; return the values instead")
        if positions and self.call.signature.is_differentiable:
            wrt = [at for at in positions if any(map(binding.can_have_derivative, binding.arguments[at][1]))]
            self.pullback = Pullback(self.call, wrt)

    def tangent_trees(self, tangents: Sequence[Any]) -> list[Any]:
        trees: dict[Any, Any] = dict.fromkeys(range(len(self.call.binding.arguments)))
        for (*outer, last), tangent in zip(self.paths, tangents, strict=True):
            tree = trees
            for key in outer:
                tree[key] = tree.get(key) or {}
                tree = tree[key]
            tree[last] = tangent
        return list(trees.values())


class _Final(torch.autograd.Function):
    """Ties gradients to all that they depend on, so that differentiating them raises, and never gives zero."""

    @staticmethod
    def forward(ctx: Any, gradients: tuple[Any, ...], *sources: Any) -> tuple[Any, ...]:
        return gradients

    @staticmethod
    def backward(ctx: Any, *cotangents: Any) -> NoReturn:
        raise RuntimeError("ombre gives PyTorch first derivatives only; write fwd_diff or bwd_diff in the shader")


class _ShaderCall(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, step: _Step, *tensors: torch.Tensor) -> tuple[Any, ...]:
        call = step.call
        outputs = call.present_outputs(call.primal(step.primal))
        ctx.step = step
        ctx.devices = [tensor.device for tensor in tensors]
        ctx.save_for_backward(
            *(tensor for path, tensor in zip(step.paths, tensors, strict=True) if path[0] not in step.written)
        )
        ctx.set_materialize_grads(False)
        # The real results of a function that is not differentiable stay in the graph, so that backward can say so.
        pairs = zip(call.signature.outputs, outputs, strict=True)
        if call.signature.is_differentiable:
            ctx.mark_non_differentiable(*(output for leaf, output in pairs if not leaf.is_differentiable))
        return tuple(outputs)

    @staticmethod
    def backward(ctx: Any, *cotangents: Any) -> tuple[Any, ...]:
        step: _Step = ctx.step
        step.call.signature.require_differentiable()
        saved = ctx.saved_tensors  # raises PyTorch's usual error if one was changed in place
        assert step.pullback is not None
        trees = step.call.present_gradients(step.pullback.gradients(cotangents))
        gradients = tuple(_follow(trees, path) for path in step.paths)
        if step.call.library.ordinal is not None:  # a call on a GPU may take tensors of the host too
            pairs = zip(gradients, ctx.devices, strict=True)
            gradients = tuple(None if gradient is None else gradient.to(device) for gradient, device in pairs)
        if torch.is_grad_enabled():
            gradients = _Final.apply(gradients, *saved, *cotangents)
        return None, *gradients

    @staticmethod
    def jvp(ctx: Any, _step_tangent: None, *tangents: Any) -> tuple[Any, ...]:
        step: _Step = ctx.step
        if step.primal.written:
            raise TypeError(f"{step.call.signature.name}() writes a buffer, so its forward mode needs ombre.jvp")
        _, derivatives = step.call.forward(step.call.flatten(step.tangent_trees(tangents), is_derivative=True))
        return tuple(step.call.present_outputs(derivatives))
