// The types that a native host passes to ombre's CUDA functions. They have the names and the layouts of slangc's.

struct __align__(2) bool2 {
  bool x, y;
};
struct bool3 {
  bool x, y, z;
};
struct __align__(4) bool4 {
  bool x, y, z, w;
};

template <typename T, size_t N>
struct FixedArray {
  T m_data[N];

  __host__ __device__ T& operator[](size_t index) { return m_data[index]; }
  __host__ __device__ const T& operator[](size_t index) const { return m_data[index]; }
};

template <typename Row, int Rows>
struct MatrixOf {
  Row rows[Rows];

  __host__ __device__ Row& operator[](size_t index) { return rows[index]; }
  __host__ __device__ const Row& operator[](size_t index) const { return rows[index]; }
};

namespace ombre {
template <typename T, int Width>
struct HostVector;
}

#define OMBRE_HOST_VECTORS(T, stem) \
  namespace ombre {                 \
  template <>                       \
  struct HostVector<T, 2> {         \
    using Type = ::stem##2;         \
  };                                \
  template <>                       \
  struct HostVector<T, 3> {         \
    using Type = ::stem##3;         \
  };                                \
  template <>                       \
  struct HostVector<T, 4> {         \
    using Type = ::stem##4;         \
  };                                \
  }
OMBRE_HOST_VECTORS(float, float)
OMBRE_HOST_VECTORS(double, double)
OMBRE_HOST_VECTORS(int, int)
OMBRE_HOST_VECTORS(unsigned int, uint)

template <typename T, int Rows, int Columns>
using Matrix = MatrixOf<typename ombre::HostVector<T, Columns>::Type, Rows>;

template <typename T>
struct StructuredBuffer {
  T* data;
  size_t count;
};

template <typename T>
struct RWStructuredBuffer {
  T* data;
  size_t count;
};

/// The strides are in bytes.
struct TensorView {
  unsigned char* data;
  unsigned int strides[5];
  unsigned int sizes[5];
  unsigned int dimensionCount;

  template <typename T>
  __host__ __device__ T* data_ptr() const {
    return reinterpret_cast<T*>(data);
  }
};

namespace ombre {

/// All memory, as a buffer that is indexed by address.
template <typename T>
struct Memory {
  __device__ __forceinline__ T& operator[](unsigned long long address) const { return *reinterpret_cast<T*>(address); }
};

template <typename To, typename From>
__device__ __forceinline__ void give(To& place, From value) {
  place = (To)value;
}

}  // namespace ombre
