// Barriers and atomics. An atomic is always a primitive: a function in between would work on a copy of the place.

__intrinsic_op(barrier) void GroupMemoryBarrierWithGroupSync();
__intrinsic_op(barrier) void DeviceMemoryBarrierWithGroupSync();
__intrinsic_op(barrier) void AllMemoryBarrierWithGroupSync();

__intrinsic_op(fence) void GroupMemoryBarrier();
__intrinsic_op(fence) void DeviceMemoryBarrier();
__intrinsic_op(fence) void AllMemoryBarrier();

typealias IAtomicable = __BuiltinArithmeticType;
typealias IArithmeticAtomicable = __BuiltinArithmeticType;
typealias IBitAtomicable = __BuiltinIntegerType;

__intrinsic_op(atomic_add) void InterlockedAdd<T : IAtomicable>(inout T place, T value);
__intrinsic_op(atomic_add) void InterlockedAdd<T : IAtomicable>(inout T place, T value, out T old);
__intrinsic_op(atomic_min) void InterlockedMin<T : IAtomicable>(inout T place, T value);
__intrinsic_op(atomic_min) void InterlockedMin<T : IAtomicable>(inout T place, T value, out T old);
__intrinsic_op(atomic_max) void InterlockedMax<T : IAtomicable>(inout T place, T value);
__intrinsic_op(atomic_max) void InterlockedMax<T : IAtomicable>(inout T place, T value, out T old);
__intrinsic_op(atomic_and) void InterlockedAnd<T : IBitAtomicable>(inout T place, T value);
__intrinsic_op(atomic_and) void InterlockedAnd<T : IBitAtomicable>(inout T place, T value, out T old);
__intrinsic_op(atomic_or) void InterlockedOr<T : IBitAtomicable>(inout T place, T value);
__intrinsic_op(atomic_or) void InterlockedOr<T : IBitAtomicable>(inout T place, T value, out T old);
__intrinsic_op(atomic_xor) void InterlockedXor<T : IBitAtomicable>(inout T place, T value);
__intrinsic_op(atomic_xor) void InterlockedXor<T : IBitAtomicable>(inout T place, T value, out T old);
__intrinsic_op(atomic_exchange) void InterlockedExchange<T : IAtomicable>(inout T place, T value);
__intrinsic_op(atomic_exchange) void InterlockedExchange<T : IAtomicable>(inout T place, T value, out T old);

__intrinsic_op(atomic_compare_exchange)
void InterlockedCompareStore<T : IAtomicable>(inout T place, T expected, T value);

__intrinsic_op(atomic_compare_exchange)
void InterlockedCompareExchange<T : IAtomicable>(inout T place, T expected, T value, out T old);

__intrinsic_op(atomic_compare_exchange)
void InterlockedCompareStoreFloatBitwise<T : IAtomicable>(inout T place, T expected, T value);

__intrinsic_op(atomic_compare_exchange)
void InterlockedCompareExchangeFloatBitwise<T : IAtomicable>(inout T place, T expected, T value, out T old);

enum MemoryOrder { Relaxed, Acquire, Release, AcquireRelease, SeqCst }

// Slang's own names for the primitives, which shaders use on what a pointer points to.
#define PLAIN_ATOMIC(op, Kind) \
    __intrinsic_op(op) T __##op<T : Kind>(inout T place, T value, MemoryOrder order = MemoryOrder.Relaxed);

PLAIN_ATOMIC(atomic_add, IAtomicable)
PLAIN_ATOMIC(atomic_sub, IAtomicable)
PLAIN_ATOMIC(atomic_min, IAtomicable)
PLAIN_ATOMIC(atomic_max, IAtomicable)
PLAIN_ATOMIC(atomic_exchange, IAtomicable)
PLAIN_ATOMIC(atomic_and, IBitAtomicable)
PLAIN_ATOMIC(atomic_or, IBitAtomicable)
PLAIN_ATOMIC(atomic_xor, IBitAtomicable)

struct Atomic<T : IAtomicable>
{
    T __value;

    [__ImplicitConversion] __init(T value) { __value = value; }
    T load(MemoryOrder order = MemoryOrder.Relaxed) { return __value; }
    [mutating] __intrinsic_op(atomic_exchange) void store(T value, MemoryOrder order = MemoryOrder.Relaxed);

    [mutating] __intrinsic_op(atomic_compare_exchange)
    T compareExchange(
        T expected, T value, MemoryOrder onSuccess = MemoryOrder.Relaxed, MemoryOrder onFailure = MemoryOrder.Relaxed);

    [mutating] __intrinsic_op(atomic_exchange) T exchange(T value, MemoryOrder order = MemoryOrder.Relaxed);
    [mutating] __intrinsic_op(atomic_add) T add(T value, MemoryOrder order = MemoryOrder.Relaxed);
    [mutating] __intrinsic_op(atomic_sub) T sub(T value, MemoryOrder order = MemoryOrder.Relaxed);
    [mutating] __intrinsic_op(atomic_min) T min(T value, MemoryOrder order = MemoryOrder.Relaxed);
    [mutating] __intrinsic_op(atomic_max) T max(T value, MemoryOrder order = MemoryOrder.Relaxed);
    [mutating] __intrinsic_op(atomic_add) void reduceAdd(T value, MemoryOrder order = MemoryOrder.Relaxed);
    [mutating] __intrinsic_op(atomic_sub) void reduceSub(T value, MemoryOrder order = MemoryOrder.Relaxed);
    [mutating] __intrinsic_op(atomic_min) void reduceMin(T value, MemoryOrder order = MemoryOrder.Relaxed);
    [mutating] __intrinsic_op(atomic_max) void reduceMax(T value, MemoryOrder order = MemoryOrder.Relaxed);
}

extension<T : IBitAtomicable> Atomic<T>
{
    [mutating] __intrinsic_op(atomic_and) T and(T value, MemoryOrder order = MemoryOrder.Relaxed);
    [mutating] __intrinsic_op(atomic_or) T or(T value, MemoryOrder order = MemoryOrder.Relaxed);
    [mutating] __intrinsic_op(atomic_xor) T xor(T value, MemoryOrder order = MemoryOrder.Relaxed);
    [mutating] __intrinsic_op(atomic_increment) T increment(MemoryOrder order = MemoryOrder.Relaxed);
    [mutating] __intrinsic_op(atomic_decrement) T decrement(MemoryOrder order = MemoryOrder.Relaxed);
    [mutating] __intrinsic_op(atomic_and) void reduceAnd(T value, MemoryOrder order = MemoryOrder.Relaxed);
    [mutating] __intrinsic_op(atomic_or) void reduceOr(T value, MemoryOrder order = MemoryOrder.Relaxed);
    [mutating] __intrinsic_op(atomic_xor) void reduceXor(T value, MemoryOrder order = MemoryOrder.Relaxed);
    [mutating] __intrinsic_op(atomic_increment) void reduceInc(MemoryOrder order = MemoryOrder.Relaxed);
    [mutating] __intrinsic_op(atomic_decrement) void reduceDec(MemoryOrder order = MemoryOrder.Relaxed);
}

__intrinsic_op(atomic_add) void operator+=<T : IAtomicable>(inout Atomic<T> place, T value);
__intrinsic_op(atomic_sub) void operator-=<T : IAtomicable>(inout Atomic<T> place, T value);
__intrinsic_op(atomic_and) void operator&=<T : IBitAtomicable>(inout Atomic<T> place, T value);
__intrinsic_op(atomic_or) void operator|=<T : IBitAtomicable>(inout Atomic<T> place, T value);
__intrinsic_op(atomic_xor) void operator^=<T : IBitAtomicable>(inout Atomic<T> place, T value);
__intrinsic_op(atomic_increment) __postfix T operator++<T : IBitAtomicable>(inout Atomic<T> place);
__intrinsic_op(atomic_increment) __prefix void operator++<T : IBitAtomicable>(inout Atomic<T> place);
__intrinsic_op(atomic_decrement) __postfix T operator--<T : IBitAtomicable>(inout Atomic<T> place);
__intrinsic_op(atomic_decrement) __prefix void operator--<T : IBitAtomicable>(inout Atomic<T> place);
