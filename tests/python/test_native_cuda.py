"""What native CUDA hosts use: whole files, exported functions, pointers, and code in a target's own language."""

import re
import subprocess

import numpy as np
import pytest
from gpu_tools import SUPPORT, compile_hlsl, compile_with_nvrtc, require_program, run, use_device
from language_checks import load

import ombre

TWO_ENTRY_POINTS = """
RWStructuredBuffer<float> y;
[numthreads(2, 1, 1)] void first() { y[0] = 1; }
[shader("compute")] [numthreads(4, 1, 1)] void second() { y[0] = 2; }
[CudaKernel] void third(float* p) { *p = 3; }
"""


@pytest.fixture
def to_cuda(ombrec, tmp_path):
    def to_cuda(source, *flags):
        (tmp_path / "shader.slang").write_text(source)
        command = [ombrec, tmp_path / "shader.slang", "-target", "cuda", *flags]
        return subprocess.run(command, capture_output=True, text=True, timeout=60)

    return to_cuda


@pytest.mark.slow
def test_a_host_that_was_written_for_slangc(ombrec, tmp_path):
    generated = tmp_path / "generated.cu"
    run(ombrec, SUPPORT / "native_host.slang", "-o", generated)
    flags = ["-std=c++17", "-w", f'-DGENERATED="{generated}"']
    run(require_program("c++"), *flags, SUPPORT / "native_host.cpp", "-o", tmp_path / "host")
    assert subprocess.run([tmp_path / "host"], timeout=60).returncode == 0
    compile_with_nvrtc(generated.read_text())


@pytest.mark.slow
def test_halves_and_waves_compile_with_nvcc(to_cuda, tmp_path):
    source = """
        half root(half x) { __intrinsic_asm "hsqrt($0)"; }
        [CudaDeviceExport] half3 f(half* p, half2 h) { return root(p[1]) + WaveActiveSum(float(h.y)); }"""
    assert to_cuda(source, "-o", tmp_path / "f.cu").returncode == 0
    run(require_program("nvcc"), "-arch=sm_90", "-rdc=true", "-ptx", tmp_path / "f.cu", "-o", tmp_path / "f.ptx")


def test_which_functions_a_file_gets(to_cuda):
    def kernels(*flags):
        return re.findall(
            r"__global__ void (?:__launch_bounds__\(\d+\) )?(\w+)\(", to_cuda(TWO_ENTRY_POINTS, *flags).stdout
        )

    assert kernels() == ["third", "first", "second"]
    assert kernels("-entry", "second") == ["second"] and kernels("-entry", "third") == ["third"]
    assert to_cuda(TWO_ENTRY_POINTS, "-reflection-json", "unused.json").returncode == 2


def test_several_files_share_their_types(to_cuda, tmp_path):
    exported = "struct Pair {{ float a; }}; [CudaDeviceExport] float {}(Pair p) {{ return p.a; }}"
    (tmp_path / "other one.slang").write_text(exported.format("g"))
    text = to_cuda(exported.format("f"), tmp_path / "other one.slang", "-line-directive-mode", "none").stdout
    assert re.findall(r"^__device__ float (\w+)\(::Pair_0 ", text, re.MULTILINE) == ["f", "g"]
    assert text.count("struct Pair_0") == 1


@pytest.mark.parametrize(
    "source, message",
    [
        ("[CudaKernel] void k(Texture2D<float> t) {}", "a CUDA host cannot pass"),
        ("[CudaDeviceExport] float f(float x) { return *&x; }", "can point only into"),
        ('[CudaDeviceExport] float f(float x) { __intrinsic_asm "g($1)"; }', r"does not support '\$1'"),
        ("struct Node { Node* next; }; [CudaKernel] void k(Node n) {}", "points to itself"),
        (
            """[AutoPyBindCUDA] [CudaKernel] [Differentiable] void k(DiffTensorView x)
            { for (uint i = 1; i < x.size(0); i++) x[i] = x[i] * x[i - 1]; }""",
            r"\[MaxIters\]",
        ),
    ],
)
def test_what_a_native_host_cannot_have(to_cuda, source, message):
    done = to_cuda(source)
    assert done.returncode == 1 and "[unsupported]" in done.stderr
    assert done.stderr.count("shader.slang:1:") and re.search(message, done.stderr)


def test_pointers_to_the_elements_of_buffers():
    module = load("""
        struct Item { float2 at; int hits; };
        void hit(Item* item) { if (item) InterlockedAdd(item->hits, 1); }
        float walk(RWStructuredBuffer<Item> a, RWStructuredBuffer<Item> b, int which)
        {
            Ptr<Item> p = nullptr;
            hit(p);
            p = which == 0 ? &a[0] : __getAddress(b[1]);
            hit(p++);
            (*p).at.y = p[-1].at.x + (p - 1).at.y;
            return p != nullptr ? p->at.y : 0.0;
        }""")
    item = np.dtype([("at", "f4", 2), ("hits", "i4")])
    a, b = np.array([((1, 2), 0), ((0, 0), 0)], item), np.array([((0, 0), 0), ((3, 4), 5), ((0, 0), 0)], item)
    assert module.walk(a, b, 0) == 3 and module.walk(a, b, 1) == 7
    assert a["hits"].tolist() == [1, 0] and b["hits"].tolist() == [0, 6, 0] and b["at"][2].tolist() == [0, 7]


def test_the_gradient_of_a_buffer_follows_a_pointer():
    kernel = load("""
        void k(uniform RWStructuredBuffer<float> y) { float* p = &y[1]; p[1] = p[0] * p[-1]; }""").entry_point("k")
    y, dy = np.float32([[2, 3, 0], [0, 0, 1]])
    kernel.dispatch_backward(groups=1, y=(y, dy))
    assert dy.tolist() == [3, 2, 0]


@pytest.mark.parametrize(
    "source",
    [
        "float f(float* p) { return *p; }",
        "uniform float* p; float f() { return *p; }",
        "float f(TensorView<float> t) { return t[0]; }",
        "float f(RWStructuredBuffer<float2> b) { return *&b[0].y; }",
        "float f(RWStructuredBuffer<float> b) { return *(Ptr<int>)&b[0]; }",
        "bool f(RWStructuredBuffer<float> b) { return &b[0] == &b[1]; }",
    ],
)
def test_pointers_that_need_addresses(source):
    with pytest.raises(ombre.CompileError) as raised:
        load(source).f.emit("spirv")
    assert [(each.code, each.file) for each in raised.value.diagnostics] == [("unsupported", "<source>")]


SWITCHES = """
    int which()
    {
        __target_switch
        {
        case glsl: not Slang at all;
        case spirv: return spirv_asm { result:$$int = OpUndef };
        case cuda: __intrinsic_asm "(uint8_t)357";
        case metal: case hlsl: __intrinsic_asm "102";
        case cpp: __intrinsic_asm "103";
        default: break;
        }
        return 104;
    }
    float only(float x, inout int calls, bool twice)
    {
        __target_switch
        {
        case cuda: __requirePrelude("#include \\"helper.cuh\\""); __intrinsic_asm "helper($0, $1, $2)";
        }
    }
    __target_intrinsic(cuda, "fmaxf($0, ($TR)2)") __target_intrinsic(hlsl, "max($0, 2)") float older(float x);
    float guarded(float x) { return x > 0.0 ? older(x) : -1.0; }"""


@pytest.mark.parametrize(
    "device, expected",
    [("interpreter", 104), *(pytest.param(*case, marks=pytest.mark.slow) for case in (("cpu", 103), ("cuda", 101)))],
)
def test_each_target_takes_its_own_case(device, expected, tmp_path, monkeypatch):
    (tmp_path / "shader.slang").write_text(SWITCHES)
    (tmp_path / "helper.cuh").write_text(
        "__device__ float helper(float x, int* n, bool twice) { *n += 1 + twice; return 3 * x; }"
    )
    module = ombre.load(tmp_path / "shader.slang", use_device(device, monkeypatch) if device == "cuda" else device)
    assert module.which() == expected
    if device == "interpreter":
        with pytest.raises(ombre.CompileError, match="cannot run code in another language"):
            module.only(1.0, 0, True)
        return
    assert [each.tolist() for each in module.only([1.0, 2.0], 5, [True, False])] == [[3, 6], [7, 6]]
    assert module.guarded([1.0, -5.0, 3.0]).tolist() == [2, -1, 3]


def test_cases_for_the_targets_that_are_only_emitted():
    module = load(SWITCHES)
    assert "102" in module.which.emit("hlsl") and "104" in module.which.emit("ir")
    compile_hlsl(module.guarded.emit("hlsl"))
    with pytest.raises(ombre.CompileError, match="has no case that 'spirv' can take"):
        module.only.emit("spirv")


def test_foreign_code_has_no_derivative():
    module = load('[Differentiable] float f(float x) { __intrinsic_asm "expm1f($0)"; }')
    with pytest.raises(ombre.CompileError, match="no derivative"):
        module.f.emit("cuda", mode="backward")


def test_the_prelude_yields_its_new_names():
    source = "struct Ptr { int Access; }; int AtomicAdd(Ptr p) { return p.Access; } int f() { return AtomicAdd({4}); }"
    assert load(source).f() == 4
