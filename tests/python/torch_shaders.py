"""Shaders for the tests of PyTorch, and the same functions written in PyTorch."""

import pytest

import ombre

torch = pytest.importorskip("torch")

SOURCE = """
struct Lamp : IDifferentiable { double2 color; double power; int kind; }

[Differentiable] double2 wave(double2 x, double scale, StructuredBuffer<double> table, int at = 1)
{
    double2 sum = x;
    for (int i = 0; i <= at; i++)
        sum = sin(sum * table[i]) * scale + sum.yx * x;
    return sum;
}

[Differentiable] double2 light(Lamp lamp, StructuredBuffer<Lamp> others, out int kind)
{
    kind = lamp.kind + 1;
    return lamp.color * lamp.color * others[lamp.kind].color * exp(lamp.power * others[lamp.kind].power);
}

[Differentiable] double split(Lamp lamp, out double second, out int kind)
{
    second = lamp.color.y * lamp.power;
    kind = lamp.kind;
    return lamp.color.x;
}

[Differentiable] double cube(double x) { return x * x * x; }
[Differentiable] double frozen(double x, no_diff double y) { return x * x * detach(x) * y; }
[Differentiable] float size(float x) { return 2 * x; }
[Differentiable] float size(float3 x) { return dot(x, x); }
[Differentiable] half narrow(half x, float y) { return x * half(y); }
[Differentiable] float sample(Texture2D<float> image, SamplerState s, float2 uv) { return image.SampleLevel(s, uv, 0); }
[Differentiable] double counted(double x, RWStructuredBuffer<int> count) { InterlockedAdd(count[0], 1); return x * x; }
double plain(double x) { return x; }

void clipped_backward(inout DifferentialPair<double> x, double d) { x = diffPair(x.p, min(d * 2 * x.p, 1.0)); }
[BackwardDerivative(clipped_backward)] [Differentiable] double clipped(double x) { return x * x; }

void logged_backward(RWStructuredBuffer<float> log, inout DifferentialPair<float> x, float d)
{
    log[0] += d;
    x = diffPair(x.p, d);
}
[BackwardDerivative(logged_backward)] float logged(RWStructuredBuffer<float> log, float x) { return x; }

groupshared double tile[4];

[numthreads(4, 1, 1)]
void blur(uint3 id : SV_DispatchThreadID, uniform StructuredBuffer<double> x, uniform double gain,
          uniform RWStructuredBuffer<double> y, uniform RWStructuredBuffer<double> total)
{
    tile[id.x % 4] = sin(x[id.x] * gain);
    GroupMemoryBarrierWithGroupSync();
    y[id.x] = tile[id.x % 4] * tile[(id.x + 1) % 4];
    total[id.x] = total[id.x] * total[id.x] * x[id.x];
}

[numthreads(1, 1, 1)]
void make_lamps(uint3 id : SV_DispatchThreadID, uniform StructuredBuffer<double> x,
                uniform RWStructuredBuffer<Lamp> lamps)
{
    lamps[id.x] = { double2(x[id.x], 1), x[id.x] * x[id.x], int(id.x) };
}
"""


def load(device="interpreter"):
    return ombre.compile(SOURCE, device=device)


def random(*shape, seed=0):
    generator = torch.Generator().manual_seed(seed + sum(shape))
    return torch.rand(shape, generator=generator, dtype=torch.float64).requires_grad_()


def wave_arguments(count=3):
    return random(count, 2), random(), random(3)


def wave(x, scale, table, at=1):
    total = x
    for i in range(at + 1):
        total = torch.sin(total * table[i]) * torch.as_tensor(scale, dtype=x.dtype)[..., None] + total.flip(-1) * x
    return total


def blur(x, gain, total):
    tile = torch.sin(x * gain).reshape(-1, 4)
    return (tile * tile.roll(-1, 1)).reshape(-1), total * total * x


def blur_with(module):
    kernel = module.entry_point("blur")
    return lambda x, gain, total: kernel(groups=len(x) // 4, outputs={"y": x.shape, "total": total}, x=x, gain=gain)


def light_with(module):
    def light(color, power, colors, powers):
        others = {"color": colors, "power": powers, "kind": [0, 0]}
        return module.light({"color": color, "power": power, "kind": torch.tensor([1, 0, 1])}, others)[0]

    return light


def light(color, power, colors, powers):
    kinds = [1, 0, 1]
    return color * color * colors[kinds] * torch.exp(power * powers[kinds])[:, None]


def case(module, name):
    """A function that calls the shader, its twin, and arguments for both."""
    return {
        "wave": (module.wave, wave, wave_arguments()),
        "light": (light_with(module), light, (random(2), random(3), random(2, 2), random(2, seed=1))),
        "blur": (blur_with(module), blur, (random(8), random(), random(8, seed=1))),
    }[name]


CASES = ("wave", "light", "blur")


def loss_of(function):
    def loss(*args):
        results = function(*args)
        return sum(result.sin().sum() for result in (results if isinstance(results, tuple) else [results]))

    return loss
