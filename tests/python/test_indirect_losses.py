"""Losses that only the whole program shows: behind lambdas, interfaces, substitutes and custom derivatives."""

import numpy as np
import pytest
from language_checks import load

import ombre

COMMON = """
RWStructuredBuffer<float> b;
static float kept;
struct Ray { float t; }
struct Cell { property float held { get { return kept; } set { kept = newValue; } } }
void square(inout float v) { v *= v; }
void keep(float v) { kept = v; }
void store(float v) { b[0] = v; }
void setCell(float v) { Cell cell; cell.held = v; }
void raise(float v) throws float { throw v; }
void run<G : IFunc<void, float>>(G g, float v) { g(v); }
void passBack(inout DifferentialPair<float> v, float d) { v = diffPair(v.p, d); }
DifferentialPair<float> passOn(DifferentialPair<float> v) { return diffPair(stash(v.p), v.d); }
[BackwardDerivative(passBack)] [ForwardDerivative(passOn)] float stash(float v) { kept = v; return v; }
interface ICoder { uint encode(float v); }
struct Coder : ICoder { uint encode(float v) { return asuint(v); } }
typealias Curve = IDifferentiableFunc<float, float>;
[Differentiable] float apply<G : Curve>(G g, float v) { return g(v); }
"""

#: Each gives `t`, or its square, with no derivative.
LOSSES = [
    "Ray ray = {t}; return ray.t;",
    "float u = t; square(u); return u;",
    "return makeTuple(t, 1)._0;",
    "return asfloat(asuint(t));",
    "ICoder coder = Coder(); return asfloat(coder.encode(t));",
    "keep(t); return kept;",
    "store(t); return b[0];",
    "b[0] = 0; InterlockedAdd(b[0], t); return b[0];",
    "setCell(t); return kept;",
    "run((float v) => { kept = v; }, t); return kept;",
    "stash(t); return kept;",
    "static float first = t; return first;",
    "do { try raise(t); } catch (error : float) { return error; } return 0.0;",
]
#: Each defines `g`, which runs BODY.
WAYS = [
    "[Differentiable] float g(float t) { BODY }",
    "[Differentiable] float g(float x) { let inner = (float t) => { BODY }; return inner(x); }",
    "[Differentiable] float g(float x) { return apply((float t) => { BODY }, x); }",
    "[Differentiable] float g(float x) { Curve curve = (float t) => { BODY }; return curve(x); }",
    """interface I { [Differentiable] float at(float t); }
    struct S : I { [Differentiable] float at(float t) { BODY } }
    [Differentiable] float g(float x) { I any = S(); return any.at(x); }""",
    """[Differentiable] float standIn(float t) { BODY }
    [PrimalSubstitute(standIn)] float plain(float t) { return t; }
    [Differentiable] float g(float x) { return plain(x); }""",
]
REQUESTS = """
[Differentiable] float f(float x) { b[1] = 0; return g(x) + x; }
float forward(float x) { return fwd_diff(f)(diffPair(x, 1.0)).d; }
float backward(float x) { var pair = diffPair(x); bwd_diff(f)(pair, 1.0); return pair.d; }
"""


def slopes(definitions):
    """Each takes that of `g(x) + x` in its own way."""

    def module():
        return load(COMMON + definitions + REQUESTS)

    buffers = {"b": np.zeros(2, np.float32)}
    return [
        lambda: ombre.vjp(module().f, 3.0, wrt=(0,), **buffers)[1](1.0)[0],
        lambda: module().forward(3.0, **buffers),
        lambda: module().backward(3.0, **buffers),
    ]


@pytest.mark.parametrize("way", WAYS, ids=range(len(WAYS)))
@pytest.mark.parametrize("loss", LOSSES)
def test_every_loss_is_a_warning_however_it_is_reached(loss, way):
    for slope in slopes(way.replace("BODY", loss)):
        with pytest.warns(RuntimeWarning, match="lost-derivative"):
            assert slope() == 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("way", WAYS[1:4], ids=range(3))
@pytest.mark.parametrize("loss", LOSSES)
def test_nothing_is_said_of_what_was_detached(loss, way):
    definitions = way.replace("(float t) => { BODY", f"(float given) => {{ float t = detach(given); {loss}")
    assert [slope() for slope in slopes(definitions)] == [1, 1, 1]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "body",
    [
        "return stash(t);",
        "stash(t); return floor(kept) > 1 ? t : 0;",
        "return twice(Ray(t).t) > 0 ? 0.5 * twice(t) : 0;",
        "let lossy = (float v) => asfloat(asuint(v)); return t + 0 * no_diff lossy(t);",
    ],
)
def test_nothing_is_said_of_a_loss_that_reaches_no_result(body):
    twice = "[noinline] [Differentiable] float twice(float v) { return v + v; }"
    definitions = twice + WAYS[1].replace("BODY", body)
    assert [slope() for slope in slopes(definitions)] == [2, 2, 2]


def test_a_loss_that_the_checker_reports_is_not_reported_again():
    with pytest.warns(RuntimeWarning) as caught:
        slopes(WAYS[0].replace("BODY", LOSSES[0]))[0]()
    assert len(caught) == 1


def test_a_witness_with_only_a_backward_rule_is_a_warning_in_forward_mode():
    _, forward, backward = slopes("""interface I { [Differentiable] static float at(float t); }
        struct S : I { [BackwardDerivative(passBack)] static float at(float t) { return t; } }
        [Differentiable] float through<T : I>(float t) { return T.at(t); }
        [Differentiable] float g(float x) { return through<S>(x); }""")
    with pytest.warns(RuntimeWarning, match="lost-derivative"):
        assert (forward(), backward()) == (1, 2)


def test_a_substitute_that_loses_a_buffers_gradient_is_a_warning():
    f = load("""StructuredBuffer<float> w;
        [Differentiable] float standIn() { return asfloat(asuint(w[0]) + 1); }
        [PrimalSubstitute(standIn)] float plain() { return w[0]; }
        [Differentiable] float f() { return plain(); }""").f
    with pytest.warns(RuntimeWarning, match="turns into bits"):
        ombre.vjp(f, w=[1.0], wrt=("w",))


def gradient_past_custom_function(inside, before):
    text = f"""
        static float kept;
        void passBack(inout DifferentialPair<float> x, StructuredBuffer<float> w, float d) {{ x = diffPair(x.p, d); }}
        [BackwardDerivative(passBack)] float pass(float x, StructuredBuffer<float> w) {{ {inside}; return x; }}
        [Differentiable] float f(float x, StructuredBuffer<float> w) {{ {before}; return pass(x, w) * kept; }}"""
    f = ombre.compile(text, device="interpreter").f
    return ombre.vjp(f, np.float32([2]), np.float32([3]))[1](np.float32([1]))[1]


@pytest.mark.parametrize(
    "inside, before",
    [
        ("kept = w[0]", ""),
        ("kept += w[0]", ""),
        ("kept = 1", "kept = w[0]"),
        ("kept *= 3", "kept = w[0]"),
        ("kept += kept", "kept = w[0]"),
        ("kept = 1 - kept", "kept = w[0]"),
        ("if (kept > 0) kept = 3", "kept = w[0]"),
        ("kept = x", "x *= w[0]"),
    ],
)
def test_a_custom_function_that_writes_on_the_way_of_a_gradient_is_reported(inside, before):
    with pytest.warns(Warning, match="'pass' writes 'kept'|an argument's derivative") as caught:
        gradient_past_custom_function(inside, before)
    assert "'pass' writes 'kept'" in str(caught[0].message)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "inside, before", [("kept += 1", "kept = w[0]"), ("kept -= 1", "kept = w[0]"), ("kept = 1", "x *= w[0]")]
)
def test_a_custom_function_may_write_beside_the_way_of_a_gradient(inside, before):
    assert gradient_past_custom_function(inside, before) == [2]


def gradient_past_custom_store(inside, result):
    text = f"""
        typealias Buffer = RWStructuredBuffer<float>;
        void passBack(inout DifferentialPair<float> x, Buffer w, float d) {{ x = diffPair(x.p, d); }}
        [BackwardDerivative(passBack)] float pass(float x, Buffer w) {{ {inside}; return x; }}
        [Differentiable] float f(float x, Buffer w) {{ float y = pass(x, w); return {result}; }}"""
    return ombre.vjp(load(text).f, 2.0, np.float32([5, 7]))[1](1.0)


@pytest.mark.parametrize("inside", ["w[0] = 3", "w[0] = w[1] * w[1]", "w[0] += w[1]"])
def test_a_custom_function_that_changes_a_buffer_before_it_is_read_is_reported(inside):
    with pytest.warns(RuntimeWarning, match="'pass' writes 'w'"):
        gradient_past_custom_store(inside, "w[0] * y")


@pytest.mark.filterwarnings("error")
def test_a_custom_function_may_keep_a_maximum_that_nothing_reads():
    assert gradient_past_custom_store("w[0] = max(w[0], detach(x))", "y")[0] == 1


@pytest.mark.filterwarnings("error")
def test_a_custom_function_may_count_in_a_buffer():
    d_x, d_w = gradient_past_custom_store("w[0] += 1", "w[0] * y")
    assert (d_x, d_w.tolist()) == (6, [2, 0])
