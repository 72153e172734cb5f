"""`ombre.slangtorch`: kernels, tensors and `[TorchEntryPoint]` functions."""

import sys
import textwrap
from types import SimpleNamespace

import numpy as np
import pytest
from gpu_tools import has_cuda_gpu, use_device

import ombre
import ombre.slangtorch as slangtorch

HEAD = """
uint3 thread() { return cudaBlockIdx() * cudaBlockDim() + cudaThreadIdx(); }
#define KERNEL [AutoPyBindCUDA] [CUDAKernel]
"""


@pytest.fixture
def load(tmp_path):
    def load(source, device="interpreter", **keywords):
        (tmp_path / "shader.slang").write_text(HEAD + textwrap.dedent(source))
        return slangtorch.loadModule(tmp_path / "shader.slang", device=device, **keywords)

    return load


@pytest.fixture(params=["interpreter", *(pytest.param(name, marks=pytest.mark.slow) for name in ("cpu", "cuda"))])
def device(request, monkeypatch):
    return use_device("cuda", monkeypatch) if request.param == "cuda" else request.param


def run(launch, x=1, y=1, blocks=1):
    launch.launchRaw(blockSize=(x, y, 1), gridSize=(blocks, 1, 1))


def floats(*shape, seed=0):
    return np.random.default_rng(seed).uniform(0.5, 1.5, shape).astype(np.float32)


def test_thread_numbers_follow_the_launch(load):
    module = load("""
        [AutoPyBindCUDA] [CudaKernel] void number(TensorView<uint3> ids)
        {
            uint3 at = thread();
            ids[at.z, at.y, at.x, 0] = cudaThreadIdx();
            ids[uint4(at.zyx, 1)] = cudaBlockIdx();
            ids.store(at.z, at.y, at.x, 2, cudaBlockDim());
        }""")
    for block, grid in ((2, 3, 1), (3, 1, 2)), ((1, 1, 2), (2, 2, 1)):
        places = np.stack(np.indices(np.multiply(block, grid)[::-1])[::-1], axis=-1)
        ids = np.zeros((*places.shape[:3], 3, 3), np.int32)
        module.number(ids=ids).launchRaw(blockSize=block, gridSize=grid)
        assert np.array_equal(ids, np.stack([places % block, places // block, 0 * places + block], axis=-2))


@pytest.mark.parametrize(
    "name, dtype",
    [
        *(("half", "f2"), ("float", "f4"), ("double", "f8"), ("bool", "?"), ("uint", "i4")),
        *((f"{sign}int{bits}_t", f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)),
    ],
)
def test_each_scalar_type(load, name, dtype):
    module = load(f"""
        KERNEL void shift(TensorView<{name}> x, TensorView<{name}> y, {name} first)
        {{
            uint i = thread().x;
            y[i] = i == 0 ? first : x.load(i - 1);
        }}""")
    x, y = np.array([3, 0, 100, 0, 7]).astype(dtype), np.zeros(5, dtype)
    run(module.shift(x=x, y=y, first=x[2]), 5)
    assert y.tolist() == [x[2], *x[:4]]


def test_strided_tensors(load, device):
    module = load(
        """
        KERNEL void copy(TensorView<float> x, TensorView<float> y, TensorView<int> facts)
        {
            int2 at = thread().yx;
            if (at.x < x.size(0) && at.y < x.size(1)) y[at] = x.load(at);
            if (all(at == 0)) for (int axis = 0; axis < x.dims(); axis++) facts[axis] = x.stride(axis);
        }""",
        device,
    )
    whole = floats(12, 20)
    for x in whole[:5, :9], whole.T[1:16:3, 2:11], whole[9::-2, 8::-1]:
        y, facts = np.zeros((9, 5), np.float32).T, np.zeros(2, np.int32)
        run(module.copy(x=x, y=y, facts=facts), 4, 6, blocks=3)
        assert np.array_equal(x, y) and tuple(facts) == x.strides


def test_vectors_and_bools_in_tensors(load, device):
    module = load(
        """
        KERNEL void mix(TensorView<float3> x, TensorView<float2> y, TensorView<bool> keep, TensorView<float2> total)
        {
            uint i = thread().x;
            if (keep[i]) y[i] = x[i].zx;
            y[i].y += x[i][i % 3];
            keep[i] = !keep[i];
            float2 old;
            total.InterlockedAdd(0, x[i].xy, old);
        }""",
        device,
    )
    x, y, keep, total = floats(6, 4), np.zeros((6, 2), np.float32), np.arange(6) < 4, np.zeros((1, 2), np.float32)
    expected = x[:, [2, 0]] * keep[:, None] + np.outer(x[range(6), np.arange(6) % 3], [0, 1])
    run(module.mix(x=x[:, :3], y=y, keep=keep, total=total), 6)
    assert np.allclose(y, expected) and np.allclose(total, x[:, :2].sum(0))
    assert keep.tolist() == [False] * 4 + [True] * 2


def test_atomics(load, device):
    module = load(
        """
        KERNEL void count(TensorView<int> n, TensorView<int> tickets, TensorView<float> real)
        {
            int i = thread().x, old;
            n.InterlockedAdd(uint2(0, 0), 1, old);
            tickets[i] = old;
            n.InterlockedMin(int2(0, 1), i - 3, old);
            n.InterlockedMax(uint2(0, 2), i, old);
            n.InterlockedAnd(uint2(0, 3), ~(1 << i), old);
            n.InterlockedOr(uint2(1, 0), 1 << i, old);
            n.InterlockedXor(uint2(1, 1), i + 1, old);
            n.InterlockedCompareExchange(uint2(1, 2), 0, 9);
            InterlockedAdd(n[1, 3], i);
            float before;
            real.InterlockedExchange(0, 2.0, before);
            real.InterlockedAdd(1, before, before);
        }""",
        device,
    )
    n, tickets, real = np.int32([[0, 0, 0, 511], [0, 0, 0, 0]]), np.zeros(8, np.int32), np.float32([5, 0])
    run(module.count(n=n, tickets=tickets, real=real), 4, blocks=2)
    assert n.tolist() == [[8, -3, 7, 256], [255, 8, 9, 28]]
    assert sorted(tickets) == list(range(8)) and real.tolist() == [2, 5 + 7 * 2]


def test_shared_memory_and_waves_with_the_size_of_the_launch(load, device):
    module = load(
        """
        groupshared float tile[64];
        KERNEL void flip(TensorView<float> x, TensorView<float> y)
        {
            uint i = cudaThreadIdx().x;
            tile[i] = x[thread().x];
            GroupMemoryBarrierWithGroupSync();
            y[thread().x] = tile[cudaBlockDim().x - 1 - i] + WaveActiveSum(1.0);
        }""",
        device,
    )
    x, y = floats(80), np.zeros(80, np.float32)
    for size, wave in (40, [32] * 32 + [8] * 8), (16, 16):
        run(module.flip(x=x, y=y), size, blocks=80 // size)
        assert np.allclose(y.reshape(-1, size), x.reshape(-1, size)[:, ::-1] + wave)


def test_tensors_that_share_memory(load, device):
    module = load(
        """
        KERNEL void twice(TensorView<float> x, TensorView<float> y)
        {
            uint i = thread().x;
            y[i] = x[i] + 1.0;
            y[i] = x[i] * 2.0;
        }""",
        device,
    )
    x = np.float32([[1, 0], [2, 0]])
    run(module.twice(x=x[:, 0], y=x[:, 1]), 2)
    assert x.tolist() == [[1, 2], [2, 4]]
    run(module.twice(x=x[:, 0], y=x[:, 0]), 2)
    assert x.tolist() == [[4, 2], [6, 4]]


@pytest.mark.slow
def test_sizes_need_no_new_kernel(load, builds, tmp_path, monkeypatch):
    monkeypatch.setenv("OMBRE_CACHE_DIR", str(tmp_path / "cache"))
    source = "KERNEL void mark(TensorView<int> y) { if (thread().x < y.size(0)) y[thread().x, 1] = y.size(1); }"
    module = load(source, "cpu")
    for rows, columns in (3, 2), (70, 5), (1, 400):
        y = np.zeros((rows, columns), np.int32)
        run(module.mark(y=y), 32, blocks=3)
        assert y.sum() == y[:, 1].sum() == rows * columns
    assert builds() == 1


def test_an_index_outside_a_tensor(load):
    source = "KERNEL void spill(TensorView<float> y) { y[thread().x] = y[100] + 1.0; }"
    y = np.zeros(4, np.float32)
    run(load(source, bounds="zero").spill(y=y[:2]), 4)
    run(load(source, bounds="zero").spill(y=y[:0]), 4)
    assert y.tolist() == [1, 1, 0, 0]
    with pytest.raises(IndexError, match=r"shader\.slang:4"):
        run(load(source).spill(y=y))


# Derivatives

CONVENTIONS = """
    KERNEL [Differentiable] void shared(DiffTensorView x, DiffTensorView y)
    {
        uint i = thread().x;
        y.store(i, x.load(i) * x[0]);
    }
    KERNEL [Differentiable] void once(DiffTensorView<float> x, DiffTensorView<float> y, no_diff float scale)
    {
        uint i = thread().x;
        y.storeOnce(i, x.loadOnce(i) * scale);
    }"""


def test_a_load_adds_and_a_store_takes_its_gradient(load, device):
    module = load(CONVENTIONS, device)
    x, y, dx, dy = np.float32([[2, 3, 4], [0, 0, 0], [100, 100, 100], [1, 10, 20]])
    run(module.shared.bwd(x=(x, dx), y=module.DiffTensorView(y, grad=dy)), 3)
    assert dx.tolist() == [100 + 2 + 2 + 30 + 80, 120, 140] and dy.tolist() == [0, 0, 0]


def test_the_once_forms_overwrite_and_only_read(load, device):
    module = load(CONVENTIONS, device)
    x, y, dx, dy = np.float32([[2, 3, 4], [0, 0, 0], [100, 100, 100], [1, 10, 20]])
    run(module.once.bwd(x=(x, dx), y=(y, dy), scale=3), 3)
    assert dx.tolist() == [3, 30, 60] and dy.tolist() == [1, 10, 20]


def test_forward_mode_and_missing_derivatives(load):
    module = load(CONVENTIONS, bounds="error")
    x, y, dx, dy = np.float32([[2, 3, 4], [0, 0, 0], [1, 0, 5], [9, 9, 9]])
    run(module.shared.fwd(x=(x, dx), y=(y, dy)), 3)
    assert y.tolist() == [4, 6, 8] and dy.tolist() == [4, 3, 14]
    run(module.once.fwd(x=(x,), y=(y, dy), scale=2.0), 3)
    assert y.tolist() == [4, 6, 8] and dy.tolist() == [0, 0, 0]
    dy[:] = 1
    run(module.shared.bwd(x=x, y=(y, dy)), 3)
    assert dy.tolist() == [0, 0, 0]


def test_gradients_match_central_differences(load, device):
    module = load(
        """
        struct Layer { DiffTensorView weights; float gain; }
        [BackwardDifferentiable] float neuron(Layer layer, DiffTensorView x, uint row, uint column)
        {
            float sum = 0.0;
            [MaxIters(8)] for (uint k = 0; k < x.size(1); k++) sum = sin(sum + layer.weights[k, column] * x[row, k]);
            return sum * layer.gain;
        }
        KERNEL [Differentiable] void apply(Layer layer, DiffTensorView x, DiffTensorView y)
        {
            uint2 at = thread().xy;
            if (at.x >= y.size(0)) return;
            y[at] = neuron(layer, x, at.x, at.y);
            y[at] *= y[at];
        }""",
        device,
    )

    def reference(weights, x):
        total = 0
        for k in range(4):
            total = np.sin(total + np.outer(x[:, k], weights[k]))
        return (0.5 * total) ** 2

    weights, x, cotangent = floats(4, 2), floats(5, 4, seed=1), floats(5, 2, seed=2)
    towards = floats(4, 2, seed=3), floats(5, 4, seed=4)
    ahead, behind = (
        reference(weights + np.float64(towards[0]) * h, x + np.float64(towards[1]) * h) for h in (1e-6, -1e-6)
    )
    slope = (ahead - behind) / 2e-6

    y, dy = np.zeros((2, 5, 2), np.float32)
    run(module.apply.fwd(layer=((weights, towards[0]), 0.5), x=(x, towards[1]), y=(y, dy)), 4, 2, blocks=2)
    assert np.allclose(y, reference(weights, x), atol=1e-6) and np.allclose(dy, slope, atol=1e-5)
    d_weights, dx, dy = np.zeros_like(weights), np.zeros_like(x), cotangent.copy()
    run(module.apply.bwd(layer={"gain": 0.5, "weights": (weights, d_weights)}, x=(x, dx), y=(y, dy)), 4, 2, blocks=2)
    assert np.vdot(d_weights, towards[0]) + np.vdot(dx, towards[1]) == pytest.approx(np.vdot(slope, cotangent), 1e-4)


def test_a_view_made_in_the_shader(load):
    module = load("""
        [Differentiable] float cube(DiffTensorView<half> x) { return x[0] * x[0] * x[0]; }
        KERNEL void slope(TensorView<half> x, TensorView<float> dx)
        {
            DiffTensorView<half> view = {x, {dx}};
            __bwd_diff(cube)(view, 1.0);
        }""")
    dx = np.zeros(1, np.float32)
    run(module.slope(x=np.float16([2]), dx=dx))
    assert dx == 12


def test_a_kernels_derivatives_follow_group_memory(load):
    module = load("""groupshared float tile[2];
        KERNEL void k(DiffTensorView x, DiffTensorView y)
        {
            uint i = cudaThreadIdx().x;
            tile[i] = x[i] * x[i];
            GroupMemoryBarrierWithGroupSync();
            y[i] = tile[1 - i];
        }""")
    x, dx, y, dy = np.float32([[2, 3], [0, 0], [0, 0], [1, 10]])
    module.k.bwd(x=(x, dx), y=(y, dy)).launchRaw(blockSize=(2, 1, 1), gridSize=(1, 1, 1))
    module.k.fwd(x=(x, np.float32([1, 10])), y=(y, dy)).launchRaw(blockSize=(2, 1, 1), gridSize=(1, 1, 1))
    assert (dx.tolist(), dy.tolist()) == ([40, 6], [60, 4])


def test_a_kernel_needs_no_attribute_for_its_derivatives(load):
    module = load("""struct Plain { float x; };
        float twice(DiffTensorView x) { Plain p; p.x = x[0]; return p.x + x[0]; }
        KERNEL void k(DiffTensorView x, TensorView<float> log) { x[1] = twice(x); log[0] = x[0]; }""")
    x, dx = np.float32([[3, 0], [0, 1]])
    run(module.k.bwd(x=(x, dx), log=np.zeros(1, np.float32)))
    assert dx.tolist() == [2, 0]


# Arguments

STRUCTS = """
    enum Kind { Plain, Odd };
    [PyExport("Lens")] struct Optics { float2x3 frame; bool flips; Kind kind; };
    struct Camera { Optics optics[2]; TensorView<float> output; uint64_t seed; };
    KERNEL void unpack(Camera camera, half3 tint)
    {
        let lens = camera.optics[1];
        for (int i = 0; i < 6; i++) camera.output[i] = lens.frame[i / 3][i % 3];
        camera.output[6] = (lens.flips ? tint.z : tint.x) + int(lens.kind) + (camera.seed >> 40);
    }"""


def test_structs_as_tuples_dicts_and_named_tuples(load):
    module = load(STRUCTS)
    frame, output = ((1, 2, 3), (4, 5, 6.5)), np.zeros(7, np.float32)
    other = (np.zeros((2, 3)), False, 0)
    for camera in (
        ([other, (frame, True, 1)], output, 2**42),
        {"seed": 2**42, "output": output, "optics": (other, {"frame": np.array(frame), "flips": 1, "kind": 1})},
        module.Camera(optics=[other, module.Lens(frame, True, np.int64(1))], output=output, seed=2**42),
    ):
        output[:] = 0
        run(module.unpack(camera=camera, tint=[0, 0, 0.5]))
        assert output.tolist() == [1, 2, 3, 4, 5, 6.5, 5.5]


def test_wrong_arguments(load):
    module = load("struct Pair { int a; float2 b; }; KERNEL void k(TensorView<float2> y, Pair p) { y[0] = p.a * p.b; }")
    y, good = np.zeros((2, 2), np.float32), (1, (2, 3))
    for error, message, arguments in (
        (ValueError, "lacks the arguments 'p'", {"y": y}),
        (ValueError, "no parameter 'z'", {"y": y, "p": good, "z": 1}),
        (TypeError, "k: p expects a dict or a tuple with the fields 'a', 'b'", {"y": y, "p": (1,)}),
        (TypeError, "got 'a', 'c'", {"y": y, "p": {"a": 1, "c": 2}}),
        (TypeError, "p.a expects one int32", {"y": y, "p": (1.5, (2, 3))}),
        (ValueError, "does not fit", {"y": y, "p": (2**31, (2, 3))}),
        (ValueError, "p.b expects 2 items, got 3", {"y": y, "p": (1, (2, 3, 4))}),
        (TypeError, "y expects a tensor", {"y": [[0, 0]], "p": good}),
        (RuntimeError, "tensor of float32, got float64", {"y": np.float64(y), "p": good}),
        (RuntimeError, "last axis must be contiguous", {"y": y.T, "p": good}),
        (RuntimeError, "is broadcast", {"y": np.broadcast_to(y[0], (3, 2)), "p": good}),
        (RuntimeError, "read-only", {"y": np.broadcast_to(y, (2, 2)), "p": good}),
        (RuntimeError, "at most 5", {"y": y.reshape(1, 1, 1, 1, 2, 2), "p": good}),
    ):
        with pytest.raises(error, match=message):
            run(module.k(**arguments))
    with pytest.raises(ValueError, match="by keyword"):
        module.k(y, good)
    for block, grid in (
        ((1, 1), (1, 1, 1)),
        ((64, 32, 1), (1, 1, 1)),
        ((1, 1, 1), (-1, 1, 1)),
        ((2, 1, 1), (2**31, 1, 1)),
    ):
        with pytest.raises(ValueError, match="Size expects"):
            module.k(y=y, p=good).launchRaw(blockSize=block, gridSize=grid)
    with pytest.warns(RuntimeWarning, match="never ran"):
        module.k(y=y, p=good)
    module.k(y=y, p=good).launchRaw(blockSize=(1, 1, 1), gridSize=(0, 1, 1))
    assert not y.any()


@pytest.mark.parametrize(
    "source, message",
    [
        ("uniform float g; KERNEL void k(TensorView<float> y) { y[0] = g; }", "cannot set the global 'g'"),
        ("KERNEL float k(TensorView<float> y) { return y[0]; }", "cannot give anything back"),
        (
            "KERNEL void k(TensorView<float> y) { TorchTensor<float>.alloc(1); }",
            r"slang:4:.* only a \[TorchEntryPoint\]",
        ),
        ("KERNEL void k(TensorView<float> y) { float old; y.InterlockedOr(0, 1, old); }", "slang:4:.* on a 'float'"),
    ],
)
def test_kernels_that_cannot_run(load, source, message):
    with pytest.raises(ombre.CompileError, match=message):
        run(load(source).k(y=np.zeros(1, np.float32)))


def test_loading(load, tmp_path, capsys):
    (tmp_path / "more").mkdir()
    helper = tmp_path / "more" / "my-helper.slang"
    source = "import my_helper; KERNEL void k(TensorView<int> y) { y[0] = A + B + helped(); }"
    with pytest.raises(RuntimeError, match="cannot find 'my_helper"):
        load(source)
    y = np.zeros(1, np.int32)
    for value, keywords in (
        (1, {"defines": {"A": "100", "B": 20}, "includePaths": [str(helper.parent)], "verbose": True}),
        (2, {"extraSlangFlags": ["-O3", "-DA=100", "-D", "B=20", f"-I{helper.parent}"], "cudaFastMath": False}),
    ):
        helper.write_text(
            f"int helped() {{ return {value}; }} [CudaKernel] void other(TensorView<int> y) {{ y[0]++; }}"
        )
        module = load(source, **keywords)
        run(module.k(y=y))
        run(module.other(y=y))
        assert y == 121 + value
    assert "shader.slang" in capsys.readouterr().err


# Functions that run on the host

HOST = """
    [CudaKernel] void scale<let N : int>(TensorView<float> x, TensorView<float3> y, float by)
    {
        if (thread().x < x.size(0)) y[thread().x] += x[thread().x] * by * float3(1, N, N * N);
    }
    struct Inputs { TorchTensor<float> x; float by; };
    struct Outputs { TorchTensor<float3> y; TorchTensor<float> others[2]; int2 counts; };

    [TorchEntryPoint] Outputs spread(Inputs inputs, int times)
    {
        let x = inputs.x;
        Outputs made;
        made.y = TorchTensor<float3>.alloc(x.size(0));
        made.y.fillValue(float3(0, 0, 0.5));
        for (int i = 0; i < times; i++)
            __dispatch_kernel(scale<2>, uint3((x.size(0) + 3) / 4, 1, 1), uint3(4, 1, 1))(x, made.y, inputs.by);
        syncTorchCudaStream();
        made.others = {x, TorchTensor<float>.zerosLike(x)};
        made.counts = int2(made.y.dims(), made.y.stride(0));
        return made;
    }

    [Differentiable] [CudaKernel] void square(DiffTensorView x, DiffTensorView y) { y[0] = x[0] * x[0]; }
    [TorchEntryPoint] Tuple<TorchTensor<float>, bool> slope(TorchTensor<float> x)
    {
        let y = TorchTensor<float>.emptyLike(x), dy = TorchTensor<float>.emptyLike(x);
        let dx = TorchTensor<float>.zerosLike(x);
        dy.fillValue(1.0);
        DiffTensorView from = {x, {dx}}, to = {y.getView(), {dy}};
        __dispatch_kernel(bwd_diff(square), uint3(1), uint3(1))(from, to);
        return makeTuple(dx, true);
    }
    [TorchEntryPoint] float peek(TorchTensor<float> x) { return x.getView()[0]; }"""


@pytest.mark.parametrize("times", [1, 100])
def test_a_torch_entry_point(load, times):
    x = np.float32([1, 2, 3, 4, 5])
    y, (same, zeros), counts = load(HOST).spread([x, 0.5], times)
    assert np.array_equal(y, np.outer(x * 0.5 * times, [1, 2, 4]) + np.array([0, 0, 0.5]))
    assert same is x and zeros.tolist() == [0] * 5 and counts == (2, 12)


def test_a_torch_entry_point_that_starts_a_derivative(load):
    module = load(HOST)
    assert module.slope(np.float32([3])) == (6, True)
    with pytest.raises(TypeError, match=r"expects the arguments \(x\), got 0"):
        module.slope()
    with pytest.raises(ombre.CompileError, match="cannot reach the elements"):
        module.peek(np.float32([3]))


@pytest.mark.slow
def test_pytorch(load):
    torch = pytest.importorskip("torch")
    module = load(CONVENTIONS + HOST, device=None)

    class Shared(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            y = torch.empty_like(x)
            run(module.shared(x=x, y=y), 3)
            context.save_for_backward(x, y)
            return y

        @staticmethod
        def backward(context, dy):
            x, y = context.saved_tensors
            dx = torch.zeros_like(x)
            run(module.shared.bwd(x=(x, dx), y=(y, dy.contiguous())), 3)
            return dx

    x = torch.tensor([2.0, 3.0, 4.0], requires_grad=True)
    Shared.apply(x).sum().backward()
    assert x.grad.tolist() == [11, 2, 2]
    y, _, _ = module.spread((torch.arange(4.0)[::2], torch.tensor(2.0)), 1)
    assert torch.equal(y, torch.tensor([[0, 0, 0.5], [4, 8, 16.5]]))
    with pytest.raises(RuntimeError, match="is broadcast"):
        module.shared(x=x[0].expand(3), y=x)


def test_what_older_releases_of_slang_accept(load):
    module = load("""
        typedef vector<uint, 2> Place;
        void unused(RaytracingAccelerationStructure scene,) { __intrinsic_asm R"(optixTrace($0))"; }
        __generic<let N : int> [BackwardDifferentiable] float last(matrix<float, N, 2> rows) { return rows[N - 1].y; }
        KERNEL [BackwardDifferentiable] void k(DiffTensorView x, TensorView<int> seen, float gain)
        {
            groupshared int count;
            count = 4;
            matrix<float, 6, 2> rows;
            for (int i = 0; i < 12; i++) rows[i / 2][i % 2] = x[Place(0, 0)] * i;
            x.store(int2(1, 0), last<6>(rows) * gain,);
            __atomic_or(*seen.data_ptr_at(0), count, MemoryOrder.Relaxed);
        }""")
    x, dx, seen = np.float32([[2], [0]]), np.float32([[0], [1]]), np.int32([1])
    run(module.k(x=x, seen=seen, gain=0.5))
    run(module.k.bwd(x=(x, dx), seen=seen, gain=0.5))
    assert x[1] == 11 and dx[0] == 5.5 and seen == 5


def test_more_that_older_releases_accept(load):
    module = load("""
        const float scale = 2.0;
        struct Span { float low; float high; __init(float both) { low = both; high = both; } };
        float plain(float x) { return no_diff sqrt(x); }
        KERNEL [Differentiable] void k(DiffTensorView x)
        {
            Span none = {}, one = {3.0}, two = {4.0, 5.0};
            float2 v = float2(x[0], -x[0]), kept[1];
            if (scale > 2.0) kept[1] = v;
            x[1] = dot(v > 0.0 ? v : 0.5 * v, scale) * (none.high + one.high + two.high + no_diff plain(4.0));
            x[1] += float4(v, x[0]).w;
        }""")
    x, dx = np.float32([[2, 0], [0, 1]])
    run(module.k.bwd(x=(x, dx)))
    assert dx[0] == 11


@pytest.mark.slow
def test_tensors_on_a_cuda_device_are_used_where_they_lie(load, monkeypatch):
    """The emulated device shares the host's memory, so an array can stand for one of its tensors."""
    if has_cuda_gpu():
        pytest.skip("this needs the emulated driver")
    use_device("cuda", monkeypatch)

    def on_device(array):
        return Tensor(
            is_cpu=False, is_cuda=True, layout=None, is_neg=bool, dtype=array.dtype, shape=array.shape,
            device=SimpleNamespace(index=0), element_size=lambda: 4, data_ptr=lambda: array.ctypes.data,
            stride=lambda: (1,),
        )  # fmt: skip

    Tensor = type("Tensor", (SimpleNamespace,), {})
    cuda = SimpleNamespace(current_stream=lambda ordinal: SimpleNamespace(cuda_stream=0))
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(Tensor=Tensor, strided=None, cuda=cuda))
    module = load(CONVENTIONS, device=None)
    x, y = np.float32([[2, 3], [0, 0]])
    run(module.shared(x=on_device(x), y=on_device(y)), 2)
    assert y.tolist() == [4, 6]
    with pytest.raises(RuntimeError, match="y is not on the same device as shared: x"):
        run(module.shared(x=on_device(x), y=y), 2)


def test_a_wrapper_of_the_shaders_own(load):
    rules = "".join(
        f"""T {load}_forward<T : F, let N : int>(vector<uint, N> at) {{ return T(0); }}
        void {load}_backward<T : F, let N : int>(vector<uint, N> at, T d) {{ inner.load_backward(at[0], d * T(gain)); }}
        void {store}_forward<T : F, let N : int>(vector<uint, N> at, T d) {{}}
        T {store}_backward<T : F, let N : int>(vector<uint, N> at) {{ return T(gain); }}"""
        for load, store in (("load", "store"), ("loadOnce", "storeOnce"))
    )
    module = load(f"""
        #define F __BuiltinFloatingPointType
        struct Scaled : IDiffTensorWrapper {{ AtomicAdd inner; float gain; {rules} }}
        KERNEL [Differentiable] void k(DiffTensorView<double, Scaled> x) {{ x[1] = x[0] * x[0]; }}""")
    dx = np.zeros(2, np.float32)
    run(module.k.bwd(x=(np.float64([3, 0]), ((dx,), 10.0))))
    assert dx.tolist() == [600, 0]
