"""The kernels for second derivatives, on programs of every kind. They are compared with each other.

Forward mode over forward mode and over reverse mode share no code but for the outer step, and both give the form
cotangent . D^2 f[u, v], which is symmetric in u and v. test_torch_autograd.py compares them with PyTorch's own.
"""

import numpy as np
import pytest
from random_programs import oracle, subjects
from random_programs.generator import generate
from test_cases import CASES, RESULTS, to_arrays

import ombre
from ombre._call import Call
from ombre._second_order import vary_gradients, vary_tangents

# Where its base is not positive, pow has no derivative in its exponent, so the mixed ones need not agree.
SMOOTH = [each for each in RESULTS if each.id != "pow_edges"]


def inner_product(first, second):
    """Its value, and the sum of the sizes of its terms."""
    terms = [np.float64(a) * b for a, b in zip(first, second, strict=True) if a is not None and b is not None]
    return sum(term.sum() for term in terms), sum(np.abs(term).sum() for term in terms)


def check(callee, *args, **kwargs):
    if any(signature.custom_rules for signature in callee._signatures):
        pytest.skip("a custom derivative has no second one")
    call = Call(*callee._match(args, kwargs))
    if any(array.dtype.names for array in call.inputs):
        pytest.skip("no direction is drawn for a buffer of structs")
    random = np.random.default_rng(0)

    def draw(arrays, flags):
        pairs = zip(arrays, flags, strict=True)
        return [random.uniform(-1, 1, array.shape).astype(array.dtype) if flag else None for array, flag in pairs]

    wanted = call.binding.wanted_leaves(None)
    u, v = draw(call.inputs, wanted), draw(call.inputs, wanted)
    cotangent = draw(call.primal(call.primal_program()), [leaf.is_differentiable for leaf in call.binding.outputs])
    expected, scale = inner_product(cotangent, vary_tangents(call, u, v))
    for first, second in (u, v), (v, u):
        found, size = inner_product(first, vary_gradients(call, wanted, cotangent, second))
        assert found == pytest.approx(expected, abs=1e-4 * (scale + size) + 1e-6)


@pytest.mark.parametrize("path", SMOOTH)
def test_cases(path):
    function = ombre.load(path.with_suffix(".slang"), "interpreter")[CASES[path]["function"]]
    check(function, *map(to_arrays, CASES[path]["args"]))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(0, 800, 101))
def test_random_programs(seed):
    program = generate(seed, without=("rules", "cuts", "halves", "state"))
    module, count = ombre.compile(program.text(), device="interpreter"), 2 * (program.group_size or 10)
    arguments = oracle.draw_arguments(np.random.default_rng(seed), count)
    if not program.group_size:
        return check(module.f, *map(arguments.get, subjects.NAMES))
    kernel, buffers = module.entry_point("kernel"), subjects.fresh_buffers(arguments)
    named = {name: buffers[name] for name in kernel.parameters}
    outputs = {name: named.pop(name) for name in ("y", "state", "sums") if name in named}
    check(kernel, groups=2, outputs=outputs, **named)


@pytest.mark.slow
def test_a_case_whose_tape_does_not_vary_shares_it_with_one_whose_tape_does():
    loops = ["x = x * x", "y = y * y"] * 9
    cases = "".join(f"case {at}: for (int i = 0; i < n; i++) {loop}; break;\n" for at, loop in enumerate(loops))
    text = f"""
        [Differentiable] float f(float x, float y, int n, int k) {{ switch (k) {{ {cases} }} return x * y; }}
        [Differentiable] float slopes(float x, float y, int n, int k)
        {{
            var p = diffPair(x), q = diffPair(y);
            bwd_diff(f)(p, q, n, k, 1.0);
            return p.d + q.d;
        }}"""
    random = np.random.default_rng(0)
    x, y = random.uniform(0.8, 1.1, (2, 200)).astype(np.float32)
    n, k = random.integers(0, 4, 200, np.int32), random.integers(0, len(loops), 200, np.int32)

    _, found = ombre.jvp(ombre.compile(text, device="cpu").slopes, (x, y, n, k), (np.ones_like(x), None, None, None))

    a, b = np.where(k % 2 == 0, 2**n, 1), np.where(k % 2 == 0, 1, 2**n)  # f is x^a y^b
    expected = a * (a - 1) * x ** (a - 2) * y**b + a * b * x ** (a - 1) * y ** (b - 1)
    np.testing.assert_allclose(found, expected, rtol=1e-4)
