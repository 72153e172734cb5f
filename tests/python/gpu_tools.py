"""The tools and devices that test the GPU targets. A test that needs one that is absent is skipped, and says so."""

import ctypes
import functools
import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

import ombre

SUPPORT = Path(__file__).parent / "gpu"
SOURCE = Path(__file__).parents[2] / "source"
TOOLKIT = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
VALIDATION_LAYER = Path("/usr/share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json")
#: With no GPU, its first use builds the emulated driver.
CUDA = pytest.param("cuda", marks=pytest.mark.slow)

# The loader reads this once, when the process first uses Vulkan.
if VALIDATION_LAYER.exists():
    os.environ["VK_INSTANCE_LAYERS"] = "VK_LAYER_KHRONOS_validation"


def require_program(name):
    program = shutil.which(name) or shutil.which(name, path=TOOLKIT / "bin")
    return program or pytest.skip(f"{name} is not installed")


def run(*command, input=b""):
    done = subprocess.run(list(map(str, command)), input=input, capture_output=True, timeout=300)
    assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")
    return done.stdout


def validate_spirv(code):
    run(require_program("spirv-val"), "--target-env", "vulkan1.1", "-", input=code)


def disassemble(code):
    return run(require_program("spirv-dis"), "-", input=code).decode()


def compile_hlsl(text, stage="comp", entry="main"):
    require_program("glslangValidator")
    return run(SUPPORT / "compile_hlsl", stage, entry, input=text.encode())


@functools.cache
def find_nvrtc():
    for name in (TOOLKIT / "lib64/libnvrtc.so", "libnvrtc.so"):
        try:
            return ctypes.CDLL(str(name))
        except OSError:
            continue
    return None


def compile_with_nvrtc(text):
    """Builds a cubin for sm_90, and returns the compiler's log."""
    nvrtc = find_nvrtc() or pytest.skip("NVRTC is not installed")
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), text.encode(), b"kernel.cu", 0, None, None)
    status = nvrtc.nvrtcCompileProgram(program, 1, (ctypes.c_char_p * 1)(b"--gpu-architecture=sm_90"))
    nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
    log = ctypes.create_string_buffer(size.value)
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    assert status == 0, log.value.decode()
    return log.value.decode()


def problem_with(device):
    try:
        ombre.compile("int one() { return 1; }", device).one()
    except RuntimeError as error:
        return str(error)
    return None


@functools.cache
def vulkan_problem():
    return problem_with("vulkan")


@functools.cache
def has_cuda_gpu():
    try:
        return ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
    except OSError:
        return False


@functools.cache
def emulated_cuda():
    """Builds the stand-in for the driver and NVRTC. Returns its folder, which lasts as long as the process, and the
    environment that makes ombre use it."""
    folder = tempfile.TemporaryDirectory(prefix="ombre-cuda-")
    library = Path(folder.name) / "emulated_cuda.so"
    common = [require_program("c++"), "-std=c++20", "-shared", "-fPIC", "-U_FORTIFY_SOURCE"]
    run(*common, f"-I{SOURCE}", SUPPORT / "emulated_cuda.cpp", SOURCE / "base/half.cpp", "-o", library)
    for_kernels = [*common, "-w", "-include", SUPPORT / "emulated_device.h", "-x", "c++", "-", "-x", "none", library]
    return folder, {
        "OMBRE_CUDA_DRIVER": str(library),
        "OMBRE_NVRTC": str(library),
        "OMBRE_EMULATED_COMPILER": shlex.join(map(str, for_kernels)),
        "OMBRE_CACHE_DIR": str(Path(folder.name) / "cache"),
    }


def use_device(way, monkeypatch):
    """Sets up one way to run GPU code: "vulkan", "hlsl" (on Vulkan, through glslang) or "cuda". Returns the device."""
    if way == "cuda":
        for name, value in ({} if has_cuda_gpu() else emulated_cuda()[1]).items():
            monkeypatch.setenv(name, value)
        return "cuda"
    if vulkan_problem():
        pytest.skip(vulkan_problem())
    if way == "hlsl":
        require_program("glslangValidator")
        monkeypatch.setenv("OMBRE_VULKAN_HLSL_COMPILER", str(SUPPORT / "compile_hlsl"))
    return "vulkan"


@pytest.fixture(params=["vulkan", "hlsl", CUDA])
def gpu(request, monkeypatch, capfd):
    """A device for each way to run GPU code. The validation layer must stay silent."""
    yield use_device(request.param, monkeypatch)
    output = "".join(capfd.readouterr())
    assert "Validation" not in output, output


def check_compiles(code, target, stage="comp", entry="main"):
    if target == "cuda":
        assert compile_with_nvrtc(code) == ""
    else:
        validate_spirv(code if target == "spirv" else compile_hlsl(code, stage, entry))
