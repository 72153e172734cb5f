// The types and functions of automatic differentiation. The checker knows the types by name.

interface IDifferentiable
{
    associatedtype Differential : IDifferentiable;
    [Differentiable] static Differential dzero();
    [Differentiable] static Differential dadd(Differential a, Differential b);
}

interface IDifferentiablePtrType
{
    associatedtype Differential : IDifferentiablePtrType;
}

struct DifferentialPair<T : IDifferentiable> : IDifferentiable
{
    typealias Differential = DifferentialPair<T.Differential>;
    typealias DifferentialElementType = T.Differential;

    T p;
    T.Differential d;

    [Differentiable] __init(T primal, T.Differential differential) { p = primal; d = differential; }
    property T v { [Differentiable] get { return p; } }
    [Differentiable] T getPrimal() { return p; }
    [Differentiable] T.Differential getDifferential() { return d; }
}

struct DifferentialPtrPair<T : IDifferentiablePtrType> : IDifferentiablePtrType
{
    typealias Differential = DifferentialPtrPair<T.Differential>;
    typealias DifferentialElementType = T.Differential;

    T p;
    T.Differential d;

    [Differentiable] __init(T primal, T.Differential differential) { p = primal; d = differential; }
    property T v { [Differentiable] get { return p; } }
}

[Differentiable]
DifferentialPair<T> diffPair<T : IDifferentiable>(T primal, T.Differential differential)
{
    return DifferentialPair<T>(primal, differential);
}

[Differentiable]
DifferentialPair<T> diffPair<T : IDifferentiable>(T primal) { return DifferentialPair<T>(primal, no_diff T.dzero()); }

[Differentiable]
void updatePair<T : IDifferentiable>(inout DifferentialPair<T> pair, T primal, T.Differential differential)
{
    pair = DifferentialPair<T>(primal, differential);
}

[Differentiable]
void updatePrimal<T : IDifferentiable>(inout DifferentialPair<T> pair, T primal)
{
    pair = DifferentialPair<T>(primal, pair.d);
}

[Differentiable]
void updateDiff<T : IDifferentiable>(inout DifferentialPair<T> pair, T.Differential differential)
{
    pair = DifferentialPair<T>(pair.p, differential);
}

[Differentiable] __intrinsic_op(detach) T detach<T>(T x);
