"""File tests: each input holds what ombrec is expected to say about it.

`passes/NAME/*.ir` goes through the pass NAME with the verifier on, and is compared with the IR that comes out.
`diagnostics/**/*.slang` is compiled, and compared with the diagnostics. A file whose name starts with `fail_` must be
refused, and any other accepted. Files that start with `_` are only there to be imported. Two comments change the run:

    // PASSES: first,second
    // FLAGS: -target spirv

`pytest tests/test_files.py --update` writes the expectations in place. Read the diff afterwards.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).parent
MARKER = "// --- expected (regenerate with --update, then read the diff)\n"


def find_inputs():
    found = [*TESTS.glob("passes/*/*.ir"), *TESTS.glob("diagnostics/**/*.slang")]
    return sorted(path for path in found if not path.name.startswith("_"))


@pytest.fixture(scope="module")
def ombrec():
    program = shutil.which(os.environ.get("OMBREC") or "ombrec", path=search_path())
    assert program, "ombrec is not installed: run 'make test', or set OMBREC"
    return Path(program).absolute()


def search_path():
    return os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])


def directive(source, name):
    match = re.search(rf"^// {name}: (.*)$", source, re.MULTILINE)
    return match[1].strip() if match else ""


def arguments(path, source):
    flags = shlex.split(directive(source, "FLAGS"))
    if "-target" not in flags:
        flags += ["-target", "ir"]
    if path.suffix == ".ir":
        flags += ["-passes", directive(source, "PASSES") or path.parent.name]
    return [path.name, "-verify-ir", *flags]


def as_comment(text):
    return "".join(f"// {line}".rstrip() + "\n" for line in text.splitlines())


@pytest.mark.parametrize("path", find_inputs(), ids=lambda path: path.relative_to(TESTS).as_posix())
def test_file(path, ombrec, request):
    source, _, expected = path.read_text(encoding="utf-8").partition(MARKER)

    run = subprocess.run(
        [ombrec, *arguments(path, source)],
        cwd=path.parent,
        capture_output=True,
        encoding="utf-8",
        timeout=60,
    )

    assert run.returncode == (1 if path.name.startswith("fail_") else 0), run.stderr
    assert "internal error" not in run.stderr
    actual = as_comment(run.stderr + (run.stdout if path.suffix == ".ir" else ""))
    if request.config.getoption("--update"):
        path.write_text(source.rstrip("\n") + "\n\n" + MARKER + actual, encoding="utf-8")
    else:
        assert actual == expected
