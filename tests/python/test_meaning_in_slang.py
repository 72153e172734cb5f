"""Corners of the language where the expected value is the one that slangc 2026.14 gives."""

import pytest
from language_checks import load

PAIR = "struct S { int2 a = {1, 2}; int2 b; };"
FOUR = "return int4(s.a, s.b);"
ROWS = "return int4(m[0], m[m.getCount() - 1]);"


@pytest.mark.parametrize(
    "before, body, expected",
    [
        (PAIR, "S s = S(v);" + FOUR, [7, 7, 0, 0]),
        (PAIR, "S s = (S)v;" + FOUR, [7, 7, 0, 0]),
        (PAIR, "S s = {v};" + FOUR, [7, 7, 0, 0]),
        (PAIR, "S s = {v, 3};" + FOUR, [7, 7, 3, 3]),
        (PAIR, "S s = {{v, 1}, 3};" + FOUR, [7, 1, 3, 3]),
        (PAIR, "S s = {v, 3, 4};" + FOUR, [7, 3, 4, 0]),
        (PAIR, "S s = S(0);" + FOUR, [0, 0, 0, 0]),
        (PAIR, "S s = (S)0;" + FOUR, [1, 2, 0, 0]),
        (PAIR, "S all[2] = {v, 2, 3, 4}; S s = all[0];" + FOUR, [7, 2, 3, 4]),
        (PAIR, "S all[2] = {{}, {v, 2}}; S s = all[1];" + FOUR, [7, 7, 2, 2]),
        ("struct S { int a = 4, b = 5; };", "S s = (S)0, t = S(0); return int4(s.a, s.b, t.a, t.b);", [4, 5, 0, 5]),
        ("struct S { int2 a, b, c; };", "S s = S(v, 3);" + FOUR, [7, 7, 3, 3]),
        ("struct B { int2 a; }; struct S : B { int2 b; };", "S s = {v, 3};" + FOUR, [7, 7, 3, 3]),
        ("struct S<T> { T a, b; };", "S<int2> s = {v, 3};" + FOUR, [7, 7, 3, 3]),
        ("struct I { int2 a; }; struct S { I i; int2 b; };", "S s = {v, 3}; return int4(s.i.a, s.b);", [7, 3, 0, 0]),
        ("", "Tuple<int2, int2> t = {v, 2}; return int4(t._0, t._1);", [7, 7, 2, 2]),
        ("", "int2 a[2] = {v, 2}; return int4(a[0], a[1]);", [7, 2, 0, 0]),
        ("", "int2x2 m = {v, 2};" + ROWS, [7, 7, 2, 2]),
        ("", "int2x2 m = int2x2(v, 2);" + ROWS, [7, 7, 2, 2]),
        ("", "int2x2 m = {{v, 1}, 2};" + ROWS, [7, 1, 2, 2]),
        ("", "int2x2 m = {v, 2, 3};" + ROWS, [7, 2, 3, 0]),
        ("", "int3x2 m = {v, 2, 3};" + ROWS, [7, 7, 3, 3]),
        ("", "int3x2 m = {v, 2};" + ROWS, [7, 7, 2, 2]),
    ],
)
def test_a_list_is_first_the_arguments_of_a_constructor(before, body, expected):
    assert load(f"{before} int4 f(int v) {{ {body} }}").f(7).tolist() == expected
