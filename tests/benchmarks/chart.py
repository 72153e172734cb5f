"""Draws what workloads/measure.py printed, and compares the waits for a first gradient."""

import re
import statistics
from collections import defaultdict
from pathlib import Path

import matplotlib.pyplot as plt

ROW = re.compile(r"^(\S+) +(\S+) +([\d.]+) ms +first call +([\d.]+) s", re.MULTILINE)
PEERS = {"drjit": "Dr.Jit", "jax": "JAX", "torch": "PyTorch", "torch-compile": "torch.compile", "warp": "Warp"}
MARKERS = "osD^v"

#: For each contender and workload.
Figures = dict[str, dict[str, float]]


def parse(report: str) -> tuple[Figures, Figures]:
    """The step times, and the times to the first gradient."""
    steps: Figures = defaultdict(dict)
    waits: Figures = defaultdict(dict)
    for workload, contender, step, wait in ROW.findall(report):
        steps[contender][workload], waits[contender][workload] = float(step), float(wait)
    return steps, waits


def over_ombre(figures: Figures, peer: str) -> dict[str, float]:
    return {name: figure / figures["ombre"][name] for name, figure in figures[peer].items() if name in figures["ombre"]}


def draw_panel(axes: plt.Axes, figures: Figures, title: str) -> None:
    for (peer, label), marker in zip(PEERS.items(), MARKERS, strict=True):
        ratios = over_ombre(figures, peer)
        axes.plot(list(ratios.values()), list(ratios), marker, label=label, alpha=0.85)
    axes.axvline(1, color="black", linewidth=1.2, label="ombre")
    axes.set(title=title, xscale="log", xlabel="the peer's time over ombre's")
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.grid(alpha=0.3)


def summarize(report: str, picture: Path) -> None:
    steps, waits = parse(report)
    for peer, label in PEERS.items():
        if ratios := over_ombre(waits, peer):
            print(
                f"first gradient, {label} over ombre: geometric mean {statistics.geometric_mean(ratios.values()):.1f}x"
            )

    figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.6), sharey=True, layout="constrained")
    draw_panel(left, steps, "One gradient step")
    draw_panel(right, waits, "The first gradient, with empty caches")
    left.invert_yaxis()
    figure.legend(*left.get_legend_handles_labels(), loc="outside lower center", ncols=len(PEERS) + 1, frameon=False)
    picture.parent.mkdir(exist_ok=True)
    figure.savefig(picture, dpi=110)
    print(f"wrote {picture}")
