"""A derivative that cannot reach the result is reported, by whichever path it goes missing."""

import subprocess
import warnings

import numpy as np
import pytest
from language_checks import check_derivatives, load

import ombre

COMMON = """
float plain(float v) { return v * v; }
enum Fault { Negative }
[Differentiable] float checked(float v) throws Fault { if (v < 0) throw Fault.Negative; return v; }
interface IShape { [Differentiable] float area(); [Differentiable] float twice() { return 2 * area(); } }
struct Square : IShape, IDifferentiable { float side; [Differentiable] float area() { return side * side; } }
struct Ray { float t; }
Ray makeRay(float t) { return {t}; }
struct Box<T> : IDifferentiable { T held; }
struct Random { uint state; [mutating] float next() { state = state * 5 + 1; return state % 7; } }
struct Hit { int index; no_diff float distance; }
Hit trace(float t) { return {int(t), t}; }
[Differentiable] float areaOf<T : IShape>(T shape) { return shape.area(); }
[Differentiable] void exchange<T>(inout T a, inout T b) { T c = a; a = b; b = c; }
void exchangePlainly<T>(inout T a, inout T b) { T c = a; a = b; b = c; }
struct Total { float sum; [mutating] void add(float v) { sum += v; } }
[Differentiable] float jitter<T>(float v, inout T state) { return v; }
uint encode(float v) { return packHalf2x16(float2(v, 1)); }
float decode(uint bits) { return unpackHalf2x16ToFloat(bits).x; }
static float kept;
static Ray keptRay;
static int calls;
void keep(float v) { kept = 2 * v; }
void keepLater(float v) { if (v > 0) keep(v); }
void aim(inout Ray ray, float v) { ray.t = v; }
void count(float v) { if (v > 0) calls++; kept += 1; }
"""

CHAIN = "".join(f"v{i + 1} = v{i}; " for i in reversed(range(30)))


def source(body):
    return f"{COMMON}[Differentiable] float f(float x) {{ {body} }}"


@pytest.mark.parametrize(
    "body",
    [
        "float a = 0; for (int i = 0; i < 3; i++) { a = plain(x); if (i == 1) break; a = 0; } return a;",
        "float a = 0; for (int i = 0; i < 3; i++) { a = plain(x); if (i == 2) continue; a = 0; } return a;",
        "float a = 0; for (;;) { a = plain(x); if (x > 0) break; return 0; } return a;",
        "float a = 0; switch (int(x)) { case 0: a = plain(x); if (x > 0) break; a = 0; } return a;",
        "float a = 0; switch (int(x)) { case 0: a = plain(x); case 1: return a; } return 0;",
        "float a = plain(x); switch (int(x)) { case 0: a = 0; case 1: x++; case 2: return a; } return 0;",
        "float a = plain(x); for (;;) { if (x > 0) break; a = 0; if (x > 1) break; } return a;",
        "float a = 0; for (;;) { if (x > 0) break; a = plain(x); if (x > 1) break; a = 0; break; } return a;",
        "float a = 0, b = 0; { defer a = plain(b); b = x; } return a;",
        "float a = 0; do { a = plain(x); a = try checked(x); } catch {} return a;",
        "".join(f"float v{i} = 0; " for i in range(31)) + f"while (v30 < 1) {{ {CHAIN} v0 = plain(x); }} return v30;",
    ],
)
def test_a_call_that_loses_a_derivative_is_an_error_on_any_path(body):
    with pytest.raises(ombre.CompileError, match="this call loses the derivatives"):
        load(source(body))


@pytest.mark.parametrize(
    "body",
    [
        "IShape shape = Square(x); return shape.area();",
        "return areaOf(Square(x));",
        "return Square(x).twice();",
        "Ray ray = {x}; return ray.t;",
        "return makeRay(x).t;",
        "Box<float> box = {x}; return box.held;",
        "float a = 1; exchange(a, x); return a;",
        "float a = 1; exchangePlainly(a, x); return a;",
        "Ray ray = {1}; aim(ray, x); return ray.t;",
        "Total total = {0}; total.add(x); return total.sum;",
        "return makeTuple(x, 3)._0;",
    ],
)
def test_a_type_that_loses_a_derivative_is_a_warning(body):
    with pytest.warns(RuntimeWarning, match="a derivative is lost here"):
        load(source(body))


def test_an_inout_of_such_a_type_is_a_warning_in_the_function_that_fills_it():
    with pytest.warns(RuntimeWarning, match="'Ray' is not IDifferentiable"):
        load(COMMON + "[Differentiable] void point(inout Ray ray, float v) { ray = {v}; }")


@pytest.mark.parametrize(
    "body, message",
    [
        ("return asfloat(asuint(x));", "turns into bits"),
        ("int i = asint(x); i = 0x5f3759df - (i >> 1); float y = asfloat(i); return y * x;", "turns into bits"),
        ("return bit_cast<float2>(bit_cast<uint2>(float2(x, 1))).x;", "turns into bits"),
        ("return f16tof32(f32tof16(x));", "turns into bits"),
        ("uint low, high; asuint(double(x), low, high); return float(asdouble(low, high));", "turns into bits"),
        ("return decode(encode(x));", "turns into bits"),
        ("Random held = {asuint(x)}; return asfloat(held.state);", "turns into bits"),
        ("keep(x); return kept;", "global variable 'kept'"),
        ("keepLater(x + 1); return kept;", "global variable 'kept'"),
        ("kept = plain(x); return kept;", "global variable 'kept'"),
        ("aim(keptRay, x); return keptRay.t;", "global variable 'keptRay'"),
    ],
)
def test_bits_and_global_variables_that_lose_a_derivative_are_a_warning(body, message):
    with pytest.warns(RuntimeWarning, match=message):
        module = load(source(body))
    assert [each.line for each in module.diagnostics] == [COMMON.count("\n") + 1]


@pytest.mark.parametrize(
    "body",
    [
        "return asfloat(asuint(detach(x))) * x;",
        "return x + detach(decode(encode(x)) - x);",
        "return asuint(x) >> 31 == 0 ? x : asfloat(0x3f800000);",
        "return x * float(asuint(x) >> 23);",
        "keep(detach(x)); return kept * x;",
        "count(x); return kept * x;",
        "Ray ray = {detach(x)}; return ray.t * x;",
        "return (no_diff makeRay(x)).t * x;",
        "return makeRay(x).t > 0 ? x : 0;",
        "let hit = trace(x); return hit.distance * hit.index * x;",
        "Random random = {1}; return jitter(x, random) * random.next();",
        "Total total = {0}; total.add(x); return x;",
        "Total total = {0}; total.add(detach(x)); return total.sum * x;",
        "float a = plain(x); do { a = x; } while (x > 9); return a;",
        "float a = plain(x); switch (int(x)) { case 0: a = x; break; default: a = 0; } return a;",
        "float a = 0; switch (int(x)) { case 0: a = plain(x); break; case 1: return a; } return x;",
        "float a = 0; switch (int(x)) { case 0: a = plain(x); case 1: a = x; case 2: return a; } return x;",
        "float a = plain(x); for (;;) { a = x; if (x > 0) break; a = plain(x); a = 0; break; } return a;",
    ],
)
def test_nothing_is_said_where_nothing_is_lost(body):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert load(source(body)).diagnostics == []


def test_forward_mode_over_a_function_with_only_a_backward_rule_is_a_warning():
    rule = """[BackwardDerivative(back)] float square(float v) { return v * v; }
        void back(inout DifferentialPair<float> v, float d) { v = diffPair(v.p, 2 * v.p * d); }
        [Differentiable] float outer(float v) { return square(v) + v; }
        float slope(float v) { return fwd_diff(outer)(diffPair(v, 1.0)).d; }"""
    with pytest.warns(RuntimeWarning, match=":4:.* a zero from 'square'"):
        assert load(rule).slope(3) == 1
    module = load("[Differentiable] " + rule)
    assert module.diagnostics == [] and module.slope(3) == 7


KERNEL = """StructuredBuffer<float> x; RWStructuredBuffer<float> y; RWByteAddressBuffer bytes; groupshared uint tile[2];
[noinline] float decode(uint bits) { return asfloat(bits); }
[BackwardDerivative(straight)] float rounded(float v) { return f16tof32(f32tof16(v)); }
void straight(inout DifferentialPair<float> v, float d) { v = diffPair(v.p, d); }
[numthreads(2, 1, 1)] void main(uint i : SV_GroupIndex) {
    BODY
}"""


def kernel_gradient(body):
    x, dx = np.float32([2, 3]), np.zeros(2, np.float32)
    kernel = load(KERNEL.replace("BODY", body)).entry_point("main")
    kernel.dispatch_backward(groups=1, x=(x, dx), y=(0 * x, x / x), bytes=0 * x)
    return dx.tolist()


@pytest.mark.parametrize(
    "body",
    [
        "y[i] = f16tof32(f32tof16(sin(x[i])));",
        "y[i] = decode(asuint(x[i]) ^ 0x80000000);",
        "bytes.Store<float>(4 * i, x[i]); y[i] = bytes.Load<float>(4 * i);",
        "bytes.InterlockedAddF32(4 * i, x[i]); y[i] = bytes.Load<float>(4 * i);",
        "bytes.InterlockedAddF32(4 * i, x[i]); bytes.InterlockedAddF32(4 * i, 1, y[i]);",
        "tile[i] = asuint(x[i]); GroupMemoryBarrierWithGroupSync(); y[i] = asfloat(tile[1 - i]);",
        "uint b = 0; for (int k = 0; k <= i; k++) if (x[k] > 0) b = max(b, asuint(x[k])); y[i] = asfloat(b);",
    ],
)
def test_a_kernel_that_loses_a_gradient_in_bits_is_a_warning(body):
    with pytest.warns(RuntimeWarning, match="<source>:6:.* turns into bits"):
        assert kernel_gradient(body) == [0, 0]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "body",
    [
        "y[i] = rounded(x[i]);",
        "y[i] = x[i] + asfloat(asuint(detach(x[i])) + 1);",
        "y[i] = x[i] + asfloat(asuint(floor(x[i])) + 1);",
        "bytes.Store<float>(4 * i, x[i]); y[i] = x[i];",
        "bytes.InterlockedAddF32(0, x[i]); y[i] = x[i] + (bytes.Load(4) >> 31);",
        "y[i] = x[i + (asuint(x[i]) >> 31)] + bytes.Load<float>(asuint(x[i]) & 4);",
        "y[i] = decode(asuint(x[i])) > 0 ? x[i] : 0;",
    ],
)
def test_a_kernel_may_use_bits_where_no_gradient_is_lost(body):
    assert kernel_gradient(body) == [1, 1]


STORING = "[Differentiable] float f(float a, float c, RWStructuredBuffer<float> b, RWByteAddressBuffer w)\n{{ {} }}"


def derivatives_by_a(body):
    f = load(STORING.format(body)).f
    args = [3.0, 2.0, np.zeros(2, np.float32), np.zeros(8, np.uint8)]
    yield ombre.jvp(f, args, [1.0, None, None, None])[1]
    yield ombre.vjp(f, *args, wrt=(0,))[1](1.0)[0]


@pytest.mark.parametrize(
    "body",
    [
        "b[0] = a * a; return b[0];",
        "w.Store<float>(0, a * a); return w.Load<float>(0);",
        "w.InterlockedAddF32(0, a * a); return w.Load<float>(0);",
    ],
)
def test_an_argument_that_is_stored_and_read_back_is_a_warning(body):
    derivatives = derivatives_by_a(body)
    for _ in range(2):
        with pytest.warns(RuntimeWarning, match="<source>:2:.* an argument's derivative is lost here"):
            assert next(derivatives) == 0


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "body",
    [
        "b[0] = a; b[1] = b[0]; return a * a;",
        "b[0] = c; return a * a + b[0];",
        "b[0] = detach(a); return a * a + b[0];",
    ],
)
def test_a_function_may_store_what_its_derivative_does_not_need(body):
    assert list(derivatives_by_a(body)) == [6, 6]


def test_functions_and_emitted_kernels_warn_of_bits_too(ombrec, tmp_path):
    f = load("[Differentiable] float f(StructuredBuffer<float> x) { return asfloat(asuint(x[0]) + 1); }").f
    for derive in (lambda: ombre.vjp(f, [1.0]), lambda: f.emit("cuda", "forward")):
        with pytest.warns(RuntimeWarning, match="turns into bits"):
            derive()
    (path := tmp_path / "bits.slang").write_text(KERNEL.replace("BODY", "y[i] = decode(asuint(x[i]));"))
    for mode, count in [("primal", 0), ("backward", 1)]:
        done = subprocess.run(
            [ombrec, path, "-mode", mode, "-target", "ir"], capture_output=True, text=True, check=True
        )
        assert done.stderr.count("[lost-derivative]") == count


def test_a_buffer_that_a_backward_rule_adds_to_is_the_callers():
    module = load("""
        StructuredBuffer<float> weights;
        RWByteAddressBuffer gradients;
        RWStructuredBuffer<float> y;
        [BackwardDerivative(addGradient)] float weight(int i) { return weights[i]; }
        void addGradient(int i, float d) { gradients.InterlockedAddF32(4 * i, d); }
        [Differentiable] float scaled(float x) { return weight(1) * x; }
        [numthreads(2, 1, 1)] void main(uint i : SV_DispatchThreadID) { y[i] = scaled(i + 1); }
        """)
    buffers = {"weights": np.float32([2, 3]), "gradients": np.zeros(2, np.float32)}
    _, pullback = ombre.vjp(module.scaled, [4.0, 6.0], wrt=(0,), **buffers)
    pullback(1.0)
    assert buffers["gradients"].tolist() == [0, 10]

    y = np.zeros(2, np.float32)
    module.entry_point("main").dispatch_backward(groups=1, y=(y, np.ones_like(y)), **buffers)
    assert buffers["gradients"].tolist() == [0, 13] and not y.any()


def test_library_types_and_casts_keep_derivatives():
    check_derivatives(
        """
        struct Lobe<let isRough : bool> : IDifferentiable { Conditional<float, isRough> roughness; }
        [Differentiable] T.Differential doubled<T : IDifferentiable>(T.Differential d) { return T.dadd(d, d); }
        [Differentiable] float product<A : IRWArray<float> & IDifferentiable>(A a) { a[0] *= a[1]; return a[0]; }
        [Differentiable] float f(float x)
        {
            Lobe<true> lobe;
            lobe.roughness = product(float2(x, x));
            return doubled<float>(lobe.roughness.get().value) * __realCast<float>(double(x));
        }
        """,
        lambda x: 2 * x**3,
    )


def test_primal_substitutes_in_a_ring_are_an_error():
    with pytest.raises(ombre.CompileError, match="is its own primal substitute"):
        load("""
            [PrimalSubstitute(g)] [Differentiable] float f(float x) { return x; }
            [PrimalSubstitute(f)] [Differentiable] float g(float x) { return x; }
            """).f(1.0)
