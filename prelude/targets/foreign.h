// What the code of `__intrinsic_asm` may count on, in CUDA and on the CPU.

#ifdef __CUDACC_RTC__
using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned int;
using uint64_t = unsigned long long;
#else
#include <stdint.h>
#endif

// What is written for CUDA is most often C that the host can run too.
#if !defined(__CUDACC__) && !defined(__device__)
#include <math.h>
#define __device__
#define __host__
#define __forceinline__ inline
#endif
