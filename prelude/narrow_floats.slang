// Floats that are only stored: convert to `float` to compute. Conversions round to nearest, ties to even, and
// have a slope of 1.

interface __NarrowFloat
{
    __init(float value);
    float __widen();
}

extension float
{
    __init<T : __NarrowFloat>(T value) { this = value.__widen(); }
}

extension half
{
    __init<T : __NarrowFloat>(T value) { this = half(value.__widen()); }
}

extension<T : __BuiltinFloatingPointType, let N : int> vector<T, N>
{
    [__ImplicitConversion] __init<U : __NarrowFloat>(__NarrowVector<U, N> values)
    {
        [ForceUnroll] for (int i = 0; i < N; i++) this[i] = T(values[i].__widen());
    }
}

// What the checker takes `vector<T, N>` to mean for these.
struct __NarrowVector<T : __NarrowFloat, let N : int>
{
    T __elements[N];

    __init(T value) { __elements = makeArrayFromElement<T, N>(value); }
    __init(T x, T y) { __elements = { x, y }; }
    __init(T x, T y, T z) { __elements = { x, y, z }; }
    __init(T x, T y, T z, T w) { __elements = { x, y, z, w }; }

    [__ImplicitConversion] __init<U : __BuiltinFloatingPointType>(vector<U, N> values)
    {
        [ForceUnroll] for (int i = 0; i < N; i++) __elements[i] = T(float(values[i]));
    }

    __subscript(int index) -> T { get { return __elements[index]; } set { __elements[index] = newValue; } }
    property T x { get { return this[0]; } set { this[0] = newValue; } }
    property T y { get { return this[1]; } set { this[1] = newValue; } }
    property T z { get { return this[2]; } set { this[2] = newValue; } }
    property T w { get { return this[3]; } set { this[3] = newValue; } }
}

// The top half of a float.
struct BFloat16 : __NarrowFloat
{
    uint16_t __bits;

    __init(float value)
    {
        uint bits = asuint(value);
        __bits = uint16_t(isnan(value) ? 0x7fffu : (bits + (0x7fffu + ((bits >> 16u) & 1u))) >> 16u);
    }

    float __widen() { return asfloat(uint(__bits) << 16u); }
}

BFloat16 dot<let N : int>(vector<BFloat16, N> a, vector<BFloat16, N> b)
{
    return BFloat16(dot(vector<float, N>(a), vector<float, N>(b)));
}

uint __roundOff(uint bits, uint count) { return (bits + (1u << (count - 1u)) - 1u + ((bits >> count) & 1u)) >> count; }

// Too large a value becomes the largest finite one, as in CUDA. All ones is NaN in both formats.
uint8_t __toFloat8(float value, uint mantissaBits, uint bias, float largest)
{
    float size = min(abs(detach(value)), largest);
    uint normal = __roundOff(asuint(size) - ((127u - bias) << 23u), 23u - mantissaBits);
    uint subnormal = uint(round(size * float(1u << (bias - 1u + mantissaBits))));
    uint bits = isnan(value) ? 0x7fu : subnormal <= (1u << mantissaBits) ? subnormal : normal;
    return __attach(uint8_t(bits | ((asuint(detach(value)) >> 24u) & 0x80u)), clamp(value, -largest, largest));
}

struct FloatE4M3 : __NarrowFloat
{
    uint8_t __bits;

    __init(float value) { __bits = __toFloat8(value, 3u, 7u, 448.0); }

    // Set into a half, the same bits give 1/256 of the value. There is no infinity.
    float __widen()
    {
        uint bits = detach(uint(__bits)), size = bits & 0x7fu;
        return __attach(f16tof32(((bits & 0x80u) << 8u) | (size == 0x7fu ? 0x7fffu : size << 7u)) * 256.0, __bits);
    }
}

// The top half of a half.
struct FloatE5M2 : __NarrowFloat
{
    uint8_t __bits;

    __init(float value) { __bits = __toFloat8(value, 2u, 15u, 57344.0); }
    float __widen() { return __attach(f16tof32(detach(uint(__bits)) << 8u), __bits); }
}
