// A written Differential must hold the derivative of each field, and be its own Differential.
struct Slope : IDifferentiable { float dx; float2 y; }

struct Point : IDifferentiable
{
    typealias Differential = Slope;
    float x;
    float y;
}

struct Partial : IDifferentiable { float x; int tag; }
struct Wrong : IDifferentiable { typealias Differential = Partial; float x; }

// --- expected (regenerate with --update, then read the diff)
// fail_differentials.slang:7:11: error: 'Slope' has no field 'x' to hold the derivative of 'x' [derivative-member]
//     7 |     float x;
//       |           ^
// help: name its field with [DerivativeMember(Differential.name)], or mark this one 'no_diff'
// fail_differentials.slang:8:11: error: the derivative of 'y' has the type 'float', but 'Slope.y' has 'float2' [derivative-member]
//     8 |     float y;
//       |           ^
// fail_differentials.slang:12:16: error: 'Partial' cannot be a Differential, since its own is 'Partial.Differential' [invalid-differential]
//    12 | struct Wrong : IDifferentiable { typealias Differential = Partial; float x; }
//       |                ^~~~~~~~~~~~~~~
