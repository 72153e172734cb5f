// Each malformed literal is reported, with what it should have been.
static const float a = 2f;
static const float b = 1.5e;
static const float c = 1.0q;
static const int d = 0b12;
static const uint64_t e = 99999999999999999999;
static const uint f = 'xy';
static const uint g = '\w';

// --- expected (regenerate with --update, then read the diff)
// fail_literals.slang:2:24: error: 'f' is not a suffix for an integer [bad-literal]
//     2 | static const float a = 2f;
//       |                        ^~
// help: write '2.0f'
// fail_literals.slang:3:24: error: the exponent of '1.5e' has no digits [bad-literal]
//     3 | static const float b = 1.5e;
//       |                        ^~~~
// fail_literals.slang:4:24: error: 'q' is not a suffix for a real number [bad-literal]
//     4 | static const float c = 1.0q;
//       |                        ^~~~
// help: the suffixes are 'h' for half, 'f' for float and 'l' for double
// fail_literals.slang:5:22: error: '0b12' is not a number in base 2 [bad-literal]
//     5 | static const int d = 0b12;
//       |                      ^~~~
// fail_literals.slang:6:27: error: '99999999999999999999' does not fit in 64 bits [bad-literal]
//     6 | static const uint64_t e = 99999999999999999999;
//       |                           ^~~~~~~~~~~~~~~~~~~~
// fail_literals.slang:7:23: error: a character literal must hold exactly one character [bad-literal]
//     7 | static const uint f = 'xy';
//       |                       ^~~~
// help: a string takes double quotes
// fail_literals.slang:8:23: error: this literal has a malformed escape sequence [bad-literal]
//     8 | static const uint g = '\w';
//       |                       ^~~~
// help: write a backslash as '\\'
