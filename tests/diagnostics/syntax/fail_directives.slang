// Mistakes in directives and in calls of macros.
#include "no_such_file.slang"
#defin N 4
#define MIX(a, b) ((a) + (b))
static const int n = 1 MIX(1);
#if 1 / 0
#endif
#else
#error N must be a power of two
#ifdef N

// --- expected (regenerate with --update, then read the diff)
// fail_directives.slang:2:10: error: cannot find the file 'no_such_file.slang' [missing-file]
//     2 | #include "no_such_file.slang"
//       |          ^~~~~~~~~~~~~~~~~~~~
// help: add its folder to the include directories (-I, or include_dirs in Python)
// fail_directives.slang:3:2: error: there is no directive '#defin' [bad-directive]
//     3 | #defin N 4
//       |  ^~~~~
// fail_directives.slang:6:7: error: this condition divides by zero [bad-condition]
//     6 | #if 1 / 0
//       |       ^
// fail_directives.slang:8:2: error: this '#else' has no '#if' [bad-directive]
//     8 | #else
//       |  ^~~~
// fail_directives.slang:5:24: error: 'MIX' takes 2 arguments, not 1 [bad-macro-call]
//     5 | static const int n = 1 MIX(1);
//       |                        ^~~
// fail_directives.slang:4:9: note: it is defined here
//     4 | #define MIX(a, b) ((a) + (b))
//       |         ^~~
// fail_directives.slang:9:2: error: #error N must be a power of two [error-directive]
//     9 | #error N must be a power of two
//       |  ^~~~~
// fail_directives.slang:10:2: error: this conditional has no '#endif' [unclosed-conditional]
//    10 | #ifdef N
//       |  ^~~~~
