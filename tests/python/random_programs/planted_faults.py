"""Plants faults in the compiler, one at a time, and counts the random programs that it takes to find each.

The tree and the build stay as they are. The one file with the fault is compiled into a scratch folder, and linked ahead
of the build's library, whose own definitions it then hides. Other options go to `python -m random_programs`.
"""

import argparse
import itertools
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[3]


class Fault(NamedTuple):
    name: str
    path: str
    right: str
    wrong: str


FAULTS = [
    Fault("atan2_rule", "prelude/trigonometry.slang", "byRise - W(x.d)", "byRise + W(x.d)"),
    Fault(
        "activity_stops_early",
        "source/autodiff/propagation.cpp",
        "has_news = mark(carried, visit(loop.body())) ||",
        "has_news = (mark(carried, visit(loop.body())), false) &&",
    ),
    Fault(
        "swizzle_drops_a_repeat",
        "source/autodiff/transpose_rules.cpp",
        "add_values(builder, component, builder.extract_at(cotangent, entry.index()))",
        "builder.extract_at(cotangent, entry.index())",
    ),
    Fault(
        "overwritten_element_keeps_its_cotangent",
        "source/autodiff/transpose_rules.cpp",
        "builder.insert(cotangent, builder.module().zero(type_for(1)), path)",
        "cotangent",
    ),
    Fault(
        "replay_reads_overwritten_memory",
        "source/autodiff/replay.cpp",
        "!llvm::is_contained(written_, instruction.operand(0))",
        "true",
    ),
    Fault(
        "checkpoint_off_by_one", "source/autodiff/checkpoints.cpp", "higher, reached, next)", "higher, current, next)"
    ),
    Fault(
        "exits_of_a_branch_confused",
        "source/passes/remove_early_exits.cpp",
        "given.push_back(still_inside(arm, depth))",
        "given.push_back(fell_through(arm))",
    ),
    Fault(
        "read_reused_across_trips",
        "source/passes/remove_redundancy.cpp",
        "if (instruction.is(Op::Loop)) writes_.add(effects_.of(instruction));",
        "",
    ),
    Fault(
        "read_hoisted_past_a_write", "source/passes/hoist_invariants.cpp", "!loop_effects_->clobbers(summary)", "true"
    ),
    Fault(
        "lent_array_overwritten",
        "source/passes/in_place/storage_plan.cpp",
        "is_lent(use, signatures_) ? liveness_.exit(*use.user()) + 1 : liveness_.enter(*use.user())",
        "liveness_.enter(*use.user())",
    ),
]


def planted(fault, text):
    assert text.count(fault.right) == 1, f"{fault.path} has changed, so the fault {fault.name} needs a new place"
    return text.replace(fault.right, fault.wrong)


def compile_fault(fault, build, folder):
    """Gives an object file. The prelude is built in as the strings of one C++ file."""
    original = build / "embedded.cpp" if fault.path.startswith("prelude") else ROOT / fault.path
    (folder / "fault.cpp").write_text(planted(fault, original.read_text()))
    commands = json.loads((build / "compile_commands.json").read_text())
    words = shlex.split(next(each["command"] for each in commands if "ombre.dir" in each["command"]))
    flags = [word for word in words if re.match("-[DIf]|-std", word)]
    flags += [f"-isystem{path}" for flag, path in itertools.pairwise(words) if flag == "-isystem"]
    subprocess.run([words[0], *flags, "-w", "-c", "fault.cpp"], cwd=folder, check=True)
    return folder / "fault.o"


def link_package(fault_object, build, folder):
    """Makes a copy of the Python package in `folder`."""
    shutil.copytree(build / "python/ombre", folder / "ombre", ignore=shutil.ignore_patterns("*.so"))
    steps = subprocess.run(
        ["ninja", "-t", "commands", "_native"], cwd=build, check=True, capture_output=True, text=True
    )
    step = next(line for line in reversed(steps.stdout.splitlines()) if " -shared " in line)
    words = shlex.split(next(command for command in step.split("&&") if " -shared " in command))
    output = words.index("-o") + 1
    words[output] = folder / "ombre" / Path(words[output]).name
    subprocess.run([words[0], fault_object, "-Wl,--allow-multiple-definition", *words[1:]], cwd=build, check=True)


def run_programs(packages, *arguments):
    """Gives the output."""
    paths = os.pathsep.join([str(packages), str(Path(__file__).parents[1])])
    command = [sys.executable, "-m", "random_programs", "--stop", *arguments]
    return subprocess.run(command, env=os.environ | {"PYTHONPATH": paths}, stdout=subprocess.PIPE, text=True).stdout


def is_found(fault, build, count, options):
    """It is only if the seed that fails passes without the fault."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        link_package(compile_fault(fault, build, folder), build, folder)
        output = run_programs(folder, "0", count, *options)
    print(output, end="", flush=True)
    failure = re.search(r"seed (\d+) failed", output)
    return bool(failure) and " 1 passed, 0 failed" in run_programs(build / "python", failure[1], "1", *options)


def main():
    parser = argparse.ArgumentParser(prog="python -m random_programs.planted_faults", description=__doc__)
    parser.add_argument("names", nargs="*", help="of faults; by default, all")
    parser.add_argument("--build", type=Path, default=ROOT / "build/release", help="an up-to-date build of this tree")
    parser.add_argument("--programs", default="3000", help="how many to try for each fault")
    options, others = parser.parse_known_args()
    faults = [fault for fault in FAULTS if fault.name in options.names or not options.names]
    found = 0
    for fault in faults:
        print(f"== {fault.name}", flush=True)
        found += is_found(fault, options.build.absolute(), options.programs, others)
    print(f"found {found} of {len(faults)}")
    return found < len(faults)


if __name__ == "__main__":
    sys.exit(main())
