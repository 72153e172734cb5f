// setup: {"is_kernel": true, "wrt": ["v", "row"], "level": 2, "is_for_gpu": false, "memory_budget": 64, "is_fused": false, "has_primal": true}
// arguments: {"x": [-0.06288357824087143, -0.24013054370880127, 0.3014807105064392], "v": [[0.272423654794693, -0.6062620282173157, -0.801393449306488], [-0.012316690757870674, -0.22969238460063934, -0.2593027651309967], [0.06455715000629425, 0.5037881731987, -0.8166918754577637]], "row": [[-0.8358722925186157, -0.5799641609191895, 0.22886154055595398, -0.11311792582273483], [0.458741694688797, 0.36274752020835876, 0.2136663943529129, 0.8608807921409607], [-0.7413598895072937, 0.4226524531841278, -0.7617959976196289, -0.9595164060592651]], "shared_row": [-0.6092442870140076, 0.13878677785396576, 0.6079639196395874, 0.5765360593795776], "data": [0.8332048058509827, 0.42927125096321106, -0.5828378796577454, -0.8408071994781494, 0.8719674944877625], "n": [0, 5, 2], "rounds": 2}
// tangents: {"v": [[-0.6332728266716003, 0.9549971222877502, 0.9249036908149719], [0.7194440364837646, 0.5185092091560364, -0.6871691346168518], [0.5821051001548767, -0.7014959454536438, 0.6484616994857788]], "row": [[-0.7110973000526428, 0.7975969910621643, -0.5476045608520508, 0.6543728113174438], [-0.8871491551399231, -0.7131019830703735, -0.9836417436599731, -0.9424418210983276], [0.617458164691925, -0.7004420757293701, -0.5017039775848389, -0.9906481504440308]]}
// values: [-1.6619238716828337, 3.021790872499444, -3.1642605459639714]
// slopes: [1.068317469132822, -4.67645960298578, -2.6501117096329896]
// differences: [1.0683174692094326, -4.676459603011608, -2.650111708790064]
typealias Row = float[4];
[Differentiable] float horner<let N : int>(float c[N], float x) {
  float sum = 0;
  for (int i = 0; i < N; i++) sum = sum * x + c[i];
  return sum;
}
RWStructuredBuffer<Row> state;
static int id, lane, slot;
uniform int rounds;
[Differentiable][ForceInline] float f(float x, float3 v, Row row, int n, Row shared_row, StructuredBuffer<float> data) {
  for (int i2 = 0; i2 < rounds; i2++) {
    int i3 = 3; while (i3-- > 0) {
      state[id][i3] *= 0.5;
    }
  }
  return horner(row, cos(0.25));
}
[numthreads(3, 1, 1)]
void kernel(uint3 thread : SV_DispatchThreadID, uint index : SV_GroupIndex, uniform StructuredBuffer<float> x,
            uniform StructuredBuffer<float3> v, uniform StructuredBuffer<int> n, uniform Row shared_row,
            uniform StructuredBuffer<float> data, uniform RWStructuredBuffer<float> y) {
  id = int(thread.x);
  lane = slot = int(index);
  y[id] = f(x[id], v[id], state[id], n[id], shared_row, data);
}
