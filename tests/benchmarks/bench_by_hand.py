"""One gradient step of `brdf`, in two calls and fused into one, against AVX2 code that was derived by hand."""

import runpy

import numpy as np
from timing import WORKLOADS, best_in_turns, problem

import ombre


def main() -> None:
    brdf = problem("brdf")
    args, wrt = brdf["inputs"](), brdf["WRT"]
    shade = ombre.load(WORKLOADS / "brdf" / "shader.slang", device="cpu").shade
    cotangent = np.random.default_rng(0).uniform(0.5, 1.5, args[0].shape).astype(np.float32)
    by_hand = runpy.run_path(str(WORKLOADS / "brdf" / "peer_hand.py"))["prepare"](args, cotangent)

    def in_two_calls():
        value, pullback = ombre.vjp(shade, *args, wrt=wrt)
        return value, pullback(cotangent)

    def fused():
        return ombre.value_and_grad(shade, *args, cotangent=cotangent, wrt=wrt)

    expected_value, expected_gradients = by_hand()
    for value, gradients in (in_two_calls(), fused()):
        for got, expected in zip([value, *gradients], [expected_value, *expected_gradients], strict=False):
            if not np.linalg.norm(got - expected) < 1e-3 * np.linalg.norm(expected):
                raise SystemExit("ombre and the code by hand disagree")

    hand, two, one = best_in_turns(by_hand, in_two_calls, fused, budget=2.0)
    print(f"brdf by hand {hand * 1e3:.1f} ms; in two calls {two * 1e3:.1f} ms, ratio {two / hand:.2f};", end=" ")
    print(f"fused {one * 1e3:.1f} ms, ratio {one / hand:.2f}")


if __name__ == "__main__":
    main()
