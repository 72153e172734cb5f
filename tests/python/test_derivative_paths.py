"""A derivative follows every real number, with no attribute, until the author stops it."""

import numpy as np
import pytest
from language_checks import check_derivatives, load

import ombre

pytestmark = pytest.mark.filterwarnings("error")

COMMON = """
static float kept;
struct Log { int n; float2 at[2]; }
static Log past;
struct Ray { float t; }
struct Box<T> : IDifferentiable { T held; }
struct Total { float sum; [mutating] void add(float v) { sum += v; } }
struct Cell { property float held { get { return kept; } set { kept = newValue; } } }
interface IShape { float area(); float twice() { return 2 * area(); } }
struct Square : IShape { float side; float area() { return side * side; } }
struct Blank : IShape { float area() { return 0; } }
float areaOf<T : IShape>(T shape) { return shape.area(); }
void exchange<T>(inout T a, inout T b) { T c = a; a = b; b = c; }
void square(inout float v) { v *= v; }
void aim(out Ray ray, float v) { ray.t = v * v; }
[noinline] void keep(float v) { kept = v; }
void raise(float v) throws float { throw v; }
void run<G : IFunc<void, float>>(G g, float v) { g(v); }
float apply<G : IFunc<float, float>>(G g, float v) { return g(v); }
"""

#: Each gives the square of `t`.
PATHS = [
    "Ray ray = {t * t}; return ray.t;",
    "Ray ray; aim(ray, t); return ray.t;",
    "Ray rays[2] = {{t}, {t * t}}; return rays[t > -9 ? 1 : 0].t;",
    "Box<Ray> box = {{t}}; return box.held.t * t;",
    "float u = t; square(u); return u;",
    "float a = 1, b = t; exchange(a, b); return a * t;",
    "Total total = {0}; total.add(t); return total.sum * t;",
    "return makeTuple(t * t, 1)._0;",
    "Optional<Ray> ray = Ray(t); return ray.value.t * t;",
    "return areaOf(Square(t));",
    "return Square(t).twice() / 2;",
    "IShape shape = Blank(); if (t > -9) shape = Square(t); return shape.area();",
    "return apply((float v) => v * t, t);",
    "keep(t); return kept * kept;",
    "keep(1); for (int i = 0; i < 2; i++) keep(kept * t); return kept;",
    "keep(t); float first = kept; keep(5); return first * t + kept - 5;",
    "static half small; small = half(t); return small * t;",
    "past.n = 1; past.at[past.n].y = t; return past.at[1].y * t;",
    "Cell cell; cell.held = t * t; return cell.held;",
    "run((float v) => { kept = v * t; }, t); return kept;",
    "static float first = t * t; return first;",
    "do { try raise(t); } catch (error : float) { return error * t; } return 0.0;",
]
#: Each defines `g`, which runs BODY.
WAYS = [
    "float g(float t) { BODY }",
    "[Differentiable] float g(float x) { let inner = (float t) => { BODY }; return inner(x); }",
    "float g(float x) { IDifferentiableFunc<float, float> curve = (float t) => { BODY }; return curve(x); }",
    """interface I { [Differentiable] float at(float t); }
    struct S : I { float at(float t) { BODY } }
    float g(float x) { I any = S(); return any.at(x); }""",
    """float standIn(float t) { BODY }
    [PrimalSubstitute(standIn)] float plain(float t) { return t; }
    float g(float x) { return plain(x); }""",
]
REQUESTS = """
float f(float x) { return g(x) + x; }
float forward(float x) { return fwd_diff(f)(diffPair(x, 1.0)).d; }
float backward(float x) { var pair = diffPair(x); bwd_diff(f)(pair, 1.0); return pair.d; }
"""


def slopes(definitions):
    """That of `g(x) + x` at 3, in both modes from the host and from the source."""
    module = load(COMMON + definitions + REQUESTS)
    from_host = ombre.jvp(module.f, (3.0,), (1.0,))[1], ombre.vjp(module.f, 3.0)[1](1.0)[0]
    return [*from_host, module.forward(3.0), module.backward(3.0)]


@pytest.mark.parametrize("way", WAYS, ids=range(len(WAYS)))
@pytest.mark.parametrize("path", PATHS)
def test_a_derivative_takes_every_path_however_it_is_reached(path, way):
    assert slopes(way.replace("BODY", path)) == [7] * 4


@pytest.mark.parametrize(
    "definitions",
    [
        "float g(float t) { keep(detach(t)); return kept; }",
        "float g(float t) { no_diff keep(t); return kept; }",
        "float g(float t) { return no_diff areaOf(Square(t)); }",
        "float g(float t) { return areaOf(detach(Square(t))); }",
        "float h(no_diff Ray ray) { return ray.t; } float g(float t) { return h({t}); }",
        "no_diff float h(float t) { return t; } float g(float t) { return h(t); }",
        "struct S { no_diff float a; } float g(float t) { S s = {t}; s.a += t; return s.a; }",
        "struct S { float a; [NoDiffThis] float get() { return a; } } float g(float t) { return S(t).get(); }",
        "[TreatAsDifferentiable] float h(Ray r) { keep(r.t); return r.t; } float g(float t) { return h({t}) + kept; }",
        "float g(float t) { no_diff float u = t; return u; }",
        "static no_diff float still; float g(float t) { still = t; return still; }",
        "float g(float t) { return asfloat(detach(asuint(t))); }",
    ],
)
def test_the_author_stops_it(definitions):
    assert slopes(definitions) == [1] * 4


def test_each_derivative_call_starts_from_constant_statics():
    module = load("""
        static float kept = 1;
        float f(float x) { kept *= x; return kept; }
        float2 forward(float x) { return {fwd_diff(f)(diffPair(x, 1.0)).d, fwd_diff(f)(diffPair(x, 1.0)).d}; }
        float backward(float x)
        {
            float sum = 0;
            for (int i = 0; i < 3; i++) { kept = 2; var p = diffPair(x); bwd_diff(f)(p, 1.0); sum += p.d; }
            return sum;
        }""")
    assert module.forward(3.0).tolist() == [1, 3] and module.backward(3.0) == 6


def test_nested_derivatives_keep_their_statics_apart():
    module = load("""
        static float kept;
        float cube(float x) { kept = x * x; return kept * x; }
        float slope(float x) { return fwd_diff(cube)(diffPair(x, 1.0)).d; }
        float gradient(float x) { var p = diffPair(x); bwd_diff(cube)(p, 1.0); return p.d; }
        float2 curvatures(float x) { let p = diffPair(x, 1.0); return {fwd_diff(slope)(p).d, fwd_diff(gradient)(p).d}; }
        """)
    assert module.curvatures(2.0).tolist() == [12, 12]
    assert [ombre.vjp(f, 2.0)[1](1.0)[0] for f in (module.slope, module.gradient)] == [12, 12]


@pytest.mark.parametrize(
    "body",
    [
        "b[0] = a * a; return b[0];",
        "b[0] = a; b[1] = b[0] * a; return b[1];",
        "b[0] = 0; InterlockedAdd(b[0], a * a); return b[0];",
        "b[1] = a; square(b[1]); return b[1];",
    ],
)
def test_from_the_host_an_argument_passes_through_a_buffer(body):
    f = load(f"{COMMON}float f(float a, RWStructuredBuffer<float> b) {{ {body} }}").f
    args = 3.0, np.zeros(2, np.float32)
    assert [ombre.jvp(f, args, [1.0, None])[1], ombre.vjp(f, *args, wrt="a")[1](1.0)[0]] == [6, 6]


def test_a_uniform_passes_through_group_memory_in_a_kernel():
    kernel = load("""
        groupshared float tile[2];
        [numthreads(2, 1, 1)] void main(uint i : SV_GroupIndex, uniform float a, uniform RWStructuredBuffer<float> y)
        {
            tile[i] = a * a * (i + 1);
            GroupMemoryBarrierWithGroupSync();
            y[i] = tile[1 - i];
        }""").entry_point("main")
    _, pullback = ombre.vjp(kernel, groups=1, outputs={"y": 2}, a=3.0)
    assert pullback(np.float32([1, 10]))[0] == 6 * (2 + 10)


def test_plain_structs_have_derivatives_as_arguments_results_and_in_memory():
    module = load("""
        struct Light { float power; no_diff float fixed; int group; }
        struct Hit { float t; bool found; }
        uniform Light sun;
        Hit f(Light lamp, StructuredBuffer<Light> more) { return {lamp.power * more[0].power * sun.power * sun.fixed}; }
        """)
    light = {"power": 2.0, "fixed": 5.0, "group": 0}
    more = {name: [value] for name, value in light.items()}
    gradients = ombre.vjp(module.f, light, more, sun=light)[1]({"t": 1.0})
    assert [(np.sum(each["power"]), each["fixed"], each["group"]) for each in gradients] == [(20, None, None)] * 3
    assert ombre.jvp(module.f, (light, more), ({"power": 1.0}, None), sun=light)[1] == {"t": 20, "found": None}


def test_forward_mode_takes_the_body_of_a_function_with_only_a_backward_rule():
    assert (
        slopes("""void back(inout DifferentialPair<float> t, float d) { t = diffPair(t.p, 2 * t.p * d); }
        [BackwardDerivative(back)] float g(float t) { return t * t; }""")
        == [7] * 4
    )


def test_library_types_and_casts_keep_derivatives():
    check_derivatives(
        """
        struct Lobe<let isRough : bool> : IDifferentiable { Conditional<float, isRough> roughness; }
        T.Differential doubled<T : IDifferentiable>(T.Differential d) { return T.dadd(d, d); }
        float product<A : IRWArray<float>>(A a) { a[0] *= a[1]; return a[0]; }
        float f(float x)
        {
            Lobe<true> lobe;
            lobe.roughness = product(float2(x, x));
            return doubled<float>(lobe.roughness.get().value) * __realCast<float>(double(x));
        }
        """,
        lambda x: 2 * x**3,
    )
