// Each malformed literal is reported, with what it should have been.
static const float a = 2f;
static const float b = 1.5e;
static const float c = 1.0q;
static const int d = 0b12;
static const uint64_t e = 99999999999999999999;
static const uint f = 'xy';
static const uint g = '\w';
