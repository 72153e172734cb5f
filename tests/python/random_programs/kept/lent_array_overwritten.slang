// setup: {"is_kernel": false, "wrt": ["data"], "level": 2, "is_for_gpu": true, "memory_budget": 64, "is_fused": true, "has_primal": false}
// arguments: {"x": [-0.7365301847457886, 0.1121252179145813, -0.1562763750553131], "v": [[0.01644865982234478, -0.720659077167511, 0.9004432559013367], [0.37100157141685486, -0.5530284643173218, 0.4024452567100525], [0.16671128571033478, -0.45998579263687134, -0.4539027810096741]], "row": [[0.7874450087547302, -0.4119012653827667, -0.07467501610517502, 0.5448074340820312], [0.2144641876220703, -0.504321277141571, -0.7898660898208618, 0.26517918705940247], [-0.5711389183998108, 0.3850284814834595, -0.18986400961875916, 0.4109022617340088]], "shared_row": [0.9023165106773376, -0.9672374725341797, 0.7463863492012024, 0.35787007212638855], "data": [0.44145968556404114, -0.15315699577331543, -0.8245302438735962, 0.04227606579661369, -0.8906692266464233], "n": [6, 0, 3], "rounds": 4}
// tangents: {"data": [0.9527670741081238, -0.8643139004707336, -0.9336169362068176, 0.882156252861023, -0.8010009527206421]}
// values: [24.71422269269373, 24.71422269269373, 24.71422269269373]
// slopes: [0.0, 0.0, 0.0]
// differences: [0.0]
typealias Row = float[4];
typealias Long = float[70];
[Differentiable] float horner<let N : int>(float c[N], float x) {
  float sum = 0;
  for (int i = 0; i < N; i++) sum = sum * x + c[i];
  return sum;
}
[Differentiable] Long ramp(float start, float rise) {
  Long all;
  for (int i = 0; i < 70; i++) all[i] = start + rise * (float(i) / 64.0);
  return all;
}
[Differentiable][noinline] Long helper6(float p0, int p1, StructuredBuffer<float> p2, inout Long p3, Long p4, inout Long p5) {
  for (int i7 = 0; i7 < 70; i7 += 1) {
    p4[i7] = 0.5;
  }
  return ((p1 != 1) ? p3 : p4);
  return p5;
}
[Differentiable][noinline] float f(float x, float3 v, Row row, int n, Row shared_row, StructuredBuffer<float> data) {
  Long t9 = ramp(0.5, 0.5);
  Long t12 = helper6(0.5, 0, data, t9, t9, t9);
  return horner(t12, cos(0.25));
}
