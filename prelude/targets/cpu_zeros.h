// The products of derivatives, in which a zero is strong, for CPU kernels. With OMBRE_PLAIN_PRODUCTS they are plain ones
// instead, and the kernel notes any NaN that it stores, so that the runtime can run it again without that macro.

namespace ombre::cpu {

#ifdef OMBRE_PLAIN_PRODUCTS

#define STRONG_MUL(a, b) (a) * (b)
#define STRONG_DIV(a, b) (a) / (b)

INLINE void note_nans(Context* context, Mask lanes) { context->nan_lanes |= bits(lanes); }

#else

#define STRONG_MUL(a, b) strong_mul(a, b)
#define STRONG_DIV(a, b) strong_div(a, b)

INLINE void note_nans(Context*, Mask) {}

/// Either operand may be a scalar beside a vector. The product comes last, so that it can fuse with an addition.
template <class A, class B>
INLINE auto strong_mul(A first, B second) {
  using V = decltype(first * second);
  V a = first - V{}, b = second - V{};
  return (b == 0 ? V{} : a) * (a == 0 ? V{} : b);
}

template <class A, class B>
INLINE auto strong_div(A first, B second) {
  using V = decltype(first / second);
  V a = first - V{}, b = second - V{};
  return (a == 0) | (abs(b) == Lane<V>(__builtin_inf())) ? V{} : a / b;
}

#endif

template <class V>
INLINE Mask has_nan(V value) {
  return mask(value != value);
}

/// Of one part's lanes in a local array of `Count` floats.
template <u64 Count, u64 Parts>
INLINE Mask has_nan(const char* local) {
  Mask found = {};
  for (u64 i = 0; i < Count; i++) found |= has_nan(reinterpret_cast<const vf32*>(local)[i * Parts]);
  return found;
}

}  // namespace ombre::cpu
