"""Small programs whose value depends on a decision of the checker: which overload, which type, which witness."""

import pytest
from language_checks import check_derivatives, load

import ombre

# Each is some declarations, an expression, and its value.
OVERLOADS = {
    "exact type": ("int f(int x) { return 1; } int f(float x) { return 2; }", "f(1) * 10 + f(1.0)", 12),
    "integer before real": ("int f(uint x) { return 1; } int f(float x) { return 2; }", "f(1)", 1),
    "nearest wider type": ("int f(float x) { return 1; } int f(double x) { return 2; }", "f(1.0h)", 1),
    "plain before generic": ("int f(int x) { return 1; } int f<T>(T x) { return 2; }", "f(1) * 10 + f(1u)", 12),
    "narrower constraint": (
        "int f<T>(T x) { return 1; } int f<T : IArithmetic>(T x) { return 2; } int f<T : IFloat>(T x) { return 3; }",
        "f(true) * 100 + f(1) * 10 + f(1.0)",
        123,
    ),
    "narrower shape": (
        "int f<T>(T x) { return 1; } int f<T, int N>(vector<T, N> x) { return 2; }",
        "f(1) * 10 + f(int2(1))",
        12,
    ),
    "fewer defaults": ("int f(int x) { return 1; } int f(int x, int y = 0) { return 2; }", "f(1) * 10 + f(1, 1)", 12),
    "user before library": ("float sin(float x) { return 7; }", "sin(0.0) + sin(float2(0.0)).x", 7),
    "method beside global": (
        "int g(int a, int b) { return 2; } struct S { int g(int a) { return 1; } int h() { return g(0) + g(0, 0); } }",
        "S().h()",
        3,
    ),
    "operator on built-in types": (
        "float2x2 operator*(float2x2 a, float2x2 b) { return mul(a, b); }",
        "(float2x2(1, 2, 3, 4) * float2x2(1, 2, 3, 4))[0][0]",
        7,
    ),
    "operator as a method": ("struct S { int a; S operator-(S b) { return { a - b.a }; } }", "(S(5) - S(2)).a", 3),
    "compound operator": (
        "struct S { int a; } void operator+=(inout S s, int b) { s.a += 2 * b; }"
        "int g() { S s = { 1 }; s += 3; return s.a; }",
        "g()",
        7,
    ),
    "prefix and postfix": (
        "struct S { int a; } __prefix int operator++(inout S s) { return 1; }"
        "__postfix int operator++(inout S s) { return 2; } int g() { S s; return ++s * 10 + s++; }",
        "g()",
        12,
    ),
    "prototype": ("int f(int x = 4); int g() { return f(); } int f(int x) { return x; }", "g()", 4),
    "prototype with other names": (
        "interface I { int k(); } struct A : I { int k() { return 1; } } struct B : I { int k() { return 2; } }"
        "int h(I a, I b); int h(I b, I a) { b = B(); return b.k() * 10 + a.k(); }",
        "h(A(), A())",
        21,
    ),
    "prototype with another direction": (
        "void h(out int x); void h(inout int x) { x += 1; } int g() { int x = 2; h(x); return x; }",
        "g()",
        3,
    ),
    "own type named Atomic": (
        "struct Atomic<T> { T v; } void h(Atomic<int> a) { a.v = 9; }"
        "int g() { Atomic<int> a = { 2 }; h(a); return a.v; }",
        "g()",
        2,
    ),
}

CONVERSIONS = {
    "signed meets unsigned": ("", "-1 < 1u", 0),
    "small integers stay small": ("", "uint8_t(200) + uint8_t(100)", 44),
    "a literal widens them": ("", "uint8_t(200) + 100", 300),
    "a shift keeps the left type": ("", "sizeof(int16_t(1) << 2ll)", 2),
    "half meets int": ("", "sizeof(1.0h * 2) * 10 + sizeof(1.0h * 2.0)", 24),
    "compound assignment": ("int g() { int a = 5; a *= 0.5; return a; }", "g()", 2),
    "compound assignment after an out argument": (
        "float g() { float x = 2; x += modf(7.5, x); return x; }",
        "g()",
        7.5,
    ),
    "compound assignment after a getter": (
        "static int n = 1; struct S { property int p { get { n = 10; return 1; } } } int g() { n += S().p; return n; }",
        "g()",
        11,
    ),
    "truncation": ("", "((float2x2)float3x3(1, 2, 3, 4, 5, 6, 7, 8, 9))[1][1] + ((float2)float3(1, 2, 3)).y", 7),
    "integer to a real function": ("", "sqrt(16) + pow(2, 3)", 12),
    "one value in braces": ("float g() { float3 v = { 7 }; return v.z; }", "g()", 7),
    "flat list": (
        "struct P { int2 a; int b = 9; } int g() { P p[2] = { 1, 2, 3, 4 }; return p[1].a.x * 10 + p[1].b; }",
        "g()",
        49,
    ),
    "sign of an out argument": ("void h(out uint x) { x = ~0u; } int g() { int x; h(x); return x; }", "g()", -1),
    "optional arm": (
        "int g(bool b) { let x = b ? 3 : none; return x.hasValue ? x.value : 9; }",
        "g(true) + g(false)",
        12,
    ),
    "bit fields take no initializer": (
        "struct S { uint a : 4; int gap : 0; uint b : 4; uint c; }"
        "uint g() { S s = { 7 }; s.a = 19; s.gap = 1; return s.a * 100 + s.gap * 10 + s.c; }",
        "g() + sizeof(S) * 1000",
        12307,
    ),
    "size without padding": ("struct S { float a; half b; }", "sizeof(S) * 100 + sizeof(S[2])", 614),
}

GENERICS = {
    "length arithmetic": (
        "float[N + 1] grow<int N>(float a[N]) { float b[1 + N]; b[N] = N; return b; }"
        "float g() { float a[2]; return grow(grow(a))[3]; }",
        "g()",
        3,
    ),
    "length from a sum": ("int h<int N>(int a[N + 1]) { return N; } int g() { int a[5]; return h(a); }", "g()", 4),
    "recursion that ends": ("int sum<int N>() { if (N == 0) return 0; else return N + sum<N - 1>(); }", "sum<4>()", 10),
    "default from an earlier parameter": ("int h<int A, int B = A * 2>() { return B; }", "h<3>()", 6),
    "constant requirement as a length": (
        "interface I { static const int N; } struct A : I { static const int N = 3; }"
        "int h<T : I>() { int a[T.N * 2]; return a.getCount(); }",
        "h<A>()",
        6,
    ),
    "nested generic type": (
        "struct A<int M> { struct B<int N> { static int get<int K>() { return M * 100 + N * 10 + K; } } }",
        "A<1>.B<2>.get<3>()",
        123,
    ),
    "static member of each instance": (
        "struct C<T> { static int n = 0; } int g() { C<int>.n = 2; C<float>.n += 5; return C<int>.n; }",
        "g()",
        2,
    ),
    "local struct": ("T h<T>(T x) { struct L { T v; T get() { return v; } } L l = { x }; return l.get(); }", "h(6)", 6),
    "inferred through a constraint": (
        "interface I<U> { U get(); } struct A : I<half> { half get() { return 1.0h; } }"
        "int h<U, T : I<U>>(T x) { return sizeof(U); }",
        "h(A())",
        2,
    ),
    "inferred from a constructor": ("struct Box<T> { T v; __init(T x) { v = x; } }", "Box(2.5).v", 2.5),
    "constraint on an associated type": (
        "interface I { associatedtype V; V get(); } struct A : I { typealias V = int; int get() { return 4; } }"
        "T.V twice<T : I>(T x) where T.V : IArithmetic { return x.get() + x.get(); }",
        "twice(A())",
        8,
    ),
    "optional equality": (
        "int h<T>(T x) where optional T == int { if (T is int) return x; return 1; }",
        "h(5) + h(2.0)",
        6,
    ),
    "two instances of one interface": (
        "interface I<T> { int get(T x); } struct A : I<int>, I<float> { int get(int x) { return 1; }"
        "int get(float x) { return 2; } } int h<U, T : I<U>>(U u, T x) { return x.get(u); }",
        "h(1, A()) * 10 + h(1.0, A())",
        12,
    ),
    "extension under a constraint": (
        "struct S<T> {} extension<T : IFloat> S<T> { int k() { return 1; } }"
        "extension<T : IInteger> S<T> { int k() { return 2; } }",
        "S<float>().k() * 10 + S<int>().k()",
        12,
    ),
    "own arithmetic": (
        "struct R : IComparable { int v; bool equals(R o) { return v == o.v; } bool lessThan(R o) { return v > o.v; }"
        "bool lessThanOrEquals(R o) { return v >= o.v; } }",
        "min(R(1), R(5)).v + int(R(1) != R(2))",
        6,
    ),
    "two packs": (
        "void step(inout float s, float a, float b) { s += a * b; }"
        "float inner<each T>(expand each T a, expand each T b) where T == float"
        "{ float s = 0; expand step(s, each a, each b); return s; }",
        "inner(1.0, 2.0, 3.0, 4.0)",
        11,
    ),
    "pack inside a pattern": (
        "struct W<T> { T v; } int h<each T>(expand W<each T> w) { return sizeof(Tuple<expand each T>); }",
        "h(W<int>(1), W<half>(1.0h))",
        6,
    ),
    "empty pack": ("int h<each T>(expand each T x) { return countof(T); }", "h() + h(1, 2.0)", 2),
    "mapped value pack": (
        "void add(inout int s, int x) { s += x; } int sum<let each D : int>() { "
        "int s = 0; expand add(s, each D); return s; }"
        "int more<let each D : int>() { return sum<expand (each D) + 1>(); }",
        "more<1, 2>()",
        5,
    ),
    "lambda in a lambda in a method": (
        "struct S { int a; int h(int b) { let f = (int c) => (() => a + b + c)(); return f(100); } }",
        "S(1).h(10)",
        111,
    ),
    "function as a value": (
        "int neg(int x) { return -x; } int h<F : IFunc<int, int>>(F f) { return f(3); }",
        "h(neg)",
        -3,
    ),
    "enum with methods": (
        "interface I { int k(); } enum E { A = 2, B } extension E : I { int k() { return int(this) * 2; } }"
        "int h(I i) { return i.k(); }",
        "h(E.B)",
        6,
    ),
}

CONSTANTS = {
    "real arithmetic in a length": (
        "static const float k = 2.5; int g() { int a[int(k * 2)]; return a.getCount(); }",
        "g()",
        5,
    ),
    "table in a length": (
        "static const int sizes[] = { 2, 7 }; int g() { int a[max(sizes[1], 3)]; return a.getCount(); }",
        "g()",
        7,
    ),
    "wrapping": ("enum E : uint8_t { A = uint8_t(200) + uint8_t(100) }", "int(E.A)", 44),
    "wrapping of a generic value": (
        "int h<uint N>() { if (N - 1 < 5) return 1; if ((N + 0x80000000u) * 2u / 2u == N) return 2; return 3; }",
        "h<0>() * 10 + h<1>()",
        21,
    ),
    "wrapping of a generic argument": (
        "int big<uint M>() { return M > 5 ? 1 : 0; } int yes<bool B>() { return B == true ? 1 : 0; }"
        "int h<uint N>() { return big<N - 1>() * 10 + yes<N + 2>(); }",
        "h<0>()",
        11,
    ),
    "wrapping of a type's generic argument": (
        "struct S<uint M> { int v; int k() { return M > 5 ? v : 0; } } S<N - 1> make<uint N>() { return { 3 }; }"
        "int g() { S<0xffffffffu> s = make<0>(); return s.k() + make<0>().k(); }",
        "g()",
        6,
    ),
    "shift by the whole width": (
        "int g() { const uint k = 1u << 32; int a[k + 1]; return a.getCount() * 10 + (() => k)(); }",
        "g()",
        10,
    ),
    "generic shift by the whole width": (
        "int h<uint N>() { if ((1u << N) - 1 == ~0u) return 1; if (-8 >> N == -1) return 2; return 3; }",
        "h<32>() * 100 + h<31>() * 10 + h<1>()",
        123,
    ),
    "generic length with a division": (
        "struct W<int N> { int a[(N + 3) / 4]; }"
        "int h<int M>(W<M> w) { int b[(M + 3) / 4] = w.a; return b.getCount(); }",
        "h(W<9>())",
        3,
    ),
    "flags": ("[Flags] enum E { A, B, C = 16, D }", "int(E.B | E.D)", 34),
    "used before it is declared": ("static const int a = b + 1; static const int b = 2;", "a", 3),
}

CASES = {**OVERLOADS, **CONVERSIONS, **GENERICS, **CONSTANTS}


@pytest.mark.parametrize("name", CASES)
def test_value(name):
    declarations, expression, value = CASES[name]
    assert load(f"{declarations}\nfloat result() {{ return float({expression}); }}").result() == value


def test_long_chains_stay_shallow():
    terms = " + ".join(["x"] * 3000)
    arms = " else ".join(f"if (x == {i}) y = {2 * i};" for i in range(300))
    module = load(f"int sum(int x) {{ return {terms}; }} int pick(int x) {{ int y = -1; {arms} return y; }}")
    assert (module.sum(2), module.pick(299), module.pick(300)) == (6000, 598, -1)


@pytest.mark.parametrize("arm", ["switch (E(x)) { case E.A: return 7; }", "do { continue; } while (false);"])
def test_an_arm_of_a_long_chain_never_falls_into_the_next(arm):
    others = " ".join(f"else if (x == {100 + i}) y = {i};" for i in range(20))
    source = f"enum E {{ A, B }} int f(int x) {{ int y = -1; if (x == 1) {{ {arm} }} {others} else y = 55; return y; }}"
    assert load(source).f(1) == -1


def test_a_generic_argument_of_an_attribute_is_checked_in_the_instance():
    source = "[numthreads(N, 1, 1)] int size<int N>() { return N; } int f() { return size<0>(); }"
    with pytest.raises(ombre.CompileError, match="must be from 1 to 65536, not 0"):
        load(source).f()


def test_diamonds_of_interfaces_and_nested_lists_do_not_multiply():
    source = "interface I0<T> { int get(); } struct S0 { int a; __init(int x) { a = x; } }"
    for i in range(30):
        source += f"""
            interface A{i}<T> : I{i}<T> {{}} interface B{i}<T> : I{i}<T> {{}}
            interface I{i + 1}<T> : A{i}<T>, B{i}<T> {{}}
            struct S{i + 1} {{ S{i} a; }} extension S{i + 1} {{ __init(S{i} x, int y) {{ a = x; }} }}"""
    source += f"""
        int use<T : I30<int>>(T x) {{ return x.get(); }}
        int f() {{ S30 s = {"{" * 31}7{"}" * 31}; return s{".a" * 31}; }}"""
    assert load(source).f() == 7


def test_modules_link_constants_and_reexport(tmp_path):
    (tmp_path / "inner_part.slang").write_text("implementing inner; public int scaled(int x) { return x * factor; }")
    (tmp_path / "inner.slang").write_text("module inner; __include inner_part; extern static const int factor = 1;")
    (tmp_path / "outer.slang").write_text("module outer; __exported import inner;")
    source = "import outer; export static const int factor = 5; int f(int x) { return scaled(x); }"
    assert load(source, include_dirs=[tmp_path]).f(3) == 15


# Each defines `f`, which computes x cubed.
DIFFERENTIABLE = {
    "rule with no body": """
        DifferentialPair<float> rule(DifferentialPair<float> x)
        { return diffPair(x.p * x.p * x.p, 3 * x.p * x.p * x.d); }
        [ForwardDerivative(rule)] float cube(float x);
        [Differentiable] float f(float x) { return cube(x); }""",
    "rule in lower case": """
        float cube(float x) { return x * x * x; }
        [forwardderivativeof(cube)] DifferentialPair<float> rule(DifferentialPair<float> x)
        { return diffPair(cube(x.p), 3 * x.p * x.p * x.d); }
        [Differentiable] float f(float x) { return cube(x); }""",
    "no_diff in a definition only": """
        [Differentiable] float times(float x, float y);
        [Differentiable] float f(float x) { return times(3 * x, x * x) - 2 * detach(x * x * x); }
        [Differentiable] float times(float x, no_diff float y) { return x * y; }""",
    "generic rule": """
        T cube<T : IFloat>(T x) { return x * x * x; }
        [ForwardDerivativeOf(cube)] DifferentialPair<float> rule(DifferentialPair<float> x)
        { return diffPair(cube(x.p), 3 * x.p * x.p * x.d); }
        [Differentiable] float f(float x) { return cube(x); }""",
    "rule that takes this": """
        struct S : IDifferentiable
        {
            float a;
            [ForwardDerivative(rule)] float cube() { return a * a * a; }
            static DifferentialPair<float> rule(DifferentialPair<S> s)
            { return diffPair(s.p.cube(), 3 * s.p.a * s.p.a * s.d.a); }
        }
        [Differentiable] float f(float x) { return S(x).cube(); }""",
    "rule of an accessor": """
        struct S : IDifferentiable
        {
            float a;
            property float cube { [ForwardDerivative(rule)] get { return a * a * a; } }
            static DifferentialPair<float> rule(DifferentialPair<S> s)
            { return diffPair(s.p.cube, 3 * s.p.a * s.p.a * s.d.a); }
        }
        [Differentiable] float f(float x) { return S(x).cube; }""",
    "rule of a constructor": """
        struct S : IDifferentiable
        {
            float a;
            [ForwardDerivative(rule)] __init(float x) { a = x * x * x; }
            static DifferentialPair<S> rule(DifferentialPair<float> x)
            { S d; d.a = 3 * x.p * x.p * x.d; return diffPair(S(x.p), d); }
        }
        [Differentiable] float f(float x) { return S(x).a; }""",
    "captured value": """
        [Differentiable] float f(float x) { let times = (float y) => x * y; return times(times(x)); }""",
    "differentiable functor": """
        struct Square : IDifferentiableFunc<float, float>
        { [Differentiable] float operator()(float x) { return x * x; } }
        [Differentiable] float apply(IDifferentiableFunc<float, float> g, float x) { return g(x); }
        [Differentiable] float f(float x) { return x * apply(Square(), x); }""",
    "pack": """
        [Differentiable] void times<T : IFloat>(inout float p, T x) { p *= x.toFloat(); }
        [Differentiable] float product<each T : IFloat>(expand each T x)
        { float p = 1; expand times(p, each x); return p; }
        [Differentiable] float f(float x) { return product(x, x, x); }""",
    "base struct": """
        struct A : IDifferentiable { float a; int tag; [Differentiable] float square() { return a * a; } }
        struct B : A { float b; }
        [Differentiable] float f(float x) { B v = { { x, 1 }, x }; return v.square() * v.b; }""",
    "conformance in an extension": """
        struct S<T> { T a; int n; }
        extension<T : IDifferentiable> S<T> : IDifferentiable {}
        [Differentiable] float cube(S<float> s) { return s.a * s.a * s.a; }
        [Differentiable] float f(float x) { return cube({ x, 1 }); }""",
    "supplied dadd": """
        struct S : IDifferentiable { float a[2]; int n; }
        [Differentiable] float f(float x)
        { S.Differential d = { { x, x * x } }; return S.dadd(S.dadd(d, d), S.dzero()).a[1] * x / 2; }""",
    "interface value": """
        interface I : IDifferentiable { associatedtype V : IFloat; [Differentiable] V get(); }
        struct A : I { typealias V = float; float a; [Differentiable] float get() { return a * a; } }
        struct B : I { typealias V = float2; float a; int n; [Differentiable] float2 get() { return a * a; } }
        [Differentiable] I make(float x) { if (x > 0) return A(x); return B(x, 1); }
        [Differentiable] float f(float x) { let i = make(x); return i.get().toFloat() * x; }""",
}


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_derivative(name):
    check_derivatives(DIFFERENTIABLE[name], lambda x: x**3)
