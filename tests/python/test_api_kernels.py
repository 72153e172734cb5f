"""Entry points: their parameters, and dispatch in each mode."""

import numpy as np
import pytest

import ombre

SOURCE = """
struct Settings { float2 shift; int count; }
struct Scene { StructuredBuffer<float> parts[2]; float weight; }
StructuredBuffer<float> source;
ConstantBuffer<Settings> settings;
RWStructuredBuffer<float> scratch;
RWStructuredBuffer<float> result;
RWByteAddressBuffer unused;

[numthreads(2, 1, 1)]
void square(uint3 id : SV_DispatchThreadID, uniform float gain)
{
    if (id.x >= settings.count) return;
    scratch[id.x] = source[id.x] + settings.shift.y;
    result[id.x] = result[id.x] * gain + scratch[id.x] * scratch[id.x];
}

[numthreads(1, 1, 1)]
void gather(uniform Scene scene) { result[0] = scene.weight * (scene.parts[0][0] + scene.parts[1][1]); }
"""
SETTINGS = {"shift": [0, 1], "count": 3}


@pytest.fixture(scope="module", params=["cpu", "interpreter"])
def kernel(request):
    return ombre.compile(SOURCE, request.param).entry_point("square")


def arguments(**changes):
    buffers = {"source": np.float32([1, 2, 3]), "scratch": np.zeros(3, np.float32), "result": np.ones(3, np.float32)}
    return buffers | {"settings": SETTINGS, "gain": 10} | changes


def test_parameters(kernel):
    assert list(kernel.parameters) == ["source", "settings", "scratch", "result", "unused", "gain"]
    assert kernel.parameters["source"].scalar_type == np.float32
    assert kernel.parameters["gain"].scalar_type is None
    assert kernel.parameters["settings"].dtype.names == ("shift", "count")
    assert kernel.group_size == (2, 1, 1)


@pytest.mark.parametrize(
    "settings", [SETTINGS, np.frombuffer(np.float32([0, 1]).tobytes() + np.int32(3).tobytes(), np.uint8)]
)
def test_dispatch(kernel, settings):
    given = arguments(settings=settings)
    kernel.dispatch(given, groups=(0, 1, 1))
    assert given["result"].tolist() == [1, 1, 1]
    kernel.dispatch(groups=2, **given)
    assert given["result"].tolist() == [14, 19, 26]


def test_backward_passes_through_a_buffer_that_has_no_pair(kernel):
    given = arguments()
    d_source, d_result, d_gain = np.float32([100, 0, 0]), np.float32([1, 2, 3]), np.zeros((), np.float32)
    pairs = {"source": (given["source"], d_source), "result": (given["result"], d_result), "gain": (10, d_gain)}
    d_settings = np.zeros((), kernel.parameters["settings"].dtype)
    kernel.dispatch_backward(given | pairs | {"settings": (SETTINGS, d_settings)}, groups=2)
    assert d_settings["shift"].tolist() == [0, 40]
    assert (d_source.tolist(), d_result.tolist(), d_gain) == ([104, 12, 24], [10, 20, 30], 6)
    assert (given["result"].tolist(), given["scratch"].tolist()) == ([1, 1, 1], [0, 0, 0])


def test_forward(kernel):
    given, d_result = arguments(), np.float32([1, 0, 0])
    pairs = {"settings": (SETTINGS, {"shift": [0, 1]}), "result": (given["result"], d_result), "gain": (10, 100)}
    kernel.dispatch_forward(given | pairs, groups=2)
    assert (given["result"].tolist(), d_result.tolist()) == ([14, 19, 26], [114, 106, 108])


def test_buffers_inside_a_struct():
    result = np.zeros(1, np.float32)
    gather = ombre.compile(SOURCE, "interpreter").entry_point("gather")
    gather.dispatch(groups=1, result=result, scene={"parts": [[1, 2], [3, 4]], "weight": 10})
    assert result[0] == 50


def test_emit_adds_the_gradient_buffers(kernel):
    reflection = kernel.reflect("spirv", "backward", wrt=["source"])
    assert {each["name"] for each in reflection["parameters"] if each["name"].startswith("d_")} == {
        "d_source",
        "d_scratch",
        "d_result",
    }
    assert "square_backward(" in kernel.emit("cuda", "backward")


def test_errors(kernel):
    with pytest.raises(TypeError, match="no parameter 'sorce'; did you mean 'source'"):
        kernel.dispatch(groups=1, sorce=[1])
    with pytest.raises(TypeError, match="lacks 'gain'"):
        kernel.dispatch(arguments(gain=None), groups=1)
    with pytest.raises(ValueError, match="settings expects ConstantBuffer<Settings>, which takes 12 bytes, got 8"):
        kernel.dispatch(arguments(settings=np.zeros(8, np.uint8)), groups=1)
    with pytest.raises(TypeError, match="groups expects one to three whole numbers"):
        kernel.dispatch(arguments(), groups=1.5)
    with pytest.raises(ValueError, match="groups expects from 0"):
        kernel.dispatch(arguments(), groups=(1, -1))
    with pytest.raises(TypeError, match="the gradient of source is written.* got an array of float64"):
        kernel.dispatch_backward(arguments(source=([1, 2, 3], np.zeros(3))), groups=1)
    with pytest.raises(ValueError, match=r"the gradient of source expects .* \(3,\), got shape \(2,\)"):
        kernel.dispatch_backward(arguments(source=([1, 2, 3], np.zeros(2, np.float32))), groups=1)
    with pytest.raises(ombre.CompileError, match="no function 'absent'"):
        ombre.compile(SOURCE).entry_point("absent")
