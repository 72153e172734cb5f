"""The tridiagonal gradient's time per array element, as the arrays grow. An element update should stay O(1)."""

import numpy as np
from timing import WORKLOADS, best_seconds, problem

import ombre


def nanoseconds_per_element(length: int) -> float:
    solve = ombre.load(WORKLOADS / "tridiagonal" / "shader.slang", "cpu", defines={"N": length}).solve
    args = problem("tridiagonal")["inputs"](64 / length, n=length)  # the same memory at every length
    cotangent = np.ones_like(args[0])
    return 1e9 * best_seconds(lambda: ombre.vjp(solve, *args)[1](cotangent)) / cotangent.size


if __name__ == "__main__":
    short, long = nanoseconds_per_element(64), nanoseconds_per_element(640)
    print(f"tridiagonal: {short:.2f} ns an element at N = 64, {long:.2f} ns at N = 640; ratio {long / short:.2f}")
