// Valid Slang that ombre lacks is named as that.
void f(float* address)
{
    RaytracingAccelerationStructure scene;
}

int last<let each D : int>() { return __last(D); }

// --- expected (regenerate with --update, then read the diff)
// fail_unsupported.slang:2:8: error: ombre does not support pointers [unsupported]
//     2 | void f(float* address)
//       |        ^~~~~~
// fail_unsupported.slang:4:5: error: ombre does not support 'RaytracingAccelerationStructure' [unsupported]
//     4 |     RaytracingAccelerationStructure scene;
//       |     ^~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~
// fail_unsupported.slang:7:39: error: ombre does not support '__last' [unsupported]
//     7 | int last<let each D : int>() { return __last(D); }
//       |                                       ^~~~~~
