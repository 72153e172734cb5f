"""A quick slice of the random programs. `random_programs/__init__.py` says how to run more."""

import itertools

import numpy as np
import pytest
from random_programs import checks
from random_programs.generator import generate
from random_programs.program import Program


@pytest.mark.parametrize("seed", range(20))
def test_values_and_derivatives_on_the_interpreter(seed):
    assert checks.check(generate(seed, is_kernel=seed % 2 == 1), seed, "interpreter") > 0


@pytest.mark.parametrize("seed", range(40, 42))
def test_values_and_derivatives_on_the_cpu(seed):
    assert checks.check(generate(seed, is_kernel=seed % 2 == 1), seed, "cpu") > 0


def test_the_oracle_agrees_with_central_differences():
    step = 1e-6
    for program in itertools.islice(filter(Program.has_true_derivatives, map(generate, itertools.count())), 3):
        sample = checks.take_sample(program, 0)
        x, *others = checks.element(sample.arguments, 0)
        above, below = (checks.evaluate(program, [np.float64(x) + h, *others])[0] for h in (step, -step))
        assert (above - below) / (2 * step) == pytest.approx(sample.gradients[0][0], abs=1e-6)
