"""What a result does not use cannot make its derivative a NaN, and what it does use still can."""

import numpy as np
import pytest
from gpu_tools import CUDA, use_device

import ombre

INF, NAN = np.inf, np.nan

HELPERS = """
[ForwardDerivative(logForward)] real forwardLog(real x) { return log(x); }
[noinline] real times(real a, real b) { return a * b; }
DifferentialPair<real> logForward(DifferentialPair<real> x) { return diffPair(log(x.p), times(x.d, 1 / x.p)); }

[ForwardDerivative(rootForward)] [BackwardDerivative(rootBackward)] real root(real x) { return sqrt(x); }
DifferentialPair<real> rootForward(DifferentialPair<real> x) { return diffPair(sqrt(x.p), x.d / (2 * sqrt(x.p))); }
void rootBackward(inout DifferentialPair<real> x, real d) { x = diffPair(x.p, fma(d, rsqrt(4 * x.p), 0)); }

[Differentiable] [noinline] vector<real, 2> ratios(real a, real b) { return vector<real, 2>(a / b, b / a); }
[Differentiable] real first(bool isChosen, real a, real b) { return select(isChosen, a, b); }
"""

#: A body in x, y and z; the point; and the gradient of what the result uses there.
UNUSED = {
    "select": ("return first(x > 0, log(x) * y, 3 * x + z);", (-1, 2, 1), (3, 0, 1)),
    "min": ("return min(1 / x, y * z);", (0, 2, 3), (0, 3, 2)),
    "max of a NaN": ("return max(x / y, z * z);", (0, 0, 3), (0, 0, 6)),
    "clamp": ("return clamp(y / x, -z, z);", (0, 1, 2), (0, 0, 1)),
    "clamp to a NaN": ("return clamp(x, log(y), z);", (1, -1, 2), (1, 0, 0)),
    "smoothstep": ("return smoothstep(0, y, 1 / x) + z;", (0, 1, 2), (0, 0, 1)),
    "held at a pole": ("return acos(min(x, 1)) + x;", (1.5, 0, 0), (1, 0, 0)),
    "later branch": ("real r = y / x; if (x == 0) r = 2 * y; return r;", (0, 1, 0), (0, 2, 0)),
    "component": ("return (vector<real, 2>(y, z) / vector<real, 2>(x, 2)).y;", (0, 1, 1), (0, 0, 0.5)),
    "call": ("return ratios(x, y).x;", (0, 2, 0), (0.5, 0, 0)),
    "element": ("real a[3] = {log(x), y * y, 1 / x}; return a[int(z)];", (0, 3, 1), (0, 6, 0)),
    "loop": (
        "real best = 9; for (int i = 0; i < int(z); i++) best = min(best, y / (x * i)); return best;",
        (1, 2, 3),
        (-1, 0.5, 0),
    ),
    "bad argument": ("return first(isfinite(x), x * y, y * z);", (NAN, 2, 3), (0, 3, 2)),
    "infinite argument": ("return min(x * y, z);", (INF, 2, 3), (0, 0, 1)),
    "zero weight": ("return step(5, z) * acos(x) + y;", (1, 2, 3), (0, 1, 0)),
    "lerp to its start": ("return lerp(y, acos(x), step(5, z));", (1, 2, 3), (0, 1, 0)),
    "lerp to its end": ("return lerp(acos(x), y, step(0, z));", (1, 2, 3), (0, 1, 0)),
    "sigmoid": ("return 1 / (1 + exp(-x)) + y;", (-1000, 0, 0), (0, 1, 0)),
    "silu": ("return x / (1 + exp(-x * y)) + z;", (-1000, 1, 0), (0, 0, 1)),
    "infinities that cancel": ("return 1 / (exp(x) + exp(2000 - x)) + y;", (1000, 0, 0), (0, 1, 0)),
    "bump": ("return exp(-y / (x * x)) + z;", (0, 1, 0), (0, 0, 1)),
    "tanh": ("return tanh(exp(x)) * y;", (1000, 2, 0), (0, 1, 0)),
    "atan": ("return atan(exp(x)) + atan2(y, exp(x)) + z;", (1000, 2, 0), (0, 0, 1)),
    "power of an infinity": ("return pow(exp(x), y) + z;", (1000, -1, 0), (0, 0, 1)),
    "infinite exponent": ("return pow(y, exp(x)) + z;", (1000, 0.5, 0), (0, 0, 1)),
    "log-sum-exp": ("real a = log(x), m = max(a, y); return m + log(exp(a - m) + exp(y - m));", (0, 1, 0), (0, 1, 0)),
    "forward rule": ("return max(forwardLog(x), y) + atan(forwardLog(max(z, 0)));", (0, 1, -1), (0, 1, 0)),
    "both rules": ("return max(root(x), y) + root(max(z, 0));", (0, 1, -1), (0, 1, 0)),
}

#: Here the result does use the infinite slope, or the NaN.
USED = {
    "pole": ("return acos(x) + y;", (1, 0, 0), (-INF, 1, 0)),
    "overflow": ("return exp(x) + y;", (1000, 0, 0), (INF, 1, 0)),
    "bad factor": ("return x * y + z;", (2, NAN, 0), (NAN, 2, 1)),
    "zero over zero": ("return x / y + z;", (0, 0, 0), (INF, NAN, 1)),
    "pole of a rule": ("return root(x) + y;", (0, 0, 0), (INF, 1, 0)),
}

SOURCE_MODES = """
real3 forward(int which, real3 v)
{
    real3 slopes;
    for (int axis = 0; axis < 3; axis++) slopes[axis] = fwd_diff(f)(which, diffPair(v, real3(int3(0, 1, 2) == axis))).d;
    return slopes;
}
real3 backward(int which, real3 v) { var pair = diffPair(v); bwd_diff(f)(which, pair, 1); return pair.d; }
"""


@pytest.fixture(
    params=["interpreter", *(pytest.param(way, marks=pytest.mark.slow) for way in ("cpu", "vulkan", "hlsl")), CUDA]
)
def device(request, monkeypatch):
    return request.param if request.param in ("interpreter", "cpu") else use_device(request.param, monkeypatch)


def compile_cases(cases, device, real="float", more=""):
    """One function for all the cases, with its arguments."""
    bodies = "\n".join(f"case {number}: {{ {body} }}" for number, (body, _, _) in enumerate(cases.values()))
    module = ombre.compile(
        f"""typealias real = {real}; typealias real3 = {real}3; {HELPERS}
        [Differentiable] real f(int which, real3 v)
        {{
            real x = v.x, y = v.y, z = v.z;
            switch (which) {{ {bodies} }}
            return 0;
        }} {more}""",
        device,
    )
    dtype = {"half": np.float16, "float": np.float32, "double": np.float64}[real]
    return module, np.arange(len(cases), dtype=np.int32), np.array([point for _, point, _ in cases.values()], dtype)


def assert_gradients(found, cases):
    wanted = [gradient for _, _, gradient in cases.values()]
    is_right = np.isclose(found, wanted, rtol=1e-3, atol=1e-6, equal_nan=True).all(axis=1)
    assert {name: row.tolist() for name, row, right in zip(cases, found, is_right, strict=True) if not right} == {}


def check_both_modes(cases, device, real="float"):
    module, which, points = compile_cases(cases, device, real)
    assert_gradients(ombre.vjp(module.f, which, points)[1](1.0)[1], cases)
    axes = np.broadcast_to(np.eye(3, dtype=points.dtype)[:, None], (3, *points.shape))
    assert_gradients(ombre.jvp(module.f, (which, np.broadcast_to(points, axes.shape)), (None, axes))[1].T, cases)


def test_only_what_is_used_spoils_a_derivative(device):
    check_both_modes(UNUSED | USED, device)


@pytest.mark.parametrize("real", ["half", "double"])
def test_other_widths(real):
    check_both_modes(UNUSED | USED, "interpreter", real)


@pytest.mark.parametrize("real", ["half", "double"])
@pytest.mark.parametrize("device", ["cpu", "vulkan", "cuda"], indirect=True)
@pytest.mark.slow
def test_other_widths_on_each_device(device, real):
    check_both_modes({name: UNUSED[name] for name in ("later branch", "sigmoid")}, device, real)


def test_derivatives_in_the_source():
    module, which, points = compile_cases(UNUSED | USED, "interpreter", more=SOURCE_MODES)
    assert_gradients(module.forward(which, points), UNUSED | USED)
    assert_gradients(module.backward(which, points), UNUSED | USED)


def test_second_derivatives():
    smooth = {name: case for name, case in UNUSED.items() if "rule" not in name}
    slope = "[Differentiable] real slope(int which, real3 v) { return fwd_diff(f)(which, diffPair(v, real3(1))).d; }"
    module, which, points = compile_cases(smooth, "interpreter", more=slope)
    # The sums of the rows of each Hessian.
    rows = {"min": (0, 1, 1), "max of a NaN": (0, 0, 2), "call": (-0.25, -0.25, 0), "element": (0, 2, 0)}
    rows |= {"loop": (1.5, -0.5, 0), "bad argument": (0, 1, 1)}
    wanted = {name: (body, point, rows.get(name, (0, 0, 0))) for name, (body, point, _) in smooth.items()}
    del wanted["log-sum-exp"]  # the zero of exp(log(x)) at 0 hides the curvature
    kept = [list(smooth).index(name) for name in wanted]
    assert_gradients(ombre.vjp(module.slope, which, points)[1](1.0)[1][kept], wanted)


def test_a_zero_from_the_host_is_strong():
    f = ombre.compile("[Differentiable] float2 f(float2 v) { return log(v) * v.yx; }", "interpreter").f
    np.testing.assert_allclose(ombre.vjp(f, [0.0, 1.0])[1]([0.0, 1.0])[0], [0, 0])
    g = ombre.compile("[Differentiable] float g(float2 v) { return acos(v.x) + v.y; }", "interpreter").g
    assert ombre.jvp(g, ([1.0, 2.0],), ([0.0, 3.0],))[1] == 3


def test_a_sigmoid_is_right_all_the_way_out():
    """Its exponential's tangent overflows a little before the exponential does."""
    f = ombre.compile("[Differentiable] float f(float x) { return 1 / (1 + exp(-10 * x)); }", "interpreter").f
    x = np.linspace(-12, 12, 481, dtype=np.float32)
    wanted = 2.5 / np.cosh(5 * np.float64(x)) ** 2
    np.testing.assert_allclose(ombre.vjp(f, x)[1](1.0)[0], wanted, rtol=1e-4, atol=1e-18)
    np.testing.assert_allclose(ombre.jvp(f, (x,), (np.ones_like(x),))[1], wanted, rtol=1e-4, atol=1e-18)


def test_the_slope_of_a_reciprocal_may_be_too_small_for_its_type():
    f = ombre.compile("[Differentiable] float f(float x) { return log(1 / (1 + exp(-x))); }", "interpreter").f
    assert ombre.vjp(f, -70.0)[1](1.0)[0] == pytest.approx(1) == ombre.jvp(f, (-70.0,), (1.0,))[1]


def test_a_rule_that_is_called_by_name_keeps_its_own_meaning():
    call = "real byName(real d) { return logForward(diffPair(0.0, d)).d + fwd_diff(forwardLog)(diffPair(0.0, d)).d; }"
    assert np.isnan(compile_cases(USED, "interpreter", more=call)[0].byName(0.0))


def test_gradcheck_accepts_an_unused_infinity():
    assert ombre.gradcheck(compile_cases(UNUSED, "interpreter")[0].f, 0, [-1.0, 2.0, 1.0])


def test_lanes_that_lose_in_a_wave(device):
    kernel = ombre.compile(
        """[numthreads(4, 1, 1)] void main(uint i : SV_DispatchThreadID, uniform StructuredBuffer<float> x,
                                            uniform RWStructuredBuffer<float> y)
        {
            y[i] = WaveActiveMin(1 / x[i]) + WaveReadLaneAt(log(x[i]), 1);
        }""",
        device,
    ).entry_point("main")
    _, pullback = ombre.vjp(kernel, groups=1, outputs={"y": 4}, x=np.float32([0, 1, 2, 0]))
    np.testing.assert_allclose(pullback(np.ones(4, np.float32))[0], [0, 4, -1, 0], rtol=1e-5)


class TestSecondRunOnTheCpu:
    """The CPU tries plain products first, and runs again with guards if it sees a NaN."""

    pytestmark = pytest.mark.slow

    def test_the_guarded_build_waits_for_a_nan(self, builds, tmp_path, monkeypatch):
        monkeypatch.setenv("OMBRE_CACHE_DIR", str(tmp_path / "cache"))
        f = ombre.compile("[Differentiable] float f(float x) { return min(1 / x, 2 * x + 1); }", "cpu").f
        assert ombre.jvp(f, (2.0,), (1.0,))[1] == -0.25
        before = builds()
        assert ombre.jvp(f, (0.0,), (1.0,))[1] == 2 and builds() == before  # the NaN is not chosen
        assert np.isnan(ombre.jvp(f, (2.0,), (NAN,))[1]) and builds() == before + 1
        assert all(ombre.jvp(f, (2.0,), (1.0,))[1] == -0.25 for _ in range(40)) and builds() == before + 1

    @pytest.mark.parametrize("length", [8, 1 << 17])
    def test_sums_count_each_term_once(self, length):
        f = ombre.compile(
            """[Differentiable] float f(uint i, StructuredBuffer<float> table, float scale, float a[20])
            {
                float sum = 0;
                for (int k = 0; k < 20; k++) sum += min(a[k] / table[i], 4);
                return min(scale / table[i], 5) + sum * 0.05;
            }""",
            "cpu",
        ).f
        index = np.arange(1 << 17, dtype=np.uint32) % 8
        table = np.ones(length, np.float32)
        table[7] = 0
        _, by_table, by_scale, by_a = ombre.vjp(f, index, table, 2.0, np.ones((len(index), 20), np.float32))[1](1.0)
        np.testing.assert_allclose(by_table[:8], [-3 * 2**14] * 7 + [0], rtol=1e-4)
        assert by_scale == 7 * 2**14 and not by_table[8:].any()
        np.testing.assert_allclose(by_a, np.outer(index != 7, [0.05] * 20))

    def test_effects_happen_once(self, capfd):
        kernel = ombre.compile(
            """[Differentiable] float f(float x) { return min(1 / x, x + 1); }
            [numthreads(4, 1, 1)] void main(uint i : SV_DispatchThreadID, uniform RWStructuredBuffer<float> x,
                                            uniform RWStructuredBuffer<int> count)
            {
                var pair = diffPair(x[i]);
                bwd_diff(f)(pair, 1);
                x[i] = x[i] * 2 - pair.d;
                InterlockedAdd(count[0], 1);
                if (i == 0) printf("ran\\n");
            }""",
            "cpu",
        ).entry_point("main")
        x, count = np.float32([2, 0, 4, 1]), np.zeros(1, np.int32)
        kernel.dispatch(groups=1, x=x, count=count)
        assert (x.tolist(), count[0], capfd.readouterr().out) == ([4.25, -1, 8.0625, 3], 4, "ran\n")

    def test_a_nan_that_would_be_lost_is_guarded_from_the_start(self):
        module = ombre.compile(
            """[Differentiable] float f(float x) { return min(1 / x, 3 * x + 1); }
            [noinline] float slope(float x) { var pair = diffPair(x); bwd_diff(f)(pair, 1); return pair.d; }
            groupshared float shared[1];
            [numthreads(1, 1, 1)] void main(uniform float x, uniform RWStructuredBuffer<float> y)
            {
                shared[0] = slope(x);
                GroupMemoryBarrierWithGroupSync();
                y[0] = max(shared[0], 1);
                y[1] = int(slope(2 * x));
            }""",
            "cpu",
        )
        y = np.zeros(2, np.float32)
        module.entry_point("main").dispatch(groups=1, x=0.0, y=y)
        assert y.tolist() == [3, 3]
