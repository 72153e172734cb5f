// The error points back at the brace that is still open.
float f(float x)
{
    if (x > 0.0) {
        return x;
    return -x;
}

// --- expected (regenerate with --update, then read the diff)
// fail_unclosed_brace.slang:7:1: error: expected '}', but the file ends [syntax]
//     7 | }
//       | ^
// fail_unclosed_brace.slang:3:1: note: to close this '{'
//     3 | {
//       | ^
