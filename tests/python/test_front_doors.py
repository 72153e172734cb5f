"""Every way of asking for a derivative gives the same one, or the same error at the same line."""

import re
import subprocess

import numpy as np
import pytest

import ombre
import ombre.slangtorch

pytestmark = pytest.mark.slow

RULE = "void back(inout DifferentialPair<float> v, float d) { v = diffPair(v.p, d); } "
FORWARD_RULE = "DifferentialPair<float> on(DifferentialPair<float> v) { return diffPair(stash(v.p), v.d); } "
REFUSED = "lost-derivative 2"
#: The second line of each defines `f`. With it is its slope at 3.
PROGRAMS = {
    "plain struct": ("struct Hit { float t; }\nfloat f(float x) { Hit h = {x * x}; return h.t + x; }", 7),
    "lambda and static": (
        "static float s;\nfloat f(float x) { let put = () => { s = x * x; }; put(); return s + x; }",
        7,
    ),
    "packed half": ("\nfloat f(float x) { return f16tof32(packHalf2x16(float2(1, x * x)) >> 16) + x; }", 7),
    "hash": ("\nfloat f(float x) { return x + (asuint(x) * 747796405u) / 4294967296.0; }", 1),
    "bit trick": ("\nfloat f(float x) { return asfloat(0x5f3759df - (asuint(x) >> 1)); }", REFUSED),
    "rule that stores": (
        f"static float s; {RULE}{FORWARD_RULE}"
        "[BackwardDerivative(back)] [ForwardDerivative(on)] float stash(float v) { s = v * v; return v; }\n"
        "float f(float x) { float y = stash(x); return y + s; }",
        REFUSED,
    ),
}
CALLERS = """
float forward(float x) { return fwd_diff(f)(diffPair(x, 1.0)).d; }
float backward(float x) { var pair = diffPair(x); bwd_diff(f)(pair, 1.0); return pair.d; }
[numthreads(1, 1, 1)] void main(uniform float x, uniform RWStructuredBuffer<float> y) { y[0] = f(x); }
[AutoPyBindCUDA] [CUDAKernel] void kernel(DiffTensorView x, DiffTensorView y) { y[0] = f(x[0]); }
"""


def python_doors(path):
    torch, jax = pytest.importorskip("torch"), pytest.importorskip("jax")
    module = ombre.load(path, device="interpreter")

    def by_dispatch():
        dx, y = np.zeros((), np.float32), np.zeros(1, np.float32)
        module.entry_point("main").dispatch_backward(groups=1, x=(3.0, dx), y=(y, y + 1))
        return dx

    def by_slangtorch(mode):
        x, dx, y, dy = np.float32([[3], [mode == "fwd"], [0], [mode == "bwd"]])
        kernel = ombre.slangtorch.loadModule(str(path), device="interpreter").kernel
        getattr(kernel, mode)(x=(x, dx), y=(y, dy)).launchRaw(blockSize=(1, 1, 1), gridSize=(1, 1, 1))
        return (dy if mode == "fwd" else dx)[0]

    def by_torch():
        x = torch.tensor(3.0, requires_grad=True)
        return torch.autograd.grad(module.f(x), x)[0]

    return {
        "vjp": lambda: ombre.vjp(module.f, 3.0)[1](1.0)[0],
        "jvp": lambda: ombre.jvp(module.f, (3.0,), (1.0,))[1],
        "value_and_grad": lambda: ombre.value_and_grad(module.f, 3.0)[1][0],
        "fwd_diff": lambda: module.forward(3.0),
        "bwd_diff": lambda: module.backward(3.0),
        "dispatch_backward": by_dispatch,
        "slangtorch fwd": lambda: by_slangtorch("fwd"),
        "slangtorch bwd": lambda: by_slangtorch("bwd"),
        "PyTorch": by_torch,
        "JAX": lambda: jax.grad(module.f)(3.0),
    }


def outcome_of(door):
    try:
        return float(door())
    except ombre.CompileError as error:
        return f"{error.diagnostics[-1].code} {error.diagnostics[-1].line}"


@pytest.mark.parametrize("name", PROGRAMS)
def test_all_front_doors_agree(name, ombrec, tmp_path):
    source, expected = PROGRAMS[name]
    (path := tmp_path / "door.slang").write_text(source + CALLERS)
    outcomes = {door_name: outcome_of(door) for door_name, door in python_doors(path).items()}

    printed = subprocess.check_output([ombrec.resolve().with_name("library_slope"), path], text=True)
    outcomes["C++"] = printed if " " in printed else float(printed)
    assert outcomes == dict.fromkeys(outcomes, expected)

    # What ombrec writes is not run here, so it has only to accept or refuse alike.
    for mode in ("forward", "backward"):
        command = [ombrec, path, "-entry", "main", "-mode", mode, "-target", "spirv", "-o", tmp_path / "door.spv"]
        done = subprocess.run(command, capture_output=True, text=True)
        errors = [f"{code} {line}" for line, code in re.findall(r"door.slang:(\d+):.*\[([\w-]+)\]", done.stderr)]
        assert (done.returncode, errors) == ((1, [REFUSED]) if expected == REFUSED else (0, []))
