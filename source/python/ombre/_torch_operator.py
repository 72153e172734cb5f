"""Registers each `Operator` with `torch.library`, and gives it rules for autograd, forward mode and `vmap`.

The rules are those of an `autograd.Function` around the operator, since `torch.func` cannot use the rules that an
operator has of its own. `torch.compile` traces through it, and keeps the operators of both sweeps.
"""

from __future__ import annotations

import collections
import functools
import hashlib
import pickle
import re
import threading
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np
import torch
from torch.autograd import forward_ad

from ._arrays import Torch, library_of
from ._callee import Callee
from ._convert import as_dicts, to_leaf
from ._operator import Apply, Operator
from ._places import Place, find_places, gather
from ._program import Groups
from ._signature import Binding
from ._types import Leaf
from ._writes import Passed, check_writes

Tensors = Sequence[torch.Tensor]

#: PyTorch's dispatcher takes 64 arguments. An operator with more gets all its tensors as one list.
_MAX_SEPARATE_TENSORS = 63

_FUNCTIONALIZE = torch._C._functorch.TransformType.Functionalize

_library = torch.library.Library("ombre", "FRAGMENT")
_lock = threading.Lock()
_registered: dict[Operator, _Registered] = {}
_name_counts: collections.Counter[str] = collections.Counter()


def match(callee: Callee, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[Binding, list[Any], str | None, Groups]:
    """The arguments of `call`, even if there is no tensor among the caller's."""
    binding, leaves, _, device, groups = callee._match(args, kwargs, [torch.empty(0, device="cpu")])
    return binding, leaves, device, groups


def find(callee: Callee, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[Any, tuple[Any, ...]]:
    binding, leaves, device, groups = match(callee, args, kwargs)
    operator, tensors = prepare(binding, leaves, device)
    registered = _register(operator)
    return registered.overload, registered.pack(tensors, groups)


def call(binding: Binding, leaves: list[Any], device: str | None, groups: Groups) -> Any:
    operator, tensors = prepare(binding, leaves, device)
    # A function that writes a buffer in place becomes one that returns it, and a copy.
    written = [at for at, (leaf, _) in enumerate(operator.operands) if leaf in binding.written and not binding.returned]
    for at in written:
        leaf = binding.leaves[operator.operands[at][0]]
        if tensors[at].requires_grad and torch.is_grad_enabled():
            refuse_written_gradient(leaf)
    arguments = [tensor.clone() if at in written else tensor for at, tensor in enumerate(tensors)]
    results = _apply(groups, operator, arguments)
    own = len(results) - len(written)
    for at, contents in zip(written, results[own:], strict=True):
        if forward_ad.unpack_dual(contents).tangent is not None:
            raise TypeError(f"{binding.signature.name}() writes a buffer, so its forward mode needs ombre.jvp")
        tensors[at].copy_(contents.detach())
    return binding.unflatten_results(gather(len(binding.outputs), operator.outputs[:own], results[:own]))


def refuse_written_gradient(leaf: Leaf) -> NoReturn:
    raise TypeError(f"{leaf.label} is written in place, so it cannot require a gradient; return the values instead")


def prepare(binding: Binding, leaves: list[Any], device: str | None) -> tuple[Operator, list[torch.Tensor]]:
    """The operator for a call, and its operands."""
    # As raw bytes, rows and columns would be taken for the shader's own layout.
    leaves = [as_dicts(value) if at in binding.column_major else value for at, value in enumerate(leaves)]
    values = dict(find_places(pair for pair in enumerate(leaves) if pair[0] not in binding.absent))
    constants = {place: value for place, value in values.items() if isinstance(value, str)}
    tensors = {place: _to_tensor(binding, place, value) for place, value in values.items() if place not in constants}
    binding = binding if binding.returned else binding.returning(sorted(binding.written))
    return Operator(binding, tuple(tensors), tuple(constants.items()), device), list(tensors.values())


def _to_tensor(binding: Binding, place: Place, value: Any) -> torch.Tensor:
    if isinstance(value, torch.Tensor):
        return value
    if _holds_symbols(value):
        return _from_symbols(value)
    index, fields = place
    array = np.asarray(value) if fields else to_leaf(value, binding.leaves[index])
    if index in binding.written and not binding.returned:
        check_writes([Passed(binding.leaves[index], value, value, array)])
    else:  # PyTorch would not notice a change to the caller's array between the sweeps
        array = array.copy()
    return torch.from_numpy(array if array.dtype.names is None else array.reshape(-1).view(np.uint8))


def _holds_symbols(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_holds_symbols, value))
    return isinstance(value, torch.SymInt | torch.SymFloat | torch.SymBool | torch.Tensor)


def _from_symbols(value: Any) -> torch.Tensor:
    """The numbers of a traced graph may be variables of it."""
    if isinstance(value, list | tuple):
        return torch.stack([_from_symbols(part) for part in value])
    if isinstance(value, torch.Tensor):
        return value
    dtype = torch.float64 if isinstance(value, float | torch.SymFloat) else torch.int64
    return torch.full((), value, dtype=dtype, device="cpu")


def applier(groups: Groups) -> Apply:
    return functools.partial(_apply, groups)


def _apply(groups: Groups, operator: Operator, tensors: Tensors) -> Tensors:
    transform = torch._C._functorch.peek_interpreter_stack()
    if transform is not None and transform.key() == _FUNCTIONALIZE:
        return _register(operator).dispatch(tensors, groups)  # that transform takes no autograd.Function
    if operator.order:
        refusals = [operator.refusal(at) if tensor.is_floating_point() else None for at, tensor in enumerate(tensors)]
        pairs = zip(refusals, tensors, strict=True)
        tensors = [_Forbidden.apply(reason, tensor) if reason else tensor for reason, tensor in pairs]
    results: Tensors = _Rules.apply(operator, groups, *tensors)
    return results


def forbid_derivatives(reason: str, results: list[Any], sources: Sequence[Any]) -> list[Any]:
    """Ties `results` to all that they depend on, so that differentiating them raises, and never gives zero."""
    sources = [source for source in sources if source is not None]
    return [None if result is None else _Forbidden.apply(reason, result, *sources) for result in results]


class _Forbidden(torch.autograd.Function):
    """Gives its first tensor. Autograd comes back here only if a derivative that passes through is really wanted."""

    generate_vmap_rule = True

    @staticmethod
    def forward(reason: str, tensor: torch.Tensor, *others: torch.Tensor) -> torch.Tensor:
        return tensor.detach()

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.reason = inputs[0]

    @staticmethod
    def backward(ctx: Any, *derivatives: Any) -> NoReturn:
        raise RuntimeError(ctx.reason)

    jvp = backward


class _Rules(torch.autograd.Function):
    @staticmethod
    def forward(operator: Operator, groups: Groups, *tensors: torch.Tensor) -> Tensors:
        if not hasattr(torch.library, "register_vmap"):  # before PyTorch 2.5, there is autograd but no operator
            return tuple(_run(operator, tensors, groups))
        return _register(operator).run_below_autograd(tensors, groups)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensors) -> None:
        operator, groups, *tensors = inputs
        ctx.operator, ctx.groups = operator, groups
        ctx.save_for_backward(*tensors)
        ctx.save_for_forward(*tensors)
        ctx.set_materialize_grads(False)
        ctx.constants = [] if operator.order else [at for at in operator.results if not operator.has_tangent(at)]
        ctx.mark_non_differentiable(*(output[at] for at in ctx.constants))

    @staticmethod
    def backward(ctx: Any, *cotangents: Any) -> tuple[Any, ...]:
        return (
            None,
            None,
            *ctx.operator.vjp(applier(ctx.groups), ctx.saved_tensors, ctx.needs_input_grad[2:], cotangents),
        )

    @staticmethod
    def jvp(ctx: Any, _operator: None, _groups: None, *tangents: Any) -> tuple[Any, ...]:
        sums = ctx.operator.jvp(applier(ctx.groups), ctx.saved_tensors, tangents)
        for at, terms in enumerate(sums):
            if not terms and at not in ctx.constants:  # PyTorch takes None only for a result that has no derivative
                shape, dtype, device = _result_types(ctx.operator, ctx.saved_tensors)[at]
                terms.append(torch.zeros(shape, dtype=dtype, device=device))
        with forward_ad._set_fwd_grad_enabled(True):  # an outer forward mode must see the sums
            return tuple(functools.reduce(torch.add, terms) if terms else None for terms in sums)

    @staticmethod
    def vmap(info: Any, axes: tuple[Any, ...], operator: Operator, groups: Groups, *tensors: torch.Tensor) -> Any:
        return _map(operator, applier(groups), info.batch_size, axes[2:], tensors), 0


def _map(operator: Operator, apply: Apply, size: int, axes: Sequence[int | None], tensors: Tensors) -> Tensors:
    """The results of `size` calls, along their first axis."""
    pairs = [
        (tensor, False) if axis is None else (tensor.movedim(axis, 0), True)
        for tensor, axis in zip(tensors, axes, strict=True)
    ]
    tensors, is_batched = zip(*pairs, strict=True)
    if operator.can_fold(is_batched):
        return tuple(operator.fold(apply, torch, size, tensors, is_batched))
    if not size:
        examples = [tensor.new_empty(tensor.shape[flag:]) for tensor, flag in pairs]
        return tuple(result.new_empty((0, *result.shape)) for result in _empty_results(operator, examples))
    calls = [apply(operator, [tensor[at] if flag else tensor for tensor, flag in pairs]) for at in range(size)]
    return tuple(torch.stack(results) for results in zip(*calls, strict=True))


def _result_types(operator: Operator, tensors: Tensors) -> list[tuple[Any, torch.dtype, torch.device]]:
    operands = tensors[: len(operator.operands)]
    shapes = [tensor.shape for tensor in operands]
    is_raw = [tensor.dtype == torch.uint8 and tensor.dim() == 1 for tensor in operands]
    device = next((tensor.device for tensor in operands if not tensor.is_cpu), torch.device("cpu"))
    types = []
    for shape, dtype, at in operator.result_specs(shapes, is_raw, torch.broadcast_shapes):
        like = operands[at or 0] if dtype is None else None
        place = like.device if like is not None and operator.cotangents is not None else device
        types.append((shape, getattr(torch, str(dtype)) if like is None else like.dtype, place))
    return types


def _empty_results(operator: Operator, tensors: Tensors) -> Tensors:
    return [torch.empty(shape, dtype=dtype, device=device) for shape, dtype, device in _result_types(operator, tensors)]


def _run(operator: Operator, tensors: Tensors, groups: Groups) -> Tensors:
    results = operator.run(tensors, library_of(tensors, operator.device) if tensors else Torch(torch), groups)
    if operator.cotangents is None:
        return results
    return [result.to(tensors[at]) for result, at in zip(results, operator.wanted, strict=True)]


def _register(operator: Operator) -> _Registered:
    with _lock:
        if (registered := _registered.get(operator)) is None:
            registered = _registered[operator] = _Registered(operator)
    return registered


def _unique_name(operator: Operator) -> str:
    """PyTorch's caches on disk know an operator only by its name, so that must tell all that a graph depends on."""
    binding, root = operator.binding, operator.binding.signature.root
    derivative = operator.cotangents, operator.directions, operator.wanted
    facts = root.describe(), binding.given, binding.returned, operator.operands, operator.constants, derivative
    digest = hashlib.sha256(pickle.dumps(root) + repr(facts).encode()).hexdigest()[:12]
    steps = ["forward"] * len(operator.directions) + ["backward"] * (operator.cotangents is not None)
    name = "_".join([re.sub(r"\W+", "_", binding.signature.name, flags=re.ASCII).strip("_") or "call", *steps, digest])
    _name_counts[name] += 1  # the same text may be loaded again, with other imports
    return name if _name_counts[name] == 1 else f"{name}_{_name_counts[name]}"


class _Registered:
    """It takes the tensors, then for a kernel the numbers of groups."""

    def __init__(self, operator: Operator) -> None:
        self._operator = operator
        count = len(operator.operands) + len(operator.cotangents or ()) + sum(map(len, operator.directions))
        self._takes_list = count > _MAX_SEPARATE_TENSORS
        self._takes_groups = operator.binding.signature.is_kernel
        parameters = ["Tensor[] tensors"] if self._takes_list else [f"Tensor x{at}" for at in range(count)]
        parameters += ["SymInt[] groups"] * self._takes_groups
        name = _unique_name(operator)
        schema = f"{name}({', '.join(parameters)}) -> ({', '.join(['Tensor'] * len(operator.results))})"
        _library.define(schema, tags=[torch.Tag.pt2_compliant_tag])
        self.overload = getattr(torch.ops.ombre, name).default
        _library.impl(name, self._kernel(functools.partial(_run, operator)), "CompositeExplicitAutograd")
        _library.impl(name, self._kernel(self._run_with_autograd), "Autograd")
        fake = self._kernel(lambda tensors, _: _empty_results(operator, tensors))
        torch.library.register_fake(self.overload, fake, lib=_library)
        torch.library.register_vmap(self.overload, self._run_batched, lib=_library)

    def pack(self, tensors: Tensors, groups: Groups) -> tuple[Any, ...]:
        return *([list(tensors)] if self._takes_list else tensors), *[list(groups)] * self._takes_groups

    def _unpack(self, arguments: Sequence[Any]) -> tuple[Any, Any]:
        *tensors, groups = arguments if self._takes_groups else (*arguments, (1, 1, 1))
        return tensors[0] if self._takes_list else tensors, groups

    def _kernel(self, run: Callable[[Tensors, Groups], Tensors]) -> Callable[..., Any]:
        def kernel(*arguments: Any) -> Any:
            tensors, groups = self._unpack(arguments)
            return _as_returned(run(tensors, tuple(groups)))

        return kernel

    def dispatch(self, tensors: Tensors, groups: Groups) -> Tensors:
        results = self.overload(*self.pack(tensors, groups))
        return (results,) if isinstance(results, torch.Tensor) else tuple(results or ())

    def run_below_autograd(self, tensors: Tensors, groups: Groups) -> Tensors:
        with torch._C._AutoDispatchBelowAutograd():
            return self.dispatch(tensors, groups)

    def _run_with_autograd(self, tensors: Tensors, groups: Groups) -> Tensors:
        if forward_ad._current_level >= 0 or (torch.is_grad_enabled() and any(each.requires_grad for each in tensors)):
            if any(map(torch._C._functorch.is_gradtrackingtensor, tensors)):
                raise RuntimeError(f"torch.func cannot differentiate {self.overload} on its own; call its function")
            return _apply(groups, self._operator, tensors)
        return self.run_below_autograd(tensors, groups)

    def _run_batched(self, info: Any, axes: tuple[Any, ...], *arguments: Any) -> Any:
        tensors, groups = self._unpack(arguments)
        axes = self._unpack(axes)[0]
        results = _map(self._operator, lambda _, each: self.dispatch(each, groups), info.batch_size, axes, tensors)
        return _as_returned(results), 0


def _as_returned(results: Tensors) -> Any:
    return results[0] if len(results) == 1 else tuple(results) or None
