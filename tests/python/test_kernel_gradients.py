"""Whole kernels, differentiated by the host. Each is compared with central differences of itself in doubles."""

import numpy as np
import pytest

import ombre

HEADER = """
StructuredBuffer<real> input;
RWStructuredBuffer<real> output;
groupshared real tile[16];
groupshared real wide[4][10];
#define SYNC GroupMemoryBarrierWithGroupSync()

[numthreads(8, 2, 1)]
void computeMain(uint t : SV_GroupIndex, uint3 group : SV_GroupID)
{
    uint id = group.x * 16 + t;
"""

KERNELS = {
    "a tile keeps part of what an earlier trip staged": """
        tile[t] = 0.5;
        real sum = 0;
        for (uint round = 0; round < 3 + group.x; round++)
        {
            SYNC;
            if (t < 16 - 5 * round) tile[t] = sin(input[(id + round) % 32] + tile[t]);
            SYNC;
            for (uint i = 0; i <= t; i++) sum = sum * tile[i] + tile[15 - i];
        }
        output[id] = sum;""",
    "a tile larger than the group is reused by two phases": """
        for (uint i = t; i < 40; i += 16) wide[i / 10][i % 10] = input[(group.x + i) % 32];
        SYNC;
        real product = 1;
        for (uint i = t; i < 40; i += 3) product = cos(product * wide[i / 10][i % 10]);
        SYNC;
        wide[t % 4][t / 4] = product;
        SYNC;
        for (uint i = 0; i < 4 + t; i++) product += product * 0.1 * wide[i % 4][i % 7];
        output[id] *= product;""",
    "a list is staged in batches, the last one short": """
        real sum = 0;
        int end = 21 + int(group.x) * 6;
        for (int first = 0; first < end; first += 16)
        {
            int count = min(16, end - first);
            SYNC;
            if (int(t) < count) tile[t] = input[first + t] * 0.9;
            SYNC;
            for (int i = 0; i < count; i++) sum = sin(sum * tile[i]) + tile[i] * 0.1 * t;
        }
        output[id] = sum;""",
    "threads disagree on how much was staged": """
        real sum = 0;
        tile[t] = 0.5;
        for (int first = 0; first < 2 + int(group.x); first++)
        {
            int count = 16 - first * int(t);
            SYNC;
            if (int(t) < count) tile[t] = input[first + t];
            SYNC;
            for (int i = 0; i < count; i++) sum = sin(sum * tile[i]) + tile[i];
        }
        output[id] = sum;""",
    "every thread stores the same value": """
        tile[0] = input[group.x] * input[5];
        SYNC;
        output[id] = tile[0] * input[id];
        SYNC;
        if (group.x == 0) output[32] = tile[0];""",
    "threads add to shared memory": """
        tile[t] = 0;
        SYNC;
        InterlockedAdd(tile[t % 3], input[id] * input[id]);
        SYNC;
        output[id] = tile[t % 4] * tile[(t + 1) % 3];""",
    "a loop overwrites what it reads": """
        for (uint i = 0; i < t % 5; i++) output[id] = sin(output[id]) * input[i] + output[id];""",
    "wave operations in a loop that lanes leave at different trips": """
        real x = input[id];
        for (uint i = 0; i < t % 4; i++) x = sin(x + 0.1 * WaveActiveSum(x)) + 0.1 * WavePrefixSum(x * x);
        output[id] = x;""",
    "extrema, broadcasts and shuffles": """
        real x = input[id];
        real y = WaveActiveMax(x) * WaveActiveMin(x * x) + WaveReadLaneAt(x, 1) * x;
        y += WaveReadLaneAt(x * y, WaveGetLaneIndex() / 2);
        if (t % 3 == 1) y *= WaveReadLaneFirst(x);
        output[id] = y;""",
}


def load(body, real, device):
    return ombre.compile(f"{HEADER}{body}\n}}", device=device, defines={"real": real}).entry_point("computeMain")


@pytest.mark.parametrize("device", ["interpreter", pytest.param("cpu", marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", KERNELS)
def test_gradients_match_central_differences(name, device):
    rng = np.random.default_rng(1)
    values = {"input": rng.uniform(0.2, 1, 32), "output": rng.uniform(0.2, 1, 33)}
    cotangent = rng.uniform(-1, 1, 33)
    exact = load(KERNELS[name], "double", "interpreter")

    def loss(buffer, index, step):
        arrays = {key: array.copy() for key, array in values.items()}
        arrays[buffer][index] += step
        exact.dispatch(groups=(2, 1, 1), **arrays)
        return arrays["output"] @ cotangent

    shadows = {"input": np.zeros(32, np.float32), "output": cotangent.astype(np.float32)}
    pairs = {key: (array.astype(np.float32), shadows[key]) for key, array in values.items()}
    load(KERNELS[name], "float", device).dispatch_backward(groups=(2, 1, 1), **pairs)
    for buffer, shadow in shadows.items():
        expected = [(loss(buffer, i, 1e-6) - loss(buffer, i, -1e-6)) / 2e-6 for i in range(len(shadow))]
        np.testing.assert_allclose(shadow, expected, rtol=2e-3, atol=2e-4)


@pytest.mark.parametrize(
    "body",
    [
        "InterlockedMax(output[0], input[id]);",
        "real old; InterlockedAdd(output[32], input[id], old); output[id] = old;",
    ],
)
def test_atomics_that_depend_on_the_order_of_threads_are_refused(body):
    pairs = {name: (np.ones(33, np.float32), np.ones(33, np.float32)) for name in ("input", "output")}
    with pytest.raises(ombre.CompileError, match="order of threads"):
        load(body, "float", "interpreter").dispatch_backward(groups=(2, 1, 1), **pairs)


def test_a_custom_derivative_of_a_constant_is_not_taken_for_a_lost_gradient():
    source = """
    StructuredBuffer<float> input;
    RWStructuredBuffer<float> output;

    [ForwardDerivative(gainForward)]
    float gain(float x) { return 6 * x; }
    DifferentialPair<float> gainForward(DifferentialPair<float> x) { return diffPair(gain(x.p), x.d); }

    [BackwardDerivative(biasBackward)]
    float bias(float x) { return x; }
    void biasBackward(inout DifferentialPair<float> x, float d) { x = diffPair(x.p, d); }

    [Differentiable]
    [numthreads(1, 1, 1)]
    void computeMain() { output[0] = (gain(0.5) + bias(1.0)) * input[0]; }"""
    pairs = {name: (np.ones(1, np.float32), np.ones(1, np.float32)) for name in ("input", "output")}
    ombre.compile(source, device="interpreter").entry_point("computeMain").dispatch_backward(groups=(1, 1, 1), **pairs)
    assert pairs["input"][1] == [1 + 4]
