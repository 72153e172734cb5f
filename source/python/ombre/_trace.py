"""Asks the interpreter where a number comes from, and words its answers. See source/runtime/diagnosis/diagnosis.h."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ._arrays import Array, Library
from ._program import Groups, Mode, Program, Role
from ._subject import Arrays, Reals, Subject

_EVERY_GROUP = range(2**32 - 1)
_SYMBOLS = {"add": "+", "sub": "-", "mul": "*", "div": "/", "rem": "%", "strong_mul": "*", "strong_div": "/"}
_SYMBOLS |= {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_LONGEST_QUOTE = 110


class Place(NamedTuple):
    function: str
    file: str
    line: int
    column: int
    #: What lies there, and its whole line.
    text: str
    line_text: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}, in {self.function}"

    def quote(self) -> list[str]:
        start = len(self.line_text) - len(self.line_text.lstrip())
        start = max(start, self.column - _LONGEST_QUOTE // 2) if len(self.line_text) > _LONGEST_QUOTE else start
        shown = self.line_text[start : start + _LONGEST_QUOTE].replace("\t", " ")
        indent = self.column - 1 - start
        return [f"    {shown}", f"    {' ' * indent}{'^'.ljust(min(len(self.text), len(shown) - indent), '~')}"]


class Clue:
    """A `Finding` of the native module."""

    def __init__(self, description: Any, slots: Sequence[tuple[int, int]]) -> None:
        self.kind: str = description["kind"]
        self.chain = [Place(*place) for place in description["chain"]]
        self.library_function: str = description["library_function"]
        self.op: str = description["op"]
        self.operands = [(name, float(text)) for name, text in description["operands"]]
        self.results = [(name, float(text)) for name, text in description["results"]]
        self.group: int = description["group"]
        self.thread: int = description["thread"]
        self.slot = slots[description["argument"]]
        self.offset: int = description["offset"]

    def computation(self) -> str:
        """Such as "1 / 0 = inf inside normalize, where r = 0"."""
        values = [number(value) for _, value in self.operands]
        text = f" {_SYMBOLS[self.op]} ".join(values) if self.op in _SYMBOLS else f"{self.op}({', '.join(values)})"
        if self.op == "convert":
            text = f"{values[0]} converts to {number(self.results[0][1])}"
        elif self.kind != "condition":
            text += f" = {number(self.results[0][1])}"
        if self.library_function not in ("", self.op) and not self.library_function.startswith("__"):
            text += f" inside {self.library_function}"
        return text + (f", where {named}" if (named := self.named_operands()) else "")

    def named_operands(self, most: int = 12) -> str:
        named = list(dict.fromkeys(f"{name} = {number(value)}" for name, value in self.operands if name))
        return ", ".join(named[:most] + ["..."] * (len(named) > most))

    def whereabouts(self) -> list[str]:
        """Lines that show its place, and the calls that led there."""
        if not self.chain:
            return []
        return [f"at {self.chain[0]}:", *self.chain[0].quote(), *(f"called from {place}" for place in self.chain[1:])]


class Tracer(Program):
    """Unoptimised code for one mode of a subject. A run of it answers the question that was last put."""

    def __init__(self, subject: Subject, mode: Mode) -> None:
        super().__init__(subject.call.signature.root.build_for_tracing(subject.request(mode)))
        self._mode = mode
        self._question: dict[str, Any] = {}
        self._mask = b""
        self._clues: list[Clue] = []

    def run(self, arrays: Any, library: Library, groups: Groups = (1, 1, 1)) -> None:
        question = json.dumps({**self._question, "groups": groups})
        answer = self.native.diagnose(self.arguments(arrays), question, self._mask)
        self._clues = [Clue(each, self.slots) for each in json.loads(answer)]

    def find_non_finite(self, subject: Subject, arrays: Arrays, groups: range = _EVERY_GROUP) -> list[Clue]:
        return self._ask(subject, arrays, subject.products(self._mode), groups, search="non_finite")

    def follow(
        self, subject: Subject, reals: Reals, chosen: Array, groups: range = _EVERY_GROUP, **question: Any
    ) -> list[Clue]:
        """Follows the `chosen` ones of `reals` through the primal code."""
        marks = np.zeros(subject.arrays[reals.leaf].shape, subject.arrays[reals.leaf].dtype)
        reals.within(marks)[chosen] = np.finfo(reals.within(marks).dtype).max  # its first byte is not zero
        self._mask = marks.tobytes() or b"\0"
        question.update(argument=self.slots.index((Role.INPUT, reals.leaf)))
        return self._ask(subject, subject.start(Mode.PRIMAL), subject.outputs, groups, **question)

    def _ask(
        self, subject: Subject, arrays: Arrays, watched: list[Reals], groups: range, **question: Any
    ) -> list[Clue]:
        slots = {(each.role + (self._mode != Mode.PRIMAL), each.leaf) for each in watched}
        outputs = [at for at, slot in enumerate(self.slots) if slot in slots]
        self._question = dict(question, outputs=outputs, first=groups.start, end=groups.stop, is_wide=subject.is_wide)
        self._clues = []
        subject.run(self, arrays)
        return self._clues


def number(value: float) -> str:
    return "NaN" if math.isnan(value) else f"{value + 0.0:.6g}"


def element_of(subject: Subject, clue: Clue) -> tuple[int, ...]:
    """Its index in a function's batch, or its dispatch thread ID."""
    call = subject.call
    if not call.signature.is_kernel:
        return tuple(map(int, np.unravel_index(clue.group, call.batch.shape)))
    size = call.signature.group_size
    group, thread = np.unravel_index(clue.group, call.groups, "F"), np.unravel_index(clue.thread, size, "F")
    return tuple(int(group[axis] * size[axis] + thread[axis]) for axis in range(3))


def spell_element(subject: Subject, clue: Clue) -> str:
    """The end of a sentence."""
    if not clue.chain or not (element := element_of(subject, clue)):
        return ""
    return f", in thread {element}" if subject.call.signature.is_kernel else f", in element {list(element)}"


def spell_address(subject: Subject, clue: Clue) -> str:
    """The name of the number that lies at the clue's address, or that has its derivative there."""
    role, leaf = clue.slot[0] & ~1, clue.slot[1]
    arrays = subject.start(Mode.PRIMAL)
    for reals in subject.arguments + subject.results:
        if (reals.role, reals.leaf) != (role, leaf):
            continue
        view, index = reals.values(arrays), []
        rest = clue.offset - (view.ctypes.data - arrays[role][leaf].ctypes.data)
        for length, stride in zip(view.shape, view.strides, strict=True):
            index.append(min(max(rest // stride, 0), length - 1) if length > 1 else 0)
            rest -= index[-1] * stride
        if rest == 0:
            return reals.spell(index)
    return "an argument"


def describe_non_finite(subject: Subject, clues: list[Clue]) -> list[str]:
    """Lines that tell what `Tracer.find_non_finite` found."""
    origin, *turns, output = clues
    is_derivative = output.slot[0] & 1
    what = f"{'the derivative for ' * is_derivative}{spell_address(subject, output)} is "
    what += "NaN" if math.isnan(output.results[0][1]) else "infinite"
    if origin.kind == "input":
        lines = [f"{what}, because {spell_address(subject, origin)} is {number(origin.results[0][1])} on entry"]
    else:
        where = f"in the derivative of '{origin.chain[0].text}', " if is_derivative and origin.chain else ""
        lines = [f"{what}. It starts {where}with {origin.computation()}{spell_element(subject, origin)}"]
    lines += origin.whereabouts()
    for turn in turns:
        lines += [f"that becomes a NaN with {turn.computation()}", *turn.whereabouts() * (turn.chain != origin.chain)]
    return lines


def describe_untraced(subject: Subject, mode: Mode, arrays: Arrays) -> str:
    """Tells of any NaN or infinity that a run left in `arrays`, given that no operation made it."""
    for reals in subject.products(mode):
        numbers = reals.values(arrays) if mode == Mode.PRIMAL else reals.derivatives(arrays)
        for index in map(tuple, np.argwhere(~np.isfinite(numbers))[:1]):
            name, value = reals.spell(index), number(numbers[index])
            if mode != Mode.PRIMAL:
                name = f"the derivative for {name}"
            elif reals.role == Role.INPUT and number(reals.within(subject.arrays[reals.leaf])[index]) == value:
                return f"{name} is {value} on entry, and stays so"
            return f"{name} is {value}, which is a constant in the source"
    return ""
