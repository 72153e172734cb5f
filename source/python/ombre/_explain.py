"""Says where a NaN or an infinity comes from, and why a gradient is zero."""

from __future__ import annotations

import bisect
import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ._arrays import Array
from ._callee import Callee
from ._function import Selection
from ._program import Mode
from ._subject import Arrays, Reals, Subject, find_subject
from ._trace import Clue, Tracer, describe_non_finite, describe_untraced, element_of, spell_element

#: With no device asked for, a call of more threads than this runs on the CPU, and only a few of them are traced.
_MOST_INTERPRETED = 4096
_MOST_TRACED = 64
_MOST_CUTS_SHOWN = 4

_CUTS = {
    "detach": "'detach' drops it",
    "no_diff": "'no_diff' or [TreatAsDifferentiable] drops it",
    "bit cast": "it turns into bits, of which only the sign, the exponent or a hash is used",
    "cast": "a cast to a whole number drops it: {computation}",
    "stepwise": "it is flat between steps: {computation}",
    "condition": "it is used only in a condition here: {computation}",
    "saturated": "it is saturated: {computation}",
    "not chosen": "it is on the side that is not chosen",
    "zero factor": "it is multiplied by zero: {computation}",
    "stationary": "the slope is zero at this point: {computation}",
    "custom derivative": "it passes through the custom derivative of '{name}', which may give zero",
}


class Finding(NamedTuple):
    """One cause. Its `str` says it in words, with the source line and the calls that led there."""

    kind: str
    #: The innermost place in the source. For a cause that has none, the declaration of what was called.
    function: str
    file: str
    line: int
    operands: tuple[float, ...]
    #: The index in a function's batch, or a kernel's dispatch thread ID.
    element: tuple[int, ...]
    text: str

    def __str__(self) -> str:
        return self.text


class Explanation:
    """What `explain` found. Print it."""

    def __init__(self, name: str) -> None:
        #: Where the first NaN or infinity arises. Its kind is "value" or "gradient".
        self.non_finite: Finding | None = None
        #: What cut each gradient that is zero, by the name of the argument, of its field or of its first such number.
        self.zero_gradients: dict[str, list[Finding]] = {}
        self._name = name
        self._paragraphs: list[str] = []

    def __repr__(self) -> str:
        return "\n\n".join(self._paragraphs) or f"{self._name}(): every number is finite, and no gradient is zero"


def explain(function: Callee, /, *args: Any, wrt: Selection | None = None, **kwargs: Any) -> Explanation:
    """Runs a function or a kernel and its gradient, and says what is amiss. Print the result.

    It finds where the first NaN or infinity of the value or the gradient arises, and what cut each gradient that is
    zero. A kernel takes `groups`, and its arguments as `dispatch` does. No argument is changed.
    """
    subject = find_subject("explain", function, args, kwargs, wrt, is_wide=False)
    explainer, explanation = _Explainer(subject), Explanation(subject.name)
    if non_finite := explainer.find_non_finite():
        explanation.non_finite = non_finite
        explanation._paragraphs.append(f"{subject.name}(): {non_finite}")
    for name, count, cuts in explainer.find_zero_gradients(includes_undeclared=wrt is None):
        explanation.zero_gradients[name] = cuts
        head = f"{subject.name}(): the gradient of {name} is zero"
        if count > 1:
            head += f", as {'is' if count == 2 else 'are'} {count - 1} more of its array"
        rest = [f"and it is cut at {len(cuts) - _MOST_CUTS_SHOWN} more places"] * (len(cuts) > _MOST_CUTS_SHOWN)
        explanation._paragraphs.append("\n  ".join([head, *map(str, cuts[:_MOST_CUTS_SHOWN]), *rest]))
    return explanation


class _Explainer:
    def __init__(self, subject: Subject) -> None:
        call = subject.call
        self._subject = subject
        self._is_kernel = call.signature.is_kernel
        self._group_count = math.prod(call.groups) * call.batch.size
        self._threads_in_group = math.prod(call.signature.group_size)
        is_small = self._group_count * self._threads_in_group <= _MOST_INTERPRETED
        self._device = subject.device or ("interpreter" if is_small else "cpu")
        self._weights = subject.random_weights()

    def find_non_finite(self) -> Finding | None:
        subject = self._subject
        for kind, mode in [("value", Mode.PRIMAL), ("gradient", Mode.BACKWARD)][: 1 + bool(subject.inputs)]:
            if self._is_finite(subject, mode):
                continue
            tracer = self._tracer if mode == Mode.PRIMAL else Tracer(subject, mode)
            arrays = self._start(subject, mode)
            if clues := tracer.find_non_finite(subject, arrays, self._groups_to_trace(mode)):
                return self._finding(kind, "\n  ".join(describe_non_finite(subject, clues)), clues[0])
            if cause := describe_untraced(subject, mode, arrays):
                return self._finding(kind, cause)
            text = f"the {kind} is not finite on the device '{self._device}', but no traced operation gives that"
            return self._finding(
                kind, f"{text}: a sum over threads may overflow, or rounding cross the edge of a domain"
            )
        return None

    def find_zero_gradients(self, includes_undeclared: bool) -> Iterator[tuple[str, int, list[Finding]]]:
        """For each, its name, the number of zeros if it is not zero throughout, and the cuts."""
        subject = self._subject
        if not self._group_count:
            return
        gradients = self._run(subject, Mode.BACKWARD) if subject.inputs else []
        for reals in subject.arguments:
            if reals in subject.inputs:
                yield from self._explain_zeros(reals, reals.derivatives(gradients) == 0)
            elif includes_undeclared and not reals.is_differentiable and reals not in subject.results:
                text = "it is declared 'no_diff'"
                yield reals.name, 0, [self._finding("no_diff", text)]

    def _explain_zeros(self, reals: Reals, is_zero: Array) -> Iterator[tuple[str, int, list[Finding]]]:
        subject, leaf = self._subject, self._subject.leaf(reals)
        name, count, groups = reals.name, 0, range(self._group_count)
        if not is_zero.any() or (leaf.type.is_unsized and not is_zero.all()):  # few calls read all of a buffer
            return
        if not is_zero.all():
            count, index = int(is_zero.sum()), np.unravel_index(is_zero.argmax(), is_zero.shape)
            name, is_zero = reals.spell(index), np.zeros_like(is_zero)
            is_zero[index] = True
            if subject.call.batch.pattern.spans_batch(reals.leaf):
                groups = groups[int(is_zero.argmax()) // math.prod(leaf.shape) :][:1]
        cuts = list(map(self._describe_cut, self._find_cuts(reals, is_zero, groups[:_MOST_INTERPRETED])))
        if cuts or reals not in subject.results:  # an output's first contents are meant to be overwritten
            yield name, count, cuts or [self._finding("unused", "it is not used, or no result depends on it")]

    def _find_cuts(self, reals: Reals, chosen: Array, groups: range) -> list[Clue]:
        """Traces a few elements or one group at a time, until some use the input."""
        count = 1 if self._is_kernel else _MOST_TRACED // 4
        if reals.leaf not in self._subject.call.binding.program(self._subject.request(Mode.PRIMAL), "interpreter").used:
            groups = groups[:count]  # the optimiser found no use, but there may be one such as `0 * x`
        for start in range(0, len(groups), count):
            if clues := self._tracer.follow(self._subject, reals, chosen, groups[start : start + count], search="cuts"):
                return clues
        return []

    def _describe_cut(self, clue: Clue) -> Finding:
        if not clue.chain:
            return self._finding(clue.kind, "nothing cuts it: its terms cancel, or it is too small for its type")
        text = _CUTS[clue.kind].format(name=clue.op, computation=clue.computation() if clue.results else "")
        return self._finding(
            clue.kind, "\n  ".join([text + spell_element(self._subject, clue), *clue.whereabouts()]), clue
        )

    def _finding(self, kind: str, text: str, clue: Clue | None = None) -> Finding:
        signature = self._subject.call.signature
        if clue is None or not clue.chain:
            return Finding(kind, signature.name, signature.file, signature.line, (), (), text)
        operands = tuple(value for _, value in clue.operands)
        return Finding(kind, *clue.chain[0][:3], operands, element_of(self._subject, clue), text)

    def _groups_to_trace(self, mode: Mode) -> range:
        """Of a large batch, only the first element that makes a number go bad."""
        if self._is_kernel or self._group_count <= _MOST_TRACED:
            return range(self._group_count)
        elements = range(self._group_count)
        first = bisect.bisect_left(
            elements, True, key=lambda at: not self._is_finite(self._subject.up_to(at + 1), mode)
        )
        return range(first, first + 1)

    def _is_finite(self, subject: Subject, mode: Mode) -> bool:
        arrays = self._run(subject, mode)
        if mode == Mode.PRIMAL:
            return all(np.isfinite(each.values(arrays)).all() for each in subject.results)
        return all(np.isfinite(each.derivatives(arrays)).all() for each in subject.inputs)

    def _run(self, subject: Subject, mode: Mode) -> Arrays:
        return subject.run(
            subject.call.binding.program(subject.request(mode), self._device), self._start(subject, mode)
        )

    def _start(self, subject: Subject, mode: Mode) -> Arrays:
        return subject.start(mode) if mode == Mode.PRIMAL else subject.start_backward(self._weights)

    @cached_property
    def _tracer(self) -> Tracer:
        return Tracer(self._subject, Mode.PRIMAL)
