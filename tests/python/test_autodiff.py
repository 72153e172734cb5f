"""Derivatives in the places where they tend to go wrong, against float64 NumPy."""

import numpy as np
import pytest

import ombre

DEVICES = ["interpreter", "cpu"]


def differences(function, args, index, cotangent):
    """The gradient of <cotangent, function> in argument `index`, by central differences."""
    args = [np.array(arg, np.float64) if np.asarray(arg).dtype.kind == "f" else arg for arg in args]
    gradient = np.zeros_like(args[index])
    for at in np.ndindex(gradient.shape):
        middle = args[index][at]
        values = []
        for step in (1e-6, -1e-6):
            args[index][at] = middle + step
            values.append(np.sum(np.asarray(function(*args)) * cotangent))
        args[index][at] = middle
        gradient[at] = (values[0] - values[1]) / 2e-6
    return gradient


def check(source, reference, *args, device="interpreter"):
    function = ombre.compile(source, device=device).f
    args = [np.asarray(arg, np.float32) if np.asarray(arg).dtype.kind == "f" else arg for arg in args]
    value, pullback = ombre.vjp(function, *args)
    np.testing.assert_allclose(value, reference(*args), rtol=1e-4, atol=1e-6)

    rng = np.random.default_rng(0)
    cotangent = rng.uniform(0.5, 1.5, np.shape(value)).astype(np.float32)
    for index, gradient in enumerate(pullback(cotangent)):
        if np.asarray(args[index]).dtype.kind != "f":
            assert gradient is None
            continue
        expected = differences(reference, args, index, cotangent)
        np.testing.assert_allclose(gradient, expected, rtol=1e-3, atol=1e-5)
        tangents = [None] * len(args)
        tangents[index] = rng.uniform(0.5, 1.5, expected.shape).astype(np.float32)
        _, tangent = ombre.jvp(function, args, tangents)
        np.testing.assert_allclose(
            np.sum(tangent * cotangent), np.sum(expected * tangents[index]), rtol=1e-3, atol=1e-4
        )


def gradients(source, *args, **keywords):
    value, pullback = ombre.vjp(ombre.compile(source, device="interpreter").f, *args, **keywords)
    return pullback(np.ones_like(value))


@pytest.mark.slow
@pytest.mark.parametrize("device", DEVICES)
def test_short_loops_with_no_bound_inside_a_loop_that_updates_a_large_array(device):
    source = """
    [Differentiable]
    float f(float x, float y, int rounds)
    {
        float cells[200];
        for (int i = 0; i < 200; i++) cells[i] = x + 0.001 * i;
        for (int i = 0; i < rounds; i++)
            for (int j = i; j % 4 != 3; j++)
                cells[j] = sin(cells[j] * cells[i]) + y * cells[j + 1];
        return cells[1] * cells[6] + cells[9];
    }"""

    def reference(x, y, rounds):
        cells = x + 0.001 * np.arange(200)
        for i in range(rounds):
            for j in range(i, i + 3 - i % 4):
                cells[j] = np.sin(cells[j] * cells[i]) + y * cells[j + 1]
        return cells[1] * cells[6] + cells[9]

    check(source, reference, 0.7, 0.4, 11, device=device)


@pytest.mark.parametrize("device", DEVICES)
def test_a_loop_that_draws_from_a_static_generator_is_not_replayed(device):
    source = """
    static uint seed = 1;
    float draw() { seed = (seed * 75 + 74) % 65537; return float(seed) / 65537.0; }

    [Differentiable]
    float f(float x)
    {
        float sum = 0;
        while (sum < 3) { float u = draw(); sum += sin(x * u) * u; }
        return sum;
    }"""

    def reference(x):
        seed, total = 1, 0.0
        while total < 3:
            seed = (seed * 75 + 74) % 65537
            total += np.sin(x * seed / 65537) * seed / 65537
        return total

    check(source, reference, 0.9, device=device)


def test_a_buffer_is_followed_through_structs_plain_functions_and_statics():
    source = """
    struct Table { StructuredBuffer<float> values; int start; }
    struct Pair { float a; float b; }
    static float kept;
    Pair fetch(Table table) { return { table.values[table.start], table.values[table.start + 1] }; }
    float product(Table table) { Pair pair = fetch(table); kept = pair.a; return pair.a * pair.b; }

    [Differentiable]
    float f(StructuredBuffer<float> first, StructuredBuffer<float> second, int which)
    {
        Table table = { first, 1 };
        if (which == 1) table.values = second;
        float result = product(table);
        return result + kept * kept;
    }"""

    def reference(first, second, which):
        values = (first, second)[which]
        return values[1] * values[2] + values[1] ** 2

    for which in (0, 1):
        check(source, reference, [1.0, 2.0, 3.0], [4.0, 5.0, 6.0], which)


def test_an_unused_result_with_an_infinite_slope_gives_no_nan():
    source = """
    [Differentiable] [noinline]
    void both(float x, out float square, out float logarithm) { square = x * x + x; logarithm = log(x); }

    [Differentiable]
    float f(float x) { float square, unused; both(x, square, unused); return square; }"""
    assert gradients(source, 0.0) == (1.0,)


def test_a_loop_that_never_runs_contributes_nothing():
    source = """
    [Differentiable]
    float f(float x, int n) { float sum = x; for (int i = 0; i < n; i++) sum += log(x) * i; return sum; }"""
    assert gradients(source, 0.0, 0) == (1.0, None)


def test_reverse_mode_transposes_a_forward_rule_that_calls_the_library():
    source = """
    [ForwardDerivative(projectForward)]
    float project(float3 v, float3 axis) { return 0; }

    DifferentialPair<float> projectForward(DifferentialPair<float3> v, DifferentialPair<float3> axis)
    {
        return diffPair(project(v.p, axis.p), dot(v.d, axis.p) + 2 * dot(cross(v.p, axis.d), float3(1, 0, 0)));
    }

    [Differentiable]
    float f(float3 v, float3 axis) { return project(v, axis); }"""
    d_v, d_axis = gradients(source, [1.0, 2.0, 3.0], [4.0, 5.0, 6.0])
    np.testing.assert_array_equal(d_v, [4, 5, 6])
    np.testing.assert_array_equal(d_axis, [0, -6, 4])


RULE_WITH_EFFECT = """
RWStructuredBuffer<float> counts;

[BackwardDerivative(noteBackward)]
void note(int slot) { counts[0] += 1; }
void noteBackward(int slot) { counts[slot] += 1; }
void noteInPlainCode() { note(2); }

[Differentiable]
float f(float x)
{
    for (int i = 0; i < 3; i++) { note(1); x = sin(x); }
    no_diff noteInPlainCode();
    return x;
}

[numthreads(1, 1, 1)]
void computeMain() { var x = diffPair(0.5); bwd_diff(f)(x, 1.0); counts[3] = x.d; }
"""


@pytest.mark.parametrize("device", DEVICES)
def test_effects_run_once_and_backward_rules_run_only_in_differentiated_code(device):
    counts = np.zeros(4, np.float32)
    ombre.compile(RULE_WITH_EFFECT, device=device).entry_point("computeMain").dispatch(groups=(1, 1, 1), counts=counts)
    slope = np.cos(0.5) * np.cos(np.sin(0.5)) * np.cos(np.sin(np.sin(0.5)))
    np.testing.assert_allclose(counts, [4, 3, 0, slope], rtol=1e-5)


def test_forward_mode_over_reverse_mode_through_a_loop_with_no_bound():
    source = """
    [Differentiable]
    float energy(float2 p) { float e = 1; while (e < 50) e = e * p.x + p.y * p.y; return e; }

    [Differentiable]
    float2 f(float2 p) { var pair = diffPair(p); bwd_diff(energy)(pair, 1.0); return pair.d; }"""

    def gradient(p):
        e, d = 1.0, np.zeros(2)
        while e < 50:
            e, d = e * p[0] + p[1] ** 2, d * p[0] + [e, 2 * p[1]]
        return d

    p, direction = np.array([1.5, 0.75]), np.array([1.0, -2.0])
    _, product = ombre.jvp(ombre.compile(source, device="interpreter").f, [p], [direction])
    expected = (gradient(p + 1e-6 * direction) - gradient(p - 1e-6 * direction)) / 2e-6
    np.testing.assert_allclose(product, expected, rtol=1e-4)


LOST_GRADIENTS = {
    "custom derivative": """
        [BackwardDerivative(scaleBackward)]
        float scale(StructuredBuffer<float> table, float x) { return table[0] * x; }
        void scaleBackward(StructuredBuffer<float> table, inout DifferentialPair<float> x, float d) {}
        [Differentiable]
        float f(StructuredBuffer<float> table, float x)
        {
            return scale(table, x); // here
        }""",
}


@pytest.mark.parametrize("cause", LOST_GRADIENTS)
def test_a_path_that_would_lose_a_buffers_gradient_is_an_error_at_its_line(cause):
    source = LOST_GRADIENTS[cause]
    with pytest.raises(ombre.CompileError, match=cause) as raised:
        gradients(source, np.ones(1, np.float32), 2.0)
    assert "// here" in source.split("\n")[raised.value.diagnostics[0].line - 1]


def test_code_size_is_not_exponential_in_call_depth():
    levels = [f"[Differentiable] float g{n}(float x) {{ return g{n - 1}(g{n - 1}(x)) * x; }}" for n in range(1, 25)]
    source = "\n".join(["[Differentiable] float g0(float x) { return sin(x); }", *levels])
    assert len(ombre.compile(source).g24.emit("cuda", mode="backward")) < 500_000


SWEEPS = {
    "behind": ("for (int i = 1; i < 40; i++) a[i] = sin(a[i] * a[i - 1]);", [(i, i - 1) for i in range(1, 40)]),
    "ahead": ("for (int i = 0; i < 39; i++) a[i] = sin(a[i] * a[i + 1]);", [(i, i + 1) for i in range(39)]),
    "downwards": (
        "for (int i = 38; i >= 0; i--) a[i] = sin(a[i] * a[i + 1]);",
        [(i, i + 1) for i in range(38, -1, -1)],
    ),
    "mirrored": ("for (int i = 0; i < 40; i++) a[i] = sin(a[i] * a[39 - i]);", [(i, 39 - i) for i in range(40)]),
    "twice": (
        "for (int i = 0; i < 39; i++) { a[i + 1] = sin(a[i + 1] * a[i]); a[i] = sin(a[i] * a[i + 1]); }",
        [step for i in range(39) for step in ((i + 1, i), (i, i + 1))],
    ),
}


@pytest.mark.parametrize("sweep", SWEEPS)
def test_an_array_serves_as_a_tape_only_for_what_is_not_overwritten(sweep):
    loop, steps = SWEEPS[sweep]

    def reference(a):
        a = np.array(a, np.float64)
        for written, other in steps * 2:
            a[written] = np.sin(a[written] * a[other])
        return a

    source = f"[Differentiable] float[40] f(float a[40]) {{ [loop] {loop} [loop] {loop} return a; }}"
    check(source, reference, np.linspace(1.2, 1.8, 40))


def test_a_call_may_run_again_though_an_array_holds_its_result():
    def reference(row, a, b):
        row = np.array(row, np.float64)
        for i in range(80):
            row[i] = a + (b - a) * row[i] * row[0]
        return row[0] + row[79]

    source = """
    [Differentiable] [noinline] float blend(float a, float b, float t) { return a + (b - a) * t; }
    [Differentiable] float f(float row[80], float a, float b)
    {
        for (int i = 0; i < 80; i++) row[i] = blend(a, b, row[i] * row[0]);
        return row[0] + row[79];
    }"""
    check(source, reference, np.linspace(0.1, 0.9, 80), 0.3, 0.8)


def test_forward_mode_through_a_function_that_has_only_a_backward_rule_is_refused():
    source = """
    [BackwardDerivative(snapBackward)]
    float snap(float x) { return floor(x); }
    void snapBackward(inout DifferentialPair<float> x, float d) { x = diffPair(x.p, d); }
    [Differentiable] float f(float x) { return 2 * snap(x); }"""
    assert gradients(source, 1.5) == (2.0,)
    with pytest.raises(ombre.CompileError, match="no forward one"):
        ombre.jvp(ombre.compile(source, device="interpreter").f, [1.5], [1.0])


def test_a_backward_rule_may_not_write_a_buffer_that_the_forward_code_writes():
    source = """
    [BackwardDerivative(scaleBackward)]
    float scale(RWStructuredBuffer<int> counts, float x) { counts[0] += 1; return 2 * x; }
    void scaleBackward(RWStructuredBuffer<int> counts, inout DifferentialPair<float> x, float d) { counts[1] += 1; }
    [Differentiable] float f(RWStructuredBuffer<int> counts, float x) { return scale(counts, x); }"""
    with pytest.raises(ombre.CompileError, match="would be lost"):
        gradients(source, np.zeros(2, np.int32), 1.0)
