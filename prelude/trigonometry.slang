// Circular and hyperbolic functions, each followed by its derivative rule.

[Differentiable] [ForwardDerivative(__d_sin)] __intrinsic_op(sin)
T sin<T : __FloatElements>(T x);

[Differentiable]
DifferentialPair<T> __d_sin<T : __FloatElements>(DifferentialPair<T> x)
{
    return __chain(x, sin(__wide(x.p)), cos(__wide(x.p)));
}

[Differentiable] [ForwardDerivative(__d_cos)] __intrinsic_op(cos)
T cos<T : __FloatElements>(T x);

[Differentiable]
DifferentialPair<T> __d_cos<T : __FloatElements>(DifferentialPair<T> x)
{
    return __chain(x, cos(__wide(x.p)), -sin(__wide(x.p)));
}

[Differentiable] [ForwardDerivative(__d_tan)] __intrinsic_op(tan)
T tan<T : __FloatElements>(T x);

[Differentiable]
DifferentialPair<T> __d_tan<T : __FloatElements>(DifferentialPair<T> x)
{
    let y = tan(__wide(x.p));
    return __chain(x, y, __Wide<T>(1) + y * y);
}

[Differentiable] T __oneMinusSquare<T : __FloatElements>(T x) { return (T(1) - x) * (T(1) + x); }

[Differentiable] [ForwardDerivative(__d_asin)] __intrinsic_op(asin)
T asin<T : __FloatElements>(T x);

[Differentiable]
DifferentialPair<T> __d_asin<T : __FloatElements>(DifferentialPair<T> x)
{
    return __chain(x, asin(__wide(x.p)), rsqrt(__oneMinusSquare(__wide(x.p))));
}

[Differentiable] [ForwardDerivative(__d_acos)] __intrinsic_op(acos)
T acos<T : __FloatElements>(T x);

[Differentiable]
DifferentialPair<T> __d_acos<T : __FloatElements>(DifferentialPair<T> x)
{
    return __chain(x, acos(__wide(x.p)), -rsqrt(__oneMinusSquare(__wide(x.p))));
}

[Differentiable] [ForwardDerivative(__d_atan)] __intrinsic_op(atan)
T atan<T : __FloatElements>(T x);

[Differentiable]
DifferentialPair<T> __d_atan<T : __FloatElements>(DifferentialPair<T> x)
{
    typealias W = __Wide<T>;
    return diffPair(atan(x.p), T(W(x.d) / (W(1) + W(x.p) * W(x.p))));
}

[Differentiable] [ForwardDerivative(__d_atan2)] __intrinsic_op(atan2)
T atan2<T : __FloatElements>(T y, T x);

[Differentiable]
DifferentialPair<T> __d_atan2<T : __FloatElements>(DifferentialPair<T> y, DifferentialPair<T> x)
{
    typealias W = __Wide<T>;
    W size = max(abs(W(y.p)), abs(W(x.p)));
    W scale = __scaleForSquares(size);
    W rise = W(y.p) * scale, run = W(x.p) * scale;
    W inverse = rsqrt(rise * rise + run * run);
    W byRise = __select(isinf(size), W(0), run * inverse * (inverse * scale));
    W byRun = __select(isinf(size), W(0), rise * inverse * (inverse * scale));
    return diffPair(atan2(y.p, x.p), T(W(y.d) * byRise - W(x.d) * byRun));
}

[Differentiable] [ForwardDerivative(__d_sinh)] __intrinsic_op(sinh)
T sinh<T : __FloatElements>(T x);

[Differentiable]
DifferentialPair<T> __d_sinh<T : __FloatElements>(DifferentialPair<T> x)
{
    return __chain(x, sinh(__wide(x.p)), cosh(__wide(x.p)));
}

[Differentiable] [ForwardDerivative(__d_cosh)] __intrinsic_op(cosh)
T cosh<T : __FloatElements>(T x);

[Differentiable]
DifferentialPair<T> __d_cosh<T : __FloatElements>(DifferentialPair<T> x)
{
    return __chain(x, cosh(__wide(x.p)), sinh(__wide(x.p)));
}

[Differentiable] [ForwardDerivative(__d_tanh)] __intrinsic_op(tanh)
T tanh<T : __FloatElements>(T x);

[Differentiable]
DifferentialPair<T> __d_tanh<T : __FloatElements>(DifferentialPair<T> x)
{
    return __chain(x, tanh(__wide(x.p)), __tanhSlope(__wide(x.p)));
}

// 1 - tanh², which as a difference would be zero past 9.
[Differentiable] [ForwardDerivative(__d_tanhSlope)]
T __tanhSlope<T : __FloatElements>(T x)
{
    T decay = exp(T(-2) * abs(x));
    return T(4) * decay / ((T(1) + decay) * (T(1) + decay));
}

[Differentiable]
DifferentialPair<T> __d_tanhSlope<T : __FloatElements>(DifferentialPair<T> x)
{
    T slope = __tanhSlope(x.p);
    return diffPair(slope, x.d * (T(-2) * tanh(x.p) * slope));
}

// Whether 1 is lost beside the square of `x`, even in a double. `asinh` and `acosh` are then log(2 x).
__Like<T, bool> __dwarfsOne<T : __FloatElements>(T x) { return x > T(1e9); }

[Differentiable] [ForwardDerivative(__d_asinh)]
T asinh<T : __FloatElements>(T x)
{
    typealias W = __Wide<T>;
    W size = abs(W(x));
    W excess = __select(__dwarfsOne(size), size - W(1), size + size * size / (W(1) + sqrt(W(1) + size * size)));
    return copysign(T(__log1p(excess) + W(__dwarfsOne(size)) * W(0.6931471805599453l)), x);
}

[Differentiable]
DifferentialPair<T> __d_asinh<T : __FloatElements>(DifferentialPair<T> x)
{
    typealias W = __Wide<T>;
    W p = W(x.p);
    return __chain(x, asinh(p), __select(__dwarfsOne(abs(p)), W(1) / abs(p), rsqrt(p * p + W(1))));
}

[Differentiable] [ForwardDerivative(__d_acosh)]
T acosh<T : __FloatElements>(T x)
{
    typealias W = __Wide<T>;
    W p = W(x);
    W excess = p - W(1) + __select(__dwarfsOne(p), W(0), sqrt(p - W(1)) * sqrt(p + W(1)));
    return T(__log1p(excess) + W(__dwarfsOne(p)) * W(0.6931471805599453l));
}

[Differentiable]
DifferentialPair<T> __d_acosh<T : __FloatElements>(DifferentialPair<T> x)
{
    typealias W = __Wide<T>;
    W p = W(x.p);
    return __chain(x, acosh(p), __select(__dwarfsOne(p), W(1) / p, rsqrt((p - W(1)) * (p + W(1)))));
}

[Differentiable] [ForwardDerivative(__d_atanh)]
T atanh<T : __FloatElements>(T x)
{
    typealias W = __Wide<T>;
    W size = abs(W(x));
    W excess = W(2) * size / (W(1) - size);
    return copysign(T(W(0.5) * __log1p(__select(size > W(1), W(0) / W(0), excess))), x);
}

[Differentiable]
DifferentialPair<T> __d_atanh<T : __FloatElements>(DifferentialPair<T> x)
{
    return diffPair(atanh(x.p), T(__wide(x.d) / __oneMinusSquare(__wide(x.p))));
}

[Differentiable]
void sincos<T : __FloatElements>(T x, out T sine, out T cosine)
{
    sine = sin(x);
    cosine = cos(x);
}

[Differentiable] T degrees<T : __FloatElements>(T x) { return T(__wide(x) * __Wide<T>(57.29577951308232l)); }
[Differentiable] T radians<T : __FloatElements>(T x) { return T(__wide(x) * __Wide<T>(0.017453292519943295l)); }

// What is left, from -1 to 1, when whole turns are taken off. This is exact, as are the reflections below, so a root is
// exactly zero.
T __halfTurns<T : __FloatElements>(T x) { return x - T(2) * round(x * T(0.5)); }

[Differentiable] [ForwardDerivative(__d_sinpi)]
T sinpi<T : __FloatElements>(T x)
{
    typealias W = __Wide<T>;
    W turns = __halfTurns(W(x));
    return T(sin(W.getPi() * __select(abs(turns) > W(0.5), copysign(W(1), turns) - turns, turns)));
}

[Differentiable]
DifferentialPair<T> __d_sinpi<T : __FloatElements>(DifferentialPair<T> x)
{
    return __chain(x, sinpi(__wide(x.p)), __Wide<T>.getPi() * cospi(__wide(x.p)));
}

[Differentiable] [ForwardDerivative(__d_cospi)]
T cospi<T : __FloatElements>(T x)
{
    typealias W = __Wide<T>;
    return T(sin(W.getPi() * (W(0.5) - abs(__halfTurns(W(x))))));
}

[Differentiable]
DifferentialPair<T> __d_cospi<T : __FloatElements>(DifferentialPair<T> x)
{
    return __chain(x, cospi(__wide(x.p)), -__Wide<T>.getPi() * sinpi(__wide(x.p)));
}

[Differentiable] T tanpi<T : __FloatElements>(T x) { return T(sinpi(__wide(x)) / cospi(__wide(x))); }
