"""Wave operations over 32 lanes, of which every third is idle, against NumPy."""

import functools

import numpy as np
import pytest

import ombre

THREADS = 40
LANE = np.arange(THREADS) % 32
WAVE = np.arange(THREADS) // 32
IS_ACTIVE = np.arange(THREADS) % 3 != 0
X = np.random.default_rng(0).integers(1, 100, THREADS).astype(np.int32) | 1
EVEN = 0x55555555


def bits(lanes):
    return np.uint32(sum(1 << int(lane) for lane in lanes)).astype(np.int32)


def at(lane, x, lanes):
    return x[lanes == lane][0] if lane in lanes else None


# Each reference gets this lane's index, and the values and indices of its wave's active lanes. None means undefined.
CASES = {
    "WaveActiveSum(x)": lambda i, x, lanes: x.sum(),
    "WaveActiveProduct(x)": lambda i, x, lanes: x.prod(dtype=np.int32),
    "WaveActiveMin(x) - WaveActiveMax(x)": lambda i, x, lanes: x.min() - x.max(),
    "WaveActiveBitXor(x) + WaveActiveBitAnd(x)": lambda i, x, lanes: np.bitwise_xor.reduce(x) + 1,
    "WaveActiveSum(int2x2(0, 0, x, 1))[1][0]": lambda i, x, lanes: x.sum(),
    "WavePrefixSum(x)": lambda i, x, lanes: x[lanes < i].sum(),
    "WavePrefixMin(x)": lambda i, x, lanes: x[lanes < i].min(initial=2**31 - 1),
    "WavePrefixBitOr(x)": lambda i, x, lanes: np.bitwise_or.reduce(x[lanes < i]),
    "WavePrefixCountBits(x > 50)": lambda i, x, lanes: (x[lanes < i] > 50).sum(),
    "WaveActiveBallot(x > 50).x": lambda i, x, lanes: bits(lanes[x > 50]),
    "WaveActiveAnyTrue(x > 90)": lambda i, x, lanes: (x > 90).any(),
    "WaveActiveAllEqual(int2(x & 1, 4)) && !WaveActiveAllEqual(x)": lambda i, x, lanes: True,
    "WaveIsFirstLane()": lambda i, x, lanes: i == lanes[0],
    "WaveReadLaneFirst(x)": lambda i, x, lanes: x[0],
    "WaveReadLaneAt(int2x2(0, x, 0, 0), 2)[0][1]": lambda i, x, lanes: at(2, x, lanes),
    "WaveClusteredRotate(x, 3, 8)": lambda i, x, lanes: at(i // 8 * 8 + (i + 3) % 8, x, lanes),
    "QuadReadAcrossY(x)": lambda i, x, lanes: at(i ^ 2, x, lanes),
    "QuadAll(x > 20)": lambda i, x, lanes: (x[lanes // 4 == i // 4] > 20).all(),
    "WaveMatch(x & 6).x": lambda i, x, lanes: bits(lanes[x & 6 == at(i, x, lanes) & 6]),
    "WaveGetLaneGtMask().x": lambda i, x, lanes: bits(range(i + 1, 32)),
    f"WaveMaskSum({EVEN}u << (id & 1), x)": lambda i, x, lanes: x[lanes % 2 == i % 2].sum(),
    "WaveMaskMax(WaveGetActiveMask(), x)": lambda i, x, lanes: x.max(),
    f"WaveMultiPrefixInclusiveSum(x, uint4({EVEN}u << (id & 1), 0, 0, 0))": (
        lambda i, x, lanes: x[(lanes % 2 == i % 2) & (lanes <= i)].sum()
    ),
    "WaveGetNumWaves() * 10 + WaveGetWaveIndex() - id / 32": lambda i, x, lanes: 20,
}


@functools.cache
def results(device):
    lines = "".join(f"found[{row * THREADS} + id] = int({case});\n" for row, case in enumerate(CASES))
    source = f"""
        StructuredBuffer<int> values;
        RWStructuredBuffer<int> found;
        [numthreads({THREADS // 4}, 2, 2)] void main(uint id : SV_GroupIndex)
        {{
            int x = values[id];
            if (id % 3 == 0) return;
            {lines}
        }}"""
    found = np.zeros(len(CASES) * THREADS, dtype=np.int32)
    ombre.compile(source, device=device).entry_point("main").dispatch(groups=(1, 1, 1), values=X, found=found)
    return dict(zip(CASES, found.reshape(-1, THREADS), strict=True))


@pytest.mark.parametrize("device", ["interpreter", "cpu"])
@pytest.mark.parametrize("case", CASES)
def test_wave_operation(case, device):
    for thread in np.flatnonzero(IS_ACTIVE):
        peers = IS_ACTIVE & (WAVE[thread] == WAVE)
        expected = CASES[case](LANE[thread], X[peers], LANE[peers])
        assert expected is None or results(device)[case][thread] == expected, thread


@pytest.mark.parametrize("device", ["interpreter", "cpu"])
def test_the_gradient_of_a_prefix_product(device):
    kernel = ombre.compile(
        """
        StructuredBuffer<float> x;
        RWStructuredBuffer<float> y;
        [numthreads(4, 1, 1)] void main(uint id : SV_GroupIndex) { y[id] = WavePrefixProduct(x[id]); }""",
        device=device,
    ).entry_point("main")
    x, dx = np.float32([2, 0, 3, 5]), np.zeros(4, dtype=np.float32)
    kernel.dispatch_backward(groups=(1, 1, 1), x=(x, dx), y=(np.zeros_like(x), np.float32([1, 10, 100, 1000])))
    assert dx.tolist() == [10, 100 * 2 + 1000 * 2 * 3, 0, 0]


@pytest.mark.parametrize("device", ["interpreter", "cpu"])
def test_a_64_bit_atomic_on_a_byte_buffer_carries_between_words(device):
    totals = np.array([2**32 - 2, 7, 2**40], dtype=np.uint64)
    ombre.compile(
        """
        RWByteAddressBuffer totals;
        [numthreads(4, 1, 1)] void main(uint id : SV_GroupIndex)
        {
            totals.InterlockedAddI64(0, id);
            totals.InterlockedMaxU64(8 + 8 * (id & 1), uint64_t(id) << 33);
            totals.InterlockedOrU64(24, 1);
        }""",
        device=device,
        bounds="zero",
    ).entry_point("main").dispatch(groups=(1, 1, 1), totals=totals.view(np.uint8))
    assert totals.tolist() == [2**32 + 4, 2**34, 2**40]


def test_the_interpreter_names_both_lines_of_a_race():
    source = """groupshared float tile[4];
        RWStructuredBuffer<float> y;
        [numthreads(4, 1, 1)] void main(uint id : SV_GroupIndex)
        {
            tile[id] = id + 1;
            y[id] = tile[3 - id];
        }"""
    kernel = ombre.compile(source, device="interpreter").entry_point("main")
    with pytest.raises(RuntimeError, match=r":5:\d+: data race on 'tile'.* read at .*:6:\d+, with no barrier"):
        kernel.dispatch(groups=(1, 1, 1), y=np.zeros(4, dtype=np.float32))
