"""The preprocessor, literals, and the places where the grammar is ambiguous."""

import pytest
from language_checks import load

import ombre


def evaluate(expression, before="", kind="int", **options):
    return load(f"{before}\n{kind} f() {{ return {expression}; }}", **options).f()


@pytest.mark.parametrize(
    "before, expression, expected",
    [
        ("#define TWICE(x) (2 * (x))", "TWICE(TWICE(1 + 2))", 12),
        ("#define JOIN(a, b) a##b\n#define xy 7", "JOIN(x, y) + JOIN(1, 0) + JOIN(, 2)", 19),
        ("#define CALL(f, ...) f(__VA_ARGS__)", "CALL(max, 3, 4)", 4),
        ("#define MAX(a, ...) max(a, 0, ##__VA_ARGS__)", "MAX(5)", 5),
        ("static const int n = 3;\n#define n (n + 1)", "n", 4),
        ("#define ID(x) x\n#define NAME ID", "NAME(6)", 6),
        ("#define SUM 1 + \\\n 2", "SUM", 3),
        ("#define A 2\n#undef A\n#ifndef A\n#define A 5\n#endif", "A", 5),
        (
            "#if 0\nit's ` skipped\n#if 1\n#endif\n#elif 2 > 1 && !defined(B)\n#define B 8\n#else\n#define B 9\n#endif",
            "B",
            8,
        ),
        ("#if 1 || 1 / 0\n#define C (1 << 4)\n#endif", "C", 16),
        ("\n\n", "__LINE__", 4),
    ],
)
def test_macros(before, expression, expected):
    assert evaluate(expression, before) == expected


def test_defines_come_from_the_caller():
    assert evaluate("N * N", defines={"N": 7}) == 49


def test_includes_search_beside_the_file_and_then_the_include_folders(tmp_path):
    (tmp_path / "my lib").mkdir()
    (tmp_path / "my lib" / "a.h").write_text('#pragma once\n#include "b.h"\nint a() { return b + 1; }')
    (tmp_path / "my lib" / "b.h").write_text("static const int b = 10;")
    (tmp_path / "b.h").write_text("static const int b = 20;")
    before = '#include "a.h"\n#include <my lib/a.h>'
    assert evaluate("a()", before, include_dirs=[tmp_path, tmp_path / "my lib"]) == 11


@pytest.mark.parametrize(
    "kind, expression, expected",
    [
        ("int", "0x1F + 0b101 + 'a' + '\\n'", 143),
        ("int", "-2147483648", -(2**31)),
        ("uint", "0xFFFFFFFF / 2", 2**31 - 1),
        ("int64_t", "5000000000 * 2", 10**10),
        ("float", "1.e1 + .5f + 0x1.8p1 + 2.h", 15.5),
        ("double", "0.1l", 0.1),
        ("float", "16777217.00000000000000001", 16777218),
        ("float", "0x1.ffffffp0", 2 - 2**-23),
        ("float", "1#INF", float("inf")),
        ("float", "dot(2.xx, 1.5.xx)", 6),
    ],
)
def test_literals(kind, expression, expected):
    assert evaluate(expression, kind=kind) == expected


@pytest.mark.parametrize(
    "body, expected",
    [
        ("int a = 1, b = 2, c = 3; return both(a < b, c > (a));", 1),
        ("int a = 5; return (a) - 1 + (int) - 1.5;", 3),
        ("Box<Box<int>> b = {{64}}; b.value.value >>= 2; return b.value.value >> 1;", 8),
        ("return size<(8 >> 1)>() + size<1 + 2>();", 7),
        ("int sample = 2, linear = 3, module = 4; sample *= linear; return sample + module;", 10),
        ("int a[2][3]; int[3][2] b = a; return b.getCount() * 10 + b[0].getCount();", 23),
        ("int sum = 0; $for (i in Range(1, 4)) sum += i; return sum;", 6),
    ],
)
def test_ambiguous_grammar(body, expected):
    source = f"""
        struct Box<T> {{ T value; }}
        int both(bool p, bool q) {{ return int(p && q); }}
        int size<let N : int>() {{ return N; }}
        int f() {{ {body} }}"""
    assert load(source).f() == expected


def test_windows_text_and_accents_mean_the_same(tmp_path):
    path = tmp_path / "café.slang"
    text = "#define N 1 + \\\n 2\nint f()\n{\n\tint θ = N; // @\n\treturn θ;\n}\n"
    path.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode().replace(b"@", b"caf\xe9"))
    assert ombre.load(path, device="interpreter").f() == 3


def test_a_register_keeps_its_space():
    source = "RWStructuredBuffer<float> b : register(u3, space2); float f() { return b[0]; }"
    assert "register(u3, space2)" in load(source).f.emit("hlsl")


def test_long_chains_are_not_nesting():
    arms = " else ".join(f"if (x == {i}) y = {2 * i};" for i in range(1200))
    module = load(
        f"int f(int x) {{ return {' + '.join(['x'] * 1500)}; }} int g(int x) {{ int y = -1; {arms} return y; }}"
    )
    assert module.f(2) == 3000
    assert module.g(1199) == 2398


@pytest.mark.parametrize(
    "source",
    [
        "int f() { return " + "(" * 5000 + "1" + ")" * 5000 + "; }",
        "void f() " + "{" * 5000 + "}" * 5000,
        "float f(float x) { return x" + ".x" * 5000 + "; }",
        "#define ID(x) x\nstatic const int n = " + "ID(" * 300 + "1" + ")" * 300 + ";",
    ],
    ids=["parentheses", "blocks", "members", "macro calls"],
)
def test_deep_nesting_is_refused(source):
    with pytest.raises(ombre.CompileError, match="more than"):
        load(source)
