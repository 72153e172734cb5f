"""Checks random programs, from the seed FIRST on, until COUNT have passed or failed. Each that fails is shrunk."""

import argparse
import collections
import itertools
import sys
from pathlib import Path

from . import regressions
from .checks import check, draw_setup
from .generator import generate
from .shrink import shrink


def report_failure(program, seed, error, options):
    print(f"seed {seed} failed: {str(error).partition(chr(10))[0]}", flush=True)
    if options.no_shrink:
        return
    shrink(program, seed, options.device, error)
    verdict = check(program, seed, options.device)
    print(f"{verdict.error}\n{program.text()}", flush=True)
    if options.keep:
        (options.keep / f"seed_{seed}.slang").write_text(
            regressions.file_text(program, draw_setup(seed), verdict.sample)
        )


def main():
    parser = argparse.ArgumentParser(prog="python -m random_programs", description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("--device", default="interpreter")
    parser.add_argument("--no-shrink", action="store_true")
    parser.add_argument("--stop", action="store_true", help="stop at the first failure")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="write each shrunk program there, as a test")
    options = parser.parse_args()

    counts, sizes = collections.Counter(passed=0, failed=0, fragile=0, excused=0), []
    for seed in itertools.count(options.first):
        program = generate(seed)
        verdict = check(program, seed, options.device)
        counts["failed" if verdict.error else "passed" if verdict.sample else "fragile"] += 1
        counts["excused"] += verdict.excused
        sizes.append(program.text().count("\n"))
        if verdict.error:
            report_failure(program, seed, verdict.error, options)
        if counts["passed"] + counts["failed"] >= options.count or (options.stop and verdict.error):
            break
    print(
        f"seeds {options.first} to {seed} on {options.device}:", ", ".join(f"{n} {name}" for name, n in counts.items())
    )
    print(f"lines: {sum(sizes) / len(sizes):.1f} on average, {max(sizes)} at most")
    return counts["failed"] > 0


sys.exit(main())
