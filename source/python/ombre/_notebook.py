"""The `%%ombre` cell of IPython and Jupyter. `%load_ext ombre` imports this."""

from __future__ import annotations

import shlex
import sys
from typing import Any

from IPython.core import magic_arguments
from IPython.core.error import UsageError

from ._errors import CompileError
from ._module import check_source


class _CellError(CompileError):
    """IPython shows its text in place of a traceback, which would only lead into ombre."""

    def _render_traceback_(self) -> list[str]:
        return str(self).splitlines()


def _parser() -> Any:
    parser = magic_arguments.MagicArgumentParser(prog="%%ombre")
    parser.add_argument("name", nargs="?", help="a variable for the module; without it, one for each function")
    parser.add_argument("-D", dest="defines", action="append", default=[], metavar="NAME[=VALUE]")
    parser.add_argument("-I", dest="include_dirs", action="append", default=[], metavar="FOLDER")
    parser.add_argument("--device")
    parser.add_argument("--bounds", default="error")
    parser.add_argument("--matrix-layout", default="row")
    parser.add_argument("--memory-budget", type=int)
    parser.add_argument("--deterministic", action="store_true")
    return parser


def register(shell: Any) -> None:
    def ombre(line: str, cell: str) -> None:
        options = vars(_parser().parse_args(shlex.split(line)))
        name = options.pop("name")
        if name is not None and not name.isidentifier():
            raise UsageError(f"%%ombre expects the name of a variable, got {name!r}")
        macros = (each.partition("=") for each in options["defines"])
        options["defines"] = {macro: value if sign else "1" for macro, sign, value in macros}
        try:
            # The empty line stands for the magic's own.
            module = check_source("<cell>", f"\n{cell}".encode(errors="surrogateescape"), **options)
            definitions = {name: module} if name else module._members()
        except CompileError as error:
            raise _CellError(error.diagnostics) from None
        for diagnostic in module.diagnostics:
            if diagnostic.code != "lost-derivative":  # that was a Python warning
                print(diagnostic, file=sys.stderr)
        shell.push(definitions)

    ombre.__doc__ = f"Compiles the cell as Slang. The options are those of ombre.load.\n\n{_parser().format_help()}"
    shell.register_magic_function(ombre, "cell")
