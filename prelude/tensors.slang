// What kernels for slangtorch use: CUDA's thread numbers, and views of PyTorch's tensors.

__intrinsic_op(cuda_thread_id) uint3 cudaThreadIdx();
__intrinsic_op(cuda_block_id) uint3 cudaBlockIdx();
__intrinsic_op(cuda_block_size) uint3 cudaBlockDim();

/// Where a tensor starts.
__intrinsic_type(tensor_data) struct __TensorData<T> {}

/// The scalars in one `T`, and the bytes that a stride of one steps over.
internal __intrinsic_op(tensor_units) uint2 __unitsOf<T>(__TensorData<T> data);

/// Gives `answer`, which is about an axis that the tensor must have.
internal __intrinsic_op(tensor_axis) uint __ofAxis(uint answer, uint axis, uint axisCount);

/// False where an access would be a fault, since the host left the tensor out. Unchecked, that access does nothing.
internal __intrinsic_op(tensor_may_be_accessed) bool __mayBeAccessed<T>(__TensorData<T> data);

// Lowering and the hosts know the fields by their positions.
struct TensorView<T>
{
    __TensorData<T> __data;
    uint __strides[5];
    uint __sizes[5];
    uint __dims;

    __init() {}
    [__ImplicitConversion] __init(TorchTensor<T> tensor) { this = tensor.__view; }

    /// A tensor that was left out has the size zero along every axis.
    uint __axisCount() { return __mayBeAccessed(__data) ? __dims : 5u; }

    uint dims() { return __dims; }
    uint size(uint axis) { return __ofAxis(__sizes[axis], axis, __axisCount()); }
    uint stride(uint axis) { return __ofAxis(__strides[axis], axis, __axisCount()) * __unitsOf(__data).y; }

    __subscript(uint i0) -> T { [nonmutating] __intrinsic_op(tensor_element) ref; }
    __subscript(uint i0, uint i1) -> T { [nonmutating] __intrinsic_op(tensor_element) ref; }
    __subscript(uint i0, uint i1, uint i2) -> T { [nonmutating] __intrinsic_op(tensor_element) ref; }
    __subscript(uint i0, uint i1, uint i2, uint i3) -> T { [nonmutating] __intrinsic_op(tensor_element) ref; }
    __subscript(uint i0, uint i1, uint i2, uint i3, uint i4) -> T { [nonmutating] __intrinsic_op(tensor_element) ref; }
    __subscript<let N : int>(vector<uint, N> at) -> T { [nonmutating] __intrinsic_op(tensor_element) ref; }

    __intrinsic_op(tensor_element) T load(uint i0);
    __intrinsic_op(tensor_element) T load(uint i0, uint i1);
    __intrinsic_op(tensor_element) T load(uint i0, uint i1, uint i2);
    __intrinsic_op(tensor_element) T load(uint i0, uint i1, uint i2, uint i3);
    __intrinsic_op(tensor_element) T load(uint i0, uint i1, uint i2, uint i3, uint i4);
    __intrinsic_op(tensor_element) T load<let N : int>(vector<uint, N> at);

    void store(uint i0, T value) { this[i0] = value; }
    void store(uint i0, uint i1, T value) { this[i0, i1] = value; }
    void store(uint i0, uint i1, uint i2, T value) { this[i0, i1, i2] = value; }
    void store(uint i0, uint i1, uint i2, uint i3, T value) { this[i0, i1, i2, i3] = value; }
    void store(uint i0, uint i1, uint i2, uint i3, uint i4, T value) { this[i0, i1, i2, i3, i4] = value; }
    void store<let N : int>(vector<uint, N> at, T value) { this[at] = value; }

    Ptr<T> data_ptr() { return &this[0u]; }
    Ptr<T> data_ptr_at(uint i0) { return &this[i0]; }
    Ptr<T> data_ptr_at<let N : int>(vector<uint, N> at) { return &this[at]; }

#define TENSOR_ATOMIC(Name) \
    [ForceInline] void Interlocked##Name(uint i0, T value, out T old) { old = __atomic##Name(this[i0], value); } \
    [ForceInline] void Interlocked##Name<let N : int>(vector<uint, N> at, T value, out T old) \
    { \
        old = __atomic##Name(this[at], value); \
    }

    TENSOR_ATOMIC(Add)
    TENSOR_ATOMIC(Min)
    TENSOR_ATOMIC(Max)
    TENSOR_ATOMIC(And)
    TENSOR_ATOMIC(Or)
    TENSOR_ATOMIC(Xor)
    TENSOR_ATOMIC(Exchange)

    void InterlockedCompareExchange(uint at, T expected, T value)
    {
        __atomicCompareExchange(this[at], expected, value);
    }

    void InterlockedCompareExchange<let N : int>(vector<uint, N> at, T expected, T value)
    {
        __atomicCompareExchange(this[at], expected, value);
    }
}

/// What each access to a `DiffTensorView` does with derivatives.
interface IDiffTensorWrapper
{
    T load_forward<T : __BuiltinFloatingPointType, let N : int>(vector<uint, N> at);
    void load_backward<T : __BuiltinFloatingPointType, let N : int>(vector<uint, N> at, T gradient);
    void store_forward<T : __BuiltinFloatingPointType, let N : int>(vector<uint, N> at, T tangent);
    T store_backward<T : __BuiltinFloatingPointType, let N : int>(vector<uint, N> at);
    T loadOnce_forward<T : __BuiltinFloatingPointType, let N : int>(vector<uint, N> at);
    void loadOnce_backward<T : __BuiltinFloatingPointType, let N : int>(vector<uint, N> at, T gradient);
    void storeOnce_forward<T : __BuiltinFloatingPointType, let N : int>(vector<uint, N> at, T tangent);
    T storeOnce_backward<T : __BuiltinFloatingPointType, let N : int>(vector<uint, N> at);
}

// Backwards, a load adds to its gradient, and a store takes its gradient and leaves zero. The two that are used once
// for each element need no atomics: the one overwrites, and the other only reads.
struct AtomicAdd : IDiffTensorWrapper
{
    TensorView<float> diff;

#define TENSOR_RULES(load, store, load_backwards, store_backwards) \
    T load##_forward<T : __BuiltinFloatingPointType, let N : int>(vector<uint, N> at) \
    { \
        return T(__mayBeAccessed(diff.__data) ? diff[at] : 0.0); \
    } \
    void load##_backward<T : __BuiltinFloatingPointType, let N : int>(vector<uint, N> at, T d) \
    { \
        if (__mayBeAccessed(diff.__data)) load_backwards; \
    } \
    void store##_forward<T : __BuiltinFloatingPointType, let N : int>(vector<uint, N> at, T d) \
    { \
        if (__mayBeAccessed(diff.__data)) diff[at] = float(d); \
    } \
    T store##_backward<T : __BuiltinFloatingPointType, let N : int>(vector<uint, N> at) \
    { \
        return T(__mayBeAccessed(diff.__data) ? store_backwards : 0.0); \
    }

    TENSOR_RULES(load, store, __atomicAdd(diff[at], float(d)), __atomicExchange(diff[at], 0.0))
    TENSOR_RULES(loadOnce, storeOnce, diff[at] = float(d), diff[at])
}

struct DiffTensorView<T : __BuiltinFloatingPointType = float, A : IDiffTensorWrapper = AtomicAdd>
{
    TensorView<T> primal;
    A diff;

    __init() {}
    __init(TensorView<T> values) { primal = values; }
    __init(TensorView<T> values, A derivatives) { primal = values; diff = derivatives; }

    uint dims() { return primal.dims(); }
    uint size(uint axis) { return primal.size(axis); }
    uint stride(uint axis) { return primal.stride(axis); }

#define TENSOR_ACCESS(load, store) \
    [Differentiable] T load(uint i0) { return load(vector<uint, 1>(i0)); } \
    [Differentiable] void store(uint i0, T value) { store(vector<uint, 1>(i0), value); } \
    [ForwardDerivative(__##load##Forward)] [BackwardDerivative(__##load##Backward)] \
    T load<let N : int>(vector<uint, N> at) { return primal[at]; } \
    [ForwardDerivative(__##store##Forward)] [BackwardDerivative(__##store##Backward)] \
    void store<let N : int>(vector<uint, N> at, T value) { primal[at] = value; } \
    DifferentialPair<T> __##load##Forward<let N : int>(vector<uint, N> at) \
    { \
        return DifferentialPair<T>(primal[at], diff.load##_forward<T, N>(at)); \
    } \
    void __##load##Backward<let N : int>(vector<uint, N> at, T.Differential d) { diff.load##_backward<T, N>(at, d); } \
    void __##store##Forward<let N : int>(vector<uint, N> at, DifferentialPair<T> value) \
    { \
        primal[at] = value.p; \
        diff.store##_forward<T, N>(at, value.d); \
    } \
    void __##store##Backward<let N : int>(vector<uint, N> at, inout DifferentialPair<T> value) \
    { \
        value = DifferentialPair<T>(value.p, diff.store##_backward<T, N>(at)); \
    }

    TENSOR_ACCESS(load, store)
    TENSOR_ACCESS(loadOnce, storeOnce)

#define TENSOR_ACCESSORS(at) \
    [Differentiable] get { return load(at); } \
    [Differentiable] [nonmutating] set { store(at, newValue); }

    __subscript(uint i0) -> T { TENSOR_ACCESSORS(i0) }
    __subscript(uint i0, uint i1) -> T { TENSOR_ACCESSORS(uint2(i0, i1)) }
    __subscript(uint i0, uint i1, uint i2) -> T { TENSOR_ACCESSORS(uint3(i0, i1, i2)) }
    __subscript(uint i0, uint i1, uint i2, uint i3) -> T { TENSOR_ACCESSORS(uint4(i0, i1, i2, i3)) }
    __subscript<let N : int>(vector<uint, N> at) -> T { TENSOR_ACCESSORS(at) }
}

// A `[TorchEntryPoint]` function cannot see inside a tensor, so it runs to its end before any kernel does. It only
// lists commands for its host, and the data of a tensor is a number that names it.

internal __intrinsic_op(host_command) void __commandHost<each T>(String what, expand each T values);

void __setLaunchSize(uint3 grid, uint3 block) { __commandHost("size", grid, block); }

/// Commands run in order on one stream, so there is nothing to wait for.
void syncTorchCudaStream() {}

/// The host numbers its own tensors from zero up, and these go from the last number down.
static uint64_t __lastNewTensor;

struct TorchTensor<T>
{
    TensorView<T> __view;

    uint dims() { return __view.dims(); }
    uint size(uint axis) { return __view.size(axis); }
    uint stride(uint axis) { return __view.stride(axis); }
    TensorView<T> getView() { return __view; }
    void fillZero() { __commandHost("fill", this, 0); }
    void fillValue(T value) { __commandHost("fill", this, value); }

    static This alloc(uint x) { return __ofElements({x}, 1u); }
    static This alloc(uint x, uint y) { return __ofElements({x, y}, 2u); }
    static This alloc(uint x, uint y, uint z) { return __ofElements({x, y, z}, 3u); }
    static This alloc(uint x, uint y, uint z, uint w) { return __ofElements({x, y, z, w}, 4u); }
    static This alloc(uint x, uint y, uint z, uint w, uint v) { return __ofElements({x, y, z, w, v}, 5u); }
    static This emptyLike(This other) { return __ofScalars(other.__view.__sizes, other.dims()); }

    static This zerosLike(This other)
    {
        let made = emptyLike(other);
        made.fillZero();
        return made;
    }

    /// The components of a vector make one more axis.
    static This __ofElements(uint sizes[5], uint count)
    {
        uint width = __unitsOf(TensorView<T>().__data).x;
        if (width > 1u) sizes[count++] = width;
        return __ofScalars(sizes, count);
    }

    static This __ofScalars(uint sizes[5], uint count)
    {
        This made;
        made.__view.__data = __castPointer<__TensorData<T>>(--__lastNewTensor);
        made.__view.__sizes = sizes;
        made.__view.__dims = count;
        for (uint axis = min(count, 5u), stride = 1u; axis-- > 0u; stride *= sizes[axis])
            made.__view.__strides[axis] = stride;
        __commandHost("allocate", made);
        return made;
    }
}
