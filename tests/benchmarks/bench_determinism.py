"""What deterministic=True costs on the CPU, for the workloads that scatter their gradients."""

import numpy as np
from timing import WORKLOADS, best_seconds, problem

import ombre


def step_seconds(workload: str, deterministic: bool) -> float:
    names = problem(workload)
    args = names["inputs"]()
    module = ombre.load(WORKLOADS / workload / "shader.slang", device="cpu", deterministic=deterministic)
    function = module[names["FUNCTION"]]
    cotangent = np.ones_like(function(*args))
    return best_seconds(lambda: ombre.vjp(function, *args, wrt=names["WRT"])[1](cotangent))


def main() -> None:
    for workload in ("splats", "hashgrid"):
        usual, deterministic = (step_seconds(workload, setting) for setting in (False, True))
        times = f"{usual * 1e3:.1f} ms, deterministic {deterministic * 1e3:.1f} ms"
        print(f"{workload:9} {times}, ratio {deterministic / usual:.2f}", flush=True)


if __name__ == "__main__":
    main()
