"""Gradients through wave operations on Vulkan, at each wave size that lavapipe has, against central differences."""

import os
import subprocess
import sys

import numpy as np
import pytest
from gpu_tools import vulkan_problem

import ombre

THREADS = 64
SOURCE = """
StructuredBuffer<float> input;
RWStructuredBuffer<float> output;
[numthreads(32, 1, 1)] void main(uint id : SV_DispatchThreadID) {
    float x = input[id];
    float y = WaveActiveSum(x * x) * x + sin(WavePrefixSum(x)) + WaveActiveMax(x) * WaveActiveMin(x);
    y += WaveReadLaneAt(x * y, WaveGetLaneIndex() ^ 1) * WaveReadLaneAt(x, 2);
    if (id % 4 != 0) y *= WaveReadLaneFirst(x) + WaveActiveSum(x);
    output[id] = y;
}
[Differentiable] float scale(float x, float shared) { return x > 0.5 ? x * shared * shared : x; }
uint lanes() { return WaveGetLaneCount(); }"""


def reference(values, size):
    x = values.reshape(-1, size)
    lane = np.arange(size)
    y = (x * x).sum(1, keepdims=True) * x + np.sin(x.cumsum(1) - x) + (x.max(1) * x.min(1))[:, None]
    y += (x * y)[:, lane ^ 1] * x[:, 2:3]
    is_active = lane % 4 != 0
    y[:, is_active] *= x[:, 1:2] + x[:, is_active].sum(1, keepdims=True)
    return y.ravel()


def check(size):
    module = ombre.compile(SOURCE, "vulkan")
    if (found := int(module.lanes())) != size:
        print(f"this device's waves have {found} lanes")
        return
    rng = np.random.default_rng(size)
    x, cotangent = rng.uniform(0.2, 1, (2, THREADS)).astype(np.float32)
    y, dx = np.zeros_like(x), np.zeros_like(x)
    module.entry_point("main").dispatch(groups=2, input=x, output=y)
    np.testing.assert_allclose(y, reference(x.astype(float), size), rtol=1e-4)

    module.entry_point("main").dispatch_backward(groups=2, input=(x, dx), output=(y, cotangent.copy()))
    expected = [
        (reference(x + step, size) - reference(x - step, size)) @ cotangent / 2e-6 for step in 1e-6 * np.eye(64)
    ]
    np.testing.assert_allclose(dx, expected, rtol=1e-3)

    # Each wave sums the gradient of a shared argument, and the last wave is not full.
    _, d_shared = ombre.vjp(module.scale, x[:61], np.float32(3))[1](cotangent[:61])
    np.testing.assert_allclose(d_shared, 6 * (x * cotangent * (x > 0.5))[:61].sum(), rtol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("size", [4, 8, 16])
def test_wave_gradients(size):
    """Lavapipe takes its wave size from the environment, once in a process."""
    if vulkan_problem():
        pytest.skip(vulkan_problem())
    environment = {**os.environ, "LP_NATIVE_VECTOR_WIDTH": str(32 * size), "MESA_SHADER_CACHE_DISABLE": "true"}
    done = subprocess.run(
        [sys.executable, __file__, str(size)], env=environment, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0 and "Validation" not in done.stdout + done.stderr, done.stdout + done.stderr
    if done.stdout:
        pytest.skip(done.stdout)


if __name__ == "__main__":
    check(int(sys.argv[1]))
