import os
import shutil
import sys
from pathlib import Path

import pytest

os.environ.setdefault("OMBRE_VERIFY_IR", "1")
# Kernels stay between runs, but out of the user's own cache.
os.environ.setdefault("OMBRE_CACHE_DIR", str(Path(__file__).parents[1] / "build" / "test-kernels"))


def pytest_addoption(parser):
    parser.addoption("--update", action="store_true", help="rewrite the expectations of the file tests")


@pytest.fixture(scope="session")
def ombrec():
    folders = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    program = shutil.which(os.environ.get("OMBREC") or "ombrec", path=folders)
    assert program, "ombrec is not installed: run 'make test', or set OMBREC"
    return Path(program).absolute()


@pytest.fixture
def builds(tmp_path, monkeypatch):
    """Counts the runs of the host's compiler."""
    compiler = shutil.which("clang++") or shutil.which("g++")
    wrapper = tmp_path / "counting compiler"
    wrapper.write_text(f'#!/bin/sh\necho >> "$0.log"\nexec "{compiler}" "$@"\n')
    (tmp_path / "counting compiler.log").touch()
    wrapper.chmod(0o700)
    monkeypatch.setenv("OMBRE_CXX", str(wrapper))
    return lambda: (tmp_path / "counting compiler.log").read_text().count("\n")
