"""Shader functions under JAX's transforms, against the same mathematics written in jax.numpy."""

import gc
import subprocess
import sys

import numpy as np
import pytest

import ombre

pytestmark = pytest.mark.slow
jax = pytest.importorskip("jax")
jnp = jax.numpy

SOURCE = """
struct Lamp : IDifferentiable { float2 color; int kind; }
struct Cell : IDifferentiable { half small; bool isOn; Lamp lamps[2]; float2x2 turn; }
uniform float exposure;

[Differentiable] float2 shade(float2 color, StructuredBuffer<float> table, float x, int i)
{
    return color * color.yx * table[i] * table[0] * sin(x);
}
[Differentiable] Lamp dim(Lamp lamp, float by, out bool isDark, bool isOn = true)
{
    isDark = by < 0.5;
    return { isOn ? lamp.color * by * exposure : 0.0, lamp.kind + 1 };
}
[Differentiable] float read(StructuredBuffer<Cell> cells, int i)
{
    Cell cell = cells[i];
    float2 turned = mul(cell.turn, cell.lamps[1].color);
    return cell.isOn ? turned.x * turned.y * cell.small * cell.lamps[0].kind : 0.0;
}
[Differentiable] float total(StructuredBuffer<Lamp> lamps, int i) { return lamps[i].color.x * lamps[i].kind; }
[Differentiable] float sample(Texture2D<float> image, SamplerState s, float2 uv) { return image.SampleLevel(s, uv, 0); }
[Differentiable] double cube(double x) { return x * x * x; }
[Differentiable] float root(float x, float y, out float other) { other = sqrt(y); return x * x + sqrt(y); }
[Differentiable] float size(float x) { return x; }
[Differentiable] float size(float2 x) { return length(x); }
float plain(float x) { return x * x; }
uint word(ByteAddressBuffer bytes, uint at) { return bytes.Load(at); }
void store(RWStructuredBuffer<float> into, float x) { into[0] = x; }

[BackwardDerivative(clipped_backward)] float clipped(float x) { return x * x; }
void clipped_backward(inout DifferentialPair<float> x, float d) { x = diffPair(x.p, clamp(2.0 * x.p * d, -1.0, 1.0)); }

[numthreads(4, 1, 1)]
void blend(uint3 id : SV_DispatchThreadID, uniform StructuredBuffer<float> x, uniform float gain,
           uniform RWStructuredBuffer<float> y, uniform RWStructuredBuffer<int> signs)
{
    y[id.x] = y[id.x] * x[id.x] + gain * x[id.x] * x[3 - id.x];
    signs[id.x] = int(sign(x[id.x]));
}
"""

RANDOM = np.random.default_rng(0)
COLOR, TABLE, X = (RANDOM.uniform(0.5, 1.5, shape).astype(np.float32) for shape in [(3, 2), 4, 3])
INDEX = np.int32([0, 3, 3])


@pytest.fixture(scope="module")
def module():
    return ombre.compile(SOURCE, "interpreter")


def shade(color, table, x, i):
    return color * color[..., ::-1] * (jnp.asarray(table)[i] * table[0] * jnp.sin(x))[..., None]


def assert_close(got, wanted, tolerance=2e-5):
    assert jax.tree.structure(got) == jax.tree.structure(wanted)
    for a, b in zip(jax.tree.leaves(got), jax.tree.leaves(wanted), strict=True):
        assert (a.shape, a.dtype) == (b.shape, b.dtype)
        np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance)


def loss(f):
    return lambda *arguments: jnp.sin(f(*arguments)).sum()


def grad(f):
    return jax.grad(loss(f), (0, 1, 2))


def jvp(f):
    return lambda *arguments: jax.jvp(f, arguments, jax.tree.map(jnp.cos, arguments))


def stacked(f, axes):
    """Maps over two versions of the arguments that `axes` gives an axis for."""

    def mapped(*arguments):
        pairs = zip(arguments, axes, strict=True)
        return jax.vmap(f, axes)(*(a if axis is None else jnp.stack([a, 0.7 * a], axis) for a, axis in pairs))

    return mapped


def scanned(f):
    return lambda color, *rest: jax.lax.scan(lambda c, _: (f(c, *rest), None), color, length=3)[0]


TRANSFORMS = {
    "plain": lambda f: f,
    "grad": grad,
    "jvp": jvp,
    "jacfwd": lambda f: jax.jacfwd(f, (0, 1, 2)),
    "jacrev": lambda f: jax.jacrev(f, (0, 1, 2)),
    "jacrev of values": lambda f: jax.jacrev(f, (0, 2)),
    "vmap": lambda f: stacked(f, (1, None, None)),
    "vmap of a buffer": lambda f: stacked(f, (None, 1, 0)),
    "vmap of grad": lambda f: stacked(grad(f), (0, None, None)),
    "vmap of grad of a shared value": lambda f: stacked(jax.grad(loss(f)), (None, None, 1)),
    "vmap of jvp": lambda f: stacked(jvp(f), (None, None, 0)),
    "grad of vmap": lambda f: grad(stacked(stacked(f, (0, None, None)), (None, None, 0))),
    "grad of vmap of a buffer": lambda f: grad(stacked(f, (None, 0, None))),
    "grad of scan": lambda f: grad(scanned(f)),
    "checkpoint": lambda f: grad(jax.checkpoint(f)),
    "cond": lambda f: grad(lambda *a: jax.lax.cond(a[2][0] > 0, f, lambda *a: a[0], *a)),
    "transposed twice": lambda f: lambda *a: jax.linear_transpose(jax.vjp(f, *a)[1], a[0])(a),
    "jvp of grad": lambda f: jvp(grad(f)),
    "hessian": lambda f: jax.hessian(loss(f), (0, 1, 2)),
    "grad of grad": lambda f: grad(lambda *a: jnp.concatenate([g.ravel() for g in grad(f)(*a)])),
    "grad of jvp": lambda f: grad(lambda *a: jvp(f)(*a)[1]),
    "jvp of jvp": lambda f: jvp(jvp(f)),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_transforms(module, name):
    got, wanted = (
        jax.jit(TRANSFORMS[name](lambda *a, f=f: f(*a, INDEX)))(COLOR, TABLE, X) for f in (module.shade, shade)
    )
    assert_close(got, wanted, 2e-4)


def test_broadcasting_on_the_cpu_without_jit():
    ours = ombre.compile(SOURCE).shade
    arguments = COLOR[:, None, None], TABLE, jnp.ones((2, 1)), INDEX
    assert_close(grad(ours)(*arguments), jax.jit(grad(shade))(*arguments))


def test_a_call_is_one_custom_call_and_no_callback(module):
    text = jax.jit(grad(module.shade)).lower(COLOR, TABLE, X, INDEX).as_text()
    assert (text.count("custom_call @ombre"), "callback" in text) == (2, False)
    assert "while" not in jax.jit(grad(stacked(module.shade, (0, None, 0, None)))).lower(COLOR, TABLE, X, 1).as_text()


def test_structs_keywords_globals_defaults_and_results_that_are_no_reals(module):
    def dim(color, exposure):
        lamp, is_dark = module.dim({"color": color, "kind": INDEX}, by=[0.25, 1, 2], exposure=exposure)
        return lamp["color"].sum(), (lamp["kind"], is_dark)

    (d_color, d_exposure), (kind, is_dark) = jax.jit(jax.grad(dim, (0, 1), has_aux=True))(jnp.ones(2), 3.0)
    assert (d_color.tolist(), d_exposure, kind.tolist()) == ([9.75, 9.75], 6.5, [1, 4, 4])
    assert (is_dark.dtype, is_dark.tolist()) == (bool, [True, False, False])
    switched = jax.vmap(lambda on: module.dim({"color": [1, 2], "kind": 0}, 1, on, exposure=1)[0]["color"])
    assert switched(jnp.array([True, False])).tolist() == [[1, 2], [0, 0]]


@pytest.mark.parametrize("layout", ["row", "column"])
def test_a_buffer_of_structs_as_a_dict(layout):
    ours = ombre.compile(SOURCE, "interpreter", matrix_layout=layout).read
    kinds, is_on = np.int32([[2, 0], [3, 0], [4, 0]]), jnp.array([True, False, True])

    def call(small, colors, turn):
        cells = {"small": small, "isOn": is_on, "lamps": {"color": colors, "kind": kinds}, "turn": turn}
        return ours(cells, np.int32([0, 1, 2, 2]))

    def reference(small, colors, turn):
        turned = jnp.einsum("nij,nj->ni", turn, colors[:, 1])
        return (is_on * turned.prod(axis=1) * small * kinds[:, 0])[np.int32([0, 1, 2, 2])]

    arguments = jnp.float16([0.5, 1, 0.25]), *RANDOM.uniform(size=(2, 3, 2, 2)).astype(np.float32)
    for transform in (grad, jvp, lambda f: stacked(f, (None, 0, None))):
        assert_close(jax.jit(transform(call))(*arguments), jax.jit(transform(reference))(*arguments), 5e-3)


def test_other_forms_of_memory(module):
    lamps = np.array([([1, 2], 3), ([4, 5], 6)], [("color", "f4", 2), ("kind", "i4")])
    for form in (lamps, lamps.view(np.uint8), {"color": [[1, 2], [4, 5]], "kind": [3, 6]}):
        assert jax.jit(lambda i, form=form: module.total(form, i))(1) == 24
    assert jax.jit(module.total)(lamps.view(np.uint8), 0) == 3
    assert jax.jit(module.word)(jnp.float32([0, 1]), 4) == 0x3F800000


def test_a_texture(module):
    d_image, d_uv = jax.grad(lambda image, uv: module.sample(image, "clamp", uv), (0, 1))(
        jnp.array([[0.0, 1.0], [2.0, 3.0]]), jnp.array([0.5, 0.5])
    )
    assert (d_image.tolist(), d_uv.tolist()) == ([[0.25, 0.25], [0.25, 0.25]], [2, 4])


def test_zeros_stay_symbolic(module):
    """The slope of sqrt at zero is infinite, so a zero that was computed with would give NaN."""
    assert jax.jvp(lambda x: module.root(x, 0.0), (3.0,), (1.0,))[1] == (6, 0)
    assert jax.grad(lambda x: module.root(x, jax.lax.stop_gradient(x - 3))[0])(3.0) == 6
    assert jax.grad(lambda x: module.root(x, 4.0)[1])(3.0) == 0


def test_types_convert_as_in_a_plain_call(module):
    assert jax.jit(module.plain)(jnp.arange(3)).tolist() == [0, 1, 4]
    assert jax.grad(module.size)(jnp.bfloat16(2)).dtype == jnp.bfloat16
    assert jax.vmap(module.size)(jnp.array([[3.0, 4.0]])).tolist() == [5]
    assert jax.vmap(module.size)(jnp.array([3.0, 4.0])).tolist() == [3, 4]
    with pytest.raises(TypeError, match="i expects int, got real numbers"):
        jax.jit(module.shade)(COLOR, TABLE, X, X)
    with pytest.raises(ValueError, match=r"color expects float2 with shape \(\.\.\., 2\), got shape \(3,\)"):
        jax.jit(module.shade)(X, TABLE, X, 0)
    with pytest.raises(ValueError, match="x expects leading axes that broadcast with those of color"):
        jax.jit(module.shade)(COLOR, TABLE, TABLE, 0)
    with pytest.raises(TypeError, match="exposure is a global float that the function uses"):
        jax.jit(module.dim)({"color": COLOR, "kind": 0}, 1.0)


def test_an_empty_batch(module):
    d_color, d_table, _ = jax.jit(grad(module.shade))(COLOR[:0], TABLE, 1.0, 0)
    assert (d_color.shape, d_table.tolist()) == ((0, 2), [0] * 4)


def test_doubles_need_x64(module, request):
    with pytest.raises(TypeError, match="jax_enable_x64"):
        jax.jit(module.cube)(1.0)
    jax.config.update("jax_enable_x64", True)
    request.addfinalizer(lambda: jax.config.update("jax_enable_x64", False))
    x = 1 + 1e-12
    assert jax.jit(jax.grad(module.cube))(x).item() == pytest.approx(3 * x * x, rel=1e-15)
    d_x = jax.grad(lambda x, i: module.shade([1, 1], [2], x, i)[0])(0.0, 0)
    assert (d_x, d_x.dtype) == (4, jnp.float64)


def test_subnormals_are_kept(module):
    assert np.asarray(jax.jit(module.plain)(jnp.full(100, 1e-20)))[0] == np.float32(1e-20) ** 2 > 0


def test_a_bad_index_raises_with_its_line(module):
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"<source>:8:\d+: index 4 is out of range"):
        jax.jit(module.shade)(COLOR, TABLE, X, 4).block_until_ready()


def test_no_gradient_is_lost_silently(module):
    assert jax.grad(module.plain)(1.0) == 2
    with pytest.raises(TypeError, match="into is written"):
        jax.jit(module.store)(TABLE, 1.0)
    with pytest.raises(TypeError, match="first and second derivatives only"):
        jax.grad(jax.grad(jax.grad(lambda x: module.root(x, 1.0)[0])))(1.0)


def test_a_plain_struct_has_a_gradient_and_no_diff_has_none():
    source = "struct S { float k; }\n[Differentiable] float f(S s, no_diff float x) { return s.k * x; }"
    f = ombre.compile(source, "interpreter").f
    assert jax.grad(lambda k, x: f({"k": k}, x), (0, 1))(1.0, 2.0) == (2, 0)


def test_a_derivative_that_is_stopped_is_not_refused(module):
    def f(x):
        return x * jax.lax.stop_gradient(module.plain(x) + jax.grad(module.clipped)(x))

    assert jax.jit(jax.grad(f))(3.0) == 10


def test_what_needs_memory_refuses_a_tracer(module):
    with pytest.raises(TypeError, match="take derivatives with jax.vjp"):
        jax.jit(lambda x: ombre.vjp(module.size, x)[0])(1.0)
    with pytest.raises(TypeError, match="not known to be linear"):
        jax.linear_transpose(module.size, 1.0)(1.0)


def test_a_custom_backward_rule_is_used(module):
    assert jax.vmap(jax.grad(module.clipped))(jnp.array([0.25, 3.0])).tolist() == [0.5, 1]
    with pytest.raises(TypeError, match="no second derivative.*<source>:3[0-9]"):
        jax.grad(jax.grad(module.clipped))(3.0)


@pytest.mark.parametrize(
    "name", ["plain", "grad", "jvp", "vmap of grad", "grad of vmap", "jvp of grad", "grad of grad"]
)
def test_a_kernel_with_named_outputs(module, name):
    def ours(x, y, gain):
        return module.entry_point("blend")(groups=1, outputs={"y": y, "signs": 4}, x=x, gain=gain)[0]

    def reference(x, y, gain):
        return y * x + gain * x * x[::-1]

    got, wanted = (jax.jit(TRANSFORMS[name](f))(TABLE, TABLE[::-1], np.float32(0.5)) for f in (ours, reference))
    assert_close(got, wanted, 2e-4)


def test_a_kernel_changes_none_of_its_arguments(module):
    x = jnp.array([1.0, -2.0, 3.0, 4.0])
    call = jax.jit(lambda x: module.entry_point("blend")(groups=1, outputs={"y": x, "signs": 4}, x=x, gain=0))
    y, signs = call(x)
    assert (x.tolist(), y.tolist(), signs.tolist()) == ([1, -2, 3, 4], [1, 4, 9, 16], [1, -1, 1, 1])


def test_a_kernel_that_writes_structs():
    kernel = ombre.compile(
        """
        struct Item : IDifferentiable { float size; int number; }
        struct Settings : IDifferentiable { float gain; float2 offsets; }
        ConstantBuffer<Settings> settings;
        RWStructuredBuffer<Item> items;
        [numthreads(2, 1, 1)] void grow(uint3 id : SV_DispatchThreadID)
        {
            items[id.x].size = items[id.x].size * settings.gain + settings.offsets[id.x];
            items[id.x].number += id.x;
        }""",
        "interpreter",
    ).entry_point("grow")

    def grow(sizes, gain):
        start = {"size": sizes, "number": [5, 5]}
        items = kernel(groups=1, outputs={"items": start}, settings={"gain": gain, "offsets": [1, 2]})
        return items["size"].sum(), items["number"]

    (total, numbers), (d_sizes, d_gain) = jax.jit(jax.value_and_grad(grow, (0, 1), has_aux=True))(jnp.ones(2), 3.0)
    assert (total, numbers.tolist(), d_sizes.tolist(), d_gain) == (9, [5, 6], [3, 3], 2)


def test_compiled_code_outlives_its_module():
    compiled = jax.jit(ombre.compile("float f(float x) { return 7.0 * x; }", "interpreter").f).lower(X).compile()
    jax.clear_caches()
    gc.collect()
    assert_close(compiled(X), 7 * X)


def run_script(script, folder):
    command = [sys.executable, "-c", f"import jax, ombre\n{script}"]
    return subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True, timeout=120).stdout.splitlines()


@pytest.mark.skipif(jax.__version_info__ < (0, 10), reason="shard_map needs JAX 0.10")
def test_shard_map_sums_the_gradient_of_what_the_shards_share(tmp_path):
    script = """
jax.config.update("jax_num_cpu_devices", 2)
source = "[Differentiable] float f(StructuredBuffer<float> table, float x) { return table[0] * x; }"
mesh, split, whole = jax.sharding.Mesh(jax.devices(), "a"), jax.P("a"), jax.P()
f = jax.shard_map(ombre.compile(source, "interpreter").f, mesh=mesh, in_specs=(whole, split), out_specs=split)
print(*jax.jit(jax.grad(lambda *a: f(*a).sum(), (0, 1)))(jax.numpy.full(1, 5.0), jax.numpy.arange(4.0)))
"""
    assert run_script(script, tmp_path) == ["[6.] [5. 5. 5. 5.]"]


def test_the_persistent_cache_is_hit_and_never_stale(tmp_path):
    script = """
import pathlib
jax.config.update("jax_compilation_cache_dir", "cache")
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
hits = []
jax.monitoring.register_event_listener(lambda event, **_: hits.append(event.endswith("cache_hits")))
for gain in GAINS:
    pathlib.Path("gain.h").write_text(f"#define GAIN {gain}")
    module = ombre.compile('#include "gain.h"\\nint f(int x) { return GAIN * x; }', "interpreter")
    print(jax.jit(module.f)(1), sum(hits))
"""
    assert run_script(f"GAINS = [2]{script}", tmp_path) == ["2 0"]
    assert run_script(f"GAINS = [3, 2]{script}", tmp_path) == ["3 0", "2 1"]
