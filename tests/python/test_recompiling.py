"""What a second `load` compiles again, and what a long compile says."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

import ombre

pytestmark = pytest.mark.slow

MAIN = """
import gains;
#include "offsets.h"
[Differentiable] float own(float x, StructuredBuffer<float> table, int i) { return x * table[i] + 1.0; }
float imported(float x) { return gain() * x; }
float included(float x) { return x + OFFSET; }
"""
GAINS = "public float gain() { return 2.0; }"
OFFSETS = "#define OFFSET 3.0\n"


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("OMBRE_CACHE_DIR", str(tmp_path / "cache"))
    for name, text in (("main.slang", MAIN), ("gains.slang", GAINS), ("offsets.h", OFFSETS)):
        (tmp_path / name).write_text(text)
    return tmp_path


def edit(path, old, new):
    """Keeps the file's times, as a quick edit or a checkout may."""
    before = path.stat()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_only_the_kernels_that_an_edit_reaches_are_built_again(project, builds):
    def load_and_call():
        before = builds()
        module = ombre.load(project / "main.slang", "cpu")
        own, pullback = ombre.vjp(module.own, [1.0], [5.0], [0])
        values = [own[0], pullback(1.0)[0][0], module.imported([1.0])[0], module.included([1.0])[0]]
        return values, builds() - before

    assert load_and_call() == ([6, 5, 2, 4], 4)
    assert load_and_call() == ([6, 5, 2, 4], 0)
    edit(project / "gains.slang", "2.0", "7.0")
    assert load_and_call() == ([6, 5, 7, 4], 1)
    edit(project / "offsets.h", "3.0", "8.0")
    assert load_and_call() == ([6, 5, 7, 9], 1)
    edit(project / "main.slang", "gain() * x", "gain() - x")
    assert load_and_call() == ([6, 5, 6, 9], 1)

    edit(project / "main.slang", "[Differentiable]", "// Moved.\nstruct New { int x; }\nvoid f() {}\n [Differentiable]")
    assert load_and_call() == ([6, 5, 6, 9], 0)
    with pytest.raises(IndexError, match=r"main.slang:7:"):
        ombre.load(project / "main.slang", "cpu").own([1.0], [5.0], [1])


def test_a_loaded_module_keeps_the_text_that_it_read(project):
    module = ombre.load(project / "main.slang", "interpreter")
    edit(project / "gains.slang", "2.0", "7.0")
    assert module.imported(np.float32(1)) == 2


def test_a_long_compile_says_so_once_while_it_runs(project):
    """The compiler does not start until the notice has been read."""
    gate, compiler = project / "gate", project / "held-compiler"
    real = shutil.which("clang++") or shutil.which("g++")
    compiler.write_text(f'#!/bin/sh\nwhile [ ! -e "{gate}" ]; do sleep 0.1; done\nexec "{real}" "$@"\n')
    compiler.chmod(0o700)
    script = "import signal, ombre; signal.alarm(120); print(ombre.load('main.slang').imported([4.0]))"
    environment = os.environ | {"OMBRE_CXX": str(compiler)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], cwd=project, env=environment, **pipes) as process:
        notice = process.stderr.readline()
        gate.touch()
        assert (process.stdout.read(), process.stderr.read()) == ("[8.]\n", "")
    assert notice.startswith("ombre: compiling the primal kernel of imported for cpu: ")
