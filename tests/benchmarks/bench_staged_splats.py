"""The generated backward kernel of a rasteriser that stages tiles in shared memory, against one written by hand."""

import argparse
from pathlib import Path

import numpy as np
from timing import best_in_turns, problem

import ombre

SHADERS = Path(__file__).parent / "staged_splats"
PARAMETERS = ["means", "scales", "angles", "colors", "opacities"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    device = parser.parse_args().device

    pixels, tiles, ranges, lists, *splats = problem("splats")["inputs"]()
    groups, count = (int(tiles), int(tiles), 1), pixels.size // 2
    scene = {"tilesPerRow": tiles, "tileRanges": ranges.ravel(), "tileSplats": lists}
    values = dict(zip(PARAMETERS, splats, strict=True))
    values["colors"] = values["colors"].ravel()
    image = np.zeros(3 * count, np.float32)
    cotangent = np.random.default_rng(0).uniform(0.5, 1.5, image.shape).astype(np.float32)

    forward = ombre.load(SHADERS / "forward.slang", device=device).entry_point("computeMain")
    by_hand = ombre.load(SHADERS / "by_hand.slang", device=device)
    hand_backward = by_hand.entry_point("backward")
    recorded = {"finalTransmittances": np.zeros(count, np.float32), "blendedEnds": np.zeros(count, np.int32)}
    by_hand.entry_point("record").dispatch(groups=groups, **scene, **values, **recorded)

    def generated() -> list[np.ndarray]:
        pairs = {name: (array, np.zeros_like(array)) for name, array in values.items()}
        forward.dispatch_backward(groups=groups, **scene, **pairs, image=(image, cotangent.copy()))
        return [gradient.ravel() for _, gradient in pairs.values()]

    def written() -> list[np.ndarray]:
        gradients = {"d" + name.capitalize(): np.zeros(array.size, np.float32) for name, array in values.items()}
        hand_backward.dispatch(groups=groups, **scene, **values, **recorded, **gradients, dImage=cotangent)
        return list(gradients.values())

    error = max(np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in zip(generated(), written(), strict=True))
    if not error < 1e-3:
        raise SystemExit(f"the two kernels disagree by {error:.1e}")
    ours, theirs = best_in_turns(generated, written, budget=2.0)
    print(f"staged_splats backward on {device}: generated {ours * 1e3:.1f} ms, by hand {theirs * 1e3:.1f} ms,", end=" ")
    print(f"ratio {ours / theirs:.2f}; they differ by {error:.0e}")


if __name__ == "__main__":
    main()
