"""The host compiler, the disk cache, threads, groups and scratch memory of the CPU device."""

import os
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ombre

DOUBLE = "float twice(float x) { return 2.0 * x; }"


def run_afresh():
    assert ombre.compile(DOUBLE, device="cpu").twice(np.float32([1, 2, 3])).tolist() == [2, 4, 6]


@pytest.fixture
def cache(tmp_path, monkeypatch):
    folder = tmp_path / "my kernels" / "cache"
    monkeypatch.setenv("OMBRE_CACHE_DIR", str(folder))
    return folder


def test_the_cache_is_private_and_spares_the_compiler(cache, builds):
    run_afresh()
    run_afresh()
    assert builds() == 1
    (entry,) = cache.iterdir()
    assert stat.S_IMODE(cache.stat().st_mode) == 0o700
    assert stat.S_IMODE(entry.stat().st_mode) == 0o600


def test_a_damaged_or_exposed_entry_is_rebuilt(cache, builds):
    run_afresh()
    (entry,) = cache.iterdir()
    whole = entry.read_bytes()
    for damage in (
        lambda: entry.write_bytes(whole[:-100]),
        lambda: entry.write_bytes(whole[:-1] + bytes([whole[-1] ^ 1])),
        lambda: entry.chmod(0o666),
    ):
        before = builds()
        damage()
        run_afresh()
        run_afresh()
        assert builds() == before + 1


def test_a_cache_that_cannot_be_written_is_no_error(cache):
    cache.parent.write_text("a file, where a folder should be")
    run_afresh()


def test_builders_may_race_and_leave_nothing_behind(cache, tmp_path, monkeypatch):
    scratch = tmp_path / "scratch space"
    scratch.mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: run_afresh(), range(3)))
    assert len(list(cache.iterdir())) == 1
    assert not list(scratch.iterdir())


def old_file(path, contents, age):
    path.write_bytes(contents)
    path.chmod(0o600)
    os.utime(path, (time.time() - age,) * 2)
    return path


def test_the_cache_evicts_only_its_own_files_and_the_least_used_first(cache, builds, monkeypatch):
    monkeypatch.setenv("OMBRE_CACHE_MIB", "1")
    run_afresh()
    (used,) = cache.iterdir()
    os.utime(used, (0, 0))
    entry = b"ombre cache 1\n".ljust(400_000)
    evicted = [old_file(cache / ("a" * 16), entry, 300), old_file(cache / "ombre-killed", entry[:20], 4000)]
    kept = [
        used,
        old_file(cache / ("b" * 16), entry, 200),
        old_file(cache / ("c" * 16), entry, 100),
        old_file(cache / "ombre-active", entry[:20], 5),
        old_file(cache / ("d" * 16), b"the user's own", 9000),
        old_file(cache / "ombre-readme", b"the user's own", 9000),
    ]
    run_afresh()
    assert ombre.compile("float thrice(float x) { return 3.0 * x; }", device="cpu").thrice(2) == 6
    assert all(path.exists() for path in kept) and not any(path.exists() for path in evicted)
    assert builds() == 2


@pytest.mark.slow
def test_another_compiler_gets_entries_of_its_own(cache, builds):
    run_afresh()
    with open(os.environ["OMBRE_CXX"], "a") as compiler:
        compiler.write("# upgraded\n")
    run_afresh()
    assert builds() == 2


@pytest.mark.slow
def test_a_cache_that_fills_up_in_a_write_is_no_error(cache):
    # This limit on the size of a file lets the source and the library through, but not the entry that holds both.
    script = f"""if True:
        import pathlib, resource, ombre
        assert ombre.compile({DOUBLE!r}, device="cpu").twice(2) == 4
        (entry,) = pathlib.Path({str(cache)!r}).iterdir()
        size = entry.stat().st_size
        entry.unlink()
        resource.setrlimit(resource.RLIMIT_FSIZE, (size - 1, size - 1))
        assert ombre.compile({DOUBLE!r}, device="cpu").twice(3) == 6
        """
    subprocess.run([sys.executable, "-c", script], check=True)
    assert not list(cache.iterdir())


@pytest.mark.slow
def test_a_kernel_is_built_where_there_is_no_temporary_folder(cache, tmp_path, monkeypatch):
    cache.mkdir(parents=True)
    monkeypatch.setenv("TMPDIR", str(tmp_path / "missing"))
    run_afresh()
    assert len(list(cache.iterdir())) == 1


def test_a_missing_compiler_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.delenv("OMBRE_CXX", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(RuntimeError, match="apt install clang"):
        run_afresh()


def test_a_failing_compiler_is_quoted(cache, tmp_path, monkeypatch):
    compiler = tmp_path / "broken"
    compiler.write_text("#!/bin/sh\necho out of order >&2\nexit 1\n")
    compiler.chmod(0o700)
    monkeypatch.setenv("OMBRE_CXX", str(compiler))
    with pytest.raises(RuntimeError, match="out of order"):
        run_afresh()


@pytest.mark.parametrize("value", ["0", "-1", "many", "2.5"])
def test_a_wrong_thread_count_is_named(monkeypatch, value):
    monkeypatch.setenv("OMBRE_THREADS", value)
    with pytest.raises(RuntimeError, match="OMBRE_THREADS"):
        run_afresh()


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
