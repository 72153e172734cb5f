"""Structs, generics, interfaces and the other kinds of type. Each program is differentiated too."""

import math

from language_checks import check_derivatives, check_values, load


def test_constructors_methods_and_inheritance():
    check_derivatives(
        """
        struct Base : IDifferentiable { float a = 2; [Differentiable] float twice() { return 2 * a; } }
        struct Point : IDifferentiable
        {
            float2 at;
            int id;
            [Differentiable] __init(float x, int id = 3) { at = float2(x, x * x); this.id = id; }
            [Differentiable] [mutating] void scale(float by) { at *= by; }
        }
        struct Derived : Base { float b; }
        [Differentiable] float f(float x)
        {
            Point p = Point(x);
            p.scale(x);
            Derived d;
            d.a = p.at.y;
            d.b = p.at.x;
            return d.twice() + d.b * p.id;
        }""",
        lambda x: 2 * x**3 + 3 * x * x,
    )


def test_properties_subscripts_and_operators():
    check_derivatives(
        """
        struct Pair : IDifferentiable
        {
            float values[2];
            property float sum { [Differentiable] get { return values[0] + values[1]; } }
            __subscript(int i) -> float
            {
                [Differentiable] get { return values[1 - i]; }
                [Differentiable] set { values[1 - i] = newValue; }
            }
            [Differentiable] float operator()(float t) { return lerp(values[0], values[1], t); }
        }
        [Differentiable] Pair operator*(Pair p, float s) { return {{p.values[0] * s, p.values[1] * s}}; }
        [Differentiable] float f(float x) { Pair p = {{1, x}}; p[0] *= x; p = p * x; return p.sum + p(0.25); }""",
        lambda x: 1.75 * x + 1.25 * x**3,
    )


def test_generics_over_types_and_values():
    check_derivatives(
        """
        struct Polynomial<T : IFloat, let N : int> : IDifferentiable
        {
            T coefficients[N];
            [Differentiable] T at(T x)
            {
                T y = T(0);
                for (int i = 0; i < N; ++i) y = y * x + coefficients[i];
                return y;
            }
        }
        [Differentiable] T cube<T>(T x) where T : __BuiltinFloatingPointType { return x * x * x; }
        [Differentiable] float f(float x) { Polynomial<float, 3> p = {{x, 2, 3}}; return p.at(x) + cube(x); }""",
        lambda x: 2 * x**3 + 2 * x + 3,
    )


def test_associated_types_default_methods_and_extensions():
    check_derivatives(
        """
        interface ILayer
        {
            associatedtype State : IDifferentiable;
            [Differentiable] static State start(float x);
            [Differentiable] static float finish(State state);
            [Differentiable] static float run(float x) { return finish(start(x)); }
        }
        struct Square {}
        extension Square : ILayer
        {
            typealias State = float2;
            [Differentiable] static float2 start(float x) { return float2(x, x + 1); }
            [Differentiable] static float finish(float2 state) { return state.x * state.y; }
        }
        [Differentiable] float twice<L : ILayer>(float x) { return L.run(L.run(x)); }
        [Differentiable] float f(float x) { return twice<Square>(x); }""",
        lambda x: x * (x + 1) * (x * (x + 1) + 1),
    )


SHAPES = """
    interface IShape : IDifferentiable { [Differentiable] float area(); }
    struct Disc : IShape { float radius; [Differentiable] float area() { return 3 * radius * radius; } }
    struct Box : IShape { float2 size; [Differentiable] float area() { return size.x * size.y; } }
    [Differentiable] IShape make(float x)
    {
        if (x > 0.5) { Disc disc = {x}; return disc; }
        Box box = {float2(x, sin(x))};
        return box;
    }
"""


def test_dynamic_dispatch():
    check_derivatives(
        SHAPES
        + "[Differentiable] float f(float x) { IShape shapes[2] = {make(x), make(2)}; return shapes[0].area() * shapes[1].area(); }",
        lambda x: 12 * (3 * x * x if x > 0.5 else x * math.sin(x)),
    )


def test_is_as_and_if_let():
    check_derivatives(
        SHAPES
        + """
        [Differentiable] float f(float x)
        {
            IShape shape = make(x);
            if (let disc = shape as Disc) return disc.radius * x;
            return shape is Box ? x : 0;
        }""",
        lambda x: x * x if x > 0.5 else x,
    )


def test_optionals():
    check_derivatives(
        """
        [Differentiable] Optional<float> root(float x) { if (x < 0) return none; return sqrt(x); }
        [Differentiable] float f(float x) { let r = root(x); return r.hasValue ? r.value * x : -x; }""",
        lambda x: x**1.5 if x >= 0 else -x,
    )


def test_tuples():
    check_derivatives(
        """
        [Differentiable] Tuple<float, float2> powers(float x) { return makeTuple(x, float2(x * x, x * x * x)); }
        [Differentiable] float f(float x) { var t = powers(x); t._0 += 1; return t._0 * t._1.y; }""",
        lambda x: (x + 1) * x**3,
    )


def test_lambdas_capture_by_value():
    check_values(
        """
        float twice<F : IFunc<float, float>>(F g, float x) { return g(g(x)); }
        float f(float x) { float k = x; let g = (float y) => y * k + 1; k = 0; return twice(g, 2); }""",
        lambda x: (2 * x + 1) * x + 1,
    )


def test_variadic_generics():
    check_derivatives(
        """
        [Differentiable] void add<T : IFloat>(inout float total, T x) { total += x.toFloat(); }
        [Differentiable] float mean<each T : IFloat>(expand each T values)
        {
            float total = 0;
            expand add(total, each values);
            return total / countof(T);
        }
        [Differentiable] float f(float x) { return mean(x, x * x, 3.0); }""",
        lambda x: (x + x * x + 3) / 3,
    )


def test_enums_and_namespaces():
    check_derivatives(
        """
        namespace tone.map
        {
            enum Curve : uint8_t { Linear = 2, Square }
            [Differentiable] float apply(Curve curve, float x)
            {
                switch (curve) { case Curve.Square: return x * x; default: return x * int(curve); }
            }
        }
        using namespace tone;
        [Differentiable] float f(float x) { return map::apply(x > 0 ? map.Curve.Square : map.Curve.Linear, x); }""",
        lambda x: x * x if x > 0 else 2 * x,
    )


def test_bit_fields_and_bit_casts():
    module = load("""
        struct Flags { int low : 4; uint high : 12; }
        struct Mixed { uint8_t a; uint16_t b; float c; }
        int fields(int x) { Flags flags; flags.low = x; flags.high = x; return flags.low * 1000 + flags.high; }
        uint64_t bits() { Mixed m = {1, 2, 1.0}; return bit_cast<uint64_t>(m); }
        uint back() { return bit_cast<Mixed>(bits()).b + sizeof(Mixed); }""")
    assert module.fields(15) == -985
    assert module.bits() == 0x3F800000_0002_0001
    assert module.back() == 10
