"""What `import ombre` and `load` may import. Each module costs every user time, so the rest wait until needed."""

import subprocess
import sys

import ombre

OWN = """arrays autodiff batch call callee convert errors function halves help kernel module native program pullback
    shortcut signature tracing types writes"""
# NumPy has loaded these already.
STANDARD = "collections.abc, enum, functools, importlib, itertools, keyword, math, operator, os, re, typing, warnings"

SCRIPT = f"""
import __future__, sys, numpy, {STANDARD}
before = set(sys.modules)
import ombre
ombre.compile("float f(float x) {{ return x; }}", "cpu").f
print(*set(sys.modules) - before)
"""


def test_loading_a_shader_imports_only_what_it_needs():
    loaded = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=True).stdout.split()
    assert set(loaded) - {f"ombre._{name}" for name in OWN.split()} == {"ombre"}


def test_names_that_are_imported_late_are_like_the_others():
    assert all(name in dir(ombre) and hasattr(ombre, name) for name in ombre.__all__)
    assert not hasattr(ombre, "absent")
