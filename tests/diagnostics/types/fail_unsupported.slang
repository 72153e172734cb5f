// Valid Slang that ombre lacks is named as that.
void f()
{
    RayDesc ray;
}

int last<let each D : int>() { return __last(D); }

// --- expected (regenerate with --update, then read the diff)
// fail_unsupported.slang:4:5: error: ombre does not support 'RayDesc' [unsupported]
//     4 |     RayDesc ray;
//       |     ^~~~~~~
// fail_unsupported.slang:7:39: error: ombre does not support '__last' [unsupported]
//     7 | int last<let each D : int>() { return __last(D); }
//       |                                       ^~~~~~
