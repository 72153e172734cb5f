// A derivative that a call drops is reported if it would have reached a result.

float fog(float depth) { return exp(-depth); }

[Differentiable] float direct(float depth) { return depth * fog(depth); }

[Differentiable] void throughOutput(float depth, out float3 color)
{
    float amount = fog(depth);
    color = float3(0.0);
    color.y = amount;
}

[Differentiable] float onTheSecondTrip(float depth)
{
    float previous = 0.0;
    float sum = 0.0;
    for (int i = 0; i < 4; i++)
    {
        sum += fog(previous);
        previous = depth * i;
    }
    return sum;
}

[Differentiable] float apply<F : IDifferentiableFunc<float, float>>(F f, float x) { return f(x); }
[Differentiable] float inLambda(float depth) { return apply((float d) => fog(d), depth); }

// --- expected (regenerate with --update, then read the diff)
// fail_lost_in_calls.slang:5:61: error: this call loses the derivatives of its arguments [lost-derivative]
//     5 | [Differentiable] float direct(float depth) { return depth * fog(depth); }
//       |                                                             ^~~~~~~~~~
// fail_lost_in_calls.slang:3:7: note: 'fog' is not differentiable
//     3 | float fog(float depth) { return exp(-depth); }
//       |       ^~~
// help: mark 'fog' [Differentiable], or write 'no_diff' before the call to treat its result as a constant
// fail_lost_in_calls.slang:9:20: error: this call loses the derivatives of its arguments [lost-derivative]
//     9 |     float amount = fog(depth);
//       |                    ^~~~~~~~~~
// fail_lost_in_calls.slang:3:7: note: 'fog' is not differentiable
//     3 | float fog(float depth) { return exp(-depth); }
//       |       ^~~
// help: mark 'fog' [Differentiable], or write 'no_diff' before the call to treat its result as a constant
// fail_lost_in_calls.slang:20:16: error: this call loses the derivatives of its arguments [lost-derivative]
//    20 |         sum += fog(previous);
//       |                ^~~~~~~~~~~~~
// fail_lost_in_calls.slang:3:7: note: 'fog' is not differentiable
//     3 | float fog(float depth) { return exp(-depth); }
//       |       ^~~
// help: mark 'fog' [Differentiable], or write 'no_diff' before the call to treat its result as a constant
// fail_lost_in_calls.slang:27:55: error: cannot call 'apply': 'lambda' does not conform to 'IDifferentiableFunc<float, float>' [generic-arguments]
//    27 | [Differentiable] float inLambda(float depth) { return apply((float d) => fog(d), depth); }
//       |                                                       ^~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~
// fail_lost_in_calls.slang:26:24: note: it is declared as float apply(F f, float x)
//    26 | [Differentiable] float apply<F : IDifferentiableFunc<float, float>>(F f, float x) { return f(x); }
//       |                        ^~~~~
