"""Shader functions as callers see them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ._arrays import NUMPY, Library, library_of, map_tree
from ._call import Call
from ._callee import Callee, Matched
from ._errors import CompileError
from ._help import OfInstance, document_overloads, signature_of_overloads, summarize
from ._program import Emitted, Mode, Root
from ._signature import Binding, Signature
from ._types import DType

Selection = int | str | Iterable[int | str]


class Function(Callee):
    """A shader function, called like a NumPy ufunc.

    Each parameter takes the trailing axes of its argument, and leading axes are mapped over with broadcasting. The
    globals that the function uses are passed by keyword.
    """

    __module__ = "ombre"
    __doc__ = OfInstance(lambda self: document_overloads(self._overloads), __doc__)
    __signature__ = OfInstance(lambda self: signature_of_overloads(self._overloads))

    def __init__(self, name: str, overloads: Sequence[Root], device: str | None) -> None:
        super().__init__()
        self.__name__ = name
        self._overloads = overloads
        self._device = device

    def __repr__(self) -> str:
        return f"<ombre.Function {'; '.join(map(summarize, self._overloads))}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Function, (self.__name__, self._overloads, self._device)

    @property
    def overloads(self) -> tuple[Function, ...]:
        """Each function of this name on its own, for when the arguments cannot tell them apart."""
        return tuple(Function(self.__name__, [overload], self._device) for overload in self._overloads)

    def emit(
        self,
        target: str,
        mode: str = "primal",
        wrt: Selection | None = None,
        shared: Selection = (),
        *,
        debug: bool = False,
    ) -> str | bytes:
        """The self-contained compute kernel that maps this function: text, or bytes for "spirv".

        `mode` is "primal", "forward" or "backward". `wrt` lists the arguments that have derivatives, by default all
        that can. `shared` lists those that are the same for every element. `debug` keeps the source's lines.
        """
        return self._emit(target, mode, wrt, shared, debug).code()

    def reflect(
        self, target: str, mode: str = "primal", wrt: Selection | None = None, shared: Selection = ()
    ) -> dict[str, Any]:
        """The bindings and layouts of the kernel that `emit` gives for the same arguments."""
        return self._emit(target, mode, wrt, shared).bindings()

    def report_checkpoints(self, target: str, wrt: Selection | None = None, shared: Selection = ()) -> str:
        """What the backward kernel saves and what it recomputes, by source line, and the bytes that takes."""
        return self._emit(target, "backward", wrt, shared).checkpoint_report

    def _emit(self, target: str, mode: str, wrt: Selection | None, shared: Selection, debug: bool = False) -> Emitted:
        if len(self._signatures) > 1:
            declarations = "\n".join(overload.declaration for overload in self._overloads)
            raise TypeError(f"{self.__name__} is overloaded; choose one of its .overloads:\n{declarations}")
        signature = self._signatures[0]
        binding = signature.bind_all()
        pattern, kind = binding.pattern(shared), Mode.named(mode)
        if kind == Mode.PRIMAL:
            request = binding.primal_request(pattern)
        else:
            request = binding.request(kind, pattern, binding.wanted_leaves(wrt))
        return signature.root.emit(request, target, debug)

    @cached_property
    def _signatures(self) -> list[Signature]:
        """The overloads that the host can call."""
        signatures, errors = [], []
        for overload in self._overloads:
            try:
                signatures.append(Signature(overload))
            except CompileError as error:
                errors.append(error)
        if not signatures:
            raise errors[0]
        return signatures

    def _match(self, args: Sequence[Any], kwargs: Mapping[str, Any], others: Iterable[Any] = ()) -> Matched:
        values = (*args, *kwargs.values())
        library = library_of((*values, *others), self._device)
        if len(self._signatures) == 1:
            binding = self._signatures[0].bind(len(args), kwargs)
        else:
            binding = self._choose_overload(len(args), kwargs, values, library)
        return binding, binding.flatten(values), library, self._device, (1, 1, 1)

    def _choose_overload(
        self, positional_count: int, keywords: Iterable[str], values: Sequence[Any], library: Library
    ) -> Binding:
        leaves = [leaf for signature in self._signatures for each in signature.parameters for leaf in each.leaves]
        lengths = sorted({length for leaf in leaves for length in leaf.shape + leaf.type.shape})
        values = [map_tree(lambda part: library.stand_in(part, lengths), value) for value in values]
        calls, refusals = [], []
        for signature in self._signatures:
            try:
                binding = signature.bind(positional_count, keywords)
                calls.append(Call(binding, binding.flatten(values), NUMPY, None))
            except (TypeError, ValueError) as refusal:
                refusals.append(f"\n  {signature.root.declaration}\n    {refusal}")
        if not calls:
            raise TypeError(f"no overload of {self.__name__}() takes these arguments:{''.join(refusals)}")
        best = min(map(_misfit, calls))
        winners = [call for call in calls if _misfit(call) == best]
        if len(winners) > 1:
            declarations = "".join(f"\n  {call.signature.root.declaration}" for call in winners)
            raise TypeError(f"these overloads fit equally well; choose one of {self.__name__}.overloads:{declarations}")
        return winners[0].binding


def _misfit(call: Call) -> tuple[int, int]:
    """Orders overloads: by the conversions that they need, then by how many axes their parameters take."""
    cost = 0
    for given, leaf in zip(call.given, call.binding.leaves, strict=True):
        if given is None or leaf.type.scalar is None:
            continue
        dtype = getattr(given, "dtype", None)
        if dtype is None:  # Python's numbers count as the language's literals do
            dtype = np.asarray(given).dtype
            dtype = {"f": np.dtype(np.float32), "i": np.dtype(np.int32)}.get(dtype.kind, dtype)
        cost += _conversion_cost(dtype, leaf.type.scalar)
    return cost, -sum(len(leaf.shape) for leaf in call.binding.leaves)


def _conversion_cost(given: DType, wanted: DType) -> int:
    """Widening is cheapest, then narrowing, then a change of sign, then one from whole numbers to reals."""
    growth = wanted.itemsize - given.itemsize
    changes_kind = (given.kind != wanted.kind) + ((given.kind == "f") != (wanted.kind == "f"))
    return (growth if growth >= 0 else 8 - growth) + 16 * changes_kind
