// What a module does not make public stays inside it.
import _library;
int f(Handle handle) { return helper() + handle.id + handle.secret; }

// --- expected (regenerate with --update, then read the diff)
// fail_access.slang:3:31: error: 'helper' is internal to module '_library' [not-accessible]
//     3 | int f(Handle handle) { return helper() + handle.id + handle.secret; }
//       |                               ^~~~~~~~
// _library.slang:3:5: note: it is declared here
//     3 | int helper() { return 1; }
//       |     ^~~~~~
// help: declare it 'public'
// fail_access.slang:3:42: error: 'Handle.id' is internal to module '_library' [not-accessible]
//     3 | int f(Handle handle) { return helper() + handle.id + handle.secret; }
//       |                                          ^~~~~~~~~
// _library.slang:2:28: note: it is declared here
//     2 | public struct Handle { int id; private int secret; }
//       |                            ^~
// help: declare it 'public'
// fail_access.slang:3:54: error: 'Handle.secret' is private [not-accessible]
//     3 | int f(Handle handle) { return helper() + handle.id + handle.secret; }
//       |                                                      ^~~~~~~~~~~~~
// _library.slang:2:44: note: it is declared here
//     2 | public struct Handle { int id; private int secret; }
//       |                                            ^~~~~~
// help: declare it 'public'
