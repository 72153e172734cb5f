// How scalars, vectors, matrices and arrays meet the built-in interfaces. The types and their operators are the
// checker's, and so is their conformance to the marker interfaces below.

// Scalars, vectors and matrices, by the kind of their elements.
interface __Elements : IComparable, IDefaultInitializable {}
interface __NumericElements : __Elements, IArithmetic {}
interface __SignedElements : __NumericElements {}
interface __LogicalElements : __Elements, ILogical {}
interface __IntegerElements : __NumericElements, __LogicalElements, IInteger {}
interface __FloatElements : __SignedElements, IFloat {}

// Scalars only.
interface __BuiltinType : __Elements {}
interface __BuiltinArithmeticType : __BuiltinType, __NumericElements, IRangedValue
{
    associatedtype __WideNumber : __BuiltinArithmeticType;
}
interface __BuiltinSignedArithmeticType : __BuiltinArithmeticType, __SignedElements {}
interface __BuiltinLogicalType : __BuiltinType, __LogicalElements {}
interface __BuiltinIntegerType : __BuiltinArithmeticType, __BuiltinLogicalType, __IntegerElements {}
interface __BuiltinRealType : __BuiltinSignedArithmeticType {}
interface __BuiltinFloatingPointType : __BuiltinRealType, __FloatElements
{
    associatedtype __WideReal : __BuiltinFloatingPointType;
}

// The type in which a function works. It is `T` itself, except that halves become floats: the square of a half overflows
// past 256. `__WideNumbers` also takes integers.
typealias __Wide<T : __FloatElements> = __Like<T, __Element<T>.__WideReal>;
typealias __WideNumbers<T : __NumericElements> = __Like<T, __Element<T>.__WideNumber>;

extension<T : __BuiltinIntegerType> T { typealias __WideNumber = T; }
extension half { typealias __WideNumber = float; typealias __WideReal = float; }
extension float { typealias __WideNumber = float; typealias __WideReal = float; }
extension double { typealias __WideNumber = double; typealias __WideReal = double; }

[Differentiable] __intrinsic_op(first_element) __Element<T> __firstElement<T : __Elements>(T x);

// Shaders use these two to convert between generic number types.
[Differentiable] T __realCast<T : __BuiltinRealType, U : __BuiltinRealType>(U x) { return T(x); }
T __intCast<T : __BuiltinArithmeticType, U : __BuiltinArithmeticType>(U x) { return T(x); }

// Vectors and matrices are ordered, and converted to a scalar, by their first element.
extension<T : __Elements> T
{
    bool equals(T other) { return __all(this == other); }
    bool lessThan(T other) { return __firstElement(this) < __firstElement(other); }
    bool lessThanOrEquals(T other) { return __firstElement(this) <= __firstElement(other); }
}

extension<T : __NumericElements> T
{
    [Differentiable] T add(T other) { return this + other; }
    [Differentiable] T sub(T other) { return this - other; }
    [Differentiable] T mul(T other) { return this * other; }
    [Differentiable] T div(T other) { return this / other; }
    [Differentiable] T mod(T other) { return this % other; }
    [Differentiable] T neg() { return -this; }
    T __lesser(T other) { return min(this, other); }
    T __greater(T other) { return max(this, other); }
}

extension<T : __FloatElements> T
{
    [Differentiable] T scale<S : __BuiltinFloatingPointType>(S factor) { return this * T(factor); }
    [Differentiable] float toFloat() { return float(__firstElement(this)); }
    [Differentiable] T __lesserFloat(T other) { return min(this, other); }
    [Differentiable] T __greaterFloat(T other) { return max(this, other); }
    static T getPi() { return T(3.141592653589793l); }
}

extension<T : __LogicalElements> T
{
    T shl(int count) { return T(this << T(count)); }
    T shr(int count) { return T(this >> T(count)); }
    T bitAnd(T other) { return this & other; }
    T bitOr(T other) { return this | other; }
    T bitXor(T other) { return this ^ other; }
    T bitNot() { return ~this; }
    T and(T other) { return T((this != T(0)) & (other != T(0))); }
    T or(T other) { return T((this != T(0)) | (other != T(0))); }
    T not() { return T(this == T(0)); }
}

extension<T : __IntegerElements> T
{
    int toInt() { return int(__firstElement(this)); }
    uint toUInt() { return uint(__firstElement(this)); }
    int64_t toInt64() { return int64_t(__firstElement(this)); }
    uint64_t toUInt64() { return uint64_t(__firstElement(this)); }
}

extension int8_t { static const int8_t minValue = -128; static const int8_t maxValue = 127; }
extension uint8_t { static const uint8_t minValue = 0; static const uint8_t maxValue = 255; }
extension int16_t { static const int16_t minValue = -32768; static const int16_t maxValue = 32767; }
extension uint16_t { static const uint16_t minValue = 0; static const uint16_t maxValue = 65535; }
extension int { static const int minValue = -2147483647 - 1; static const int maxValue = 2147483647; }
extension uint { static const uint minValue = 0u; static const uint maxValue = 4294967295u; }
extension half { static const half minValue = -65504.0h; static const half maxValue = 65504.0h; }
extension float { static const float minValue = -3.4028234664e38f; static const float maxValue = 3.4028234664e38f; }

extension int64_t
{
    static const int64_t minValue = -9223372036854775807ll - 1ll;
    static const int64_t maxValue = 9223372036854775807ll;
}

extension uint64_t
{
    static const uint64_t minValue = 0ull;
    static const uint64_t maxValue = 18446744073709551615ull;
}

extension double
{
    static const double minValue = -1.7976931348623157e308l;
    static const double maxValue = 1.7976931348623157e308l;
}

// Built-in indexing comes before these subscripts, which serve only the interfaces.
extension<T, let N : int> Array<T, N> : IRWArray<T>
{
    __subscript(int index) -> T
    {
        [Differentiable] get { return this[index]; }
        [Differentiable] set { this[index] = newValue; }
    }
}

extension<T : __BuiltinType, let N : int> vector<T, N> : IRWArray<T>
{
    int getCount() { return N; }
    __subscript(int index) -> T
    {
        [Differentiable] get { return this[index]; }
        [Differentiable] set { this[index] = newValue; }
    }
}

extension<T : __BuiltinType, let R : int, let C : int> matrix<T, R, C> : IRWArray<vector<T, C>>
{
    int getCount() { return R; }
    __subscript(int index) -> vector<T, C>
    {
        [Differentiable] get { return this[index]; }
        [Differentiable] set { this[index] = newValue; }
    }
}
