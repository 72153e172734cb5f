"""Checks a range of seeds, and prints a small program for each that fails."""

import argparse
import re
import sys

from .checks import check
from .generator import generate


def failure(program, seed, device):
    try:
        check(program, seed, device)
    except Exception as error:
        return error
    return None


def kind(error):
    """What must stay the same while a program shrinks."""
    return type(error), re.sub(r"\d+", "", str(error).partition("\n")[0])


def smaller_blocks(statement):
    yield []
    yield from statement.blocks


def shrink(block, still_fails):
    """Drops each statement that is not needed, or puts one of its blocks in its place."""
    for position in reversed(range(len(block))):
        statement = block[position]
        for replacement in smaller_blocks(statement):
            block[position : position + 1] = replacement
            if still_fails():
                break
            block[position : position + len(replacement)] = [statement]
        else:
            for inner in statement.blocks:
                shrink(inner, still_fails)


def shrink_program(program, still_fails):
    before = None
    while before != program.text():
        before = program.text()
        for function in reversed(program.functions):
            shrink(function.body, still_fails)
        program.functions[:-1] = [each for each in program.functions[:-1] if program.text().count(each.name + "(") > 1]


def report(seed, is_kernel, device, shrinks):
    """Returns whether the seed passed."""
    program = generate(seed, is_kernel)
    error = failure(program, seed, device)
    if error is None:
        return True
    if shrinks:
        shrink_program(program, lambda: kind(failure(program, seed, device)) == kind(error))
        print(f"seed {seed}: {failure(program, seed, device)}\n{program.text()}", flush=True)
    else:
        print(f"seed {seed}: {str(error).splitlines()[0]}", flush=True)
    return False


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("--device", default="interpreter")
    parser.add_argument("--kernels", action="store_true", help="kernels that write memory, not mapped functions")
    parser.add_argument("--no-shrink", action="store_true")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.count)
    passed = sum(report(seed, options.kernels, options.device, not options.no_shrink) for seed in seeds)
    print(f"{passed} of {len(seeds)} passed")
    return passed != len(seeds)


sys.exit(main())
