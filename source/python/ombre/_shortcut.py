"""Repeats a call whose arguments have the types and shapes of an earlier one, with none of the work that those decide.

That work is most of what a small call costs. A shortcut is made from a `Call`, which has checked the arguments, and
only for the common case: a function that writes no buffer, on arrays of the host.
"""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from ._arrays import NUMPY, Array, is_pooled, map_tree
from ._call import Call
from ._convert import to_leaf
from ._program import Program, Role
from ._types import DType, Shape

Slot = tuple[int, int]
#: How to make an array: the allocator, the shape and the type.
Recipe = tuple[Callable[[Shape, DType], Array], Shape, DType]


def _describe_array(array: Array) -> object:
    """A structured array stands for several leaves, or is packed anew."""
    return None if array.dtype.names else (array.dtype, array.shape, array.strides, array.flags.aligned)


#: By type, what gives all that a shortcut depends on in a value, or None if it can take none.
DESCRIBERS: dict[type, Callable[[Any], object]] = {
    np.ndarray: _describe_array,
    **dict.fromkeys((float, int, bool, str, np.float32, np.float64), type),
}


def describe(arguments: Iterable[Any], key: list[object], values: list[Any]) -> bool:
    """Adds the values in `arguments` and their dicts to `values`, and their descriptions to `key`, if all have one."""
    for value in arguments:
        if (describer := DESCRIBERS.get(type(value))) is not None:
            if (description := describer(value)) is None:
                return False
            key.append(description)
            values.append(value)
        elif type(value) is dict:
            key.append(tuple(value))
            if not describe(value.values(), key, values):
                return False
        else:
            return False
    return True


def has_shortcut(call: Call) -> bool:
    return (
        call.library.ordinal is None
        and call.batch.size > 0
        and len(call.signature.outputs) > 0
        and not call.binding.writable
        and call.shapes == tuple(array.shape for array in call.inputs)
        and not any(isinstance(value, dict) for value in call.given)
        and not any(leaf.type.is_bool for leaf in call.signature.outputs)
    )


def find_leaves(call: Call, arguments: Sequence[Any]) -> list[int]:
    """The leaf that each value which `describe` lists is for."""
    numbers = itertools.count()
    positions = call.binding.flatten([map_tree(lambda _: next(numbers), argument) for argument in arguments])
    return [positions.index(at) for at in range(next(numbers))]


class Launch:
    """Runs `program` on arrays for the `taken` slots, and gives new ones for those that it has `made`."""

    def __init__(self, call: Call, program: Program, taken: list[Slot], made: dict[Slot, Recipe]) -> None:
        unset = [None] * max(len(call.inputs), len(call.signature.outputs))
        arguments = program.arguments(
            (call.inputs, unset, unset, unset, call.batch.element_count, call.batch.axis_sizes)
        )
        pairs = zip(program.slots, arguments, strict=True)
        constants = {slot: array for slot, array in pairs if slot not in taken and slot not in made}
        order = [*taken, *made, *constants]
        self._arrange = operator.itemgetter(*map(order.index, program.slots))
        self._recipes = list(made.values())
        self._constants = list(constants.values())
        self._run = program.native.run

    def __call__(self, arrays: list[Array]) -> list[Array]:
        made = [allocate(shape, dtype) for allocate, shape, dtype in self._recipes]
        self._run(list(self._arrange(arrays + made + self._constants)), (1, 1, 1))
        return made


def recipe(shape: Shape, dtype: DType, is_zeroed: bool = False) -> Recipe:
    if is_pooled(shape, dtype):
        return NUMPY.zeros if is_zeroed else NUMPY.empty, shape, dtype
    return np.zeros if is_zeroed else np.empty, shape, dtype


class Shortcut:
    """For NumPy. It is called with the values that `describe` lists."""

    def __init__(self, call: Call, arguments: Sequence[Any], program: Program) -> None:
        self.binding = binding = call.binding
        self.leaves = find_leaves(call, arguments)
        self.inputs: list[Slot] = [(Role.INPUT, index) for index in self.leaves]
        self._conversions = [
            (at, binding.leaves[index])
            for at, index in enumerate(self.leaves)
            if call.inputs[index] is not call.given[index] or binding.leaves[index].type.is_bool
        ]
        outputs = enumerate(call.signature.outputs)
        made: dict[Slot, Recipe] = {
            (Role.OUTPUT, at): recipe(call.batch.shape + leaf.shape, leaf.type.storage) for at, leaf in outputs
        }
        self.primal = Launch(call, program, self.inputs, made)
        self.has_one_array = len(call.signature.results) == 1 and call.signature.results[0].type.is_leaf

    def convert(self, values: list[Any]) -> list[Array]:
        """In place."""
        for at, leaf in self._conversions:
            values[at] = to_leaf(values[at], leaf)
        return values

    def __call__(self, values: list[Any]) -> Any:
        outputs = self.primal(self.convert(values))
        if self.has_one_array:
            return NUMPY.present(outputs[0])
        return self.binding.unflatten_results(map(NUMPY.present, outputs))
