"""One call of a mapped function, from the caller's arguments to the results of each mode."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ._arrays import NUMPY, Array, DeviceArray, Library, map_tree
from ._convert import to_derivative, to_leaf, to_memory_derivative, unpack
from ._program import Mode, Program, Request, copy_back, device_for, placeholder
from ._signature import Binding
from ._types import Leaf


class Call:
    """Arguments that have been converted and broadcast. Derivatives in and out are lists with None for zero."""

    def __init__(self, binding: Binding, values: Sequence[Any], library: Library, device: str | None) -> None:
        self.binding = binding
        self.signature = binding.signature
        self.library = library
        self.device = device_for(library, device)
        #: For each input leaf, what the caller gave and what the kernel gets.
        self.given = self.flatten(values)
        self.inputs: list[Array] = [
            placeholder(leaf) if index in binding.absent else to_leaf(self.given[index], leaf)
            for index, leaf in enumerate(binding.leaves)
        ]
        self.batch = binding.batch(tuple([array.shape for array in self.inputs]))

    def flatten(self, values: Sequence[Any], is_derivative: bool = False) -> list[Any]:
        """From a value for each argument to one for each input leaf."""
        leaves: list[Any] = [None] * len(self.binding.leaves)
        for (parameter, indices), value in zip(self.binding.arguments, values, strict=True):
            label = f"the tangent of {parameter.label}" if is_derivative else parameter.label
            leaves[indices.start : indices.stop] = parameter.type.flatten(self.adopt(value), label, is_derivative)
        return leaves

    def adopt(self, value: Any) -> Any:
        return value if self.library is NUMPY else map_tree(self.library.adopt, value)

    def program(self, request: Request) -> Program:
        program = self.signature.root.program(request, self.device)
        for index in self.binding.absent:
            if index in program.used:
                leaf = self.binding.leaves[index]
                raise TypeError(f"{leaf.label} is a global {leaf.type.name} that the function uses; pass it by keyword")
        return program

    def primal_program(self) -> Program:
        return self.program(self.binding.primal_request(self.batch.pattern))

    def request(self, mode: Mode, wanted: Sequence[bool], outputs: Sequence[bool] | None = None) -> Request:
        return self.binding.request(mode, self.batch.pattern, wanted, outputs)

    def run(self, program: Program, *arrays: Sequence[Array]) -> None:
        """Takes the inputs, their derivatives, the outputs and theirs."""
        if self.batch.size:
            program.run((*arrays, self.batch.element_count, self.batch.axis_sizes), self.library)

    def primal(self, program: Program) -> list[Array]:
        outputs = [self._new_output(leaf) for leaf in self.signature.outputs]
        self._run_on_inputs(program, (), outputs, ())
        return outputs

    def forward(self, given_tangents: Sequence[Any]) -> tuple[list[Array], list[Array]]:
        """The outputs and their tangents."""
        self.signature.require_differentiable()
        tangents = [self._tangent(index, tangent) for index, tangent in enumerate(given_tangents)]
        request = self.request(Mode.FORWARD, [tangent is not None for tangent in tangents])
        program = self.program(request)
        for index in program.written:
            if request.active_inputs[index]:  # the kernel writes its tangent too
                tangents[index] = self._new_gradient(index) if tangents[index] is None else tangents[index].copy()
        outputs = [self._new_output(leaf) for leaf in self.signature.outputs]
        derivatives = [self._new_output(leaf) if leaf.is_differentiable else None for leaf in self.signature.outputs]
        self._run_on_inputs(program, tangents, outputs, derivatives)
        return outputs, derivatives

    def backward(self, wanted: Sequence[bool], given_cotangents: Sequence[Any], inputs: Sequence[Array]) -> list[Array]:
        """The gradient of each wanted leaf, at `inputs`."""
        pairs = zip(self.signature.outputs, given_cotangents, strict=True)
        cotangents = [self._cotangent(leaf, cotangent) for leaf, cotangent in pairs]
        request = self.request(Mode.BACKWARD, wanted, [cotangent is not None for cotangent in cotangents])
        gradients = [
            self._new_gradient(at) if is_active else None for at, is_active in enumerate(request.active_inputs)
        ]
        self.run(self.program(request), inputs, gradients, (), cotangents)
        return [gradient if is_wanted else None for gradient, is_wanted in zip(gradients, wanted, strict=True)]

    def present_outputs(self, outputs: Sequence[Array]) -> list[Any]:
        """As arrays of the caller's library."""
        return [
            None if array is None else self.library.present(array.astype(np.bool_) if leaf.type.is_bool else array)
            for leaf, array in zip(self.signature.outputs, outputs, strict=True)
        ]

    def present_results(self, outputs: Sequence[Array]) -> Any:
        return self.signature.unflatten_results(self.present_outputs(outputs))

    def present_gradients(self, gradients: Sequence[Array]) -> tuple[Any, ...]:
        """One entry for each argument, shaped as that was."""
        leaves = [self._present_gradient(index, gradient) for index, gradient in enumerate(gradients)]
        return tuple(
            parameter.type.unflatten(iter(leaves[indices.start : indices.stop])) if indices else None
            for parameter, indices in self.binding.arguments
        )

    def _present_gradient(self, index: int, gradient: Array) -> Any:
        if gradient is None:
            return None
        if gradient.dtype.names is None:
            return self.library.present(gradient)
        if isinstance(self.given[index], Mapping):
            return map_tree(self.library.present, unpack(gradient, self.binding.leaves[index].type))
        return gradient

    def _run_on_inputs(self, program: Program, *others: Sequence[Array]) -> None:
        program.check_inputs(self.binding.leaves, self.given, self.inputs)
        self.run(program, self.inputs, *others)
        copy_back(program.written, self.given, self.inputs)

    def _new_output(self, leaf: Leaf) -> Array:
        return self.library.empty(self.batch.shape + leaf.shape, leaf.type.storage)

    def _new_gradient(self, index: int) -> Array:
        like = self.inputs[index]
        library = self.library if like.dtype.names is None else NUMPY
        is_overwritten = self.batch.pattern.spans_batch(index)
        return (library.empty if is_overwritten else library.zeros)(like.shape, like.dtype)

    def _tangent(self, index: int, value: Any) -> Array:
        leaf, primal = self.binding.leaves[index], self.inputs[index]
        if value is None or not leaf.is_differentiable:
            return None
        label = f"the tangent of {leaf.label}"
        if leaf.type.space is not None:
            return to_memory_derivative(value, leaf, primal, label)
        return to_derivative(value, leaf, primal.shape, label)

    def _cotangent(self, leaf: Leaf, value: Any) -> Array:
        if value is None or not leaf.is_differentiable:
            return None
        return to_derivative(self.adopt(value), leaf, self.batch.shape + leaf.shape, f"the cotangent of {leaf.label}")


class Pullback:
    """Takes the cotangent of a call's results to the gradients of its arguments. It may be called many times."""

    def __init__(self, call: Call, wrt: Any) -> None:
        call.signature.require_differentiable()
        self._call = call
        self.primal = call.primal_program()
        self._wanted = call.binding.wanted_leaves(wrt)
        # Asked for before the primal kernel runs, so that the host compiler builds both at once.
        self._backward = call.program(call.request(Mode.BACKWARD, self._wanted))
        #: The buffers that only custom derivatives write.
        self._sinks = [index for index in self._backward.written if index not in self.primal.written]
        # The backward kernel repeats the forward sweep, so it must see written buffers as they were, and leave them be.
        self._snapshots = {index: call.inputs[index].copy() for index in self.primal.written}
        # An object that is no array may still have lent its memory to one.
        sources = [
            given if isinstance(given, np.ndarray | DeviceArray | Mapping) else array
            for given, array in zip(call.given, call.inputs, strict=True)
        ]
        self._watched = [
            (call.binding.leaves[index], source, _fingerprint(source))
            for index, source in enumerate(sources)
            if index not in self._snapshots and index not in self._sinks
        ]

    def __call__(self, cotangent: Any = None) -> tuple[Any, ...]:
        call = self._call
        if cotangent is None and call.signature.outputs:
            raise TypeError(
                f"the pullback of {call.signature.name}() expects a cotangent shaped like its results, got None"
            )
        return call.present_gradients(self.gradients(call.signature.flatten_results(cotangent, "the cotangent")))

    def gradients(self, cotangents: Sequence[Any]) -> list[Array]:
        call = self._call
        for leaf, source, fingerprint in self._watched:
            if _fingerprint(source) != fingerprint:
                raise RuntimeError(
                    f"{leaf.label} changed between vjp and its pullback, which reads it again; "
                    "update it afterwards, or give vjp a copy"
                )
        self._backward.check_inputs(call.binding.leaves, call.given, call.inputs)
        inputs = list(call.inputs)
        for index, snapshot in self._snapshots.items():
            inputs[index] = snapshot.copy()
        gradients = call.backward(self._wanted, cotangents, inputs)
        copy_back(self._sinks, call.given, inputs)
        return gradients


_WHOLE_FINGERPRINT_BYTES = 64 * 1024
_FINGERPRINT_SAMPLES = 256


def _fingerprint(value: Any) -> object:
    """All of a small array, and an even sample of a large one. Other values were copied, and cannot matter."""
    if isinstance(value, np.ndarray):
        if value.dtype.names is not None:
            return [_fingerprint(value[name]) for name in value.dtype.names]
        if value.nbytes <= _WHOLE_FINGERPRINT_BYTES:
            return value.tobytes()
        step = max(value.size // _FINGERPRINT_SAMPLES, 1)
        while math.gcd(step, value.size) != 1:  # so that the sample reaches every column
            step += 1
        return value.flat[::step].tobytes(), value.flat[-1:].tobytes()
    if isinstance(value, DeviceArray):
        return getattr(value.owner, "_version", None)  # PyTorch counts changes; reading the array would stall the GPU
    if isinstance(value, Mapping):
        return [_fingerprint(part) for part in value.values()]
    return None
