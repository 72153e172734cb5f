"""Programs that nobody would write on purpose, most of them found by fuzzing. Each gets an error at a place."""

import pytest
from language_checks import load

import ombre

PAIRED = """
[Differentiable] X same(X v) { return v; }
float f(float x) { PAIR<X> pair; fwd_diff(same)(pair); return x; }
"""
VALUE_PAIRED = PAIRED.replace("PAIR", "DifferentialPair")
POINTER_PAIRED = PAIRED.replace("PAIR", "DifferentialPtrPair")


@pytest.mark.parametrize(
    "source, code",
    [
        ("static const float z = missing; static const float y = min(z, 2.0);", "undefined-name"),
        (
            "static const float z = missing; void g<let N : int>() { const float a = N > 0 ? z : 2.0; }",
            "undefined-name",
        ),
        ("struct S { int operator(); } void g(S s) { s(); }", "syntax"),
        ("int operator+; int g() { return 1 + 2; }", "syntax"),
        ("struct S { int __init; } S g() { return S(1); }", "reserved-name"),
        ("enum E { __init } E g() { return E(1.5, 2); }", "reserved-name"),
        ("struct S { int __subscript(int i) { return i; } } int g(S s) { return s[0]; }", "reserved-name"),
        ("void g() { (__intrinsic_asm()); }", "undefined-name"),
        ("struct S { __subscript(int a[S()[0]]) -> int { set {} } }", "cyclic-definition"),
        ("void g<T, U>(T a) where T == U where U == Optional<T> { a = 32; }", "limit"),
        ("__intrinsic_type(buffer) struct S {} S g() { return S(1); }", "no-constructor"),
        ("bool g(float a[2]) { return __all(a); }", "not-accessible"),
        ("uint g(int a) { return __elementCount(a); }", "not-accessible"),
        ("struct S : __Sampled {}", "not-accessible"),
        ("struct S : __FloatElements { float x; } S g(S s) { return sin(s); }", "invalid-base"),
        ("interface IReal : __BuiltinFloatingPointType {} extension int : IReal {}", "invalid-base"),
        ("float f(float x) { Texture2D<float2x2> t; return t[uint2(0)][0][0]; }", "invalid-type"),
        ("enum X : IDifferentiable { A } extension X { typealias Differential = X; }" + VALUE_PAIRED, "unsupported"),
        (
            "enum X { A } extension X : IDifferentiablePtrType { typealias Differential = X; }" + POINTER_PAIRED,
            "unsupported",
        ),
    ],
)
def test_an_odd_program_gets_an_error_at_a_place(source, code):
    with pytest.raises(ombre.CompileError) as caught:
        load(source).f(1.0)
    first = caught.value.diagnostics[0]
    assert first.code == code
    assert first.line > 0


def test_a_built_in_type_may_conform_to_an_interface_that_inherits_its_own():
    module = load("""
        interface IReal : __BuiltinFloatingPointType {}
        extension float : IReal {}
        T lowered<T : IReal>(T x) { return floor(x); }
        float f(float x) { return lowered(x); }
    """)
    assert module.f(2.5) == 2.0
