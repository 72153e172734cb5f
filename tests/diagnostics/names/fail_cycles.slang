// Nothing may be defined in terms of itself.
static const int first = second + 1;
static const int second = first;
typealias Loop = Loop[2];
interface IA : IB {}
interface IB : IA {}

// --- expected (regenerate with --update, then read the diff)
// fail_cycles.slang:2:18: error: 'first' depends on itself [cyclic-definition]
//     2 | static const int first = second + 1;
//       |                  ^~~~~
// fail_cycles.slang:4:11: error: 'Loop' depends on itself [cyclic-definition]
//     4 | typealias Loop = Loop[2];
//       |           ^~~~
// fail_cycles.slang:5:11: error: 'IA' depends on itself [cyclic-definition]
//     5 | interface IA : IB {}
//       |           ^~
