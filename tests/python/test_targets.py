"""What the GPU targets emit passes each target's own compiler or validator, and has slangc's layouts and bindings."""

import json
import re
from pathlib import Path

import pytest
from gpu_tools import (
    check_compiles,
    compile_hlsl,
    compile_with_nvrtc,
    disassemble,
    require_program,
    run,
    validate_spirv,
)

import ombre

CASES = {
    path.stem: json.loads(path.read_text()) for path in sorted((Path(__file__).parents[1] / "cases").glob("*.json"))
}
RUNNABLE = [name for name, case in CASES.items() if "diagnostic" not in case]
PEERS = sorted((Path(__file__).parents[1] / "benchmarks" / "workloads").glob("*/peer.slang"))


def kernels_of(name, target):
    module = ombre.load(Path(__file__).parents[1] / "cases" / f"{name}.slang")
    return [module[CASES[name]["function"]].emit(target, mode=mode) for mode in ("primal", "backward")]


@pytest.mark.parametrize("name", RUNNABLE)
def test_spirv_is_valid(name):
    for code in kernels_of(name, "spirv"):
        validate_spirv(code)


@pytest.mark.parametrize("name", RUNNABLE)
def test_hlsl_passes_glslang(name):
    for text in kernels_of(name, "hlsl"):
        validate_spirv(compile_hlsl(text))


@pytest.mark.slow
@pytest.mark.parametrize("name", RUNNABLE)
def test_cuda_passes_nvrtc(name):
    for text in kernels_of(name, "cuda"):
        assert compile_with_nvrtc(text) == ""


@pytest.mark.slow
def test_cuda_passes_nvcc(tmp_path):
    """All in one run, since nvcc takes a second to start."""
    nvcc = require_program("nvcc")
    kernels = [text for name in RUNNABLE for text in kernels_of(name, "cuda")]
    apart = (f"namespace k{at} {{\n{text}}}\n".replace('extern "C" ', "") for at, text in enumerate(kernels))
    (tmp_path / "all.cu").write_text("".join(apart))
    run(nvcc, "-arch=sm_90", "-ptx", tmp_path / "all.cu", "-o", tmp_path / "all.ptx")
    assert (tmp_path / "all.ptx").read_text().count(".entry ") == len(kernels)


@pytest.fixture
def emit(tmp_path, ombrec):
    """Runs ombrec, and returns the code and its reflection."""

    def emit(source, target, *flags):
        shader, output, reflection = tmp_path / "a shader.slang", tmp_path / "output", tmp_path / "reflection.json"
        shader.write_text(source)
        run(ombrec, shader, "-target", target, "-o", output, "-reflection-json", reflection, *flags)
        return output.read_bytes() if target == "spirv" else output.read_text(), json.loads(reflection.read_text())

    return emit


LAYOUTS = """
struct Item { float a; float3 b; float2 c; float d[2]; bool e; row_major float2x3 f; float4 g; };
StructuredBuffer<Item> items;
ConstantBuffer<Item> settings;
RWStructuredBuffer<float3> results;
float3 total(Item item, uint i) { return item.a + item.b + item.c.y + item.d[i] + item.e + item.f[i] + item.g.w; }
[shader("compute")] [numthreads(2, 1, 1)] void main(uint i : SV_DispatchThreadID) {
    results[i] = total(items[i], i) + total(settings, i);
}"""


@pytest.mark.parametrize(
    ("target", "in_buffer", "in_constants"),
    [
        ("spirv", [0, 16, 32, 40, 48, 64, 96], [0, 16, 32, 48, 80, 96, 128]),
        ("hlsl", [0, 4, 16, 24, 32, 36, 60], [0, 4, 16, 32, 52, 64, 96]),
        ("cuda", [0, 4, 16, 24, 32, 36, 64], [0, 4, 16, 24, 32, 36, 64]),
    ],
)
def test_layouts(emit, target, in_buffer, in_constants):
    code, reflection = emit(LAYOUTS, target)
    types = {parameter["name"]: parameter["type"] for parameter in reflection["parameters"]}
    assert [field["binding"]["offset"] for field in types["items"]["resultType"]["fields"]] == in_buffer
    assert [field["binding"]["offset"] for field in types["settings"]["elementType"]["fields"]] == in_constants
    if target == "cuda":
        code += "static_assert(sizeof(ombre::Item) == 80 && alignof(ombre::Item) == 16);"
    else:
        text = disassemble(code if target == "spirv" else compile_hlsl(code))
        declared = [int(offset) for offset in re.findall(r"OpMemberDecorate %Item\w* \d Offset (\d+)", text)]
        assert declared == in_buffer + (in_constants if target == "spirv" else [])
    check_compiles(code, target)


BINDINGS = """
StructuredBuffer<float> first;
uniform float gain;
RWStructuredBuffer<float> placed : register(u5, space1);
[[vk::binding(2)]] ByteAddressBuffer bytes;
RWByteAddressBuffer counters;
[[vk::constant_id(7)]] const int steps = 3;
[shader("compute")] [numthreads(2, 1, 1)] void main(uint i : SV_DispatchThreadID, uniform float bias) {
    counters.InterlockedAdd(4, steps);
    placed[i] = first[i] * gain + bias + bytes.Load(4 * i);
}"""


@pytest.mark.parametrize(
    ("target", "slots"),
    [
        ("spirv", {"first": 1, "placed": 5, "bytes": 2, "counters": 3, "steps": 7}),
        ("hlsl", {"first": 0, "placed": 5, "bytes": 1, "counters": 0, "steps": 7}),
        ("cuda", {"first": 0, "gain": 1, "placed": 2, "bytes": 3, "counters": 4, "steps": 7}),
    ],
)
def test_bindings(emit, target, slots):
    code, reflection = emit(BINDINGS, target, "-g")
    bindings = {parameter["name"]: parameter["binding"] for parameter in reflection["parameters"]}
    assert {name: binding["index"] for name, binding in bindings.items() if "index" in binding} == slots
    if target == "spirv":
        text = disassemble(code)
        assert "%placed DescriptorSet 1" in text and "%steps SpecId 7" in text and "PushConstant" in text
        assert re.findall(r"OpCapability (\w+)", text) == ["Shader"] and "OpLine" in text
    if target == "hlsl":
        assert "placed : register(u5, space1)" in code and "#line 10 " in code
    check_compiles(code, target)


BLOCKS = """
struct Table { StructuredBuffer<float> rows; }
struct Model {
    float gain; StructuredBuffer<float> weights; ParameterBlock<Table> table; RWStructuredBuffer<float> sums;
}
struct Camera { float zoom; }
ParameterBlock<Model> model;
[[vk::binding(0, 1)]] ParameterBlock<Table> placed : register(space6);
ParameterBlock<Camera> camera;
[shader("compute")] [numthreads(1, 1, 1)] void main(uniform float bias) {
    model.sums[0] = model.gain * model.weights[0] * model.table.rows[0] * placed.rows[0] * camera.zoom + bias;
}"""


@pytest.mark.parametrize(
    ("target", "slots"),
    [
        ("spirv", [(0, 0), (0, 1), (2, 0), (0, 2), (1, 0), (3, 0)]),
        ("hlsl", [(1, 0), (1, 0), (2, 0), (1, 0), (6, 0), (3, 0)]),
    ],
)
def test_each_parameter_block_has_its_own_set(emit, target, slots):
    code, reflection = emit(BLOCKS, target)
    bindings = {parameter["name"]: parameter["binding"] for parameter in reflection["parameters"]}
    names = ["model", "model.weights", "model.table.rows", "model.sums", "placed.rows", "camera"]
    assert [(bindings[name].get("space", 0), bindings[name]["index"]) for name in names] == slots
    check_compiles(code, target)


def test_a_constant_buffer_in_c_layout_takes_no_other_buffers_register():
    registers = re.findall(r"register\(.*\)", ombre.compile(BLOCKS).entry_point("main").emit("hlsl"))
    assert len(set(registers)) == len(registers) == 7


@pytest.mark.parametrize("target", ["spirv", "cuda"])
def test_a_backward_kernel_reflects_its_gradient_buffers(emit, target):
    code, reflection = emit(BINDINGS, target, "-mode", "backward", "-wrt", "first,gain")
    assert {each["name"] for each in reflection["parameters"] if each["name"].startswith("d_")} == {
        "d_first",
        "d_gain",
        "d_placed",
    }
    check_compiles(code, target)


@pytest.mark.parametrize("target", ["spirv", pytest.param("cuda", marks=pytest.mark.slow)])
@pytest.mark.parametrize("entry", ["forward", "backward"])
@pytest.mark.parametrize("path", PEERS, ids=lambda path: path.parent.name)
def test_a_workload_tuned_for_slangc_compiles(path, entry, target, emit):
    check_compiles(emit(path.read_text(), target, "-entry", entry, "-I", path.parent)[0], target)


def test_the_memory_budget_sizes_the_checkpoints(emit):
    source = """RWStructuredBuffer<float> data;
    [shader("compute")] [numthreads(1, 1, 1)] void main(uniform int trips) {
        float x = data[0];
        for (int i = 0; i < trips; i++) x += sin(x);
        data[1] = x;
    }"""
    for budget in (64, 2048):
        from_python = ombre.compile(source, memory_budget=budget).entry_point("main").emit("cuda", "backward")
        for code in (from_python, emit(source, "cuda", "-mode", "backward", "-memory-budget", str(budget))[0]):
            # The totals of a long sum are neither tapes nor checkpoints.
            lengths = re.findall(r"^ +\w+ (?!totals)\w+\[(\d+)\]", code, re.MULTILINE)
            assert budget // 2 < 4 * sum(map(int, lengths)) <= budget


@pytest.mark.parametrize("target", ["hlsl", "cuda"])
def test_names_are_kept_unless_the_target_owns_them(target):
    source = """[noinline] float lerp3(float threadIdx, float sample, float M_PI) {
        float roughness = threadIdx * sample, unsigned_ = roughness + M_PI, select = sin(unsigned_);
        return select * select + roughness;
    }
    float shade(float Vector, float input) { return lerp3(Vector, input, 2) + lerp3(input, Vector, Vector); }"""
    text = ombre.compile(source).shade.emit(target)
    assert re.search(r"float roughness = \w+ \* \w+;", text)
    check_compiles(text, target)


EVERY_KIND = """
static const float3 limits[2] = {float3(1.0 / 0.0, -1.0 / 0.0, 0.0 / 0.0), float3(1, 2, 3)};
static const half2 halves[2] = {half2(0.5, 1), half2(2, 3)};
static int calls;
groupshared float total;
RWStructuredBuffer<float> data;
[noinline] float count(float x) { return x + ++calls; }
[shader("compute")] [numthreads(48, 1, 1)] void main(uint i : SV_DispatchThreadID) {
    float x = count(data[i]) + limits[i % 2][i % 3] + halves[i % 2].x * half(data[0]);
    switch (i) { case 1: case 2: x += WaveActiveSum(x); break; default: x += WavePrefixSum(x) + WaveActiveMin(i); }
    InterlockedAdd(total, x);
    GroupMemoryBarrierWithGroupSync();
    data[i] = min(count(total), 1.0 / 0.0) + countbits(i) + fmod(x, 3) + pow(x, data[1]) + double(x) / 3.0L;
}"""


@pytest.mark.parametrize("target", ["spirv", "hlsl", "cuda"])
def test_tables_statics_waves_and_special_values(emit, target):
    check_compiles(emit(EVERY_KIND, target)[0], target)


PAIR = """
struct Camera { float4x4 view; float3 eye; };
ConstantBuffer<Camera> camera;
Texture2D<float4> albedo : register(t3);
TextureCube<float3> sky;
Texture2DArray<float> shadows;
RWTexture2D<uint> visits;
SamplerState smooth;
SamplerComparisonState nearer;
struct Varyings { float4 position : SV_Position; float2 uv : TEXCOORD0; nointerpolation uint layer : LAYER; };

[shader("vertex")] Varyings place(float3 position : POSITION, float2 uv : TEXCOORD0, uint instance : SV_InstanceID) {
    return {mul(camera.view, float4(position, 1)), uv, instance};
}

[shader("fragment")] float4 paint(Varyings given, out float depth : SV_Depth) : SV_Target {
    float4 color = albedo.Sample(smooth, given.uv) + albedo.SampleGrad(smooth, given.uv, ddx(given.uv), ddy(given.uv));
    if (color.a < 0.5) discard;
    uint width, height;
    albedo.GetDimensions(width, height);
    color += albedo.Load(int3(width / 2, height / 2, 0)) + albedo.SampleBias(smooth, given.uv, 1);
    color.rgb += sky.SampleLevel(smooth, camera.eye, 2) * shadows.SampleCmp(nearer, float3(given.uv, given.layer), 0.5);
    visits[uint2(given.position.xy)] = given.layer;
    depth = given.position.z;
    return color;
}"""


@pytest.mark.parametrize("target", ["spirv", "hlsl"])
def test_a_vertex_and_fragment_pair(emit, target):
    vertex, of_vertex = emit(PAIR, target, "-entry", "place")
    fragment, of_fragment = emit(PAIR, target, "-entry", "paint")
    check_compiles(vertex, target, "vert", "place")
    check_compiles(fragment, target, "frag", "paint")

    def locations(variables):
        return {each["semanticName"]: each["binding"]["index"] for each in variables if "binding" in each}

    passed = locations(of_vertex["entryPoints"][0]["outputs"])
    assert passed == locations(of_fragment["entryPoints"][0]["parameters"]) == {"TEXCOORD0": 0, "LAYER": 1}
    assert of_vertex["parameters"] == of_fragment["parameters"]


@pytest.mark.parametrize(
    ("target", "source", "message"),
    [
        ("hlsl", "\nint f(int x) { return int8_t(x) * int8_t(x); }", r":2:\d+: .*does not support 8-bit integers"),
        ("spirv", "\nfloat f(float x) { return ddx(x); }", r":2:\d+: .*only in a fragment shader"),
    ],
)
def test_what_a_target_lacks_is_named_at_its_line(target, source, message):
    with pytest.raises(ombre.CompileError, match=message):
        ombre.compile(source).f.emit(target)
