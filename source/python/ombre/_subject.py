"""A call that `gradcheck` or `explain` looks into: a function of many real numbers, which changes no argument."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ._arrays import NUMPY, Array, DeviceArray, map_tree
from ._call import Call
from ._callee import Callee, require_callee
from ._errors import listing
from ._function import Selection
from ._halves import gradient_form
from ._kernel import Kernel
from ._program import Mode, Program, Request, Role
from ._types import DType, Leaf, Type

#: What a kernel runs on: a list for each `Role`, up to `OUTPUT_DERIVATIVE`.
Arrays = list[list[Array]]


class Reals(NamedTuple):
    """The real numbers of a leaf, or of one field of the structs in it."""

    #: `Role.INPUT` or `Role.OUTPUT`. The next role is that of its derivative.
    role: int
    leaf: int
    name: str
    path: tuple[str, ...]
    is_differentiable: bool

    def within(self, array: Array) -> Array:
        """A view of them, in an array like their leaf's."""
        for field in self.path:
            array = array[field]
        return array

    def values(self, arrays: Arrays) -> Array:
        return self.within(arrays[self.role][self.leaf])

    def derivatives(self, arrays: Arrays) -> Array:
        return self.within(arrays[self.role + 1][self.leaf])

    def spell(self, index: Sequence[Any]) -> str:
        return f"{self.name}[{', '.join(map(str, index))}]" if len(index) else self.name


class Subject:
    """If it `is_wide`, every real number is a float64."""

    def __init__(self, call: Call, wrt: Selection | None, is_wide: bool, device: str | None) -> None:
        binding = call.binding
        self.call = call
        self.is_wide = is_wide
        #: That of the module, if it has one.
        self.device = device
        self.name = call.signature.name
        binding.primal_program(call.batch.pattern, "interpreter")  # checks that no global is missing
        self.arrays = [self._convert(array, leaf.type) for array, leaf in zip(call.inputs, binding.leaves, strict=True)]
        self.wanted = call.wanted_leaves(wrt)
        #: All real numbers that go in, and those among them that get a gradient.
        self.arguments = [each for each in _reals_of(Role.INPUT, binding.leaves) if each.leaf not in binding.absent]
        self.inputs = [each for each in self.arguments if each.is_differentiable and self.wanted[each.leaf]]
        #: Likewise for the results and the final contents of written buffers.
        self.results = list(_reals_of(Role.OUTPUT, call.signature.outputs))
        self.results += [each for each in self.arguments if each.leaf in binding.written]
        self.outputs = [each for each in self.results if each.is_differentiable]

    def leaf(self, reals: Reals) -> Leaf:
        return (self.call.binding.leaves if reals.role == Role.INPUT else self.call.signature.outputs)[reals.leaf]

    def products(self, mode: Mode) -> list[Reals]:
        """Those whose values, or else whose derivatives, a run in that mode gives."""
        return {Mode.PRIMAL: self.results, Mode.FORWARD: self.outputs, Mode.BACKWARD: self.inputs}[mode]

    def request(self, mode: Mode) -> Request:
        if mode == Mode.PRIMAL:
            return self.call.binding.primal_request(self.call.batch.pattern)
        return self.call.request(mode, self.wanted)

    def moved(self, reals: Reals, change: Array) -> Subject:
        other = copy.copy(self)
        other.arrays = list(self.arrays)
        other.arrays[reals.leaf] = self.arrays[reals.leaf].copy()
        reals.within(other.arrays[reals.leaf])[...] += change
        return other

    def up_to(self, count: int) -> Subject:
        """Only that many elements run."""
        other = copy.copy(self)
        other.call = copy.copy(self.call)
        other.call.batch = self.call.batch._replace(size=count, element_count=[np.array(count, np.uint32)])
        return other

    def start(self, mode: Mode) -> Arrays:
        """Memory for one run, with every derivative zero."""
        writable, results = self.call.binding.writable, self.call.signature.outputs
        inputs = [array.copy() if at in writable else array for at, array in enumerate(self.arrays)]
        outputs = [np.zeros(self.call.batch.shape + leaf.shape, self._dtype(leaf.type.storage)) for leaf in results]
        if mode == Mode.PRIMAL:
            return [inputs, [], outputs, []]
        forms = [(array.shape, array.dtype) for array in inputs]
        if mode == Mode.BACKWARD and not self.is_wide:
            forms = [
                gradient_form(leaf.type, *form) for leaf, form in zip(self.call.binding.leaves, forms, strict=True)
            ]
        for at, leaf in enumerate(self.call.binding.leaves):
            if self.is_wide and leaf.type.is_byte_addressed:  # room for a float64 in place of each half
                forms[at] = (inputs[at].nbytes // 2,), np.dtype(np.float64)
        return [inputs, [np.zeros(*form) for form in forms], outputs, list(map(np.zeros_like, outputs))]

    def start_backward(self, weights: Array) -> Arrays:
        """`weights` are the cotangents of all `outputs`, in a row."""
        arrays = self.start(Mode.BACKWARD)
        for output in self.outputs:
            part = output.derivatives(arrays)
            part[...], weights = weights[: part.size].reshape(part.shape), weights[part.size :]
        return arrays

    def random_weights(self) -> Array:
        """Unequal, so that outputs with a constant sum do not hide each other."""
        arrays = self.start(Mode.PRIMAL)
        return np.random.default_rng(0).uniform(0.5, 1.5, sum(each.values(arrays).size for each in self.outputs))

    def run(self, program: Program, arrays: Arrays) -> Arrays:
        self.call.run(program, *arrays)
        return arrays

    def _dtype(self, dtype: DType) -> DType:
        return _wide(dtype) if self.is_wide else dtype

    def _convert(self, array: Array, type: Type) -> Array:
        if type.is_byte_addressed:
            return array
        if array.dtype != type.storage:  # raw bytes, or the numbers of a struct in one plain array
            array = np.frombuffer(array, type.storage, array.nbytes // type.storage.itemsize)
        return array.astype(self._dtype(type.storage), copy=False)


def find_subject(
    caller: str, function: Callee, args: Sequence[Any], kwargs: Mapping[str, Any], wrt: Selection | None, is_wide: bool
) -> Subject:
    require_callee(function, caller)
    if isinstance(function, Kernel) and "outputs" not in kwargs and len(args) <= 1:
        args, (kwargs, paired) = (), _as_call(function, args[0] if args else None, dict(kwargs))
        wrt = paired or None if wrt is None else wrt
    binding, leaves, library, device, groups = function._match(args, kwargs)
    leaves = [map_tree(lambda value: _on_host(library.adopt(value)), value) for value in leaves]
    return Subject(Call(binding, leaves, NUMPY, device, groups), wrt, is_wide, device)


def in_a_row(arrays: Iterator[Array]) -> Array:
    return np.concatenate([np.zeros(0), *map(np.ravel, arrays)])


def _as_call(kernel: Kernel, arguments: Any, named: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """From the arguments of a dispatch, those of a call of the kernel, and the names of those that came as pairs."""
    groups = named.pop("groups", None)
    values, derivatives = kernel._split_pairs(kernel._gather(arguments, named))
    written = [kernel._names[at] for at in kernel._written()]
    if missing := [name for name in written if name not in values]:
        raise TypeError(f"{kernel._name} writes {listing(missing)}; pass the initial contents")
    inputs = {name: value for name, value in values.items() if name not in written}
    return {**inputs, "groups": groups, "outputs": {name: values[name] for name in written}}, list(derivatives)


def _on_host(value: Any) -> Any:
    return np.asarray(value) if isinstance(value, DeviceArray) else value


def _wide(dtype: DType) -> DType:
    if dtype.subdtype is not None:
        return np.dtype((_wide(dtype.base), dtype.shape))
    if dtype.names is not None:
        return np.dtype([(name, _wide(dtype[name])) for name in dtype.names], align=True)
    return np.dtype(np.float64) if dtype.kind == "f" else dtype


def _reals_of(role: Role, leaves: Sequence[Leaf]) -> Iterator[Reals]:
    for index, leaf in enumerate(leaves):
        yield from _fields(Reals(role, index, leaf.name, (), leaf.is_differentiable), leaf.type)


def _fields(whole: Reals, type: Type) -> Iterator[Reals]:
    if type.scalar is not None and type.scalar.kind == "f":
        yield whole
    for name, part, is_differentiable in type.fields:
        path, has_derivative = (*whole.path, name), whole.is_differentiable and is_differentiable
        yield from _fields(Reals(whole.role, whole.leaf, f"{whole.name}.{name}", path, has_derivative), part)
