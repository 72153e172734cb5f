"""How the language's derivative features reach the IR: pairs, `Differential` types, rules and barriers."""

import math

import numpy as np
import pytest
from language_checks import POINTS, assert_close, check_derivatives, load


@pytest.mark.parametrize(
    "constant",
    ["detach(x)", "no_diff identity(x)", "ignoring(x)", "hiding(x)", "treated(x)", "held(x)"],
)
def test_each_way_to_drop_a_derivative(constant):
    check_derivatives(
        f"""
        struct Holder : IDifferentiable {{ no_diff float kept; float other; }}
        [Differentiable] float identity(float x) {{ return x; }}
        [Differentiable] float ignoring(no_diff float x) {{ return x; }}
        [Differentiable] no_diff float hiding(float x) {{ return x; }}
        [TreatAsDifferentiable] float treated(float x) {{ return x; }}
        [Differentiable] float held(float x) {{ Holder h; h.kept = detach(x); h.other = x; return h.kept; }}
        [Differentiable] float f(float x) {{ return x * ({constant}); }}""",
        lambda x: x * x,
        lambda x: x,
    )


def test_an_unconstrained_generic_value_has_no_derivative():
    check_derivatives(
        """
        struct Both<T : IDifferentiable, U> : IDifferentiable { T t; U u; }
        [Differentiable] float f(float x) { Both<float, float> b; b.t = x; b.u = detach(x); return b.t * b.u; }""",
        lambda x: x * x,
        lambda x: x,
    )


def test_the_signature_of_a_backward_derivative():
    module = load("""
        [Differentiable] float g(float a, int n, inout float b, out float c, out int unused, no_diff float k)
        {
            c = a * b; b = b * b * k; unused = n;
            return a * n;
        }
        float3 f()
        {
            var a = diffPair(2.0, 1000.0);
            var b = diffPair(3.0, 10.0);
            bwd_diff(g)(a, 5, b, 100.0, 0.5, 1.0);
            return float3(a.d, b.d, b.p);
        }""")
    assert module.f().tolist() == [305, 230, 3]


def test_rules_in_both_spellings_replace_the_body():
    check_derivatives(
        """
        [Differentiable] [ForwardDerivative(forward_step)] void step_to(inout float x, int n, out float y)
        {
            y = x; x = round(x) * n;
        }
        void forward_step(inout DifferentialPair<float> x, int n, out DifferentialPair<float> y)
        {
            y = x; x = diffPair(round(x.p) * n, x.d * x.p * n);
        }
        [BackwardDerivativeOf(step_to)] void backward_step(inout DifferentialPair<float> x, int n, float dy)
        {
            x = diffPair(x.p, x.d * x.p * n + dy);
        }
        [Differentiable] float f(float x) { float y; step_to(x, 3, y); return x + 2 * y; }""",
        lambda x: 3 * round(x) + 2 * x,
        lambda x: 3 * x + 2,
    )


def test_a_primal_substitute_is_differentiated_in_place_of_the_function():
    check_derivatives(
        """
        [Differentiable] float smooth(float x) { return x * x; }
        [PrimalSubstitute(smooth)] float rough(float x) { return floor(x); }
        [Differentiable] float f(float x) { return rough(x); }""",
        math.floor,
        lambda x: 2 * x,
    )


def test_a_differential_may_order_its_fields_differently():
    module = load("""
        struct Change : IDifferentiable { float second; float first; }
        struct Value : IDifferentiable
        {
            typealias Differential = Change;
            int id;
            [DerivativeMember(Change.first)] float a;
            [DerivativeMember(Change.second)] float b;
        }
        [Differentiable] float g(Value values[10]) { return values[9].a * values[9].b * values[9].id; }
        float2 f()
        {
            Value values[10];
            values[9] = {2, 3, 5};
            var pair = diffPair(values);
            bwd_diff(g)(pair, 1.0);
            return float2(pair.d[9].first, pair.d[9].second);
        }""")
    assert module.f().tolist() == [10, 6]


@pytest.mark.filterwarnings("error")
def test_a_differential_that_no_field_holds_passes_between_rules():
    check_derivatives(
        """
        struct Change : IDifferentiable { float amount; }
        struct Packed : IDifferentiable
        {
            typealias Differential = Change;
            uint bits;
            [Differentiable] static Change dzero() { return {0}; }
            [Differentiable] static Change dadd(Change a, Change b) { return {a.amount + b.amount}; }
        }
        [ForwardDerivative(d_pack)] [BackwardDerivative(b_pack)] Packed pack(float x) { return {asuint(x)}; }
        DifferentialPair<Packed> d_pack(DifferentialPair<float> x) { Change d = {x.d}; return diffPair(pack(x.p), d); }
        void b_pack(inout DifferentialPair<float> x, Change d) { x = diffPair(x.p, d.amount); }
        [ForwardDerivative(d_unpack)] [BackwardDerivative(b_unpack)] float unpack(Packed p) { return asfloat(p.bits); }
        DifferentialPair<float> d_unpack(DifferentialPair<Packed> p) { return diffPair(unpack(p.p), p.d.amount); }
        void b_unpack(inout DifferentialPair<Packed> p, float d) { Change change = {d}; p = diffPair(p.p, change); }
        [Differentiable] float f(float x) { Packed p = pack(x); return unpack(p) * unpack(p); }""",
        lambda x: x * x,
    )


def test_a_pointer_pair_reaches_the_rule_through_a_struct():
    kernel = load("""
        RWStructuredBuffer<float> memory;
        struct View : IDifferentiablePtrType { typealias Differential = View; uint offset; }
        struct Layer : IDifferentiablePtrType { typealias Differential = Layer; View weights; }
        [BackwardDerivative(scatter)] float fetch(View view, uint i) { return memory[view.offset + i]; }
        void scatter(DifferentialPtrPair<View> view, uint i, float d) { memory[view.d.offset + i] += d; }
        [Differentiable] float product(Layer layer) { return fetch(layer.weights, 0) * fetch(layer.weights, 1); }
        [numthreads(1, 1, 1)] void main()
        {
            Layer values = {{0}};
            Layer gradients = {{2}};
            bwd_diff(product)(DifferentialPtrPair<Layer>(values, gradients), 1.0);
        }""").entry_point("main")
    memory = np.float32([3, 5, 0, 0])
    kernel.dispatch(groups=(1, 1, 1), memory=memory)
    assert memory.tolist() == [3, 5, 5, 3]


def test_second_derivatives_in_every_order():
    module = load("""
        [Differentiable] float g(float x) { return x * sin(x); }
        [Differentiable] float by_forward(float x) { return fwd_diff(g)(diffPair(x, 1.0)).d; }
        [Differentiable] float by_backward(float x) { var p = diffPair(x, 0.0); bwd_diff(g)(p, 1.0); return p.d; }
        float4 f(float x)
        {
            var p = diffPair(x, 0.0);
            bwd_diff(by_forward)(p, 1.0);
            let nested = fwd_diff(fwd_diff(g))(diffPair(diffPair(x, 1.0), diffPair(1.0, 0.0)));
            return float4(
                fwd_diff(by_forward)(diffPair(x, 1.0)).d, fwd_diff(by_backward)(diffPair(x, 1.0)).d, p.d, nested.d.d);
        }""")
    expected = [[2 * math.cos(x) - x * math.sin(x)] * 4 for x in POINTS]
    assert_close(module.f(np.float32(POINTS)), expected)


def test_a_forward_rule_stands_in_for_a_missing_body():
    check_derivatives(
        """
        typealias Pair = DifferentialPair<float>;
        Pair d_cube(Pair x) { return diffPair(x.p * x.p * x.p, 3 * x.p * x.p * x.d); }
        [ForwardDerivative(d_cube)] float cube(float);
        [Differentiable] float f(float x) { return cube(x) + cube(2); }""",
        lambda x: x**3 + 8,
    )


def test_a_pair_of_interface_typed_values_keeps_its_tags():
    module = load("""
        interface ICurve : IDifferentiable { [Differentiable] float at(float t); }
        struct Line : ICurve { float a; [Differentiable] float at(float t) { return a * t; } }
        struct Arc : ICurve { int n; float a; [Differentiable] float at(float t) { return n * a * a * t; } }
        [Differentiable] ICurve make(float a) { if (a > 1) return Arc(3, a); return Line(a); }
        [Differentiable] float sample(ICurve curve) { return curve.at(5); }
        float2 f(float a)
        {
            var curve = diffPair(make(a));
            bwd_diff(sample)(curve, 1.0);
            var input = diffPair(a);
            bwd_diff(make)(input, curve.d);
            return float2(input.d, fwd_diff(sample)(fwd_diff(make)(diffPair(a, 1.0))).d);
        }""")
    assert module.f(np.float32([0.5, 2])).tolist() == [[5, 5], [60, 60]]


def test_the_members_of_a_cbuffer_get_gradients():
    kernel = load("""
        cbuffer Material { float gain; no_diff float bias; }
        RWStructuredBuffer<float> result;
        [numthreads(1, 1, 1)] void main() { result[0] = gain * gain * bias; }""").entry_point("main")
    values = np.float32([3, 5])
    gradient = np.zeros(2, np.float32)
    result = (np.zeros(1, np.float32), np.ones(1, np.float32))
    kernel.dispatch_backward(groups=(1, 1, 1), Material=(values.view(np.uint8), gradient.view(np.uint8)), result=result)
    assert gradient.tolist() == [30, 0]
