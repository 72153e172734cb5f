"""What the benchmarks against Slang's own compiler share: the two compilers, and the arguments of each peer.slang."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from timing import WORKLOADS, problem

import ombre

NAMES = sorted(path.parent.name for path in WORKLOADS.glob("*/peer.slang"))
NO_SLANGC = "skipped: there is no slangc. Install slangtorch, put it on the path, or name it in SLANGC"


def find_slangc() -> str | None:
    """The one that SLANGC names, else the path's, else the release build inside the package slangtorch."""
    package = find_spec("slangtorch")
    folders = [os.environ["PATH"], *([str(Path(str(package.origin)).parent / "bin")] if package else [])]
    return shutil.which(os.environ.get("SLANGC", "slangc"), path=os.pathsep.join(folders))


def find_ombrec() -> str:
    folders = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return shutil.which(os.environ.get("OMBREC", "ombrec"), path=folders) or sys.exit("there is no ombrec; run 'make'")


def find_nvcc() -> str | None:
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
    return shutil.which("nvcc") or shutil.which("nvcc", path=toolkit)


def command(compiler: str, workload: str, target: str, output: Path, entry: str = "backward") -> list[str]:
    """Above -O0 slangc runs spirv-opt, which slangtorch's build lacks. Leaving that out only saves it time.

    slangc uses the device's float atomics unasked.
    """
    for_spirv = ["-capability", "spvAtomicFloat32AddEXT"] if compiler == find_ombrec() else ["-O0"]
    flags = for_spirv if target == "spirv" else []
    source = WORKLOADS / workload / "peer.slang"
    return [compiler, str(source), "-entry", entry, "-target", target, "-o", str(output), *flags]


class CompilerFailure(RuntimeError):
    """Some releases of slangc crash on some of the peers."""


def run_compiler(words: list[str]) -> None:
    if (done := subprocess.run(words, capture_output=True, text=True)).returncode != 0:
        raise CompilerFailure(f"{Path(words[0]).name} failed: {done.stderr.strip().partition(chr(10))[0]}")


def compile_peer(compiler: str, workload: str, target: str, entry: str = "backward") -> tuple[bytes, dict[str, Any]]:
    """The code, and its reflection."""
    with tempfile.TemporaryDirectory() as folder:
        code, reflection = Path(folder, "code"), Path(folder, "reflection.json")
        words = [*command(compiler, workload, target, code, entry), "-reflection-json", str(reflection)]
        run_compiler(words)
        return code.read_bytes(), json.loads(reflection.read_text())


def peer_arguments(workload: str, scale: float, reflection: dict[str, Any]) -> dict[str, np.ndarray]:
    """An array for each parameter: the count, the inputs in order, the result, its cotangent and the gradients."""
    names = problem(workload)
    inputs = names["inputs"](scale)
    result = ombre.load(WORKLOADS / workload / "shader.slang", "cpu")[names["FUNCTION"]](*inputs)
    parameters = [parameter["name"] for parameter in reflection["parameters"]]
    arrays = dict(zip(parameters, [np.uint32(result.size // result.shape[-1]), *inputs], strict=False))
    arrays |= {"result": np.zeros_like(result), "d_result": np.ones_like(result)}
    arrays |= {name: np.zeros_like(arrays[name.removeprefix("d_")]) for name in parameters if name not in arrays}
    return {name: np.ascontiguousarray(arrays[name]) for name in parameters}


def gradient_names(arguments: dict[str, Any]) -> list[str]:
    return [name for name in arguments if name.startswith("d_") and name != "d_result"]


def group_count(arguments: dict[str, np.ndarray], reflection: dict[str, Any]) -> int:
    return -(-int(arguments["count"][0]) // int(reflection["entryPoints"][0]["threadGroupSize"][0]))
