// Products of vectors and matrices, and geometry.

[Differentiable] __intrinsic_op(sum) T __sum<T : __BuiltinArithmeticType, let N : int>(vector<T, N> x);

[Differentiable]
T dot<T : __BuiltinArithmeticType>(T a, T b) { return a * b; }

[Differentiable]
T dot<T : __BuiltinArithmeticType, let N : int>(vector<T, N> a, vector<T, N> b) { return __sum(a * b); }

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
    vector<T, C> result = v[0] * m[0];
    [ForceUnroll] for (int row = 1; row < R; row++) result += v[row] * m[row];
    return result;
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
    return a.yzx * b.zxy - a.zxy * b.yzx;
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
T determinant<T : __BuiltinArithmeticType>(matrix<T, 2, 2> m) { return m[0][0] * m[1][1] - m[0][1] * m[1][0]; }

[Differentiable]
T determinant<T : __BuiltinArithmeticType>(matrix<T, 3, 3> m) { return dot(m[0], cross(m[1], m[2])); }

// Laplace's expansion along the top two rows, with the 2 by 2 minors in threes.
[Differentiable]
T determinant<T : __BuiltinArithmeticType>(matrix<T, 4, 4> m)
{
    vector<T, 3> top = m[0].xyz * m[1].w - m[1].xyz * m[0].w;
    vector<T, 3> bottom = m[2].xyz * m[3].w - m[3].xyz * m[2].w;
    return dot(cross(m[0].xyz, m[1].xyz), bottom) + dot(cross(m[2].xyz, m[3].xyz), top);
}

[Differentiable] T length<T : __BuiltinFloatingPointType>(T x) { return abs(x); }
[Differentiable] T length<T : __BuiltinFloatingPointType, let N : int>(vector<T, N> x) { return sqrt(dot(x, x)); }
[Differentiable] T distance<T : __BuiltinFloatingPointType>(T a, T b) { return abs(a - b); }

[Differentiable]
T distance<T : __BuiltinFloatingPointType, let N : int>(vector<T, N> a, vector<T, N> b) { return length(a - b); }

[Differentiable] T normalize<T : __BuiltinFloatingPointType>(T x) { return x / abs(x); }

[Differentiable] [ForwardDerivative(__d_normalize)]
vector<T, N> normalize<T : __BuiltinFloatingPointType, let N : int>(vector<T, N> x) { return x * rsqrt(dot(x, x)); }

// Cheaper than the derivative of the body, which also cubes the scale and so overflows for short vectors.
[Differentiable]
DifferentialPair<vector<T, N>> __d_normalize<T : __BuiltinFloatingPointType, let N : int>(
    DifferentialPair<vector<T, N>> x)
{
    T scale = rsqrt(dot(x.p, x.p));
    vector<T, N> unit = x.p * scale;
    return diffPair(unit, (x.d - unit * dot(unit, x.d)) * scale);
}

[Differentiable]
T reflect<T : __BuiltinFloatingPointType>(T incident, T normal) { return incident - T(2) * normal * incident * normal; }

[Differentiable]
vector<T, N> reflect<T : __BuiltinFloatingPointType, let N : int>(vector<T, N> incident, vector<T, N> normal)
{
    return incident - T(2) * dot(normal, incident) * normal;
}

[Differentiable]
vector<T, N> refract<T : __BuiltinFloatingPointType, let N : int>(vector<T, N> incident, vector<T, N> normal, T ratio)
{
    T cosine = dot(normal, incident);
    T square = T(1) - ratio * ratio * (T(1) - cosine * cosine);
    return square < T(0) ? vector<T, N>(T(0)) : ratio * incident - (ratio * cosine + sqrt(square)) * normal;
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
    return dot(reference, incident) < T(0) ? normal : -normal;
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
