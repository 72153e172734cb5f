// Each file must exist, and be what the line takes it for.
module fail_files;
import nowhere;
import fail_files;
__include _part;

// --- expected (regenerate with --update, then read the diff)
// fail_files.slang:3:8: error: cannot find 'nowhere.slang' [missing-module]
//     3 | import nowhere;
//       |        ^~~~~~~
// help: add its folder to the include path
// fail_files.slang:4:8: error: module 'fail_files' imports itself [import-cycle]
//     4 | import fail_files;
//       |        ^~~~~~~~~~
// fail_files.slang:5:11: error: '_part' does not implement module 'fail_files' [module-file]
//     5 | __include _part;
//       |           ^~~~~
// help: start that file with 'implementing fail_files;'
