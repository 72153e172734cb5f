"""PyTorch in several threads and processes, and with its caches on disk."""

import copy
import multiprocessing
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch_shaders as shaders
from test_examples import ROOT, quality
from torch_shaders import loss_of, random, torch

pytestmark = pytest.mark.slow
close = torch.testing.assert_close


@pytest.fixture(scope="module")
def cube():
    return shaders.load("cpu").cube


def run_python(*arguments, **environment):
    command = [sys.executable, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, env={**os.environ, **environment})
    assert done.returncode == 0, done.stderr
    return done


class Slopes(torch.utils.data.Dataset):
    """Each item takes a gradient of a batch that is large enough for the shader's own threads."""

    def __init__(self, function):
        self.function = function

    def __len__(self):
        return 2

    def __getitem__(self, at):
        x = torch.full((200_000,), at + 1.0, dtype=torch.float64, requires_grad=True)
        self.function(x).sum().backward()
        return x.grad[-1], torch.vmap(self.function)(x[:1].detach())[0]


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_data_loader_workers(cube, start):
    slopes = Slopes(cube)
    assert slopes[0] == (3, 1)  # so that the parent has started its threads
    loader = torch.utils.data.DataLoader(slopes, 2, num_workers=1, multiprocessing_context=start, timeout=200)
    assert [[part.tolist() for part in batch] for batch in loader] == [[[3, 12], [1, 8]]]


def test_a_child_finishes_what_its_parent_began(cube):
    x = random(3)
    loss = cube(x).sum()
    child = multiprocessing.get_context("fork").Process(
        target=lambda: close(torch.autograd.grad(loss, x)[0], 3 * x**2), daemon=True
    )
    child.start()
    child.join(200)
    assert child.exitcode == 0


def test_a_model_that_holds_a_function_is_copied_and_pickled(cube):
    model, x = torch.nn.Module(), random(3)
    model.function = cube
    torch.vmap(model.function)(x)
    for twin in copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
        close(torch.func.grad(lambda x, twin=twin: twin.function(x).sum())(x), 3 * x**2)


def test_threads_share_a_new_module():
    module = shaders.load()

    def work(count):
        args = shaders.wave_arguments(count)
        gradients = []
        for function in module.wave, shaders.wave:
            (first,) = torch.autograd.grad(loss_of(function)(*args), args[0], create_graph=True)
            gradients.append(torch.autograd.grad(first.sum() + function(*args).sum(), args))
        close(*gradients)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(1, 25)))


COMPILE_TWICE = """
import sys, torch, ombre
from pathlib import Path

def step(x):
    return module.f(x)  # traced before any call has run

Path(sys.argv[1]).write_text('#include "body.slang"')
for body in sys.argv[2:]:
    Path(sys.argv[1]).with_name("body.slang").write_text("[Differentiable] " + body)
    module = ombre.load(sys.argv[1], device="interpreter")
    x = torch.tensor([2.0], requires_grad=True)
    y = torch.compile(step, fullgraph=True)(x).sum()
    y.backward()
    print(y.item(), x.grad.item())
"""


def test_inductors_caches_never_serve_an_edited_shader(tmp_path):
    def run(*bodies):
        arguments = "-c", COMPILE_TWICE, tmp_path / "f.slang", *bodies
        # The last two save starting a pool of compilers, and trying each instruction set with the host's.
        settings = {"CACHE_DIR": str(tmp_path / "cache"), "COMPILE_THREADS": "1", "VEC_ISA_OK": "1"}
        environment = {f"TORCHINDUCTOR_{name}": value for name, value in settings.items()}
        return run_python(*arguments, **environment).stdout.split()

    assert run("float2 f(float x) { return x * x; }", "float2 f(float x) { return x; }") == ["8.0", "8.0", "4.0", "2.0"]
    assert run("float3 f(float x) { return 5 * x; }") == ["30.0", "15.0"]


#: Runs the example, and saves the gradients of its first step.
WATCH_TRAINING = """
import os, runpy, sys, torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

def save(optimiser, *_):
    path = os.path.join(os.path.dirname(__file__), os.environ.get("RANK", "alone"))
    if not os.path.exists(path):
        torch.save([parameter.grad for parameter in optimiser.param_groups[0]["params"]], path)

register_optimizer_step_pre_hook(save)
sys.argv.pop(0)
sys.path.insert(0, os.path.dirname(sys.argv[0]))
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def test_two_processes_match_the_gradient_of_one(tmp_path):
    (tmp_path / "watch.py").write_text(WATCH_TRAINING)
    example = [tmp_path / "watch.py", ROOT / "examples" / "fit_texture.py", "--size=64", "--batch=2048", "--steps=100"]
    launcher = [
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
    ]
    environment = {"OMBRE_CACHE_DIR": str(tmp_path / "empty cache"), "GLOO_SOCKET_IFNAME": "lo"}
    for name, start in ("two", [*launcher, "--local-addr=127.0.0.1", "--"]), ("one", []):
        picture = Path(tmp_path, name).with_suffix(".png")
        assert quality(run_python(*start, *example, "--output", picture, **environment)) > 26
        assert picture.exists()

    alone = torch.load(tmp_path / "alone")
    assert all(gradient.abs().max() > 1e-5 for gradient in alone)
    for rank in "01":
        close(torch.load(tmp_path / rank), alone, rtol=1e-4, atol=1e-7)
