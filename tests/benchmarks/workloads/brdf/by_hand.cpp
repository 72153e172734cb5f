// The brdf workload by hand: AVX2, two threads, hand-derived adjoints. Arrays keep NumPy's layout.
#include <immintrin.h>
#include <algorithm>
#include <cstring>
#include <thread>

using F = __m256;
using I = int __attribute__((vector_size(32)));
#define INLINE static inline __attribute__((always_inline))
struct V {
  F x, y, z;
};
INLINE F all(float a) { return _mm256_set1_ps(a); }
INLINE V operator+(V a, V b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
INLINE V operator-(V a, V b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
INLINE V operator*(V a, V b) { return {a.x * b.x, a.y * b.y, a.z * b.z}; }
INLINE V operator*(V a, F b) { return {a.x * b, a.y * b, a.z * b}; }
INLINE V vec(F a) { return {a, a, a}; }
INLINE V shared(const float* p) { return {all(p[0]), all(p[1]), all(p[2])}; }
INLINE F sum(V a) { return a.x + a.y + a.z; }
INLINE F dot(V a, V b) { return sum(a * b); }
INLINE F rsqrt(F a) {
  F r = _mm256_rsqrt_ps(a);
  return r * (1.5f - 0.5f * a * r * r);
}
INLINE F relu(F a) { return _mm256_max_ps(a, F{}); }
INLINE V unitAdjoint(V g, V unit, F inverseLength) { return (g - unit * dot(g, unit)) * inverseLength; }

// Tails are padded with copies of their first pixel and a zero cotangent.
template <int K>
INLINE void fill(float* t, const float* p, int n) {
  for (int i = 0; i < 8 * K; i++) t[i] = p[i < n * K ? i : i % K];
}
INLINE F load1(const float* p, int n) {
  float t[8];
  if (n < 8) fill<1>(t, p, n), p = t;
  return _mm256_loadu_ps(p);
}
INLINE F pick(F a, I i) { return _mm256_permutevar8x32_ps(a, (__m256i)i); }
#define MIX(a, b, c) _mm256_blend_ps(_mm256_blend_ps(a, b, 0x92), c, 0x24)
INLINE V load3(const float* p, int n) {
  float t[24];
  if (n < 8) fill<3>(t, p, n), p = t;
  F a = _mm256_loadu_ps(p), b = _mm256_loadu_ps(p + 8), c = _mm256_loadu_ps(p + 16);
  return {pick(MIX(a, b, c), I{0, 3, 6, 1, 4, 7, 2, 5}), pick(MIX(c, a, b), I{1, 4, 7, 2, 5, 0, 3, 6}),
          pick(MIX(b, c, a), I{2, 5, 0, 3, 6, 1, 4, 7})};
}
INLINE void store1(float* p, F a, int n) {
  if (n == 8)
    _mm256_storeu_ps(p, a);
  else
    std::memcpy(p, &a, 4 * n);
}
INLINE void store3(float* p, V v, int n) {
  F x = pick(v.x, I{0, 3, 6, 1, 4, 7, 2, 5}), y = pick(v.y, I{5, 0, 3, 6, 1, 4, 7, 2}),
    z = pick(v.z, I{2, 5, 0, 3, 6, 1, 4, 7});
  F t[3] = {MIX(x, y, z), MIX(z, x, y), MIX(y, z, x)};
  if (n == 8)
    for (int k = 0; k < 3; k++) _mm256_storeu_ps(p + 8 * k, t[k]);
  else
    std::memcpy(p, t, 12 * n);
}

// x^(1/2.4) = x^(1/4) * x^(1/6), with Newton's method for the inverse cube root of sqrt(x).
INLINE F gamma(F x) {
  F s = _mm256_sqrt_ps(x);
  F r = (F)(0x54a21d2a - (I)_mm256_cvttps_epi32(_mm256_cvtepi32_ps((__m256i)s) * (1.f / 3)));
  for (int k = 0; k < 3; k++) r = r * (4.f / 3 - (1.f / 3) * s * r * r * r);
  return _mm256_sqrt_ps(s) * s * r * r;
}
INLINE F tone(F radiance, F& slope) {
  F q = 1.f / (1.f + radiance), x = radiance * q, safe = _mm256_max_ps(x, all(0.003f)), g = gamma(safe);
  slope = q * q * (x <= 0.0031308f ? all(12.92f) : (1.055f / 2.4f) * g / safe);
  return x <= 0.0031308f ? 12.92f * x : 1.055f * g - 0.055f;
}

struct Light {
  V l, h, fresnel, brdf;
  F il, ih, cl, ch, m, id, root, vl, lobe;
};

// in: the eight arguments, then the cotangent. out: the value, then seven gradients.
static void range(const float* const* in, float* const* out, long begin, long end, float* lightSums) {
  const float invPi = 0.318309886f;
  V gLightPosition[8] = {}, gLightColor[8] = {};
  for (long i = begin; i < end; i += 8) {
    int w = int(std::min(8L, end - i));
    V p = load3(in[0] + 3 * i, w), n = load3(in[1] + 3 * i, w), albedo = load3(in[2] + 3 * i, w);
    F r = load1(in[3] + i, w), metal = load1(in[4] + i, w);
    V e = shared(in[7]) - p;
    F in_ = rsqrt(dot(n, n)), ie = rsqrt(dot(e, e)), a2 = r * r * r * r;
    n = n * in_, e = e * ie;
    V diffuse = albedo * ((1.f - metal) * invPi), spec = vec(all(0.04f)) + (albedo - vec(all(0.04f))) * metal;
    V rest = vec(all(1.f)) - spec, radiance = {};
    F ce = relu(dot(n, e)), qe = a2 + (1.f - a2) * ce * ce, rootE = rsqrt(qe), ve = 1.f / (ce + qe * rootE);
    F scale = a2 * invPi * ve;
    Light saved[8];
    for (int k = 0; k < 8; k++) {
      Light& s = saved[k];
      V o = shared(in[5] + 3 * k) - p;
      s.il = rsqrt(dot(o, o)), s.l = o * s.il;
      V h = e + s.l;
      s.ih = rsqrt(dot(h, h)), s.h = h * s.ih;
    }
    for (int k = 0; k < 8; k++) {
      Light& s = saved[k];
      s.cl = relu(dot(n, s.l)), s.ch = dot(n, s.h), s.m = 1.f - dot(s.h, e);
      F m2 = s.m * s.m, q = a2 + (1.f - a2) * s.cl * s.cl;
      s.id = 1.f / (s.ch * s.ch * (a2 - 1.f) + 1.f), s.root = rsqrt(q), s.vl = 1.f / (s.cl + q * s.root);
      s.lobe = scale * s.id * s.id * s.vl, s.fresnel = spec + rest * (m2 * m2 * s.m);
      s.brdf = diffuse + s.fresnel * (vec(s.lobe) - diffuse);
      radiance = radiance + s.brdf * shared(in[6] + 3 * k) * (s.cl * s.il * s.il);
    }
    V g;
    store3(out[0] + 3 * i, {tone(radiance.x, g.x), tone(radiance.y, g.y), tone(radiance.z, g.z)}, w);
    g = g * load3(in[8] + 3 * i, w) * (I{0, 1, 2, 3, 4, 5, 6, 7} < w ? all(1.f) : F{});

    V gp = {}, gn = {}, ge = {}, gDiffuse = {}, gSpec = {};
    F ga2 = {}, gLogScale = {};
    for (int k = 0; k < 8; k++) {
      const Light& s = saved[k];
      F falloff = s.il * s.il, weight = s.cl * falloff;
      V gc = g * shared(in[6] + 3 * k), gb = gc * weight, gf = gb * (vec(s.lobe) - diffuse);
      gLightColor[k] = gLightColor[k] + g * s.brdf * weight;
      F gWeight = dot(gc, s.brdf), m2 = s.m * s.m, m4 = m2 * m2;
      gDiffuse = gDiffuse + (gb - gb * s.fresnel), gSpec = gSpec + gf * (1.f - m4 * s.m);
      F gLog = dot(gb, s.fresnel) * s.lobe, gd = -2.f * gLog * s.id, gv = -gLog * s.vl;
      gLogScale += gLog;
      ga2 += gd * s.ch * s.ch + gv * 0.5f * s.root * (1.f - s.cl * s.cl);
      F gcl = s.cl > 0.f ? gWeight * falloff + gv * (1.f + s.root * (1.f - a2) * s.cl) : F{};
      F gch = gd * 2.f * s.ch * (a2 - 1.f), ghe = -5.f * m4 * dot(gf, rest);
      gn = gn + s.l * gcl + s.h * gch;
      V gh = (n * gch + e * ghe - s.h * (gch * s.ch + ghe * (1.f - s.m))) * s.ih, gl = gh + n * gcl;
      ge = ge + gh + s.h * ghe;
      V go = (gl - s.l * (dot(gl, s.l) + 2.f * gWeight * weight)) * s.il;
      gLightPosition[k] = gLightPosition[k] + go, gp = gp - go;
    }
    F gv = -gLogScale * ve, gce = ce > 0.f ? gv * (1.f + rootE * (1.f - a2) * ce) : F{};
    ga2 += gLogScale / a2 + gv * 0.5f * rootE * (1.f - ce * ce);
    store3(out[1] + 3 * i, gp - unitAdjoint(ge + n * gce, e, ie), w);
    store3(out[2] + 3 * i, unitAdjoint(gn + e * gce, n, in_), w);
    store3(out[3] + 3 * i, gDiffuse * ((1.f - metal) * invPi) + gSpec * metal, w);
    store1(out[4] + i, ga2 * 4.f * r * r * r, w);
    store1(out[5] + i, dot(gSpec, albedo - vec(all(0.04f))) - dot(gDiffuse, albedo) * invPi, w);
  }
  for (int k = 0; k < 16; k++) {
    V v = k < 8 ? gLightPosition[k] : gLightColor[k - 8];
    for (int j = 0; j < 8; j++)
      lightSums[3 * k] += v.x[j], lightSums[3 * k + 1] += v.y[j], lightSums[3 * k + 2] += v.z[j];
  }
}

extern "C" void brdf(const float* const* in, float* const* out, long count) {
  float a[48] = {}, b[48] = {};
  long half = count / 16 * 8;
  std::thread other(range, in, out, half, count, b);
  range(in, out, 0, half, a);
  other.join();
  for (int j = 0; j < 24; j++) out[6][j] = a[j] + b[j], out[7][j] = a[24 + j] + b[24 + j];
}
