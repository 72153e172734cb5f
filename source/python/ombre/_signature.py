"""One overload of a shader function: its parameters, how arguments bind to them, and its compiled kernels."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from ._batch import Batch, Pattern, broadcast
from ._errors import listing, suggestion
from ._program import Mode, Request, Root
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
        self.is_differentiable: bool = description["is_differentiable"]
        self.parameters = [self._parameter(**parameter) for parameter in description["parameters"]]
        self.globals = [self._parameter(**variable) for variable in description["globals"]]
        self.results = [self._parameter(**result) for result in description["results"]]
        self.outputs = [leaf for result in self.results for leaf in result.leaves]
        #: For each custom derivative and each place that drops one: its file, its line and what it is.
        self.suspects: list[tuple[str, int, str]] = description["suspects"]
        self._bindings: dict[tuple[object, ...], Binding] = {}

    def _parameter(self, name: str, type: Any, is_differentiable: bool, has_default: bool = False) -> Parameter:
        label, type = f"{self.name}(): {name}", Type(type)
        return Parameter(name, label, type, list(type.leaves(label, is_differentiable)), has_default)

    def bind(self, positional_count: int, keywords: Iterable[str]) -> Binding:
        key = (positional_count, *keywords)
        if (binding := self._bindings.get(key)) is None:
            binding = self._bindings[key] = Binding(self, positional_count, list(keywords))
        return binding

    def require_differentiable(self) -> None:
        if not self.is_differentiable:
            raise TypeError(f"{self.name}() is not differentiable; mark it [Differentiable] at {self.file}:{self.line}")

    def flatten_results(self, value: Any, label: str) -> list[Any]:
        """What a cotangent, shaped like the results, gives for each of their leaves."""
        count = len(self.results)
        if count == 1:
            value = (value,)
        elif value is None:
            value = (None,) * count
        if not isinstance(value, tuple | list) or len(value) != count:
            names = listing(result.name for result in self.results)
            raise TypeError(f"{label} expects a tuple with an entry for each result of {self.name}() ({names})")
        pairs = zip(self.results, value, strict=True)
        return [leaf for result, part in pairs for leaf in result.type.flatten(part, label, is_derivative=True)]

    def unflatten_results(self, leaves: Sequence[Any]) -> Any:
        remaining = iter(leaves)
        results = [result.type.unflatten(remaining) for result in self.results]
        return tuple(results) if len(results) > 1 else results[0] if results else None


class Binding:
    """Matches a number of positional arguments, then some keywords, with a function's parameters and globals."""

    def __init__(self, signature: Signature, positional_count: int, keywords: list[str]) -> None:
        self.signature = signature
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
        self._batches: dict[tuple[Shape, ...], Batch] = {}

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

    def batch(self, shapes: tuple[Shape, ...]) -> Batch:
        if (batch := self._batches.get(shapes)) is None:
            if len(self._batches) >= _MAX_REMEMBERED_BATCHES:
                self._batches.clear()
            batch = self._batches[shapes] = broadcast(self.leaves, shapes)
        return batch

    @cached_property
    def _inactive(self) -> tuple[tuple[bool, ...], tuple[bool, ...]]:
        return (False,) * len(self.leaves), (False,) * len(self.signature.outputs)

    def primal_request(self, pattern: Pattern) -> Request:
        return Request(Mode.PRIMAL, self.given, *pattern, *self._inactive)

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

    @cached_property
    def _buffer_use(self) -> tuple[set[int], set[int]]:
        """The RW buffers that the function leaves to its custom derivatives, and those that it writes."""
        writable = {index for index, leaf in enumerate(self.leaves) if (leaf.type.space or "").startswith("rw_")}
        if not writable:
            return set(), set()
        primal = self.signature.root.program(self.primal_request(self.pattern()), "interpreter")
        return writable - primal.used, writable.intersection(primal.written)

    def can_have_derivative(self, index: int) -> bool:
        return self.leaves[index].is_differentiable and index not in self._buffer_use[0]

    def wanted_leaves(self, wrt: Any) -> list[bool]:
        """For each leaf, whether `wrt` asks for its derivative."""
        wanted = [False] * len(self.leaves)
        for position in range(len(self.arguments)) if wrt is None else self.choose(wrt, "wrt"):
            parameter, leaves = self.arguments[position]
            wanted[leaves.start : leaves.stop] = map(self.can_have_derivative, leaves)
            if wrt is not None and not any(wanted[leaves.start : leaves.stop]):
                hint = "; it needs an IDifferentiable type, and no no_diff" * parameter.type.holds_reals()
                raise TypeError(f"{parameter.label} is in wrt, but this {parameter.type.name} has no derivative{hint}")
        return wanted

    def request(
        self, mode: Mode, pattern: Pattern, wanted: Sequence[bool], outputs: Sequence[bool] | None = None
    ) -> Request:
        """A derivative may pass through any buffer that the function writes, so each of those is active too."""
        active = list(wanted)
        for index in self._buffer_use[1]:
            active[index] = self.leaves[index].type.holds_reals()
        if outputs is None:
            outputs = [leaf.is_differentiable for leaf in self.signature.outputs]
        return Request(mode, self.given, *pattern, tuple(active), tuple(outputs))
