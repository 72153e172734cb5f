// Python with a sanitizer's runtime linked in. Preloading one would reach the compilers that the tests start, too.

extern "C" int Py_BytesMain(int count, char** arguments);

/// Python leaks on purpose. `ombrec` and the unit tests are still checked.
extern "C" const char* __asan_default_options() { return "detect_leaks=0"; }
/// One test starts threads after a fork.
extern "C" const char* __tsan_default_options() { return "halt_on_error=1:die_after_fork=0"; }

int main(int count, char** arguments) { return Py_BytesMain(count, arguments); }
