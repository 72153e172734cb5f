"""A call, or a derivative of it, as a pure map from a flat list of arrays to another: what frameworks can transform.

Each derivative of order k is the form `cotangent . D^k f(x)[u1, ..., uk]` with one of its linear places left open, and
it gives what belongs there. So a derivative of one is another, and one pair of rules serves every order. Those rules
take the form to be symmetric in its directions, which a custom derivative need not honour.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ._arrays import Library
from ._call import Call
from ._places import Place, field_of, follow, gather, output_places
from ._program import Groups, Mode
from ._second_order import vary_gradients, vary_tangents
from ._signature import Binding
from ._types import DType, Shape, Type

#: Numbers of operands, or of the results of the call itself.
Numbers = tuple[int, ...]
#: Runs an operator on a list of arrays, as a step that the framework can transform further.
Apply = Callable[["Operator", Sequence[Any]], Sequence[Any]]

MAX_ORDER = 2


class Spec(NamedTuple):
    shape: Shape
    #: None if it is that of the operand.
    dtype: DType | None
    #: For a gradient or a returned buffer, the operand that it belongs to.
    operand: int | None


@dataclasses.dataclass(frozen=True)
class Operator:
    """It takes the operands, then the cotangents, then each group of directions.

    With no `cotangents` it gives the results of the call, or for a derivative those that are differentiable. With them,
    it gives a gradient for each of `wanted`. The binding must return every buffer that is written.
    """

    binding: Binding
    operands: tuple[Place, ...]
    #: The samplers, which are no arrays.
    constants: tuple[tuple[Place, str], ...]
    device: str | None
    cotangents: Numbers | None = None
    directions: tuple[Numbers, ...] = ()
    wanted: Numbers = ()

    @property
    def order(self) -> int:
        return len(self.directions) + (self.cotangents is not None)

    @cached_property
    def outputs(self) -> list[Place]:
        return output_places(self.binding, self.operands)

    @cached_property
    def results(self) -> Numbers:
        """The numbers of the operands or the outputs that its results are shaped like."""
        if self.cotangents is not None:
            return self.wanted
        return tuple(at for at in range(len(self.outputs)) if not self.directions or self.has_tangent(at))

    def has_tangent(self, output: int) -> bool:
        at, fields = self.outputs[output]
        return field_of(self.binding.outputs[at], fields)[1]

    def has_gradient(self, operand: int) -> bool:
        index, fields = self.operands[operand]
        return self.binding.can_have_derivative(index) and field_of(self.binding.leaves[index], fields)[1]

    def refusal(self, position: int) -> str | None:
        """Why it cannot be differentiated by the array at `position`, if so. `jvp` and `vjp` then pass that over."""
        signature = self.binding.signature
        if self.order and signature.custom_rules:
            file, line, what = signature.custom_rules[0]
            return (
                f"{signature.name}() has no second derivative, since {what} at {file}:{line} need not be a true "
                "derivative; remove it, or write fwd_diff or bwd_diff in the shader"
            )
        if self.order == MAX_ORDER and position < len(self.operands) and self.has_gradient(position):
            return f"{signature.name}() has first and second derivatives only; write fwd_diff in the shader for more"
        return None

    def split(self, arrays: Sequence[Any]) -> tuple[list[Any], dict[int, Any] | None, list[dict[int, Any]]]:
        """The operands, the cotangents and the groups of directions."""
        remaining = iter(arrays)
        operands = [next(remaining) for _ in self.operands]
        cotangents = None if self.cotangents is None else {at: next(remaining) for at in self.cotangents}
        return operands, cotangents, [{at: next(remaining) for at in group} for group in self.directions]

    def result_specs(self, shapes: Sequence[Shape], is_raw: Sequence[bool], broadcast_shapes: Any) -> list[Spec]:
        """From the operands' shapes, and whether each is raw bytes."""
        leaf_shapes: list[Shape] = [()] * len(self.binding.leaves)
        for (leaf, _), shape in zip(self.operands, shapes, strict=True):
            leaf_shapes[leaf] = shape
        output_shapes = self.binding.result_shapes(leaf_shapes, broadcast_shapes)
        if self.cotangents is not None:
            return [Spec(shapes[at], None, at) for at in self.wanted]
        specs = []
        own = len(self.binding.signature.outputs)
        for at, fields in (self.outputs[number] for number in self.results):
            type = field_of(self.binding.outputs[at], fields)[0]
            if at < own:
                specs.append(Spec(output_shapes[at], type.scalar, None))
            else:
                operand = self.operands.index((self.binding.returned[at - own], fields))
                specs.append(Spec(shapes[operand], _stored_dtype(type, is_raw[operand] and not fields), operand))
        return specs

    def run(self, arrays: Sequence[Any], library: Library, groups: Groups) -> list[Any]:
        """Takes and gives arrays of `library`. A gradient has the type that the shader declares."""
        operands, cotangents, groups_of_directions = self.split(arrays)
        count = len(self.binding.leaves)
        places = [*self.operands, *(place for place, _ in self.constants)]
        leaves = gather(count, places, [*operands, *(text for _, text in self.constants)])
        call = Call(self.binding, leaves, library, self.device, groups)
        directions = [gather(count, [self.operands[at] for at in each], each.values()) for each in groups_of_directions]
        if cotangents is not None:
            gradients = self._gradients(call, cotangents, directions)
            places = [self.operands[at] for at in self.wanted]
            presented = {leaf: call.present_input(leaf, gradients[leaf]) for leaf in dict(places)}
            return [follow(presented[leaf], fields) for leaf, fields in places]
        if not directions:
            outputs = call.primal(call.primal_program())
        else:
            outputs = call.forward(*directions)[1] if len(directions) == 1 else vary_tangents(call, *directions)
        results = call.present_outputs(outputs, is_derivative=bool(directions))
        return [follow(results[at], fields) for at, fields in (self.outputs[number] for number in self.results)]

    def _gradients(self, call: Call, given: dict[int, Any], directions: list[list[Any]]) -> list[Any]:
        binding = self.binding
        cotangents = gather(len(binding.outputs), [self.outputs[at] for at in given], given.values())
        chosen = {self.operands[at][0] for at in self.wanted}
        wanted = [index in chosen for index in range(len(binding.leaves))]
        if directions:
            return vary_gradients(call, wanted, cotangents, directions[0])
        if binding.signature.custom_rules:
            _refuse_sinks(call, wanted)
        return call.backward(wanted, cotangents, call.inputs_with_copies(binding.returned))

    def jvp(self, apply: Apply, arrays: Sequence[Any], tangents: Sequence[Any]) -> list[list[Any]]:
        """For each result, the terms whose sum is its tangent. A tangent of None is zero."""
        operands, cotangents, directions = self.split(arrays)
        tangents = [None if self.refusal(at) else tangent for at, tangent in enumerate(tangents)]
        of_operands, of_cotangents, of_directions = self.split(tangents)
        variations = {at: tangent for at, tangent in enumerate(of_operands) if self.has_gradient(at)}
        forms = [(cotangents, [*directions, variations])]
        if of_cotangents is not None:
            forms.append((of_cotangents, directions))
        for at, group in enumerate(of_directions):
            forms.append((cotangents, [*directions[:at], group, *directions[at + 1 :]]))
        terms = [self._evaluate(apply, operands, *form, self.wanted) for form in forms]
        return [[term[number] for term in terms if number in term] for number in self.results]

    def vjp(self, apply: Apply, arrays: Sequence[Any], is_needed: Sequence[bool], given: Sequence[Any]) -> list[Any]:
        """A gradient or None for each of `arrays`, from a cotangent or None for each result."""
        operands, cotangents, directions = self.split(arrays)
        # What was given fills the open place. Each gradient then opens another.
        filling = dict(zip(self.results, given, strict=True))
        if cotangents is None:
            full, groups = {at: array for at, array in filling.items() if self.has_tangent(at)}, directions
        else:
            full, groups = cotangents, [*directions, filling]
        needs = self.split([needed and not self.refusal(at) for at, needed in enumerate(is_needed)])

        wanted = tuple(at for at, needed in enumerate(needs[0]) if needed and self.has_gradient(at))
        found = self._evaluate(apply, operands, full, groups, wanted)
        gradients = [found.get(at) for at in range(len(operands))]
        if needs[1] is not None:
            found = self._evaluate(apply, operands, None, groups, ()) if any(needs[1].values()) else {}
            gradients += [found.get(at) if needed else None for at, needed in needs[1].items()]
        for at, group in enumerate(needs[2]):
            wanted = tuple(operand for operand, needed in group.items() if needed)
            found = self._evaluate(apply, operands, full, [*groups[:at], *groups[at + 1 :]], wanted)
            gradients += [found.get(operand) for operand in group]
        return gradients

    def _evaluate(
        self,
        apply: Apply,
        operands: list[Any],
        cotangents: dict[int, Any] | None,
        directions: list[dict[int, Any]],
        wanted: Numbers,
    ) -> dict[int, Any]:
        """The results of another derivative of the call, by number. There are none if they are known to be zero."""
        linear = [_without_none(group) for group in (directions if cotangents is None else [cotangents, *directions])]
        if not all(linear) or (cotangents is not None and not wanted):
            return {}
        numbers = [tuple(group) for group in linear]
        operator = dataclasses.replace(
            self, cotangents=None if cotangents is None else numbers.pop(0), directions=tuple(numbers), wanted=wanted
        )
        results = apply(operator, [*operands, *(array for group in linear for array in group.values())])
        return dict(zip(operator.results, results, strict=True))

    def can_fold(self, is_batched: Sequence[bool]) -> bool:
        """Whether a batch of calls is one call with a further mapped axis. Else it takes a loop."""
        places = (self.operands[at] for at in self._varying_operands(is_batched))
        return not self.binding.returned and not any(self.binding.leaves[leaf].type.space for leaf, _ in places)

    def _varying_operands(self, is_batched: Sequence[bool]) -> set[int]:
        """Those that differ between the calls of a batch, or whose derivatives do."""
        operands, _, directions = self.split(is_batched)
        groups = [dict(enumerate(operands)), *directions]
        return {at for group in groups for at, flag in group.items() if flag}.union(self.wanted)

    def fold(self, apply: Apply, xp: Any, size: int, arrays: Sequence[Any], is_batched: Sequence[bool]) -> list[Any]:
        """Runs `size` calls as one. Batched arrays and all results have that axis first. `xp` is like NumPy."""
        shapes = [tuple(array.shape[flag:]) for array, flag in zip(arrays, is_batched, strict=True)]
        count = len(self.operands)
        self.result_specs(shapes[:count], [False] * count, xp.broadcast_shapes)  # the new axis must hide no mistake
        leaves = [self.binding.leaves[leaf] for leaf, _ in self.operands]
        ranks = {at: len(shapes[at]) - len(leaf.shape) for at, leaf in enumerate(leaves) if not leaf.type.space}
        varying = self._varying_operands(is_batched)

        owners = [*range(count), *[None] * len(self.cotangents or ()), *(at for each in self.directions for at in each)]
        folded = list(arrays)
        for at, owner in enumerate(owners):
            if owner is None or owner in varying:
                shape = (1,) * (0 if owner is None else max(ranks.values()) - ranks[owner]) + shapes[at]
                folded[at] = xp.broadcast_to(
                    arrays[at].reshape((size if is_batched[at] else 1, *shape)), (size, *shape)
                )
        results = apply(self, folded)
        if self.cotangents is None:
            return list(results)
        return [result.reshape((size, *shapes[at])) for result, at in zip(results, self.wanted, strict=True)]


def _refuse_sinks(call: Call, wanted: Sequence[bool]) -> None:
    for index in call.program(call.request(Mode.BACKWARD, wanted)).written:
        if index not in call.binding.written:
            raise TypeError(
                f"{call.binding.leaves[index].label} is written by a custom backward derivative, which a transformed "
                "or compiled call cannot do; read the buffer in differentiable code, and ask for its gradient"
            )


def _without_none(group: dict[int, Any]) -> dict[int, Any]:
    return {at: array for at, array in group.items() if array is not None}


def _stored_dtype(type: Type, is_raw: bool) -> DType | None:
    """Of the array that holds a buffer's contents, or None if any will do."""
    if is_raw or type.space == "rw_bytes":
        return None
    scalar = min(type.scalar_types(), key=str)  # one array stands for a struct only if all its scalars are alike
    return np.dtype(np.uint32) if scalar.kind == "b" else scalar
