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
