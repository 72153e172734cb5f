// A file that includes itself is stopped by the limit on depth.
#include "fail_include_cycle.slang"

// --- expected (regenerate with --update, then read the diff)
// fail_include_cycle.slang:2:10: error: includes nest more than 200 deep [limit]
//     2 | #include "fail_include_cycle.slang"
//       |          ^~~~~~~~~~~~~~~~~~~~~~~~~~
// help: if a file includes itself, start it with '#pragma once'
