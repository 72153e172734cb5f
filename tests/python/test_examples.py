"""The programs of examples/ at a small size, and the examples in the manual."""

import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

ROOT = Path(__file__).parents[2]


def run_example(name, *arguments):
    command = [sys.executable, ROOT / "examples" / name, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


def quality(done):
    assert done.returncode == 0, done.stderr
    return float(re.fullmatch(r"PSNR ([\d.]+) dB in \d+ s", done.stdout.splitlines()[-1])[1])


@pytest.mark.slow
def test_fitting_the_photograph(tmp_path):
    done = run_example("fit_image.py", "--size=64", "--gaussians=500", "--steps=100", "--output", tmp_path / "fit.png")
    assert quality(done) > 25
    with Image.open(tmp_path / "fit.png") as picture:
        assert picture.width > 2 * picture.height


@pytest.mark.slow
def test_fitting_the_scene(tmp_path):
    sizes = ["--size=32", "--gaussians=400", "--steps=300", "--views=20"]
    assert quality(run_example("fit_scene.py", *sizes, "--output", tmp_path / "fit.png")) > 22


@pytest.mark.slow
def test_capturing_the_material(tmp_path):
    assert quality(run_example("fit_material.py", "--size=24", "--steps=100", "--output", tmp_path / "fit.png")) > 29


@pytest.mark.slow
def test_fitting_the_shape(tmp_path):
    pytest.importorskip("jax")
    sizes = ["--size=20", "--balls=30", "--steps=150"]
    assert quality(run_example("fit_shape.py", *sizes, "--output", tmp_path / "fit.png")) > 18


def test_a_file_that_is_no_image():
    done = run_example("fit_image.py", ROOT / "README.md")
    assert (done.returncode, done.stderr[:11]) == (1, "cannot read")


def test_images_of_every_kind(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    from fit_image import read_image

    def colors(image, name, **options):
        image.save(tmp_path / name, **options)
        return read_image(tmp_path / name, 64)

    assert colors(Image.new("L", (1, 1), 51), "grey.png")[7, 7].tolist() == pytest.approx([0.2] * 3)
    assert colors(Image.fromarray(np.full((9, 9), 0x3333, np.uint16)), "deep.png").max() == pytest.approx(0.2)
    assert colors(Image.new("RGBA", (16, 16), (9, 9, 9, 0)), "clear one.png").min() == 1
    assert colors(Image.new("P", (3000, 20)), "wide.png").shape == (8, 64, 3)
    exif = Image.Exif()
    exif[0x0112] = 6  # taken with the camera on its side
    assert colors(Image.new("CMYK", (640, 320)), "turned.jpg", exif=exif).shape == (64, 32, 3)


def test_sorting_into_more_tiles_than_16_bits_count(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    from training import sort_into_tiles

    starts, lists = sort_into_tiles(np.array([[0.5, 256.5], [5.5, 0.5]]), np.zeros((2, 2)), 1, 256, 257)
    assert [lists[starts[tile] : starts[tile + 1]].tolist() for tile in (5, 256 * 256)] == [[1], [0]]


def slow_page(page, *libraries):
    lacks = [library for library in libraries if not find_spec(library)]
    return pytest.param(page, marks=[pytest.mark.slow, pytest.mark.skipif(bool(lacks), reason=f"needs {lacks}")])


PAGES = [
    "README.md",
    "docs/command-line.md",
    "docs/derivatives.md",
    "docs/migrating.md",
    "docs/debugging.md",
    "docs/undefined.md",
]
PAGES += [
    slow_page("docs/python.md"),
    slow_page("docs/sums.md"),
    slow_page("docs/tutorial.md"),
    slow_page("docs/jax.md", "jax"),
    slow_page("docs/pytorch.md", "torch"),
]


@pytest.mark.parametrize("page", PAGES)
def test_the_manuals_examples_run(page, ombrec, tmp_path, monkeypatch):
    """The blocks of a page run in order. A Slang block whose first line is a comment with a file name is that file."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{ombrec.parent}{os.pathsep}{os.environ['PATH']}")
    names, count = {}, 0
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL):
        if language == "slang":
            Path(code.splitlines()[0].removeprefix("// ")).write_text(code)
        elif language == "python" and all(map(find_spec, re.findall(r"import (torch|jax)", code))):
            exec(compile(code, page, "exec"), names)
            count += 1
        elif language == "sh" and code.startswith("ombrec"):
            subprocess.run(["sh", "-ec", code], check=True, capture_output=True, timeout=60)
            count += 1
    assert count > 0
