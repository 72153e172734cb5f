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

float plain(float x) { return sin(x); }
[ForwardDifferentiable] float forward_only(float x) { return x; }
[Differentiable] float borrowed(__constref float x) { return x; }

void f(DifferentialPair<float> x)
{
    fwd_diff(plain)(x);
    bwd_diff(forward_only)(x, 1.0);
}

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
// fail_rules.slang:16:50: error: 'x' has a derivative, so it cannot be passed by constant reference [not-differentiable]
//    16 | [Differentiable] float borrowed(__constref float x) { return x; }
//       |                                                  ^
// help: pass it by value, or mark it 'no_diff'
// fail_rules.slang:20:5: error: 'plain' is not differentiable [not-differentiable]
//    20 |     fwd_diff(plain)(x);
//       |     ^~~~~~~~~~~~~~~~~~
// fail_rules.slang:14:7: note: it is declared here
//    14 | float plain(float x) { return sin(x); }
//       |       ^~~~~
// help: mark 'plain' [Differentiable]
// fail_rules.slang:21:5: error: 'forward_only' is only [ForwardDifferentiable] [not-differentiable]
//    21 |     bwd_diff(forward_only)(x, 1.0);
//       |     ^~~~~~~~~~~~~~~~~~~~~~~~~~~~~~
// fail_rules.slang:15:31: note: it is declared here
//    15 | [ForwardDifferentiable] float forward_only(float x) { return x; }
//       |                               ^~~~~~~~~~~~
// help: mark it [Differentiable]
