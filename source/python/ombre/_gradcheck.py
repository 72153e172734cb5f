"""Checks both modes of differentiation against central differences, all in float64 on the interpreter."""

from __future__ import annotations

import bisect
from collections.abc import Iterator
from typing import Any

import numpy as np

from ._arrays import NUMPY, Array, DeviceArray, library_of, map_tree
from ._call import Call
from ._errors import CompileError, GradientError
from ._function import Function, Selection, require_function
from ._program import Mode, Program, Request
from ._types import DType, Type

#: A difference may straddle a kink or drown in rounding, so it counts against a derivative only if both steps agree.
_STEPS = (1e-5, 1e-7)
_ROUNDING = 1e-14
#: An array of more numbers than this is checked along a few random directions, not along each axis.
_MAX_AXES = 32
_RANDOM_DIRECTIONS = 3


def gradcheck(
    function: Function, /, *args: Any, wrt: Selection | None = None, tolerance: float = 1e-4, **kwargs: Any
) -> bool:
    """Compares `function`'s derivatives at these arguments with central differences, and returns True.

    If they differ by more than the relative `tolerance`, raises `GradientError`, which names the custom derivative or
    the `detach` that is the cause. The interpreter is slow, so keep the arguments small.
    """
    require_function(function, "gradcheck")
    library = library_of((*args, *kwargs.values()), None)
    values = [map_tree(lambda value: _on_host(library.adopt(value)), value) for value in (*args, *kwargs.values())]
    binding, leaves, *_ = function._match(values[: len(args)], dict(zip(kwargs, values[len(args) :], strict=True)))
    binding.signature.require_differentiable()
    call = Call(binding, leaves, NUMPY, "interpreter")
    call.primal_program()  # checks that no global is missing

    checker = _Checker(call, binding.wanted_leaves(wrt), tolerance)
    if (fault := checker.find_fault(len(call.signature.suspects))) is None:
        return True
    file, line, cause = checker.find_cause()
    raise GradientError(f"{file}:{line}: {fault}; {cause}", file, line)


class _Checker:
    def __init__(self, call: Call, wanted: list[bool], tolerance: float) -> None:
        self._call = call
        self._wanted = wanted
        self._active = call.request(Mode.FORWARD, wanted).active_inputs
        self._tolerance = tolerance
        self._outputs = call.signature.outputs
        self._inputs = [_widen(array, leaf.type) for array, leaf in zip(call.inputs, call.binding.leaves, strict=True)]
        self._primal = self._build(call.binding.primal_request(call.batch.pattern), len(call.signature.suspects))

    def find_cause(self) -> tuple[str, int, str]:
        """Takes away every suspect, then puts them back in order, to find the first that makes the check fail."""
        signature = self._call.signature
        suspects = signature.suspects
        kept = bisect.bisect_left(range(len(suspects)), True, key=self._fails_with)
        if kept > 0:
            file, line, what = suspects[kept - 1]
            return file, line, f"the cause is {what}"
        return (
            signature.file,
            signature.line,
            "no custom derivative is the cause, so this may be a kink, a jump or a pole",
        )

    def _fails_with(self, kept: int) -> bool:
        try:
            return self.find_fault(kept) is not None
        except CompileError:  # a function that needs its rule
            return False

    def find_fault(self, kept: int) -> str | None:
        """Describes a wrong derivative, when only the first `kept` suspects are left in the program."""
        call = self._call
        random = np.random.default_rng(0)
        forward = self._build(call.request(Mode.FORWARD, self._active), kept)
        cotangents = [random.uniform(0.5, 1.5, a.shape) if a is not None else None for a in self._new_derivatives()]
        gradients = self._zero_derivatives()
        self._run(self._build(call.request(Mode.BACKWARD, self._active), kept), self._inputs, gradients, [], cotangents)
        weights = _join(cotangents)

        for index, name, direction in self._directions(random):
            tangents, derivatives = self._zero_derivatives(), self._new_derivatives()
            tangents[index] = direction.copy()
            self._run(forward, self._inputs, tangents, self._new_outputs(), derivatives)
            terms = _reals(gradients[index], self._type(index)) * _reals(direction, self._type(index))
            faults = [self._compare(index, direction, step, _join(derivatives), weights, terms) for step in _STEPS]
            if all(faults):
                return f"{name} is wrong: {faults[0]}"
        return None

    def _compare(
        self, index: int, direction: Array, step: float, forward: Array, weights: Array, terms: Array
    ) -> str | None:
        step *= max(float(np.abs(_reals(self._inputs[index], self._type(index))).max()), 0.1)
        above, below = (self._evaluate(index, direction, offset) for offset in (step, -step))
        with np.errstate(all="ignore"):
            expected = (above - below) / (2 * step)
            slack = self._tolerance * np.abs(expected) + _ROUNDING * (np.abs(above) + np.abs(above).mean()) / step
            slack += 1e-3 * self._tolerance * (np.abs(expected).mean() + step)
            is_wrong = ~(np.abs(forward - expected) <= slack)
            if not abs(terms.sum() - weights @ expected) <= weights @ slack:
                return f"reverse mode gives {terms.sum():.7g}, and central differences {weights @ expected:.7g}"
        if is_wrong.any():
            at = int(is_wrong.argmax())
            return f"forward mode gives {forward[at]:.7g}, and central differences {expected[at]:.7g}"
        return None

    def _type(self, index: int) -> Type:
        return self._call.binding.leaves[index].type

    def _directions(self, random: np.random.Generator) -> Iterator[tuple[int, str, Array]]:
        for index, zeros in enumerate(self._zero_derivatives()):
            if not self._wanted[index] or not _join(self._new_derivatives()).size:
                continue
            name = self._call.binding.leaves[index].name
            for path, part in _real_fields(zeros, self._type(index), name):
                prefix = f"the derivative of {self._call.signature.name}() by {path}"
                for at in np.ndindex(part.shape) if part.size <= _MAX_AXES else [None] * _RANDOM_DIRECTIONS:
                    part[at] = 1 if at is not None else random.uniform(-1, 1, part.shape)
                    yield index, prefix + (str(list(at)) if at else ""), zeros
                    part[...] = 0

    def _evaluate(self, index: int, direction: Array, offset: float) -> Array:
        inputs = list(self._inputs)
        inputs[index] = inputs[index].copy()
        moved, along = (_real_fields(array, self._type(index), "") for array in (inputs[index], direction))
        for (_, part), (_, change) in zip(moved, along, strict=True):
            part += offset * change
        outputs = self._new_outputs()
        self._run(self._primal, inputs, [], outputs, [])
        return _join([array for array, leaf in zip(outputs, self._outputs, strict=True) if leaf.is_differentiable])

    def _build(self, request: Request, kept: int) -> Program:
        return self._call.signature.root.program_for_checking(request, kept)

    def _run(self, program: Program, inputs: list[Array], *others: list[Array]) -> None:
        self._call.run(program, [a.copy() if at in program.written else a for at, a in enumerate(inputs)], *others)

    def _new_outputs(self) -> list[Array]:
        return [np.zeros(self._call.batch.shape + leaf.shape, _wide(leaf.type.storage)) for leaf in self._outputs]

    def _new_derivatives(self) -> list[Array]:
        return [
            a if leaf.is_differentiable else None for a, leaf in zip(self._new_outputs(), self._outputs, strict=True)
        ]

    def _zero_derivatives(self) -> list[Array]:
        return [
            np.zeros_like(a) if is_active else None for a, is_active in zip(self._inputs, self._active, strict=True)
        ]


def _on_host(value: Any) -> Any:
    return np.asarray(value) if isinstance(value, DeviceArray) else value


def _wide(dtype: DType) -> DType:
    if dtype.subdtype is not None:
        return np.dtype((_wide(dtype.base), dtype.shape))
    if dtype.names is not None:
        return np.dtype([(name, _wide(dtype[name])) for name in dtype.names], align=True)
    return np.dtype(np.float64) if dtype.kind == "f" else dtype


def _widen(array: Array, type: Type) -> Array:
    if type.space in ("bytes", "rw_bytes"):
        return array
    if array.dtype != type.storage:  # raw bytes, or the numbers of a struct in one plain array
        array = np.frombuffer(array, type.storage, array.nbytes // type.storage.itemsize)
    return array.astype(_wide(type.storage))


def _real_fields(array: Array, type: Type, path: str) -> Iterator[tuple[str, Array]]:
    """Views of the differentiable numbers in `array`."""
    if type.scalar is not None:
        yield path, array
    for name, part, is_differentiable in type.fields:
        if is_differentiable and part.has_derivative():
            yield from _real_fields(array[name], part, f"{path}.{name}")


def _reals(array: Array, type: Type) -> Array:
    return _join([part for _, part in _real_fields(array, type, "")])


def _join(arrays: list[Array]) -> Array:
    return np.concatenate([np.zeros(0), *(np.ravel(array) for array in arrays if array is not None)])
