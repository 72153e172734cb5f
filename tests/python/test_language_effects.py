"""Which side effects happen, and in what order. `note` appends a digit to `trace`."""

import pytest
from language_checks import check_derivatives, check_values

NOTES = """
    static int trace = 0;
    int note(int digit) { trace = trace * 10 + digit; return digit; }
    int[2] pair(int digit) { return {note(digit), 0}; }
    """


def check_trace(before, statements, expected):
    check_values(f"{NOTES} {before} float f(float x) {{ {statements} return trace; }}", lambda x: expected)


@pytest.mark.parametrize(
    ("before", "statements", "expected"),
    [
        ("", "note(pair(1).getCount());", 12),
        ("", "int grid[2][3]; int i = 0; note(grid[i++].getCount()); note(i);", 31),
        ("struct S { property int[2] p { get { return pair(1); } } }", "S s; note(s.p.getCount());", 12),
        ("void g(int all[]) { note((note(1), all).getCount()); }", "g(pair(3));", 312),
        ("static int count = pair(1).getCount();", "note(count);", 12),
        ("void g(int i) { static int n = pair(i).getCount(); note(n); }", "note(3); g(1); g(4);", 3122),
        ("", "const int n = pair(1).getCount(); int a[n]; note(a.getCount());", 12),
        ("", f"note(int2(note(1), 2).y {'+ 0' * 100} + int2(note(3), 2).y {'+ 0' * 300});", 134),
        ("void g<int N>() { if (int2(note(1), N).y == 2) note(3); else note(4); }", "g<2>(); g<5>();", 1314),
        ("int g<int N>() { return int2(note(1), N).y == 2 ? 3 : 4; }", "note(g<2>());", 13),
        ("int g<int N>() { return select(N == 2, 1, note(5)) == 1 ? 3 : 4; }", "note(g<2>());", 53),
        ("void g<int N>() { if (pair(1).getCount() > N) g<N + 1>(); }", "g<0>();", 111),
    ],
)
def test_an_expression_with_a_known_value_keeps_its_effects(before, statements, expected):
    check_trace(before, statements, expected)


@pytest.mark.parametrize(
    ("before", "statements"),
    [
        ("", "int a[pair(1).getCount()]; note(a.getCount());"),
        ("static const int n = pair(trace).getCount();", "note(n);"),
        ("", "static const int n = pair(int(x)).getCount(); note(n);"),
        ("", "note(sizeof(note(1)) / 2);"),
    ],
)
def test_what_must_be_constant_has_no_effects(before, statements):
    check_trace(before, statements, 2)


def test_a_constant_may_call_a_function_that_counts_a_result():
    source = "int g() { return pair(1).getCount(); } static const int n = g(); float f(float x) { return n; }"
    check_values(NOTES + source, lambda x: 2)


def test_an_effect_of_a_counted_array_has_its_derivative():
    source = """
        [Differentiable] float[2] square(inout float y) { y *= y; return {y, y}; }
        float[3] plain(float y) { return {y, y, y}; }
        [Differentiable] float f(float x) { int n = square(x).getCount() + plain(x).getCount(); return n * x; }"""
    check_derivatives(source, lambda x: 5 * x * x)


def test_an_expansion_runs_before_the_other_arguments_as_in_slang():
    before = "Tuple<int, int> b() { return makeTuple(note(2), 0); } void g(int p, int q, int r) {}"
    check_trace(before, "g(note(1), expand each b());", 221)


THROWERS = """
    enum Failure { Bad }
    interface IChange { [mutating] void change(inout int value, bool fails) throws Failure; }
    struct Add : IChange
    {
        int calls;
        [mutating] void change(inout int value, bool fails) throws Failure { value += 2; if (fails) throw Failure.Bad; }
    }
    struct Keep : IChange { [mutating] void change(inout int value, bool fails) throws Failure {} }
    struct Box
    {
        int plain;
        int bits : 8;
        int2 stored;
        property int2 p { get { return stored; } set { stored = newValue; } }
        __subscript(int i) -> int { get { return stored[i]; } set { stored[i] = newValue; } }
    }
    """


@pytest.mark.parametrize("fails", [False, True])
@pytest.mark.parametrize("changer", ["Add c = {};", "IChange c = Keep(); if (x < 100) c = Add(0);"])
@pytest.mark.parametrize("place", ["box.plain", "box.bits", "box.p.y", "box[1]"])
def test_an_inout_argument_is_written_back_whether_or_not_the_callee_throws(place, changer, fails):
    statements = f"""
        Box box = {{}};
        {place} = 1;
        {changer}
        do {{ try c.change({place}, {int(fails)}); }} catch {{ note(9); }}
        note({place});"""
    check_trace(THROWERS, statements, 93 if fails else 3)


def test_a_property_is_written_back_before_an_error_leaves_the_function():
    before = "void g(inout Box box) throws Failure { defer note(box.p.x); Add c = {}; try c.change(box.p.x, true); }"
    check_trace(THROWERS + before, "Box box = {}; do { try g(box); } catch { note(box.p.x); }", 22)
