"""What Slang leaves undefined raises with its line, on every device and in every mode. See docs/undefined.md."""

import functools
from typing import NamedTuple

import numpy as np
import pytest
from gpu_tools import use_device

import ombre
import ombre.slangtorch as slangtorch

HEAD = """\
interface IScale { [Differentiable] float apply(float x); }
struct Twice : IScale { [Differentiable] float apply(float x) { return 2 * x; } }
struct Thrice : IScale { [Differentiable] float apply(float x) { return 3 * x; } }
struct Holder { StructuredBuffer<float> values; }
static const float table[3] = {1, 2, 3};
static float kept[3];
int64_t wide(int n) { return (int64_t(n) << 32) + 1; }
#define ARGUMENTS int n, float x, StructuredBuffer<float> b, ByteAddressBuffer bytes, RWByteAddressBuffer words
"""
BUFFER = np.float32([1, 2, 3])
X = 2.0


class Case(NamedTuple):
    """`body` gives `factor * x` if `n` is `good`, and raises `message` if it is `bad`."""

    body: str
    good: int
    factor: float
    bad: int
    message: str

    @property
    def error(self):
        return IndexError if "range" in self.message or "multiple" in self.message else RuntimeError


PAST_THREE = "index 3 is out of range: the length.* is 3"
WIDE = "index 4294967297 is out of range"
BY_ZERO = "an integer is divided by zero"
UNALIGNED = "the address 2 is not a multiple of 4"
CASES = {
    "element": Case("return x * b[n];", 1, 2, 3, PAST_THREE),
    "negative": Case("return x * b[n];", 0, 1, -1, "index -1 is out of range"),
    "array": Case("float a[3] = {x, 2 * x, 3 * x}; return a[n];", 1, 2, 3, PAST_THREE),
    "array_store": Case("float a[3] = {x, x, x}; a[n] = 5 * x; return a[0] + a[1];", 1, 6, 3, PAST_THREE),
    "component": Case("return float3(x, 2 * x, 3 * x)[n];", 2, 3, 3, PAST_THREE),
    "vector_store": Case("float3 v = x; v[n] = 0; return v.x + v.y;", 0, 1, 3, PAST_THREE),
    "swizzle_store": Case("float4 v = x; v.zyx[n] = 0; return v.x + v.y;", 2, 1, 3, PAST_THREE),
    "one_component": Case("vector<float, 1> v = x; return v[n];", 0, 1, 1, "index 1 is out of range"),
    "matrix_row": Case("return float3x2(x, 0, 2 * x, 0, 3 * x, 0)[n][0];", 1, 2, 3, PAST_THREE),
    "matrix_column": Case("return float2x3(0, 0, 0, x, 2 * x, 3 * x)[1][n];", 1, 2, 3, PAST_THREE),
    "constant_array": Case("return x * table[n];", 2, 3, 3, PAST_THREE),
    "zeros": Case("float a[300]; return x * (1 + a[n]);", 2, 1, 300, "index 300 is out of range"),
    "zero_vector": Case("float3 v = 0; return x * (1 + v[n]);", 2, 1, 3, PAST_THREE),
    "real_index": Case("return x * b[n * 0.5];", 3, 2, -2, "this index is out of range: it is negative"),
    "static_array": Case("kept[n] = 4; return x * kept[1];", 1, 4, 3, PAST_THREE),
    "buffers": Case("StructuredBuffer<float> all[3] = {b, b, b}; return x * all[n][1];", 2, 2, 3, PAST_THREE),
    "wide_buffer": Case("return x * b[wide(n)];", 0, 2, 1, WIDE),
    "wide_load": Case("return x * b.Load(wide(n));", 0, 2, -1, "index -4294967295 is out of range"),
    "wide_array": Case("return x * table[uint64_t(wide(n))];", 0, 2, 1, WIDE),
    "wide_address": Case("return x * bytes.Load(wide(n) + 3);", 0, 1, 1, "index 4294967300 is out of range"),
    "load": Case("return x * bytes.Load(n);", 8, 2, 2, UNALIGNED),
    "load_vector": Case("return x * bytes.Load3(n).z;", 4, 3, 2, UNALIGNED),
    "load_past_end": Case("return x * bytes.Load3(n).z;", 4, 3, 8, "index 4 is out of range"),
    "load_short": Case("return x * bytes.Load<uint16_t>(n);", 4, 1, 5, "the address 5 is not a multiple of 2"),
    "promised": Case("return x * bytes.Load2Aligned(n, 8).y;", 8, 3, 4, "the address 4 is not a multiple of 8"),
    "store": Case("words.Store(n, 7u); return x * words.Load(4);", 4, 7, 2, UNALIGNED),
    "atomic": Case("words.InterlockedOr(n, 5u); return x * words.Load(4);", 4, 5, 2, UNALIGNED),
    "quotient": Case("return x * (6 / n);", -3, -2, 0, BY_ZERO),
    "remainder": Case("return x * (7u % uint(n));", 4, 3, 0, BY_ZERO),
    "zero_dividend": Case("return x * (1 + 0 / n);", 4, 1, 0, BY_ZERO),
    "vector_quotient": Case("int2 v = 6; v /= int2(1, n); return x * (v.x + v.y);", 2, 9, 0, BY_ZERO),
    "wide_quotient": Case("return x * float(int64_t(6) / n);", 2, 3, 0, BY_ZERO),
    "overflow": Case("return x * (int.minValue / n);", 1 << 30, -2, -1, "the integer division -2147483648 / -1"),
    "no_return": Case("if (n > 0) return 3 * x;", 1, 3, 0, "'no_return' ended without returning a value"),
    "loop_ends": Case("for (int i = 0; i < n; i++) if (i == 2) return x;", 3, 1, 2, "'loop_ends' ended without"),
    "optional": Case("Optional<float> o = none; if (n > 0) o = x; return o.value;", 1, 1, 0, "this Optional has no"),
    "empty_interface": Case(
        "IScale s; if (n == 1) s = Twice(); if (n == 2) s = Thrice(); return s.apply(x);",
        1,
        2,
        0,
        "this 'IScale' was never given a value",
    ),
    "null_buffer": Case("Holder h; if (n > 0) h.values = b; return x * h.values[2];", 1, 3, 0, ".* buffer is null"),
}

# Each is guarded, so no `n` makes it raise, and gives `x` times what its function gives for `n`.
GUARDED = {
    "return n != 0 ? x * (12 / n) : x;": lambda n: int(12 / n) if n else 1,
    "int q = 1; if (n > 0 && 4 / n == 2) q = 5; return x * q;": lambda n: 5 if n == 2 else 1,
    "int sum = 0; for (int i = 0; i < n; i++) sum += 12 / n; return x * sum;": lambda n: n * (12 // n) if n > 0 else 0,
    "int q = 0; for (int i = 0; i < 3; i++) { if (6 / (3 - i) < n) break; q++; } return x * q;": lambda n: 3 * (n < 3),
    "int q = 0; for (int i = 0; i < 4; i++) if (n != 0) q += 4 % n; return x * q;": lambda n: 4 * (4 % abs(n or 1)),
    "float y = x; for (int i = -1; i < n; i++) if (i != 0) y *= 2 / i; return y;": lambda n: np.prod(
        [int(2 / i) for i in range(-1, n) if i]
    ),
    "return uint(n) < 3 ? float3(x, 2 * x, 3 * x)[n] : 0;": lambda n: n + 1 if 0 <= n < 3 else 0,
    "return n % 4 == 0 && n >= 0 ? x * bytes.Load(n) : 0;": lambda n: n == 4,
    "return x * b[uint(wide(n))];": lambda _: 2,
    "Optional<float> o = none; if (n > 0) o = x; return o.hasValue ? o.value : 0;": lambda n: n > 0,
    "Optional<float> o = none; if (n > 0) o = x; if (let v = o) return v; return 0;": lambda n: n > 0,
    "for (int i = 0;; i++) if (i >= n) return x * i;": lambda n: max(n, 0),
    "switch (n) { case 1: return x; default: return 2 * x; }": lambda n: 1 if n == 1 else 2,
}


def source():
    bodies = {name: case.body for name, case in CASES.items()}
    bodies |= {f"guarded{number}": body for number, body in enumerate(GUARDED)}
    lines = [f"[Differentiable] float {name}(ARGUMENTS) {{ {body} }}" for name, body in bodies.items()]
    calls = [f"case {k}: return {name}(n, x, b, bytes, words);" for k, name in enumerate(bodies)]
    choice = f"[Differentiable] float run(int which, ARGUMENTS) {{ switch (which) {{ {' '.join(calls)} }} return 0; }}"
    return HEAD + "\n".join([*lines, choice])


def evaluate(run, mode, which, n):
    """The value, or in either other mode `x` times the slope, which is the same."""
    x = np.full(np.shape(n), X, np.float32)
    arguments = which, n, x, BUFFER, np.arange(4, dtype=np.uint32), np.zeros(4, np.uint32)
    if mode == "forward":
        return X * ombre.jvp(run, arguments, (None, None, np.ones_like(x), None, None, None))[1]
    return run(*arguments) if mode == "primal" else X * ombre.value_and_grad(run, *arguments, wrt=["x"])[1][2]


def check_cases(module, mode):
    run = functools.partial(evaluate, module.run, mode)
    for which, (name, case) in enumerate(CASES.items()):
        assert run(which, np.int32([case.good] * 2)).tolist() == [case.factor * X] * 2, name
        line = HEAD.count("\n") + 1 + which
        with pytest.raises(case.error, match=rf"^<source>:{line}:\d+: {case.message}"):
            run(which, np.int32([case.good, case.bad]))
    n = np.arange(-2, 6, dtype=np.int32)
    for which, (body, factor) in enumerate(GUARDED.items(), len(CASES)):
        assert run(which, n).tolist() == [X * factor(each) for each in n.tolist()], body


pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::UserWarning")


@pytest.mark.parametrize("mode", ["primal", "forward", "backward"])
@pytest.mark.parametrize("level", [None, 0, 1, 2, 3])
def test_each_fault_names_its_line(level, mode):
    module = ombre.compile(source(), "interpreter")
    module._shader.session.choose_pipeline(level, False)
    check_cases(module, mode)


@pytest.fixture(params=["interpreter", *(pytest.param(d, marks=pytest.mark.slow) for d in ("cpu", "vulkan", "cuda"))])
def device(request, monkeypatch):
    return use_device(request.param, monkeypatch) if request.param in ("vulkan", "cuda") else request.param


@pytest.mark.parametrize("mode", ["primal", "backward"])
def test_every_device_reports_them(device, mode):
    check_cases(ombre.compile(source(), device), mode)


def test_bounds_zero_raises_nothing():
    run = ombre.compile(source(), "interpreter", bounds="zero").run
    found = {name: evaluate(run, "primal", k, case.bad) for k, (name, case) in enumerate(CASES.items())}
    assert all(
        found[name] == 0 for name in ("element", "component", "quotient", "no_return", "optional", "null_buffer")
    )
    assert found["wide_buffer"] == 2 * X


def test_a_backward_pass_alone_reports_a_missing_value():
    module = ombre.compile(
        """
        [Differentiable] float square(float x) { if (x > 0) return x * x; }
        float slope(float x) { var pair = diffPair(x); bwd_diff(square)(pair, 1.0); return pair.d; }""",
        "interpreter",
    )
    assert module.slope(3.0) == 6
    with pytest.raises(RuntimeError, match=r":2:\d+: 'square' ended"):
        module.slope(-3.0)


def test_a_group_stops_at_a_bad_index_into_shared_memory(device):
    text = """groupshared float tile[8];
        [numthreads(8, 1, 1)] void main(uint3 id : SV_GroupThreadID, uniform uint step, RWStructuredBuffer<float> y) {
            tile[id.x] = id.x;
            GroupMemoryBarrierWithGroupSync();
            y[id.x] = tile[7 - id.x / step];
            GroupMemoryBarrierWithGroupSync();
            y[id.x] += tile[id.x * step];
        }"""
    kernel, y = ombre.compile(text, device).entry_point("main"), np.zeros(8, np.float32)
    kernel.dispatch(groups=(1, 1, 1), step=1, y=y)
    assert y.tolist() == [7] * 8
    with pytest.raises(RuntimeError, match=rf":5:\d+: {BY_ZERO}"):
        kernel.dispatch(groups=(1, 1, 1), step=0, y=y)
    with pytest.raises(IndexError, match=r":7:\d+: index \d+ is out of range: the length in 'tile' is 8"):
        kernel.dispatch(groups=(1, 1, 1), step=2, y=y)


def test_a_bad_texel_names_its_coordinate():
    load = ombre.compile("float load(int3 at, Texture2D<float> image) { return image.Load(at); }", "interpreter").load
    image = np.arange(6, dtype=np.float32).reshape(2, 3)
    assert load([2, 1, 0], image) == 5
    for at, message in {
        (3, 0, 0): "index 3 .* width of 'image' is 3",
        (0, -1, 0): "index -1 .* height",
        (0, 0, 1): "level 1",
    }.items():
        with pytest.raises(IndexError, match=rf":1:\d+: {message}"):
            load(list(at), image)


def test_emitted_code_has_no_checks():
    text = "RWStructuredBuffer<int> y; [numthreads(1, 1, 1)] void main() { y[0] = y[1] / y[2]; }"
    codes = [ombre.compile(text, bounds=bounds).entry_point("main").emit("hlsl") for bounds in ("error", "zero")]
    assert codes[0] == codes[1]


SHARE = "[Differentiable] float share(float x, int parts) { return x * (12 / parts); }"


@pytest.mark.slow
def test_pytorch_raises_the_same_error():
    torch = pytest.importorskip("torch")
    x, share = torch.ones(2, requires_grad=True), ombre.compile(SHARE).share
    share(x, torch.tensor([3, 4])).sum().backward()
    assert x.grad.tolist() == [4, 3]
    with pytest.raises(RuntimeError, match=rf"<source>:1:\d+: {BY_ZERO}"):
        share(x, torch.tensor([3, 0]))


@pytest.mark.slow
def test_jax_raises_it_from_a_gradient():
    jax = pytest.importorskip("jax")
    slope = jax.jit(jax.grad(ombre.compile(SHARE).share))
    assert slope(1.0, 3) == 4
    # JAX makes it a ValueError where it has run the same computation before.
    with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match=rf"<source>:1:\d+: {BY_ZERO}"):
        slope(1.0, 0).block_until_ready()


# slangtorch

TENSORS = """\
#define KERNEL [AutoPyBindCUDA] [CUDAKernel]
KERNEL void poke(TensorView<float> y, int which, int64_t i) {
    if (which == 0) y[1, i] = 7;
    if (which == 1) y.store(i, 1, 7);
    if (which == 2) y[1, 1, i] = 7;
    if (which == 3) y[1, 1] = 4 + y.size(i);
    if (which == 4) { float old; y.InterlockedAdd(uint2(1, i), 7, old); }
    if (which == 5) *(y.data_ptr() + i) = 7;
    if (which == 6) { float* p = nullptr; if (i > 0) p = &y[1, 1]; *p = 7; }
}
KERNEL void pack(TensorView<float3> y) { y[0] = 7; }
KERNEL [Differentiable] void take(DiffTensorView x, DiffTensorView y, int i) {
    y[0] = 3 * x[1, i];
}
"""


def launch(kernel):
    kernel.launchRaw(blockSize=(1, 1, 1), gridSize=(1, 1, 1))


@pytest.fixture
def tensors(tmp_path, device):
    (tmp_path / "tensors.slang").write_text(TENSORS)
    return slangtorch.loadModule(tmp_path / "tensors.slang", device=device)


@pytest.mark.parametrize(
    "which, good, bad, message",
    [
        (0, 1, 2, "index 2 is out of range: the length of axis 1 is 2"),
        (0, 1, -1, "index -1 is out of range"),
        (1, 1, 3, "index 3 is out of range: the length of axis 0 is 3"),
        (1, 1, 2**32 + 1, WIDE),
        (2, 0, 1, "index 1 is out of range: the length of axis 2 is 1"),
        (3, 0, 2, "axis 2 is out of range: the number of axes is 2"),
        (4, 1, 2, "index 2 is out of range: the length of axis 1 is 2"),
        (5, 5, 2**32 + 1, WIDE),
        (6, 1, 0, "this pointer, tensor or buffer is null"),
    ],
)
def test_a_tensor_is_checked_axis_by_axis(tensors, which, good, bad, message):
    whole = np.zeros((3, 4), np.float32)
    launch(tensors.poke(y=whole[:, :2], which=which, i=good))
    assert whole[1, 1] == whole.sum() == 7
    with pytest.raises((IndexError, RuntimeError), match=rf"tensors\.slang:{which + 3}:\d+: {message}"):
        launch(tensors.poke(y=whole[:, :2], which=which, i=bad))
    whole[1, 1] = 0
    assert not whole.any()


@pytest.mark.parametrize("device", ["interpreter"], indirect=True)
def test_a_vector_must_fit_in_the_last_axes(tensors):
    for shape in (2, 3), (2, 4), (2, 1, 3), (3,):
        y = np.zeros(shape, np.float32)
        launch(tensors.pack(y=y))
        assert y.flat[:3].tolist() == [7] * 3 and y.sum() == 21
    for shape in (4, 2), (2,):
        with pytest.raises(IndexError, match=r":11:\d+: a vector of 3 is out of range.* room for 2"):
            launch(tensors.pack(y=np.zeros(shape, np.float32)))


@pytest.mark.parametrize("device", ["interpreter"], indirect=True)
def test_derivatives_of_tensors_are_checked_unless_they_are_left_out(tensors):
    x, dx, y = np.ones((3, 2), np.float32), np.zeros((3, 2), np.float32), np.ones(1, np.float32)
    launch(tensors.take.bwd(x=(x, dx), y=(y, y.copy()), i=1))
    assert dx[1, 1] == dx.sum() == 3
    for mode in tensors.take.fwd, tensors.take.bwd:
        launch(mode(x=x, y=y, i=1))
        for derivative, i in (dx, 2), (np.zeros((6, 1), np.float32), 1):
            with pytest.raises(IndexError, match=rf":13:\d+: index {i} is out of range: the length of axis 1 is {i}"):
                launch(mode(x=(x, derivative), y=(y, y.copy()), i=i))
    with pytest.raises(RuntimeError, match=r":13:\d+: this pointer, tensor or buffer is null"):
        launch(tensors.take(x=None, y=y, i=0))
