"""Source that cannot mean what it says is an error, and what only looks like it keeps compiling."""

import math
import pickle

import pytest
from language_checks import load

import ombre
from ombre import slangtorch


def codes_of(source, **options):
    with pytest.raises(ombre.CompileError) as caught:
        load(source, **options)
    return [(error.code, error.line) for error in caught.value.diagnostics]


@pytest.mark.parametrize(
    "body",
    [
        "double x = 1e-60;",
        "double x = 1e300;",
        "double x = 1e999l;",
        "float x = 0x1p-200;",
        "float x = 1e300l;",
        "half x = 70000.0h;",
        "half x = 1e-9;",
        "half2 x = {1, 100000};",
        "half3 x = half3(1e10);",
        "int x = 5000000000;",
        "int x = 3000000000;",
        "int x = -2147483649;",
        "int x = 0x1ffffffff;",
        "int x = 3e10;",
        "uint x = -1.0;",
        "uint8_t x = 256;",
        "int8_t x = 200;",
        "int2 x = int2(5000000000, 1);",
        "int x; x = 5000000000;",
        "int x[2] = {1, 5000000000};",
        "Pair x = {1, 70000};",
        "Pair x = Pair(70000, 1);",
        "switch (1) { case 5000000000: break; }",
    ],
)
def test_a_literal_that_does_not_fit(body):
    assert codes_of(f"struct Pair {{ int16_t a, b; }};\nvoid f() {{ {body} }}") == [("literal-range", 2)]


@pytest.mark.parametrize(
    "kind, literal, expected",
    [
        ("int", "0xffffffff", -1),
        ("uint", "-1", 2**32 - 1),
        ("uint", "4294967295", 2**32 - 1),
        ("int8_t", "0xff", -1),
        ("uint8_t", "-1", 255),
        ("int8_t", "-128", -128),
        ("uint8_t", "(uint8_t)300", 44),
        ("int", "int(5000000000)", 705032704),
        ("int", "2.5", 2),
        ("half", "65504", 65504),
        ("half", "half(1e10)", math.inf),
        ("float", "3.402823466e38", (2 - 2**-23) * 2**127),
        ("float", "1e-45", 2**-149),
        ("float", "0e-999", 0),
        ("float", "-1.#INF", -math.inf),
        ("double", "1e300l", 1e300),
    ],
)
def test_a_literal_that_fits(kind, literal, expected):
    assert load(f"{kind} f() {{ return {literal}; }}").f() == expected


def test_a_comment_that_takes_in_code():
    assert codes_of("float f(float x)\n{ // C:\\shaders\\\n x *= 2;\n return x; }") == [("continued-comment", 2)]
    harmless = "// /\\\n// \\/\n// end \\\n\n#if 0\n// skipped \\\nint x;\n#endif\nint f() { return 1; }"
    assert load(harmless).diagnostics == []


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_comment_that_is_closed_by_the_next():
    module = load("int f(int x) { /* doubles\n x *= 2;\n /* done */ return x; } /* see *.h or a/*.h */")
    assert [(warning.code, warning.line) for warning in module.diagnostics] == [("nested-comment", 3)]


def test_a_define_that_overrides_the_callers(tmp_path):
    assert codes_of("\n#define N 4", defines={"N": 64}) == [("macro-overridden", 2)]
    (tmp_path / "other.slang").write_text("#define N 4")
    assert codes_of("import other;", defines={"N": 64}, include_dirs=[tmp_path]) == [("macro-overridden", 1)]


@pytest.mark.parametrize("before", ["#ifndef N\n#define N 4\n#endif", "#define N 64", "#define FLAG"])
def test_a_define_that_agrees_with_the_callers(before):
    module = load(before + "\nint f() { return N; }", defines={"N": 64, "FLAG": True})
    assert module.f() == 64 and module.diagnostics == []


def test_every_door_shows_every_warning(tmp_path):
    path = tmp_path / "octal.slang"
    path.write_text("int f() { return 010; }")
    with pytest.warns(RuntimeWarning):
        module = ombre.load(path, device="interpreter")
    for door in (
        lambda: ombre.load(path),
        lambda: ombre.compile(path.read_text()),
        lambda: slangtorch.loadModule(path),
        lambda: pickle.loads(pickle.dumps(module)),
        lambda: pickle.loads(pickle.dumps(module.f)),
    ):
        with pytest.warns(RuntimeWarning, match="octal-literal") as shown:
            door()
        assert [warning.filename for warning in shown] == [__file__]
