"""Arrays as textures, against sampling written in NumPy."""

import itertools

import numpy as np
import pytest
from gpu_tools import CUDA, use_device
from numpy.testing import assert_allclose

import ombre

SOURCE = """
[Differentiable] float line(Texture1D<float> t, SamplerState s, float at) { return t.SampleLevel(s, at, 0); }
[Differentiable] float3 plane(Texture2D<float3> t, SamplerState s, float2 at) { return t.SampleLevel(s, at, 0); }
[Differentiable] float2 volume(Texture3D<float2> t, SamplerState s, float3 at) { return t.SampleLevel(s, at, 0); }
float layered(Texture2DArray<float> t, SamplerState s, float3 at) { return t.SampleLevel(s, at, 0, int2(1, 0)); }
float4 cube(TextureCube t, SamplerState s, float3 at) { return t.SampleLevel(s, at, 0); }

Texture2D<float> source;
RWTexture2D<float> result;
[numthreads(3, 2, 1)] void mirror(uint3 id : SV_DispatchThreadID)
{
    uint width, height;
    source.GetDimensions(width, height);
    result[id.xy] = source[uint2(width - 1 - id.x, id.y)] * height;
}
"""
RANDOM = np.random.default_rng(0)


def reference(texels, sampler, points):
    sizes = np.array(texels.shape[: points.shape[-1]][::-1])
    place = np.floor(points * sizes) if "nearest" in sampler else points * sizes - 0.5
    total = 0
    for corner in itertools.product((0, 1), repeat=len(sizes)):
        position = np.floor(place).astype(int) + corner
        position = position.clip(0, sizes - 1) if "clamp" in sampler else position % sizes
        weight = np.where(corner, place % 1, 1 - place % 1).prod(axis=-1)
        total = total + (weight * texels[tuple(position.T[::-1])].T).T
    return total


@pytest.fixture(scope="module")
def module():
    return ombre.compile(SOURCE, "interpreter")


@pytest.mark.parametrize("sampler", ["wrap", "clamp", "nearest wrap", "nearest clamp"])
@pytest.mark.parametrize("name, shape, axes", [("line", (5,), 1), ("plane", (3, 4, 3), 2), ("volume", (2, 3, 4, 2), 3)])
def test_samples_and_their_derivatives(module, name, shape, axes, sampler):
    texels, points = RANDOM.uniform(size=shape), RANDOM.uniform(-1.5, 2, (6, axes))
    args = texels, sampler, points.squeeze()
    assert_allclose(module[name](*args), reference(texels, sampler, points), atol=1e-5)
    assert ombre.gradcheck(module[name], *args)


def check_agrees_with_the_interpreter(device):
    args = RANDOM.uniform(size=(3, 4, 3)), "wrap", RANDOM.uniform(-1, 2, (50, 2))
    got, want = (ombre.vjp(ombre.compile(SOURCE, each).plane, *args)[1](1.0) for each in (device, "interpreter"))
    assert_allclose(got[0], want[0], atol=1e-5)
    assert_allclose(got[2], want[2], atol=1e-5)


@pytest.mark.slow
def test_the_cpu_agrees_with_the_interpreter():
    check_agrees_with_the_interpreter("cpu")


INF, NAN = np.inf, np.nan
#: Texels, a sampler, a coordinate, the sample, and its slopes in the texels.
EXTREMES = [
    ([1, INF], "nearest clamp", 0.25, 1, [1, 0]),
    ([1, NAN], "nearest wrap", 0.25, 1, [1, 0]),
    ([1, INF], "nearest clamp", 0.75, INF, [0, 1]),
    ([1, INF], "clamp", 0.25, 1, [1, 0]),
    ([INF, 1], "clamp", 0.5, INF, [0.5, 0.5]),
    ([-3e38, 3e38], "clamp", 0.625, 1.5e38, [0.25, 0.75]),
    ([1, 2], "clamp", 3e38, 2, [0, 1]),
    ([1, 2], "clamp", 3e9, 2, [0, 1]),
    ([1, 2], "clamp", -INF, 1, [1, 0]),
    ([1, 2], "nearest clamp", INF, 2, [0, 1]),
    ([1, 2, 4], "wrap", 1e20, 2.5, [0.5, 0, 0.5]),
    ([1, 2, 4], "wrap", 8e6 + 0.5, 2, [0, 1, 0]),
    ([1, 2, 4], "nearest wrap", -INF, 1, [1, 0, 0]),
    ([1, 2, 4], "nearest wrap", -1e-20, 4, [0, 0, 1]),
]


@pytest.mark.parametrize("way", ["interpreter", pytest.param("cpu", marks=pytest.mark.slow), "vulkan", CUDA])
def test_infinite_texels_and_huge_coordinates(way, monkeypatch):
    line = ombre.compile(SOURCE, way if way in ("interpreter", "cpu") else use_device(way, monkeypatch)).line
    for texels, sampler, at, sample, slopes in EXTREMES:
        value, pullback = ombre.vjp(line, texels, sampler, at)
        assert_allclose([value, *pullback(1.0)[0]], [sample, *slopes], 1e-6, err_msg=f"{texels}, {sampler}, {at}")
    assert ombre.vjp(line, [1, INF], "nearest clamp", 0.25)[1](1.0)[2] == 0
    assert np.isnan(line([1, 2], "clamp", NAN))


def test_layers_and_offsets(module):
    texels = np.arange(12.0).reshape(3, 2, 2)
    assert module.layered(texels, "wrap", [[0.25, 0.75, 1.2], [0.75, 0.25, 1e20]]).tolist() == [7, 8]


def test_loads_and_stores_in_a_kernel(module):
    mirror = module.entry_point("mirror")
    source, result = np.float32([[1, 2, 3], [4, 5, 6]]), np.zeros((2, 3), np.float32)
    d_source = np.zeros_like(source)
    mirror.dispatch_backward(groups=1, source=(source, d_source), result=(result, source.copy()))
    mirror.dispatch(groups=1, source=source, result=result)
    assert result.tolist() == d_source.tolist() == [[6, 4, 2], [12, 10, 8]]
    with pytest.raises(IndexError, match="<source>:14:"):
        mirror.dispatch(groups=1, source=source.T, result=result)


def test_emitted_code_has_real_textures_until_it_is_differentiated(module):
    assert "Texture2D" in module.plane.emit("hlsl")
    names = {parameter["name"] for parameter in module.plane.reflect("spirv", "backward")["parameters"]}
    assert {"t", "d_t", "t_shape", "s"} <= names


def test_errors(module):
    with pytest.raises(
        ValueError, match=r"t expects Texture2D<float3> with shape \(height, width, 3\), got shape \(2, 3\)"
    ):
        module.plane(np.zeros((2, 3)), "wrap", [0, 0])
    with pytest.raises(ValueError, match="s expects one of 'wrap', 'clamp'"):
        module.line([1.0], "mirror", 0)
    with pytest.raises(ombre.CompileError, match="<source>:6:.*cube maps are not supported"):
        module.cube(np.zeros((2, 2, 4)), "wrap", [0, 0, 1])


def test_a_real_texture_has_no_derivative():
    source = (
        SOURCE
        + "float slope(Texture1D<float> t, SamplerState s) { return fwd_diff(line)(t, s, diffPair(0.5, 1.0)).d; }"
    )
    slope = ombre.compile(source, "interpreter").slope
    assert slope([0.0, 3.0], "clamp") == 6
    with pytest.raises(ombre.CompileError, match="<source>:2:"):
        slope.emit("spirv")
