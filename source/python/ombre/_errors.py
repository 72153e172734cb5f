"""What ombre raises beyond Python's own exceptions."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterable, Sequence
from typing import NamedTuple


class Diagnostic(NamedTuple):
    """An error or a warning about a place in the source. Its `str` has the source line, the notes and the fix."""

    severity: str
    file: str
    line: int
    column: int
    message: str
    code: str
    text: str

    def __str__(self) -> str:
        return self.text.rstrip("\n")


def read_diagnostics(description: str) -> list[Diagnostic]:
    if description == "[]":  # importing json would take a sixth of the time to a loaded shader
        return []
    import json

    return [Diagnostic(*fields) for fields in json.loads(description)]


def show_warnings(diagnostics: Iterable[Diagnostic]) -> None:
    """Each is blamed on the nearest caller outside this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and str(frame.f_globals.get("__name__")).partition(".")[0] == "ombre":
        frame, level = frame.f_back, level + 1
    for diagnostic in diagnostics:
        warnings.warn(str(diagnostic), RuntimeWarning, stacklevel=level)


class CompileError(Exception):
    """The shader is wrong, or uses something that ombre does not support."""

    __module__ = "ombre"

    def __init__(self, diagnostics: Sequence[Diagnostic]) -> None:
        super().__init__(diagnostics)
        self.diagnostics = list(diagnostics)

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


class GradientError(AssertionError):
    """A derivative disagrees with central differences. `file`, `line` and `function` are where its cause lies.

    `kind` is "custom derivative", "dropped", "kink", "jump", "non-finite" or "unknown".
    """

    __module__ = "ombre"

    def __init__(self, message: str, file: str, line: int, function: str = "", kind: str = "unknown") -> None:
        super().__init__(message, file, line)
        self.function = function
        self.kind = kind
        self.file = file
        self.line = line

    def __str__(self) -> str:
        return str(self.args[0])


def listing(names: Iterable[object]) -> str:
    return ", ".join(map(repr, names)) or "none"


def require_choice(keyword: str, value: object, choices: Sequence[str]) -> None:
    if value not in choices:
        raise ValueError(f"{keyword} expects one of {listing(choices)}, got {value!r}")


def suggestion(name: object, choices: Iterable[str]) -> str:
    """The end of a message about an unknown name."""
    import difflib

    close = difflib.get_close_matches(str(name), list(choices), n=1)
    return f"; did you mean {close[0]!r}?" if close else ""
