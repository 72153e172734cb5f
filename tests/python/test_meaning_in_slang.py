"""Corners of the language where the expected value is the one that slangc 2026.14 gives."""

import numpy as np
import pytest
from language_checks import load

import ombre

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


@pytest.mark.parametrize(
    "fields, values, words",
    [
        ("Wide a; uint b;", "{1, 2}, 3", [1, 0, 2, 3]),
        ("uint a; Wide b;", "1, {2, 3}", [1, 0, 2, 0, 3]),
        ("Wide a[2]; uint b;", "{{1, 2}, {3, 4}}, 5", [1, 0, 2, 0, 3, 0, 4, 5]),
        ("Odd a[2]; uint8_t b;", "{{1, 2}, {3, 4}}, 5", [0x20001, 0x5040003]),
        ("bool a; uint8_t b;", "true, 2", [1, 2]),
        ("uint2x2 a; column_major uint2x2 b;", "{1, 2, 3, 4}, {5, 6, 7, 8}", [1, 2, 3, 4, 5, 7, 6, 8]),
    ],
)
def test_the_bytes_of_a_struct(fields, values, words):
    module = load(f"""
        struct Wide {{ uint64_t key; uint count; }};
        struct Odd {{ uint16_t key; uint8_t count; }};
        struct S {{ {fields} }};
        typedef uint Words[{len(words)}];
        Words cast() {{ S s = {{ {values} }}; return reinterpret<Words>(s); }}
        Words back(Words words) {{ return reinterpret<Words>(reinterpret<S>(words)); }}
        Words loaded(ByteAddressBuffer raw) {{ return reinterpret<Words>(raw.Load<S>(0)); }}
        void stored(RWByteAddressBuffer raw) {{ S s = {{ {values} }}; raw.Store(0, s); }}""")
    assert module.cast().tolist() == module.back(words).tolist() == module.loaded(np.uint32(words)).tolist() == words
    raw = np.uint32([0] * len(words) + [99])
    module.stored(raw)
    assert raw.tolist() == [*words, 99]


def test_a_store_leaves_the_bytes_between_fields():
    raw = np.full(4, 99, np.uint32)
    source = "struct S { uint a; uint64_t b; }; void f(RWByteAddressBuffer raw) { S s = {1, 2}; raw.Store(0, s); }"
    load(source).f(raw)
    assert raw.tolist() == [1, 99, 2, 0]


def test_bit_cast_goes_by_rows_and_counts_no_padding_at_the_end():
    module = load("""
        struct Wide { uint64_t key; uint count; };
        struct M { column_major uint2x2 m; };
        uint3 wide() { Wide w = {1, 2}; return bit_cast<uint3>(w); }
        uint4 rows() { M m = {{1, 2, 3, 4}}; return bit_cast<uint4>(m); }
        uint4 columns() { column_major uint2x2 m = {1, 2, 3, 4}; return reinterpret<uint4>(m); }
        uint text() { return reinterpret<uint>("text"); }""")
    assert [f().tolist() for f in (module.wide, module.rows, module.columns)] == [[1, 0, 2], [1, 2, 3, 4], [1, 3, 2, 4]]
    with pytest.raises(ombre.CompileError, match="no-bytes"):
        module.text()


def test_the_getter_of_an_inout_property_runs_in_its_turn():
    module = load("""
        struct P
        {
            int x;
            property int p { get { return x; } set { x = newValue; } }
            [mutating] int bump() { return ++x; }
        };
        int4 all(int a, inout int b, int c, inout int d) { d += 10; return int4(a, b, c, d); }
        void both(inout int a, inout int b) { a += b; }
        int4 f(int v) { P q = {v}, r = {0}; int4 seen = all(q.bump(), q.p, q.bump(), r.p); return seen + r.x - 10; }
        int2 g(int v) { int2 a = {1, 2}; P q[2] = {{v}, {2 * v}}; int i = 0; both(a[i++], q[i].p); return a; }
    """)
    assert module.f(7).tolist() == [8, 8, 9, 10] and module.g(7).tolist() == [15, 2]
