// What native_host.cpp calls.

namespace scene
{
struct Particle : IDifferentiable { float3 position; float density; float4 colour; };
struct Store { Ptr<Particle, Access.Read> values; Particle* gradients; bool isExclusive; };
}

void addTo(inout float sum, float term) { InterlockedAdd(sum, term); }

[Differentiable] scene.Particle fetch(uint index, no_diff scene.Store store) { return store.values[index]; }

[BackwardDerivativeOf(fetch)] void fetchBackward(uint index, no_diff scene.Store store, scene.Particle gradient)
{
    if (store.gradients == nullptr) return;
    if (store.isExclusive) store.gradients[index].position.xz += gradient.position.xz;
    addTo((store.gradients + index)->density, gradient.density);
}

[Differentiable] float weight(uint index, no_diff scene.Store store)
{
    let particle = fetch(index, store);
    return particle.density * particle.position.z;
}

[CudaDeviceExport] float weigh(uint index, scene.Store store, float gradient)
{
    bwd_diff(weight)(index, store, gradient);
    return weight(index, store);
}

struct State { float2x3 frame; bool flags[2]; int a; int b; };

[CudaDeviceExport] float3 turn(inout State state, out float sums[2])
{
    let a = state.a;
    state.a = state.b;
    state.b = a;
    state.flags[1] = !state.flags[0];
    for (int row = 0; row < 2; row++) sums[row] = dot(state.frame[row], 1.0);
    return state.frame[1];
}

float difference(float2 pair, out int whole)
{
    __target_switch
    {
    case cuda:
        __requirePrelude("#define DIFFERENCE(v) ((v).x - (v).y)");
        __intrinsic_asm "(*$1 = 7, DIFFERENCE($0))";
    }
}

struct Record { bool isLive; bool isNew; float value; };
uniform float bias;

[CudaDeviceExport] float* poke(float* numbers, RWStructuredBuffer<Record> records)
{
    float before = numbers[4];
    ((Ptr<float3>)numbers)[1] = float3(10, 20, 30);
    float* field = &records[records.getCount() - 1].value;
    int whole;
    *field = difference(float2(numbers[4], before), whole) + bias;
    records[1].isNew = records[1].value == 16.5 && whole == 7;
    return field;
}

[AutoPyBindCUDA] [CUDAKernel] [Differentiable]
void square(DiffTensorView x, DiffTensorView y, no_diff float3 scales)
{
    uint i = (cudaBlockIdx() * cudaBlockDim() + cudaThreadIdx()).x;
    if (i < x.size(0)) y[i] = x[i] * x[i] * scales.z;
}

[CudaKernel] void describe(TensorView<float2> x, TensorView<bool> isSet)
{
    x[1] = float2(x.stride(0), x.dims());
    isSet[1] = true;
}
