// C++ spellings get the Slang one as their fix.
template <typename T> T twice(T x) { return x + x; }
using Real = float;
struct S { float get() const { return 1.0; } };
void f() { float3 v(1.0, 2.0, 3.0); }

// --- expected (regenerate with --update, then read the diff)
// fail_habits_from_cpp.slang:2:1: error: Slang has generics in place of templates [syntax]
//     2 | template <typename T> T twice(T x) { return x + x; }
//       | ^~~~~~~~
// help: write 'T f<T>(T x)'
// fail_habits_from_cpp.slang:3:12: error: 'using' cannot name a type [syntax]
//     3 | using Real = float;
//       |            ^
// help: write 'typealias Name = Type;'
// fail_habits_from_cpp.slang:4:24: error: a method is constant unless it is [mutating] [syntax]
//     4 | struct S { float get() const { return 1.0; } };
//       |                        ^~~~~
// help: remove 'const'
// fail_habits_from_cpp.slang:5:19: error: a function cannot be declared inside another [misplaced-declaration]
//     5 | void f() { float3 v(1.0, 2.0, 3.0); }
//       |                   ^
// help: move it out, or to make a variable, write 'float3 v = ...'
