"""One gradient step on two threads against one, for the workloads that arithmetic bounds."""

import os

from timing import best_in_turns, gradient_step


def speed_up(workload: str) -> tuple[float, float]:
    step = gradient_step(workload)

    def on(threads: int):
        os.environ["OMBRE_THREADS"] = str(threads)
        step()

    one, two = best_in_turns(lambda: on(1), lambda: on(2))
    return one, two


if __name__ == "__main__":
    for name in ("brdf", "splats", "sdf"):
        one, two = speed_up(name)
        print(f"{name}: {one * 1e3:.1f} ms on one thread, {two * 1e3:.1f} ms on two; ratio {one / two:.2f}")
