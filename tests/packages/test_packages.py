"""The source archive, the wheel and the CMake package, made from the finished build without compiling it again.

`make packages` builds the Python packages from nothing.
"""

import os
import re
import shutil
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

HERE = Path(__file__).parent
ROOT = HERE.parents[1]

pytestmark = pytest.mark.slow


def attempt(*command, **options):
    words = list(map(str, command))
    return subprocess.run(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=300, **options)


def run(*command, **options):
    done = attempt(*command, **options)
    assert done.returncode == 0, done.stdout
    return done.stdout


def call_backend(hook, project, output, settings=None, **options):
    """Runs a hook of the build backend, as pip would, and returns the file that it made."""
    pytest.importorskip("scikit_build_core")
    script = f"import sys, scikit_build_core.build as backend; backend.{hook}(sys.argv[1], {settings!r})"
    run(sys.executable, "-c", script, output, cwd=project, **options)
    (made,) = output.iterdir()
    return made


@pytest.fixture(scope="module")
def build(ombrec):
    folder = ombrec.resolve().parent
    return folder if (folder / "CMakeCache.txt").exists() else pytest.skip("ombrec is not in its build folder")


def test_the_source_archive_makes_a_wheel_that_works_in_a_new_environment(build, tmp_path):
    archive = call_backend("build_sdist", ROOT, tmp_path / "sdist")
    run("tar", "xf", archive, cwd=tmp_path)
    project = tmp_path / archive.name.removesuffix(".tar.gz")
    assert not (project / "build").exists() and not (project / ".venv").exists()
    for folder in ("cmake", "include", "prelude", "source"):
        run("diff", "-r", "-x", "__pycache__", ROOT / folder, project / folder)

    is_unity = re.search("^CMAKE_UNITY_BUILD:.*=ON", (build / "CMakeCache.txt").read_text(), re.MULTILINE)
    settings = {
        "cmake.define.CMAKE_CXX_COMPILER_LAUNCHER": str(HERE / "reuse_object"),
        "cmake.define.CMAKE_UNITY_BUILD": "ON" if is_unity else "OFF",
        "cmake.define.CMAKE_CXX_STANDARD_LIBRARIES": "-lfmt",  # which a wheel's own objects would not need
    }
    environment = {**os.environ, "FINISHED_BUILD": str(build)}
    wheel = call_backend("build_wheel", project, tmp_path / "wheel", settings, env=environment)
    with zipfile.ZipFile(wheel) as files:
        metadata = files.read(next(name for name in files.namelist() if name.endswith("/METADATA"))).decode()
    assert re.findall(r"^Requires-Dist: (\w+)[^;\n]*$", metadata, re.MULTILINE) == ["numpy"]
    assert {"jax", "torch"} <= set(re.findall(r"^Provides-Extra: (.*)", metadata, re.MULTILINE))

    python = tmp_path / "new environment/bin/python"
    venv.create(python.parents[1], symlinks=True)
    clean = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-index", "--no-deps", wheel, env=clean)
    (packages,) = python.parents[1].glob("lib/*/site-packages")
    for part in Path(np.__file__).parents[1].glob("numpy*"):
        (packages / part.name).symlink_to(part)
    assert "works in" in run(python, "-I", HERE / "use_installed.py", cwd=tmp_path)


def test_the_example_builds_against_the_installed_package(build, tmp_path):
    run("cmake", "--install", build, "--prefix", tmp_path / "first place")
    prefix = (tmp_path / "first place").rename(tmp_path / "moved since")
    assert run(prefix / "bin/ombrec", "-version").startswith("ombrec ")
    run("cmake", "-S", ROOT / "examples/native", "-B", tmp_path / "example", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path / "example")
    output = run(tmp_path / "example/fit_relief", tmp_path / "fit.bmp", 64, 400)
    assert "400/400" in output and float(re.search(r"PSNR ([\d.]+) dB", output)[1]) > 40
    with Image.open(tmp_path / "fit.bmp") as picture:
        _, _, truth, found = np.split(np.asarray(picture.convert("L"), float), 4, axis=1)
    assert truth.shape == (64, 64) and truth.std() > 20 and np.abs(found - truth).mean() < 3


def test_the_manuals_program_runs(build, tmp_path):
    blocks = dict(re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / "docs/cpp.md").read_text(), re.MULTILINE | re.DOTALL))
    (tmp_path / "CMakeLists.txt").write_text(blocks["cmake"])
    (tmp_path / "main.cpp").write_text(blocks["cpp"])
    run("cmake", "--install", build, "--prefix", tmp_path / "prefix")
    run("cmake", "-B", "out", f"-DCMAKE_PREFIX_PATH={tmp_path / 'prefix'}", cwd=tmp_path)
    run("cmake", "--build", "out", cwd=tmp_path)
    assert subprocess.check_output(tmp_path / "out/app", text=True, timeout=60) == blocks["text"]


def complaint(tmp_path, *flags, **options):
    done = attempt(shutil.which("cmake"), "-S", ROOT, "-B", tmp_path / "build", "-G", "Ninja", *flags, **options)
    assert done.returncode != 0
    return done.stdout


def test_all_missing_packages_are_named_at_once(tmp_path):
    nowhere = [f"-DCMAKE_FIND_ROOT_PATH={tmp_path}", "-DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY"]
    hidden = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("fmt", "Python")]
    packages = "libfmt-dev llvm-dev spirv-headers libvulkan-dev nlohmann-json3-dev libdlpack-dev python3-dev"
    assert f"apt-get install {packages}\n" in complaint(tmp_path, *nowhere, *hidden)


def test_a_missing_pybind11_is_named(tmp_path):
    flags = [f"-DPython_EXECUTABLE={sys.executable}", "-DCMAKE_DISABLE_FIND_PACKAGE_pybind11=ON"]
    assert "pip install pybind11" in complaint(tmp_path, *flags)


def test_a_missing_compiler_is_named(tmp_path):
    flags = [f"-DCMAKE_MAKE_PROGRAM={shutil.which('ninja')}", "-DCMAKE_FIND_USE_CMAKE_SYSTEM_PATH=OFF"]
    assert "apt-get install g++\n" in complaint(tmp_path, *flags, env={"PATH": str(tmp_path)})
