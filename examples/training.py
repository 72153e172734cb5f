"""What the examples share: an optimiser, the sorting of Gaussians into tiles, and a picture of the outcome."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont
from tqdm import tqdm

Array = NDArray[Any]


class Adam:
    """Updates each array of `parameters` in place, at a rate of its own."""

    def __init__(self, parameters: Mapping[str, Array], rates: Mapping[str, float]) -> None:
        self._parameters = parameters
        self._rates = rates
        self._moments = {name: np.zeros((2, *array.shape), np.float32) for name, array in parameters.items()}
        self._steps = 0

    def step(self, gradients: Mapping[str, Array], fraction: float) -> None:
        """The rates fall along a cosine as the `fraction` of the work that is done goes from 0 to 1."""
        self._steps += 1
        scale = math.sqrt(1 - 0.99**self._steps) / (1 - 0.9**self._steps) * (0.51 + 0.49 * math.cos(math.pi * fraction))
        for name, (mean, square) in self._moments.items():
            mean += 0.1 * (gradients[name] - mean)
            square += 0.01 * (np.square(gradients[name]) - square)
            self._parameters[name][...] -= scale * self._rates[name] * mean / (np.sqrt(square) + 1e-12)


def sort_into_tiles(centers: Array, reach: Array, tile: int, columns: int, rows: int) -> tuple[Array, Array]:
    """Lists, for each tile in turn, the boxes that touch it, in their given order. Returns the starts and the lists."""
    first = np.clip((centers - reach) // tile, 0, (columns, rows)).astype(np.int32)
    extent = np.clip((centers + reach) // tile + 1, 0, (columns, rows)).astype(np.int32) - first
    counts = extent.prod(axis=1)
    owners = np.repeat(np.arange(len(centers), dtype=np.int32), counts)
    row, column = np.divmod(np.arange(len(owners)) - np.repeat(counts.cumsum() - counts, counts), extent[owners, 0])
    tiles = (first[owners, 1] + row) * columns + first[owners, 0] + column
    starts = np.concatenate([[0], np.bincount(tiles, minlength=columns * rows).cumsum()])
    # NumPy sorts integers of up to 16 bits in linear time.
    order = np.argsort(tiles.astype(np.min_scalar_type(columns * rows)), kind="stable")
    return starts.astype(np.int32), owners[order]


def psnr(mean_squared_error: float) -> float:
    return -10 * math.log10(max(mean_squared_error, 1e-10))


def positive(text: str) -> int:
    """A type for argparse."""
    if int(text) <= 0:
        raise ValueError(text)
    return int(text)


def progress(steps: int, losses: Sequence[float]) -> Iterator[int]:
    """Counts the steps on a progress bar. Each is to append to `losses`."""
    for step in (bar := tqdm(range(steps), "fitting", unit="step", mininterval=0.2 if sys.stderr.isatty() else 2)):
        yield step
        bar.set_postfix_str(f"{psnr(losses[-1]):.1f} dB", refresh=False)


def save_picture(path: Path, panels: Mapping[str, Array], losses: Sequence[float], credit: str = "") -> None:
    """Draws the images side by side under their titles, then the loss curve."""
    side, margin = 384, 32
    picture = Image.new("RGB", ((side + 8) * (len(panels) + 1) + 8, side + 2 * margin), "white")
    draw = ImageDraw.Draw(picture)
    font = ImageFont.load_default(16)
    for at, (title, pixels) in enumerate(panels.items()):
        image = Image.fromarray((np.clip(pixels, 0, 1) * 255).round().astype(np.uint8))
        image = image.resize((side * image.width // max(image.size), side * image.height // max(image.size)))
        left = 8 + at * (side + 8)
        picture.paste(image, (left + (side - image.width) // 2, margin + (side - image.height) // 2))
        draw.text((left + side / 2, margin / 2), title, "black", font, "mm")
    draw.text((8, side + 1.5 * margin), credit, "gray", ImageFont.load_default(13), "lm")
    left = 8 + len(panels) * (side + 8)
    draw.text((left + side / 2, margin / 2), "mean squared error", "black", font, "mm")
    _draw_curve(draw, losses, (left + 48, margin, left + side - 12, margin + side))
    path.parent.mkdir(parents=True, exist_ok=True)
    picture.save(path)


def _draw_curve(draw: ImageDraw.ImageDraw, losses: Sequence[float], box: tuple[int, int, int, int]) -> None:
    left, top, right, bottom = box
    font = ImageFont.load_default(13)
    exponents = np.log10(np.maximum(losses, 1e-10))
    low, high = math.floor(exponents.min()), math.floor(exponents.max()) + 1
    for exponent in range(low, high + 1):
        height = float(np.interp(exponent, (low, high), (bottom, top)))
        draw.line((left, height, right, height), "lightgray")
        draw.text((left - 6, height), f"1e{exponent}", "black", font, "rm")
    heights = np.interp(exponents, (low, high), (bottom, top))
    draw.line(list(zip(np.linspace(left, right, len(losses)).tolist(), heights.tolist(), strict=True)), "steelblue", 2)
    for place, label in ((left, "0"), ((left + right) // 2, "step"), (right, str(len(losses)))):
        draw.text((place, bottom + 14), label, "black", font, "mm")
