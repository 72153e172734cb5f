"""Sphere tracing of 256x256 rays through six blended shapes, with gradients for the shape parameters."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import torch

FUNCTION: str = "render"
WRT: tuple[int, ...] = (2,)

MAX_STEPS = 64
HIT_DISTANCE = 1e-4
SCENE = [
    *(-0.55, 0.15, -0.55, 0.45),  # sphere: centre, radius
    *(-0.05, 0.30, -0.85, 0.25),
    *(0.65, -0.05, -0.35, 0.25, 0.20, 0.20, 0.10),  # box: centre, half size, rounding
    *(-0.60, -0.15, 0.65, 0.15, 0.15, 0.30, 0.08),
    *(0.45, 0.05, 0.60, 0.35, 0.12),  # torus: centre, ring radius, tube radius
    -0.40,  # ground height
    0.15,  # blend
]


def _distance(p: Any, s: Any) -> Any:
    """Distance from points p[3, n] to the scene, for NumPy arrays and PyTorch tensors alike."""
    x, y, z = p

    def sphere(i: int) -> Any:
        return ((x - s[i]) ** 2 + (y - s[i + 1]) ** 2 + (z - s[i + 2]) ** 2) ** 0.5 - s[i + 3]

    def box(i: int) -> Any:
        a, b, c = ((abs(v - s[i + k]) - s[i + k + 3]).clip(min=0) ** 2 for k, v in enumerate((x, y, z)))
        return ((a**2 + b**2 + c**2) ** 0.5) ** 0.5 - s[i + 6]

    def torus(i: int) -> Any:
        radial = ((x - s[i]) ** 2 + (y - s[i + 1]) ** 2) ** 0.5 - s[i + 3]
        return (radial**2 + (z - s[i + 2]) ** 2) ** 0.5 - s[i + 4]

    def unite(a: Any, b: Any) -> Any:
        return 0.5 * (a + b - ((a - b) ** 2 + s[28] ** 2) ** 0.5)

    return unite(unite(unite(sphere(0), sphere(4)), unite(box(8), box(15))), unite(torus(22), y - s[27]))


def _fragile(origin: np.ndarray, directions: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """Which rays run out of steps, or come so close to the threshold that rounding could move their break."""
    depth, fragile = np.zeros(len(directions)), np.zeros(len(directions), bool)
    active = np.arange(len(directions))
    for _ in range(MAX_STEPS):
        clearance = _distance(origin[:, None] + depth[active] * directions[active].T, shape)
        fragile[active] |= abs(clearance - HIT_DISTANCE) < 2e-6
        depth[active] += clearance
        active = active[clearance >= HIT_DISTANCE]
    fragile[active] = True
    return fragile


def _unit(v: np.ndarray) -> np.ndarray:
    return v / np.linalg.norm(v, axis=-1, keepdims=True)


def inputs(scale: float = 1.0, seed: int = 0) -> list[np.ndarray]:
    """The eye, an image of ray directions that all meet the ground, and the shape parameters."""
    rng = np.random.default_rng(seed)
    shape = SCENE + rng.uniform(-0.02, 0.02, len(SCENE))
    origin = np.array([1.9, 3.0, 1.9])
    forward = _unit(-origin)
    right = _unit(np.cross(forward, [0, 1, 0]))
    film = np.linspace(-0.36, 0.36, max(2, round(256 * math.sqrt(scale))))
    image = _unit(forward + film[:, None] * right + film[:, None, None] * np.cross(forward, right))

    # A fragile ray has an ill-conditioned gradient, so nudge it by a fraction of a pixel until it is safe.
    directions = image.reshape(-1, 3)
    stray = np.arange(len(directions))
    while len(stray := stray[_fragile(origin, directions[stray], shape)]):
        directions[stray] = _unit(directions[stray] + rng.normal(0, 0.001, (len(stray), 3)))
    return [a.astype(np.float32) for a in (origin, directions.reshape(image.shape), shape)]


def _clearance(
    origin: torch.Tensor, directions: torch.Tensor, depth: torch.Tensor, shape: torch.Tensor
) -> torch.Tensor:
    """One step of the march: the unit that torch.compile fuses, since the loop depends on the data."""
    return _distance(origin[:, None] + depth * directions, shape.unbind())


def _brightness(points: torch.Tensor, shape: torch.Tensor) -> torch.Tensor:
    import torch

    x, y, z = torch.func.grad(lambda p: _distance(p, shape.unbind()).sum())(points)
    return (0.5 + 0.5 * (0.8 * y + 0.6 * z) * (x**2 + y**2 + z**2).rsqrt()) ** 2


def reference(*args: torch.Tensor) -> torch.Tensor:
    """Brightness and depth of each ray. Finished rays are dropped from the march as it goes."""
    import torch

    origin, image, shape = args
    directions = image.reshape(-1, 3).T.contiguous()
    active = torch.arange(directions.shape[1])
    depth = directions.new_zeros(len(active))
    for _ in range(MAX_STEPS):
        clearance = _clearance(origin, directions.index_select(1, active), depth.index_select(0, active), shape)
        depth = depth.index_add(0, active, clearance)
        active = active[clearance >= HIT_DISTANCE]
        if not len(active):
            break
    brightness = _brightness(origin[:, None] + depth * directions, shape)
    return torch.stack([brightness, depth], dim=-1).view(*image.shape[:-1], 2)
