"""One gradient step at ten times the size: its time for each element, and the memory that it takes for itself.

That memory is the growth of the process's peak since a tiny step, less the results and the gradients. Each size has a
new process for it.
"""

import ctypes
import multiprocessing
import sys
from pathlib import Path

from timing import WORKLOADS, best_in_turns, gradient_step, load_shader


def status_mib(field: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def own_mib(workload: str, scale: float) -> float:
    shader = load_shader(workload)
    gradient_step(workload, 0.02, shader)()  # so that compiling does not count
    step = gradient_step(workload, scale, shader)
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = status_mib("VmRSS")
    value, gradients = step()
    returned = sum(array.nbytes for array in (value, *gradients) if array is not None)
    return status_mib("VmHWM") - before - returned / 2**20


def report(workload: str) -> None:
    small, large = gradient_step(workload), gradient_step(workload, 10)
    small_seconds, large_seconds = best_in_turns(small, large, budget=0.6, turns=3)
    ratio = (large_seconds / large()[0].size) / (small_seconds / small()[0].size)
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        small_mib, large_mib = (pool.apply(own_mib, (workload, scale)) for scale in (1, 10))
    print(f"{workload}: {small_seconds * 1e3:.1f} ms, and {large_seconds * 1e3:.1f} ms at ten times;", end=" ")
    print(f"ratio for each element {ratio:.2f}; own memory {small_mib:.1f} MiB, and {large_mib:.1f} MiB")


if __name__ == "__main__":
    for name in sys.argv[1:] or sorted(path.parent.name for path in WORKLOADS.glob("*/problem.py")):
        report(name)
