// Slang forbids two kinds of call in a [Differentiable] function.

[Differentiable] float square(float x) { return x * x; }

[Differentiable] float slope(float x)
{
    var pair = diffPair(x);
    bwd_diff(square)(pair, 1.0);
    return pair.d;
}

void second(inout DifferentialPair<float> x) { bwd_diff(slope)(x, 1.0); }

struct Cursor : IDifferentiablePtrType { typealias Differential = Cursor; uint at; }
[Differentiable] float advance(inout Cursor cursor, float x) { return x * cursor.at++; }
[Differentiable] float walk(float x) { Cursor cursor; return advance(cursor, x) + no_diff advance(cursor, x); }

// --- expected (regenerate with --update, then read the diff)
// fail_calls.slang:8:5: error: 'bwd_diff' cannot be used in a function that 'bwd_diff' is applied to [nested-backward]
//     8 |     bwd_diff(square)(pair, 1.0);
//       |     ^~~~~~~~~~~~~~~~~~~~~~~~~~~
// fail_calls.slang:12:48: note: it is applied here
//    12 | void second(inout DifferentialPair<float> x) { bwd_diff(slope)(x, 1.0); }
//       |                                                ^~~~~~~~~~~~~~~~~~~~~~~
// help: for second derivatives, make one of the two 'fwd_diff'
// fail_calls.slang:16:62: error: a call that gives an IDifferentiablePtrType cannot also take or give differentiable values [mixed-derivatives]
//    16 | [Differentiable] float walk(float x) { Cursor cursor; return advance(cursor, x) + no_diff advance(cursor, x); }
//       |                                                              ^~~~~~~~~~~~~~~~~~
// help: split the function in two
