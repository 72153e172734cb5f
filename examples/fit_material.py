"""Recovers a material's colour, normal and roughness maps from photographs under a moving light, with NumPy alone."""

from __future__ import annotations

import argparse
import time
from pathlib import Path

import numpy as np
from training import Adam, Array, positive, progress, psnr, save_picture

import ombre

RATES = {"albedo": 0.02, "slope": 0.02, "roughness": 0.02}
LIMITS = {"albedo": (0, 1), "slope": (-2, 2), "roughness": (0.2, 1)}
UNSEEN_LIGHT = (0.7, -0.5, 1.6)

Material = dict[str, Array]


def place_lights(count: int) -> Array:
    """A spiral over the sample. The axes of length one make each light meet every texel."""
    number = np.arange(count) + 0.5
    radius, angle = 2.2 * np.sqrt(number / count), 2.39996 * number
    lights = np.stack([radius * np.cos(angle), radius * np.sin(angle), np.full(count, 2.0)], axis=1)
    return lights.astype(np.float32)[:, None, None]


def fit(
    photograph: ombre.Function, places: Array, lights: Array, photographs: Array, steps: int
) -> tuple[Material, list[float]]:
    """Starts from a flat grey material. Returns the fitted one, and the loss at each step."""
    texels = places.shape[:2]
    material: Material = {
        "albedo": np.full((*texels, 3), 0.4, np.float32),
        "slope": np.zeros((*texels, 2), np.float32),
        "roughness": np.full(texels, 0.55, np.float32),
    }
    optimiser = Adam(material, RATES)
    losses: list[float] = []
    for step in progress(steps, losses):
        # The material is broadcast over the lights, so its gradient comes back summed over them.
        renders, pullback = ombre.vjp(photograph, material, places, lights)
        error = renders - photographs
        optimiser.step(pullback(error)[0], step / steps)
        for name, (least, most) in LIMITS.items():
            np.clip(material[name], least, most, out=material[name])
        losses.append(float(np.square(error).mean()))
    return material, losses


def maps(material: Material) -> dict[str, Array]:
    """The material as pictures."""
    normals = np.dstack([-material["slope"], np.ones_like(material["roughness"])])
    return {
        "albedo": material["albedo"] ** (1 / 2.2),
        "normal": 0.5 + 0.5 * normals / np.linalg.norm(normals, axis=-1, keepdims=True),
        "roughness": material["roughness"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photographs", type=positive, default=24)
    parser.add_argument("--steps", type=positive, default=200)
    parser.add_argument("--size", type=positive, default=256, help="texels a side")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--output", type=Path, default=Path("build/fit_material.png"))
    options = parser.parse_args()

    start = time.perf_counter()
    module = ombre.load(Path(__file__).with_suffix(".slang"), options.device)
    axis = (np.arange(options.size, dtype=np.float32) + 0.5) * 2 / options.size - 1
    places = np.stack(np.meshgrid(axis, -axis), axis=-1)
    truth, lights = module.tiles(places), place_lights(options.photographs)
    material, losses = fit(module.photograph, places, lights, module.photograph(truth, places, lights), options.steps)

    wanted, result = (module.photograph(each, places, UNSEEN_LIGHT) for each in (truth, material))
    quality = psnr(float(np.square(result - wanted).mean()))
    panels = {"a light left out of training": wanted, f"the captured material, {quality:.1f} dB": result}
    save_picture(options.output, panels | maps(material), losses)
    print(f"wrote {options.output}")
    print(f"PSNR {quality:.1f} dB in {time.perf_counter() - start:.0f} s")


if __name__ == "__main__":
    main()
