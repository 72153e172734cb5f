"""The programs of tests/cases, against their float64 references."""

import json
from pathlib import Path

import numpy as np
import pytest

import ombre

CASES = {path: json.loads(path.read_text()) for path in sorted(Path(__file__).parents[1].glob("cases/*.json"))}
RESULTS = [pytest.param(path, id=path.stem) for path, case in CASES.items() if "diagnostic" not in case]
DIAGNOSTICS = [pytest.param(path, id=path.stem) for path, case in CASES.items() if "diagnostic" in case]


def to_arrays(tree):
    if isinstance(tree, dict):
        return {key: to_arrays(item) for key, item in tree.items()}
    if tree is None:
        return None
    array = np.asarray(tree)
    return array.astype({"f": np.float32, "i": np.int32, "b": np.bool_}[array.dtype.kind])


def pairs(want, got):
    """Each expected array, with the one at the same place in `got`."""
    if isinstance(want, dict):
        for key, item in want.items():
            yield from pairs(item, got[key])
    elif want is not None:
        yield np.asarray(want, np.float64), np.asarray(got, np.float64)


def assert_close(want, got, tolerance):
    for expected, actual in pairs(want, got):
        assert actual.shape == expected.shape
        np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * np.abs(expected).max(initial=0) + 1e-7)


def random_like(tree, random):
    if isinstance(tree, dict):
        return {key: random_like(item, random) for key, item in tree.items()}
    return None if tree is None else random.uniform(-1, 1, np.shape(tree)).astype(np.float32)


@pytest.mark.parametrize("device", [pytest.param("cpu", marks=pytest.mark.slow), "interpreter"])
@pytest.mark.parametrize("path", RESULTS)
def test_value_and_both_derivatives(path, device):
    case = CASES[path]
    function = ombre.load(path.with_suffix(".slang"), device)[case["function"]]
    args, tolerance = [to_arrays(arg) for arg in case["args"]], case.get("tolerance", 1e-4)

    value, pullback = ombre.vjp(function, *args)
    assert_close(case["value"], value, tolerance)
    for want, got in zip(case["gradients"], pullback(to_arrays(case["cotangent"])), strict=True):
        assert_close(want, got, tolerance)

    if case.get("forward", True):  # <cotangent, J v> must equal <gradient, v>
        random = np.random.default_rng(0)
        tangents = [random_like(gradient, random) for gradient in case["gradients"]]
        _, tangent = ombre.jvp(function, args, tangents)
        terms = [g * v for both in zip(case["gradients"], tangents, strict=True) for g, v in pairs(*both)]
        error = sum((c * t).sum() for c, t in pairs(case["cotangent"], tangent)) - sum(term.sum() for term in terms)
        assert abs(error) <= tolerance * sum(np.abs(term).sum() for term in terms)


@pytest.mark.parametrize("path", DIAGNOSTICS)
def test_diagnostic(path):
    try:
        diagnostics = ombre.load(path.with_suffix(".slang")).diagnostics
    except ombre.CompileError as error:
        diagnostics = error.diagnostics
    assert CASES[path]["diagnostic"] in [{"severity": d.severity, "line": d.line} for d in diagnostics]
