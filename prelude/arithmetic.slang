// Signs, rounding, bounds and blends.

__Like<T, int> sign<T : __NumericElements>(T x) { return __Like<T, int>(x > T(0)) - __Like<T, int>(x < T(0)); }

__Like<T, bool> isnan<T : __FloatElements>(T x) { return x != x; }
__Like<T, bool> isinf<T : __FloatElements>(T x) { return abs(x) == T(1) / T(0); }
__Like<T, bool> isfinite<T : __FloatElements>(T x) { return abs(x) < T(1) / T(0); }

[Differentiable] __intrinsic_op(floor) T floor<T : __FloatElements>(T x);
[Differentiable] __intrinsic_op(ceil) T ceil<T : __FloatElements>(T x);
[Differentiable] __intrinsic_op(trunc) T trunc<T : __FloatElements>(T x);
[Differentiable] __intrinsic_op(round) T round<T : __FloatElements>(T x);
[Differentiable] __intrinsic_op(round) T rint<T : __FloatElements>(T x);
[Differentiable] T frac<T : __FloatElements>(T x) { return x - floor(x); }
[Differentiable] T fract<T : __FloatElements>(T x) { return frac(x); }
[Differentiable] T fmod<T : __FloatElements>(T x, T y) { return T(__wide(x) % __wide(y)); }
[Differentiable] T divide<T : __FloatElements>(T x, T y) { return T(__wide(x) / __wide(y)); }

[Differentiable]
T modf<T : __FloatElements>(T x, out T whole)
{
    whole = trunc(x);
    return __select(isinf(x), T(0), x - whole);
}

// `x` times the sign of `y`, and exactly zero where `y` is.
[Differentiable]
T __timesSign<T : __FloatElements>(T x, T y)
{
    return __select(y == T(0), T(0), x) * __select(y < T(0), T(-1), T(1));
}

[Differentiable] [ForwardDerivative(__d_abs)] __intrinsic_op(abs)
T abs<T : __NumericElements>(T x);

[Differentiable]
DifferentialPair<T> __d_abs<T : __FloatElements>(DifferentialPair<T> x)
{
    return diffPair(abs(x.p), __timesSign(x.d, x.p));
}

[Differentiable] [ForwardDerivative(__d_copysign)]
T copysign<T : __FloatElements>(T x, T y)
{
    return __select(asint(y) < __Like<T, int>(0), -abs(x), abs(x));
}

[Differentiable]
DifferentialPair<T> __d_copysign<T : __FloatElements>(DifferentialPair<T> x, DifferentialPair<T> y)
{
    return diffPair(copysign(x.p, y.p), __timesSign(__timesSign(x.d, x.p), y.p));
}

// The tangent of `min` or `max`. A tie takes half of each, and a NaN always loses. The rules here compare the inputs
// and not the result, because an input that the backward sweep recomputes may round differently.
[Differentiable]
T __followChoice<T : __FloatElements>(
    DifferentialPair<T> a, DifferentialPair<T> b, __Like<T, bool> takesA, __Like<T, bool> takesB)
{
    T sum = __select(takesA | isnan(b.p), a.d, T(0)) + __select(takesB | isnan(a.p), b.d, T(0));
    return sum * __select(a.p == b.p, T(0.5), T(1));
}

[Differentiable] [ForwardDerivative(__d_min)] __intrinsic_op(min)
T min<T : __NumericElements>(T a, T b);

[Differentiable]
DifferentialPair<T> __d_min<T : __FloatElements>(DifferentialPair<T> a, DifferentialPair<T> b)
{
    return diffPair(min(a.p, b.p), __followChoice(a, b, a.p <= b.p, b.p <= a.p));
}

[Differentiable] [ForwardDerivative(__d_max)] __intrinsic_op(max)
T max<T : __NumericElements>(T a, T b);

[Differentiable]
DifferentialPair<T> __d_max<T : __FloatElements>(DifferentialPair<T> a, DifferentialPair<T> b)
{
    return diffPair(max(a.p, b.p), __followChoice(a, b, a.p >= b.p, b.p >= a.p));
}

[Differentiable] [ForwardDerivative(__d_clamp)]
T clamp<T : __NumericElements>(T x, T low, T high)
{
    return min(max(x, low), high);
}

// On a bound, `x` takes the whole derivative. A NaN always loses.
[Differentiable]
DifferentialPair<T> __d_clamp<T : __FloatElements>(
    DifferentialPair<T> x, DifferentialPair<T> low, DifferentialPair<T> high)
{
    T raised = __select((x.p >= low.p) | isnan(low.p), x.d, low.d);
    let takesHigh = (max(x.p, low.p) > high.p) | (isnan(x.p) & isnan(low.p));
    return diffPair(clamp(x.p, low.p, high.p), __select(takesHigh, high.d, raised));
}

[Differentiable] T saturate<T : __FloatElements>(T x) { return clamp(x, T(0), T(1)); }
[Differentiable] T min3<T : __NumericElements>(T a, T b, T c) { return min(a, min(b, c)); }
[Differentiable] T max3<T : __NumericElements>(T a, T b, T c) { return max(a, max(b, c)); }
[Differentiable] T median3<T : __NumericElements>(T a, T b, T c) { return max(min(a, b), min(max(a, b), c)); }
[Differentiable] T fabs<T : __FloatElements>(T x) { return abs(x); }
[Differentiable] T fmin<T : __FloatElements>(T a, T b) { return min(a, b); }
[Differentiable] T fmax<T : __FloatElements>(T a, T b) { return max(a, b); }
[Differentiable] T fmin3<T : __FloatElements>(T a, T b, T c) { return min3(a, b, c); }
[Differentiable] T fmax3<T : __FloatElements>(T a, T b, T c) { return max3(a, b, c); }
[Differentiable] T fmedian3<T : __FloatElements>(T a, T b, T c) { return median3(a, b, c); }
[Differentiable] T fdim<T : __FloatElements>(T a, T b) { return max(a - b, T(0)); }

[Differentiable] [ForwardDerivative(__d_fma)] __intrinsic_op(fma)
T fma<T : __FloatElements>(T a, T b, T c);

[Differentiable]
DifferentialPair<T> __d_fma<T : __FloatElements>(DifferentialPair<T> a, DifferentialPair<T> b, DifferentialPair<T> c)
{
    return diffPair(fma(a.p, b.p, c.p), T(__wide(a.d) * __wide(b.p) + __wide(b.d) * __wide(a.p) + __wide(c.d)));
}

[Differentiable]
T mad<T : __NumericElements>(T a, T b, T c)
{
    return T(__WideNumbers<T>(a) * __WideNumbers<T>(b) + __WideNumbers<T>(c));
}

// As cheap as `a + (b - a) * t`, in which the difference may overflow, and a large `a` swamps `b` even at `t == 1`.
[Differentiable] [ForwardDerivative(__d_lerp)]
T lerp<T : __FloatElements>(T a, T b, T t)
{
    return T(fma(__wide(b), __wide(t), fma(__wide(a), -__wide(t), __wide(a))));
}

[Differentiable]
DifferentialPair<T> __d_lerp<T : __FloatElements>(DifferentialPair<T> a, DifferentialPair<T> b, DifferentialPair<T> t)
{
    let byEnds = __wide(a.d) * (__Wide<T>(1) - __wide(t.p)) + __wide(b.d) * __wide(t.p);
    return diffPair(lerp(a.p, b.p, t.p), T(byEnds + __wide(t.d) * (__wide(b.p) - __wide(a.p))));
}

[Differentiable] T step<T : __FloatElements>(T edge, T x) { return __select(x < edge, T(0), T(1)); }

// A factor that keeps the distance between two numbers finite.
T __scaleForDifference<T : __FloatElements>(T a, T b) { return __select(isinf(b - a), T(0.5), T(1)); }

[Differentiable] [ForwardDerivative(__d_smoothstep)]
T smoothstep<T : __FloatElements>(T low, T high, T x)
{
    typealias W = __Wide<T>;
    W scale = __scaleForDifference(W(low), W(high));
    W t = saturate((W(x) * scale - W(low) * scale) / (W(high) * scale - W(low) * scale));
    return T(t * t * (W(3) - W(2) * t));
}

// Unlike the derivative of the body, this stays finite when the edges meet, and keeps its digits near the high one.
[Differentiable]
DifferentialPair<T> __d_smoothstep<T : __FloatElements>(
    DifferentialPair<T> low, DifferentialPair<T> high, DifferentialPair<T> x)
{
    typealias W = __Wide<T>;
    W scale = __scaleForDifference(W(detach(low.p)), W(detach(high.p)));
    W start = W(low.p) * scale, end = W(high.p) * scale, place = W(x.p) * scale;
    W t = saturate((place - start) / (end - start)), rest = saturate((end - place) / (end - start));
    W slope = W(6) * scale * t * rest / __select(start == end, W(1), end - start);
    return diffPair(T(t * t * (W(3) - W(2) * t)), T((W(x.d) - W(low.d) * rest - W(high.d) * t) * slope));
}
