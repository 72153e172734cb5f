"""Names each array among a call's leaves, so that a framework can be handed them all as one flat list."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ._signature import Binding
from ._types import Leaf, Type, is_dict

#: The number of a leaf and, for memory that is given as a dict, the fields that lead to one array in it.
Place = tuple[int, tuple[str, ...]]


def find_places(leaves: Iterable[tuple[int, Any]], fields: tuple[str, ...] = ()) -> Iterator[tuple[Place, Any]]:
    """Each value in the numbered `leaves`, and inside their dicts."""
    for leaf, value in leaves:
        if is_dict(value):
            for name, part in value.items():
                yield from find_places([(leaf, part)], (*fields, name))
        else:
            yield (leaf, fields), value


def gather(count: int, places: Iterable[Place], values: Iterable[Any]) -> list[Any]:
    """The reverse of `find_places`, for `count` leaves. None is left out."""
    leaves: dict[Any, Any] = dict.fromkeys(range(count))
    for (leaf, fields), value in zip(places, values, strict=True):
        if value is None:
            continue
        *outer, last = leaf, *fields
        tree = leaves
        for key in outer:
            tree[key] = tree.get(key) or {}
            tree = tree[key]
        tree[last] = value
    return list(leaves.values())


def follow(tree: Any, fields: tuple[str, ...]) -> Any:
    for name in fields:
        tree = None if tree is None else tree[name]
    return tree


def output_places(binding: Binding, operands: Sequence[Place]) -> list[Place]:
    """Where each result of a call lies among the binding's `outputs`. A returned buffer has one for each operand."""
    own = len(binding.signature.outputs)
    places: list[Place] = [(at, ()) for at in range(own)]
    for at, index in enumerate(binding.returned, own):
        places += [(at, fields) for leaf, fields in operands if leaf == index]
    return places


def field_of(leaf: Leaf, fields: tuple[str, ...]) -> tuple[Type, bool]:
    """The type that `fields` lead to, and whether it has a derivative. Unknown fields are left for a call to report."""
    type, is_differentiable = leaf.type, leaf.is_differentiable
    for name in fields:
        _, type, flag = next((field for field in type.fields if field.name == name), (name, type, False))
        is_differentiable = is_differentiable and flag and type.has_derivative()
    return type, is_differentiable
