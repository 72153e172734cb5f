// These are legal, and usually not what was meant.
#define SIZE 4
#define SIZE 8
#if USE_FOG
#endif
#warning slow path
static const int mode = 010;

[numthreads(1, 1, 1)]
void main() {}
