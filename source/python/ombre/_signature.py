"""One overload of a shader function: its parameters, how arguments bind to them, and its compiled kernels.

Nothing here needs an array's data. An entry point counts as a function that has only globals.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from ._batch import Batch, Pattern, broadcast, leading_shapes
from ._convert import check_trailing_axes
from ._errors import listing, suggestion
from ._program import Mode, Program, Request, Root, Sweeps
from ._types import Leaf, Shape, Type

_MAX_REMEMBERED_BATCHES = 256


class Parameter(NamedTuple):
    """A parameter that the caller gives a value for, a global that the function uses, or a result."""

    name: str
    label: str
    type: Type
    leaves: list[Leaf]
    has_default: bool = False


class Signature:
    def __init__(self, root: Root) -> None:
        self.root = root
        description = root.describe()
        self.name: str = description["name"]
        self.file, self.line = description["place"]
        #: Of the source, nearest first.
        self.lines_above: list[str] = description["lines_above"]
        self.is_kernel = "group_size" in description
        #: Empty for a function.
        self.group_size: tuple[int, ...] = tuple(description.get("group_size", ()))
        self.parameters = [self._parameter(**parameter) for parameter in description["parameters"]]
        self.globals = [self._parameter(**variable) for variable in description["globals"]]
        self.results = [self._parameter(**result) for result in description["results"]]
        self.outputs = [leaf for result in self.results for leaf in result.leaves]
        #: For each custom derivative: its file, its line and what it is.
        self.custom_rules: list[tuple[str, int, str]] = description["custom_rules"]
        self._bindings: dict[tuple[object, ...], Binding] = {}

    def _parameter(self, name: str, type: Any, is_differentiable: bool, has_default: bool = False) -> Parameter:
        label, type = f"{self.name}(): {name}", Type(type)
        return Parameter(name, label, type, list(type.leaves(label, is_differentiable)), has_default)

    def bind(self, positional_count: int, keywords: Iterable[str], returned: tuple[int, ...] = ()) -> Binding:
        key = (positional_count, returned, *keywords)
        if (binding := self._bindings.get(key)) is None:
            binding = self._bindings[key] = Binding(self, positional_count, list(keywords), returned)
        return binding

    def bind_all(self) -> Binding:
        return self.bind(len(self.parameters), [variable.name for variable in self.globals])

    def may_have_sinks(self) -> bool:
        """Whether there may be a buffer that only custom backward derivatives write."""
        binding = self.bind_all()
        return bool(self.custom_rules and binding.writable - binding.written)


class Binding:
    """Matches a number of positional arguments, then some keywords, with a function's parameters and globals."""

    def __init__(
        self, signature: Signature, positional_count: int, keywords: list[str], returned: tuple[int, ...] = ()
    ) -> None:
        self.signature = signature
        self._passed = positional_count, keywords
        declared = signature.parameters + signature.globals
        passed = self._match(positional_count, keywords)
        self.given = tuple(at in passed for at in range(len(signature.parameters)))

        #: The kernel's input leaves: those of the given parameters in declaration order, then every global.
        self.leaves: list[Leaf] = []
        ranges = {}
        for at, parameter in enumerate(declared):
            if at in passed or at >= len(signature.parameters):
                ranges[at] = range(len(self.leaves), len(self.leaves) + len(parameter.leaves))
                self.leaves += parameter.leaves
        #: For each argument as it was passed, its parameter and the numbers of its leaves.
        self.arguments = [(declared[at], ranges[at]) for at in passed]
        #: The leaves of the globals that were left out.
        self.absent = [leaf for at, leaves in ranges.items() if at not in passed for leaf in leaves]
        #: The buffers that a call leaves unchanged, and whose final contents it gives as results.
        self.returned = returned
        #: The leaves of the function's own results, then those buffers.
        self.outputs = signature.outputs + [self.leaves[index] for index in returned]
        #: The memory that holds column-major matrices.
        self.column_major = [at for at, leaf in enumerate(self.leaves) if leaf.type.holds_column_major]
        self._is_flat = not self.absent and passed == sorted(passed) and all(declared[at].type.is_leaf for at in passed)
        self._batches: dict[tuple[tuple[Shape, ...], ...], Batch] = {}
        self._primal_programs: dict[tuple[Pattern, str], Program] = {}
        self._requests: dict[tuple[Any, ...], Request] = {}

    def _match(self, positional_count: int, keywords: list[str]) -> list[int]:
        name, parameters = self.signature.name, self.signature.parameters
        names = [parameter.name for parameter in parameters + self.signature.globals]
        expected = f"{name}() expects {len(parameters)} argument{'s' * (len(parameters) != 1)}"
        expected += f" ({', '.join(names[: len(parameters)])})" * bool(parameters)
        if positional_count > len(parameters):
            raise TypeError(f"{expected}, got {positional_count}")
        passed = list(range(positional_count))
        for keyword in keywords:
            if keyword not in names:
                raise TypeError(
                    f"{name}() has no parameter {keyword!r}, and uses no such global{suggestion(keyword, names)}"
                )
            if names.index(keyword) in passed:
                raise TypeError(f"{name}() got two values for {keyword!r}")
            passed.append(names.index(keyword))
        if missing := [p.name for at, p in enumerate(parameters) if at not in passed and not p.has_default]:
            raise TypeError(
                f"{expected}, got {sum(at < len(parameters) for at in passed)}: it lacks {listing(missing)}"
            )
        return passed

    def returning(self, leaves: Iterable[int]) -> Binding:
        return self.signature.bind(*self._passed, tuple(leaves))

    def flatten(self, values: Sequence[Any], is_derivative: bool = False) -> list[Any]:
        """From a value for each argument to one for each input leaf."""
        if self._is_flat:
            return list(values)
        leaves: list[Any] = [None] * len(self.leaves)
        for (parameter, indices), value in zip(self.arguments, values, strict=True):
            label = f"the tangent of {parameter.label}" if is_derivative else parameter.label
            leaves[indices.start : indices.stop] = parameter.type.flatten(value, label, is_derivative)
        return leaves

    @cached_property
    def _results(self) -> list[tuple[str, Type]]:
        own = [(result.name, result.type) for result in self.signature.results]
        return own + [(self.leaves[index].name, self.leaves[index].type) for index in self.returned]

    def flatten_results(self, value: Any, label: str) -> list[Any]:
        """What a cotangent, shaped like the results, gives for each of `outputs`."""
        count = len(self._results)
        if count == 1:
            value = (value,)
        elif value is None:
            value = (None,) * count
        if not isinstance(value, tuple | list) or len(value) != count:
            names = listing(name for name, _ in self._results)
            raise TypeError(
                f"{label} expects a tuple with an entry for each result of {self.signature.name}() ({names})"
            )
        pairs = zip(self._results, value, strict=True)
        return [leaf for (_, type), part in pairs for leaf in type.flatten(part, label, is_derivative=True)]

    def unflatten_results(self, leaves: Iterable[Any]) -> Any:
        remaining = iter(leaves)
        if len(self._results) == 1:
            return self._results[0][1].unflatten(remaining)
        return tuple([type.unflatten(remaining) for _, type in self._results]) or None

    def batch(self, shapes: tuple[Shape, ...], stored_shapes: tuple[Shape, ...] = ()) -> Batch:
        """See `broadcast`. With no `stored_shapes`, no leaf repeats."""
        if (batch := self._batches.get((shapes, stored_shapes))) is None:
            if len(self._batches) >= _MAX_REMEMBERED_BATCHES:
                self._batches.clear()
            batch = self._batches[shapes, stored_shapes] = broadcast(self.leaves, shapes, stored_shapes or shapes)
        return batch

    def result_shapes(self, shapes: Sequence[Shape], broadcast_shapes: Callable[..., Any]) -> list[Shape]:
        """That of each of `outputs`. Lengths may be symbols of the library that `broadcast_shapes` is from."""
        for leaf, shape in zip(self.leaves, shapes, strict=True):
            check_trailing_axes(leaf, tuple(shape))
        batch = tuple(broadcast_shapes((), *leading_shapes(self.leaves, shapes)))
        return [batch + leaf.shape for leaf in self.signature.outputs] + [shapes[index] for index in self.returned]

    def program(self, request: Request, device: str) -> Program:
        program = self.signature.root.program(request, device)
        for index in self.absent:
            if index in program.used:
                leaf = self.leaves[index]
                raise TypeError(f"{leaf.label} is a global {leaf.type.name} that the function uses; pass it by keyword")
        return program

    def primal_program(self, pattern: Pattern, device: str) -> Program:
        if (program := self._primal_programs.get((pattern, device))) is None:
            program = self._primal_programs[pattern, device] = self.program(self.primal_request(pattern), device)
        return program

    def primal_request(self, pattern: Pattern) -> Request:
        inactive = (False,) * len(self.leaves), (False,) * len(self.signature.outputs)
        request = Request(Mode.PRIMAL, self.given, pattern.rank, pattern.axes, *inactive, pattern.repeated_axes)
        return request._replace(by_rows=pattern.by_rows)

    def choose(self, selection: Any, keyword: str) -> list[int]:
        """The arguments that `selection` lists by position or by name, as positions."""
        names = [parameter.name for parameter, _ in self.arguments]
        chosen = []
        for item in selection if isinstance(selection, Iterable) and not isinstance(selection, str) else [selection]:
            if isinstance(item, str) and item in names:
                chosen.append(names.index(item))
            elif hasattr(item, "__index__") and not isinstance(item, bool) and -len(names) <= item < len(names):
                chosen.append(int(item) % len(names))
            else:
                raise ValueError(
                    f"{keyword} expects names or positions of the arguments of {self.signature.name}() "
                    f"({listing(names)}), got {item!r}"
                )
        return chosen

    def pattern(self, shared: Any = ()) -> Pattern:
        """Every argument is mapped, but for those that `shared` lists."""
        uniform = {leaf for position in self.choose(shared, "shared") for leaf in self.arguments[position][1]}
        return Pattern(1, tuple(int(not leaf.type.space and at not in uniform) for at, leaf in enumerate(self.leaves)))

    @property
    def writable(self) -> set[int]:
        return {index for index, leaf in enumerate(self.leaves) if (leaf.type.space or "").startswith("rw_")}

    @cached_property
    def _buffer_use(self) -> tuple[set[int], set[int]]:
        """The RW buffers that the function leaves to its custom derivatives, and those that it writes or returns."""
        if not (writable := self.writable):
            return set(), set()
        primal = self.signature.root.program(self.primal_request(self.pattern()), "interpreter")
        written = writable.intersection(primal.written).union(self.returned)
        return writable - primal.used - written, written

    @property
    def written(self) -> set[int]:
        """The buffers that the function writes, or that are returned."""
        return self._buffer_use[1]

    def can_have_derivative(self, index: int) -> bool:
        return self.leaves[index].is_differentiable and index not in self._buffer_use[0]

    def wanted_leaves(self, wrt: Any) -> list[bool]:
        """For each leaf, whether `wrt` asks for its derivative."""
        wanted = [False] * len(self.leaves)
        for position in range(len(self.arguments)) if wrt is None else self.choose(wrt, "wrt"):
            parameter, leaves = self.arguments[position]
            wanted[leaves.start : leaves.stop] = map(self.can_have_derivative, leaves)
            if wrt is not None and not any(wanted[leaves.start : leaves.stop]):
                hint = "; it is declared no_diff" * parameter.type.holds_reals()
                raise TypeError(f"{parameter.label} is in wrt, but this {parameter.type.name} has no derivative{hint}")
        return wanted

    def with_written(self, flags: Sequence[bool]) -> tuple[bool, ...]:
        """A derivative may pass through any buffer that the function writes, so each of those is flagged too."""
        return tuple(
            self.leaves[at].type.holds_reals() if at in self.written else flag for at, flag in enumerate(flags)
        )

    def request(
        self,
        mode: Mode,
        pattern: Pattern,
        wanted: Sequence[bool],
        outputs: Sequence[bool] | None = None,
        sweeps: Sweeps = Sweeps.BACKWARD,
    ) -> Request:
        """`outputs` flags the leaves of the function's own results that have a derivative; by default, all that can."""
        key = mode, pattern, tuple(wanted), None if outputs is None else tuple(outputs), sweeps
        if (request := self._requests.get(key)) is None:
            if outputs is None:
                outputs = [leaf.is_differentiable for leaf in self.signature.outputs]
            request = self._requests[key] = self.primal_request(pattern)._replace(
                mode=mode,
                active_inputs=self.with_written(wanted),
                active_outputs=tuple(outputs),
                sweeps=sweeps,
                scratch=tuple(at for at in sorted(self.written) if not wanted[at] and at not in self.returned),
            )
        return request
