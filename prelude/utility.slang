// Optional values, tuples, logic on any shape, and printing.

// The checker knows this by name, and supplies `none`, the conversions and the differential.
struct Optional<T>
{
    T value;
    bool hasValue;
}

// A field that takes no room unless `hasValue`. Each loop runs once or never.
struct Conditional<T, let hasValue : bool>
{
    T storage[hasValue ? 1 : 0];

    [__ImplicitConversion] [Differentiable] __init(T value) { set(value); }
    [__ImplicitConversion] [Differentiable] __init(Optional<T> optional) { set(optional.value); }

    [mutating] [Differentiable] void set(T value)
    {
        [ForceUnroll] for (int i = 0; i < storage.getCount(); i++) storage[i] = value;
    }

    [Differentiable] Optional<T> get()
    {
        Optional<T> result = none;
        [ForceUnroll] for (int i = 0; i < storage.getCount(); i++) result = storage[i];
        return result;
    }
}

extension<T : IDifferentiable, let hasValue : bool> Conditional<T, hasValue> : IDifferentiable
{
    typealias Differential = Conditional<T.Differential, hasValue>;
}

extension<T> Optional<T>
{
    [__ImplicitConversion] [Differentiable]
    __init<let isHeld : bool>(Conditional<T, isHeld> conditional) { this = conditional.get(); }
}

[Differentiable]
Tuple<expand each T> makeTuple<each T>(expand each T values) { return Tuple<expand each T>(expand each values); }

[Differentiable]
Tuple<expand each T, expand each U> concat<each T, each U>(Tuple<expand each T> first, Tuple<expand each U> second)
{
    return Tuple<expand each T, expand each U>(expand each first, expand each second);
}

// `order` is zero while all elements so far were equal, and then keeps the sign of the first difference.
void __compareNext<T : IComparable>(inout int order, T a, T b)
{
    if (order == 0 && !a.equals(b)) order = a.lessThan(b) ? -1 : 1;
}

extension<each T : IComparable> Tuple<expand each T> : IComparable
{
    int __order(This other)
    {
        int order = 0;
        expand __compareNext(order, each this, each other);
        return order;
    }

    bool equals(This other) { return __order(other) == 0; }
    bool lessThan(This other) { return __order(other) < 0; }
    bool lessThanOrEquals(This other) { return __order(other) <= 0; }
}

[Differentiable]
Array<T, N> makeArrayFromElement<T, let N : int>(T element)
{
    Array<T, N> result;
    for (int i = 0; i < N; i++) result[i] = element;
    return result;
}

internal __intrinsic_op(all) bool __all<Mask>(Mask mask);
bool all<T : __Elements>(T x) { return __all(x != T(0)); }
bool any<T : __Elements>(T x) { return !__all(x == T(0)); }
__Like<T, bool> and<T : __Elements>(T a, T b) { return (a != T(0)) & (b != T(0)); }
__Like<T, bool> or<T : __Elements>(T a, T b) { return (a != T(0)) | (b != T(0)); }

[Differentiable] __intrinsic_op(select) T __select<T : __Elements>(__Like<T, bool> condition, T a, T b);
[Differentiable] __intrinsic_op(select) T select<T>(bool condition, T a, T b);

[Differentiable] __intrinsic_op(select)
vector<T, N> select<T : __BuiltinType, let N : int>(vector<bool, N> condition, vector<T, N> a, vector<T, N> b);

[Differentiable] __intrinsic_op(select)
matrix<T, R, C> select<T : __BuiltinType, let R : int, let C : int>(
    matrix<bool, R, C> condition, matrix<T, R, C> a, matrix<T, R, C> b);

__intrinsic_op(print) void printf<each T>(String format, expand each T values);
__intrinsic_op(static_assert) void static_assert(bool condition, String message);
__intrinsic_op(string_hash) int getStringHash(String text);

// These two only quiet Slang's warnings about a parameter.
void unmodified<T>(inout T value) {}
void unused<T>(T value) {}
