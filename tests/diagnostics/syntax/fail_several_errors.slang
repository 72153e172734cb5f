// The parser recovers, so one run reports every slip.
struct Ray
{
    float3 origin
    float3 direction;
};

float march(Ray ray)
{
    float t = (1.0 + 2.0;
    for (int i = 0; i < ; ++i) { t += 1.0; }
    if (t > 0.0) t = 1.0; t = 2.0; else t = 3.0;
    return t
}

// --- expected (regenerate with --update, then read the diff)
// fail_several_errors.slang:5:5: error: expected ';', but found 'float3' [syntax]
//     5 |     float3 direction;
//       |     ^~~~~~
// fail_several_errors.slang:4:12: note: the statement ends here
//     4 |     float3 origin
//       |            ^~~~~~
// help: add ';' after 'origin'
// fail_several_errors.slang:10:25: error: expected ')', but found ';' [syntax]
//    10 |     float t = (1.0 + 2.0;
//       |                         ^
// fail_several_errors.slang:10:15: note: to close this '('
//    10 |     float t = (1.0 + 2.0;
//       |               ^
// fail_several_errors.slang:11:25: error: expected an expression, but found ';' [syntax]
//    11 |     for (int i = 0; i < ; ++i) { t += 1.0; }
//       |                         ^
// fail_several_errors.slang:12:36: error: this 'else' has no 'if' [syntax]
//    12 |     if (t > 0.0) t = 1.0; t = 2.0; else t = 3.0;
//       |                                    ^~~~
// help: put the statements of the 'if' in braces
// fail_several_errors.slang:14:1: error: expected ';', but found '}' [syntax]
//    14 | }
//       | ^
// fail_several_errors.slang:13:12: note: the statement ends here
//    13 |     return t
//       |            ^
// help: add ';' after 't'
