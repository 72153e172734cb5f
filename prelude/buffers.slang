// Structured, byte-address and constant buffers.

// The checker lets these two stand for what they hold.
__intrinsic_type(constant_buffer) struct ConstantBuffer<T> {}
__intrinsic_type(parameter_block) struct ParameterBlock<T> {}

// A buffer always has its target's default layout, so the other layouts are among the unsupported types.
interface IBufferDataLayout {}
struct DefaultDataLayout : IBufferDataLayout {}

internal __intrinsic_op(length) uint __elementCount<Buffer>(Buffer buffer);

// Hints to the driver that ombre does not need.
T NonUniformResourceIndex<T>(T index) { return index; }
T nonuniform<T>(T value) { return value; }
T asDynamicUniform<T>(T value) { return value; }

__intrinsic_type(buffer)
struct StructuredBuffer<T, L : IBufferDataLayout = DefaultDataLayout> : IArray<T>
{
    __subscript(uint index) -> T { __intrinsic_op(buffer_element) get; }
    __intrinsic_op(buffer_element) T Load(uint index);
    int getCount() { return int(__elementCount(this)); }
    void GetDimensions(out uint count, out uint stride)
    {
        count = __elementCount(this);
        stride = sizeof(T, DefaultDataLayout);
    }
}

__intrinsic_type(rw_buffer)
struct RWStructuredBuffer<T, L : IBufferDataLayout = DefaultDataLayout> : IRWArray<T>
{
    __subscript(uint index) -> T { [nonmutating] __intrinsic_op(buffer_element) ref; }
    __intrinsic_op(buffer_element) T Load(uint index);
    int getCount() { return int(__elementCount(this)); }
    void GetDimensions(out uint count, out uint stride)
    {
        count = __elementCount(this);
        stride = sizeof(T, DefaultDataLayout);
    }
}

/// Gives `address`, which must be a multiple of `alignment` unless that is zero.
internal __intrinsic_op(aligned) uint __aligned(uint address, uint alignment);

internal uint __wordAt(uint address) { return __aligned(address, 4u) >> 2u; }
internal uint __pairAt(uint address) { return __aligned(address, 8u) >> 3u; }

// The padding of a struct is neither read nor written, so other data may lie there.
internal __intrinsic_op(has_gaps) bool __hasGaps<T>(T any);
internal __intrinsic_op(used_bytes) Words __usedBytes<Words, T>(T any);
internal uint __usedBytesOf<T>(uint word)
{
    let any = reinterpret<T>(0u);
    if (!__hasGaps(any)) return 15u;
    return __usedBytes<Array<uint, (sizeof(T, DefaultDataLayout) + 3) / 4>>(any)[word];
}

internal interface __ByteAddressed
{
    uint __word(uint index);
}

extension<B : __ByteAddressed> B
{
    void GetDimensions(out uint bytes) { bytes = __elementCount(this) * 4u; }

    // Up to four bytes, in the low bits. They may straddle two words.
    uint __loadBytes(uint address, uint count)
    {
        uint skipped = address & 3u;
        uint bits = this.__word(address >> 2u) >> (8u * skipped);
        if (skipped + count > 4u) bits |= this.__word((address >> 2u) + 1u) << (32u - 8u * skipped);
        return bits;
    }

    // With constant shifts, so that a derivative can follow a half.
    uint __loadHalfWord(uint address)
    {
        uint word = this.__word(address >> 2u);
        return (address & 2u) == 0u ? word & 0xffffu : word >> 16u;
    }

    T __load<T>(uint address, uint alignment = 0u)
    {
        address = __aligned(__aligned(address, alignment), min(uint(alignof(T, DefaultDataLayout)), 4u));
        uint words[(sizeof(T, DefaultDataLayout) + 3) / 4];
        for (uint i = 0u; i < words.getCount(); i++)
        {
            if (__usedBytesOf<T>(i) == 0u) continue;
            uint at = address + 4u * i, count = min(uint(sizeof(T, DefaultDataLayout)) - 4u * i, 4u);
            if (alignof(T, DefaultDataLayout) >= 4) words[i] = this.__word((address >> 2u) + i);
            else if (alignof(T, DefaultDataLayout) == 1) words[i] = this.__loadBytes(at, count);
            else words[i] = this.__loadHalfWord(at) | (count == 4u ? this.__loadHalfWord(at + 2u) << 16u : 0u);
        }
        return reinterpret<T>(words);
    }

    uint Load(uint address) { return this.__word(__wordAt(address)); }
    T Load<T>(uint address) { return this.__load<T>(address); }
    T LoadAligned<T>(uint address, uint alignment = 0u) { return this.__load<T>(address, alignment); }
    uint2 Load2(uint address) { return this.__load<uint2>(address); }
    uint3 Load3(uint address) { return this.__load<uint3>(address); }
    uint4 Load4(uint address) { return this.__load<uint4>(address); }
    uint2 Load2Aligned(uint address, uint alignment = 0u) { return this.__load<uint2>(address, alignment); }
    uint3 Load3Aligned(uint address, uint alignment = 0u) { return this.__load<uint3>(address, alignment); }
    uint4 Load4Aligned(uint address, uint alignment = 0u) { return this.__load<uint4>(address, alignment); }
}

__intrinsic_type(bytes)
struct ByteAddressBuffer : __ByteAddressed
{
    __intrinsic_op(buffer_element) uint __word(uint index);
}

__intrinsic_type(rw_bytes)
struct RWByteAddressBuffer : __ByteAddressed
{
    __intrinsic_op(buffer_element) uint __word(uint index);
    __subscript(uint index) -> uint { [nonmutating] __intrinsic_op(buffer_element) ref; }

    // Another invocation may own the rest of the word, so a part of one is replaced atomically.
    void __storeByte(uint address, uint byte)
    {
        uint shift = 8u * (address & 3u);
        __atomicAnd(this[address >> 2u], ~(0xffu << shift));
        __atomicOr(this[address >> 2u], (byte & 0xffu) << shift);
    }

    void __storeHalfWord(uint address, uint bits)
    {
        if ((address & 2u) == 0u)
        {
            __atomicAnd(this[address >> 2u], 0xffff0000u);
            __atomicOr(this[address >> 2u], bits & 0xffffu);
        }
        else
        {
            __atomicAnd(this[address >> 2u], 0xffffu);
            __atomicOr(this[address >> 2u], bits << 16u);
        }
    }

    // `used` has a bit for each byte of `word`. A gap never comes before a byte at an odd address.
    void __storeUsedBytes(uint address, uint word, uint used, bool isAligned)
    {
        if (isAligned && used == 15u)
        {
            this[address >> 2u] = word;
            return;
        }
        if ((used & 3u) == 3u) __storeHalfWord(address, word);
        else if ((used & 1u) != 0u) __storeByte(address, word);
        if ((used & 12u) == 12u) __storeHalfWord(address + 2u, word >> 16u);
        else if ((used & 4u) != 0u) __storeByte(address + 2u, word >> 16u);
    }

    void Store<T>(uint address, T value, uint alignment = 0u)
    {
        address = __aligned(__aligned(address, alignment), min(uint(alignof(T, DefaultDataLayout)), 4u));
        let words = reinterpret<Array<uint, (sizeof(T, DefaultDataLayout) + 3) / 4>>(value);
        if (__hasGaps(value))
        {
            for (uint i = 0u; i < words.getCount(); i++)
                __storeUsedBytes(address + 4u * i, words[i], __usedBytesOf<T>(i), alignof(T, DefaultDataLayout) >= 4);
        }
        else if (alignof(T, DefaultDataLayout) >= 4)
        {
            for (uint i = 0u; i < words.getCount(); i++) this[(address >> 2u) + i] = words[i];
        }
        else if (alignof(T, DefaultDataLayout) == 2)
        {
            for (uint i = 0u; i < sizeof(T, DefaultDataLayout) / 2; i++)
                __storeHalfWord(address + 2u * i, (i & 1u) == 0u ? words[i >> 1u] : words[i >> 1u] >> 16u);
        }
        else
        {
            for (uint i = 0u; i < sizeof(T, DefaultDataLayout); i++)
                __storeByte(address + i, words[i >> 2u] >> (8u * (i & 3u)));
        }
    }

    void Store(uint address, uint value) { this[__wordAt(address)] = value; }
    void StoreAligned<T>(uint address, T value) { Store<T>(address, value); }
    void Store2(uint address, uint2 value, uint alignment = 0u) { Store<uint2>(address, value, alignment); }
    void Store3(uint address, uint3 value, uint alignment = 0u) { Store<uint3>(address, value, alignment); }
    void Store4(uint address, uint4 value, uint alignment = 0u) { Store<uint4>(address, value, alignment); }
    void Store2Aligned(uint address, uint2 value) { Store<uint2>(address, value); }
    void Store3Aligned(uint address, uint3 value) { Store<uint3>(address, value); }
    void Store4Aligned(uint address, uint4 value) { Store<uint4>(address, value); }

    void InterlockedCompareStore(uint address, uint expected, uint value)
    {
        __atomicCompareExchange(this[__wordAt(address)], expected, value);
    }

    void InterlockedCompareExchange(uint address, uint expected, uint value, out uint old)
    {
        old = __atomicCompareExchange(this[__wordAt(address)], expected, value);
    }

    // A half shares its word, so it is added by trying until no other invocation came between.
    void InterlockedAddF16(uint address, half value, out half old)
    {
        address = __aligned(address, 2u);
        uint shift = 8u * (address & 3u);
        uint seen = this[address >> 2u];
        uint expected;
        do
        {
            expected = seen;
            old = reinterpret<half>(expected >> shift);
            uint word = (expected & ~(0xffffu << shift)) | (reinterpret<uint>(old + value) << shift);
            seen = __atomicCompareExchange(this[address >> 2u], expected, word);
        } while (seen != expected);
    }

    void InterlockedAddF16Emulated(uint address, half value, out half old) { InterlockedAddF16(address, value, old); }
    void InterlockedAddF32(uint address, float value) { __atomicAdd(this[__wordAt(address)], value); }
    void InterlockedAddF32(uint at, float value, out float old) { old = __atomicAdd(this[__wordAt(at)], value); }

    void InterlockedCompareStoreFloatBitwise(uint address, float expected, float value)
    {
        InterlockedCompareStore(address, asuint(expected), asuint(value));
    }

    void InterlockedCompareExchangeFloatBitwise(uint address, float expected, float value, out float old)
    {
        old = asfloat(__atomicCompareExchange(this[__wordAt(address)], asuint(expected), asuint(value)));
    }

    void InterlockedExchangeFloat(uint address, float value, out float old)
    {
        old = asfloat(__atomicExchange(this[__wordAt(address)], asuint(value)));
    }

    // With a 64-bit value, the index counts pairs of words.
    void InterlockedCompareExchangeU64(uint address, uint64_t expected, uint64_t value, out uint64_t old)
    {
        old = __atomicCompareExchange(this[__pairAt(address)], expected, value);
    }

    void InterlockedCompareExchange64(uint address, uint64_t expected, uint64_t value, out uint64_t old)
    {
        InterlockedCompareExchangeU64(address, expected, value, old);
    }

    void InterlockedCompareStore64(uint address, uint64_t expected, uint64_t value)
    {
        __atomicCompareExchange(this[__pairAt(address)], expected, value);
    }

    void InterlockedAddI64(uint address, int64_t value) { InterlockedAddU64(address, value); }
    void InterlockedAddI64(uint address, int64_t value, out int64_t old) { old = InterlockedAddU64(address, value); }
}

// Inside the buffer's methods, their names hide the `Interlocked` functions.
internal __intrinsic_op(atomic_compare_exchange)
T __atomicCompareExchange<T, Word>(inout Word word, T expected, T value);

#define BYTE_ATOMIC(Name, op) \
    internal __intrinsic_op(op) T __atomic##Name<T, Word>(inout Word word, T value); \
    extension RWByteAddressBuffer \
    { \
        void Interlocked##Name(uint at, uint x) { __atomic##Name(this[__wordAt(at)], x); } \
        void Interlocked##Name(uint at, uint x, out uint old) { old = __atomic##Name(this[__wordAt(at)], x); } \
        uint64_t Interlocked##Name##U64(uint at, uint64_t x) { return __atomic##Name(this[__pairAt(at)], x); } \
    }

BYTE_ATOMIC(Add, atomic_add)
BYTE_ATOMIC(Min, atomic_min)
BYTE_ATOMIC(Max, atomic_max)
BYTE_ATOMIC(And, atomic_and)
BYTE_ATOMIC(Or, atomic_or)
BYTE_ATOMIC(Xor, atomic_xor)
BYTE_ATOMIC(Exchange, atomic_exchange)
