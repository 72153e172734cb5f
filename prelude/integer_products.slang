// The products of linear_algebra.slang for element types that may have no derivative.

__intrinsic_op(sum) T __sum<T : __BuiltinArithmeticType, let N : int>(vector<T, N> x);

T dot<T : __BuiltinArithmeticType>(T a, T b) { return a * b; }

T dot<T : __BuiltinArithmeticType, let N : int>(vector<T, N> a, vector<T, N> b) { return __sum(a * b); }

T mul<T : __BuiltinArithmeticType>(T a, T b) { return a * b; }

T mul<T : __BuiltinArithmeticType, let N : int>(vector<T, N> a, vector<T, N> b) { return dot(a, b); }

vector<T, N> mul<T : __BuiltinArithmeticType, let N : int>(vector<T, N> a, T b) { return a * b; }

vector<T, N> mul<T : __BuiltinArithmeticType, let N : int>(T a, vector<T, N> b) { return a * b; }

matrix<T, R, C> mul<T : __BuiltinArithmeticType, let R : int, let C : int>(matrix<T, R, C> a, T b) { return a * b; }

matrix<T, R, C> mul<T : __BuiltinArithmeticType, let R : int, let C : int>(T a, matrix<T, R, C> b) { return a * b; }

vector<T, C> mul<T : __BuiltinArithmeticType, let R : int, let C : int>(vector<T, R> v, matrix<T, R, C> m)
{
    vector<T, C> result = v[0] * m[0];
    [ForceUnroll] for (int row = 1; row < R; row++) result += v[row] * m[row];
    return result;
}

vector<T, R> mul<T : __BuiltinArithmeticType, let R : int, let C : int>(matrix<T, R, C> m, vector<T, C> v)
{
    vector<T, R> result;
    [ForceUnroll] for (int row = 0; row < R; row++) result[row] = dot(m[row], v);
    return result;
}

matrix<T, R, C> mul<T : __BuiltinArithmeticType, let R : int, let N : int, let C : int>(
    matrix<T, R, N> a, matrix<T, N, C> b)
{
    matrix<T, R, C> result;
    [ForceUnroll] for (int row = 0; row < R; row++) result[row] = mul(a[row], b);
    return result;
}

vector<T, 3> cross<T : __BuiltinArithmeticType>(vector<T, 3> a, vector<T, 3> b)
{
    return a.yzx * b.zxy - a.zxy * b.yzx;
}

matrix<T, C, R> transpose<T : __BuiltinType, let R : int, let C : int>(matrix<T, R, C> m)
{
    matrix<T, C, R> result;
    [ForceUnroll] for (int row = 0; row < R; row++)
        [ForceUnroll] for (int column = 0; column < C; column++) result[column][row] = m[row][column];
    return result;
}

T determinant<T : __BuiltinArithmeticType>(matrix<T, 1, 1> m) { return m[0][0]; }

T determinant<T : __BuiltinArithmeticType>(matrix<T, 2, 2> m) { return m[0][0] * m[1][1] - m[0][1] * m[1][0]; }

T determinant<T : __BuiltinArithmeticType>(matrix<T, 3, 3> m) { return dot(m[0], cross(m[1], m[2])); }

T determinant<T : __BuiltinArithmeticType>(matrix<T, 4, 4> m)
{
    vector<T, 3> top = m[0].xyz * m[1].w - m[1].xyz * m[0].w;
    vector<T, 3> bottom = m[2].xyz * m[3].w - m[3].xyz * m[2].w;
    return dot(cross(m[0].xyz, m[1].xyz), bottom) + dot(cross(m[2].xyz, m[3].xyz), top);
}
