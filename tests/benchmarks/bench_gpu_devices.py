"""Each workload's gradient step on the Vulkan and CUDA devices, with its error, and the cost of a long loop.

Arguments: the scale of the inputs, then any workloads. On CUDA, the step of the workload's peer.slang is timed too,
as slangc compiles it, and on a GPU also PyTorch's own.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from cuda_peer import CudaPeer
from slang_peer import NO_SLANGC, find_nvcc, find_slangc
from timing import WORKLOADS, best_seconds, problem

import ombre

LONG_LOOP = """[Differentiable] float settle(float x, no_diff float end) {
    for (no_diff float t = 0; t < end; t += 1) x += sin(x) / end;
    return x;
}"""


def step_of(function: Callable[..., Any], args: list[torch.Tensor], wrt: tuple[int, ...]) -> Callable[[], list[Any]]:
    leaves = [args[at].requires_grad_() for at in wrt]

    def step() -> list[Any]:
        value = function(*args)
        results = [value.detach(), *torch.autograd.grad(value, leaves, torch.ones_like(value))]
        if value.is_cuda:
            torch.cuda.synchronize()
        return results

    return step


def largest_error(results: list[Any], exact: list[torch.Tensor]) -> float:
    found = (torch.as_tensor(got, device=want.device).view_as(want) for got, want in zip(results, exact, strict=True))
    return float(np.max([float((got - want).norm() / want.norm()) for got, want in zip(found, exact, strict=True)]))


def against_slangc(workload: str, scale: float, our_seconds: float, exact: list[torch.Tensor]) -> str:
    if not (slangc := find_slangc()) or not (nvcc := find_nvcc()):
        return "skipped: nvcc is not installed" if slangc else NO_SLANGC
    peer = CudaPeer(slangc, nvcc, workload, scale)
    seconds = best_seconds(peer.step, 0.3)
    if not (error := largest_error(peer.results(), exact)) < 1e-3:
        return f"is wrong by {error:.0e}"
    return f"{1e3 * seconds:.2f} ms, {seconds / our_seconds:.2f} times ombre's"


def compare(workload: str, device: str, scale: float) -> str:
    names = problem(workload)
    place = "cuda" if device == "cuda" and torch.cuda.is_available() else "cpu"

    def tensors(real: Any, whole: Any) -> list[torch.Tensor]:
        arrays = (a.astype(real if a.dtype == np.float32 else whole or a.dtype) for a in names["inputs"](scale))
        return [torch.from_numpy(array).to(place) for array in arrays]

    function = ombre.load(WORKLOADS / workload / "shader.slang", device)[names["FUNCTION"]]
    step = step_of(function, tensors(np.float32, None), names["WRT"])
    results = step()
    with torch.device(place):
        exact = step_of(names["reference"], tensors(np.float64, np.int64), names["WRT"])()
        seconds = best_seconds(step, 0.3)
        row = f"{1e3 * seconds:9.2f} ms  error {largest_error(results, exact):.0e}"
        if place == "cuda":
            peer = step_of(names["reference"], tensors(np.float32, np.int64), names["WRT"])
            row += f"  PyTorch {1e3 * best_seconds(peer, 0.3):.1f} ms"
    if device == "cuda":
        row += f"  peer.slang {against_slangc(workload, scale, seconds, exact)}"
    return row


def time_long_loop(device: str) -> str:
    settle = ombre.compile(LONG_LOOP, device).settle
    pullbacks = (ombre.vjp(settle, np.full(8, 0.5, np.float32), trips)[1] for trips in (10_000, 100_000))
    short, long = (1e3 * best_seconds(lambda p=p: p(np.ones(8, np.float32)), 0.3) for p in pullbacks)
    return f"backward pass of 10,000 trips {short:.1f} ms, of 100,000 {long:.1f} ms"


def main() -> None:
    scale = float(sys.argv[1]) if len(sys.argv) > 1 else 1.0 if torch.cuda.is_available() else 0.05
    workloads = sys.argv[2:] or sorted(path.parent.name for path in WORKLOADS.glob("*/shader.slang"))
    for device in ("vulkan", "cuda"):
        try:
            ombre.compile("int one() { return 1; }", device).one()
        except RuntimeError as error:
            print(f"{device}: skipped: {error}")
            continue
        for name in [*workloads, "long loop"]:
            try:
                row = time_long_loop(device) if name == "long loop" else compare(name, device, scale)
            except RuntimeError as error:
                row = str(error)
            print(f"{device:7} {name:12} {row}", flush=True)


if __name__ == "__main__":
    main()
