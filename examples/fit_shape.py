"""Fits a shape of melting balls to views of a mug by sphere tracing, with JAX's jit, vmap and grad."""

from __future__ import annotations

import argparse
import time
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.example_libraries import optimizers
from training import Array, positive, progress, psnr, save_picture

import ombre

RATE = 0.015
VIEWS_IN_A_STEP = 4
#: The width of outlines: wide at first, so that the balls feel what is far from them.
FIRST_BLUR, LAST_BLUR = 0.08, 0.008

Balls = dict[str, Any]


def pixel_grid(size: int) -> Array:
    axis = (np.arange(size, dtype=np.float32) + 0.5) * 2 / size - 1
    return np.stack(np.meshgrid(axis, -axis), axis=-1)


def eye_at(turn: Any, rise: Any) -> Any:
    return 3 * jnp.stack([jnp.cos(rise) * jnp.sin(turn), jnp.sin(rise), jnp.cos(rise) * jnp.cos(turn)], axis=-1)


def scatter_balls(count: int) -> Balls:
    centers = jax.random.uniform(jax.random.key(0), (count, 3), minval=-0.4, maxval=0.4)
    return {"center": centers * jnp.array([1.5, 1, 1]), "radius": jnp.full(count, 0.06), "color": 0 * centers + 0.5}


def fit(module: ombre.Module, balls: Balls, pixels: Array, steps: int) -> tuple[Balls, list[float]]:
    """Returns the fitted balls, and the loss at each step."""
    start, update, balls_of = optimizers.adam(lambda step: RATE * (0.52 + 0.48 * jnp.cos(jnp.pi * step / steps)))

    def loss(balls: Balls, eyes: Any, blur: Any) -> Any:
        errors = jax.vmap(lambda eye: module.render(balls, pixels, eye, blur) - module.photograph(pixels, eye, blur))
        return jnp.square(errors(eyes)).mean()

    def advance(step: Any, state: Any) -> tuple[Any, Any]:
        turns, rises = jax.random.uniform(jax.random.key(step), (2, VIEWS_IN_A_STEP))
        eyes = eye_at(2 * jnp.pi * turns, 1.8 * rises - 0.6)
        blur = FIRST_BLUR * (LAST_BLUR / FIRST_BLUR) ** (step / steps)
        value, gradients = jax.value_and_grad(loss)(balls_of(state), eyes, blur)
        return value, update(step, gradients, state)

    compiled, state = jax.jit(advance), start(balls)
    losses: list[float] = []
    for step in progress(steps, losses):
        value, state = compiled(step, state)
        losses.append(float(value))
    return balls_of(state), losses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--balls", type=positive, default=150)
    parser.add_argument("--steps", type=positive, default=200)
    parser.add_argument("--size", type=positive, default=48, help="pixels a side in training")
    parser.add_argument("--output", type=Path, default=Path("build/fit_shape.png"))
    options = parser.parse_args()

    start = time.perf_counter()
    module = ombre.load(Path(__file__).with_suffix(".slang"))
    first = scatter_balls(options.balls)
    fitted, losses = fit(module, first, pixel_grid(options.size), options.steps)

    view = pixel_grid(384), np.asarray(eye_at(0.3, 0.55)), LAST_BLUR
    wanted = module.photograph(*view)
    before, after = (np.asarray(module.render(balls, *view)) for balls in (first, fitted))
    quality = psnr(float(np.square(after - wanted).mean()))
    panels = {"target": wanted, "at the start": before, f"{options.balls} balls, {quality:.1f} dB": after}
    save_picture(options.output, panels, losses)
    print(f"wrote {options.output}")
    print(f"PSNR {quality:.1f} dB in {time.perf_counter() - start:.0f} s")


if __name__ == "__main__":
    main()
