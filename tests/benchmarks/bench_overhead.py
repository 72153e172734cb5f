"""What ombre costs before any work: one cached call on one element, and importing and loading."""

import functools
import subprocess
import sys

import numpy as np
import torch
from timing import WORKLOADS, best_seconds

import ombre

START_UP = """
import sys, time, numpy
start = time.perf_counter()
import ombre
ombre.load(sys.argv[1]).shade
print(time.perf_counter() - start)
"""


def main() -> None:
    product = ombre.compile("[Differentiable] float product(float a, float b) { return a * b; }").product
    array, tensor = np.ones(1, np.float32), torch.ones(1, requires_grad=True)
    cotangent = torch.ones(1)
    rows = [
        ("NumPy", np.multiply, lambda f: f(array, array)),
        ("NumPy, with Python's numbers", np.multiply, lambda f: f(2.0, 3.0)),
        ("PyTorch, recording for autograd", torch.mul, lambda f: f(tensor, tensor)),
        ("PyTorch, forward and backward", torch.mul, lambda f: f(tensor, tensor).backward(cotangent)),
    ]
    for title, built_in, step in rows:
        ours, theirs = (1e6 * best_seconds(functools.partial(step, f), 0.3) for f in (product, built_in))
        print(f"one element from {title}: {ours:.1f} us; its own product {theirs:.1f} us")
    command = [sys.executable, "-c", START_UP, str(WORKLOADS / "brdf" / "shader.slang")]
    seconds = min(float(subprocess.check_output(command)) for _ in range(5))
    print(f"importing ombre and loading brdf: {1e3 * seconds:.0f} ms")


if __name__ == "__main__":
    main()
