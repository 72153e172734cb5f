"""Compute entry points, dispatched as a GPU would."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from ._arrays import DeviceArray, Library, library_of, map_tree
from ._callee import Callee, Matched
from ._convert import is_by_rows, refuse_widened_bytes, to_leaf, to_memory_derivative
from ._errors import listing, suggestion
from ._halves import gradient_form, gradient_leaf, keeps_halves, round_into, widened
from ._help import OfInstance, document_kernel, python_signature, shapes_in_a_line
from ._program import Emitted, Groups, Mode, Request, Role, Root, device_for, placeholder
from ._signature import Signature
from ._types import DType, Shape, Type
from ._writes import Passed, check_writes, finish_writes

Arguments = Mapping[str, Any]
GroupCounts = int | Sequence[int]

_MAX_THREADS = 2**32


class KernelParameter(NamedTuple):
    #: As the language spells it.
    type: str
    #: The type of a buffer's scalars. None if they differ, and for what is not a buffer.
    scalar_type: DType | None
    #: Of the arrays that it takes with no conversion: a structured one for a struct.
    dtype: DType
    #: The trailing axes that one item takes.
    shape: tuple[int, ...]


class Kernel(Callee):
    """A compute entry point. `parameters` describes what it takes: globals first, in declaration order."""

    __module__ = "ombre"
    __doc__ = OfInstance(lambda self: document_kernel(self._signatures[0]), __doc__)
    __signature__ = OfInstance(lambda self: python_signature(self._signatures[0]))

    def __init__(self, root: Root, name: str, device: str | None) -> None:
        super().__init__()
        self._root = root
        self._name = name
        self._device = device
        description = root.describe()
        self._leaves = [
            leaf
            for parameter in description["globals"]
            for leaf in Type(parameter["type"]).leaves(f"{name}: {parameter['name']}", parameter["is_differentiable"])
        ]
        self._names = [leaf.name for leaf in self._leaves]
        self.parameters: Mapping[str, KernelParameter] = MappingProxyType(
            {leaf.name: _describe(leaf.type) for leaf in self._leaves}
        )
        #: As `[numthreads]` gives it.
        self.group_size: tuple[int, ...] = tuple(description["group_size"])
        if device is not None:
            root.program(Request(), device)

    def __repr__(self) -> str:
        parameters = ", ".join(f"{parameter.type} {name}" for name, parameter in self.parameters.items())
        return f"<ombre.Kernel {self._name}({parameters}): {shapes_in_a_line(self._signatures[0])}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Kernel, (self._root, self._name, self._device)

    def __call__(
        self, arguments: Arguments | None = None, /, *, groups: GroupCounts, outputs: Arguments, **named: Any
    ) -> Any:
        """As `dispatch`, but it changes no argument, and gives new arrays that PyTorch and JAX can differentiate.

        `outputs` names each buffer that the kernel writes, and gives its shape, in which case it starts as zeros, or
        its initial contents. The results are their final contents, in that order; several make a tuple.
        """
        return super().__call__(arguments, groups=groups, outputs=outputs, **named)

    def dispatch(self, arguments: Arguments | None = None, /, *, groups: GroupCounts, **named: Any) -> None:
        """Runs `groups` thread groups. The arguments go by name, as keywords or as one dict.

        A uniform is a number or an array, and a buffer is an array, which is written in place. A one-dimensional uint8
        array is raw bytes in C layout. What the kernel does not use may be left out.
        """
        self._dispatch(Mode.PRIMAL, self._gather(arguments, named), {}, groups)

    def dispatch_forward(self, arguments: Arguments | None = None, /, *, groups: GroupCounts, **named: Any) -> None:
        """As `dispatch`, but an argument may be a pair (values, tangent). A written buffer's tangent is written too."""
        self._dispatch(Mode.FORWARD, *self._split_pairs(self._gather(arguments, named)), groups)

    def dispatch_backward(self, arguments: Arguments | None = None, /, *, groups: GroupCounts, **named: Any) -> None:
        """Runs the reverse of `dispatch`. An argument may be a pair (values, gradient).

        It takes every buffer as it was before the forward dispatch, and leaves those values unchanged. The gradient of
        what is only read is added to. That of a written buffer holds the cotangent of its final contents on entry, and
        of its initial contents on return.
        """
        self._dispatch(Mode.BACKWARD, *self._split_pairs(self._gather(arguments, named)), groups)

    def emit(
        self, target: str, mode: str = "primal", wrt: Iterable[str] | None = None, *, debug: bool = False
    ) -> str | bytes:
        """The kernel or its derivative: text, or bytes for "spirv".

        `wrt` names the parameters with derivatives. `debug` keeps the source's lines.
        """
        return self._emit(target, mode, wrt, debug).code()

    def reflect(self, target: str, mode: str = "primal", wrt: Iterable[str] | None = None) -> dict[str, Any]:
        """The bindings and layouts of the kernel that `emit` gives for the same arguments."""
        return self._emit(target, mode, wrt).bindings()

    def report_checkpoints(self, target: str, wrt: Iterable[str] | None = None) -> str:
        """What the backward kernel saves and what it recomputes, by source line, and the bytes that takes."""
        return self._emit(target, "backward", wrt).checkpoint_report

    def _emit(self, target: str, mode: str, wrt: Iterable[str] | None, debug: bool = False) -> Emitted:
        if wrt is None:
            wrt = [leaf.name for leaf in self._leaves if leaf.is_differentiable]
        return self._root.emit(
            self._request(Mode.named(mode), [wrt] if isinstance(wrt, str) else list(wrt)), target, debug
        )

    def _request(self, mode: Mode, wrt: list[str]) -> Request:
        """A derivative may pass through any buffer that is written, so each of those is active too."""
        if mode == Mode.PRIMAL:
            return Request()
        real = [leaf.name for leaf in self._leaves if leaf.type.holds_reals()]
        for name in wrt:
            if name not in real:
                raise TypeError(f"{self._name}: {name} has no derivative; these have: {listing(real)}")
        written = self._written()
        active = (name in wrt or (name in real and at in written) for at, name in enumerate(self._names))
        scratch = tuple(at for at in written if self._names[at] not in wrt)
        return Request(mode, active_inputs=tuple(active), scratch=scratch)

    def _written(self) -> list[int]:
        return self._root.program(Request(), "interpreter").written

    @cached_property
    def _signatures(self) -> list[Signature]:
        return [Signature(self._root)]

    def _match(self, args: Sequence[Any], kwargs: Mapping[str, Any], others: Iterable[Any] = ()) -> Matched:
        named = dict(kwargs)
        groups, outputs = self._group_counts(named.pop("groups", None)), named.pop("outputs", None)
        if len(args) > 1:
            raise TypeError(f"{self._name} expects its arguments by name, as keywords or as one dict")
        values = dict(self._gather(args[0] if args else None, named))
        returned = self._output_leaves(outputs, values)
        contents = [value for value in outputs.values() if not _is_shape(value)]
        library = library_of((*values.values(), *contents, *others), self._device)
        for at, (name, value) in zip(returned, outputs.items(), strict=True):
            if _is_shape(value):
                value = _zeros(self._leaves[at].type, value if isinstance(value, tuple) else (value,), library)
            values[name] = value
        binding = self._signatures[0].bind(0, values, returned)
        return binding, binding.flatten(list(values.values())), library, self._device, groups

    def _output_leaves(self, outputs: Any, values: Arguments) -> tuple[int, ...]:
        signature = self._signatures[0]
        written = [self._names[at] for at in self._written()]
        # One that it could write may be named too, unless a backward derivative would then write only a copy.
        allowed = written if signature.may_have_sinks() else [self._names[at] for at in signature.bind_all().writable]
        if not isinstance(outputs, Mapping) or not outputs or not set(written) <= set(outputs) <= set(allowed):
            got = listing(outputs) if isinstance(outputs, Mapping) else repr(outputs)
            raise TypeError(
                f"{self._name}: outputs expects a dict with the shape or the initial contents of each buffer that the "
                f"kernel writes ({listing(written)}), got {got}"
            )
        if repeated := [name for name in outputs if name in values]:
            raise TypeError(f"{self._name} got two values for {listing(repeated)}; give initial contents in outputs")
        return tuple(map(self._names.index, outputs))

    def _dispatch(self, mode: Mode, values: Arguments, derivatives: Arguments, groups: GroupCounts) -> None:
        counts = self._group_counts(groups)
        library = library_of((*values.values(), *derivatives.values()), self._device)
        inputs = self._inputs(values, library)
        by_rows = tuple([at for at, each in inputs.items() if is_by_rows(each.array, each.leaf.type)])
        request = self._request(mode, list(derivatives))._replace(by_rows=by_rows)
        program = self._root.program(request, device_for(library, self._device))
        if missing := [name for at, name in enumerate(self._names) if at in program.used and name not in values]:
            raise TypeError(f"{self._name} expects the arguments {listing(self._names)}, but lacks {listing(missing)}")
        # The backward kernel repeats the forward sweep. What only custom backward rules write is for the caller.
        for at in self._written() if mode == Mode.BACKWARD else ():
            inputs[at] = Passed.own(inputs[at].leaf, inputs[at].array.copy())
        active = (at for at, is_active in enumerate(request.active_inputs) if is_active)
        shadows = {at: self._derivative(mode, inputs[at], derivatives, library) for at in active}

        by_role: dict[int, dict[int, Passed]] = {Role.INPUT: inputs, Role.INPUT_DERIVATIVE: shadows}
        written = [by_role[role][at] for role, at in program.written_slots]
        check_writes(written, [by_role[role][at] for role, at in program.used_slots if role in by_role])
        if all(counts):
            arrays = [{at: each.array for at, each in passed.items()} for passed in by_role.values()]
            rounded = {
                at: each for at, each in shadows.items() if mode == Mode.BACKWARD and each.leaf.type.holds_halves
            }
            arrays[1].update({at: widened(each.array, each.leaf.type) for at, each in rounded.items()})
            program.run(arrays, library, counts)
            for at, each in rounded.items():
                if (Role.INPUT_DERIVATIVE, at) in program.written_slots:
                    round_into(each.array, arrays[1][at], each.leaf.type)
        finish_writes(written, library)

    def _inputs(self, values: Arguments, library: Library) -> dict[int, Passed]:
        inputs = {}
        for at, (name, leaf) in enumerate(zip(self._names, self._leaves, strict=True)):
            if name in values:
                refuse_widened_bytes(values[name], leaf)
                adopted = map_tree(library.adopt, values[name])
                inputs[at] = Passed(leaf, values[name], adopted, to_leaf(adopted, leaf))
            else:
                inputs[at] = Passed.own(leaf, placeholder(leaf))
        return inputs

    def _derivative(self, mode: Mode, primal: Passed, derivatives: Arguments, library: Library) -> Passed:
        name, array = primal.leaf.name, primal.array
        label = f"{self._name}: the {'tangent' if mode == Mode.FORWARD else 'gradient'} of {name}"
        leaf = primal.leaf._replace(label=label)
        adopted = map_tree(library.adopt, derivatives.get(name))
        shape, dtype = array.shape, array.dtype
        if mode == Mode.BACKWARD and leaf.type.holds_halves and not keeps_halves(adopted, leaf.type):
            shape, dtype = gradient_form(leaf.type, shape, dtype)
            leaf, array = gradient_leaf(leaf), np.empty(shape, dtype)
        if name in derivatives:
            return Passed(leaf, derivatives[name], adopted, to_memory_derivative(adopted, leaf, array, label))
        is_on_device = isinstance(primal.array, DeviceArray) and dtype.names is None
        return Passed.own(leaf, library.zeros(shape, dtype) if is_on_device else np.zeros(shape, dtype))

    def _gather(self, arguments: Arguments | None, named: Arguments) -> Arguments:
        if arguments is not None and not isinstance(arguments, Mapping):
            raise TypeError(f"{self._name} expects its arguments by name, as keywords or as one dict")
        if repeated := [name for name in arguments or () if name in named]:
            raise TypeError(f"{self._name} got two values for {listing(repeated)}")
        found: dict[str, Any] = {}
        for name, value in {**(arguments or {}), **named}.items():
            if self._spread(name, value, found) is not None:
                hint = suggestion(name, self._names) or f"; it has {listing(self._names)}"
                raise TypeError(f"{self._name} has no parameter {name!r}{hint}")
        return found

    def _split_pairs(self, arguments: Arguments) -> tuple[Arguments, Arguments]:
        """A tuple of two is a pair, unless it is two numbers for a vector of two."""
        values, derivatives = dict(arguments), {}
        for name, value in arguments.items():
            if isinstance(value, tuple) and len(value) == 2:
                if self.parameters[name].shape == (2,) and np.isscalar(value[0]):
                    continue
                values[name], derivatives[name] = value
        return values, {name: derivative for name, derivative in derivatives.items() if derivative is not None}

    def _spread(self, name: str, value: Any, found: dict[str, Any]) -> Any:
        """Puts what `value` gives for each parameter in `found`, and returns what is left, if anything.

        A buffer inside a struct or an array is a parameter named like "scene.lights[1]". Dicts and lists reach it.
        """
        if isinstance(value, Mapping | list) and any(each.startswith((f"{name}.", f"{name}[")) for each in self._names):
            items = value.items() if isinstance(value, Mapping) else enumerate(value)
            spelling = "{}.{}" if isinstance(value, Mapping) else "{}[{}]"
            left = {key: self._spread(spelling.format(name, key), part, found) for key, part in items}
            value = {key: part for key, part in left.items() if part is not None} or None
        if value is None or name not in self.parameters:
            return value
        found[name] = value
        return None

    def _group_counts(self, groups: Any) -> Groups:
        counts = list(groups) if hasattr(groups, "__len__") else [groups]
        if not 1 <= len(counts) <= 3 or not all(hasattr(count, "__index__") for count in counts):
            raise TypeError(f"groups expects one to three whole numbers, got {groups!r}")
        # A symbol of a traced graph must stay one.
        x, y, z = (*(int(count) if hasattr(count, "dtype") else count for count in counts), 1, 1)[:3]
        if not all(0 <= count * size < _MAX_THREADS for count, size in zip((x, y, z), self.group_size, strict=True)):
            raise ValueError(f"groups expects from 0 to {_MAX_THREADS - 1} threads along each axis, got {groups!r}")
        return x, y, z


def _is_shape(value: object) -> bool:
    return isinstance(value, tuple) or (hasattr(value, "__index__") and not hasattr(value, "__len__"))


def _zeros(type: Type, shape: Shape, library: Library) -> Any:
    """For a struct, a dict whose fields have `shape` in front of their own axes."""
    if type.scalar is not None:
        return library.own_zeros(shape, type.storage)
    return {name: _zeros(part, shape + part.shape, library) for name, part, _ in type.fields}


def _describe(type: Type) -> KernelParameter:
    scalars = type.scalar_types()
    scalar = scalars.pop() if type.is_unsized and len(scalars) == 1 else None
    return KernelParameter(type.name, scalar, type.storage, type.shape)
