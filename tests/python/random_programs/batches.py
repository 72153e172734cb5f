"""Puts several programs in one kernel, where a uniform picks among them.

Most of what the host's compiler does for a small kernel is the same for all, so this makes a mapped function on
the CPU about half as dear. It saves little on kernels.
"""

import collections
import functools

import numpy as np

from . import checks, library
from .generator import HOST_PARAMETERS


def joined_text(programs):
    parameters = ", ".join(f"{kind.name} {name}" for name, kind in HOST_PARAMETERS)
    arguments = ", ".join(name for name, _ in HOST_PARAMETERS)
    text = "".join(f"namespace p{n} {{\n{program.functions_text()}}}\n" for n, program in enumerate(programs))
    text += f"uniform int which;\n[Differentiable] float f({parameters}) {{\n  switch (which) {{\n"
    text += "".join(f"  case {n}: return p{n}::f({arguments});\n" for n in range(len(programs)))
    return library.completed(text + "  default: return 0;\n  }\n}\n", programs[0].group_size)


def check_sample(which, builds, sample, device):
    sample.arguments["which"] = np.array(which, np.int32)
    checks.check_sample(builds, sample, device)


def trials(seeded_programs, size, device):
    """Gives each seed, its program and a function that checks it. A batch has one group size, and one setup."""
    waiting = collections.defaultdict(dict)
    for seed, program in seeded_programs:
        batch = waiting[program.group_size]
        batch[seed] = program
        if len(batch) < size:
            continue
        del waiting[program.group_size]
        builds = checks.Builds(joined_text(list(batch.values())), checks.draw_setup(program, seed))
        for which, (seed, program) in enumerate(batch.items()):
            compare = functools.partial(check_sample, which)
            yield seed, program, functools.partial(checks.check, program, seed, device, compare, builds)
