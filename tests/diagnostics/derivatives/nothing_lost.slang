// None of these is an error. The last is a warning, since Slang accepts it.

float fog(float depth) { return exp(-depth); }
void split(float x, out float whole) { whole = floor(x); }

[Differentiable] float ofConstant(float x) { return x * fog(2.0); }
[Differentiable] float onlyTested(float x) { return fog(x) > 0.5 ? x : 0.0; }
[Differentiable] float asked(float x) { return x * no_diff fog(x) + fog(detach(x)); }

[Differentiable] float replacedOnEveryPath(float x)
{
    float y = fog(x);
    if (y > 0.5) y = x;
    else if (y > 0.1) return 0.0;
    else y = -x;
    return y;
}

[Differentiable] float throughOutput(float x)
{
    float whole;
    split(x, whole);
    return x - whole;
}

// --- expected (regenerate with --update, then read the diff)
// nothing_lost.slang:22:14: warning: this gets no derivative, because 'split' is not differentiable [lost-derivative]
//    22 |     split(x, whole);
//       |              ^~~~~
// help: mark it [Differentiable], or give it 'detach' of its inputs
