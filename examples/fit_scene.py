"""Fits 3D Gaussians to several views of a scene, and draws a view that it did not train on.

The shader, fit_scene.slang, has no derivative code: its rasteriser is differentiated whole, barriers and all.
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from training import Adam, Array, positive, progress, psnr, save_picture, sort_into_tiles

import ombre

TILE = 8
RATES = {"position": 0.008, "logScale": 0.03, "rotation": 0.02, "color": 0.03, "logitOpacity": 0.1}

Camera = dict[str, Any]
Gaussians = dict[str, Array]


def camera_at(turn: float, height: float, size: int) -> Camera:
    """Looks at the origin from a sphere around it."""
    forward = -np.array([np.cos(turn) * np.cos(height), np.sin(height), np.sin(turn) * np.cos(height)])
    right = np.array([np.sin(turn), 0, -np.cos(turn)])
    axes = np.stack([right, np.cross(forward, right), forward])
    return {"position": -4 * forward, "axes": axes, "focalLength": 1.7 * size, "center": [size / 2, size / 2]}


def scatter_gaussians(count: int) -> Gaussians:
    random = np.random.default_rng(0)
    gaussians = {
        "position": random.uniform((-1, -0.5, -1), (1, 0.4, 1), (count, 3)),
        "logScale": np.full((count, 3), np.log(0.6 * count ** (-1 / 3))),
        "rotation": random.normal(size=(count, 4)),
        "color": np.full((count, 3), 0.5),
        "logitOpacity": np.full(count, -2),
    }
    return {name: array.astype(np.float32) for name, array in gaussians.items()}


class Renderer:
    def __init__(self, size: int, device: str) -> None:
        self._size = size
        self._module = ombre.load(Path(__file__).with_suffix(".slang"), device, defines={"TILE": TILE})
        self._rasterize = self._module.entry_point("rasterize")

    def photograph(self, camera: Camera) -> Array:
        """The true scene, with nine samples a pixel."""
        steps = (np.arange(3 * self._size) + 0.5) / 3
        samples = self._module.photograph(np.stack(np.meshgrid(steps, steps), axis=-1), camera)
        return np.asarray(samples.reshape(self._size, 3, self._size, 3, 3).mean(axis=(1, 3)))

    def render(self, gaussians: Gaussians, camera: Camera) -> tuple[Array, Callable[[Array], Gaussians]]:
        """The image, and the function from its cotangent to the Gaussians' gradients."""
        tiles = self._size // TILE
        (means, conics, colors, reach_and_depth), project_back = ombre.vjp(self._module.project, gaussians, camera)
        order = np.argsort(reach_and_depth[:, 2]).astype(np.int32)
        starts, lists = sort_into_tiles(means[order], reach_and_depth[order, :2], TILE, tiles, tiles)
        binning = {"tilesPerRow": tiles, "tileStarts": starts, "tileLists": order[lists]}
        splats = {"means": means, "conics": conics, "colors": colors}
        image = np.zeros((self._size, self._size, 3), np.float32)
        self._rasterize.dispatch(binning | splats, groups=(tiles, tiles), image=image)

        def pullback(d_image: Array) -> Gaussians:
            pairs = {name: (values, np.zeros_like(values)) for name, values in splats.items()}
            self._rasterize.dispatch_backward(binning | pairs, groups=(tiles, tiles), image=(image, d_image.copy()))
            return dict(project_back((*(gradient for _, gradient in pairs.values()), None))[0])

        return image, pullback


def fit(renderer: Renderer, cameras: list[Camera], count: int, steps: int) -> tuple[Gaussians, list[float]]:
    photographs = [renderer.photograph(camera) for camera in cameras]
    gaussians = scatter_gaussians(count)
    optimiser = Adam(gaussians, RATES)
    losses: list[float] = []
    for step in progress(steps, losses):
        image, pullback = renderer.render(gaussians, cameras[step % len(cameras)])
        error = image - photographs[step % len(cameras)]
        optimiser.step(pullback(error), step / steps)
        np.clip(gaussians["color"], 0, 1, out=gaussians["color"])
        losses.append(float(np.square(error).mean()))
    return gaussians, losses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gaussians", type=positive, default=6000)
    parser.add_argument("--steps", type=positive, default=1500)
    parser.add_argument("--views", type=positive, default=60)
    parser.add_argument("--size", type=positive, default=160, help="pixels a side")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--output", type=Path, default=Path("build/fit_scene.png"))
    options = parser.parse_args()

    start = time.perf_counter()
    size = TILE * -(-options.size // TILE)
    renderer = Renderer(size, options.device)
    # Steps of irrational length spread the views evenly, in an order that keeps them apart.
    cameras = [camera_at(2.39996 * view, 0.1 + 0.9 * (0.75488 * view % 1), size) for view in range(options.views)]
    gaussians, losses = fit(renderer, cameras, options.gaussians, options.steps)

    unseen = camera_at(1.0, 0.5, size)
    truth, (result, _) = renderer.photograph(unseen), renderer.render(gaussians, unseen)
    quality = psnr(float(np.square(result - truth).mean()))
    save_picture(
        options.output, {"a view left out of training": truth, f"3D Gaussians, {quality:.1f} dB": result}, losses
    )
    print(f"wrote {options.output}")
    print(f"PSNR {quality:.1f} dB in {time.perf_counter() - start:.0f} s")


if __name__ == "__main__":
    main()
