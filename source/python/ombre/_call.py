"""One call of a function or a kernel, from the caller's arguments to the results of each mode."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ._arrays import NUMPY, Array, Library, map_tree
from ._convert import is_by_rows, refuse_widened_bytes, to_derivative, to_leaf, to_memory_derivative, unpack
from ._halves import as_items, gradient_form, gradient_leaf, like_argument
from ._program import Groups, Mode, Program, Request, Role, Sweeps, device_for, placeholder
from ._signature import Binding
from ._types import DType, Leaf, Shape, is_dict
from ._writes import Passed, check_writes, finish_writes


class Call:
    """Arguments that have been converted and broadcast. Derivatives in and out are lists with None for zero.

    It takes a value for each input leaf, as `Binding.flatten` gives them. Only a kernel has `groups`.
    """

    def __init__(
        self, binding: Binding, leaves: Sequence[Any], library: Library, device: str | None, groups: Groups = (1, 1, 1)
    ) -> None:
        self.binding = binding
        self.signature = binding.signature
        self.library = library
        self.device = device_for(library, device)
        self.groups = groups
        self._originals = leaves
        #: For each input leaf, what the caller gave as ombre sees it, and what the kernel gets.
        self.given = leaves if library is NUMPY else [map_tree(library.adopt, value) for value in leaves]
        self.inputs: list[Array] = []
        repeated: dict[int, Shape] = {}
        for index, leaf in enumerate(binding.leaves):
            value = self.given[index]
            if library.is_torch:
                refuse_widened_bytes(leaves[index], leaf)
            if library.is_torch and 0 in getattr(value, "strides", ()) and not leaf.type.space:
                repeated[index], value = value.shape, _without_repeats(value, leaf)
            self.inputs.append(placeholder(leaf) if index in binding.absent else to_leaf(value, leaf))
        stored = tuple([array.shape for array in self.inputs])
        #: Of each input as the caller sees it, and so of its derivatives.
        self.shapes = tuple([repeated.get(at, shape) for at, shape in enumerate(stored)]) if repeated else stored
        self.batch = binding.batch(self.shapes, stored if repeated else ())
        if binding.column_major:
            by_rows = (at for at in binding.column_major if is_by_rows(self.inputs[at], binding.leaves[at].type))
            self.batch = self.batch._replace(pattern=self.batch.pattern._replace(by_rows=tuple(by_rows)))

    def adopt(self, value: Any) -> Any:
        return value if self.library is NUMPY else map_tree(self.library.adopt, value)

    def passed(self, indices: Iterable[int]) -> list[Passed]:
        return [Passed(self.binding.leaves[at], self._originals[at], self.given[at], self.inputs[at]) for at in indices]

    def wanted_leaves(self, wrt: Any) -> list[bool]:
        """As `Binding.wanted_leaves`. A byte-address buffer of integers gets a gradient only if `wrt` names it."""
        wanted = self.binding.wanted_leaves(wrt)
        for index, leaf in enumerate(self.binding.leaves):
            if wrt is None and leaf.type.is_byte_addressed and self.inputs[index].dtype.kind not in "fV":
                wanted[index] = False
        return wanted

    def program(self, request: Request) -> Program:
        return self.binding.program(request, self.device)

    def primal_program(self) -> Program:
        return self.binding.primal_program(self.batch.pattern, self.device)

    def request(
        self,
        mode: Mode,
        wanted: Sequence[bool],
        outputs: Sequence[bool] | None = None,
        sweeps: Sweeps = Sweeps.BACKWARD,
    ) -> Request:
        return self.binding.request(mode, self.batch.pattern, wanted, outputs, sweeps)

    def run(
        self,
        program: Program,
        *arrays: Sequence[Array],
        second: tuple[Sequence[Array], ...] = ((), ()),
        saved: Sequence[Array] = (),
    ) -> None:
        """Takes the inputs, their derivatives, the outputs and theirs; the variations and second derivatives; and what
        one sweep saves for the other."""
        batch = self.batch
        if batch.size and 0 not in self.groups:
            program.run((*arrays, batch.element_count, batch.axis_sizes, (), *second, saved), self.library, self.groups)

    def primal(self, program: Program) -> list[Array]:
        """An array for each of the binding's `outputs`."""
        outputs = [self.new_output(leaf) for leaf in self.signature.outputs]
        return outputs + self._run_on_inputs(program, (), outputs, ())

    def forward(self, given_tangents: Sequence[Any]) -> tuple[list[Array], list[Array]]:
        """The outputs and their tangents."""
        request, tangents = self.start_forward(given_tangents)
        outputs = [self.new_output(leaf) for leaf in self.signature.outputs]
        derivatives = self.new_output_tangents()
        returned = self._run_on_inputs(self.program(request), tangents, outputs, derivatives)
        return outputs + returned, derivatives + [tangents[index] for index in self.binding.returned]

    def start_forward(self, given_tangents: Sequence[Any]) -> tuple[Request, list[Array]]:
        tangents = self.tangents(given_tangents)
        leaves = zip(self.binding.leaves, given_tangents, strict=True)
        request = self.request(Mode.FORWARD, [leaf.is_differentiable and given is not None for leaf, given in leaves])
        return request, tangents

    def tangents(self, given: Sequence[Any]) -> list[Array]:
        """A buffer that the function writes gets one of its own, since the kernel writes that too."""
        tangents = [
            self._input_derivative(index, self.binding.leaves[index], self.inputs[index], value, "tangent")
            for index, value in enumerate(given)
        ]
        for index in self.binding.written:
            if self.binding.leaves[index].type.holds_reals():
                tangents[index] = self.new_tangent(index) if tangents[index] is None else tangents[index].copy()
        return tangents

    def backward(
        self,
        wanted: Sequence[bool],
        given_cotangents: Sequence[Any],
        inputs: Sequence[Array],
        resumed: tuple[Request, Sequence[Array]] | None = None,
    ) -> list[Array]:
        """The gradient of each wanted leaf, at `inputs`. `resumed` is a kernel that reads saved arrays, and those."""
        request, cotangents, seeds = self.start_backward(wanted, given_cotangents)
        saved: Sequence[Array] = ()
        if resumed and resumed[0].active_outputs == request.active_outputs:
            request, saved = resumed
        gradients = self._new_gradients(request, seeds)
        self.run(self.program(request), inputs, gradients, (), cotangents, saved=saved)
        return [gradient if is_wanted else None for gradient, is_wanted in zip(gradients, wanted, strict=True)]

    @property
    def is_pure_function(self) -> bool:
        """Whether its sweeps may be fused, or share saved values."""
        return bool(self.signature.outputs) and not self.binding.written

    def fused(self, wanted: Sequence[bool], given_cotangents: Sequence[Any]) -> tuple[list[Array], list[Array]] | None:
        """The outputs and the gradients from one kernel, or None if the function needs two."""
        if not self.is_pure_function:
            return None
        request, cotangents, seeds = self.start_backward(wanted, given_cotangents)
        program = self.program(request._replace(sweeps=Sweeps.FUSED))
        if program.written or (Role.OUTPUT, 0) not in program.slots:
            return None
        outputs = [self.new_output(leaf) for leaf in self.signature.outputs]
        gradients = self._new_gradients(request, seeds)
        self.run(program, self.inputs, gradients, outputs, cotangents)
        return outputs, gradients

    def primal_and_saved(self, program: Program) -> tuple[list[Array], list[Array]]:
        outputs = [self.new_output(leaf) for leaf in self.signature.outputs]
        saved = [NUMPY.empty((self.batch.size * size,), np.dtype(np.uint8)) for size in program.saved_bytes]
        self.run(program, self.inputs, (), outputs, (), saved=saved)
        return outputs, saved

    def _new_gradients(self, request: Request, seeds: Mapping[int, Array]) -> list[Array]:
        return [
            (seeds[at] if at in seeds else self.new_gradient(at)) if is_active else None
            for at, is_active in enumerate(request.active_inputs)
        ]

    def start_backward(
        self, wanted: Sequence[bool], given_cotangents: Sequence[Any]
    ) -> tuple[Request, list[Array], dict[int, Array]]:
        """The request, the cotangents of the function's own results, and a copy of that of each returned buffer."""
        cotangents = [self._cotangent(leaf, given_cotangents[at]) for at, leaf in enumerate(self.signature.outputs)]
        seeds = {}
        for at, index in enumerate(self.binding.returned, len(cotangents)):
            if (seed := self._seed(index, given_cotangents[at])) is not None:
                seeds[index] = seed.copy()
        request = self.request(Mode.BACKWARD, wanted, [cotangent is not None for cotangent in cotangents])
        return request, cotangents, seeds

    def inputs_with_copies(self, indices: Iterable[int]) -> list[Array]:
        inputs = list(self.inputs)
        for index in indices:
            inputs[index] = inputs[index].copy()
        return inputs

    def present_outputs(self, outputs: Sequence[Array], is_derivative: bool = False) -> list[Any]:
        """As arrays of the caller's library."""
        presented = []
        for leaf, array in zip(self.signature.outputs, outputs, strict=False):
            if array is not None:
                array = self.library.present(array.astype(np.bool_) if leaf.type.is_bool else array)
            presented.append(array)
        for index in self.binding.returned:
            presented.append(self.present_input(index, outputs[len(presented)], is_derivative))
        return presented

    def present_results(self, outputs: Sequence[Array], is_derivative: bool = False) -> Any:
        return self.binding.unflatten_results(self.present_outputs(outputs, is_derivative))

    def present_gradients(self, gradients: Sequence[Array]) -> tuple[Any, ...]:
        """One entry for each argument, shaped as that was."""
        leaves = [self.present_input(index, gradient) for index, gradient in enumerate(gradients)]
        return tuple(
            parameter.type.unflatten(iter(leaves[indices.start : indices.stop])) if indices else None
            for parameter, indices in self.binding.arguments
        )

    def present_input(self, index: int, array: Array, is_derivative: bool = True) -> Any:
        """An array like one of `inputs`, in the form in which the caller gave that."""
        if array is None:
            return None
        type, given = self.binding.leaves[index].type, self.given[index]
        if array.dtype.names is not None and is_dict(given):
            fields = unpack(array, type, is_derivative)
            return map_tree(self.library.present, like_argument(fields, given, type) if is_derivative else fields)
        array = like_argument(array, given, type) if is_derivative else array
        return self.library.present(array) if array.dtype.names is None else array

    def new_output(self, leaf: Leaf) -> Array:
        return self.library.empty(self.batch.shape + leaf.shape, leaf.type.storage)

    def new_output_tangents(self) -> list[Array]:
        return [self.new_output(leaf) if leaf.is_differentiable else None for leaf in self.signature.outputs]

    def new_tangent(self, index: int) -> Array:
        return self._new_derivative(index, self.shapes[index], self.inputs[index].dtype)

    def new_gradient(self, index: int) -> Array:
        return self._new_derivative(index, *self.gradient_form(index))

    def gradient_form(self, index: int) -> tuple[Shape, DType]:
        return gradient_form(self.binding.leaves[index].type, self.shapes[index], self.inputs[index].dtype)

    def _new_derivative(self, index: int, shape: Shape, dtype: DType) -> Array:
        library = self.library if dtype.names is None or self.library.is_traced else NUMPY
        is_overwritten = self.batch.pattern.spans_batch(index)
        return (library.empty if is_overwritten else library.zeros)(shape, dtype)

    def _run_on_inputs(self, program: Program, *others: Sequence[Array]) -> list[Array]:
        """Gives the returned buffers. A binding that has any returns all that are written."""
        if returned := self.binding.returned:
            inputs = self.inputs_with_copies(returned)
            self.run(program, inputs, *others)
            return [inputs[index] for index in returned]
        if written := self.passed(program.written):
            check_writes(written, self.passed(program.used))
        self.run(program, self.inputs, *others)
        finish_writes(written, self.library)
        return []

    def _seed(self, index: int, value: Any) -> Array:
        """The cotangent of a returned buffer, in the form of its gradient."""
        leaf, like = self.binding.leaves[index], self.inputs[index]
        if leaf.type.holds_halves:
            value, like = as_items(self.adopt(value), leaf.type), np.empty(*self.gradient_form(index))
        return self._input_derivative(index, gradient_leaf(leaf), like, value, "cotangent")

    def _input_derivative(self, index: int, leaf: Leaf, like: Array, value: Any, kind: str) -> Array:
        if value is None or not leaf.is_differentiable:
            return None
        label = f"the {kind} of {leaf.label}"
        is_plain = leaf.type.scalar is not None and self.inputs[index].dtype.kind == "f"  # no structs, nor raw bytes
        if leaf.type.space is not None and not (is_plain and isinstance(value, int | float | np.number)):
            return to_memory_derivative(self.adopt(value), leaf, like, label)
        if leaf.type.is_byte_addressed:
            return to_memory_derivative(np.full(self.shapes[index], value), leaf, self.inputs[index], label)
        return to_derivative(self.adopt(value), leaf, self.shapes[index], label)

    def _cotangent(self, leaf: Leaf, value: Any) -> Array:
        if value is None or not leaf.is_differentiable:
            return None
        return to_derivative(self.adopt(value), leaf, self.batch.shape + leaf.shape, f"the cotangent of {leaf.label}")


def _without_repeats(array: Array, leaf: Leaf) -> Array:
    """A view in which each mapped axis of stride zero has length 1."""
    mapped = array.strides[: max(len(array.shape) - len(leaf.shape), 0)]
    return array[tuple(slice(None if stride else 1) for stride in mapped)] if mapped else array
