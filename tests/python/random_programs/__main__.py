"""Checks random programs, from the seed FIRST on, until COUNT have passed or failed. Each that fails is shrunk."""

import argparse
import collections
import functools
import gc
import itertools
import statistics
import sys
from pathlib import Path

from . import batches, checks, generator, peer, regressions
from .shrink import shrink


def outcome_of(verdict):
    if isinstance(verdict.error, peer.PeerFailure):
        return "not compared"
    return "failed" if verdict.error else "passed" if verdict.sample else "fragile"


def report_shrunk(program, seed, check, options):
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
    parser.add_argument(
        "--without", action="append", default=[], choices=generator.FEATURES | generator.KERNEL_FEATURES
    )
    parser.add_argument("--no-kernels", action="store_true", help="skip the odd seeds")
    parser.add_argument("--batch", type=int, metavar="N", help="compile N programs as one kernel, and shrink none")
    parser.add_argument("--no-shrink", action="store_true")
    parser.add_argument("--stop", action="store_true", help="stop at the first failure")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="write each shrunk program there, as a test")
    parser.add_argument(
        "--slangc", metavar="PATH", help="compare values with this compiler's; needs the package vulkan"
    )
    return parser.parse_args()


def trials(options):
    """Gives each seed, its program and a function that checks it."""
    generate = peer.generate if options.slangc else generator.generate
    seeds = (seed for seed in itertools.count(options.first) if not (options.no_kernels and seed % 2))
    programs = ((seed, generate(seed, options.without)) for seed in seeds)
    if options.batch:
        return batches.trials(programs, options.batch, options.device)
    compare = functools.partial(peer.check_sample, options.slangc) if options.slangc else checks.check_sample
    return (
        (seed, each, functools.partial(checks.check, each, seed, options.device, compare)) for seed, each in programs
    )


def main():
    options = parse_options()
    gc.freeze()  # so that collections skip all that the imports made
    counts, sizes = collections.Counter(passed=0, failed=0, fragile=0, excused=0), {}
    for seed, program, check in trials(options):
        verdict = check()
        counts[outcome := outcome_of(verdict)] += 1
        counts["excused"] += verdict.is_excused
        sizes[seed] = program.text().count("\n")
        if verdict.error:
            print(f"seed {seed} {outcome}:", str(verdict.error).partition("\n")[0], flush=True)
        if outcome == "failed" and not options.no_shrink and not options.batch:
            report_shrunk(program, seed, check, options)
        if counts["passed"] + counts["failed"] >= options.count or (options.stop and counts["failed"]):
            break
    tally = ", ".join(f"{count} {name}" for name, count in counts.items())
    print(f"seeds {options.first} to {max(sizes)} on {options.device}: {tally}")
    print(f"lines: {statistics.mean(sizes.values()):.1f} on average, {max(sizes.values())} at most")
    return counts["failed"] > 0


sys.exit(main())
