"""From its second time on, a call with the same types and shapes takes a shortcut. Nothing else may differ."""

import numpy as np
import pytest

import ombre

SOURCE = """
struct Pair { float a; uint b; }
float offset;
float mix(Pair pair, bool flag, float2 v, out uint b) { b = pair.b; return pair.a - 2 * v.y + (flag ? offset : 0); }
float first(StructuredBuffer<float> x, int at) { return x[at]; }
float texel(Texture2D<float> image, SamplerState s, float2 uv) { return image.SampleLevel(s, uv, 0); }
"""


@pytest.fixture(scope="module")
def module():
    return ombre.compile(SOURCE, device="interpreter")


def test_each_call_sees_its_own_values(module):
    results = []
    for step in range(4):
        v = np.arange(12.0).reshape(3, 4)[:, ::2] + step
        for pair in {"a": np.float32([1, 2, 3]), "b": step}, {"b": step, "a": np.float32([1, 2, 3])}:
            results.append(module.mix(pair, v=v, offset=10.0 * step, flag=step % 2 == 1))
            assert results[-1][0].tolist() == (pair["a"] - 2 * v[:, 1] + 10 * step * (step % 2)).tolist()
    assert [b.tolist() for _, b in results] == [[step // 2] * 3 for step in range(8)]


def test_a_struct_may_be_a_structured_array(module):
    pairs = np.array([(1, 7), (2, 8)], [("a", np.float32), ("b", np.uint32)])
    for _ in range(3):
        sums, b = module.mix(pairs, True, np.float32([0, 1]), offset=10.0)
        assert sums.tolist() == [9, 10] and b.tolist() == [7, 8]


def test_a_sampler_may_change(module):
    image, uv = np.float32([[0, 4]]), np.float32([0, 0])
    assert [module.texel(image, sampler, uv) for sampler in ("wrap", "clamp") * 2] == [2, 0, 2, 0]


def test_each_call_is_checked(module):
    x, flags, v = np.float32([5, 6]), np.uint32([1]), np.zeros(2, np.float32)
    for _ in range(3):
        assert module.first(x, 1) == 6 and isinstance(module.first(x, 1), np.float32)
        module.mix({"a": 0.0, "b": 1}, flags, v, offset=0.0)
    with pytest.raises(IndexError):
        module.first(x, 2)
    with pytest.raises(ValueError, match="b expects uint, from 0 to"):
        module.mix({"a": 0.0, "b": -1}, flags, v, offset=0.0)
    with pytest.raises(ValueError, match="flag expects bool, from 0 to 1, got 2"):
        module.mix({"a": 0.0, "b": 1}, 2 * flags, v, offset=0.0)
