"""Arrays that live on a CUDA device, from PyTorch and CuPy. All of these need a GPU."""

import numpy as np
import pytest
import torch_shaders as shaders
from torch_shaders import CASES, loss_of, torch

import ombre
import ombre.slangtorch as slangtorch

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")]
close = torch.testing.assert_close

SLANGTORCH = """
[AutoPyBindCUDA] [CUDAKernel] [Differentiable] void square(DiffTensorView x, DiffTensorView y)
{
    uint i = cudaBlockIdx().x * cudaBlockDim().x + cudaThreadIdx().x;
    if (i < x.size(0)) y[i] = x[i] * x[i] * x[0];
}"""


@pytest.fixture(scope="module")
def module():
    return shaders.load(device=None)


def on_gpu(tensors):
    return tuple(tensor.detach().cuda().requires_grad_() for tensor in tensors)


def case(module, name):
    function, twin, args = shaders.case(module, name)
    return function, twin, on_gpu(args)


def value_and_gradients(function, args):
    loss = loss_of(function)(*args)
    return loss, torch.autograd.grad(loss, args)


@pytest.mark.parametrize("name", CASES)
def test_both_orders_pass_torchs_checks(module, name):
    function, twin, args = case(module, name)
    close(function(*args), twin(*args))
    checks = {"check_batched_grad": True, "fast_mode": True, "nondet_tol": 1e-12}
    assert torch.autograd.gradcheck(function, args, check_forward_ad=True, **checks)
    assert torch.autograd.gradgradcheck(function, args, check_fwd_over_rev=True, **checks)


@pytest.mark.parametrize("name", CASES)
def test_hessians(module, name):
    function, twin, args = case(module, name)
    close(*(torch.func.hessian(loss_of(f), tuple(range(len(args))))(*args) for f in (function, twin)))


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_compiled(module, name, backend):
    function, twin, args = case(module, name)
    torch.compiler.reset()
    compiled = torch.compile(function, fullgraph=True, backend=backend)
    close(value_and_gradients(compiled, args), value_and_gradients(twin, args))


def test_repeated_calls_see_new_values_layouts_and_sizes(module):
    for step, count in enumerate([5, 5, 5, 300, 300, 300, 0, 5]):
        x, scale, table = on_gpu([shaders.random(count, 2, seed=step), shaders.random(seed=step), shaders.random(3)])
        args = (x.T.contiguous().T if step % 3 == 2 else x, scale, table)
        close(value_and_gradients(module.wave, args), value_and_gradients(shaders.wave, args))


def test_tensors_that_start_anywhere_in_their_storage(module):
    for offset in range(4):
        (storage,) = on_gpu([shaders.random(40).float()])
        x = storage[offset : offset + 30].view(10, 3)
        close(value_and_gradients(module.size, (x,)), value_and_gradients(lambda x: (x * x).sum(1), (x,)))
        (wide,) = on_gpu([shaders.random(21)])
        args = (wide[offset % 2 :][:20].view(10, 2), *on_gpu(shaders.wave_arguments()[1:]))
        close(value_and_gradients(module.wave, args), value_and_gradients(shaders.wave, args))


def test_tensors_of_the_host_get_their_gradients_there(module):
    x, scale, table = shaders.wave_arguments()
    for _ in range(3):
        _, found = value_and_gradients(module.wave, (*on_gpu([x]), scale, table))
        assert [gradient.device.type for gradient in found] == ["cuda", "cpu", "cpu"]
        close(found, value_and_gradients(shaders.wave, (x, scale, table))[1], check_device=False)


def test_a_kernel_runs_in_order_on_the_current_stream():
    wave = ombre.compile(shaders.SOURCE, bounds="zero").wave
    x, scale, table = on_gpu(shaders.wave_arguments(1000))
    for _ in range(3):
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(20_000_000)
            args = (x * torch.rand_like(x), scale, table)
            close(value_and_gradients(wave, args), value_and_gradients(shaders.wave, args))


@pytest.mark.parametrize("scale", [0.5, torch.tensor(0.5, dtype=torch.float64)])
def test_a_step_in_a_cuda_graph(scale):
    wave = ombre.compile(shaders.SOURCE, bounds="zero").wave
    x, _, table = on_gpu(shaders.wave_arguments(1000))

    def step(function):
        return value_and_gradients(lambda x, table: function(x, scale, table), (x, table))

    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        step(wave)
        with torch.cuda.graph(graph, stream=stream):
            captured = step(wave)
        for _ in range(3):
            x.detach().uniform_()
            wave(x, 7.0, table, 2)  # so that the host memory of the captured call is used again
            graph.replay()
            close(captured, step(shaders.wave))


def test_a_bad_index_raises(module):
    args = on_gpu(shaders.wave_arguments())
    for _ in range(3):
        close(module.wave(*args, 2), shaders.wave(*args, 2))
    with pytest.raises(IndexError, match="index 3 is out of range"):
        module.wave(*args, 3)


def test_a_texture(module):
    image, uv = on_gpu([torch.tensor([[0.0, 1.0], [2.0, 7.0]]), torch.tensor([0.5, 0.5])])
    d_image, d_uv = torch.autograd.grad(module.sample(image, "clamp", uv), (image, uv))
    assert (d_image.tolist(), d_uv.tolist()) == ([[0.25, 0.25]] * 2, [6, 8])


def test_cupy(module):
    cupy = pytest.importorskip("cupy")
    tensors = shaders.wave_arguments()
    value, pullback = ombre.vjp(module.wave, *(cupy.asarray(tensor.detach().numpy()) for tensor in tensors))
    expected = shaders.wave(*tensors)
    gradients = torch.autograd.grad(expected.sum(), tensors)
    for got, want in zip([value, *pullback(cupy.ones_like(value))], [expected, *gradients], strict=True):
        np.testing.assert_allclose(got.get(), want.detach().numpy())


def test_slangtorch(tmp_path):
    (tmp_path / "square.slang").write_text(SLANGTORCH)
    square = slangtorch.loadModule(tmp_path / "square.slang").square
    x = torch.linspace(1, 2, 200, device="cuda", requires_grad=True)[::2]
    y, dx, grid = torch.zeros(100, device="cuda"), torch.zeros(100, device="cuda"), {"gridSize": (4, 1, 1)}
    square(x=x, y=y).launchRaw(blockSize=(32, 1, 1), **grid)
    square.bwd(x=(x, dx), y=(y, torch.ones_like(y))).launchRaw(blockSize=(32, 1, 1), **grid)
    close((y, dx), (x * x * x[0], *torch.autograd.grad((x * x * x[0]).sum(), x)))
