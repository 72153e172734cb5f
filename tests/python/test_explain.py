"""explain finds where a NaN or an infinity arises, and what cuts a gradient."""

import re
import warnings

import numpy as np
import pytest

import ombre


def explain(body, *args, declarations="", parameters="float x", device=None, **kwargs):
    """`body` is that of `inner`, on line 2, which `f` calls on line 3."""
    names = ", ".join(each.split()[-1] for each in parameters.split(","))
    source = f"""{declarations}
        [Differentiable] float inner({parameters}) {{ {body} }}
        [Differentiable] float f({parameters}) {{ return 2 * inner({names}); }}"""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ombre.explain(ombre.compile(source, device).f, *args, **kwargs)


def test_nothing_is_amiss_where_an_infinity_goes_nowhere():
    found = explain("float best = 1.0 / 0.0; return isinf(x) ? 0 : min(best, x);", [1.0, 2.0])
    assert str(found) == "f(): every number is finite, and no gradient is zero"


@pytest.mark.parametrize(
    "body, kind, operands, text",
    [
        ("float gap = x - 3; return 1 / gap;", "value", (1, 0), r"is inf.* 1 / 0 = inf, where gap = 0"),
        ("float unused = log(-x); return sqrt(2 - x * x / 4);", "value", (-0.25,), r"sqrt\(-0.25\) = NaN"),
        ("return normalize(float3(x - 3, 0, 0)).x;", "value", None, "inside normalize"),
        ("float e = exp(40 * x); return e / (1 + e);", "value", (120,), r"exp\(120\) = inf.*NaN with inf / inf"),
        ("return acos(x - 2);", "gradient", None, r"for x\[1, 0\] is infinite.* the derivative of 'acos"),
        ("return acos(x - 2) + asin(x / 3);", "gradient", None, "is NaN.* = inf.*becomes a NaN with"),
    ],
)
def test_the_first_bad_number_is_found(body, kind, operands, text):
    found = explain(body, [[2.0, 1.5], [3.0, 1.5]]).non_finite
    assert (found.kind, found.function, found.line, found.element) == (kind, "inner", 2, (1, 0)), found
    assert operands in (None, found.operands)
    assert re.search(f"(?s){text}.*called from <source>:3:\\d+, in f", str(found)), found


def test_a_bad_argument_is_named():
    table = {"id": [1, 2, 3], "tint": [[1, 1], [1, 1], [1, np.nan]]}
    found = explain(
        "return x * table[2].tint.y;",
        1.0,
        table,
        declarations="struct Item : IDifferentiable { int id; float2 tint; }",
        parameters="float x, StructuredBuffer<Item> table",
    )
    assert "result is NaN, because table.tint[2, 1] is NaN on entry" in str(found)


@pytest.mark.slow
def test_one_bad_element_is_found_among_many():
    x = np.ones((300, 400), np.float32)
    x[217, 5] = 2
    found = explain("return acos(gain * x);", x, 0.5, parameters="float x, float gain", wrt="gain").non_finite
    assert (found.kind, found.element) == ("gradient", (217, 5))


DECLARATIONS = (
    "float plain(float v) { return v; } "
    "[BackwardDerivative(back)] float stuck(float v) { return v; } "
    "void back(inout DifferentialPair<float> v, float d) { v = diffPair(v.p, 0); }"
)


@pytest.mark.parametrize(
    "expression, kind, text",
    [
        ("detach(x)", "detach", "'detach'"),
        ("no_diff plain(x)", "no_diff", "'no_diff'"),
        ("floor(x * x)", "stepwise", r"floor\(6.25\) = 6"),
        ("float(int(x))", "cast", "2.5 converts to 2"),
        ("asfloat(asuint(x) & 0xff800000)", "bit cast", "only the sign, the exponent"),
        ("clamp(x, 0, 1)", "saturated", "saturated: .* inside clamp"),
        ("saturate(-x)", "saturated", "inside saturate"),
        ("smoothstep(0, 1, x)", "saturated", "inside smoothstep"),
        ("max(x, 3)", "saturated", r"max\(2.5, 3\) = 3"),
        ("tanh(40 * x)", "saturated", r"tanh\(100\) = 1"),
        ("x > 1 ? 3.0 : 4.0", "condition", "2.5 > 1, where x = 2.5"),
        ("step(1, x)", "condition", "inside step"),
        ("sin(x) * (y - 1)", "zero factor", "multiplied by zero"),
        ("cos(x - 2.5)", "stationary", r"cos\(0\)"),
        ("stuck(x)", "custom derivative", "'stuck'"),
        ("floor(stuck(x))", "stepwise", "floor"),
        ("stuck(x) > 1 ? 3.0 : 4.0", "condition", "2.5 > 1"),
    ],
)
def test_what_cuts_a_gradient_is_named(expression, kind, text):
    found = explain(f"return y + ({expression});", 2.5, 1.0, declarations=DECLARATIONS, parameters="float x, float y")
    ((name, (cut,)),) = found.zero_gradients.items()
    assert (name, cut.kind, cut.function, cut.line) == ("x", kind, "inner", 2), found
    assert re.search(f"(?s)the gradient of x is zero.*{text}", str(found)), found


@pytest.mark.parametrize(
    "body, kind",
    [
        ("if (floor(x) > 1) return 2; return 0;", "stepwise"),
        ("if (saturate(x) > 0.5) return 2; return 0;", "saturated"),
        ("if (detach(x) > 1) return 2; return 0;", "detach"),
        ("float table[3] = {1, 2, 4}; return table[int(floor(x))];", "stepwise"),
        ("float s = 0; for (int i = 0; i < int(ceil(x)); i++) s += 1; return s;", "stepwise"),
        ("float dead = floor(x); return 1;", "unused"),
    ],
)
def test_a_cut_on_the_way_to_a_condition_or_an_index_is_named(body, kind):
    assert [cut.kind for cut in explain(body, 2.5).zero_gradients["x"]] == [kind]


def test_a_rule_whose_result_is_cut_is_not_blamed_for_terms_that_cancel():
    found = explain("return x - x + floor(stuck(x));", 2.5, declarations=DECLARATIONS)
    assert [cut.kind for cut in found.zero_gradients["x"]] == ["stationary"]


def test_a_bad_number_that_no_operation_makes_is_named():
    y, parameters = np.float32([0, np.nan]), "float x, RWStructuredBuffer<float> y"
    assert "y[1] is NaN on entry" in str(explain("y[0] = x; return x;", 1.0, y, parameters=parameters).non_finite)
    f = ombre.compile("[Differentiable] float f(float x) { return x < 0 ? 1.0 / 0.0 : x; }").f
    assert "result[1] is inf, which is a constant" in str(ombre.explain(f, [1.0, -1.0]).non_finite)


def test_a_library_method_has_its_own_name():
    found = explain(
        "return x * b.Load<float>(0);", 1.0, np.float32([np.nan]), parameters="float x, ByteAddressBuffer b"
    )
    assert "inside Load" in str(found.non_finite)


def test_each_argument_and_field_has_its_own_causes():
    found = explain(
        "float dead = sin(idle); return lights[0].power * c.x * saturate(c.y) + floor(a) + (a > 0 ? b - b : k);",
        *(1.5, 2.0, [1, 3], 4.0, 5.0, {"power": [1.0], "radius": [2.0]}),
        declarations="struct Light : IDifferentiable { float power; float radius; }",
        parameters="float a, float b, float2 c, float idle, no_diff float k, StructuredBuffer<Light> lights",
    )
    assert {name: [cut.kind for cut in cuts] for name, cuts in found.zero_gradients.items()} == {
        "a": ["stepwise", "condition"],
        "b": ["stationary"],
        "c[1]": ["saturated"],
        "idle": ["unused"],
        "k": ["no_diff"],
        "lights.radius": ["unused"],
    }


def test_a_function_with_no_derivative_has_its_value_explained():
    assert ombre.explain(ombre.compile("float f(int n) { return log(float(n)); }").f, [1, 0]).non_finite.element == (1,)


def test_a_kernel_is_followed_through_shared_memory_and_waves():
    kernel = ombre.compile("""
        groupshared float tile[4];
        [numthreads(4, 1, 1)] void main(uint i : SV_DispatchThreadID, uniform float level,
                                        uniform StructuredBuffer<float> x, uniform RWStructuredBuffer<float> y)
        {
            tile[i % 4] = rsqrt(x[i]);
            GroupMemoryBarrierWithGroupSync();
            y[i] = WaveActiveSum(tile[(i + 1) % 4]) + round(level);
        }""").entry_point("main")
    y = np.zeros(8, np.float32)
    found = ombre.explain(kernel, groups=2, level=0.3, x=[1, 2, 3, 4, 5, 6, 0, 8], y=y)
    assert (found.non_finite.line, found.non_finite.element) == (6, (6, 0, 0)) and not y.any()
    assert {name: cuts[0].line for name, cuts in found.zero_gradients.items()} == {"level": 8}
