"""Uses the ombre that is installed in this Python's environment, as a new user would. Fails if a part is missing.

Run it outside the checkout, with `python -I`.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np

import ombre

SOURCE = """
RWStructuredBuffer<float> values;
[Differentiable] float wave(float x) { return smoothstep(0.0, 2.0, sin(x)); }
[shader("compute")] [numthreads(1, 1, 1)] void main() { values[0] = wave(values[1]); }
"""


def check_files():
    installed, checkout = Path(ombre.__file__).parent, Path(__file__).parents[2] / "source/python/ombre"
    assert installed.is_relative_to(sys.prefix), installed
    wanted = [path for path in checkout.rglob("*") if path.suffix in (".py", ".pyi", ".typed")]
    missing = [path for path in wanted if not (installed / path.relative_to(checkout)).is_file()]
    assert wanted and not missing, missing


def check_gradient():
    x = np.float32([0.3, 1.1])
    _, pullback = ombre.vjp(ombre.compile(SOURCE, "cpu").wave, x)
    t = np.sin(x) / 2
    np.testing.assert_allclose(pullback(np.ones_like(x))[0], 3 * t * (1 - t) * np.cos(x), rtol=1e-5)


def check_ombrec():
    Path("wave.slang").write_text(SOURCE)
    subprocess.run([Path(sys.prefix) / "bin/ombrec", "wave.slang", "-o", "wave.spv"], check=True)
    assert np.fromfile("wave.spv", np.uint32)[0] == 0x07230203


if __name__ == "__main__":
    check_files()
    check_gradient()
    check_ombrec()
    print(f"ombre {ombre.__version__} works in {sys.prefix}")
