// A lost derivative is an error at the user's line, though the cast itself is in the library.
// FLAGS: -mode backward

StructuredBuffer<float> x;
RWStructuredBuffer<float> y;

float fastRoot(float v) { return asfloat(0x1fbd1df5 + (asuint(v) >> 1)); }

[numthreads(1, 1, 1)] void main() { y[0] = fastRoot(x[0]); }

// --- expected (regenerate with --update, then read the diff)
// fail_lost.slang:7:34: error: this number is made from the changed bits of one that has a derivative [lost-derivative]
//     7 | float fastRoot(float v) { return asfloat(0x1fbd1df5 + (asuint(v) >> 1)); }
//       |                                  ^~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~
// help: give the function a custom derivative, or take the bits of 'detach(...)' of the value
