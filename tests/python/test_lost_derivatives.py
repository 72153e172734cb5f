"""Where no right derivative exists, and a result depends on it, compiling fails at that line. Nowhere else does it."""

import subprocess

import numpy as np
import pytest
from language_checks import load

import ombre

pytestmark = pytest.mark.filterwarnings("error")

COMMON = """
RWStructuredBuffer<float> b;
RWStructuredBuffer<uint> words;
static float kept;
struct Ray { float t; int bounces; }
struct Beam : IDifferentiable { float width; Ray ray; }
typealias Pair = DifferentialPair<float>;
void passBack(inout Pair v, float d) { v = diffPair(v.p, d); }
[BackwardDerivative(passBack)] float stash(float v) { kept = v; return v; }
[BackwardDerivative(passBack)] float reset(float v) { kept = 1; return v; }
[BackwardDerivative(passBack)] float count(float v) { kept += 1; return v; }
[BackwardDerivative(passBack)] float viaScratch(float v) { b[1] = v; return b[1]; }
[BackwardDerivative(passBack)] float scaled(float v) { return v * kept; }
void rayBack(Ray ray, inout Pair v, float d) { v = diffPair(v.p, d); }
[BackwardDerivative(rayBack)] float along(Ray ray, float v) { return v + ray.t; }
[BackwardDerivative(rayBack)] float bounced(Ray ray, float v) { return v + ray.bounces; }
void beamBack(inout DifferentialPair<Beam> beam, float d) { beam = diffPair(beam.p, {d}); }
[BackwardDerivative(beamBack)] float reach(Beam beam) { return beam.width + beam.ray.t; }
[BackwardDerivative(passBack)] float aim(float v, out Ray ray) { ray.t = v; return v; }
void keptBack(inout Pair v, float d) { v = diffPair(v.p, d * kept); }
[BackwardDerivative(keptBack)] float byKept(float v) { return v * kept; }
Pair clip(Pair v) { return diffPair(v.p, clamp(v.d, -1, 1)); }
[ForwardDerivative(clip)] float clipped(float v) { return v; }
Pair guard(Pair v) { return diffPair(v.p, v.d == 0 ? 0 : v.d); }
[ForwardDerivative(guard)] float guarded(float v) { return v; }
Pair blend(Pair v) { return diffPair(v.p, lerp(dot(float2(v.d), 0.5), mad(v.d, 2, -v.d), saturate(v.p))); }
[ForwardDerivative(blend)] float blended(float v) { return v; }
uint hash(uint v)
{ v = v * 747796405u + 2891336453u; v = ((v >> ((v >> 28) + 4)) ^ v) * 277803737u; return v ^ v >> 22; }
uint xorshift(uint v) { v ^= v << 13; v ^= v >> 17; return v ^ v << 5; }
float unit(uint bits) { return asfloat(0x3f800000 | bits >> 9) - 1; }
[noinline] float same(float v) { return v; }
float fastRoot(float v) { return asfloat(0x1fbd1df5 + (asuint(v) >> 1)); }
"""
LINE = COMMON.count("\n") + 1
REQUESTS = """
float forward(float x) { return fwd_diff(f)(diffPair(x, 1.0)).d; }
float backward(float x) { var pair = diffPair(x); bwd_diff(f)(pair, 1.0); return pair.d; }
"""


def slopes(body):
    """Functions that give the slope of the body at 3, by their names."""
    module = load(f"{COMMON}float f(float x) {{ b[2] = words[2]; {body} }}{REQUESTS}")
    buffers = {"b": np.zeros(3, np.float32), "words": np.zeros(3, np.uint32)}
    return {
        "jvp": lambda: ombre.jvp(module.f, (3.0,), (1.0,), **buffers)[1],
        "vjp": lambda: ombre.vjp(module.f, 3.0, wrt="x", **buffers)[1](1.0)[0],
        "fwd_diff": lambda: module.forward(3.0, **buffers),
        "bwd_diff": lambda: module.backward(3.0, **buffers),
    }


def check_refused(derive, message, line=LINE):
    with pytest.raises(ombre.CompileError, match=message) as caught:
        derive()
    assert [(each.code, each.line) for each in caught.value.diagnostics] == [("lost-derivative", line)]
    assert "help: " in str(caught.value)


@pytest.mark.parametrize(
    "body, message",
    [
        ("return x * asfloat(0x5f3759df - (asint(x) >> 1));", "changed bits"),
        ("return float(asuint(x)) / 8388608 - 127;", "changed bits"),
        ("return asfloat(uint(12102203.0 * x + 1064866805.0));", "changed bits"),
        ("return asfloat((asuint(x) >> 16) * 0x5555 + 0x2a514067);", "changed bits"),
        ("return asfloat(asuint(x) * uint(x / 3));", "changed bits"),
        ("return asfloat(reversebits(reversebits(asuint(x))));", "changed bits"),
        ("return asfloat(asuint(x) & 0x7fffff | 0x3f800000);", "changed bits"),
        ("return asfloat(int(clamp(mad(12102203.0, x, 1064866805.0), 0, 2139095040.0)));", "changed bits"),
        ("return asfloat(int(12102203.0 * same(x)) + 1064866805);", "changed bits"),
        ("return asfloat(int((x + 127) * 256) << 15);", "changed bits"),
        ("return f16tof32(uint((x + 15) * 1024));", "changed bits"),
        ("return asfloat(int(round(12102203.0 * x)) + 1064866805);", "changed bits"),
        ("return asfloat(int(x * 256 + 32512) * 32768);", "changed bits"),
        ("return float(asuint(x) & 0x7fffff) / 8388608;", "changed bits"),
        ("return f16tof32(asuint(x) >> 16);", "changed bits"),
        ("return same(asfloat(asuint(x) / 3 + 0x2a514067));", "changed bits"),
        ("words[0] = asuint(x); return asfloat(words[0]);", "stored in 'words'"),
        ("InterlockedMax(words[0], asuint(x)); return asfloat(words[0]);", "atomic operation on 'words'"),
        ("float old; InterlockedAdd(b[0], x, old); return old;", "atomic operation on 'b'"),
        ("InterlockedMax(b[0], x); return b[0];", "atomic operation on 'b'"),
    ],
)
def test_a_loss_that_reaches_the_result_is_an_error_in_every_mode(body, message):
    for derive in slopes(body).values():
        check_refused(derive, message)


@pytest.mark.parametrize(
    "body, message",
    [
        ("stash(x); return kept;", "'stash' writes 'kept'"),
        ("kept = x; reset(1); return kept;", "'reset' writes 'kept'"),
        ("stash(x); return scaled(x);", "'stash' writes 'kept'"),
        ("kept = x; return scaled(x);", "'scaled' reads 'kept'"),
        ("float y = byKept(x); kept = 2; return y;", "both read 'kept'"),
        ("float y = 0; for (int i = 0; i < x; i++) { kept = i; y += byKept(x); } return y;", "both read 'kept'"),
        ("return clipped(x);", "'clipped' is not plainly linear"),
        ("return guarded(x);", "'guarded' is not plainly linear"),
        ("return along({x, 0}, x);", "'along' has no place for the derivative of 'ray'"),
        ("Beam beam; beam.ray.t = x; return reach(beam);", "the field 'ray' of 'beam'"),
        ("Ray ray; aim(x, ray); return ray.t;", "'aim' has no place for the derivative of 'ray'"),
    ],
)
def test_so_is_a_way_around_a_custom_derivative(body, message):
    ways = slopes(body)
    for name in ("vjp", "bwd_diff"):
        check_refused(ways[name], message)


@pytest.mark.parametrize(
    "body", ["b[0] = x; return b[0];", "float s = 0; for (int i = 0; i < x; i++) { s = b[i & 1]; b[0] = x; } return s;"]
)
def test_the_sources_own_derivatives_do_not_follow_a_buffer(body):
    ways = slopes(body)
    assert ways["jvp"]() == ways["vjp"]() == 1
    for name in ("fwd_diff", "bwd_diff"):
        check_refused(ways[name], "stored in 'b' and read back")


@pytest.mark.parametrize(
    "body",
    [
        "return x + fastRoot(detach(x));",
        "return x + no_diff fastRoot(x);",
        "return x + detach(fastRoot(x));",
        "return x + fastRoot(2);",
        "return x + floor(fastRoot(x));",
        "return fastRoot(x) > 0 ? x : 0;",
        "b[0] = fastRoot(x); return x;",
        "return same(fastRoot(x)) > 0 ? same(x) : 0;",
        "return float2(fastRoot(x), x).y;",
        "return sizeof(float) == 8 ? fastRoot(x) : x;",
        "return x + unit(hash(asuint(x)));",
        "return x + hash(asuint(x)) / 4294967296.0;",
        "return x + unit(xorshift(asuint(x)));",
        "return x + float(asuint(x) >> 23 & 0xff);",
        "return x + asfloat(asuint(x) & 0xff800000);",
        "return x + asfloat((int(x) + 127) << 23);",
        "return x + asfloat(int(x)) + int(x * 65536) / 65536.0;",
        "return x + (asint(x) & 3) + float(asint(x) + 1) * 0;",
        "return x + unpackUnorm4x8ToFloat(asuint(x)).z + unpackUnorm2x16ToFloat(asuint(x)).y;",
        "uint s = 7; s ^= asuint(x) + 0x9e3779b9 + (s << 6) + (s >> 2); return x + s / 4294967296.0;",
        "return x + (asuint(x) & 0xffffff) / 16777216.0 + asfloat((int(floor(x)) + 127) << 23);",
        "b[0] += x; return x;",
        "float old = b[0]; b[0] = x; return old + x;",
        "b[0] = x; return b[1] + x;",
        "b[0] = detach(x); return b[0] + x;",
        "InterlockedMax(b[0], x); return x;",
        "kept = 1; return byKept(x);",
        "return blended(x);",
        "return stash(x);",
        "stash(x); return floor(kept) + x;",
        "kept = stash(x); return kept;",
        "kept = x; count(0); return kept;",
        "return viaScratch(viaScratch(x));",
        "return along({1, 0}, x);",
        "return along({detach(x), 0}, x);",
        "return bounced({x, 0}, x);",
        "Ray ray; return aim(x, ray) + ray.bounces;",
    ],
)
def test_a_program_that_is_right_gets_no_error(body):
    ways = slopes(body)
    del ways["jvp"], ways["fwd_diff"]  # which take the body of a function with a backward rule, and may store in `b`
    assert [derive() for derive in ways.values()] == [1, 1]


def test_forward_mode_is_refused_where_only_a_backward_rule_has_a_slope():
    text = f"{COMMON}[BackwardDerivative(passBack)] float snap(float v) {{ return round(v); }}\n"
    module = load(text + "float f(float x) { return snap(x) + x; }" + REQUESTS)
    assert module.backward(3.0) == 2
    for derive in (lambda: module.forward(3.0), lambda: ombre.jvp(module.f, (3.0,), (1.0,))):
        check_refused(derive, "'snap' has a backward derivative but no forward one", LINE + 1)


def test_so_it_is_where_the_body_is_flat_in_only_one_argument():
    f = load(f"""{COMMON}[BackwardDerivative(back)] float f(float v, float step) {{ return round(v / step) * step; }}
        void back(inout Pair v, inout Pair step, float d) {{ v = diffPair(v.p, d); step = diffPair(step.p, 0); }}""").f
    check_refused(lambda: ombre.jvp(f, (1.3, 0.25), (1.0, 0.0)), "'f' has a backward derivative")
    assert ombre.jvp(f, (1.3, 0.25), (None, 1.0))[1] == 5


def test_a_loss_in_what_a_second_derivative_alone_varies():
    module = load(f"""{COMMON}float g(float x, float y) {{ return x * asfloat(asuint(y) >> 1); }}
        float slope(float y) {{ return fwd_diff(g)(diffPair(1.0, 1.0), diffPair(y)).d; }}""")
    assert module.slope(3.0) > 0
    check_refused(lambda: ombre.vjp(module.slope, 3.0), "changed bits")


SUMMED = """struct M : IDifferentiable
{
    typealias Differential = M;
    float v[40];
    static M dzero() { return {}; }
    static M dadd(M a, M b) { for (int i = 0; i < 40; i++) a.v[i] = SUM; return a; }
}
float g(M m) { return 2 * m.v[0] + 3 * m.v[0]; }
float f(float x) { M m; m.v[0] = x; return g(m); }"""


@pytest.mark.parametrize("total", ["max(a.v[i], b.v[i])", "clamp(a.v[i] + b.v[i], -100, 100)", "a.v[i] + 2 * b.v[i]"])
def test_a_dadd_that_does_not_add_is_an_error_in_reverse_mode(total):
    module = load(SUMMED.replace("SUM", total) + REQUESTS)
    assert module.forward(1.0) == 5
    check_refused(lambda: module.backward(1.0), "the 'dadd' of 'M'", 8)


def test_a_dadd_that_adds_is_not():
    assert load(SUMMED.replace("SUM", "b.v[i] + a.v[i]") + REQUESTS).backward(1.0) == 5


def test_a_kernel_may_lose_what_it_writes_only_to_a_buffer_with_no_gradient():
    kernel = load(f"""{COMMON}[numthreads(1, 1, 1)] void main(uniform float x, uniform RWStructuredBuffer<float> y)
        {{ b[0] = fastRoot(x); y[0] = x * x; }}""").entry_point("main")
    y, b, dx = np.zeros(1, np.float32), np.zeros(1, np.float32), np.zeros((), np.float32)
    kernel.dispatch_backward(groups=1, x=(3.0, dx), y=(y, y + 1), b=b)
    assert dx == 6
    check_refused(lambda: kernel.dispatch_backward(groups=1, x=(3.0, dx), y=y, b=(b, b + 1)), "changed bits", LINE - 1)


@pytest.mark.parametrize(
    "body, status",
    [("for (int i = 0; i < 2; i++) s[i] = i ? fastRoot(x) : x; b[0] = s[0];", 1), ("b[0] = same(fastRoot(x)) > 0;", 0)],
)
def test_the_level_of_optimisation_does_not_change_what_is_accepted(body, status, ombrec, tmp_path):
    path = tmp_path / "levels.slang"
    path.write_text(f"{COMMON}[numthreads(1, 1, 1)] void main(uniform float x) {{ float s[2]; {body} }}")
    for level in range(4):
        command = [ombrec, path, "-mode", "backward", "-target", "ir", f"-O{level}"]
        assert subprocess.run(command, capture_output=True).returncode == status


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


def test_primal_substitutes_in_a_ring_are_an_error():
    with pytest.raises(ombre.CompileError, match="is its own primal substitute"):
        load("""
            [PrimalSubstitute(g)] [Differentiable] float f(float x) { return x; }
            [PrimalSubstitute(f)] [Differentiable] float g(float x) { return x; }
            """).f(1.0)
