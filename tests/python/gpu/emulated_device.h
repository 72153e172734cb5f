// Lets the host's C++ compiler build ombre's CUDA source. The kernel then runs on emulated_cuda.cpp, which gives each
// thread of a block a stack of its own and switches between them at barriers and warp operations.

#define OMBRE_EMULATED_DEVICE
#define __CUDA_ARCH__ 900
#define __CUDACC_VER_MAJOR__ 12
#define __CUDACC_VER_MINOR__ 1
#define __device__
#define __global__
#define __shared__
#define __forceinline__ inline __attribute__((always_inline))
#define __noinline__ __attribute__((noinline))
#define __launch_bounds__(threads)

// Standard headers would take longer to compile than most kernels do.
extern "C" {
int printf(const char* format, ...);
void* memcpy(void* to, const void* from, __SIZE_TYPE__ bytes) noexcept;

#define DECLARE_1(name)          \
  float name##f(float) noexcept; \
  double name(double) noexcept;
#define DECLARE_2(name)                 \
  float name##f(float, float) noexcept; \
  double name(double, double) noexcept;
// clang-format off
DECLARE_1(fabs) DECLARE_1(floor) DECLARE_1(ceil) DECLARE_1(trunc) DECLARE_1(rint) DECLARE_1(sqrt) DECLARE_1(exp)
DECLARE_1(exp2) DECLARE_1(log) DECLARE_1(log2) DECLARE_1(sin) DECLARE_1(cos) DECLARE_1(tan) DECLARE_1(asin)
DECLARE_1(acos) DECLARE_1(atan) DECLARE_1(sinh) DECLARE_1(cosh) DECLARE_1(tanh)
DECLARE_2(fmin) DECLARE_2(fmax) DECLARE_2(fmod) DECLARE_2(pow) DECLARE_2(atan2)
    // clang-format on
    float fmaf(float, float, float) noexcept;
double fma(double, double, double) noexcept;

struct Index {
  unsigned x, y, z;
};
extern Index threadIdx, blockIdx, blockDim, gridDim;

void __syncthreads();
/// The lanes of this warp that are waiting at the caller's place in the code.
unsigned __activemask();
/// Waits for `lanes`, and returns what each lane of the warp gave.
const unsigned long long* exchange_in_warp(unsigned lanes, unsigned long long mine);
unsigned pack_half(float value);
float unpack_half(unsigned bits);
}

inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline double rsqrt(double x) { return 1 / sqrt(x); }
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __clz(unsigned x) { return x == 0 ? 32 : __builtin_clz(x); }
inline int __ffs(unsigned x) { return __builtin_ffs(x); }
inline unsigned __brev(unsigned x) {
  unsigned reversed = 0;
  for (int bit = 0; bit < 32; ++bit) reversed |= (x >> bit & 1) << (31 - bit);
  return reversed;
}

// One thread runs at a time.
inline void __threadfence() { asm volatile("" ::: "memory"); }
#define DEFINE_ATOMIC(name, updated)                 \
  template <typename T>                              \
  T name(T* address, T value, T replacement = T()) { \
    T old = *address;                                \
    *address = updated;                              \
    return old;                                      \
  }
DEFINE_ATOMIC(atomicAdd, old + value)
DEFINE_ATOMIC(atomicMin, value < old ? value : old)
DEFINE_ATOMIC(atomicMax, value > old ? value : old)
DEFINE_ATOMIC(atomicAnd, (old & value))
DEFINE_ATOMIC(atomicOr, old | value)
DEFINE_ATOMIC(atomicXor, old ^ value)
DEFINE_ATOMIC(atomicExch, value)
DEFINE_ATOMIC(atomicCAS, old == value ? replacement : old)

#define __host__
#define __constant__
#define __align__(bytes) alignas(bytes)
#define CUDA_VECTORS(T, stem)             \
  struct alignas(2 * sizeof(T)) stem##2 { \
    T x, y;                               \
  };                                      \
  struct stem##3 {                        \
    T x, y, z;                            \
  };                                      \
  struct alignas(16) stem##4 {            \
    T x, y, z, w;                         \
  };
CUDA_VECTORS(float, float)
CUDA_VECTORS(double, double)
CUDA_VECTORS(int, int)
CUDA_VECTORS(unsigned, uint)
using size_t = __SIZE_TYPE__;

inline void atomicAdd(float2* address, float2 v) { *address = {address->x + v.x, address->y + v.y}; }
inline void atomicAdd(float4* address, float4 v) {
  *address = {address->x + v.x, address->y + v.y, address->z + v.z, address->w + v.w};
}

inline unsigned emulated_lane() { return (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % 32; }

template <typename T>
T __shfl_sync(unsigned lanes, T value, unsigned from) {
  unsigned long long bits = 0;
  memcpy(&bits, &value, sizeof(value));
  memcpy(&value, &exchange_in_warp(lanes, bits)[from % 32], sizeof(value));
  return value;
}

template <typename T>
T __shfl_down_sync(unsigned lanes, T value, unsigned distance) {
  unsigned lane = emulated_lane();
  return __shfl_sync(lanes, value, lane + distance < 32 ? lane + distance : lane);
}

template <typename T>
T __shfl_xor_sync(unsigned lanes, T value, unsigned bits) {
  return __shfl_sync(lanes, value, emulated_lane() ^ bits);
}

inline unsigned lanes_that_gave(unsigned lanes, unsigned long long mine, unsigned long long wanted) {
  const unsigned long long* all = exchange_in_warp(lanes, mine);
  unsigned matches = 0;
  for (int lane = 0; lane < 32; ++lane) matches |= unsigned(all[lane] == wanted) << lane;
  return matches & lanes;
}

inline unsigned __ballot_sync(unsigned lanes, bool vote) { return lanes_that_gave(lanes, vote, true); }

inline unsigned __match_all_sync(unsigned lanes, unsigned long long value, int* are_equal) {
  *are_equal = lanes_that_gave(lanes, value, value) == lanes;
  return *are_equal ? lanes : 0;
}

/// Calls a kernel with parameters as `cuLaunchKernel` takes them.
template <typename... Parameters>
void call_kernel(void (*kernel)(Parameters...), void** parameters) {
  struct Call {
    Call(void (*kernel)(Parameters...), Parameters... values) { kernel(values...); }
  };
  // Braces evaluate in order.
  Call{kernel, *static_cast<Parameters*>(*parameters++)...};
}
