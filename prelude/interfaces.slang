// The built-in interfaces that users implement, and the operators that they give to generic code.

interface IDefaultInitializable
{
    __init();
}

interface IRangedValue
{
    static const This minValue;
    static const This maxValue;
}

interface IComparable
{
    bool equals(This other);
    bool lessThan(This other);
    bool lessThanOrEquals(This other);

    // `min` and `max` go through these, so that they stay elementwise when generic code is given a vector.
    This __lesser(This other) { return other.lessThan(this) ? other : this; }
    This __greater(This other) { return lessThan(other) ? other : this; }
}

interface IArithmetic : IComparable
{
    __init(int value);
    This add(This other);
    This sub(This other);
    This mul(This other);
    This div(This other);
    This mod(This other);
    This neg();
}

interface ILogical : IComparable
{
    __init(int value);
    This shl(int count);
    This shr(int count);
    This bitAnd(This other);
    This bitOr(This other);
    This bitXor(This other);
    This bitNot();
    This and(This other);
    This or(This other);
    This not();
}

interface IInteger : IArithmetic, ILogical
{
    int toInt();
    uint toUInt();
    int64_t toInt64();
    uint64_t toUInt64();
}

interface IFloat : IArithmetic, IDifferentiable
{
    [Differentiable] __init(float value);
    [Differentiable] float toFloat();
    [Differentiable] This add(This other);
    [Differentiable] This sub(This other);
    [Differentiable] This mul(This other);
    [Differentiable] This div(This other);
    [Differentiable] This mod(This other);
    [Differentiable] This neg();
    [Differentiable] This scale<S : __BuiltinFloatingPointType>(S factor);

    [Differentiable] This __lesserFloat(This other) { return other.lessThan(this) ? other : this; }
    [Differentiable] This __greaterFloat(This other) { return lessThan(other) ? other : this; }
}

interface IArray<T>
{
    int getCount();
    __subscript(int index) -> T { [Differentiable] get; }
}

interface IRWArray<T> : IArray<T>
{
    __subscript(int index) -> T { [Differentiable] get; [Differentiable] set; }
}

interface IMutatingFunc<R, each P>
{
    [mutating] R operator()(expand each P arguments);
}

interface IFunc<R, each P> : IMutatingFunc<R, expand each P>
{
    R operator()(expand each P arguments);
}

interface IDifferentiableMutatingFunc<R : IDifferentiable, each P : IDifferentiable> : IMutatingFunc<R, expand each P>
{
    [Differentiable] [mutating] R operator()(expand each P arguments);
}

interface IDifferentiableFunc<R : IDifferentiable, each P : IDifferentiable>
    : IFunc<R, expand each P>, IDifferentiableMutatingFunc<R, expand each P>
{
    [Differentiable] R operator()(expand each P arguments);
}

interface __EnumType {}

bool operator==<T : IComparable>(T a, T b) { return a.equals(b); }
bool operator!=<T : IComparable>(T a, T b) { return !a.equals(b); }
bool operator< <T : IComparable>(T a, T b) { return a.lessThan(b); }
bool operator<=<T : IComparable>(T a, T b) { return a.lessThanOrEquals(b); }
bool operator> <T : IComparable>(T a, T b) { return b.lessThan(a); }
bool operator>=<T : IComparable>(T a, T b) { return b.lessThanOrEquals(a); }

T operator+<T : IArithmetic>(T a, T b) { return a.add(b); }
T operator-<T : IArithmetic>(T a, T b) { return a.sub(b); }
T operator*<T : IArithmetic>(T a, T b) { return a.mul(b); }
T operator/<T : IArithmetic>(T a, T b) { return a.div(b); }
T operator%<T : IArithmetic>(T a, T b) { return a.mod(b); }
__prefix T operator+<T : IArithmetic>(T a) { return a; }
__prefix T operator-<T : IArithmetic>(T a) { return a.neg(); }

[Differentiable] T operator+<T : IFloat>(T a, T b) { return a.add(b); }
[Differentiable] T operator-<T : IFloat>(T a, T b) { return a.sub(b); }
[Differentiable] T operator*<T : IFloat>(T a, T b) { return a.mul(b); }
[Differentiable] T operator/<T : IFloat>(T a, T b) { return a.div(b); }
[Differentiable] T operator%<T : IFloat>(T a, T b) { return a.mod(b); }
[Differentiable] __prefix T operator+<T : IFloat>(T a) { return a; }
[Differentiable] __prefix T operator-<T : IFloat>(T a) { return a.neg(); }

T operator<< <T : ILogical>(T a, int count) { return a.shl(count); }
T operator>> <T : ILogical>(T a, int count) { return a.shr(count); }
T operator&<T : ILogical>(T a, T b) { return a.bitAnd(b); }
T operator|<T : ILogical>(T a, T b) { return a.bitOr(b); }
T operator^<T : ILogical>(T a, T b) { return a.bitXor(b); }
T operator&&<T : ILogical>(T a, T b) { return a.and(b); }
T operator||<T : ILogical>(T a, T b) { return a.or(b); }
__prefix T operator~<T : ILogical>(T a) { return a.bitNot(); }
__prefix T operator!<T : ILogical>(T a) { return a.not(); }

T min<T : IComparable>(T a, T b) { return a.__lesser(b); }
T max<T : IComparable>(T a, T b) { return a.__greater(b); }
[Differentiable] T min<T : IFloat>(T a, T b) { return a.__lesserFloat(b); }
[Differentiable] T max<T : IFloat>(T a, T b) { return a.__greaterFloat(b); }
