uniform float gain;
static const float doubled = 2.0 * gain;
static const int missing;
groupshared int total = 0;
static float lengthless[];
[vk::constant_id(0)] const float2 pair = 1.0;

struct Node { int value; Node next; }
struct Tree { StructuredBuffer<Tree> children; }

void defaults(int first = 1, int second) {}
void written(out int result = 1) {}

// --- expected (regenerate with --update, then read the diff)
// fail_variables.slang:2:20: error: the value of the constant 'doubled' is not known at compile time [not-constant]
//     2 | static const float doubled = 2.0 * gain;
//       |                    ^~~~~~~
// fail_variables.slang:2:36: note: this is known only at run time
//     2 | static const float doubled = 2.0 * gain;
//       |                                    ^~~~
// help: drop 'const' to compute it when the shader starts
// fail_variables.slang:3:18: error: the constant 'missing' needs a value [missing-initializer]
//     3 | static const int missing;
//       |                  ^~~~~~~
// fail_variables.slang:4:17: error: 'total' is groupshared, so it cannot have an initializer [invalid-initializer]
//     4 | groupshared int total = 0;
//       |                 ^~~~~
// help: let one thread write it, then call GroupMemoryBarrierWithGroupSync()
// fail_variables.slang:5:14: error: 'lengthless' has no size, as it is or ends in an array with no length [unsized-array]
//     5 | static float lengthless[];
//       |              ^~~~~~~~~~
// fail_variables.slang:6:35: error: a specialization constant must be a scalar [invalid-specialization]
//     6 | [vk::constant_id(0)] const float2 pair = 1.0;
//       |                                   ^~~~
// fail_variables.slang:8:8: error: 'Node' contains itself [recursive-type]
//     8 | struct Node { int value; Node next; }
//       |        ^~~~
// fail_variables.slang:9:38: error: 'Tree' contains itself, through a buffer [recursive-type]
//     9 | struct Tree { StructuredBuffer<Tree> children; }
//       |                                      ^~~~~~~~
// fail_variables.slang:11:34: error: 'second' needs a default, as it follows a parameter with one [invalid-default]
//    11 | void defaults(int first = 1, int second) {}
//       |                                  ^~~~~~
// fail_variables.slang:12:22: error: an 'out' or 'inout' parameter cannot have a default [invalid-default]
//    12 | void written(out int result = 1) {}
//       |                      ^~~~~~
