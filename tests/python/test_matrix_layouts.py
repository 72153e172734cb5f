"""A layout is obeyed wherever it is written, and an array from Python means rows, then columns."""

import json
import pickle
import subprocess

import numpy as np
import pytest
from gpu_tools import use_device
from language_checks import load

import ombre

M = np.arange(1, 7, dtype=np.float32).reshape(2, 3)
BY_COLUMNS = M.T.ravel().copy()
COLUMNS = "typedef column_major float2x3 CM;\n"

#: Declarations of a global `m`, and the way from it to a matrix that is stored by columns.
PLACES = [
    ("uniform column_major float2x3 m;", "m"),
    ("uniform column_major float2x3 m[1];", "m[0]"),
    ("uniform matrix<float, 2, 3, 2> m;", "m"),
    (COLUMNS + "uniform CM m[1];", "m[0]"),
    ("StructuredBuffer<column_major float2x3> m;", "m[0]"),
    (COLUMNS + "RWStructuredBuffer<CM[1]> m;", "m.Load(0)[0]"),
    ("typealias CM<T> = column_major matrix<T, 2, 3>; StructuredBuffer<CM<float>> m;", "m[0]"),
    (COLUMNS + "ConstantBuffer<CM> m;", "(*m)"),
    (COLUMNS + "StructuredBuffer<CM> m; T first<T>(StructuredBuffer<T> b) { T x = b[0]; return x; }", "first(m)"),
    ("#pragma pack_matrix(column_major)\nStructuredBuffer<float2x3> m;", "m[0]"),
    ("typedef float2x3 Plain;\n#pragma pack_matrix(column_major)\nuniform Plain m;", "m"),
    (COLUMNS + "#pragma pack_matrix(row_major)\nuniform CM m;", "m"),
]
#: The same, where the matrix is the field `x`.
FIELDS = [
    ("cbuffer m { column_major float2x3 x; }", "x"),
    (COLUMNS + "struct S { CM x; }; ParameterBlock<S> m;", "m.x"),
    (COLUMNS + "struct S { CM x; }; uniform S m;", "m.x"),
    ("struct S<T> { T x; }; ConstantBuffer<S<column_major float2x3>> m;", "m.x"),
    ("struct S<T> { column_major T x; }; ConstantBuffer<S<float2x3>> m;", "m.x"),
    (
        "#pragma pack_matrix(column_major)\nstruct S { float2x3 x; };\n#pragma pack_matrix(row_major)\nuniform S m;",
        "m.x",
    ),
]


def reader(declarations, path, **options):
    return load(f"{declarations}\nfloat2x3 f() {{ return {path}; }}", **options).f


@pytest.mark.parametrize("declarations, path", PLACES)
def test_bare_matrices(declarations, path):
    f = reader(declarations, path)
    shaped = M[None] if "[1]" in declarations else M
    assert f(m=BY_COLUMNS).tolist() == f(m=BY_COLUMNS.view(np.uint8)).tolist() == f(m=shaped).tolist() == M.tolist()


@pytest.mark.parametrize("declarations, path", FIELDS)
def test_fields(declarations, path):
    f = reader(declarations, path)
    structured = np.array((M,), [("x", np.float32, (2, 3))])
    assert f(m=BY_COLUMNS).tolist() == f(m={"x": M}).tolist() == f(m=structured).tolist() == M.tolist()


def test_the_option_is_the_default_and_the_source_overrides_it():
    for declarations, flat in [
        ("StructuredBuffer<float2x3> m;", BY_COLUMNS),
        ("StructuredBuffer<column_major float2x3> m;", BY_COLUMNS),
        ("StructuredBuffer<row_major float2x3> m;", M.ravel()),
        ("#pragma pack_matrix(row_major)\nStructuredBuffer<float2x3> m;", M.ravel()),
    ]:
        f = reader(declarations, "m[0]", matrix_layout="column")
        assert f(m=flat).tolist() == f(m=M[None]).tolist() == M.tolist()


def test_a_pragma_leaves_what_is_above_it_and_what_is_imported(tmp_path):
    (tmp_path / "other.slang").write_text("uniform float2x3 c;")
    source = "uniform float2x3 a;\n#pragma pack_matrix(column_major)\nimport other; uniform row_major float2x3 b;"
    f = reader(source, "a + b + c", include_dirs=[tmp_path])
    assert f(a=M.ravel(), b=M.ravel(), c=M.ravel()).tolist() == (3 * M).tolist()


def test_a_layout_is_no_part_of_a_value():
    module = load("""
        #pragma pack_matrix(column_major)
        typedef row_major float2x3 RM;
        void twice<T : IArithmetic>(inout T x) { x = x + x; }
        [Differentiable] float corner(RM m) { return m[0][2] * m[0][2]; }
        float first(float2x3 all[1]) { return all[0][0][1]; }
        float f(float2x3 m)
        {
            RM all[1] = {m};
            twice<float2x3>(all[0]);
            DifferentialPair<float2x3> pair = diffPair(m);
            bwd_diff(corner)(pair, 1);
            Optional<float2x3> maybe = all[0];
            return first(all) + pair.d[0][2] + transpose(maybe.value)[0][1];
        }""")
    assert module.f(M) == 4 + 6 + 8


@pytest.mark.parametrize(
    "source, code",
    [
        ("column_major StructuredBuffer<float2x3> m;", "misplaced-modifier"),
        ("struct S<T> { StructuredBuffer<column_major T> m; }", "misplaced-modifier"),
        ("#pragma pack_matrix(columns)", "bad-directive"),
        (
            COLUMNS + "StructuredBuffer<CM> m; void g(StructuredBuffer<float2x3> b) {} void f() { g(m); }",
            "column_major",
        ),
    ],
)
def test_a_layout_that_cannot_be_obeyed_is_an_error(source, code):
    with pytest.raises(ombre.CompileError, match=code):
        load(source)


@pytest.mark.parametrize("layout, name", [("row", "CM"), ("row", "S"), ("column", "float2x3")])
def test_byte_address_buffers(layout, name):
    field = ".x" * (name == "S")
    source = f"""{COLUMNS} struct S {{ CM x; }};
        float2x3 f(RWByteAddressBuffer raw) {{ {name} m = raw.Load<{name}>(0); raw.Store(24, m); return m{field}; }}"""
    raw = np.concatenate([BY_COLUMNS, np.zeros(6, np.float32)])
    assert load(source, matrix_layout=layout).f(raw).tolist() == M.tolist()
    assert raw[6:].tolist() == BY_COLUMNS.tolist()


SCALE = """
    typedef column_major float2x3 CM;
    struct Inner : IDifferentiable { float gain; CM x; };
    struct Outer : IDifferentiable { Inner inner; };
    [numthreads(2, 1, 1)]
    void scale(uint i : SV_GroupIndex, uniform StructuredBuffer<Outer> a, uniform CM b,
               uniform RWStructuredBuffer<CM> y)
    {
        y[i] = a[i].inner.x * b * a[i].inner.gain;
        y[i][1][0] += a[i].inner.x[0][2];
    }
    [Differentiable] float weigh(StructuredBuffer<CM> m, StructuredBuffer<Inner> s, float2x3 w)
    {
        return dot(m[0][0] * s[0].x[0], w[0]) + dot(m[0][1] * s[0].x[1], w[1]);
    }"""


@pytest.fixture(
    params=["interpreter", *(pytest.param(way, marks=pytest.mark.slow) for way in ("cpu", "vulkan", "cuda"))]
)
def device(request, monkeypatch):
    return request.param if request.param in ("interpreter", "cpu") else use_device(request.param, monkeypatch)


@pytest.mark.parametrize("is_flat", [False, True])
def test_writes_and_gradients_of_a_kernel(device, is_flat):
    def given(matrices):
        return np.swapaxes(matrices, -1, -2).ravel().copy() if is_flat else np.array(matrices, np.float32)

    kernel = ombre.compile(SCALE, device).entry_point("scale")
    x, b, seed = np.stack([M, M + 10]), M + 1, np.stack([M + 2, M - 9])
    a = {"inner": {"gain": np.float32([2, 2]), "x": x}}
    y, expected = given(np.zeros_like(x)), 2 * x * b
    expected[:, 1, 0] += x[:, 0, 2]
    kernel.dispatch(groups=1, a=a, b=given(b), y=y)
    assert y.tolist() == given(expected).tolist()

    d_a, d_b = {"inner": {"gain": np.zeros(2, np.float32), "x": np.zeros_like(x)}}, given(np.zeros_like(b))
    kernel.dispatch_backward(groups=1, a=(a, d_a), b=(given(b), d_b), y=(y, given(seed)))
    expected = 2 * b * seed
    expected[:, 0, 2] += seed[:, 1, 0]
    assert d_a["inner"]["x"].tolist() == expected.tolist() and d_b.tolist() == given((2 * x * seed).sum(0)).tolist()


def test_derivatives_have_the_form_of_their_values():
    weigh = pickle.loads(pickle.dumps(load(SCALE).weigh))
    s, w = {"gain": [0.0], "x": [M + 1]}, M + 2
    for m, expected in [(M[None], ((M + 1) * w)[None]), (BY_COLUMNS, ((M + 1) * w).T.ravel())]:
        d_m, d_s, _ = ombre.vjp(weigh, m, s, w)[1](1.0)
        assert d_m.tolist() == expected.tolist() and d_s["x"].tolist() == [(M * w).tolist()]
        assert ombre.jvp(weigh, (m, s, w), (m, None, None))[1] == weigh(m, s, w) == (M * (M + 1) * w).sum()
        ombre.gradcheck(weigh, m, s, w)
    with pytest.raises(ValueError, match="both flat, or both as rows and columns"):
        ombre.jvp(weigh, (M[None], s, w), (BY_COLUMNS, None, None))


@pytest.mark.slow
def test_pytorch():
    torch = pytest.importorskip("torch")
    weigh = load(SCALE).weigh
    s = np.array([(0, M + 1)], [("gain", np.float32), ("x", np.float32, (2, 3))])
    m = torch.tensor(M[None], requires_grad=True)
    weigh(m, s, M).backward()
    assert m.grad.tolist() == torch.func.grad(lambda m: weigh(m, s, M))(m).tolist() == [((M + 1) * M).tolist()]


@pytest.mark.slow
def test_jax():
    jax = pytest.importorskip("jax")
    weigh = load(SCALE).weigh
    gradient = jax.jit(jax.grad(lambda m: weigh(m, {"gain": [0.0], "x": [M + 1]}, M)))(M[None])
    assert gradient.tolist() == [((M + 1) * M).tolist()]


@pytest.mark.parametrize("target", ["spirv", "hlsl"])
def test_reflection_shows_each_layout(ombrec, tmp_path, target):
    (tmp_path / "a.slang").write_text("""
        uniform row_major float4x4 a; uniform float4x4 b; RWStructuredBuffer<row_major float4x4> c;
        [numthreads(1, 1, 1)] void main() { c[0] = a * b; }""")
    command = [ombrec, "a.slang", "-target", target, "-o", "out", "-reflection-json", "a.json"]
    subprocess.run(command, cwd=tmp_path, check=True)
    a, b, c = (each["type"] for each in json.loads((tmp_path / "a.json").read_text())["parameters"][:3])
    assert [each["rowStride"] for each in (a, b, c["resultType"])] == [16, 4, 16]
