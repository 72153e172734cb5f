"""What `help`, `repr` and `inspect.signature` say of functions, kernels and modules. None of it is made until asked."""

from __future__ import annotations

import itertools
import keyword
import re
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from ._errors import CompileError
from ._program import Root
from ._signature import Parameter, Signature
from ._types import Leaf, Type

if TYPE_CHECKING:
    import inspect

#: A line that holds only attributes, or the words before a function's name.
_DECLARATION_START = r"(\[.*\]|\w[\w\s<>,]*)\s*(//.*)?"


class OfInstance:
    """An attribute that is computed for each instance, while the class keeps a plain one, as `__doc__` must."""

    def __init__(self, compute: Callable[[Any], Any], of_class: Any = None) -> None:
        self._compute = compute
        self._of_class = of_class

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self._of_class if instance is None else self._compute(instance)


class _Verbatim(str):
    def __repr__(self) -> str:
        return self


def _axes(*axes: object) -> str:
    return f"({', '.join(map(str, axes))}{',' * (len(axes) == 1 and axes[0] != '...')})"


def _memory_arrays(name: str, type: Type, outer: tuple[object, ...]) -> Iterator[tuple[str, str, str]]:
    if type.scalar is not None:
        yield name, type.scalar.name, _axes(*outer, *type.shape)
    for field in type.fields:
        yield from _memory_arrays(f"{name}.{field.name}", field.type, outer + type.shape)


def _arrays(leaf: Leaf) -> Iterator[tuple[str, str, str]]:
    """The name, the dtype and the shape of each array that stands for a leaf."""
    type = leaf.type
    if type.space is None:
        yield leaf.name, str(type.scalar), _axes("...", *leaf.shape)
    elif type.space.endswith("sampler"):
        yield leaf.name, "str", "'wrap' or 'clamp'"
    elif type.space.endswith("bytes"):
        yield leaf.name, "any type", "(n,)"
    elif type.texture_axes:
        yield from _memory_arrays(leaf.name, type, ("depth", "height", "width")[-type.texture_axes :])
    else:
        yield from _memory_arrays(leaf.name, type, ("n",) * type.is_unsized)


def _shapes(parameter: Parameter) -> str:
    arrays = [(name, shape) for leaf in parameter.leaves for name, _, shape in _arrays(leaf)]
    if len(arrays) == 1 and arrays[0][0] == parameter.name:
        return arrays[0][1]
    return "{" + ", ".join(f"{name.removeprefix(parameter.name + '.')}: {shape}" for name, shape in arrays) + "}"


def _result_shapes(signature: Signature) -> str:
    return ", ".join(map(_shapes, signature.results)) or "None"


def shapes_in_a_line(signature: Signature) -> str:
    """As in "a (..., 3), table (n,) -> (..., 3)"."""
    taken = ", ".join(f"{each.name} {_shapes(each)}" for each in signature.parameters + signature.globals)
    return f"{taken or '()'} -> {_result_shapes(signature)}" if signature.results else taken


def _callable_signature(root: Root) -> Signature | None:
    """None for what the host cannot call, such as a generic function without its arguments."""
    try:
        return Signature(root)
    except CompileError:
        return None


def summarize(root: Root) -> str:
    signature = _callable_signature(root)
    shapes = shapes_in_a_line(signature) if signature else ""
    return f"{root.declaration}: {shapes}" if shapes else root.declaration


def _comment(lines_above: list[str]) -> str:
    """The comment that ends just above a declaration, or above its attributes."""
    lines = itertools.dropwhile(lambda line: re.fullmatch(_DECLARATION_START, line), map(str.strip, lines_above))
    found = [next(lines, "")]
    if found[0].endswith("*/"):
        while "/*" not in found[-1]:
            found.append(next(lines, "/*"))
    else:
        found += itertools.takewhile(lambda line: line.startswith("//"), lines)
    if not found[0].startswith("//") and not (found[0].endswith("*/") and found[-1].startswith("/*")):
        return ""
    return "\n".join(re.sub(r"^(//+!?|/\*+|\*(?!/)) ?|\s*\*+/$", "", line) for line in reversed(found)).strip()


def _document(declaration: str, signature: Signature) -> str:
    """The declaration, its comment, and a table of arrays."""
    sections = {"Takes": signature.parameters, "By keyword": signature.globals, "Gives": signature.results}
    tables = {
        title: [array for parameter in parameters for leaf in parameter.leaves for array in _arrays(leaf)]
        for title, parameters in sections.items()
    }
    width = max((len(row[0]) for rows in tables.values() for row in rows), default=0)
    parts = [declaration, _comment(signature.lines_above)]
    for title, rows in tables.items():
        lines = "".join(f"\n    {name:{width}}  {dtype} {shape}" for name, dtype, shape in rows)
        parts.append(f"{title}:{lines}" if rows else "")
    return "\n\n".join(filter(None, parts))


def document_overloads(roots: Sequence[Root]) -> str:
    pairs = [(root.declaration, _callable_signature(root)) for root in roots]
    return "\n\n".join(_document(text, signature) if signature else text for text, signature in pairs)


def document_kernel(signature: Signature) -> str:
    return _document(f"[numthreads({', '.join(map(str, signature.group_size))})] {signature.name}", signature)


def document_entry_point(root: Root, name: str) -> str:
    signature = _callable_signature(root)
    return document_kernel(signature) if signature else name


def signature_of_overloads(roots: Sequence[Root]) -> inspect.Signature:
    return python_signature(_callable_signature(roots[0]) if len(roots) == 1 else None)


def python_signature(signature: Signature | None) -> inspect.Signature:
    """Each annotation is the shader's type, then the shapes that stand for it. None takes anything."""
    import inspect

    kinds = inspect.Parameter
    if signature is None:
        return inspect.Signature([kinds("args", kinds.VAR_POSITIONAL), kinds("kwargs", kinds.VAR_KEYWORD)])

    def entry(parameter: Parameter, kind: Any, is_optional: bool = False) -> inspect.Parameter:
        annotation = _Verbatim(f"{parameter.type.name} {_shapes(parameter)}")
        return kinds(
            parameter.name, kind, default=_Verbatim("...") if is_optional else kinds.empty, annotation=annotation
        )

    entries, is_kernel = [], signature.is_kernel
    for at, parameter in enumerate(signature.parameters):
        rest = signature.parameters[at:]
        is_named = all(_is_python_name(each.name) for each in rest)
        if not _is_python_name(parameter.name):
            parameter = parameter._replace(name=f"argument_{at}")
        kind = kinds.POSITIONAL_OR_KEYWORD if is_named else kinds.POSITIONAL_ONLY
        entries.append(entry(parameter, kind, all(each.has_default for each in rest)))
    if is_kernel:
        entries.append(kinds("arguments", kinds.POSITIONAL_ONLY, default=None))
        entries += [kinds(name, kinds.KEYWORD_ONLY) for name in ("groups", "outputs")]
    taken = {each.name for each in entries}
    named = [each for each in signature.globals if _is_python_name(each.name) and each.name not in taken]
    entries += [entry(each, kinds.KEYWORD_ONLY, is_optional=is_kernel) for each in named]
    if len(named) < len(signature.globals):
        entries.append(kinds("_others", kinds.VAR_KEYWORD))
    results = kinds.empty if is_kernel else _Verbatim(_result_shapes(signature))
    return inspect.Signature(entries, return_annotation=results)


def _is_python_name(name: str) -> bool:
    return name.isidentifier() and not keyword.iskeyword(name)
