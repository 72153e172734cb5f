"""The Vulkan and CUDA devices. With no GPU they run on lavapipe, and on the host behind an emulated driver."""

import contextlib
import ctypes
import gc
import os
import re
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pytest
from gpu_tools import CUDA, emulated_cuda, find_nvrtc, gpu, has_cuda_gpu  # noqa: F401
from numpy.testing import assert_allclose, assert_array_equal

import ombre

# ruff: noqa: F811

not_hlsl = pytest.mark.parametrize("gpu", ["vulkan", CUDA], indirect=True)
only_vulkan = pytest.mark.parametrize("gpu", ["vulkan"], indirect=True)
only_cuda = pytest.mark.parametrize("gpu", [CUDA], indirect=True)
emulated = pytest.mark.skipif(has_cuda_gpu(), reason="this test watches the emulated driver")


def in_new_process(script, **environment):
    done = subprocess.run(
        [sys.executable, "-c", script], env={**os.environ, **environment}, capture_output=True, text=True, timeout=120
    )
    # On a busy machine, any compile may take long enough to be announced.
    return done.stdout + re.sub(r"(?m)^ombre: compiling .*\n", "", done.stderr)


@pytest.mark.parametrize("order", ["row", "column"])
def test_buffers_are_in_c_layout(gpu, order):
    source = """
    struct Item { float3 position; bool flag; float2x3 frame; int pair[2]; float4 color; };
    StructuredBuffer<Item> items;
    RWStructuredBuffer<Item> copies;
    uniform float3 shift;
    [numthreads(3, 1, 1)] void main(uint i : SV_DispatchThreadID) {
        Item item = items[i];
        item.position += shift + item.frame[i % 2];
        item.flag = !item.flag;
        item.frame[1][i] = item.pair[1] + item.color[i];
        copies[2 - i] = item;
    }"""
    results = []
    for device in (gpu, "interpreter"):
        kernel = ombre.compile(source, device, matrix_layout=order).entry_point("main")
        items = np.arange(48, dtype=np.float32).reshape(3, 16)
        items[:, 3].view(np.uint32)[:] = [0, 1, 0]
        items[:, 10:12].view(np.int32)[:] = [[1, 2], [3, 4], [5, 6]]
        copies = np.zeros(items.nbytes, np.uint8)
        kernel.dispatch(groups=1, items=items.view(np.uint8).ravel(), copies=copies, shift=[1, 2, 3])
        results.append(copies.view(np.uint32))
    assert results[0].any()
    assert_array_equal(*results)


GATHER = """float fetch(StructuredBuffer<float> table, int at, int lane) {
    float local[3] = {1, 2, 3};
    local[lane] += 10;
    return table[at] + local[0];
}"""


def test_an_index_out_of_range_names_its_line(gpu):
    fetch = ombre.compile(GATHER, gpu).fetch
    table = np.float32([5, 6])
    assert_array_equal(fetch(table, [0, 1], [0, 1]), [16, 7])
    with pytest.raises(IndexError, match=r":4:\d+: index 2 .* is 2"):
        fetch(table, [0, 2], [0, 1])
    with pytest.raises(IndexError, match=r":3:\d+: index -1 .* is 3"):
        fetch(table, [0, 1], [0, -1])


def test_an_index_out_of_range_may_read_zero(gpu):
    fetch = ombre.compile(GATHER, gpu, bounds="zero").fetch
    assert_array_equal(fetch(np.float32([5, 6]), [2, -1, 1], [3, -1, 0]), [1, 1, 17])
    assert_array_equal(fetch(np.float32([]), [0, 1], [0, 1]), [11, 1])


SCATTER = """[Differentiable] T weigh(T x, T scale, StructuredBuffer<T> table, int at) {
    return at % 7 == 3 ? x : x * scale * table[at / 50];
}"""


def check_sums(device, type, dtype, tolerance):
    """Some waves add to one place with all their lanes, some with a few, and some to two places."""
    at = np.concatenate([np.arange(150), np.zeros(70)]).astype(np.int32)
    x, table = np.linspace(0.5, 1, len(at)).astype(dtype), dtype([1, 2, 3])
    _, pullback = ombre.vjp(ombre.compile(SCATTER, device, defines={"T": type}).weigh, x, dtype(0.5), table, at)
    _, d_scale, d_table, _ = pullback(np.ones_like(x))
    counted = x.astype(np.float64) * (at % 7 != 3)
    assert_allclose(d_scale, (counted * table[at // 50]).sum(), rtol=tolerance)
    assert_allclose(d_table, np.bincount(at // 50, counted * 0.5), rtol=tolerance)


def test_gradients_are_summed_across_waves(gpu):
    check_sums(gpu, "float", np.float32, 1e-5)


@not_hlsl
@pytest.mark.parametrize(("type", "dtype", "tolerance"), [("half", np.float16, 2e-2), ("double", np.float64, 1e-12)])
def test_gradients_of_other_widths_are_summed(gpu, type, dtype, tolerance):
    check_sums(gpu, type, dtype, tolerance)


def test_wave_operations(gpu):
    source = """RWStructuredBuffer<int4> seen;
    [numthreads(64, 1, 1)] void main(uint i : SV_DispatchThreadID) {
        int size = WaveGetLaneCount();
        if (i % 3 != 1) seen[i] = int4(size, WaveActiveSum(int(i)), WavePrefixSum(int(i)), WaveActiveMax(int(i)));
    }"""
    seen = np.zeros((64, 4), np.int32)
    ombre.compile(source, gpu).entry_point("main").dispatch(groups=1, seen=seen)
    size = seen[0, 0]
    for i in (i for i in range(64) if i % 3 != 1):
        wave = [j for j in range(64) if j % 3 != 1 and j // size == i // size]
        assert list(seen[i]) == [size, sum(wave), sum(j for j in wave if j < i), max(wave)]


def test_printf_reaches_the_host(gpu, capfd):
    source = """[numthreads(2, 1, 1)] void main(uint i : SV_DispatchThreadID) {
        if (i == 1) printf("%d \\"and\\" %.2f\\n", -int(i), 0.25);
    }"""
    ombre.compile(source, gpu).entry_point("main").dispatch(groups=1)
    assert capfd.readouterr().out == '-1 "and" 0.25\n'


def test_a_grid_may_pass_the_limit_of_one_dispatch(gpu):
    source = """RWStructuredBuffer<uint> seen;
    [numthreads(1, 2, 1)] void main(uint3 thread : SV_DispatchThreadID, uint3 group : SV_GroupID) {
        seen[thread.y] = group.y;
    }"""
    seen = np.zeros(140_000, np.uint32)
    ombre.compile(source, gpu).entry_point("main").dispatch(groups=(1, 70_000, 1), seen=seen)
    assert_array_equal(seen, np.arange(140_000) // 2)


@only_vulkan
def test_a_mapped_call_may_pass_the_limit_of_one_dispatch(gpu):
    x = np.arange(65_536 * 128 + 5, dtype=np.int32)
    assert np.array_equal(ombre.compile("int twice(int x) { return 2 * x; }", gpu).twice(x), 2 * x)


@only_vulkan
def test_a_call_may_have_more_arrays_than_a_stage_has_bindings(gpu):
    names = [f"x{number}" for number in range(70)]
    source = f"int total({', '.join('int ' + name for name in names)}) {{ return {' + '.join(names)}; }}"
    assert_array_equal(ombre.compile(source, gpu).total(*np.arange(140).reshape(70, 2)), [4830, 4900])


def test_too_much_shared_memory_is_named(gpu):
    source = """groupshared float tile[100000]; RWStructuredBuffer<float> data;
    [numthreads(8, 1, 1)] void main(uint i : SV_GroupIndex) {
        tile[i] = data[i]; GroupMemoryBarrierWithGroupSync(); data[i] = tile[7 - i];
    }"""
    with pytest.raises(RuntimeError, match="needs 400000 bytes of groupshared memory"):
        ombre.compile(source, gpu).entry_point("main").dispatch(groups=1, data=np.zeros(8, np.float32))


@only_cuda
def test_a_group_that_is_too_deep_is_named(gpu):
    with pytest.raises(RuntimeError, match="needs 128 threads on the z axis"):
        ombre.compile("[numthreads(1, 1, 128)] void main() {}", gpu).entry_point("main")


@not_hlsl
def test_a_deterministic_sum_across_threads_is_refused(gpu):
    scale = ombre.compile("[Differentiable] float f(float x, float by) { return x * by; }", gpu, deterministic=True).f
    assert_array_equal(ombre.vjp(scale, [1, 2], 3, wrt=(0,))[1](1.0)[0], [3, 3])
    with pytest.raises(RuntimeError, match="cannot promise deterministic=True"):
        ombre.vjp(scale, [1, 2], 3, wrt=(1,))


@only_vulkan
def test_an_unknown_vulkan_device_lists_the_others(gpu):
    assert ombre.compile("int one() { return 1; }", "vulkan:0").one() == 1
    with pytest.raises(RuntimeError, match="named 'abacus'; found:\n  vulkan:0"):
        ombre.compile("int one() { return 1; }", "vulkan:abacus").one()


@pytest.mark.parametrize(("device", "variable"), [("vulkan", "OMBRE_VULKAN_LOADER"), ("cuda", "OMBRE_CUDA_DRIVER")])
def test_a_missing_library_says_what_to_install(device, variable, tmp_path):
    script = f"import ombre; ombre.compile('int one() {{ return 1; }}', '{device}').one()"
    assert f"The '{device}' device needs" in in_new_process(script, **{variable: str(tmp_path / "absent.so")})


LONG_LOOP = '''
import math, ombre
source = """[Differentiable] float settle(float x, float rate, no_diff float end) {
    for (no_diff float t = 0; t < end; t += 1) x += rate * sin(x);
    return x;
}"""
trips, x, rate, by_x, by_rate = 100_000, 0.5, 2.0**-16, 1.0, 0.0
try:
    gradients = ombre.vjp(ombre.compile(source, DEVICE).settle, x, rate, trips)[1](1.0)
except RuntimeError as error:
    raise SystemExit(error)
for _ in range(trips):
    slope = 1 + rate * math.cos(x)
    x, by_x, by_rate = x + rate * math.sin(x), by_x * slope, by_rate * slope + math.sin(x)
print("right" if abs(gradients[0] / by_x - 1) + abs(gradients[1] / by_rate - 1) < 5e-3 else gradients)
'''


@only_vulkan
def test_a_long_loop_is_right_or_refused(gpu):
    output = in_new_process(LONG_LOOP.replace("DEVICE", "'vulkan'"))
    assert output == "right\n" or "stopped the loops of 'settle" in output


@pytest.fixture
def new_lavapipe():
    installed = next(Path(sys.prefix).glob("mesa/share/vulkan/icd.d/lvp_icd*.json"), "")
    driver = os.environ.get("OMBRE_TEST_UNCAPPED_ICD", str(installed))
    if not driver:
        pytest.skip("conda-forge's mesa-lavapipe is not in .venv/mesa, and OMBRE_TEST_UNCAPPED_ICD is not set")
    return {"VK_ICD_FILENAMES": driver}


@pytest.mark.slow
def test_a_long_loop_is_right_on_a_driver_with_no_cap(new_lavapipe):
    assert in_new_process(LONG_LOOP.replace("DEVICE", "'vulkan'"), **new_lavapipe) == "right\n"


@pytest.mark.slow
def test_a_call_that_no_lane_makes_reads_no_null_address(new_lavapipe):
    source = """RWStructuredBuffer<float> data;
    [noinline] float own(uint i) { return data[i]; }
    [numthreads(4, 1, 1)] void main(uint i : SV_DispatchThreadID) {
        [loop] for (int k = 0; k < 3; k++) for (int j = k - 1; j >= 0; j--) data[i] += own(i);
    }"""
    script = f"""import numpy, ombre
data = numpy.float32([1, 2, 3, 4])
ombre.compile({source!r}, "vulkan").entry_point("main").dispatch(data=data, groups=1)
print(data.tolist())"""
    assert in_new_process(script, **new_lavapipe) == "[8.0, 16.0, 24.0, 32.0]\n"


@only_cuda
def test_a_long_loop_is_right_on_cuda(gpu):
    assert in_new_process(LONG_LOOP.replace("DEVICE", "'cuda'")) == "right\n"


@pytest.fixture
def driver(gpu):
    library = ctypes.CDLL(os.environ["OMBRE_CUDA_DRIVER"])
    return lambda name, type=ctypes.c_int: type.in_dll(library, f"emulated_{name}").value


class DeviceArray:
    """Stands for a CuPy array. The emulated device's memory is the host's, so DLPack needs only another label."""

    __module__ = "cupy"

    is_device_current = False

    def __init__(self, array):
        self.array = array

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, stream=None):
        assert self.is_device_current and stream == 1234
        return self.array.__dlpack__()


@pytest.fixture
def cupy(monkeypatch):
    @contextlib.contextmanager
    def device(ordinal):
        with monkeypatch.context() as inside:
            inside.setattr(DeviceArray, "is_device_current", True)
            yield

    cuda = types.SimpleNamespace(Device=device, get_current_stream=lambda ordinal: types.SimpleNamespace(ptr=1234))
    monkeypatch.setitem(sys.modules, "cupy", types.SimpleNamespace(cuda=cuda))


@emulated
@only_cuda
@pytest.mark.parametrize(
    ("bounds", "value", "is_pinned", "waits"),
    [
        ("zero", "SV_DispatchThreadID", False, 0),
        ("error", "SV_DispatchThreadID", False, 1),
        ("error", "SV_GroupIndex", False, 0),
        ("zero", "SV_GroupIndex", True, 1),
    ],
)
def test_device_arrays_are_used_in_place_on_the_callers_stream(driver, cupy, bounds, value, is_pinned, waits):
    source = """RWStructuredBuffer<float> data; StructuredBuffer<float> steps; uniform float gain;
    [numthreads(4, 1, 1)] void main(uint i : VALUE) { data[i] = data[i] * gain + steps[i]; }"""
    kernel = ombre.compile(source, bounds=bounds, defines={"VALUE": value}).entry_point("main")
    data = np.float32([1, 2, 3, 4])
    arguments = {"data": DeviceArray(data), "steps": np.float32([0, 1, 0, 1]), "gain": 2}
    kernel.dispatch(arguments, groups=1)
    gc.collect()  # unloading the kernel of an earlier test waits too
    before = driver("synchronizations")
    pinned = ctypes.c_void_p.in_dll(ctypes.CDLL(os.environ["OMBRE_CUDA_DRIVER"]), "emulated_pinned_memory")
    pinned.value = arguments["steps"].ctypes.data if is_pinned else None
    kernel.dispatch(arguments, groups=1)
    pinned.value = None
    assert driver("synchronizations") - before == waits
    assert driver("last_stream", ctypes.c_void_p) == 1234
    assert driver("live_allocations") == 0
    assert_array_equal(data, [4, 11, 12, 19])


@emulated
@only_cuda
def test_scratch_that_had_to_grow_starts_that_large_next_time(driver):
    source = """RWStructuredBuffer<float> data; uniform int trips;
    [numthreads(1024, 1, 1)] void main(uint i : SV_DispatchThreadID) {
        for (int trip = 0; i == 0 && trip < trips; trip++) data[0] = data[0] * data[0];
    }"""
    kernel = ombre.compile(source, "cuda").entry_point("main")
    runs = []
    for _ in range(2):
        before, gradient = driver("launches"), np.ones(1, np.float32)
        kernel.dispatch_backward(groups=1, data=(np.float32([0.5]), gradient), trips=5000)
        runs.append(driver("launches") - before)
        assert gradient[0] == 0
    assert runs == [3, 2]  # In each, the last launch adds back the sums that were set aside.


@emulated
@only_cuda
def test_cubins_are_cached_on_disk(driver):
    before = driver("compilations")
    for _ in range(2):
        assert ombre.compile("int cached(int x) { return x * 3; }", "cuda").cached(2) == 6
    assert driver("compilations") == before + 1


@emulated
def test_the_real_nvrtc_is_found_and_gives_a_cubin(tmp_path):
    if not find_nvrtc():
        pytest.skip("NVRTC is not installed")
    environment = {**emulated_cuda()[1], "OMBRE_NVRTC": "", "OMBRE_CACHE_DIR": str(tmp_path)}
    script = "import ombre; ombre.compile('float f(float x) { return exp(x); }', 'cuda').f(1.0)"
    assert in_new_process(script, **environment) == ""
    (entry,) = (path for path in tmp_path.rglob("*") if path.is_file())
    assert b"sm_90" in entry.read_bytes() and b"\x7fELF" in entry.read_bytes()


@pytest.mark.parametrize("counts_too", [False, True])
def test_floats_are_added_into_a_byte_buffer(gpu, counts_too):
    source = """
    RWByteAddressBuffer words;
    RWStructuredBuffer<float> before;
    [numthreads(40, 1, 1)] void main(uint i : SV_DispatchThreadID) {
        words.InterlockedAddF32(4 * (i % 2), 0.25 * i);
        words.InterlockedAddF32(16 + 4 * i, 0.5, before[i]);
        if (i == 0) words.Store(8, words.Load(8) + 3);
        if (COUNTS) words.InterlockedAdd(12, 1);
    }"""
    for device in (gpu, "interpreter", "cpu"):
        words = np.concatenate([np.zeros(4), np.arange(40)]).astype(np.float32)
        before = np.zeros(40, np.float32)
        kernel = ombre.compile(source, device=device, defines={"COUNTS": int(counts_too)}).entry_point("main")
        kernel.dispatch(groups=(1, 1, 1), words=words.view(np.uint8), before=before)
        assert words[:2].tolist() == [95, 100]
        assert words[2:4].view(np.uint32).tolist() == [3, 40 * counts_too]
        assert_array_equal([before, words[4:]], [np.arange(40), np.arange(40) + 0.5])


@emulated
@only_cuda
@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("data[i + 1] = 1;", 'it reports a bad index; load it with bounds="zero"'),
        ('printf("%d", i);', "it prints"),
        ("on_host[0] = 1;", "it writes 'on_host', which is on the host"),
    ],
)
def test_a_graph_cannot_hold_a_kernel_that_the_host_waits_for(driver, cupy, statement, reason):
    source = f"""RWStructuredBuffer<float> data, on_host;
    [numthreads(4, 1, 1)] void main(uint i : SV_DispatchThreadID) {{ {statement} }}"""
    kernel = ombre.compile(source, bounds="error" if "bounds" in reason else "zero").entry_point("main")
    arguments = {"data": DeviceArray(np.zeros(5, np.float32)), "on_host": np.zeros(1, np.float32)}
    is_capturing = ctypes.c_int.in_dll(ctypes.CDLL(os.environ["OMBRE_CUDA_DRIVER"]), "emulated_is_capturing")
    is_capturing.value = True
    try:
        with pytest.raises(RuntimeError, match=f"cannot be captured in a CUDA graph, since {reason}"):
            kernel.dispatch({name: arguments[name] for name in {*kernel.parameters, "data"}}, groups=1)
    finally:
        is_capturing.value = False
