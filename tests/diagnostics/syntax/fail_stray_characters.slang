// Text pasted from a paper often has a typographic minus sign.
float f(float x) { return x − 1.0; }
float g(float x) { return x @ 2.0; }
void h() { printf("no end); }
