"""The disk cache of kernels, and the host compiler that fills it."""

import os
import signal
import stat
import subprocess
import sys
import textwrap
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
        lambda: entry.symlink_to(entry.rename(cache.parent / "elsewhere")),
    ):
        before = builds()
        damage()
        run_afresh()
        run_afresh()
        assert builds() == before + 1


def test_a_cache_that_cannot_be_written_is_no_error(cache):
    cache.parent.write_text("a file, where a folder should be")
    run_afresh()


def test_threads_may_race_and_leave_nothing_behind(cache, tmp_path, monkeypatch):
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


def start(script):
    """A process that runs `script`, in which `twice()` loads the function afresh."""
    head = f"import os, pathlib, resource, signal, ombre\ntwice = lambda: ombre.compile({DOUBLE!r}, 'cpu').twice\n"
    return subprocess.Popen([sys.executable, "-c", head + textwrap.dedent(script)])


@pytest.mark.slow
def test_processes_may_race_and_leave_nothing_behind(cache, tmp_path, monkeypatch):
    scratch = tmp_path / "scratch space"
    scratch.mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    processes = [start("for _ in range(10): assert twice()(2) == 4") for _ in range(4)]
    assert [process.wait() for process in processes] == [0] * 4
    assert len(list(cache.iterdir())) == 1
    assert not list(scratch.iterdir())


@pytest.mark.slow
@pytest.mark.parametrize("is_fatal", [False, True])
def test_a_write_that_fails_or_is_killed_halfway_leaves_no_entry(cache, is_fatal):
    run_afresh()
    (entry,) = cache.iterdir()
    limit = entry.stat().st_size - 1  # lets the source and the library through, but not the entry that holds both
    entry.unlink()
    writer = start(f"""
        signal.signal(signal.SIGXFSZ, signal.{"SIG_DFL" if is_fatal else "SIG_IGN"})
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))
        assert twice()([1, 2, 3]).tolist() == [2, 4, 6]
        """)
    assert writer.wait() == (-signal.SIGXFSZ if is_fatal else 0)
    assert [path.name[:6] for path in cache.iterdir()] == ["ombre-"] * is_fatal
    run_afresh()
    assert entry.exists()


@pytest.mark.slow
def test_a_read_only_cache_is_read_and_is_no_error():
    # Root may write anywhere, so it becomes nobody, once it has imported all that it needs.
    reader = start("""
        import tempfile
        ombre.compile("int one() { return 1; }", "interpreter").one()
        if os.geteuid() == 0:
            os.setuid(65534)
        with tempfile.TemporaryDirectory(dir="/tmp") as home:
            cache = pathlib.Path(home, "cache")
            os.environ.update(OMBRE_CACHE_DIR=str(cache), TMPDIR=home)
            os.chdir(home)
            assert twice()(2) == 4
            (entry,) = cache.iterdir()
            os.utime(entry, (0, 0))
            entry.chmod(0o400), cache.chmod(0o500)
            assert twice()(3) == 6 and entry.stat().st_mtime > 0, "the entry was not used"
            assert ombre.compile("int two() { return 2; }", "cpu").two() == 2
            assert list(cache.iterdir()) == [entry]
        """)
    assert reader.wait() == 0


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
