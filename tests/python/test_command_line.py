"""ombrec's flags, output files and exit statuses."""

import json
import subprocess

import pytest

SHADER = """
#ifndef GAIN
#define GAIN 2
#endif
struct Item { float3 position; float2x3 frame; }
StructuredBuffer<Item> items;
[[vk::binding(7, 1)]] RWStructuredBuffer<float> result : register(u3);
[[vk::constant_id(4)]] const int STEPS = 3;
uniform float bias;

[Differentiable] float wave(float x, int n) { for (int i = 0; i < n; i++) x = sin(x); return x; }

[shader("compute")] [numthreads(8, 1, 1)]
void computeMain(uint3 id : SV_DispatchThreadID)
{
    result[id.x] = wave(items[id.x].frame[0][1], id.y) * GAIN + STEPS * 1000 + bias;
}
"""
SPIRV_MAGIC = (0x07230203).to_bytes(4, "little")


@pytest.fixture
def run(ombrec, tmp_path):
    (tmp_path / "my shader.slang").write_text(SHADER)

    def run(*arguments, status=0, file="my shader.slang"):
        done = subprocess.run([ombrec, file, *arguments], cwd=tmp_path, capture_output=True, text=True, timeout=60)
        assert done.returncode == status, done.stderr
        return done

    return run


def test_the_target_follows_the_extension(run, tmp_path):
    for name, sign in {
        "a.spv": SPIRV_MAGIC,
        "a.hlsl": b"[numthreads(8, 1, 1)]",
        "a.cu": b"__global__",
        "a.ir": b"func @",
    }.items():
        assert run("-o", name).stdout == ""
        assert sign in (tmp_path / name).read_bytes()
    assert (
        run("-entry", "computeMain", "-stage", "compute", "-target", "hlsl").stdout == (tmp_path / "a.hlsl").read_text()
    )


def test_with_no_target_the_file_is_only_checked(run):
    done = run()
    assert (done.stdout, done.stderr) == ("", "")


def test_defines_and_includes(run, tmp_path):
    assert "12345" in run("-target", "ir", "-DGAIN=12345").stdout
    (tmp_path / "a folder").mkdir()
    (tmp_path / "a folder" / "gain.h").write_text("#define GAIN (BASE + 1)\n")
    (tmp_path / "outer.slang").write_text('#include "gain.h"\n' + SHADER)
    assert "5679" in run("-target", "ir", "-I", "a folder", "-D", "BASE=5678", file="outer.slang").stdout


def test_specialization_constants_freeze(run):
    assert "specialization" in run("-target", "ir").stdout
    assert "7000" in run("-target", "ir", "-specialization-constant", "STEPS=7").stdout


@pytest.mark.parametrize("flag, strides", [("-matrix-layout-row-major", (16, 4)), ("-O2", (4, 8))])
def test_reflection(run, tmp_path, flag, strides):
    run("-o", "a.spv", "-reflection-json", "a.json", flag)
    reflection = json.loads((tmp_path / "a.json").read_text())
    parameters = {parameter["name"]: parameter for parameter in reflection["parameters"]}
    assert parameters["result"]["binding"] == {"kind": "descriptorTableSlot", "index": 7, "space": 1}
    assert parameters["STEPS"]["binding"] == {"kind": "specializationConstant", "index": 4}
    assert parameters["bias"]["binding"] == {"kind": "uniform", "offset": 0, "size": 4}
    frame = parameters["items"]["type"]["resultType"]["fields"][1]
    assert (frame["binding"]["offset"], frame["type"]["rowStride"], frame["type"]["columnStride"]) == (16, *strides)
    assert reflection["entryPoints"][0]["threadGroupSize"] == [8, 1, 1]


def test_hlsl_reflection_has_registers(run, tmp_path):
    run("-o", "a.hlsl", "-reflection-json", "a.json")
    bindings = {
        each["name"]: each.get("binding") for each in json.loads((tmp_path / "a.json").read_text())["parameters"]
    }
    assert bindings["result"] == {"kind": "unorderedAccess", "index": 3}


def test_the_backward_kernel_and_its_report(run):
    done = run("-target", "cuda", "-mode", "backward", "-wrt", "bias", "-report-checkpoint-intermediates")
    assert "d_bias" in done.stdout
    assert "d_items" not in done.stdout
    assert "my shader.slang:" in done.stderr
    assert "no differentiable parameter" in run("-target", "cuda", "-mode", "forward", "-wrt", "x", status=2).stderr


def test_ir_text_reads_back(run, tmp_path):
    done = run("-o", "a.ir", "-dump-ir-after", "split_structs")
    assert done.stderr.startswith("// after split_structs\nform flat")
    assert run("-passes", "remove_dead_code", "-target", "ir", file="a.ir").stdout == (tmp_path / "a.ir").read_text()
    assert (
        "does not take IR in the form" in run("-passes", "split_structs", "-target", "ir", file="a.ir", status=1).stderr
    )


def test_a_failed_run_leaves_the_output_alone(run, tmp_path):
    (tmp_path / "a.spv").write_text("precious")
    done = run("-o", "a.spv", "-DGAIN=missing", status=1)
    assert done.stderr.startswith("my shader.slang:16:")
    run("-o", "a.spv", "-reflection-json", "absent/a.json", status=2)
    run("-o", "a.spv", "-entry", "absent", status=1)
    assert (tmp_path / "a.spv").read_text() == "precious"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.spv", "my shader.slang"]


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["-frobnicate"], "no flag '-frobnicate'"),
        (["-target", "metal"], "no target 'metal'"),
        (["-target"], "-target needs NAME"),
        (["-target", "spirv"], "name a file for it with -o"),
        (["-o", "a.txt"], "does not tell the target"),
        (["-o", "my shader.slang", "-target", "hlsl"], "is the input file"),
        (["-stage", "raygeneration"], "not supported"),
        (["-passes", "nothing", "-target", "ir"], "no pass 'nothing'"),
        (["-memory-budget", "lots"], "takes a number of bytes"),
        (["other.slang"], "more than one input file"),
    ],
)
def test_a_wrong_command_line(run, arguments, message):
    assert message in run(*arguments, status=2).stderr


def test_a_missing_file_and_help(run):
    assert "cannot read 'absent.slang'" in run(file="absent.slang", status=2).stderr
    assert "-reflection-json FILE" in run(file="-help").stdout


def test_the_output_does_not_depend_on_how_the_file_was_saved(run, tmp_path):
    clean = run("-target", "hlsl").stdout
    (tmp_path / "my shader.slang").write_text("/* é */" + SHADER.replace("    ", "\t"), "utf-8-sig", newline="\r\n")
    assert run("-target", "hlsl").stdout == clean


def test_float_atomics_are_used_only_on_request(run, tmp_path):
    (tmp_path / "sum.slang").write_text(
        "RWByteAddressBuffer sum; [numthreads(4, 1, 1)] void main(uint i : SV_DispatchThreadID) {\n"
        "  sum.InterlockedAddF32(4 * i, 1.5); }"
    )
    for flags in ([], ["-capability", "spvAtomicFloat32AddEXT"]):
        run("-o", "sum.spv", *flags, file="sum.slang")
        assert (b"SPV_EXT_shader_atomic_float_add" in (tmp_path / "sum.spv").read_bytes()) == bool(flags)
    assert "atomic_add(" in run("-target", "cuda", file="sum.slang").stdout.rpartition("__global__")[2]


def test_a_cuda_file_leaves_out_a_forward_kernel_that_would_be_wrong(ombrec, tmp_path):
    (path := tmp_path / "snap.slang").write_text("""
        void back(inout DifferentialPair<float> v, float d) { v = diffPair(v.p, d); }
        [BackwardDerivative(back)] float snap(float v) { return round(v); }
        [AutoPyBindCUDA] [CUDAKernel] [Differentiable] void k(DiffTensorView x) { x[1] = snap(x[0]); }""")
    code = subprocess.check_output([ombrec, path, "-target", "cuda"], text=True)
    assert "__kernel__k_bwd_diff(" in code and "__kernel__k_fwd_diff(" not in code
