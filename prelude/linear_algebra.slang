// Products of vectors and matrices, and geometry.

[Differentiable] __WideNumbers<T> __wideNumbers<T : __NumericElements>(T x) { return __WideNumbers<T>(x); }

[Differentiable] __intrinsic_op(sum) T __sum<T : __BuiltinArithmeticType, let N : int>(vector<T, N> x);

[Differentiable]
T dot<T : __BuiltinArithmeticType>(T a, T b) { return a * b; }

[Differentiable]
T dot<T : __BuiltinArithmeticType, let N : int>(vector<T, N> a, vector<T, N> b)
{
    return T(__sum(__wideNumbers(a) * __wideNumbers(b)));
}

[Differentiable]
T mul<T : __BuiltinArithmeticType>(T a, T b) { return a * b; }

[Differentiable]
T mul<T : __BuiltinArithmeticType, let N : int>(vector<T, N> a, vector<T, N> b) { return dot(a, b); }

[Differentiable]
vector<T, N> mul<T : __BuiltinArithmeticType, let N : int>(vector<T, N> a, T b) { return a * b; }

[Differentiable]
vector<T, N> mul<T : __BuiltinArithmeticType, let N : int>(T a, vector<T, N> b) { return a * b; }

[Differentiable]
matrix<T, R, C> mul<T : __BuiltinArithmeticType, let R : int, let C : int>(matrix<T, R, C> a, T b) { return a * b; }

[Differentiable]
matrix<T, R, C> mul<T : __BuiltinArithmeticType, let R : int, let C : int>(T a, matrix<T, R, C> b) { return a * b; }

[Differentiable]
vector<T, C> mul<T : __BuiltinArithmeticType, let R : int, let C : int>(vector<T, R> v, matrix<T, R, C> m)
{
    var result = __wideNumbers(v[0]) * __wideNumbers(m[0]);
    [ForceUnroll] for (int row = 1; row < R; row++) result += __wideNumbers(v[row]) * __wideNumbers(m[row]);
    return vector<T, C>(result);
}

[Differentiable]
vector<T, R> mul<T : __BuiltinArithmeticType, let R : int, let C : int>(matrix<T, R, C> m, vector<T, C> v)
{
    vector<T, R> result;
    [ForceUnroll] for (int row = 0; row < R; row++) result[row] = dot(m[row], v);
    return result;
}

[Differentiable]
matrix<T, R, C> mul<T : __BuiltinArithmeticType, let R : int, let N : int, let C : int>(
    matrix<T, R, N> a, matrix<T, N, C> b)
{
    matrix<T, R, C> result;
    [ForceUnroll] for (int row = 0; row < R; row++) result[row] = mul(a[row], b);
    return result;
}

[Differentiable]
vector<T, 3> cross<T : __BuiltinArithmeticType>(vector<T, 3> a, vector<T, 3> b)
{
    let u = __wideNumbers(a), v = __wideNumbers(b);
    return vector<T, 3>(u.yzx * v.zxy - u.zxy * v.yzx);
}

[Differentiable]
matrix<T, C, R> transpose<T : __BuiltinType, let R : int, let C : int>(matrix<T, R, C> m)
{
    matrix<T, C, R> result;
    [ForceUnroll] for (int row = 0; row < R; row++)
        [ForceUnroll] for (int column = 0; column < C; column++) result[column][row] = m[row][column];
    return result;
}

[Differentiable] T determinant<T : __BuiltinArithmeticType>(matrix<T, 1, 1> m) { return m[0][0]; }

[Differentiable]
T determinant<T : __BuiltinArithmeticType>(matrix<T, 2, 2> m)
{
    let top = __wideNumbers(m[0]), bottom = __wideNumbers(m[1]);
    return T(top.x * bottom.y - top.y * bottom.x);
}

[Differentiable]
T determinant<T : __BuiltinArithmeticType>(matrix<T, 3, 3> m)
{
    return T(dot(__wideNumbers(m[0]), cross(__wideNumbers(m[1]), __wideNumbers(m[2]))));
}

// Laplace's expansion along the top two rows, with the 2 by 2 minors in threes.
[Differentiable]
T determinant<T : __BuiltinArithmeticType>(matrix<T, 4, 4> square)
{
    let m = __wideNumbers(square);
    let top = m[0].xyz * m[1].w - m[1].xyz * m[0].w;
    let bottom = m[2].xyz * m[3].w - m[3].xyz * m[2].w;
    return T(dot(cross(m[0].xyz, m[1].xyz), bottom) + dot(cross(m[2].xyz, m[3].xyz), top));
}

[Differentiable] T length<T : __BuiltinFloatingPointType>(T x) { return abs(x); }

__intrinsic_op(hypot) T __hypot<T : __BuiltinFloatingPointType>(T a, T b, T c);

[Differentiable] [ForwardDerivative(__d_length)]
T length<T : __BuiltinFloatingPointType, let N : int>(vector<T, N> x)
{
    typealias W = T.__WideReal;
    vector<W, 4> padded = W(0);
    [ForceUnroll] for (int i = 0; i < N; i++) padded[4 - N + i] = W(x[i]);
    W ofThree = __hypot(padded.y, padded.z, padded.w);
    return T(N == 4 ? __hypot(W(0), padded.x, ofThree) : ofThree);
}

// One division serves all the components. The scale keeps it, and the products, from overflowing.
[Differentiable]
DifferentialPair<T> __d_length<T : __BuiltinFloatingPointType, let N : int>(DifferentialPair<vector<T, N>> x)
{
    typealias W = T.__WideReal;
    W size = length(__wide(x.p));
    W scale = __scaleForSquares(detach(size));
    return diffPair(T(size), T(dot(__wide(x.p) * scale, __wide(x.d)) / select(size > W(0), size * scale, W(1))));
}

[Differentiable] T distance<T : __BuiltinFloatingPointType>(T a, T b) { return abs(a - b); }

[Differentiable]
T distance<T : __BuiltinFloatingPointType, let N : int>(vector<T, N> a, vector<T, N> b)
{
    return T(length(__wide(a) - __wide(b)));
}

[Differentiable] T normalize<T : __BuiltinFloatingPointType>(T x) { return normalize(vector<T, 1>(x))[0]; }

[Differentiable] [ForwardDerivative(__d_normalize)]
vector<T, N> normalize<T : __BuiltinFloatingPointType, let N : int>(vector<T, N> x)
{
    let scaled = __wide(x) * __scaleForSquaresOf(__wide(x));
    return vector<T, N>(scaled * rsqrt(dot(scaled, scaled)));
}

// Cheaper than the derivative of the body.
[Differentiable]
DifferentialPair<vector<T, N>> __d_normalize<T : __BuiltinFloatingPointType, let N : int>(
    DifferentialPair<vector<T, N>> x)
{
    let scale = __scaleForSquaresOf(__wide(x.p));
    let scaled = __wide(x.p) * scale;
    let inverse = rsqrt(dot(scaled, scaled));
    let unit = scaled * inverse;
    let across = __wide(x.d) - unit * dot(unit, __wide(x.d));
    return diffPair(vector<T, N>(unit), vector<T, N>(across * (inverse * scale)));
}

[Differentiable]
T reflect<T : __BuiltinFloatingPointType>(T incident, T normal)
{
    return reflect(vector<T, 1>(incident), vector<T, 1>(normal))[0];
}

// The step along the normal may be four times the largest component, so it works on a quarter of the vector.
[Differentiable]
vector<T, N> reflect<T : __BuiltinFloatingPointType, let N : int>(vector<T, N> incident, vector<T, N> normal)
{
    typealias W = T.__WideReal;
    let quarter = __wide(incident) * W(0.25);
    return vector<T, N>((quarter - W(2) * dot(__wide(normal), quarter) * __wide(normal)) * W(4));
}

[Differentiable]
vector<T, N> refract<T : __BuiltinFloatingPointType, let N : int>(vector<T, N> incident, vector<T, N> normal, T ratio)
{
    typealias W = T.__WideReal;
    W cosine = dot(__wide(normal), __wide(incident));
    W square = W(1) - W(ratio) * (W(ratio) * (W(1) - cosine * cosine));
    if (square < W(0)) return vector<T, N>(T(0));
    return vector<T, N>(W(ratio) * __wide(incident) - (W(ratio) * cosine + sqrt(square)) * __wide(normal));
}

[Differentiable]
T refract<T : __BuiltinFloatingPointType>(T incident, T normal, T ratio)
{
    return refract(vector<T, 1>(incident), vector<T, 1>(normal), ratio)[0];
}

[Differentiable]
vector<T, N> faceforward<T : __BuiltinFloatingPointType, let N : int>(
    vector<T, N> normal, vector<T, N> incident, vector<T, N> reference)
{
    let a = __wide(detach(reference)), b = __wide(detach(incident));
    return dot(a * __scaleForSquaresOf(a), b * __scaleForSquaresOf(b)) < T.__WideReal(0) ? normal : -normal;
}

[Differentiable]
vector<T, 4> dst<T : __BuiltinFloatingPointType>(vector<T, 4> a, vector<T, 4> b)
{
    return vector<T, 4>(T(1), a.y * b.y, a.z, b.w);
}

[Differentiable]
float4 lit(float normalDotLight, float normalDotHalf, float exponent)
{
    float specular = normalDotLight < 0.0 || normalDotHalf < 0.0 ? 0.0 : pow(normalDotHalf, exponent);
    return float4(1.0, max(normalDotLight, 0.0), specular, 1.0);
}

[Differentiable] float dot2add(half2 a, half2 b, float sum) { return dot(float2(a), float2(b)) + sum; }
