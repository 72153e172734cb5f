"""Each workload's gradient step on the Vulkan and CUDA devices, with its error, and the cost of a long loop.

Arguments: the scale of the inputs, then any workloads. On a CUDA GPU, PyTorch's own step is timed too.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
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
        error = max(
            float((got.view_as(want) - want).norm() / want.norm()) for got, want in zip(results, exact, strict=True)
        )
        row = f"{1e3 * best_seconds(step, 0.3):9.1f} ms  error {error:.0e}"
        if place == "cuda":
            peer = step_of(names["reference"], tensors(np.float32, np.int64), names["WRT"])
            row += f"  PyTorch {1e3 * best_seconds(peer, 0.3):.1f} ms"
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
