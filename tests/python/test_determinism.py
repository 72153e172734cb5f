"""The two workloads that scatter their gradients give the same bits for any number of threads."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import ombre

WORKLOADS = Path(__file__).parents[1] / "benchmarks" / "workloads"


@pytest.mark.slow
@pytest.mark.parametrize("workload", ["splats", "hashgrid"])
def test_gradients_are_bit_identical(workload, monkeypatch):
    problem = runpy.run_path(str(WORKLOADS / workload / "problem.py"))
    args = problem["inputs"](0.25)
    function = ombre.load(WORKLOADS / workload / "shader.slang", device="cpu", deterministic=True)[problem["FUNCTION"]]
    outcomes = set()
    for threads in (1, 2, 5, 2):
        monkeypatch.setenv("OMBRE_THREADS", str(threads))
        value, pullback = ombre.vjp(function, *args, wrt=problem["WRT"])
        gradients = pullback(np.random.default_rng(0).uniform(-1, 1, value.shape).astype(np.float32))
        assert all(gradients[at].any() for at in problem["WRT"])
        outcomes.add(b"".join(gradients[at].tobytes() for at in problem["WRT"]))
    assert len(outcomes) == 1
