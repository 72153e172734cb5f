"""Checks random programs, from the seed FIRST on, until COUNT have passed or failed. Each that fails is shrunk."""

import argparse
import collections
import functools
import gc
import itertools
import sys
from pathlib import Path

from . import checks, generator, peer, regressions
from .shrink import shrink


def report_failure(program, seed, check, options):
    print(f"seed {seed} failed:", str(check().error).partition("\n")[0], flush=True)
    if options.no_shrink:
        return
    shrink(program, check)
    verdict = check()
    print(f"{verdict.error}\n{program.text()}", flush=True)
    if options.keep:
        text = regressions.file_text(program, checks.draw_setup(program, seed), verdict.sample)
        (options.keep / f"seed_{seed}.slang").write_text(text)


def parse_options():
    parser = argparse.ArgumentParser(prog="python -m random_programs", description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("--device", default="interpreter")
    parser.add_argument("--no-shrink", action="store_true")
    parser.add_argument("--stop", action="store_true", help="stop at the first failure")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="write each shrunk program there, as a test")
    parser.add_argument(
        "--slangc", metavar="PATH", help="compare values with this compiler's; needs the package vulkan"
    )
    return parser.parse_args()


def main():
    options = parse_options()
    generate = peer.generate if options.slangc else generator.generate
    check_sample = functools.partial(peer.check_sample, options.slangc) if options.slangc else checks.check_sample
    gc.freeze()  # so that collections skip all that the imports made
    counts, sizes = collections.Counter(passed=0, failed=0, fragile=0, excused=0), []
    for seed in itertools.count(options.first):
        program = generate(seed)
        check = functools.partial(checks.check, program, seed, options.device, check_sample)
        verdict = check()
        counts["failed" if verdict.error else "passed" if verdict.sample else "fragile"] += 1
        counts["excused"] += verdict.is_excused
        sizes.append(program.text().count("\n"))
        if verdict.error:
            report_failure(program, seed, check, options)
        if counts["passed"] + counts["failed"] >= options.count or (options.stop and verdict.error):
            break
    print(
        f"seeds {options.first} to {seed} on {options.device}:", ", ".join(f"{n} {name}" for name, n in counts.items())
    )
    print(f"lines: {sum(sizes) / len(sizes):.1f} on average, {max(sizes)} at most")
    return counts["failed"] > 0


sys.exit(main())
