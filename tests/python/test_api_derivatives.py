"""vjp, jvp, gradcheck and emit, as a caller meets them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import ombre

SOURCE = """
struct Light : IDifferentiable { float2 position; int kind; no_diff float bias; float power; }
struct Layer { StructuredBuffer<float> weights; float offset; }
uniform float gain;

[Differentiable] float2 product(float2 a, float b) { return a * b; }
[Differentiable] float pick(StructuredBuffer<float> items, int i, float x) { return gain * items[i] * x * x; }
[Differentiable] float glow(Light light) { return light.power * light.position.y * light.kind + light.bias; }
[Differentiable] float glowAt(StructuredBuffer<Light> lights, int i) { return glow(lights[i]); }
[Differentiable] float apply(Layer layer, float x) { return layer.weights[1] * x + layer.offset; }
[Differentiable] float both(float x, out int sign, inout float y) { sign = x < 0 ? -1 : 1; y *= x; return x * x; }
[Differentiable] float power(float x, int n) { float y = 1; for (int i = 0; i < n; i++) y = sin(y) * x; return y; }
float plain(float x) { return x; }

[Differentiable] float take(RWStructuredBuffer<float> stock, int i, float x)
{
    float before = stock[i];
    stock[i] = 0.0;
    return before * x;
}

void recordBackward(RWStructuredBuffer<float> log, inout DifferentialPair<float> x, float d)
{
    log[0] += d;
    x = diffPair(x.p, d);
}
[BackwardDerivative(recordBackward)] float record(RWStructuredBuffer<float> log, float x) { return x; }
"""
LIGHTS = {"position": [[1, 2], [3, 4]], "kind": [2, 3], "bias": [0, 1], "power": [5, 6]}


@pytest.fixture(scope="module")
def module():
    return ombre.compile(SOURCE, "interpreter")


@pytest.mark.parametrize("device", ["cpu", "interpreter"])
@pytest.mark.parametrize("shapes", [((7,), ()), ((3, 1), (11,)), ((2, 1, 4), (2, 3, 1)), ((0,), (1,))])
def test_the_gradient_of_a_broadcast_argument_is_summed(device, shapes):
    random, batch = np.random.default_rng(0), np.broadcast_shapes(*shapes)
    a, b, cotangent = (random.uniform(1, 2, shape) for shape in ((*shapes[0], 2), shapes[1], (*batch, 2)))

    def sum_to(array, shape):
        array = array.sum(tuple(range(array.ndim - len(shape))))
        return array.sum(tuple(axis for axis, length in enumerate(shape) if length == 1), keepdims=True)

    d_a, d_b = ombre.vjp(ombre.compile(SOURCE, device).product, a, b)[1](cotangent)
    assert (d_a.shape, d_b.shape) == (a.shape, b.shape)
    assert_allclose(d_a, sum_to(cotangent * b[..., None], a.shape), rtol=1e-5)
    assert_allclose(d_b, sum_to((cotangent * a).sum(-1), b.shape), rtol=1e-5)


def test_wrt_and_keywords(module):
    value, pullback = ombre.vjp(module.pick, [1, 2], [1, 1, 0], x=3, gain=10)
    assert value.tolist() == [180, 180, 90]
    d_items, d_i, d_x, d_gain = pullback(1.0)
    assert (d_items.tolist(), d_i, d_x, d_gain) == ([90, 180], None, 300, 45)
    assert ombre.vjp(module.pick, [1, 2], 1, 3, gain=10, wrt="gain")[1](1) == (None, None, None, 18)
    assert ombre.jvp(module.pick, ([1, 2], 1, 3), ([0, 1], None, None, 2), gain=10) == (180, 90 + 36)


def test_structs_have_gradients_in_their_differentiable_fields(module):
    (mapped,) = ombre.vjp(module.glow, LIGHTS)[1]([1, 10])
    buffered, _ = ombre.vjp(module.glowAt, LIGHTS, [0, 1])[1]([1, 10])
    for gradient in (mapped, buffered):
        assert (gradient["kind"], gradient["bias"]) == (None, None)
        assert (gradient["position"].tolist(), gradient["power"].tolist()) == ([[0, 10], [0, 180]], [4, 120])
    assert ombre.jvp(module.glow, [LIGHTS], [{"power": [1, 1]}])[1].tolist() == [4, 12]
    assert ombre.jvp(module.glowAt, [LIGHTS, 1], [{"power": [1, 1]}, None])[1] == 12


def test_a_buffer_inside_a_plain_struct_gets_a_gradient(module):
    d_layer, d_x = ombre.vjp(module.apply, {"weights": [1, 2], "offset": 1}, [3, 4])[1](1)
    assert (d_layer["weights"].tolist(), d_layer["offset"], d_x.tolist()) == ([0, 7], 2, [2, 2])


def test_several_results(module):
    values, pullback = ombre.vjp(module.both, -3, 5)
    assert values == (9, -1, -15)
    assert pullback((1, None, 10)) == (44, -30)
    assert pullback((None, None, 1)) == (5, -3)
    assert ombre.jvp(module.both, (-3, 5), (1, None))[1] == (-6, None, 5)


def test_the_pullback_does_not_repeat_a_write(module):
    stock = np.float32([4, 5])
    value, pullback = ombre.vjp(module.take, stock, 1, 3)
    assert (value, stock.tolist()) == (15, [4, 0])
    stock[1] = 9
    for _ in range(2):
        d_stock, _, d_x = pullback(1)
        assert (d_stock.tolist(), d_x, stock.tolist()) == ([0, 3], 5, [4, 9])


def test_a_custom_derivative_may_write_the_callers_buffer(module):
    log = np.zeros(1, np.float32)
    _, pullback = ombre.vjp(module.record, log, 1)
    assert [pullback(2), pullback(3)] == [(None, 2), (None, 3)]
    assert log[0] == 5


@pytest.mark.parametrize("count", [4, 40_000])
def test_the_pullback_notices_a_changed_argument(count):
    a = np.ones((count, 2), np.float32)
    _, pullback = ombre.vjp(ombre.compile(SOURCE).product, a, 2)
    a[:, 1] += 1
    with pytest.raises(RuntimeError, match=r"product\(\): a changed between vjp and its pullback"):
        pullback(1)


def test_errors(module):
    with pytest.raises(TypeError, match="n is in wrt, but this int has no derivative"):
        ombre.vjp(module.power, 1, 2, wrt=1)
    with pytest.raises(ValueError, match="wrt expects names or positions .* got 2"):
        ombre.vjp(module.power, 1, 2, wrt=(0, 2))
    with pytest.raises(ValueError, match=r"the cotangent of .* with shape \(3, 2\), got shape \(2,\)"):
        ombre.vjp(module.product, [1, 2], [1, 2, 3])[1]([1, 1])
    with pytest.raises(ValueError, match=r"the tangent of product\(\): b .* with shape \(\), got shape \(2,\)"):
        ombre.jvp(module.product, ([1, 2], 1), (None, [1, 1]))
    with pytest.raises(TypeError, match="a tangent for each of the 2 arguments, got 1"):
        ombre.jvp(module.product, ([1, 2], 1), (None,))
    with pytest.raises(TypeError, match="vjp expects a function of a loaded module"):
        ombre.vjp(np.sin, 1)


def test_gradcheck_passes_right_derivatives(module):
    assert ombre.gradcheck(module.power, np.linspace(0.5, 2, 40), 6)
    assert ombre.gradcheck(module.pick, [1, 2], [1, 0], 0.0, gain=3)
    assert ombre.gradcheck(module.glowAt, LIGHTS, [0, 1, 1])
    assert ombre.gradcheck(module.both, [0.5, -2], 3)
    assert ombre.gradcheck(module.take, np.float32([4, 5]), 1, 3)


FAULTY = """[ForwardDerivative(squareForward)] float square(float x) { return x * x; }
DifferentialPair<float> squareForward(DifferentialPair<float> x) { return diffPair(x.p * x.p, 2 * x.p * x.d); }
[Differentiable] [BackwardDerivative(cubeBackward)] float cube(float x) { return x * x * x; }
void cubeBackward(inout DifferentialPair<float> x, float d) { x = diffPair(x.p, 2 * x.p * x.p * d); }
[Differentiable] float wrongRule(float x) { return square(x) + cube(x) + square(2 * x); }
[Differentiable] float dropped(float x, float y)
{
    return square(x) * detach(y);
}
[Differentiable] float jump(float x) { return x < 1.0 ? 0.0 : x; }
"""


@pytest.mark.parametrize(
    "name, args, line, message",
    [
        ("wrongRule", [1.5], 4, "by x is wrong: reverse mode .* the custom derivative of 'cube'"),
        ("dropped", [1.5, [2, 3]], 8, r"by y\[0\] is wrong: .* dropped here"),
        ("jump", [1.0], 10, "a jump"),
    ],
)
def test_gradcheck_names_the_line(name, args, line, message):
    with pytest.raises(ombre.GradientError, match=f"<source>:{line}: .*{message}") as caught:
        ombre.gradcheck(ombre.compile(FAULTY)[name], *args)
    assert caught.value.line == line


def test_emit_and_reflect(module):
    assert module.product.emit("spirv")[:4] == (0x07230203).to_bytes(4, "little")
    assert "void main(" in module.product.emit("hlsl", "forward")
    assert "product_backward(" in module.product.emit("cuda", mode="backward")

    reflection = module.product.reflect("spirv", "backward", wrt=(1,), shared=(1,))
    types = {parameter["name"]: parameter["type"] for parameter in reflection["parameters"]}
    assert set(types) == {"element_count", "a", "b", "d_result", "d_b"}
    assert (types["a"]["stride"], types["d_b"]["access"]) == (8, "readWrite")
    assert reflection["entryPoints"][0]["name"] == "main"
    with pytest.raises(ValueError, match="target expects spirv, hlsl, cuda, cpp or ir, got 'metal'"):
        module.product.emit("metal")
    with pytest.raises(ValueError, match="mode expects"):
        module.product.emit("hlsl", "reverse")


def test_checkpoint_report_names_the_loop(module):
    assert "<source>:12:" in module.power.report_checkpoints("cuda")


def test_the_backward_call_does_not_print_again(capfd):
    text = """
        [noinline] void show(int n) { printf("n is %d\\n", n); }
        [Differentiable] float f(float x, int n) { show(n); return x * n; }"""
    _, pullback = ombre.vjp(ombre.compile(text, device="interpreter").f, np.float32([2]), 7)
    assert_allclose(pullback(np.float32([1]))[0], [7])
    assert capfd.readouterr().out == "n is 7\n"


@pytest.mark.parametrize("one", [1.0, np.float32(1)])
def test_one_number_may_be_the_tangent_of_a_whole_buffer(one):
    source = "[Differentiable] float f(StructuredBuffer<float> b) { return b[0] * b[1]; }"
    assert ombre.jvp(ombre.compile(source, "interpreter").f, [np.float32([2, 3])], [one]) == (6, 5)
