"""The stack bytes that one thread of each workload's backward CUDA kernel takes on sm_90, beside slangc's."""

import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from slang_peer import find_nvcc
from timing import WORKLOADS, problem

import ombre

# Of each peer.slang, which is tuned by hand, with slangc 2026.16.
SLANGC_BYTES = {"brdf": 944, "splats": 4544, "volume": 1944, "mlp": 272, "hashgrid": 0, "sdf": 688, "tridiagonal": 1688}


def shared_arguments(names: dict[str, Any]) -> list[int]:
    """Those whose shape does not grow with the batch."""
    pairs = zip(names["inputs"](0.01), names["inputs"](0.1), strict=True)
    return [at for at, (small, large) in enumerate(pairs) if small.shape == large.shape]


def measure(nvcc: str, source: str) -> tuple[int, int, int]:
    """Stack bytes, spilled bytes and registers."""
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "kernel.cu").write_text(source)
        command = [nvcc, "-arch=sm_90", "-cubin", "-Xptxas=-v", "kernel.cu"]
        log = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stderr

    def largest(pattern: str) -> int:
        return max(map(int, re.findall(pattern, log)))

    stack = largest(r"(\d+) bytes (?:stack frame|cumulative stack size)")
    return stack, largest(r"(\d+) bytes spill stores"), largest(r"Used (\d+) registers")


def main() -> None:
    if not (nvcc := find_nvcc()):
        print("skipped: nvcc is not installed")
        return
    print(f"{'workload':12} {'ombre':>6} {'slangc':>6}  {'spills':>6} {'registers':>9}")
    for workload, theirs in SLANGC_BYTES.items():
        names = problem(workload)
        function = ombre.load(WORKLOADS / workload / "shader.slang")[names["FUNCTION"]]
        source = function.emit("cuda", mode="backward", wrt=names["WRT"], shared=shared_arguments(names))
        stack, spills, registers = measure(nvcc, str(source))
        note = "  and scratch memory" if "scratch_rows" in str(source) else ""
        print(f"{workload:12} {stack:6} {theirs:6}  {spills:6} {registers:9}{note}", flush=True)

    shaders = Path(__file__).parent / "staged_splats"
    generated = ombre.load(shaders / "forward.slang").entry_point("computeMain")
    by_hand = ombre.load(shaders / "by_hand.slang").entry_point("backward")
    ours, theirs = (measure(nvcc, str(code))[0] for code in (generated.emit("cuda", "backward"), by_hand.emit("cuda")))
    words = sum(each.get("scratchWords", 0) for each in generated.reflect("cuda", "backward")["parameters"])
    print(f"staged_splats: generated {ours}, and {4 * words} of scratch a batch; by hand {theirs}")


if __name__ == "__main__":
    main()
