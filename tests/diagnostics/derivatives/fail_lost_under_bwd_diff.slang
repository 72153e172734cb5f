// These bodies are fine until the source itself asks for their derivatives.

RWStructuredBuffer<float> history;

[Differentiable] float record(float x)
{
    history[0] = x;
    return x * x;
}

[Differentiable] float square(float x) { return x * x; }

[Differentiable] float slope(float x)
{
    var pair = diffPair(x);
    bwd_diff(square)(pair, 1.0);
    return pair.d + record(x);
}

void second(inout DifferentialPair<float> x) { bwd_diff(slope)(x, 1.0); }

// --- expected (regenerate with --update, then read the diff)
// fail_lost_under_bwd_diff.slang:16:5: error: 'bwd_diff' cannot be used in a function that 'bwd_diff' is applied to [nested-backward]
//    16 |     bwd_diff(square)(pair, 1.0);
//       |     ^~~~~~~~~~~~~~~~~~~~~~~~~~~
// fail_lost_under_bwd_diff.slang:20:48: note: it is applied here
//    20 | void second(inout DifferentialPair<float> x) { bwd_diff(slope)(x, 1.0); }
//       |                                                ^~~~~~~~~~~~~~~~~~~~~~~
// help: for second derivatives, make one of the two 'fwd_diff'
// fail_lost_under_bwd_diff.slang:7:5: error: this store loses a derivative [lost-derivative]
//     7 |     history[0] = x;
//       |     ^~~~~~~~~~
// fail_lost_under_bwd_diff.slang:20:48: note: under this, buffers and groupshared memory have no derivatives
//    20 | void second(inout DifferentialPair<float> x) { bwd_diff(slope)(x, 1.0); }
//       |                                                ^~~~~~~~~~~~~~~~~~~~~~~
// help: store 'detach(value)', give the function a custom derivative, or differentiate it from the host
