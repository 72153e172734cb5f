"""The time that ombrec and slangc take, as whole processes, for the backward entry point of each peer.slang.

Arguments: any workloads.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean

from slang_peer import NAMES, NO_SLANGC, CompilerFailure, command, find_ombrec, find_slangc, run_compiler

ROUNDS = 3


def seconds_of(words: list[str]) -> float:
    start = time.perf_counter()
    run_compiler(words)
    return time.perf_counter() - start


def best_times(compilers: list[str], workload: str, target: str) -> list[float]:
    """The compilers take turns, so that a slow spell of the machine meets both."""
    with tempfile.TemporaryDirectory() as folder:
        commands = [command(compiler, workload, target, Path(folder, "code")) for compiler in compilers]
        rounds = [[seconds_of(words) for words in commands] for _ in range(ROUNDS)]
    return [min(times) for times in zip(*rounds, strict=True)]


def compare(slangc: str, target: str, workloads: list[str]) -> None:
    print(f"{target:14}{'ombrec':>8}{'slangc':>8}{'ratio':>8}")
    ratios = []
    for workload in workloads:
        try:
            ours, theirs = best_times([find_ombrec(), slangc], workload, target)
        except CompilerFailure as failure:
            print(f"{workload:14}{failure}")
            continue
        ratios.append(theirs / ours)
        print(f"{workload:14}{1e3 * ours:8.1f}{1e3 * theirs:8.0f}{ratios[-1]:8.1f}", flush=True)
    if ratios:
        print(f"{f'geometric mean of {len(ratios)}':30}{geometric_mean(ratios):8.1f}")


def main() -> None:
    if not (slangc := find_slangc()):
        print(NO_SLANGC)
        return
    version = subprocess.run([slangc, "-v"], capture_output=True, text=True).stderr.strip()
    print(f"Milliseconds, the best of {ROUNDS} runs, against slangc {version}")
    for target in ("spirv", "cuda"):
        compare(slangc, target, sys.argv[1:] or NAMES)


if __name__ == "__main__":
    main()
