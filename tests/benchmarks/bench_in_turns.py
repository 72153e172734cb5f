"""Gradient steps against Dr.Jit, the two taking turns in one process. Arguments: the workloads.

measure.py gives each contender a process of its own, so a slow spell of a shared machine can decide a close ratio.
"""

import runpy
import sys

import numpy as np
from timing import WORKLOADS, best_in_turns, problem

import ombre

#: Where Dr.Jit comes closest.
CLOSEST = ("hashgrid", "tridiagonal")


def compare(name: str) -> None:
    workload = problem(name)
    args = workload["inputs"]()
    function = ombre.load(WORKLOADS / name / "shader.slang", device="cpu")[workload["FUNCTION"]]
    cotangent = np.random.default_rng(0).uniform(0.5, 1.5, function(*args).shape).astype(np.float32)
    peer_step = runpy.run_path(str(WORKLOADS / name / "peer_drjit.py"))["prepare"](args, cotangent)

    def step():
        value, pullback = ombre.vjp(function, *args, wrt=workload["WRT"])
        return value, pullback(cotangent)

    ours, theirs = best_in_turns(step, peer_step, budget=2.0, turns=10)
    print(f"{name}: ombre {ours * 1e3:.1f} ms, Dr.Jit {theirs * 1e3:.1f} ms; ratio {theirs / ours:.2f}")


if __name__ == "__main__":
    for each in sys.argv[1:] or CLOSEST:
        compare(each)
