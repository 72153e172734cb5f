// A file that includes itself is stopped by the limit on depth.
#include "fail_include_cycle.slang"
