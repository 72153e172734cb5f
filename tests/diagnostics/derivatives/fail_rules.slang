// A rule must have exactly the derivative's signature, and the error spells that out.
[BackwardDerivative(scale_backward)]
float scale(float x, int n) { return x * n; }
void scale_backward(DifferentialPair<float> x, int n, float seed) {}

struct Lens : IDifferentiable
{
    float focus;
    [ForwardDerivative(bend_forward)]
    float bend(float x) { return x * focus; }
    DifferentialPair<float> bend_forward(DifferentialPair<float> x) { return x; }
}

[Differentiable] float borrowed(__constref float x) { return x; }

// --- expected (regenerate with --update, then read the diff)
// fail_rules.slang:2:2: error: 'scale_backward' does not have the signature of the backward derivative of 'scale' [derivative-rule]
//     2 | [BackwardDerivative(scale_backward)]
//       |  ^~~~~~~~~~~~~~~~~~
// fail_rules.slang:4:6: note: it is declared here
//     4 | void scale_backward(DifferentialPair<float> x, int n, float seed) {}
//       |      ^~~~~~~~~~~~~~
// help: it must be 'void (inout DifferentialPair<float>, int, float)'
// fail_rules.slang:9:6: error: 'bend_forward' does not have the signature of the forward derivative of 'bend' [derivative-rule]
//     9 |     [ForwardDerivative(bend_forward)]
//       |      ^~~~~~~~~~~~~~~~~
// fail_rules.slang:11:29: note: it is declared here
//    11 |     DifferentialPair<float> bend_forward(DifferentialPair<float> x) { return x; }
//       |                             ^~~~~~~~~~~~
// help: it must be 'static DifferentialPair<float> (DifferentialPair<Lens>, DifferentialPair<float>)', unless 'bend' is marked [NoDiffThis]
// fail_rules.slang:14:50: error: 'x' has a derivative, so it cannot be passed by constant reference [not-differentiable]
//    14 | [Differentiable] float borrowed(__constref float x) { return x; }
//       |                                                  ^
// help: pass it by value, or mark it 'no_diff'
