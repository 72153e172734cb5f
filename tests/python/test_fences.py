"""Memory barriers that do not wait for the group."""

import numpy as np
import pytest
from gpu_tools import compile_with_nvrtc, disassemble, gpu, validate_spirv  # noqa: F401

import ombre

# ruff: noqa: F811

# The group that finishes last adds up what all have left.
LAST_GROUP = """StructuredBuffer<float> values;
globallycoherent RWStructuredBuffer<float> partial;
RWStructuredBuffer<uint> finished;
RWStructuredBuffer<float> total;
void publish() { FENCE; }
[numthreads(1, 1, 1)] void main(uint group : SV_GroupID) {
    partial[group] = values[group] * values[group];
    publish();
    uint earlier;
    InterlockedAdd(finished[0], 1, earlier);
    if (earlier != 63) return;
    FENCE;
    for (int i = 0; i < 64; i++) total[0] += partial[i];
}"""


def load(device, fence="DeviceMemoryBarrier()"):
    return ombre.compile(LAST_GROUP, device, defines={"FENCE": fence}).entry_point("main")


def arguments():
    zeros = {"partial": np.zeros(64, np.float32), "finished": np.zeros(1, np.uint32), "total": np.zeros(1, np.float32)}
    return {"values": np.arange(64, dtype=np.float32), **zeros}


def check_total(kernel):
    kernel.dispatch(arrays := arguments(), groups=64)
    assert arrays["total"] == [63 * 64 * 127 / 6]


@pytest.mark.parametrize("fence", ["GroupMemoryBarrier()", "DeviceMemoryBarrier()", "AllMemoryBarrier()"])
@pytest.mark.parametrize("device", ["interpreter", "cpu"])
def test_the_last_group_sees_what_the_others_published(device, fence):
    check_total(load(device, fence))


def test_on_each_way_to_run_gpu_code(gpu):
    check_total(load(gpu))


def test_each_target_has_its_fence():
    kernel = load(None)
    validate_spirv(kernel.emit("spirv"))
    assert "OpMemoryBarrier" in (text := disassemble(kernel.emit("spirv"))) and "Coherent" in text
    assert "AllMemoryBarrier()" in (text := kernel.emit("hlsl")) and "globallycoherent RWStructuredBuffer" in text
    assert "__threadfence()" in (text := kernel.emit("cuda")) and compile_with_nvrtc(text) == ""


def test_without_the_fence_it_is_a_race():
    with pytest.raises(RuntimeError, match="data race on 'partial'"):
        check_total(load("interpreter", fence=""))


def test_a_fence_in_place_of_a_barrier_is_a_race():
    source = """groupshared float tile[2]; RWStructuredBuffer<float> y;
    [numthreads(2, 1, 1)] void main(uint i : SV_GroupIndex)
    { tile[i] = i + 1; GroupMemoryBarrier(); y[i] = tile[1 - i]; }"""
    with pytest.raises(RuntimeError, match="data race on 'tile'"):
        ombre.compile(source, "interpreter").entry_point("main").dispatch(groups=1, y=np.zeros(2, np.float32))


def test_a_fence_cannot_be_reversed():
    pairs = {name: (a, np.ones_like(a)) if a.dtype == np.float32 else a for name, a in arguments().items()}
    with pytest.raises(ombre.CompileError, match=r":(5|12):\d+: error: a memory barrier .* cannot be reversed"):
        load("interpreter").dispatch_backward(pairs, groups=64)
