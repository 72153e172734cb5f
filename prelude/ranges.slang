// What keeps the steps of a function from overflowing or vanishing where its result fits.

[Differentiable] __Wide<T> __wide<T : __FloatElements>(T x) { return __Wide<T>(x); }

// The result of a rule for a function of one argument.
[Differentiable]
DifferentialPair<T> __chain<T : __FloatElements>(DifferentialPair<T> x, __Wide<T> value, __Wide<T> slope)
{
    return diffPair(T(value), T(__wide(x.d) * slope));
}

// The functions below take floats or doubles. Their factors are powers of two, so they change no digit.

// A factor that brings a number of this size to where its square neither overflows nor loses digits.
T __scaleForSquares<T : __FloatElements>(T size)
{
    bool isDouble = sizeof(__Element<T>) == 8;
    T up = __select(size < T(isDouble ? 0x1p-480l : 0x1p-50l), T(isDouble ? 0x1p600l : 0x1p90l), T(1));
    return __select(size > T(isDouble ? 0x1p500l : 0x1p60l), T(isDouble ? 0x1p-520l : 0x1p-66l), up);
}

// The same for the largest component of a vector. For floats it is quicker to negate the top bits of the exponent.
T __scaleForSquaresOf<T : __BuiltinFloatingPointType, let N : int>(vector<T, N> x)
{
    if (sizeof(T) == 8) return __scaleForSquares(__largest(abs(detach(x))));
    return T(asfloat(0x7f000000u - __largest(asuint(vector<float, N>(detach(x))) & 0x7e000000u)));
}

T __largest<T : __BuiltinArithmeticType, let N : int>(vector<T, N> x)
{
    T largest = x[0];
    [ForceUnroll] for (int i = 1; i < N; i++) largest = max(largest, x[i]);
    return largest;
}
