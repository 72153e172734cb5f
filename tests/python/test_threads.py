"""Several Python threads share modules, the thread pool and the pool of results. `make sanitize` watches for races."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ombre

SOURCE = """
[Differentiable] float power(float x, float scale, int count)
{
    float y = scale;
    for (int i = 0; i < count; i++)
        y *= x;
    return y;
}

RWStructuredBuffer<int> data;
groupshared int staged[64];

[numthreads(64, 1, 1)]
void mirror(uint3 id : SV_DispatchThreadID, uint thread : SV_GroupIndex)
{
    staged[thread] = data[id.x];
    GroupMemoryBarrierWithGroupSync();
    data[id.x] = staged[63 - thread];
}
"""


@pytest.mark.slow
@pytest.mark.parametrize("device, size", [("cpu", 1 << 19), ("interpreter", 1 << 9)])
def test_threads_make_first_calls_gradients_and_dispatches_at_once(device, size, monkeypatch):
    monkeypatch.setenv("OMBRE_THREADS", "3")
    shared = ombre.compile(SOURCE, device=device)

    def work(number):
        module = shared if number % 3 else ombre.compile(SOURCE, device=device)
        x = np.full(size, 2, np.float32)
        value, pullback = ombre.vjp(module.power, x, np.float32(number), 3)
        by_x, by_scale, _ = pullback(np.ones_like(x))
        data = np.arange(size // 8, dtype=np.int32)
        module.entry_point("mirror").dispatch(groups=(data.size // 64, 1, 1), data=data)
        np.testing.assert_array_equal(value, 8 * number)
        np.testing.assert_array_equal(by_x, 12 * number)
        assert by_scale == 8 * size
        np.testing.assert_array_equal(data, np.arange(data.size) ^ 63)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(12)))
