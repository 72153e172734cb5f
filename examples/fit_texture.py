"""Fits a neural texture to a photograph with PyTorch: a hash grid, which is a shader, then a small network.

To share the work between processes, start it with: torchrun --standalone --nproc-per-node 2 examples/fit_texture.py
"""

from __future__ import annotations

import argparse
import time
from pathlib import Path

import torch
import torch.distributed as distributed
from fit_image import CREDIT, read_target
from training import positive, progress, psnr, save_picture

import ombre

LEVELS = 8
ROWS = 2**13


class NeuralTexture(torch.nn.Module):
    def __init__(self, resolution: int) -> None:
        super().__init__()
        self.resolution = resolution
        self.shader = ombre.load(Path(__file__).with_suffix(".slang"), defines={"LEVELS": LEVELS, "ROWS": ROWS})
        self.table = torch.nn.Parameter(torch.empty(LEVELS * ROWS, 2).uniform_(-1e-2, 1e-2))
        self.network = torch.nn.Sequential(torch.nn.Linear(2 * LEVELS, 32), torch.nn.ReLU(), torch.nn.Linear(32, 3))

    def forward(self, uv: torch.Tensor) -> torch.Tensor:
        features = self.shader.encode(uv, self.resolution, self.table)
        return self.network(features.flatten(-2))


def pixel_centers(height: int, width: int) -> torch.Tensor:
    grid = torch.meshgrid(torch.arange(width), torch.arange(height), indexing="xy")
    return (torch.stack(grid, dim=-1) + 0.5) / max(height, width)


def fit(model: torch.nn.Module, uv: torch.Tensor, colors: torch.Tensor, batch: int, steps: int) -> list[float]:
    """Returns this process's loss at each step."""
    rank, processes = 0, 1
    if distributed.is_initialized():
        rank, processes = distributed.get_rank(), distributed.get_world_size()
        model = torch.nn.parallel.DistributedDataParallel(model)
    optimiser = torch.optim.Adam(model.parameters(), lr=0.02, betas=(0.9, 0.99), eps=1e-15)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    losses: list[float] = []
    for _ in range(steps) if rank else progress(steps, losses):
        # Every process has the same seed, so each draws the same batch, and takes its own share.
        chosen = torch.randint(len(uv), (max(batch, processes),))[rank::processes]
        loss = torch.nn.functional.mse_loss(model(uv[chosen]), colors[chosen])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        losses.append(loss.item())
    return losses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", nargs="?", type=Path, help="a PNG or JPEG file; by default, a photograph from NASA")
    parser.add_argument("--batch", type=positive, default=32768, help="the pixels of one step, over all processes")
    parser.add_argument("--steps", type=positive, default=500)
    parser.add_argument("--size", type=positive, default=384, help="a larger image is reduced to this length")
    parser.add_argument("--output", type=Path, default=Path("build/fit_texture.png"))
    options = parser.parse_args()

    target = torch.from_numpy(read_target(options.image, options.size))
    uv = pixel_centers(*target.shape[:2])
    torch.manual_seed(0)
    model = NeuralTexture(max(target.shape[:2]))
    if distributed.is_torchelastic_launched():
        distributed.init_process_group("gloo")

    start = time.perf_counter()
    losses = fit(model, uv.flatten(0, 1), target.flatten(0, 1), options.batch, options.steps)
    seconds = time.perf_counter() - start
    if distributed.is_initialized():
        rank = distributed.get_rank()
        distributed.destroy_process_group()
        if rank:
            return

    with torch.no_grad():
        result = model(uv).clamp(0, 1)
    quality = psnr((result - target).square().mean().item())
    panels = {"target": target.numpy(), f"neural texture, {quality:.1f} dB": result.numpy()}
    save_picture(options.output, panels, losses, "" if options.image else CREDIT)
    print(f"wrote {options.output}")
    print(f"PSNR {quality:.1f} dB in {seconds:.0f} s")


if __name__ == "__main__":
    main()
