// Roots, powers and logarithms, each followed by its derivative rule.

[Differentiable] [ForwardDerivative(__d_sqrt)] __intrinsic_op(sqrt)
T sqrt<T : __FloatElements>(T x);

// At zero the slope is the one at 1e-7, so that the length of a zero vector has a zero gradient and not a NaN.
[Differentiable]
DifferentialPair<T> __d_sqrt<T : __FloatElements>(DifferentialPair<T> x)
{
    T y = sqrt(x.p);
    return diffPair(y, x.d * (T(0.5) / __select(y > T(0), y, T(3.1622776601683794e-4l))));
}

[Differentiable] [ForwardDerivative(__d_rsqrt)] __intrinsic_op(rsqrt)
T rsqrt<T : __FloatElements>(T x);

[Differentiable]
DifferentialPair<T> __d_rsqrt<T : __FloatElements>(DifferentialPair<T> x)
{
    T y = rsqrt(x.p);
    return diffPair(y, x.d * (T(-0.5) * y * y * y));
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
    T y = rcp(x.p);
    T root = __select(x.p == T(0), T(3162.2776601683795l), y);
    return diffPair(y, x.d * -(root * root));
}

[Differentiable] [ForwardDerivative(__d_exp)] __intrinsic_op(exp)
T exp<T : __FloatElements>(T x);

[Differentiable]
DifferentialPair<T> __d_exp<T : __FloatElements>(DifferentialPair<T> x)
{
    T y = exp(x.p);
    return diffPair(y, x.d * y);
}

[Differentiable] [ForwardDerivative(__d_exp2)] __intrinsic_op(exp2)
T exp2<T : __FloatElements>(T x);

[Differentiable]
DifferentialPair<T> __d_exp2<T : __FloatElements>(DifferentialPair<T> x)
{
    T y = exp2(x.p);
    return diffPair(y, x.d * (y * T(0.6931471805599453l)));
}

[Differentiable] [ForwardDerivative(__d_log)] __intrinsic_op(log)
T log<T : __FloatElements>(T x);

[Differentiable]
DifferentialPair<T> __d_log<T : __FloatElements>(DifferentialPair<T> x)
{
    return diffPair(log(x.p), x.d / x.p);
}

[Differentiable] [ForwardDerivative(__d_log2)] __intrinsic_op(log2)
T log2<T : __FloatElements>(T x);

[Differentiable]
DifferentialPair<T> __d_log2<T : __FloatElements>(DifferentialPair<T> x)
{
    return diffPair(log2(x.p), x.d * (T(1.4426950408889634l) / x.p));
}

[Differentiable] [ForwardDerivative(__d_pow)] __intrinsic_op(pow)
T pow<T : __FloatElements>(T x, T y);

// The slope in the base is not `y * power / x`, which fails at zero. At a pole it is zero, and so is the slope in the
// exponent unless the base is positive.
[Differentiable]
DifferentialPair<T> __d_pow<T : __FloatElements>(DifferentialPair<T> x, DifferentialPair<T> y)
{
    T power = pow(x.p, y.p);
    T lowered = __select((x.p == T(0)) & (y.p < T(1)), T(1), y.p - T(1));
    T byBase = y.p * pow(x.p, lowered);
    T byExponent = __select(x.p > T(0), power, T(0)) * log(__select(x.p > T(0), x.p, T(1)));
    return diffPair(power, x.d * byBase + y.d * byExponent);
}

[Differentiable] T exp10<T : __FloatElements>(T x) { return pow(T(10), x); }
[Differentiable] T log10<T : __FloatElements>(T x) { return log2(x) * T(0.3010299956639812l); }
[Differentiable] T powr<T : __FloatElements>(T x, T y) { return pow(abs(x), y); }
[Differentiable] T ldexp<T : __FloatElements>(T x, T exponent) { return x * exp2(exponent); }

// x / 2^exponent, in two steps since one factor may overflow where the result does not.
[Differentiable]
T __unscale<T : __FloatElements>(T x, T exponent)
{
    T first = floor(exponent * T(0.5));
    return x * exp2(-first) * exp2(first - exponent);
}

[Differentiable]
T frexp<T : __FloatElements>(T x, out __Like<T, int> exponent)
{
    T size = abs(detach(x));
    let isOrdinary = (size > T(0)) & isfinite(size);
    // The logarithm may round across a power of two.
    T guess = floor(log2(size)) + T(1);
    T scaled = __unscale(size, guess);
    T power = __select(isOrdinary, guess + T(scaled >= T(1)) - T(scaled < T(0.5)), T(0));
    exponent = __Like<T, int>(power);
    return __unscale(x, power);
}

[Differentiable]
T frexp<T : __FloatElements>(T x, out T exponent)
{
    __Like<T, int> whole;
    T mantissa = frexp(x, whole);
    exponent = T(whole);
    return mantissa;
}

// log(1 + x), accurate near zero: the ratio undoes the rounding of the sum.
T __log1p<T : __FloatElements>(T x)
{
    T sum = T(1) + x;
    T kept = sum - T(1);
    return __select(kept == T(0), x, log(sum) * __select(kept == x, T(1), x / kept));
}
