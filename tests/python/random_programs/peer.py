"""Compares values with those of slangc's SPIR-V, which runs on Vulkan with no part of ombre's runtime."""

import dataclasses
import functools
import json
import re
import runpy
import subprocess
import tempfile
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from pathlib import Path

import numpy as np

from . import generator
from .checks import require_close
from .subjects import fresh_buffers, written_total

# Slang leaves open what overlapping `inout` arguments do, and rules do not change values. The runner's device has
# only floats.
NOT_COMPARED = ("aliasing", "rules", "halves", "doubles")
FLAGS = ["-entry", "kernel", "-stage", "compute", "-target", "spirv", "-O0", "-fvk-use-scalar-layout"]
UNIFORM_PARAMETER = r",\s+(uniform \S+ \w+)"


class PeerFailure(Exception):
    """There is no value of slangc's to compare with."""


def generate(seed, without):
    """A mapped function becomes a kernel with one invocation in each group."""
    program = generator.generate(seed, [*NOT_COMPARED, *without])
    return dataclasses.replace(program, group_size=program.group_size or 1)


def standard_text(text):
    """In Slang, a differentiable function may neither write memory nor loop with no bound.

    The entry point's uniforms become globals, which get plain bindings.
    """
    uniforms = "".join(f"{each};\n" for each in re.findall(UNIFORM_PARAMETER, text))
    text = re.sub(UNIFORM_PARAMETER, "", text).replace("[numthreads", uniforms + "[numthreads")
    return text.replace("[Differentiable]", "")


def compile_with(slangc, text):
    """The SPIR-V, and its reflection."""
    with tempfile.TemporaryDirectory() as folder:
        source, code, reflection = (Path(folder, name) for name in ("program.slang", "code.spv", "reflection.json"))
        source.write_text(text)
        command = [slangc, source, *FLAGS, "-o", code, "-reflection-json", reflection]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode != 0:
            raise PeerFailure("slangc stopped: " + done.stderr[max(done.stderr.find("error"), 0) :])
        return code.read_bytes(), json.loads(reflection.read_text())


@functools.cache
def runner():
    """That of the benchmarks. It needs the package `vulkan`, so it is loaded only now."""
    return runpy.run_path(Path(__file__).parents[2] / "benchmarks/vulkan_runner.py")


def run_spirv(code, reflection, arguments):
    """Gives the value of each invocation."""
    buffers, uniforms, names = fresh_buffers(arguments), np.zeros(64, np.uint8), []
    for parameter in reflection["parameters"]:
        name, binding = parameter["name"], parameter["binding"]
        if binding["kind"] == "uniform":
            uniforms[binding["offset"] :][: binding["size"]] = np.ravel(buffers[name]).view(np.uint8)
        else:
            names.append(name)
    groups = len(buffers["y"]) // reflection["entryPoints"][0]["threadGroupSize"][0]
    dispatch = runner()["Dispatch"](runner()["Device"](), code, [uniforms, *map(buffers.get, names)], groups)
    dispatch.run()
    for name, array in zip(names, dispatch.arrays[1:], strict=True):
        buffers[name] = array.reshape(buffers[name].shape)
    return written_total(buffers)


def run_apart(code, reflection, arguments):
    """In a process of its own, since some of slangc's code crashes the driver."""
    driver_error = runner()["vk"].VkError
    with ProcessPoolExecutor(1) as process:
        try:
            return process.submit(run_spirv, code, reflection, arguments).result()
        except (BrokenProcessPool, driver_error) as error:
            raise PeerFailure(f"the driver failed on slangc's code: {error!r}") from None


def check_sample(slangc, builds, sample, device):
    ours = builds.on(device, 2).value(sample.arguments)
    require_close("value", ours, sample.values)
    theirs = run_apart(*compile_with(slangc, standard_text(builds.text)), sample.arguments)
    require_close("value of slangc's code, against ombre's", theirs, ours)
