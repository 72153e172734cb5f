"""Past each limit of docs/limits.md there is a clear error, and large programs below them work."""

import numpy as np
import pytest
from language_checks import load

import ombre


def numbered(line, count):
    return "".join(line.replace("#", str(at + 1)).replace("@", str(at)) + "\n" for at in range(count))


def source(declarations, body):
    return f"{declarations}\n[Differentiable] float f(float x) {{ {body} }}"


@pytest.mark.slow
@pytest.mark.parametrize(
    "declarations, body, message",
    [
        ("#define C(a) a##a\n#define D(a) C(a)", f"return {'D(' * 40}x{')' * 40};", "macros expand to more than"),
        ("[Differentiable] float g<let N : int>(float x) { return g<N + 1>(x); }", "return g<0>(x);", "500 deep"),
        ("typealias T0 = float;" + numbered("typealias T# = Tuple<T@, T@>;", 40), "T40 t; return x;", "10000 parts"),
        ("struct S0 { float a; }" + numbered("struct S# { S@ a, b; }", 20), "S20 s; return x;", "65536 fields"),
        ("", "[ForceUnroll] for (int i = 0; i < 1000000; i++) x = sin(x); return x;", "more than 4096 times"),
        ("", numbered("[ForceUnroll] for (int i# = 0; i# < 1000; i#++)", 3) + "x = sin(x); return x;", "500000 inst"),
        ("", "float a[20000000]; return a[int(x)];", "length of an array must be from 0 to 16777216"),
        ("", "float a[65536][65536][65536][65536]; return a[int(x)][1][2][3];", "more than 268435456 numbers"),
        ("", numbered("defer x *= #; if (x > #) return x;", 300) + "return x;", "32768 deferred statements"),
    ],
    ids=["macros", "generics", "types", "fields", "trips", "unrolling", "length", "numbers", "defers"],
)
def test_past_a_limit_is_an_error_at_a_place(declarations, body, message):
    with pytest.raises(ombre.CompileError, match=message) as caught:
        load(source(declarations, body)).f(1.0)
    assert caught.value.diagnostics[0].line > 0


def test_a_file_that_includes_itself_is_refused(tmp_path):
    (tmp_path / "self.slang").write_text('#include "self.slang"\n' * 2)
    with pytest.raises(ombre.CompileError, match="includes nest more than 200 deep"):
        ombre.load(tmp_path / "self.slang")


def test_many_overloads_still_allow_a_conversion():
    declarations = numbered("struct S# { int v; } int g(S# s) { return #; }", 50) + "struct Derived : S7 {}"
    assert load(source(declarations, "S41 s; Derived d; return 100 * g(s) + g(d);")).f(0.0) == 4107


def test_a_long_array_may_leave_out_most_of_its_list():
    declarations = "struct S : IDifferentiable { float v = 3; int k = 2; }"
    body = "float a[100000] = {x, 2}; S s[70000]; int i = int(x); return a[i - 1] * a[i] * s[i].v + a[i * 99999];"
    value, pullback = ombre.vjp(load(source(declarations, body)).f, 1.5)
    assert value == 9 and pullback(1.0)[0] == 6


def test_the_interpreter_stops_a_tape_at_its_limit(monkeypatch):
    monkeypatch.setenv("OMBRE_TAPE_MIB", "1")
    module = load("[Differentiable] float f(float x, int n) {\nwhile (n-- > 0) x = sin(x); return x; }")
    with pytest.raises(RuntimeError, match=r":2:\d+: after \d+ trips, .* more than 1 MiB"):
        ombre.vjp(module.f, 0.5, 50_000)[1](1.0)
    assert np.isclose(ombre.vjp(module.f, 0.0, 2000)[1](1.0)[0], 1)


def nested_loops(depth, step="y = sin(y) * x;"):
    return numbered("for (int i# = 0; i# < int(x); i#++) { " + step, depth) + "}" * depth


def nested_derivatives(innermost, order):
    derivative = "[Differentiable] float g#(float x) { return fwd_diff(g@)(diffPair(x, 1.0)).d; }"
    return f"[Differentiable] float g0(float x) {{ return {innermost}; }}\n" + numbered(derivative, order)


def slope(module, x):
    return ombre.vjp(module.f, x)[1](1.0)[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    "declarations, body, message",
    [
        ("", f"float y = x; {nested_loops(257)} return y;", "loops that nest more than 256 deep"),
        (nested_derivatives("sin(x * x) * x", 30), "return g30(x);", "derivatives nest too deeply"),
        (
            "static float s = 1;",
            f"float y = x; {nested_loops(12, 'y = sin(y) * s; s = detach(y);')} return y;",
            "tapes",
        ),
    ],
    ids=["loops", "orders", "tapes"],
)
def test_a_derivative_past_a_limit_is_an_error_at_a_place(declarations, body, message):
    with pytest.raises(ombre.CompileError, match=message) as caught:
        slope(load(source(declarations, body)), 1.0)
    assert caught.value.diagnostics[0].line > 0


@pytest.mark.slow
def test_forced_inlining_stops_before_it_explodes():
    callers = numbered("[ForceInline] [Differentiable] float g#(float x) { return g@(g@(x) + #); }", 26)
    innermost = "[Differentiable] float g0(float x) { return sin(x) * x; }\n"
    module = load(source(innermost + callers, "return x > 100 ? g26(x) : x * x;"))
    assert module.f(3.0) == 9
    assert module.f.emit("ir").count("call @g") < 1000


@pytest.mark.slow
def test_a_switch_that_changes_too_many_variables_is_refused():
    cases = numbered("case #: v# = x * x; break;", 1025)
    body = f"{numbered('float v# = x;', 1025)} switch (int(x)) {{ {cases} }} {numbered('x *= v#;', 1025)} return x;"
    with pytest.raises(ombre.CompileError, match="1026 cases that change 1025 variables"):
        slope(load(source("", body)), 1.0)


def test_a_high_order_is_allowed_where_the_terms_vanish():
    assert slope(load(source(nested_derivatives("x * x * x", 30), "return g30(x) + g2(x);")), 2.0) == 6


@pytest.mark.slow
def test_reverse_mode_passes_a_deep_nest_of_loops():
    loops = numbered("for (int i# = 0; i# < (# % 4 == 1 ? int(x) : int(x) / int(x)); i#++) { y += sin(y * x) / 64;", 16)
    module = load(source("", f"float y = x; {loops}{'}' * 16} return y;"))
    for x in (1.25, 2.5):
        assert np.isclose(slope(module, x), ombre.jvp(module.f, (x,), (1.0,))[1], rtol=1e-4)


@pytest.mark.slow
def test_the_cases_of_a_long_switch_save_values_of_their_own():
    arms = [
        "y = sin(y * #) * exp(x / #); break;",
        "{ float2 v = tanh(float2(y, x) / #); y = v.x * v.y; } break;",
        "for (int k = 0; k < # % 5 + int(x); k++) y = cos(y) * x; break;",
        "y = exp(sin(y)) + #;",
    ]
    cases = "".join(f"case {number}: {arms[number % 4]}\n".replace("#", str(number + 1)) for number in range(40))
    body = f"float y = x; for (int i = 0; i < 3; i++) switch (n + 7 * i) {{ {cases} }} return y;"
    module = load(f"[Differentiable] float f(float x, int n) {{ {body} }}")
    x, n = np.full(44, 1.25, np.float32), np.arange(44, dtype=np.int32)
    forward = ombre.jvp(module.f, (x, n), (np.ones_like(x), None))[1]
    np.testing.assert_allclose(ombre.vjp(module.f, x, n)[1](np.ones_like(x))[0], forward, rtol=1e-3, atol=1e-5)


@pytest.mark.slow
def test_long_tapes_on_several_threads_give_the_gradient_or_one_error(monkeypatch):
    monkeypatch.setenv("OMBRE_THREADS", "4")
    text = "[Differentiable] float f(float x, float y, int n) {\nwhile (n-- > 0) x = x * y; return x; }"
    f = ombre.compile(text, device="cpu").f
    x = np.linspace(1, 2, 4096, dtype=np.float32).round()
    trips = np.where(np.arange(len(x)) % 256 == 0, 1_500_000, 3).astype(np.int32)

    def slope_in_y():
        return ombre.vjp(f, x, np.ones_like(x), trips)[1](np.ones_like(x))[1]

    monkeypatch.setenv("OMBRE_TAPE_MIB", "20")
    with pytest.raises(RuntimeError, match=r":2:\d+: after \d+ trips, .* more than 20 MiB"):
        slope_in_y()
    monkeypatch.delenv("OMBRE_TAPE_MIB")
    np.testing.assert_array_equal(slope_in_y(), x * trips)
