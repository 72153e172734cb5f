"""Calling shader functions from Python: mapping, conversions, results and errors."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ombre

SOURCE = """
struct Light : IDifferentiable { float3 color; int kind; float power; }
struct Counter { float total; [mutating] void add(float x) { total += x; } static int twice(int n) { return 2 * n; } }
uniform float gain;
StructuredBuffer<float> table;

float scale(float x, float factor = 2.0) { return x * factor; }
float3 blend(float3 a, float3 b, float t) { return a + (b - a) * t; }
float2 transform(float2x3 m, float3 v) { return mul(m, v); }
float2x3 outer(float2 a, float3 b) { return float2x3(a.x * b, a.y * b); }
float split(float x, out int whole, inout float sum) { whole = int(x); sum += x; return x - whole; }
bool choose(bool flag, uint8_t n) { return flag != (n > 3); }
float3 shine(Light lights[2]) { return lights[0].color * lights[0].power + lights[1].color * lights[1].kind; }
Light[2] copies(Light light) { Light both[2] = { light, light }; both[1].kind++; return both; }
float fetch(StructuredBuffer<Light> lights, int i) { return lights[i].color.y + lights[i].kind; }
float corner(StructuredBuffer<float2x3> matrices) { return matrices[0][0][1]; }
void put(RWStructuredBuffer<float> into, StructuredBuffer<float> from, int i) { into[i] = 2 * from[i]; }
void dim(RWStructuredBuffer<Light> lights, int i) { lights[i].power *= 0.5; }
float lookup(int i) { return gain * table[i]; }
int which(float x) { return 1; }
int which(int x) { return 2; }
int which(float3 x) { return 3; }
int which(double x) { return 4; }
T last<T, let N : int>(T items[N]) { return items[N - 1]; }
int entry_point() { return 7; }
"""
LIGHTS = {"color": [[1, 2, 3], [4, 5, 6]], "kind": [0, 2], "power": [10, 20]}
RANDOM = np.random.default_rng(0)


def reals(*shape):
    return RANDOM.uniform(-1, 1, shape).astype(np.float32)


@pytest.fixture(scope="module")
def module():
    return ombre.compile(SOURCE, "interpreter")


@pytest.fixture(scope="module")
def on_cpu():
    return ombre.compile(SOURCE)


@pytest.mark.parametrize(
    "shapes",
    [
        ((), (), ()),
        ((5,), (), (5,)),
        ((4, 1), (1, 6), ()),
        ((2, 1, 3), (5, 1), (2, 5, 3)),
        ((1,), (1, 1), ()),
        ((0, 2), (2,), ()),
    ],
)
def test_leading_axes_broadcast(module, on_cpu, shapes):
    a, b, t = reals(*shapes[0], 3), reals(*shapes[1], 3), reals(*shapes[2])
    for each in (module, on_cpu):
        result = each.blend(a, b, t)
        assert result.dtype == np.float32
        assert result.shape == (*np.broadcast_shapes(*shapes), 3)
        assert_allclose(result, a + (b - a) * t[..., None], atol=1e-6)


def test_strided_and_byte_swapped_arrays(module):
    x = reals(6, 4)
    for view in (x.T, x[::-2, 1], np.broadcast_to(x[0], (3, 4)), x.astype(">f4")):
        assert_array_equal(module.scale(view), 2 * view)


def test_keywords_and_defaults(module):
    assert module.scale(3) == 6
    assert module.scale(factor=5, x=[1, 2]).tolist() == [5, 10]


@pytest.mark.parametrize("layout", ["row", "column"])
def test_matrix_layout_applies_to_buffers_only(layout):
    module = ombre.compile(SOURCE, "interpreter", matrix_layout=layout)
    m, v = reals(4, 2, 3), reals(3)
    assert_allclose(module.transform(m, v), m @ v, atol=1e-6)
    assert_allclose(module.outer([1, 2], v), np.outer([1, 2], v))
    stored = m if layout == "row" else m.swapaxes(1, 2)
    assert module.corner(m) == module.corner(stored.ravel()) == m[0, 0, 1]


def test_results_are_the_return_value_then_out_parameters(module):
    fraction, whole, total = module.split([1.25, 2.5], 10)
    assert (fraction.tolist(), whole.tolist(), total.tolist()) == ([0.25, 0.5], [1, 2], [11.25, 12.5])
    assert whole.dtype == np.int32


def test_bools(module):
    result = module.choose([True, False, True], [9, 9, 0])
    assert result.dtype == np.bool_
    assert result.tolist() == [False, True, True]


def test_an_array_of_structs_is_a_dict_of_arrays(module):
    assert module.shine(LIGHTS).tolist() == [18, 30, 42]
    both = module.copies({"color": [1, 2, 3], "kind": [5, 7, 9], "power": 1})
    assert both["kind"].tolist() == [[5, 6], [7, 8], [9, 10]]
    assert both["color"].shape == (3, 2, 3)


def test_a_buffer_of_structs_in_each_form(module):
    packed = np.array([([1, 2, 3], 0, 10), ([4, 5, 6], 2, 20)], [("color", "f4", 3), ("kind", "i4"), ("power", "f4")])
    for lights in (LIGHTS, packed, packed.view(np.uint8), packed[["power", "kind", "color"]]):
        assert module.fetch(lights, [1, 0]).tolist() == [7, 2]


def test_written_buffers(module):
    into = np.zeros(3, np.float32)
    assert module.put(into, [1, 2, 3], [0, 2]) is None
    assert into.tolist() == [2, 0, 6]
    lights = {"color": reals(2, 3), "kind": np.int32([1, 2]), "power": np.float32([4, 8])}
    module.dim(lights, 1)
    assert lights["power"].tolist() == [4, 4]


def test_a_written_buffer_must_match_exactly(module):
    memory = np.zeros(6, np.float32)
    frozen = np.broadcast_to(memory, 6)
    for into, got in (
        (np.zeros(3), "float64"),
        ([0.0], "list"),
        (memory[::2], "not contiguous"),
        (frozen, "read-only"),
    ):
        with pytest.raises(TypeError, match=f"into is written.*float32, got .*{got}"):
            module.put(into, [1, 2, 3], 0)
    with pytest.raises(ValueError, match="into is written, so it must not share memory with from"):
        module.put(memory[:4], memory[3:], 0)


def test_globals_go_by_keyword(module):
    assert module.lookup([1, 0], gain=3, table=[1, 2]).tolist() == [6, 3]
    with pytest.raises(TypeError, match="table is a global StructuredBuffer<float>"):
        module.lookup(0, gain=3)


def test_bounds(module):
    with pytest.raises(IndexError, match=r"<source>:\d+:.*index 2"):
        module.lookup(2, gain=1, table=[1, 2])
    assert ombre.compile(SOURCE, "interpreter", bounds="zero").lookup([2, -1, 1], gain=1, table=[1, 2]).tolist() == [
        0,
        0,
        2,
    ]


def test_overloads(module):
    chosen = [module.which(x) for x in (1.5, 1, reals(3), np.float64(1), np.int64(1), np.float16(1))]
    assert chosen == [1, 2, 3, 4, 2, 1]
    assert module.which.overloads[0](reals(3)).tolist() == [1, 1, 1]
    with pytest.raises(TypeError, match="no overload of which"):
        module.which("text")


def test_any_name_by_indexing(module):
    assert module["last<int, 3>"]([[1, 2, 3], [4, 5, 6]]).tolist() == [3, 6]
    assert module["Counter.twice"](4) == 8
    assert module["Counter.add"]({"total": 1}, [2, 3])["total"].tolist() == [3, 4]
    assert module["entry_point"]() == 7
    with pytest.raises(ombre.CompileError, match="'last' is generic"):
        module.last([1, 2])
    with pytest.raises(AttributeError, match="did you mean 'blend'"):
        _ = module.blent
    assert "blend" in dir(module)
    assert "float3 blend(float3 a, float3 b, float t)" in repr(module.blend)


@pytest.mark.parametrize(
    "name, args, error, message",
    [
        (
            "blend",
            ([1, 2], [1, 2, 3], 0),
            ValueError,
            r"blend\(\): a expects float3 with shape \(..., 3\), got shape \(2,\)",
        ),
        ("blend", (reals(4, 3), reals(3), reals(5)), ValueError, r"t expects leading axes .* of a, \(4,\), got \(5,\)"),
        ("blend", (reals(3), reals(3)), TypeError, r"expects 3 arguments \(a, b, t\), got 2: it lacks 't'"),
        ("scale", (1, 2, 3), TypeError, r"expects 2 arguments \(x, factor\), got 3"),
        ("scale", ("1",), TypeError, "x expects float, got a value of type str"),
        ("scale", (None,), TypeError, "x expects float, got None"),
        ("scale", (1j,), TypeError, "x expects float, got a value of type complex"),
        ("scale", (1e300,), ValueError, "x expects float, got a number too large"),
        ("scale", ([[1], [2, 3]],), ValueError, "x expects float, got rows of unequal length"),
        ("choose", (True, 1.0), TypeError, "n expects uint8_t, got real numbers"),
        ("choose", (True, [1, 256]), ValueError, "n expects uint8_t, from 0 to 255, got 256"),
        ("choose", (True, 2**70), ValueError, "n expects uint8_t, from 0 to 255"),
        ("choose", (2, 1), ValueError, "flag expects bool, from 0 to 1, got 2"),
        ("shine", ([1, 2],), TypeError, "lights expects a dict with the fields of Light"),
        ("shine", ({"color": 1, "kind": 1},), TypeError, "lacks 'power'"),
        ("shine", (LIGHTS | {"size": 1},), TypeError, "got also 'size'"),
        ("shine", (LIGHTS | {"power": [1, 2, 3]},), ValueError, r"lights.power expects float with shape \(..., 2\)"),
        ("fetch", (LIGHTS | {"power": [1, 2, 3]}, 0), ValueError, r"lights.power expects float with shape \(2,\)"),
        (
            "corner",
            (reals(4, 3, 2),),
            ValueError,
            r"matrices expects StructuredBuffer<float2x3> with shape \(..., 2, 3\)",
        ),
    ],
)
def test_errors_name_the_parameter(module, name, args, error, message):
    with pytest.raises(error, match=message):
        module[name](*args)


def test_large_results_do_not_share_memory(on_cpu):
    x = reals(100_000)
    first = on_cpu.scale(x)
    view = on_cpu.scale(x, 3)[10:]
    for factor in range(4, 8):
        on_cpu.scale(x, factor)
    assert_array_equal(first, 2 * x)
    assert_array_equal(view, 3 * x[10:])


def test_calls_from_several_threads():
    module, x = ombre.compile(SOURCE), reals(50_000)
    with ThreadPoolExecutor(4) as pool:
        for factor, result in enumerate(pool.map(lambda factor: module.scale(x, factor), range(16))):
            assert_array_equal(result, factor * x)


def test_functions_and_modules_pickle(module):
    assert module.scale(1) == 2
    function, whole = pickle.loads(pickle.dumps((module.scale, module)))
    assert (function(2), whole.scale(3)) == (4, 6)


def test_a_mapped_function_has_no_group():
    module = ombre.compile("groupshared float slot;\nfloat f(float x) { slot = x; return slot; }")
    with pytest.raises(ombre.CompileError, match="<source>:1:19: .*groupshared"):
        module.f([1, 2])


def test_compile_errors_carry_their_diagnostics():
    with pytest.raises(ombre.CompileError, match="<source>:2:12: error:") as caught:
        ombre.compile("float f() {\n    return missing;\n}")
    (diagnostic,) = pickle.loads(pickle.dumps(caught.value)).diagnostics
    assert diagnostic[:4] == ("error", "<source>", 2, 12)
    assert "missing" in diagnostic.message


@pytest.mark.parametrize(
    "keywords", [{"device": "gpu"}, {"bounds": "wrap"}, {"matrix_layout": "rows"}, {"memory_budget": -1}]
)
def test_wrong_keywords(keywords):
    with pytest.raises(ValueError, match=f"{next(iter(keywords))} expects"):
        ombre.compile("", **keywords)


@pytest.mark.parametrize("newline, encoding", [("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\r\n", "latin-1")])
def test_files_as_editors_save_them(tmp_path, newline, encoding):
    folder = tmp_path / "my shaders é"
    (folder / "more here").mkdir(parents=True)
    files = {
        "more here/common.h": "// décalage\n#define SHIFT \\\n\t(BASE + 1)\n",
        "helper.slang": "// naïve\nfloat triple(float x)\n{\n\treturn 3 * x;\n}\n",
        "main file.slang": '#include "common.h"\nimport helper;\nfloat f(float x) { return triple(x) + SHIFT; } // é\n',
        "wrong.slang": "// é\nfloat f()\n{\n\treturn missing; // é\n}\n",
    }
    for name, text in files.items():
        (folder / name).write_text(text, encoding, newline=newline)
    module = ombre.load(
        folder / "main file.slang", "interpreter", defines={"BASE": 10}, include_dirs=[folder / "more here"]
    )
    assert module.f(2) == 17
    with pytest.raises(ombre.CompileError, match="my shaders é/wrong.slang:4:9: error"):
        ombre.load(folder / "wrong.slang")
    with pytest.raises(FileNotFoundError):
        ombre.load(folder / "absent.slang")


def test_importing_needs_only_numpy():
    script = "import sys, ombre; print(sorted({'torch', 'jax', 'cupy'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
