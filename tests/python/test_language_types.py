"""Structs, generics, interfaces and the other kinds of type. Each program is differentiated too."""

import math

import pytest
from language_checks import check_derivatives, check_values, load

import ombre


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
        + """
        [Differentiable] float f(float x)
        {
            IShape shapes[2] = {make(x), make(2)};
            return shapes[0].area() * shapes[1].area();
        }""",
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
        struct Flags { int low : 4; int gap : 0; uint high : 12; }
        struct Mixed { uint8_t a; uint16_t b; float c; }
        int fields(int x) { Flags s; s.low = x; s.high = x; s.gap = 9; return s.low * 1000 + s.high + s.gap; }
        uint64_t bits() { Mixed m = {1, 2, 1.0}; return bit_cast<uint64_t>(m); }
        uint back() { return bit_cast<Mixed>(bits()).b + sizeof(Mixed); }""")
    assert module.fields(15) == -985
    assert module.bits() == 0x3F800000_0002_0001
    assert module.back() == 10


COUNTERS = """
    interface ICounter
    {
        associatedtype State;
        static const int step;
        property float total { get; set; }
        [mutating] void add(float x);
        State save();
        float restore(State state);
    }
    struct One : ICounter
    {
        float total;
        typealias State = float;
        static const int step = 1;
        [mutating] void add(float x) { total += x; }
        float save() { return total; }
        float restore(float state) { return state; }
    }
    struct Two : ICounter
    {
        float2 halves;
        typealias State = float2;
        static const int step = 2;
        property float total { get { return halves.x + halves.y; } set { halves = newValue / 2; } }
        [mutating] void add(float x) { halves += x; }
        float2 save() { return halves; }
        float restore(float2 state) { return state.x; }
    }
    ICounter make(float x) { if (x > 0.5) return Two(float2(x)); return One(x); }
    void add_step<T : ICounter>(inout T counter) { counter.add(T.step); }
"""


@pytest.mark.parametrize(
    "statements, one, two",
    [
        ("c.add(1); c.total *= 3; return c.total;", lambda x: 3 * x + 3, lambda x: 6 * x + 6),
        ("add_step(c); return c.total + c.step;", lambda x: x + 2, lambda x: 2 * x + 6),
        ("let state = c.save(); c.add(5); return c.restore(state);", lambda x: x, lambda x: x),
        ("ICounter all[2] = {One(1), c}; all[1].add(1); return all[1].total;", lambda x: x + 1, lambda x: 2 * x + 2),
    ],
    ids=["mutation", "generic", "associated type", "array"],
)
def test_an_interface_typed_value_keeps_its_type(statements, one, two):
    source = COUNTERS + f"float f(float x) {{ ICounter c = make(x); {statements} }}"
    check_values(source, lambda x: two(x) if x > 0.5 else one(x))


def test_a_type_may_hold_its_own_interface_if_it_is_not_stored_in_one():
    source = """
        interface IField { float at(float x); }
        struct Plane : IField { float at(float x) { return x; } }
        struct Shell : IField { IField inner; float at(float x) { return abs(inner.at(x)); } }
        float probe(IField field, float x) { return field.at(x); }
        float f(float x) { return probe(Shell(Plane()), x); }
        float nested(float x) { return probe(Shell(Shell(Plane())).inner, x) + Shell((IField)Shell(Plane())).at(x); }"""
    check_values(source, abs)
    with pytest.raises(ombre.CompileError, match="would contain itself"):
        load(source).nested(1.0)


def test_writes_pass_through_nested_accessors():
    check_values(
        """
        struct Inner { float3 v; property float3 all { get { return v; } set { v = newValue; } } }
        struct Outer
        {
            Inner parts[2];
            property Inner last { get { return parts[1]; } set(inner) { parts[1] = inner; } }
            __subscript(int i) -> Inner { ref { return parts[i]; } }
        }
        void triple(inout float y) { y *= 3; }
        float f(float x) { Outer o; o.last.all.y = x; o[1].all[1]++; triple(o.last.all.y); return o.parts[1].v.y; }""",
        lambda x: 3 * (x + 1),
    )


def test_unsized_array_parameters_take_any_length():
    check_values(
        """
        float sum(float a[]) { float s = 0; for (int i = 0; i < a.getCount(); ++i) s += a[i]; return s; }
        void double_first(inout float a[]) { a[0] *= 2; }
        float f(float x) { float a[] = {1, 2, x}; float b[1] = {x}; double_first(b); return sum(a) + sum(b); }""",
        lambda x: 3 + 3 * x,
    )


def test_strings_pass_through_variables_at_compile_time(capfd):
    module = load("""
        static const String unit = "100%";
        int show(String name, int n) { printf("%s=%d of %s\\n", name, n, unit); return getStringHash(name); }
        int f() { let name = "ab"; return show(name, 3); }""")
    assert module.f() == 97 * 65599 + 98
    assert capfd.readouterr().out == "ab=3 of 100%\n"


def test_a_generic_may_recurse_on_a_value_that_runs_out():
    check_derivatives(
        """
        [Differentiable] float power<let N : int>(float x) { if (N > 0) return x * power<N - 1>(x); else return 1; }
        [Differentiable] float f(float x) { return power<3>(x); }""",
        lambda x: x**3,
    )


@pytest.mark.parametrize(
    "source, message",
    [
        ("int f(int n) { return n > 0 ? f(n - 1) : 0; }", "recursive"),
        ("int g<let N : int>() { return g<N + 1>(); } int f(int n) { return g<0>(); }", "nest more than"),
        (
            "struct S0 { int a; }"
            + "".join(f"struct S{i + 1} {{ S{i} a, b; }}" for i in range(18))
            + "int f(int n) { S18 s; return n; }",
            "fields in all",
        ),
    ],
    ids=["recursion", "instances", "fields"],
)
def test_a_program_with_no_finite_or_small_enough_instance_is_refused(source, message):
    with pytest.raises(ombre.CompileError, match=message):
        load(source).f(1)
