"""Checks a gradient against central differences, and finds the cause if they disagree."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from ._callee import Callee
from ._differences import Comparison, Mismatch, Programs
from ._directions import step_sizes
from ._errors import GradientError
from ._function import Selection
from ._program import Mode
from ._slopes import Shape
from ._subject import Subject, find_subject
from ._trace import Clue, Tracer, describe_non_finite, describe_untraced, number, spell_element

_RULES = ("forward derivative", "backward derivative", "primal substitute")
_NONLINEAR_RULES = ("nonlinear forward derivative", "nonlinear backward derivative")
_DROPS = {
    "detach": "by 'detach'",
    "no_diff": "by 'no_diff' or [TreatAsDifferentiable]",
}
_BREAKS = {Shape.KINK: "a kink", Shape.JUMP: "a jump", Shape.EDGE: "the edge of the function's domain"}
#: How far the inputs move, relative to their size, to get off a kink or a jump.
_NUDGE = 1e-3
#: Finite, so that its product with a slope of zero is zero.
_LARGEST_TOLERANCE = 1e100


def gradcheck(
    function: Callee, /, *args: Any, wrt: Selection | None = None, tolerance: float = 1e-4, **kwargs: Any
) -> bool:
    """Compares the derivatives of a function or a kernel at these arguments with central differences; returns True.

    A kernel takes `groups`, and its arguments as `dispatch` does. No argument is changed. If the two differ by more
    than the relative `tolerance`, raises `GradientError`, which names the cause and its line, and tells a kink or a
    jump from a fault. All runs in float64 on the interpreter, so keep the arguments small.
    """
    subject = find_subject("gradcheck", function, args, kwargs, wrt, is_wide=True)
    if not tolerance >= 0:
        raise ValueError(f"tolerance expects a number that is not negative, got {tolerance!r}")
    with np.errstate(all="ignore"):
        error = _Checker(subject, min(tolerance, _LARGEST_TOLERANCE)).find_error()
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
            sizes = step_sizes(reals.within(nearby.arrays[reals.leaf]))
            nearby = nearby.moved(reals, _NUDGE * sizes * random.uniform(0.5, 1, sizes.shape))
        other = self._find_error_at(nearby)
        return other if other and other.kind in ("custom derivative", "dropped") else error

    def _find_error_at(self, subject: Subject) -> GradientError | None:
        """The first fault, or else the first kink or jump."""
        comparison, harmless = Comparison(subject, self._programs, self._tolerance), None
        for reals in subject.inputs:
            for mismatch in comparison.find_mismatches(reals):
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
        if not mismatch.is_doubtful and (found := self._find_non_finite(comparison, mismatch)):
            return report.non_finite(*found)
        question: dict[str, Any] = {"search": "faults", "step": mismatch.step, "tolerance": self._tolerance}
        try:
            clues = self._tracer.follow(subject, mismatch.reals, mismatch.direction != 0, **question)
        except RuntimeError as refusal:
            is_certain = not mismatch.is_doubtful and mismatch.shape != Shape.STAIRS
            return report.unknown(f"the cause is not known, as {refusal}") if is_certain else None
        return report.from_clues(clues)

    def _find_non_finite(self, comparison: Comparison, mismatch: Mismatch) -> tuple[list[str], Clue | None] | None:
        """Lines that tell of a value or a derivative that is not finite, and where it starts."""
        subject, has_derivative = comparison.subject, np.isfinite(mismatch.derivative)
        if has_derivative and mismatch.shape != Shape.EDGE:
            return None
        for mode in [Mode.PRIMAL] if has_derivative else [Mode.PRIMAL, mismatch.mode]:
            if mode == Mode.PRIMAL:
                tracer, arrays = self._tracer, subject.start(mode)
            else:
                tracer, arrays = Tracer(subject, mode), comparison.start(mode, mismatch.reals, mismatch.seeds)
            if clues := tracer.find_non_finite(subject, arrays):
                return describe_non_finite(subject, clues), clues[0]
            if cause := describe_untraced(subject, mode, arrays):
                return [cause], None
        return None


class _Report:
    """Words the error for one mismatch."""

    def __init__(self, subject: Subject, mismatch: Mismatch) -> None:
        self._subject = subject
        self._signature = subject.call.signature
        self._mismatch = mismatch

    def from_clues(self, clues: list[Clue]) -> GradientError | None:
        """None if the differences alone are not to be trusted, and no clue bears them out."""
        mismatch = self._mismatch
        if not mismatch.is_doubtful and (rules := [clue for clue in clues if clue.kind in _RULES]):
            return self.wrong_rules(rules)
        if drops := [clue for clue in clues if self._is_to_blame(clue)]:
            return self.dropped(drops[0])
        if mismatch.is_doubtful or mismatch.shape == Shape.STAIRS:
            return None
        if mismatch.shape != Shape.SMOOTH:
            return self.not_smooth(clues)
        if rules := [clue for clue in clues if clue.kind in _NONLINEAR_RULES]:
            return self.wrong_rules(rules)
        if casts := [clue for clue in clues if clue.kind == "bit cast"]:
            cause = "the value is rounded into bits, and central differences see only the steps of that"
            return self._error("jump", "cannot be checked", cause, casts[0].whereabouts(), casts[0])
        return self.by_elimination([clue for clue in clues if clue.kind == "unchecked rule"])

    def _is_to_blame(self, drop: Clue) -> bool:
        mismatch = self._mismatch
        missing = abs(mismatch.derivative - mismatch.differences) / np.abs(mismatch.direction).max()
        is_smooth = mismatch.shape in (Shape.SMOOTH, Shape.STAIRS) and not mismatch.is_doubtful
        return is_smooth and drop.kind in _DROPS and abs(drop.results[0][1]) > 1e-3 * missing

    def wrong_rules(self, rules: list[Clue]) -> GradientError:
        rule, (what, given), (_, right), (_, seed) = rules[0], *rules[0].results
        cause = f"the {'primal substitute' if rule.kind == _RULES[2] else 'custom derivative'} of '{rule.op}'"
        kind = rule.kind.removeprefix("nonlinear ")
        details = [f"its {kind} gives {number(given)} for {what}, which should be {number(right)}"]
        details += [f"when it is called with {rule.named_operands()}{spell_element(self._subject, rule)}"]
        if seed < 0 or rule.kind in _NONLINEAR_RULES:
            noun = "tangent" if kind == _RULES[0] else "cotangent"
            details += [f"and a {noun} of {number(seed)}; a derivative must be linear in its {noun}"]
        details += rule.whereabouts()
        details += [f"the {each.kind} of '{each.op}' is wrong too, at {each.chain[0]}" for each in rules[1:]]
        return self._error("custom derivative", "is wrong", f"the cause is {cause}", details, rule, rule.op)

    def dropped(self, drop: Clue) -> GradientError:
        cause = f"the cause is that the derivative is dropped here, in '{drop.chain[0].function}', {_DROPS[drop.kind]}"
        return self._error("dropped", "is wrong", cause, drop.whereabouts(), drop)

    def not_smooth(self, clues: list[Clue]) -> GradientError:
        shape = self._mismatch.shape
        likely = ("jump", "condition", "kink") if shape == Shape.JUMP else ("kink", "condition", "jump")
        clue = next((clue for kind in likely for clue in clues if clue.kind == kind), None)
        details = [f"it comes from {clue.computation()}{spell_element(self._subject, clue)}"] if clue else []
        details += clue.whereabouts() if clue else []
        cause = f"this is {_BREAKS[shape]}, not a fault; check at other arguments"
        return self._error("jump" if shape == Shape.JUMP else "kink", "does not exist here", cause, details, clue)

    def non_finite(self, lines: list[str], origin: Clue | None) -> GradientError:
        return self._error("non-finite", "cannot be checked", lines[0], lines[1:], origin)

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
        return "a weighted sum of several"
