"""What older releases of Slang accept means the same in every file, with or without a `[CudaKernel]` in it."""

import warnings

import numpy as np
import pytest

import ombre

SPAN = "struct Span { float low; float high; __init(float both) { low = both; high = both; } };"


@pytest.fixture(params=["", "[CudaKernel] void unrelated() {}"], ids=["alone", "beside a kernel"])
def load(request):
    return lambda source: ombre.compile(f"{source}\n{request.param}", device="interpreter")


@pytest.mark.parametrize(
    "source, expected",
    [
        ("const float scale = 3; float f(float x) { return scale * x; }", 6),
        ("float f(float x) { matrix<float, 6, 2> rows; rows[5].y = x; return rows[5][1]; }", 2),
        (SPAN + "float f(float x) { Span a = {}, b = {x}, c = {1, 5}; return a.high + b.high + c.high; }", 7),
        (
            SPAN
            + "float g(Span s) { return 1; } float g(float2 v) { return 2; } float f(float x) { return g({x, x}); }",
            2,
        ),
        ("[Differentiable] float f(float x) { float2 v = {x, -x}; return dot(v > 0 ? v : 2 * v, 1); }", -2),
        ("float f(float x) { return no_diff abs(x); }", 2),
    ],
)
def test_harmless_forms(load, source, expected):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        module = load(source)
    assert module.f(2.0) == expected and not module.diagnostics


def test_a_groupshared_local_is_shared_by_the_group(load):
    module = load("""
        RWStructuredBuffer<uint> seen;
        uint swap(uint id)
        {
            groupshared uint ids[2];
            ids[id] = id;
            GroupMemoryBarrierWithGroupSync();
            return ids[1 - id];
        }
        [numthreads(2, 1, 1)] void main(uint id : SV_GroupIndex) { seen[id] = swap(id); }""")
    seen = np.zeros(2, np.uint32)
    module.entry_point("main").dispatch(groups=1, seen=seen)
    assert seen.tolist() == [1, 0]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "body, code, expected",
    [
        ("return float4(float2(1), x).w;", "repeated-scalar", 2),
        ("float a[1] = {x}; if (N > 1) x += a[1]; return x;", "out-of-range", 2),
        ("float a[1] = {x}; if (N < 2) return x; return a[1];", "out-of-range", 2),
        ("float a[1] = {x}; return N > 1 ? a[1] : x;", "out-of-range", 2),
    ],
)
def test_forms_with_a_warning(load, body, code, expected):
    module = load(f"#define N 1\nfloat f(float x) {{ {body} }}")
    assert [warning.code for warning in module.diagnostics] == [code] and module.f(2.0) == expected


@pytest.mark.parametrize(
    "source, code",
    [
        ("float f(float x) { float a[1] = {x}; if (x > 0) x = 1; return a[1]; }", "out-of-range"),
        (
            "struct Unit { private float x; __init() { x = 1; } __init(int a, int b) {} } static Unit u = {5};",
            "overload|argument",
        ),
    ],
)
def test_harmful_forms(load, source, code):
    with pytest.raises(ombre.CompileError, match=code):
        load(source)
