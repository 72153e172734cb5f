"""The SPIR-V that ombrec and slangc make of each peer.slang's backward entry point, timed on one Vulkan device.

With no GPU that is lavapipe. Arguments: the scale of the inputs, then any workloads.
"""

import multiprocessing
import os
import sys
import time
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from slang_peer import (
    NAMES,
    NO_SLANGC,
    CompilerFailure,
    compile_peer,
    find_ombrec,
    find_slangc,
    gradient_names,
    group_count,
    peer_arguments,
)
from vulkan import VkError
from vulkan_runner import Device, Dispatch

TOLERANCE = 1e-3
MOST_SECONDS = 120


class Contender:
    def __init__(self, compiler: str, workload: str, scale: float) -> None:
        spirv, reflection = compile_peer(compiler, workload, "spirv")
        arguments = peer_arguments(workload, scale, reflection)
        start = time.perf_counter()
        dispatch = Dispatch(Device(), spirv, list(arguments.values()), group_count(arguments, reflection))
        dispatch.run()
        #: Mostly the driver's compiler.
        self.first_seconds = time.perf_counter() - start
        results = dict(zip(arguments, dispatch.arrays, strict=True))
        self.gradients = [results[name].copy() for name in gradient_names(arguments)]
        self.seconds = min(dispatch.run() for _ in range(3))


def measure(compiler: str, workload: str, scale: float) -> Contender:
    """In a process of its own, since lavapipe may take many minutes to compile a large shader."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        try:
            return pool.apply_async(Contender, (compiler, workload, scale)).get(MOST_SECONDS)
        except multiprocessing.TimeoutError:
            raise CompilerFailure(f"{Path(compiler).name}'s shader had not run after {MOST_SECONDS} s") from None


def main() -> None:
    if not (slangc := find_slangc()):
        print(NO_SLANGC)
        return
    # Debian's lavapipe cuts long loops short.
    for driver in Path(sys.prefix).glob("mesa/share/vulkan/icd.d/lvp_icd*.json"):
        os.environ.setdefault("VK_ICD_FILENAMES", str(driver))
    os.environ["MESA_SHADER_CACHE_DISABLE"] = "true"
    try:
        name = Device().name
    except (VkError, IndexError) as error:
        print(f"skipped: there is no Vulkan device with float atomics ({error!r})")
        return
    scale = float(sys.argv[1]) if len(sys.argv) > 1 else 0.05
    print(f"Milliseconds a dispatch, and in brackets seconds to the first, on {name} at scale {scale}")
    print(f"{'':12}{'ombrec':>17}{'slangc':>17}{'ratio':>7}{'difference':>12}")
    ratios = []
    for workload in sys.argv[2:] or NAMES:
        try:
            theirs, ours = (measure(compiler, workload, scale) for compiler in (slangc, find_ombrec()))
        except CompilerFailure as failure:
            print(f"{workload:12}{failure}")
            continue
        pairs = zip(ours.gradients, theirs.gradients, strict=True)
        difference = np.max([np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in pairs])
        if not difference < TOLERANCE:
            sys.exit(f"{workload}: the two compilers' gradients differ by {difference:.1e}")
        ratios.append(theirs.seconds / ours.seconds)
        times = "".join(f"{1e3 * each.seconds:10.1f} ({each.first_seconds:4.1f})" for each in (ours, theirs))
        print(f"{workload:12}{times}{ratios[-1]:7.2f}{difference:12.0e}", flush=True)
    if ratios:
        print(f"{f'geometric mean of {len(ratios)}':46}{geometric_mean(ratios):7.2f}")


if __name__ == "__main__":
    main()
