"""Kernels for slangtorch on the CPU, beside the same work as a mapped function and in PyTorch."""

import tempfile
from pathlib import Path

import torch
from timing import best_in_turns

import ombre
import ombre.slangtorch as slangtorch

SOURCE = """
[Differentiable] float wave(float x) { return sin(x) * exp(-x * x); }
[Differentiable] float norm(float3 v) { return length(v); }

uint thread() { return cudaBlockIdx().x * cudaBlockDim().x + cudaThreadIdx().x; }

[AutoPyBindCUDA] [CUDAKernel] [Differentiable] void waves(DiffTensorView x, DiffTensorView y)
{
    if (thread() < x.size(0)) y[thread()] = wave(x[thread()]);
}
[AutoPyBindCUDA] [CUDAKernel] [Differentiable] void waves_once(DiffTensorView x, DiffTensorView y)
{
    if (thread() < x.size(0)) y.storeOnce(thread(), wave(x.loadOnce(thread())));
}
[AutoPyBindCUDA] [CUDAKernel] [Differentiable] void norms(DiffTensorView x, DiffTensorView y)
{
    uint i = thread();
    if (i < x.size(0)) y[i] = norm(float3(x[i, 0], x[i, 1], x[i, 2]));
}
"""
COUNT = 1 << 20


def measure(kernel, function, in_torch, x):
    y, dx, dy = torch.empty(len(x)), torch.zeros_like(x), torch.ones(len(x))
    size = {"blockSize": (256, 1, 1), "gridSize": (-(-len(x) // 256), 1, 1)}
    leaf = x.clone().requires_grad_()
    forward = [lambda: kernel(x=x, y=y).launchRaw(**size), lambda: function(x), lambda: in_torch(x)]
    backward = [
        lambda: kernel.bwd(x=(x, dx), y=(y, dy.fill_(1))).launchRaw(**size),
        lambda: torch.autograd.grad(function(leaf), leaf, dy.fill_(1)),
        lambda: torch.autograd.grad(in_torch(leaf), leaf, dy.fill_(1)),
    ]
    return {"values": best_in_turns(*forward, budget=0.2), "both sweeps": best_in_turns(*backward, budget=0.2)}


def main():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "kernels.slang"
        path.write_text(SOURCE)
        kernels, functions = slangtorch.loadModule(path), ombre.load(path)

    def wave(x):
        return torch.sin(x) * torch.exp(-x * x)

    for name, function, in_torch, shape in (
        ("waves", functions.wave, wave, (COUNT,)),
        ("waves_once", functions.wave, wave, (COUNT,)),
        ("norms", functions.norm, lambda x: x.norm(dim=1), (COUNT, 3)),
        ("waves", functions.wave, wave, (1,)),
    ):
        for what, (own, mapped, peer) in measure(getattr(kernels, name), function, in_torch, torch.rand(shape)).items():
            print(
                f"{name} {shape}, {what}: {own * 1e3:.3f} ms,",
                f"{own / mapped:.2f} of the mapped function, {own / peer:.2f} of PyTorch",
            )


if __name__ == "__main__":
    main()
