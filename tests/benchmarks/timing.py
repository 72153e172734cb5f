"""What the benchmarks share."""

import runpy
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ombre

WORKLOADS = Path(__file__).parent / "workloads"


def problem(workload: str) -> dict[str, Any]:
    """The names of a workload's problem.py."""
    return runpy.run_path(str(WORKLOADS / workload / "problem.py"))


def load_shader(workload: str) -> ombre.Module:
    return ombre.load(WORKLOADS / workload / "shader.slang", device="cpu")


def gradient_step(workload: str, scale: float = 1.0, shader: ombre.Module | None = None) -> Callable[[], Any]:
    """A workload's forward and backward call on the CPU. It gives the results and the gradients."""
    names = problem(workload)
    function = (shader or load_shader(workload))[names["FUNCTION"]]
    args = names["inputs"](scale)
    cotangent = function(*args)
    cotangent.fill(1)

    def step() -> Any:
        value, pullback = ombre.vjp(function, *args, wrt=names["WRT"])
        return value, pullback(cotangent)

    return step


def best_seconds(step: Callable[[], object], budget: float = 1.0) -> float:
    """The shortest of at least three runs, after one that warms the caches."""
    step()
    times: list[float] = []
    end = time.perf_counter() + budget
    while len(times) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return min(times)


def best_in_turns(*steps: Callable[[], object], budget: float = 1.0, turns: int = 6) -> list[float]:
    """`best_seconds` of each step. They take turns, so that a slow spell of the machine does not decide their ratio."""
    rounds = [[best_seconds(step, budget / turns) for step in steps] for _ in range(turns)]
    return [min(times) for times in zip(*rounds, strict=True)]
