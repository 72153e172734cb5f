// Circular and hyperbolic functions, each followed by its derivative rule.

[Differentiable] [ForwardDerivative(__d_sin)] __intrinsic_op(sin)
T sin<T : __FloatElements>(T x);

[Differentiable]
DifferentialPair<T> __d_sin<T : __FloatElements>(DifferentialPair<T> x)
{
    return diffPair(sin(x.p), x.d * cos(x.p));
}

[Differentiable] [ForwardDerivative(__d_cos)] __intrinsic_op(cos)
T cos<T : __FloatElements>(T x);

[Differentiable]
DifferentialPair<T> __d_cos<T : __FloatElements>(DifferentialPair<T> x)
{
    return diffPair(cos(x.p), x.d * -sin(x.p));
}

[Differentiable] [ForwardDerivative(__d_tan)] __intrinsic_op(tan)
T tan<T : __FloatElements>(T x);

[Differentiable]
DifferentialPair<T> __d_tan<T : __FloatElements>(DifferentialPair<T> x)
{
    T y = tan(x.p);
    return diffPair(y, x.d * (T(1) + y * y));
}

[Differentiable] [ForwardDerivative(__d_asin)] __intrinsic_op(asin)
T asin<T : __FloatElements>(T x);

[Differentiable]
DifferentialPair<T> __d_asin<T : __FloatElements>(DifferentialPair<T> x)
{
    return diffPair(asin(x.p), x.d * rsqrt((T(1) - x.p) * (T(1) + x.p)));
}

[Differentiable] [ForwardDerivative(__d_acos)] __intrinsic_op(acos)
T acos<T : __FloatElements>(T x);

[Differentiable]
DifferentialPair<T> __d_acos<T : __FloatElements>(DifferentialPair<T> x)
{
    return diffPair(acos(x.p), x.d * -rsqrt((T(1) - x.p) * (T(1) + x.p)));
}

[Differentiable] [ForwardDerivative(__d_atan)] __intrinsic_op(atan)
T atan<T : __FloatElements>(T x);

[Differentiable]
DifferentialPair<T> __d_atan<T : __FloatElements>(DifferentialPair<T> x)
{
    return diffPair(atan(x.p), x.d / (T(1) + x.p * x.p));
}

[Differentiable] [ForwardDerivative(__d_atan2)] __intrinsic_op(atan2)
T atan2<T : __FloatElements>(T y, T x);

[Differentiable]
DifferentialPair<T> __d_atan2<T : __FloatElements>(DifferentialPair<T> y, DifferentialPair<T> x)
{
    return diffPair(atan2(y.p, x.p), (y.d * x.p - x.d * y.p) / (x.p * x.p + y.p * y.p));
}

[Differentiable] [ForwardDerivative(__d_sinh)] __intrinsic_op(sinh)
T sinh<T : __FloatElements>(T x);

[Differentiable]
DifferentialPair<T> __d_sinh<T : __FloatElements>(DifferentialPair<T> x)
{
    return diffPair(sinh(x.p), x.d * cosh(x.p));
}

[Differentiable] [ForwardDerivative(__d_cosh)] __intrinsic_op(cosh)
T cosh<T : __FloatElements>(T x);

[Differentiable]
DifferentialPair<T> __d_cosh<T : __FloatElements>(DifferentialPair<T> x)
{
    return diffPair(cosh(x.p), x.d * sinh(x.p));
}

[Differentiable] [ForwardDerivative(__d_tanh)] __intrinsic_op(tanh)
T tanh<T : __FloatElements>(T x);

[Differentiable]
DifferentialPair<T> __d_tanh<T : __FloatElements>(DifferentialPair<T> x)
{
    T y = tanh(x.p);
    return diffPair(y, x.d * (T(1) - y * y));
}

[Differentiable] [ForwardDerivative(__d_asinh)]
T asinh<T : __FloatElements>(T x)
{
    T size = abs(x);
    T inverse = T(1) / size;
    return copysign(__log1p(size + size / (inverse + sqrt(T(1) + inverse * inverse))), x);
}

[Differentiable]
DifferentialPair<T> __d_asinh<T : __FloatElements>(DifferentialPair<T> x)
{
    return diffPair(asinh(x.p), x.d * rsqrt(x.p * x.p + T(1)));
}

[Differentiable] [ForwardDerivative(__d_acosh)]
T acosh<T : __FloatElements>(T x)
{
    return __log1p(x - T(1) + sqrt(x - T(1)) * sqrt(x + T(1)));
}

[Differentiable]
DifferentialPair<T> __d_acosh<T : __FloatElements>(DifferentialPair<T> x)
{
    return diffPair(acosh(x.p), x.d * rsqrt((x.p - T(1)) * (x.p + T(1))));
}

[Differentiable] [ForwardDerivative(__d_atanh)]
T atanh<T : __FloatElements>(T x)
{
    return copysign(T(0.5) * __log1p(T(2) * abs(x) / (T(1) - abs(x))), x);
}

[Differentiable]
DifferentialPair<T> __d_atanh<T : __FloatElements>(DifferentialPair<T> x)
{
    return diffPair(atanh(x.p), x.d / ((T(1) - x.p) * (T(1) + x.p)));
}

[Differentiable]
void sincos<T : __FloatElements>(T x, out T sine, out T cosine)
{
    sine = sin(x);
    cosine = cos(x);
}

[Differentiable] T degrees<T : __FloatElements>(T x) { return x * T(57.29577951308232l); }
[Differentiable] T radians<T : __FloatElements>(T x) { return x * T(0.017453292519943295l); }

// Whole turns are taken off first, which is exact.
[Differentiable] T __halfTurns<T : __FloatElements>(T x) { return (x - T(2) * round(x * T(0.5))) * T.getPi(); }
[Differentiable] T sinpi<T : __FloatElements>(T x) { return sin(__halfTurns(x)); }
[Differentiable] T cospi<T : __FloatElements>(T x) { return cos(__halfTurns(x)); }
[Differentiable] T tanpi<T : __FloatElements>(T x) { return tan(__halfTurns(x)); }
