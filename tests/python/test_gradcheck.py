"""gradcheck passes right derivatives, and names the cause of wrong ones."""

import pickle
import re
import warnings

import numpy as np
import pytest

import ombre


def load(source):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ombre.compile(source)


def line_of(source, mark="// here"):
    return next(number for number, line in enumerate(source.splitlines(), 1) if mark in line)


def failure(source, *args, **kwargs):
    """Of the function `f`, whose cause is on the marked line."""
    with pytest.raises(ombre.GradientError) as caught:
        ombre.gradcheck(load(source).f, *args, **kwargs)
    assert (caught.value.file, caught.value.line) == ("<source>", line_of(source)), caught.value
    return caught.value


CUBE = "[BackwardDerivative(cubeBackward)] float cube(float x) { return x * x * x; }\n"
WRONG_CUBE = (
    CUBE + "void cubeBackward(inout DifferentialPair<float> x, float d) { x = diffPair(x.p, 2 * x.p * x.p * d); }"
)
RIGHT_CUBE = WRONG_CUBE.replace("2 *", "3 *")
ROOT_BITS = "float y = asfloat(0x5f3759df - (asint(x) >> 1)); for (int i = 0; i < 4; i++) y *= 1.5 - 0.5 * x * y * y;"

RULES = {
    "a wrong factor": (
        f"{WRONG_CUBE} // here\n[Differentiable] float f(float x) {{ return sin(x) + cube(2 * x); }}",
        [1.5],
        "cube",
        r"by x is wrong: reverse mode gives 36.07\d*, and central differences 54.07.*gives 18 .* be 27\n.* x = 3",
    ),
    "no cotangent": (
        """[BackwardDerivative(back)] float f(float x) { return x * x; }
        void back(inout DifferentialPair<float> x, float d) { x = diffPair(x.p, 2 * x.p); } // here""",
        [1.0],
        "f",
        "its backward derivative gives",
    ),
    "no tangent": (
        """[ForwardDerivative(fwd)] [BackwardDerivative(back)] float f(float x) { return x * x; }
        void back(inout DifferentialPair<float> x, float d) { x = diffPair(x.p, 2 * x.p * d); }
        DifferentialPair<float> fwd(DifferentialPair<float> x) { return diffPair(x.p * x.p, 2 * x.p); } // here""",
        [1.0],
        "f",
        "forward mode gives .* its forward derivative gives",
    ),
    "a wrong value": (
        """[ForwardDerivative(fwd)] float g(float x) { return x * x; }
        DifferentialPair<float> fwd(DifferentialPair<float> x) { return diffPair(x.p, 2 * x.p * x.d); } // here
        [Differentiable] float f(float x) { return sin(g(x)); }""",
        [3.0],
        "g",
        "gives 3 for the value of its result, which should be 9",
    ),
    "one component": (
        """[BackwardDerivative(back)] float3 scale(float3 v, float s) { return v * s; }
        void back(inout DifferentialPair<float3> v, inout DifferentialPair<float> s, float3 d) // here
        { v = diffPair(v.p, d.xyy * s.p); s = diffPair(s.p, dot(d, v.p)); }
        [Differentiable] float3 f(float3 v) { return scale(v, 2); }""",
        [[1, 2, 3]],
        "scale",
        r"by v\[2\] is wrong: reverse mode gives 0, and central differences 2;.*output is result\[2\]",
    ),
    "one element of many": (
        """[BackwardDerivative(back)] float g(float x) { return x < 0 ? 0.1 * x : x; }
        void back(inout DifferentialPair<float> x, float d) { x = diffPair(x.p, x.p < 0 ? 0 : d); } // here
        [Differentiable] float f(float x) { return g(x); }""",
        [np.where(np.arange(500) == 321, -2.0, 1.0)],
        "g",
        r"by x\[321\] is wrong: reverse mode gives 0, and central differences 0.1;.*element \[321\]",
    ),
    "inside a rule that is right": (
        f"""{WRONG_CUBE} // here
        [Differentiable] float body(float x) {{ return 2 * cube(x); }}
        [BackwardDerivative(back)] float outer(float x) {{ return body(x); }}
        void back(inout DifferentialPair<float> x, float d) {{ bwd_diff(body)(x, d); }}
        [Differentiable] float f(float x) {{ return outer(x); }}""",
        [1.0],
        "cube",
        "called from <source>:3:.*, in body\n.*in outer\n.*in f\n",
    ),
    "beside a wrong rule that is never used": (
        f"""{WRONG_CUBE}
        [BackwardDerivative(back)] float outer(float x) {{ return cube(x); }}
        void back(inout DifferentialPair<float> x, float d) {{ x = diffPair(x.p, 3 * x.p * x.p * d); }}
        [ForwardDerivative(fwd)] float g(float x) {{ return exp(x); }}
        DifferentialPair<float> fwd(DifferentialPair<float> x) {{ return diffPair(exp(x.p), x.d); }} // here
        [Differentiable] float f(float x) {{ return outer(x) + g(x); }}""",
        [1.0],
        "g",
        "should be 2.718",
    ),
    "an inout struct": (
        """struct Ray : IDifferentiable { float t; float gain; }
        [ForwardDerivative(stepForward)] void advance(inout Ray r) { r.t *= r.gain; }
        void stepForward(inout DifferentialPair<Ray> r) // here
        { r = diffPair(Ray(r.p.t * r.p.gain, r.p.gain), Ray(r.d.t * r.p.gain, r.d.gain)); }
        [Differentiable] float f(Ray r) { for (int i = 0; i < 3; i++) advance(r); return r.t; }""",
        [{"t": 2.0, "gain": 3.0}],
        "advance",
        r"by r.gain is wrong.*gain = 3",
    ),
    "a substitute": (
        """[PrimalSubstitute(cheap)] float g(float x) { return sin(x); }
        [Differentiable] float cheap(float x) { return x; } // here
        [Differentiable] float f(float x) { return g(x); }""",
        [1.0],
        "g",
        "the primal substitute of 'g'",
    ),
    "the rule of a library function": (
        """[ForwardDerivativeOf(sin)] DifferentialPair<float> fwd(DifferentialPair<float> x) // here
        { return diffPair(sin(x.p), sin(x.p) * x.d); }
        [Differentiable] float f(float x) { return sin(x); }""",
        [1.0],
        "sin",
        "the custom derivative of 'sin'",
    ),
    "a function that writes memory": (
        """[BackwardDerivative(back)] float g(float x, RWStructuredBuffer<int> calls) { calls[0] += 1; return x * x; }
        void back(inout DifferentialPair<float> x, RWStructuredBuffer<int> calls, float d) // here
        { x = diffPair(x.p, x.p * d); }
        [Differentiable] float f(float x, RWStructuredBuffer<int> calls) { return g(x, calls); }""",
        [1.0, np.zeros(1, np.int32)],
        "g",
        "the likely cause is the custom derivative of 'g'",
    ),
    "a generic": (
        """[BackwardDerivative(back)] float total<let N : int>(float v[N]) { return v[0] + v[N - 1]; }
        void back<let N : int>(inout DifferentialPair<float[N]> v, float d) // here
        { float[N] g = {}; g[0] = d; g[N - 2] = d; v = diffPair(v.p, g); }
        [Differentiable] float f(float v[4]) { return total(v); }""",
        [[1, 2, 3, 4]],
        "total",
        r"gives 1 for the slope of its result in v\[2\], which should be 0",
    ),
    "behind a kink": (
        f"{WRONG_CUBE} // here\n[Differentiable] float f(float x) {{ return cube(saturate(x)) + cube(x - 1); }}",
        [1.0],
        "cube",
        "the custom derivative of 'cube'",
    ),
    "under a large value": (
        f"{WRONG_CUBE} // here\n[Differentiable] float f(float x) {{ return 1e7 + cube(x); }}",
        [0.5],
        "cube",
        "the custom derivative of 'cube'",
    ),
}


@pytest.mark.parametrize("name", RULES)
def test_a_wrong_rule_is_named(name):
    source, args, function, message = RULES[name]
    error = failure(source, *args)
    assert (error.kind, error.function) == ("custom derivative", function)
    assert re.search(message, str(error), re.DOTALL), error


@pytest.mark.parametrize(
    "declarations, statement, reason",
    [
        ("", "y = detach(y);", "'detach'"),
        ("float plain(float v) { return v; }", "y = no_diff plain(y);", "'no_diff'"),
    ],
)
def test_a_dropped_derivative_is_named_among_harmless_ones(declarations, statement, reason):
    source = f"""{declarations}
        [Differentiable] float inner(float y) {{
            {statement} // here
            return y; }}
        [Differentiable] float2 f(float2 v) {{
            float2 e = exp(v - detach(max(v.x, v.y)));
            return e / (e.x + e.y) + float2(0, 0.01 * inner(v.y)); }}"""
    error = failure(source, [0.3, 0.7])
    assert (error.kind, error.function) == ("dropped", "inner") and reason in str(error)


@pytest.mark.parametrize(
    "g",
    [
        "[Differentiable] float g(no_diff float2 v) { return v.y; }",
        "[TreatAsDifferentiable] float g(float2 v) { return v.y; }",
    ],
)
def test_a_declaration_that_drops_a_derivative_is_named(g):
    error = failure(f"{g} // here\n[Differentiable] float f(float2 x) {{ return g(x); }}", [1.0, 2.0])
    assert (error.kind, error.function) == ("dropped", "g")


@pytest.mark.parametrize(
    "expression, x, kind",
    [
        ("saturate(x)", 1.0, "kink"),
        ("x > 2 ? x * x : 2 * x", 2.0, "kink"),
        ("sqrt(x)", 0.0, "kink"),
        ("floor(x) * x", 3.0, "jump"),
        ("x < 1 ? 0 : x", 1.0, "jump"),
        ("x + int(x)", 2.0, "jump"),
        ("fmod(x, 2)", 4.0, "jump"),
        ("step(0, x)", 0.0, "jump"),
        ("log(x)", 0.0, "non-finite"),
        ("sqrt(max(x, 0))", 0.0, "kink"),
        ("acos(x)", 1.0, "non-finite"),
    ],
)
def test_a_kink_or_a_jump_is_told_from_a_fault(expression, x, kind):
    source = f"""{RIGHT_CUBE}
        [Differentiable] float inner(float x) {{ return {expression}; }} // here
        [Differentiable] float f(float x) {{ return max(x, -5) + inner(x) + cube(x) + 0 * detach(x); }}"""
    error = failure(source, x)
    assert (error.kind, error.function) == (kind, "inner")
    assert ("not a fault" in str(error)) == (kind != "non-finite")


@pytest.mark.parametrize(
    "body, x",
    [
        ("return abs(x) + max(x, 0);", 0.0),
        ("return saturate(x);", 1 - 1e-6),
        ("return floor(x) * x;", 3 + 1e-6),
        ("return log(x) + 1 / x;", 1e-9),
        ("return sin(1e5 * x);", 0.3),
        ("return sin(x);", 12345.0),
        ("return 1e8 + x;", 1.0),
        ("return cube(x);", np.linspace(-2, 2, 101)),
        ("return root(x);", 2.0),
        ("return x * detach(x > 0 ? 2.0 : 3.0);", 1.0),
        ("return (x * x - 16) * (x * x - 16);", 4.0),
        ("return smoothstep(0, 1, x);", [0.0, 1.0]),
        ("return 1e9 * x * abs(x);", 0.0),
        ("return pow(max(x, 0), 1.5);", 0.0),
        ("return 1 / x;", [1e-10, 1e-20, 1.0, 1e20]),
        ("return sin(x);", 1e7),
        ("return (1 - cos(x)) / (x * x);", [1e-3, 1e-4]),
        ("return log(1 + x);", np.geomspace(1e-18, 1, 50)),
        ("return log(1 + exp(x));", np.linspace(-40, 40, 50)),
        ("return (x * x + 1e9) - 1e9;", 1.5),
        ("return min(x, 2) + exp(-x);", [1.0, np.inf]),
    ],
)
def test_right_derivatives_pass_in_hard_places(body, x):
    source = f"""{RIGHT_CUBE}
        [ForwardDerivative(fwd)] float root(float x) {{ {ROOT_BITS} return y; }}
        DifferentialPair<float> fwd(DifferentialPair<float> x)
        {{ return diffPair(root(x.p), -0.5 * pow(x.p, -1.5) * x.d); }}
        [Differentiable] float f(float x) {{ {body} }}"""
    assert ombre.gradcheck(load(source).f, x)


KERNEL = f"""{WRONG_CUBE} // here
    struct Light : IDifferentiable {{ int kind; float power; }}
    groupshared float tile[4];
    [numthreads(4, 1, 1)] void main(uint i : SV_DispatchThreadID, uint lane : SV_GroupIndex, uniform float gain,
                                    uniform StructuredBuffer<Light> lights, uniform RWStructuredBuffer<float> y)
    {{
        tile[lane] = lights[i].kind == 1 ? cube(lights[i].power) : lights[i].power;
        GroupMemoryBarrierWithGroupSync();
        y[i] = y[i] * y[i] + gain * tile[(lane + 1) % 4] * WaveActiveSum(tile[lane]);
    }}"""


def test_a_kernel_is_checked_and_its_arguments_stay():
    kernel, y = load(KERNEL).entry_point("main"), np.ones(8, np.float32)
    lights = {"kind": np.zeros(8, int), "power": np.arange(8.0)}
    assert ombre.gradcheck(kernel, groups=2, gain=0.5, lights=lights, y=y)
    assert ombre.gradcheck(kernel, {"gain": 0.5, "lights": lights}, groups=2, outputs={"y": 8})

    lights["kind"][6] = 1
    assert ombre.gradcheck(kernel, groups=2, gain=(0.5, 0.0), lights=lights, y=(y, np.ones_like(y)))
    with pytest.raises(ombre.GradientError, match=r"(?s)by lights.power\[6\] .*'cube'.*thread \(6, 0, 0\)") as caught:
        ombre.gradcheck(kernel, groups=2, gain=0.5, lights=lights, y=y)
    assert pickle.loads(pickle.dumps(caught.value)).line == line_of(KERNEL) and (y == 1).all()


def test_a_buffer_that_a_function_writes_is_an_output():
    source = f"""{WRONG_CUBE} // here
        [Differentiable] void f(float x, RWStructuredBuffer<float> y) {{ y[1] = cube(x); }}"""
    assert "the output is y[1]" in str(failure(source, 2.0, np.zeros(2, np.float32)))


def test_wrt_and_tolerance_narrow_the_check():
    f = load("[Differentiable] float f(float x, float y) { return x + y + 0.001 * detach(y); }").f
    assert ombre.gradcheck(f, 1.0, 2.0, wrt="x") and ombre.gradcheck(f, 1.0, 2.0, tolerance=0.01)
    with pytest.raises(ombre.GradientError, match="gives 1, and central differences 1.001"):
        ombre.gradcheck(f, 1.0, 2.0)


def with_rule(rule, body="x * x", rest="[Differentiable] float f(float x) { return g(x); }"):
    """`g` has only a backward rule, which gives `rule` for the cotangent `d`."""
    return f"""[BackwardDerivative(back)] float g(float x) {{ return {body}; }}
        void back(inout DifferentialPair<float> p, float d) {{ float x = p.p; p = diffPair(x, {rule}); }} // here
        {rest}"""


def returning(expression, type="float"):
    return f"[Differentiable] {type} f(float x) {{ return {expression}; }}"


SRGB = "x <= 0.04045 ? x / 12.92 : pow((x + 0.055) / 1.055, 2.4)"
SRGB_RULE = "(x <= 0.04045 ? 1 / 12.0 : 2.4 / 1.055 * pow((x + 0.055) / 1.055, 1.4)) * d"
WRONG_BELOW_ONE = "(x < 1 ? 2.1 : 2) * x * d"

HIDDEN = {
    "beside a large element": (with_rule("-2 * x * d", rest=returning("x < 0 ? 1e30 : g(x)")), [-1.0, 2.0]),
    "beside a steep output": (with_rule("3 * x * d", rest=returning("float2(g(x), 1e9 * x)", "float2")), 1.5),
    "under a large constant": (with_rule("3 * x * d", rest=returning("g(x) + 1e9")), 1.5),
    "a small slope among many": (with_rule("x > 0 ? d : 0", "max(x, 0.01 * x)"), np.r_[-1.0, np.full(32, 50.0)]),
    "the toe of a curve": (with_rule(SRGB_RULE, SRGB), np.linspace(0.01, 1, 100)),
    "the smallest of a thousand": (with_rule(WRONG_BELOW_ONE), np.arange(1001) + 0.5),
    "at a tiny input": (with_rule("0", "1 / x"), 1e-20),
    "where small steps round away": (with_rule("0", "log(1 + exp(x))"), -18.0),
    "the size of a cotangent": (with_rule("2 * x * abs(d)"), 1.5),
    "positive cotangents": (with_rule("d > 0 ? 2 * x * d : 0"), 1.5),
    "positive cotangents, negated": (with_rule("d > 0 ? 2 * x * d : 0", rest=returning("-g(x)")), 1.5),
    "clipped cotangents": (with_rule("2 * x * clamp(d, -2, 2)", rest=returning("10 * g(x)")), 1.5),
}


@pytest.mark.parametrize("name", HIDDEN)
def test_a_wrong_rule_is_not_hidden(name):
    error = failure(*HIDDEN[name])
    assert (error.kind, error.function) == ("custom derivative", "g")


def test_a_forward_rule_is_tried_with_both_signs():
    source = """[ForwardDerivative(fwd)] [BackwardDerivative(back)] float f(float x) { return 2 * x; }
        void back(inout DifferentialPair<float> x, float d) { x = diffPair(x.p, 2 * d); }
        DifferentialPair<float> fwd(DifferentialPair<float> x) { return diffPair(2 * x.p, 2 * abs(x.d)); } // here"""
    assert "a tangent of -0.75" in str(failure(source, 1.5))


def test_a_rule_that_clips_is_not_blamed_for_a_drop():
    source = with_rule("2 * x * clamp(d, -100, 100)", rest=returning("g(x) + detach(x)"))
    assert failure(source.replace("// here", "") + " // here", 1.5).kind == "dropped"


@pytest.mark.parametrize(
    "f, args, name",
    [
        ("float f(float x, no_diff float k) { return g(x * k); }", [1.0], "x"),
        ("float f(float x, no_diff float k) { return g(x * k); }", [[[2.0], [1.0]]], r"x\[1, 0\]"),
        ("float f(StructuredBuffer<float> b, int i) { return g(b[i]); }", [np.arange(400) + 0.5], r"b\[0\]"),
    ],
)
def test_one_wrong_output_is_found_among_many_that_share_an_argument(f, args, name):
    last = np.arange(400) if "int i" in f else np.arange(400) + 0.5
    error = failure(with_rule(WRONG_BELOW_ONE, rest=f"[Differentiable] {f}"), *args, last)
    assert re.search(f"(?s)by {name} is wrong.*the output is result\\[(1, )?0\\]", str(error)), error


def test_one_wrong_term_is_found_in_a_long_sum():
    f = """[Differentiable] float f(StructuredBuffer<float> b)
        { float sum = 0; for (int i = 0; i < 400; i++) sum += g(b[i]); return sum; }"""
    assert "by b[0] is wrong" in str(failure(with_rule(WRONG_BELOW_ONE, rest=f), np.arange(400) + 0.5))


POINTS = np.random.default_rng(0).uniform(0, 100, (2, 50, 3))


@pytest.mark.parametrize(
    "f, args",
    [
        ("float f(float x, float y) { return (1 - x) * (1 - x) + 100 * (y - x * x) * (y - x * x); }", [1.0, 1.0]),
        ("float f(float3 x, float3 y) { return dot(cross(x, y), x); }", [[71.3, 22.1, 13.7], [30.3, 11.1, 93.9]]),
        ("float f(float3 x, float3 y) { return dot(cross(x, y), x); }", POINTS),
        ("float f(float x, float t) { return min(x, t); }", [2.0, np.inf]),
        ("float f(StructuredBuffer<float> b, float w) { return g(b[0] * w); }", [[1.0, 2.0], 3.0]),
    ],
)
def test_right_derivatives_pass_with_several_arguments(f, args):
    assert ombre.gradcheck(load(with_rule("2 * x * d", rest=f"[Differentiable] {f}")).f, *args)


def test_a_jump_among_many_is_not_taken_for_rounding():
    assert failure(returning("floor(x) * x") + " // here", 3710.0).kind == "jump"


def test_an_infinite_constant_is_not_a_kink():
    error = failure(returning("x < 0 ? 1.0 / 0.0 : x * x") + " // here", [-1.0, 2.0])
    assert error.kind == "non-finite" and "result[0] is inf, which is a constant" in str(error)


def test_a_message_has_the_names_of_the_source():
    source = """interface ILens : IDifferentiable { [Differentiable] float bend(inout float2 ray_dir); }
        struct Lens : ILens {
            float focal_length;
            [BackwardDerivative(back)] float bend(inout float2 ray_dir) { return focal_length * ray_dir.y; }
            static void back(inout DifferentialPair<Lens> l, inout DifferentialPair<float2> v, float d) {} // here
        }
        [Differentiable] float through<L : ILens>(L lens) { float2 v = {1, 3}; return lens.bend(v); }
        [Differentiable] float f(Lens lens) { return through(lens); }"""
    text = str(failure(source, {"focal_length": 2.0}))
    assert "the slope of its output of value 6 in this.focal_length" in text and "ray_dir[1] = 3" in text, text
    assert re.findall("called from .*, in (.*)", text) == ["through", "f"]
