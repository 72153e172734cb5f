// Roots, powers and logarithms, each followed by its derivative rule.

[Differentiable] [ForwardDerivative(__d_sqrt)] __intrinsic_op(sqrt)
T sqrt<T : __FloatElements>(T x);

// At zero the slope is the one at 1e-7, so that the length of a zero vector has a zero gradient and not a NaN.
[Differentiable]
DifferentialPair<T> __d_sqrt<T : __FloatElements>(DifferentialPair<T> x)
{
    typealias W = __Wide<T>;
    W y = sqrt(W(x.p));
    return __chain(x, y, W(0.5) / __select(y > W(0), y, W(3.1622776601683794e-4l)));
}

[Differentiable] [ForwardDerivative(__d_rsqrt)] __intrinsic_op(rsqrt)
T rsqrt<T : __FloatElements>(T x);

[Differentiable]
DifferentialPair<T> __d_rsqrt<T : __FloatElements>(DifferentialPair<T> x)
{
    typealias W = __Wide<T>;
    W y = rsqrt(W(x.p));
    return __chain(x, y, W(-0.5) * y * y * y);
}

[Differentiable] [ForwardDerivative(__d_rcp)]
T rcp<T : __FloatElements>(T x)
{
    return T(1) / x;
}

// At zero the slope is -1e7.
[Differentiable]
DifferentialPair<T> __d_rcp<T : __FloatElements>(DifferentialPair<T> x)
{
    typealias W = __Wide<T>;
    W y = rcp(W(x.p));
    W root = __select(x.p == T(0), W(3162.2776601683795l), y);
    return __chain(x, y, -(root * root));
}

[Differentiable] [ForwardDerivative(__d_exp)] __intrinsic_op(exp)
T exp<T : __FloatElements>(T x);

[Differentiable]
DifferentialPair<T> __d_exp<T : __FloatElements>(DifferentialPair<T> x)
{
    let y = exp(__wide(x.p));
    return __chain(x, y, y);
}

[Differentiable] [ForwardDerivative(__d_exp2)] __intrinsic_op(exp2)
T exp2<T : __FloatElements>(T x);

[Differentiable]
DifferentialPair<T> __d_exp2<T : __FloatElements>(DifferentialPair<T> x)
{
    let y = exp2(__wide(x.p));
    return __chain(x, y, y * __Wide<T>(0.6931471805599453l));
}

[Differentiable] [ForwardDerivative(__d_log)] __intrinsic_op(log)
T log<T : __FloatElements>(T x);

[Differentiable]
DifferentialPair<T> __d_log<T : __FloatElements>(DifferentialPair<T> x)
{
    return diffPair(log(x.p), T(__wide(x.d) / __wide(x.p)));
}

[Differentiable] [ForwardDerivative(__d_log2)] __intrinsic_op(log2)
T log2<T : __FloatElements>(T x);

[Differentiable]
DifferentialPair<T> __d_log2<T : __FloatElements>(DifferentialPair<T> x)
{
    return __chain(x, log2(__wide(x.p)), __Wide<T>(1.4426950408889634l) / __wide(x.p));
}

[Differentiable] [ForwardDerivative(__d_pow)] __intrinsic_op(pow)
T pow<T : __FloatElements>(T x, T y);

// Zero if either factor is. A power that has vanished outweighs the infinite logarithm or exponent beside it.
[Differentiable] __intrinsic_op(strong_mul) T __strongProduct<T : __FloatElements>(T a, T b);

// y x^(y - 1), or zero at a pole. `y * power / x` fails where the power overflows or vanishes, so it serves only the small
// exponents, whose digits `y - 1` would lose.
[Differentiable]
T __slopeInBase<T : __FloatElements>(T x, T y, T power)
{
    let isExtreme = (x == T(0)) | isinf(x);
    T ofSmall = y * __select(isExtreme, T(0), power) / __select(isExtreme, T(1), x);
    T lowered = __select((x == T(0)) & (y < T(1)), T(1), y - T(1));
    // A huge exponent is even, and stays so when one is taken from it.
    let staysEven = abs(y) > T(sizeof(__Element<T>) == 8 ? 0x1p53l : 0x1p24l);
    T ofLarge = __strongProduct(__select(staysEven & (x < T(0)), -y, y), pow(x, lowered));
    return __select(abs(y) < T(0.5), ofSmall, ofLarge);
}

// The slope in the exponent is zero unless the base is positive.
[Differentiable]
DifferentialPair<T> __d_pow<T : __FloatElements>(DifferentialPair<T> x, DifferentialPair<T> y)
{
    typealias W = __Wide<T>;
    W base = W(x.p), exponent = W(y.p);
    W power = pow(base, exponent);
    W byExponent = __strongProduct(__select(base > W(0), power, W(0)), log(__select(base > W(0), base, W(1))));
    return diffPair(T(power), T(W(x.d) * __slopeInBase(base, exponent, power) + W(y.d) * byExponent));
}

[Differentiable] T exp10<T : __FloatElements>(T x) { return pow(T(10), x); }
[Differentiable] T powr<T : __FloatElements>(T x, T y) { return pow(abs(x), y); }

[Differentiable] [ForwardDerivative(__d_log10)]
T log10<T : __FloatElements>(T x)
{
    return T(log2(__wide(x)) * __Wide<T>(0.3010299956639812l));
}

[Differentiable]
DifferentialPair<T> __d_log10<T : __FloatElements>(DifferentialPair<T> x)
{
    return __chain(x, log10(__wide(x.p)), __Wide<T>(0.4342944819032518l) / __wide(x.p));
}

// It multiplies in three steps, since the exponents of the least and the greatest number differ by more than two factors
// can span. The first two are exact.
[Differentiable]
T __timesPowerOfTwo<T : __FloatElements>(T x, T exponent)
{
    T limit = T(sizeof(__Element<T>) == 8 ? 3000 : 360);
    T bounded = __select(exponent > limit, limit, __select(exponent < -limit, -limit, exponent));
    T third = trunc(bounded * T(0.3333333333333333l));
    return x * exp2(third) * exp2(third) * exp2(bounded - T(2) * third);
}

[Differentiable] [ForwardDerivative(__d_ldexp)]
T ldexp<T : __FloatElements>(T x, T exponent)
{
    return T(__timesPowerOfTwo(__wide(x), __wide(exponent)));
}

[Differentiable]
DifferentialPair<T> __d_ldexp<T : __FloatElements>(DifferentialPair<T> x, DifferentialPair<T> exponent)
{
    typealias W = __Wide<T>;
    W y = ldexp(W(x.p), W(exponent.p));
    W change = __timesPowerOfTwo(W(x.d), W(exponent.p)) + W(exponent.d) * (y * W(0.6931471805599453l));
    return diffPair(T(y), T(change));
}

[Differentiable]
T frexp<T : __FloatElements>(T x, out __Like<T, int> exponent)
{
    typealias W = __Wide<T>;
    W size = abs(W(detach(x)));
    let isOrdinary = (size > W(0)) & isfinite(size);
    // The logarithm may round across a power of two.
    W guess = floor(log2(size)) + W(1);
    W scaled = ldexp(size, -guess);
    W power = __select(isOrdinary, guess + W(scaled >= W(1)) - W(scaled < W(0.5)), W(0));
    exponent = __Like<T, int>(power);
    return T(ldexp(W(x), -power));
}

[Differentiable]
T frexp<T : __FloatElements>(T x, out T exponent)
{
    __Like<T, int> whole;
    T mantissa = frexp(x, whole);
    exponent = T(whole);
    return mantissa;
}

// log(1 + x), for an `x` that is not negative. Near zero the sum would lose digits, so it takes the series of
// 2 atanh(x / (2 + x)).
T __log1p<T : __FloatElements>(T x)
{
    T ratio = x / (T(2) + x);
    T series = T(0);
    [ForceUnroll] for (int n = sizeof(__Element<T>) == 8 ? 11 : 4; n >= 0; n--)
        series = series * (ratio * ratio) + T(1) / T(2 * n + 1);
    return __select(x < T(0.5), x * (T(2) / (T(2) + x)) * series, log(T(1) + x));
}
