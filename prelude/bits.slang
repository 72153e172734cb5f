// Bit casts, bit counting and bit fields.

__intrinsic_op(bit_cast) To bit_cast<To, From>(From value);
__intrinsic_op(reinterpret) To reinterpret<To, From>(From value);
internal __intrinsic_op(bitcast) To __castElements<To, From>(From value);
// Gives `value`, with the derivative of `source`. Either may be a `uint8_t` that holds the other as an 8-bit float.
internal __intrinsic_op(attach) T __attach<T, Source>(T value, Source source);

__Like<T, int> asint<T : __LogicalElements>(T x) { return __Like<T, int>(x); }
__Like<T, int> asint<T : __FloatElements>(T x) { return __castElements<__Like<T, int>>(__Like<T, float>(x)); }
__Like<T, uint> asuint<T : __LogicalElements>(T x) { return __Like<T, uint>(x); }
__Like<T, uint> asuint<T : __FloatElements>(T x) { return __castElements<__Like<T, uint>>(__Like<T, float>(x)); }
__Like<T, float> asfloat<T : __LogicalElements>(T x) { return __castElements<__Like<T, float>>(__Like<T, uint>(x)); }
__Like<T, float> asfloat<T : __FloatElements>(T x) { return __Like<T, float>(x); }

__Like<T, int16_t> asint16<T : __LogicalElements>(T x) { return __Like<T, int16_t>(x); }
__Like<T, int16_t> asint16<T : __FloatElements>(T x) { return __Like<T, int16_t>(asuint16(x)); }
__Like<T, uint16_t> asuint16<T : __LogicalElements>(T x) { return __Like<T, uint16_t>(x); }
__Like<T, uint16_t> asuint16<T : __FloatElements>(T x) { return __castElements<__Like<T, uint16_t>>(asfloat16(x)); }
__Like<T, half> asfloat16<T : __LogicalElements>(T x) { return __castElements<__Like<T, half>>(asuint16(x)); }
__Like<T, half> asfloat16<T : __FloatElements>(T x) { return __Like<T, half>(x); }

__Like<T, double> asdouble<T : __IntegerElements>(T low, T high)
{
    let upper = __Like<T, uint64_t>(high) << __Like<T, uint64_t>(32);
    return __castElements<__Like<T, double>>(upper | __Like<T, uint64_t>(asuint(low)));
}

void asuint<T : __FloatElements>(T x, out __Like<T, uint> low, out __Like<T, uint> high)
{
    let bits = __castElements<__Like<T, uint64_t>>(__Like<T, double>(x));
    low = __Like<T, uint>(bits);
    high = __Like<T, uint>(bits >> __Like<T, uint64_t>(32));
}

internal __intrinsic_op(pack_half) To __packHalf<To, From>(From value);
internal __intrinsic_op(unpack_half) To __unpackHalf<To, From>(From bits);
__Like<T, uint> f32tof16<T : __FloatElements>(T x) { return __packHalf<__Like<T, uint>>(__Like<T, float>(x)); }
__Like<T, half> f32tof16_<T : __FloatElements>(T x) { return __Like<T, half>(x); }
__Like<T, float> f16tof32<T : __IntegerElements>(T x) { return __unpackHalf<__Like<T, float>>(__Like<T, uint>(x)); }
__Like<T, float> f16tof32<T : __FloatElements>(T x) { return __Like<T, float>(x); }

// Floats of one sign are ordered as their bits are, so the neighbour is one count away.
T __nextAfter<T : __BuiltinFloatingPointType, Bits : __BuiltinIntegerType>(T x, T target)
{
    if (isnan(x) || isnan(target)) return x + target;
    if (x == target) return target;
    if (x == T(0)) return copysign(reinterpret<T>(Bits(1)), target);
    return reinterpret<T>(reinterpret<Bits>(x) + Bits((x < target) == (x > T(0)) ? 1 : -1));
}

T nextafter<T : __BuiltinFloatingPointType>(T x, T target)
{
    T from = detach(x), to = detach(target);
    return __attach(sizeof(T) == 8 ? __nextAfter<T, uint64_t>(from, to) : __nextAfter<T, uint>(from, to), x);
}

vector<T, N> nextafter<T : __BuiltinFloatingPointType, let N : int>(vector<T, N> x, vector<T, N> target)
{
    [ForceUnroll] for (int i = 0; i < N; i++) x[i] = nextafter(x[i], target[i]);
    return x;
}

__intrinsic_op(count_bits) T __countBits<T : __IntegerElements>(T x);
internal __intrinsic_op(highest_bit) T __highestBit<T>(T x);
internal __intrinsic_op(lowest_bit) T __lowestBit<T>(T x);
__intrinsic_op(reverse_bits) T reversebits<T : __IntegerElements>(T x);
__Like<T, uint> countbits<T : __IntegerElements>(T x) { return __Like<T, uint>(__countBits(x)); }

// Both give all ones where there is no such bit. In a negative number, the highest bit that counts is a zero.
__Like<T, uint> firstbitlow<T : __IntegerElements>(T x)
{
    if (sizeof(__Element<T>) == 8) return __Like<T, uint>(__lowestBit(x));
    return __lowestBit(__Like<T, uint>(x));
}

__Like<T, uint> firstbithigh<T : __IntegerElements>(T x)
{
    T bits = __select(x < T(0), ~x, x);
    if (sizeof(__Element<T>) == 8) return __Like<T, uint>(__highestBit(__Like<T, uint64_t>(bits)));
    return __highestBit(__Like<T, uint>(bits));
}

// A shift by the whole width would shift by nothing.
T __lowBits<T : __IntegerElements>(uint count)
{
    return count >= 8u * uint(sizeof(__Element<T>)) ? ~T(0) : (T(1) << T(count)) - T(1);
}

// A signed type extends the field's top bit.
T bitfieldExtract<T : __IntegerElements>(T x, uint offset, uint count)
{
    uint spare = 8u * uint(sizeof(__Element<T>)) - count;
    return count == 0u ? T(0) : T(x << T(spare - offset)) >> T(spare);
}

T bitfieldInsert<T : __IntegerElements>(T base, T field, uint offset, uint count)
{
    T mask = __lowBits<T>(count) << T(offset);
    return (base & ~mask) | ((field << T(offset)) & mask);
}
