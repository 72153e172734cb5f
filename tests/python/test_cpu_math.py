"""The CPU's own elementary functions, against float64 NumPy. The bounds are those of docs/cpu.md."""

import numpy as np
import pytest

import ombre

# name: (reference, bound in units in the last place)
UNARY = {
    "sqrt": (np.sqrt, 0.5),
    "rsqrt": (lambda x: 1 / np.sqrt(x), 2),
    "floor": (np.floor, 0),
    "ceil": (np.ceil, 0),
    "trunc": (np.trunc, 0),
    "exp": (np.exp, 1.5),
    "exp2": (np.exp2, 1.5),
    "log": (np.log, 1.5),
    "log2": (np.log2, 1.5),
    "sin": (np.sin, 2),
    "cos": (np.cos, 2),
    "tan": (np.tan, 4),
    "asin": (np.arcsin, 2.5),
    "acos": (np.arccos, 2),
    "atan": (np.arctan, 2),
    "sinh": (np.sinh, 2),
    "cosh": (np.cosh, 2),
    "tanh": (np.tanh, 2),
}
BINARY = {"pow": (np.power, 1), "atan2": (np.arctan2, 2), "fmod": (np.fmod, 0)}
NAMES = [*UNARY, *BINARY]
SPECIAL = np.float32(
    [0, -0.0, 1, -1, 2, -2, 3, -3, 0.5, -0.5, np.inf, -np.inf, np.nan, 1e-40, 3e38, -3e38, 88.72, 89.4]
)


def samples(rng):
    any_bits = rng.integers(0, 2**32, 20_000, dtype=np.uint32).view(np.float32)
    scaled = [rng.uniform(-limit, limit, 20_000).astype(np.float32) for limit in (1.2, 12, 150, 1e5)]
    return rng.permutation(np.concatenate([any_bits, *scaled]))


@pytest.fixture(scope="module")
def every_function():
    calls = [f"{name}(x)" for name in UNARY] + [f"{name}(x, y)" for name in BINARY]
    source = f"float[{len(calls)}] every(float x, float y) {{ return {{ {', '.join(calls)} }}; }}"
    return ombre.compile(source, device="cpu").every


@pytest.fixture(scope="module")
def results(every_function):
    rng = np.random.default_rng(0)
    x = np.concatenate([np.repeat(SPECIAL, len(SPECIAL)), samples(rng)])
    y = np.concatenate([np.tile(SPECIAL, len(SPECIAL)), samples(rng)])
    return x, y, every_function(x, y)


@pytest.mark.parametrize("name", NAMES)
def test_error_is_within_its_bound(results, name):
    x, y, table = results
    got = table[:, NAMES.index(name)]
    reference, bound = (UNARY | BINARY)[name]
    with np.errstate(all="ignore"):
        exact = reference(*(a.astype(np.float64) for a in ((x, y) if name in BINARY else (x,))))
        rounded = exact.astype(np.float32)
    is_ordinary = np.isfinite(rounded)
    np.testing.assert_array_equal(got[~is_ordinary], rounded[~is_ordinary])
    unit = 2.0 ** np.maximum(np.frexp(exact[is_ordinary])[1] - 24, -149)
    assert np.max(np.abs(got[is_ordinary] - exact[is_ordinary]) / unit) <= bound
    np.testing.assert_array_equal(np.signbit(got[exact == 0]), np.signbit(exact[exact == 0]))


def test_whole_powers_are_exact(every_function):
    base, exponent = (a.ravel().astype(np.float32) for a in np.mgrid[-12:13, 0:7])
    got = every_function(base, exponent)[:, NAMES.index("pow")]
    np.testing.assert_array_equal(got, base.astype(np.float64) ** exponent)


def test_constant_fractional_powers():
    exponents = np.float32([0.5, 1 / 2.4, -0.58, 1.5, 2.2, 2.99, -2.5])
    calls = ", ".join(f"pow(x, {float(y)!r})" for y in exponents)
    powers = ombre.compile(f"float[7] powers(float x) {{ return {{ {calls} }}; }}", device="cpu").powers
    x = np.concatenate([SPECIAL, samples(np.random.default_rng(0))])
    got = powers(x)
    with np.errstate(all="ignore"):
        exact = np.power(x.astype(np.float64)[:, None], exponents.astype(np.float64))
        rounded = exact.astype(np.float32)
    # NumPy takes a root of minus infinity by `sqrt`, where C's `pow` gives infinity.
    rounded[x == -np.inf] = np.where(exponents > 0, np.inf, 0)
    is_ordinary = np.isfinite(rounded) & np.isfinite(exact)
    np.testing.assert_array_equal(got[~is_ordinary], rounded[~is_ordinary])
    unit = 2.0 ** np.maximum(np.frexp(exact[is_ordinary])[1] - 24, -149)
    assert np.max(np.abs(got[is_ordinary] - exact[is_ordinary]) / unit) <= 3
