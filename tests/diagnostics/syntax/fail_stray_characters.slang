// Text pasted from a paper often has a typographic minus sign.
float f(float x) { return x − 1.0; }
float g(float x) { return x @ 2.0; }
void h() { printf("no end); }

// --- expected (regenerate with --update, then read the diff)
// fail_stray_characters.slang:2:29: error: stray '−' (U+2212) [stray-character]
//     2 | float f(float x) { return x − 1.0; }
//       |                             ^
// help: write the plain ASCII character that it stands for
// fail_stray_characters.slang:3:29: error: stray '@' [stray-character]
//     3 | float g(float x) { return x @ 2.0; }
//       |                             ^
// fail_stray_characters.slang:4:19: error: this literal is never closed [unclosed-literal]
//     4 | void h() { printf("no end); }
//       |                   ^
// help: add the closing quote
