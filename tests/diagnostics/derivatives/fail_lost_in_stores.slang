// Places that cannot hold a derivative.

struct Hit : IDifferentiable { float depth; no_diff float weight; }
static float last;

[Differentiable] float field(float x)
{
    Hit hit;
    hit.weight = x;
    last = x;
    return hit.weight;
}

[Differentiable] float apply(IDifferentiableFunc<float, float> f, float x) { return f(x); }
[Differentiable] float captured(float x) { return apply((float y) => y * x, x); }

// --- expected (regenerate with --update, then read the diff)
// fail_lost_in_stores.slang:9:5: error: 'weight' cannot hold a derivative, so this assignment loses one [lost-derivative]
//     9 |     hit.weight = x;
//       |     ^~~~~~~~~~
// help: assign 'detach(value)' if that is what you want
// fail_lost_in_stores.slang:10:5: error: 'last' cannot hold a derivative, so this assignment loses one [lost-derivative]
//    10 |     last = x;
//       |     ^~~~
// help: assign 'detach(value)' if that is what you want
// fail_lost_in_stores.slang:15:57: error: the derivatives of what this lambda captures are lost here [lost-derivative]
//    15 | [Differentiable] float captured(float x) { return apply((float y) => y * x, x); }
//       |                                                         ^~~~~~~~~~~~~~~~~~
// help: pass those values as arguments, or capture 'detach' of them
