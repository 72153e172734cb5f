// These are legal, and usually not what was meant.
#define SIZE 4
#define SIZE 8
#if USE_FOG
#endif
#warning slow path
static const int mode = 010;

[numthreads(1, 1, 1)]
void main() {}

// --- expected (regenerate with --update, then read the diff)
// warnings.slang:3:9: warning: this redefines the macro 'SIZE' [macro-redefined]
//     3 | #define SIZE 8
//       |         ^~~~
// warnings.slang:2:9: note: it was defined here
//     2 | #define SIZE 4
//       |         ^~~~
// help: to give it a default, put the definition inside '#ifndef SIZE'
// warnings.slang:4:5: warning: 'USE_FOG' is not a macro, so it counts as 0 [undefined-macro]
//     4 | #if USE_FOG
//       |     ^~~~~~~
// warnings.slang:6:2: warning: #warning slow path [warning-directive]
//     6 | #warning slow path
//       |  ^~~~~~~
// warnings.slang:7:25: warning: a leading zero makes '010' octal, so it is 8 [octal-literal]
//     7 | static const int mode = 010;
//       |                         ^~~
