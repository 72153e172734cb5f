"""Checks a gradient against central differences, and finds the cause if they disagree."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from ._callee import Callee
from ._differences import Comparison, Mismatch, Programs
from ._errors import GradientError
from ._function import Selection
from ._program import Mode
from ._subject import Subject, find_subject
from ._trace import Clue, Tracer, describe_non_finite, number, spell_element

_RULES = ("forward derivative", "backward derivative", "primal substitute")
_DROPS = {
    "detach": "by 'detach'",
    "no_diff": "by 'no_diff' or [TreatAsDifferentiable]",
    "not differentiable": "by a function, a type or a variable that is not differentiable",
    "bit cast": "by a bit cast",
}
_BREAKS = {"kink": "a kink", "jump": "a jump", "edge": "the edge of the function's domain"}
#: How far the inputs move, relative to their size, to get off a kink or a jump.
_NUDGE = 1e-3


def gradcheck(
    function: Callee, /, *args: Any, wrt: Selection | None = None, tolerance: float = 1e-4, **kwargs: Any
) -> bool:
    """Compares the derivatives of a function or a kernel at these arguments with central differences; returns True.

    A kernel takes `groups`, and its arguments as `dispatch` does. No argument is changed. If the two differ by more
    than the relative `tolerance`, raises `GradientError`, which names the cause and its line, and tells a kink or a
    jump from a fault. All runs in float64 on the interpreter, so keep the arguments small.
    """
    subject = find_subject("gradcheck", function, args, kwargs, wrt, is_wide=True)
    subject.call.signature.require_differentiable()
    if not tolerance >= 0:
        raise ValueError(f"tolerance expects a number that is not negative, got {tolerance!r}")
    with np.errstate(all="ignore"):
        error = _Checker(subject, tolerance).find_error()
    if error is not None:
        raise error
    return True


class _Checker:
    def __init__(self, subject: Subject, tolerance: float) -> None:
        self._subject = subject
        self._tolerance = tolerance
        self._programs = Programs(subject)

    def find_error(self) -> GradientError | None:
        """A kink or a jump must not hide a fault, so after one the check is made again a little way off."""
        error = self._find_error_at(self._subject)
        if error is None or error.kind not in ("kink", "jump"):
            return error
        nearby, random = self._subject, np.random.default_rng(0)
        for reals in nearby.inputs:
            sizes = np.maximum(np.abs(reals.within(nearby.arrays[reals.leaf])), 0.1)
            nearby = nearby.moved(reals, _NUDGE * sizes * random.uniform(0.5, 1, sizes.shape))
        other = self._find_error_at(nearby)
        return other if other and other.kind in ("custom derivative", "dropped") else error

    def _find_error_at(self, subject: Subject) -> GradientError | None:
        """The first fault, or else the first kink or jump."""
        comparison, harmless = Comparison(subject, self._programs, self._tolerance), None
        for reals in subject.inputs if comparison.weights.size else ():
            seen = set()
            for mismatch in comparison.find_mismatches(reals):
                if mismatch.shape in seen:
                    continue
                seen.add(mismatch.shape)
                error = self._diagnose(comparison, mismatch)
                if error and error.kind not in ("kink", "jump"):
                    return error
                harmless = harmless or error
        return harmless

    @cached_property
    def _tracer(self) -> Tracer:
        return Tracer(self._subject, Mode.PRIMAL)

    def _diagnose(self, comparison: Comparison, mismatch: Mismatch) -> GradientError | None:
        subject, report = comparison.subject, _Report(comparison.subject, mismatch)
        is_finite = np.isfinite(mismatch.derivative) and mismatch.shape != "edge"
        if not is_finite and (clues := self._find_non_finite(comparison, mismatch)):
            return report.non_finite(clues)
        question: dict[str, Any] = {"search": "faults", "step": mismatch.step, "tolerance": self._tolerance}
        try:
            clues = self._tracer.follow(subject, mismatch.reals, mismatch.direction != 0, **question)
        except RuntimeError as refusal:
            return None if mismatch.shape == "doubtful" else report.unknown(f"the cause is not known, as {refusal}")
        missing = abs(mismatch.derivative - mismatch.differences) / np.abs(mismatch.direction).max()
        drops = [clue for clue in clues if clue.kind in _DROPS and abs(clue.results[0][1]) > 1e-3 * missing]
        if mismatch.shape != "smooth":  # bits are rounded to float32, so what is made from them has steps
            drops = [clue for clue in drops if clue.kind == "bit cast"]
        if mismatch.shape != "doubtful" and (rules := [clue for clue in clues if clue.kind in _RULES]):
            return report.wrong_rules(rules)
        if drops:
            return report.dropped(drops[0])
        if mismatch.shape == "smooth":
            return report.by_elimination([clue for clue in clues if clue.kind == "unchecked rule"])
        return None if mismatch.shape == "doubtful" else report.not_smooth(clues)

    def _find_non_finite(self, comparison: Comparison, mismatch: Mismatch) -> list[Clue]:
        subject = comparison.subject
        clues = self._tracer.find_non_finite(subject, subject.start(Mode.PRIMAL))
        if clues or np.isfinite(mismatch.derivative):
            return clues
        if mismatch.mode == Mode.FORWARD:
            arrays = comparison.start_forward(mismatch.reals, mismatch.direction)
        else:
            arrays = subject.start_backward(comparison.weights)
        return Tracer(subject, mismatch.mode).find_non_finite(subject, arrays)


class _Report:
    """Words the error for one mismatch."""

    def __init__(self, subject: Subject, mismatch: Mismatch) -> None:
        self._subject = subject
        self._signature = subject.call.signature
        self._mismatch = mismatch

    def wrong_rules(self, rules: list[Clue]) -> GradientError:
        rule, (what, given), (_, right) = rules[0], *rules[0].results
        cause = f"the {'primal substitute' if rule.kind == _RULES[2] else 'custom derivative'} of '{rule.op}'"
        details = [f"its {rule.kind} gives {number(given)} for {what}, which should be {number(right)}"]
        details += [f"when it is called with {rule.named_operands()}{spell_element(self._subject, rule)}"]
        details += rule.whereabouts()
        details += [f"the {each.kind} of '{each.op}' is wrong too, at {each.chain[0]}" for each in rules[1:]]
        return self._error("custom derivative", "is wrong", f"the cause is {cause}", details, rule, rule.op)

    def dropped(self, drop: Clue) -> GradientError:
        cause = f"the cause is that the derivative is dropped here, in '{drop.chain[0].function}', {_DROPS[drop.kind]}"
        return self._error("dropped", "is wrong", cause, drop.whereabouts(), drop)

    def not_smooth(self, clues: list[Clue]) -> GradientError:
        shape = self._mismatch.shape
        likely = ("jump", "condition", "kink") if shape == "jump" else ("kink", "condition", "jump")
        clue = next((clue for kind in likely for clue in clues if clue.kind == kind), None)
        details = [f"it comes from {clue.computation()}{spell_element(self._subject, clue)}"] if clue else []
        details += clue.whereabouts() if clue else []
        cause = f"this is {_BREAKS[shape]}, not a fault; check at other arguments"
        return self._error("jump" if shape == "jump" else "kink", "does not exist here", cause, details, clue)

    def non_finite(self, clues: list[Clue]) -> GradientError:
        cause, *details = describe_non_finite(self._subject, clues)
        return self._error("non-finite", "cannot be checked", cause, details, clues[0])

    def by_elimination(self, rules: list[Clue]) -> GradientError:
        if not rules:
            known = "".join(f", or of {what} at {file}:{line}" for file, line, what in self._signature.custom_rules)
            return self.unknown(f"nothing in the source explains it, so this may be a fault of ombre's{known}")
        cause = f"nothing else explains it, so the likely cause is the custom derivative of '{rules[0].op}'"
        others = [f"or that of '{each.op}', at {each.chain[0]}" for each in rules[1:]]
        return self._error(
            "custom derivative", "is wrong", cause, rules[0].whereabouts() + others, rules[0], rules[0].op
        )

    def unknown(self, cause: str) -> GradientError:
        return self._error("unknown", "is wrong", cause, [], None)

    def _error(
        self, kind: str, verdict: str, cause: str, details: list[str], clue: Clue | None, function: str = ""
    ) -> GradientError:
        signature, mismatch = self._signature, self._mismatch
        inner, file, line = (
            clue.chain[0][:3] if clue and clue.chain else (signature.name, signature.file, signature.line)
        )
        name, value, size = self._input()
        mode = "forward" if mismatch.mode == Mode.FORWARD else "reverse"
        head = (
            f"{file}:{line}: the derivative of {signature.name}() by {name} {verdict}: {mode} mode gives "
            f"{number(mismatch.derivative / size)}, and central differences {number(mismatch.differences / size)}; "
            f"{cause}"
        )
        lines = [head, *details, f"the input is {name}{value}, and the output is {self._output()}"]
        return GradientError("\n  ".join(lines), file, line, function or inner, kind)

    def _input(self) -> tuple[str, str, float]:
        """Its name, its value and how far it moves."""
        reals, direction = self._mismatch.reals, self._mismatch.direction
        if np.count_nonzero(direction) > 1:
            return reals.name, ", along a random direction", 1
        index = np.unravel_index(np.abs(direction).argmax(), direction.shape)
        return (
            reals.spell(index),
            f" = {number(reals.within(self._subject.arrays[reals.leaf])[index])}",
            direction[index],
        )

    def _output(self) -> str:
        position, arrays = self._mismatch.output, self._subject.start(Mode.PRIMAL)
        for output in self._subject.outputs:
            values = output.values(arrays)
            if position is None:
                break
            if position < values.size:
                return output.spell(np.unravel_index(position, values.shape))
            position -= values.size
        return "a weighted sum of all"
