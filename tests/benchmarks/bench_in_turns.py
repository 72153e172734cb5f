"""Gradient steps against Dr.Jit, the two taking turns in one process. Arguments: the workloads.

measure.py gives each contender a process of its own, so a slow spell of a shared machine can decide a close ratio.
"""

import runpy
import sys

import numpy as np
from timing import WORKLOADS, best_in_turns, gradient_step, problem

#: Where Dr.Jit comes closest.
CLOSEST = ("hashgrid", "tridiagonal")


def compare(name: str) -> None:
    step = gradient_step(name)
    prepare = runpy.run_path(str(WORKLOADS / name / "peer_drjit.py"))["prepare"]
    peer_step = prepare(problem(name)["inputs"](), np.ones_like(step()[0]))
    ours, theirs = best_in_turns(step, peer_step, budget=2.0, turns=10)
    print(f"{name}: ombre {ours * 1e3:.1f} ms, Dr.Jit {theirs * 1e3:.1f} ms; ratio {theirs / ours:.2f}")


if __name__ == "__main__":
    for each in sys.argv[1:] or CLOSEST:
        compare(each)
