"""Fits 2D Gaussians to a photograph by gradient descent. The shader, fit_image.slang, has no derivative code."""

from __future__ import annotations

import argparse
import importlib.resources
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from training import Adam, Array, positive, progress, psnr, save_picture, sort_into_tiles

import ombre

TILE = 8
REACH = 3.0  # standard deviations
RATES = {"means": 0.4, "logScales": 0.04, "angles": 0.08, "colors": 0.02}
CREDIT = "Astronaut Eileen Collins. Photograph by NASA, in the public domain; shipped with scikit-image."


def read_image(path: Path, longest_side: int) -> Array:
    """Upright RGB from 0 to 1, on white where it was transparent, in whole tiles."""
    Image.MAX_IMAGE_PIXELS = None  # the user chose the file, however large
    with Image.open(path) as file:
        file.draft(None, (longest_side, longest_side))
        image = ImageOps.exif_transpose(file) or file.copy()
    if image.mode.startswith("I"):  # 16-bit grey, which a plain conversion would clip
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    scale = min(1, longest_side / max(image.size))
    width, height = (TILE * max(1, round(length * scale / TILE)) for length in image.size)
    image = image.convert("RGBA").resize((width, height), Image.Resampling.LANCZOS, reducing_gap=3)
    image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    return np.asarray(image, np.float32)[..., :3] / 255


def read_target(chosen: Path | None, longest_side: int) -> Array:
    """The user's image, or else the photograph that `CREDIT` names. Exits if it cannot be read."""
    path = chosen.expanduser() if chosen else importlib.resources.files("skimage") / "data/astronaut.png"
    try:
        return read_image(Path(str(path)), longest_side)
    except (OSError, ValueError) as error:
        sys.exit(f"cannot read {path} as an image: {getattr(error, 'strerror', None) or error}")


def scatter_gaussians(target: Array, count: int) -> dict[str, Array]:
    """Starts with more Gaussians, and smaller ones, where the image has edges."""
    random = np.random.default_rng(0)
    edges = np.hypot(*np.gradient(target.mean(axis=2, dtype=np.float64))).ravel() + 1e-6
    density = 0.7 * edges / edges.sum() + 0.3 / edges.size
    chosen = random.choice(edges.size, min(count, edges.size // 2), replace=False, p=density)
    y, x = np.divmod(chosen, target.shape[1])
    spacing = 1 / np.sqrt(density[chosen] * len(chosen))
    gaussians = {
        "means": np.stack([x, y], axis=1) + 0.5,
        "logScales": np.log(0.6 * spacing)[:, None].repeat(2, axis=1),
        "angles": random.uniform(0, np.pi, len(chosen)),
        "colors": target[y, x],
    }
    return {name: array.astype(np.float32) for name, array in gaussians.items()}


def scene_arguments(gaussians: dict[str, Array], width: int, height: int) -> dict[str, Array]:
    """All that the shader takes but the pixel."""
    scales, angles = np.exp(gaussians["logScales"]), gaussians["angles"]
    axis = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    reach = REACH * np.hypot(axis * scales[:, :1], axis[:, ::-1] * scales[:, 1:])
    starts, lists = sort_into_tiles(gaussians["means"], reach, TILE, width // TILE, height // TILE)
    return {"tilesPerRow": np.array(width // TILE), "tileStarts": starts, "tileLists": lists, **gaussians}


def fit(target: Array, count: int, steps: int, device: str) -> tuple[Array, list[float]]:
    """Returns the fitted image, and the loss at each step."""
    render = ombre.load(Path(__file__).with_suffix(".slang"), device, defines={"TILE": TILE, "REACH": REACH}).render
    height, width, _ = target.shape
    # Pixels go tile by tile, so that neighbouring SIMD lanes walk the same list.
    grid = np.stack(np.meshgrid(np.arange(width), np.arange(height)), axis=-1).astype(np.int32)
    pixels = grid.reshape(height // TILE, TILE, width // TILE, TILE, 2).swapaxes(1, 2).reshape(-1, 2)
    wanted = target[pixels[:, 1], pixels[:, 0]]

    gaussians = scatter_gaussians(target, count)
    optimiser = Adam(gaussians, RATES)
    losses: list[float] = []
    for step in progress(steps, losses):
        scene = scene_arguments(gaussians, width, height)
        colors, pullback = ombre.vjp(render, pixels, wrt=list(gaussians), **scene)
        error = colors - wanted
        _, *gradients = pullback(error)
        optimiser.step(dict(zip(scene, gradients, strict=True)), step / steps)
        np.clip(gaussians["logScales"], np.log(0.3), np.log(40), out=gaussians["logScales"])
        losses.append(float(np.square(error).mean()))
    return render(grid, **scene_arguments(gaussians, width, height)), losses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", nargs="?", type=Path, help="a PNG or JPEG file; by default, a photograph from NASA")
    parser.add_argument("--gaussians", type=positive, default=5000)
    parser.add_argument("--steps", type=positive, default=250)
    parser.add_argument(
        "--size", type=positive, default=384, help="a larger image is reduced to this many pixels a side"
    )
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--output", type=Path, default=Path("build/fit_image.png"))
    options = parser.parse_args()

    target = read_target(options.image, options.size)
    start = time.perf_counter()
    result, losses = fit(target, options.gaussians, options.steps, options.device)
    seconds = time.perf_counter() - start
    quality = psnr(float(np.square(np.clip(result, 0, 1) - target).mean()))
    panels = {"target": target, f"2D Gaussians, {quality:.1f} dB": result}
    save_picture(options.output, panels, losses, "" if options.image else CREDIT)
    print(f"wrote {options.output}")
    print(f"PSNR {quality:.1f} dB in {seconds:.0f} s")


if __name__ == "__main__":
    main()
