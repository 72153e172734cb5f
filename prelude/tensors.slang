// What kernels for slangtorch use: CUDA's thread numbers, and views of PyTorch's tensors.

__intrinsic_op(cuda_thread_id) uint3 cudaThreadIdx();
__intrinsic_op(cuda_block_id) uint3 cudaBlockIdx();
__intrinsic_op(cuda_block_size) uint3 cudaBlockDim();

/// Where a tensor starts.
__intrinsic_type(tensor_data) struct __TensorData<T> {}

/// The scalars in one `T`, and the bytes that a stride of one steps over.
internal __intrinsic_op(tensor_units) uint2 __unitsOf<T>(__TensorData<T> data);

// Lowering and the hosts know the fields by their positions.
struct TensorView<T>
{
    __TensorData<T> __data;
    uint __strides[5];
    uint __sizes[5];
    uint __dims;

    __init() {}
    [__ImplicitConversion] __init(TorchTensor<T> tensor) { this = tensor.__view; }

    uint dims() { return __dims; }
    uint size(uint axis) { return __sizes[axis]; }
    uint stride(uint axis) { return __strides[axis] * __unitsOf(__data).y; }

    __subscript(uint x) -> T { [nonmutating] __intrinsic_op(tensor_element) ref; }
    __subscript(uint x, uint y) -> T { [nonmutating] __intrinsic_op(tensor_element) ref; }
    __subscript(uint x, uint y, uint z) -> T { [nonmutating] __intrinsic_op(tensor_element) ref; }
    __subscript(uint x, uint y, uint z, uint w) -> T { [nonmutating] __intrinsic_op(tensor_element) ref; }
    __subscript(uint x, uint y, uint z, uint w, uint v) -> T { [nonmutating] __intrinsic_op(tensor_element) ref; }
    __subscript<let N : int>(vector<uint, N> at) -> T { [nonmutating] __intrinsic_op(tensor_element) ref; }

    __intrinsic_op(tensor_element) T load(uint x);
    __intrinsic_op(tensor_element) T load(uint x, uint y);
    __intrinsic_op(tensor_element) T load(uint x, uint y, uint z);
    __intrinsic_op(tensor_element) T load(uint x, uint y, uint z, uint w);
    __intrinsic_op(tensor_element) T load(uint x, uint y, uint z, uint w, uint v);
    __intrinsic_op(tensor_element) T load<let N : int>(vector<uint, N> at);

    void store(uint x, T value) { this[x] = value; }
    void store(uint x, uint y, T value) { this[x, y] = value; }
    void store(uint x, uint y, uint z, T value) { this[x, y, z] = value; }
    void store(uint x, uint y, uint z, uint w, T value) { this[x, y, z, w] = value; }
    void store(uint x, uint y, uint z, uint w, uint v, T value) { this[x, y, z, w, v] = value; }
    void store<let N : int>(vector<uint, N> at, T value) { this[at] = value; }

    Ptr<T> data_ptr() { return &this[0u]; }
    Ptr<T> data_ptr_at(uint x) { return &this[x]; }
    Ptr<T> data_ptr_at<let N : int>(vector<uint, N> at) { return &this[at]; }

#define TENSOR_ATOMIC(Name) \
    [ForceInline] void Interlocked##Name(uint x, T value, out T old) { old = __atomic##Name(this[x], value); } \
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

    void InterlockedCompareExchange(uint x, T expected, T value) { __atomicCompareExchange(this[x], expected, value); }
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
    T load##_forward<T : __BuiltinFloatingPointType, let N : int>(vector<uint, N> at) { return T(diff[at]); } \
    void load##_backward<T : __BuiltinFloatingPointType, let N : int>(vector<uint, N> at, T d) { load_backwards; } \
    void store##_forward<T : __BuiltinFloatingPointType, let N : int>(vector<uint, N> at, T d) { diff[at] = float(d); } \
    T store##_backward<T : __BuiltinFloatingPointType, let N : int>(vector<uint, N> at) { return T(store_backwards); }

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
    [Differentiable] T load(uint x) { return load(vector<uint, 1>(x)); } \
    [Differentiable] void store(uint x, T value) { store(vector<uint, 1>(x), value); } \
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

    __subscript(uint x) -> T { TENSOR_ACCESSORS(x) }
    __subscript(uint x, uint y) -> T { TENSOR_ACCESSORS(uint2(x, y)) }
    __subscript(uint x, uint y, uint z) -> T { TENSOR_ACCESSORS(uint3(x, y, z)) }
    __subscript(uint x, uint y, uint z, uint w) -> T { TENSOR_ACCESSORS(uint4(x, y, z, w)) }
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
