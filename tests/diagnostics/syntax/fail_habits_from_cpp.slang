// C++ spellings get the Slang one as their fix.
template <typename T> T twice(T x) { return x + x; }
using Real = float;
struct S { float get() const { return 1.0; } };
void f() { float3 v(1.0, 2.0, 3.0); }
