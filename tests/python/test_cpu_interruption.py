"""Signals reach Python while a CPU kernel runs, and an exception from a handler stops the kernel."""

import os
import signal
import threading
from contextlib import contextmanager

import numpy as np
import pytest

import ombre

SOURCE = """
// Ends at once for zero, and never for anything else.
uint spin(uint x)
{
    uint steps = 0;
    while (x != 0)
    {
        x = x * 5;
        steps += x & 3;
    }
    return steps;
}

uint nest(uint x, int n)
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++)
                for (int l = 0; l < n; l++)
                    x = (x ^ (x >> 7)) * 5 + 1;
    return x;
}

RWStructuredBuffer<uint> data;
groupshared uint staged[64];

[numthreads(64, 1, 1)]
void meet(uint3 id : SV_DispatchThreadID)
{
    staged[id.x] = spin(data[id.x]);
    GroupMemoryBarrierWithGroupSync();
    data[id.x] = staged[63 - id.x] + id.x;
}

[numthreads(64, 1, 1)]
void brief(uint3 id : SV_DispatchThreadID)
{
    if (id.x + id.y + id.z == 0)
        data[0] = 7;
}
"""


@pytest.fixture(scope="module")
def module():
    return ombre.compile(SOURCE, device="cpu")


@contextmanager
def ctrl_c_soon(handler=signal.default_int_handler):
    previous = signal.signal(signal.SIGINT, handler)
    timer = threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    try:
        yield
    finally:
        timer.join()
        signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize("endless", [0, 99_999])
def test_one_endless_invocation_among_many(module, monkeypatch, endless):
    monkeypatch.setenv("OMBRE_THREADS", "3")
    x = np.zeros(100_000, np.uint32)
    assert not module.spin(x).any()
    x[endless] = 1
    with ctrl_c_soon(), pytest.raises(KeyboardInterrupt):
        module.spin(x)
    assert module.spin(np.zeros(3, np.uint32)).tolist() == [0, 0, 0]


def test_the_interpreter_stops_too():
    spin = ombre.compile(SOURCE, device="interpreter").spin
    assert spin(np.uint32(0)) == 0
    with ctrl_c_soon(), pytest.raises(KeyboardInterrupt):
        spin(np.uint32(1))


def test_nested_loops_that_are_each_short(module):
    assert module.nest(np.uint32(1), 1) == 6
    with ctrl_c_soon(), pytest.raises(KeyboardInterrupt):
        module.nest(np.uint32(1), 1000)
    assert module.nest(np.uint32(1), 1) == 6


def test_a_group_that_waits_at_a_barrier(module):
    kernel = module.entry_point("meet")
    kernel.dispatch(groups=(1, 1, 1), data=np.zeros(64, np.uint32))
    with ctrl_c_soon(), pytest.raises(KeyboardInterrupt):
        kernel.dispatch(groups=(1, 1, 1), data=np.uint32(np.arange(64) == 50))
    data = np.zeros(64, np.uint32)
    kernel.dispatch(groups=(1, 1, 1), data=data)
    assert data.tolist() == list(range(64))


def test_very_many_brief_invocations(module):
    kernel, data = module.entry_point("brief"), np.zeros(1, np.uint32)
    kernel.dispatch(groups=(1, 1, 1), data=data)
    assert data[0] == 7
    with ctrl_c_soon(), pytest.raises(KeyboardInterrupt):
        kernel.dispatch(groups=(60_000, 60_000, 60_000), data=data)


def test_a_handler_that_does_not_raise_lets_the_kernel_go_on(module):
    module.spin(np.uint32(0))
    seen = []

    def stop_the_second_time(*_):
        seen.append(int(module.spin(np.uint32(0))))
        if len(seen) == 2:
            raise TimeoutError
        threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()

    with ctrl_c_soon(stop_the_second_time), pytest.raises(TimeoutError):
        module.spin(np.uint32(1))
    assert seen == [0, 0]
