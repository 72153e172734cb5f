"""Threads, groups and scratch memory of the CPU device."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ombre


@pytest.mark.parametrize("value", ["0", "-1", "many", "2.5"])
def test_a_wrong_thread_count_is_named(monkeypatch, value):
    monkeypatch.setenv("OMBRE_THREADS", value)
    with pytest.raises(RuntimeError, match="OMBRE_THREADS"):
        ombre.compile("float twice(float x) { return 2.0 * x; }", device="cpu").twice([1, 2, 3])


DECAY = """[Differentiable]
float decay(float x, float rate, int steps, int slot, StructuredBuffer<float> table)
{
    for (int i = 0; i < steps; i++)
        x = sin(x) * rate + table[slot];
    return x;
}
"""


def gradients(decay, count=20_001, steps=None):
    rng = np.random.default_rng(0)
    steps = rng.integers(0, 20, count, np.int32) if steps is None else np.full(count, steps, np.int32)
    x, table = rng.random(count, np.float32), rng.random(50, np.float32)
    _, pullback = ombre.vjp(decay, x, np.float32(0.9), steps, rng.integers(0, 50, count, np.int32), table)
    return np.concatenate([np.ravel(part) for part in pullback(np.ones_like(x)) if part is not None])


@pytest.fixture(scope="module")
def decay():
    return ombre.compile(DECAY, device="cpu").decay


def test_any_number_of_threads_and_callers_agree(decay, monkeypatch):
    monkeypatch.setenv("OMBRE_THREADS", "1")
    expected = gradients(decay)
    monkeypatch.setenv("OMBRE_THREADS", "5")
    with ThreadPoolExecutor(4) as pool:
        for got in pool.map(lambda _: gradients(decay), range(8)):
            np.testing.assert_allclose(got, expected, rtol=1e-5)


def test_deterministic_sums_are_identical_for_any_number_of_threads(monkeypatch):
    decay = ombre.compile(DECAY, device="cpu", deterministic=True).decay
    outcomes = set()
    for threads in (1, 2, 3, 7, 2):
        monkeypatch.setenv("OMBRE_THREADS", str(threads))
        outcomes.add(gradients(decay).tobytes())
    assert len(outcomes) == 1


@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_work_after_a_fork(decay, monkeypatch):
    monkeypatch.setenv("OMBRE_THREADS", "3")
    expected = gradients(decay)
    child = os.fork()
    if child == 0:
        status = 1
        try:
            status = int(not np.allclose(gradients(decay), expected, rtol=1e-5))
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0


def test_a_tape_past_its_limit_names_the_loop_and_does_no_harm(decay, monkeypatch):
    expected = gradients(decay, count=40, steps=3000)
    monkeypatch.setenv("OMBRE_TAPE_MIB", "1")
    with pytest.raises(RuntimeError, match=r":[45]:\d+: .*OMBRE_TAPE_MIB"):
        gradients(decay, count=4, steps=500_000)
    np.testing.assert_allclose(gradients(decay, count=40, steps=3000), expected, rtol=1e-5)


GROUPS = """
RWStructuredBuffer<int> data;
RWStructuredBuffer<int> totals;
groupshared int shared[100];

[numthreads(100, 1, 1)]
void scan(uint3 id : SV_DispatchThreadID, uint thread : SV_GroupIndex)
{
    shared[thread] = data[id.x];
    for (uint reach = 1; reach < 100; reach *= 2)
    {
        GroupMemoryBarrierWithGroupSync();
        int before = thread >= reach ? shared[thread - reach] : 0;
        GroupMemoryBarrierWithGroupSync();
        shared[thread] += before;
    }
    InterlockedAdd(totals[thread % 2], data[id.x]);
    data[id.x] = shared[thread];
}

[numthreads(40, 1, 1)]
void waves(uint3 id : SV_DispatchThreadID)
{
    int x = data[id.x];
    if (x % 2 == 1)
        data[id.x] = WavePrefixSum(x) + 1000 * WaveActiveMax(x) + 100000 * WaveActiveSum(x);
}
"""


def test_a_group_meets_at_barriers():
    kernel = ombre.compile(GROUPS, device="cpu").entry_point("scan")
    values = np.random.default_rng(0).integers(0, 50, (30, 100), np.int32)
    data, totals = values.flatten(), np.zeros(2, np.int32)
    kernel.dispatch(groups=(30, 1, 1), data=data, totals=totals)
    np.testing.assert_array_equal(data, values.cumsum(axis=1).ravel())
    np.testing.assert_array_equal(totals, values.reshape(-1, 2).sum(axis=0))
    with pytest.raises(IndexError, match="index 3000"):
        kernel.dispatch(groups=(31, 1, 1), data=data, totals=totals)


def test_a_wave_is_32_threads_of_one_group():
    data = np.random.default_rng(0).integers(0, 30, 80, np.int32)
    expected = data.copy()
    for wave in np.split(expected, [32, 40, 72]):
        odd = wave[wave % 2 == 1]
        wave[wave % 2 == 1] = odd.cumsum() - odd + 1000 * odd.max() + 100000 * odd.sum()
    kernel = ombre.compile(GROUPS, device="cpu").entry_point("waves")
    kernel.dispatch(groups=(2, 1, 1), data=data, totals=np.zeros(2, np.int32))
    np.testing.assert_array_equal(data, expected)


def test_printing_is_in_order_of_invocation(capfd):
    source = """
    [numthreads(3, 1, 1)]
    void speak(uint3 id : SV_DispatchThreadID)
    {
        printf("%d:", id.x);
        if (id.x % 2 == 1)
            printf("%.1f$#\\"", id.x * 0.5);
    }
    """
    ombre.compile(source, device="cpu").entry_point("speak").dispatch(groups=(2, 1, 1))
    assert capfd.readouterr().out == '0:1:0.5$#"2:3:1.5$#"4:5:2.5$#"'
