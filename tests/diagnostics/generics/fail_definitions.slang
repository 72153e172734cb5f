// A generic is checked where it is defined, though nothing uses it.
interface IShape { float area(); }
float unconstrained<T>(T shape) { return shape.area(); }
float untested<T>(T shape) where optional T : IShape { return shape.area(); }
struct Grid<N : int> {}
struct Fallback<T : IShape = int> {}
typealias Both = IShape & int;
void outside<each T>(expand each T values) { let value = each values; }
void idle(int x) { expand x; }

// --- expected (regenerate with --update, then read the diff)
// fail_definitions.slang:3:48: error: 'T' has no member 'area' [no-member]
//     3 | float unconstrained<T>(T shape) { return shape.area(); }
//       |                                                ^~~~
// help: a generic parameter has only what its constraints promise, as in 'T : IName'
// fail_definitions.slang:4:63: error: 'area' comes from an optional constraint [optional-constraint]
//     4 | float untested<T>(T shape) where optional T : IShape { return shape.area(); }
//       |                                                               ^~~~~~~~~~~~
// help: put this inside 'if (T is IShape)'
// fail_definitions.slang:5:17: error: 'int' is not an interface, so it cannot be a constraint [invalid-constraint]
//     5 | struct Grid<N : int> {}
//       |                 ^~~
// help: for a value parameter, write 'let N : int'
// fail_definitions.slang:6:17: error: the default 'int' does not conform to 'IShape' [unmet-constraint]
//     6 | struct Fallback<T : IShape = int> {}
//       |                 ^
// fail_definitions.slang:7:25: error: only interfaces can be combined, and only with '&' [invalid-conjunction]
//     7 | typealias Both = IShape & int;
//       |                         ^
// fail_definitions.slang:8:58: error: 'each' must be inside 'expand' [invalid-pack]
//     8 | void outside<each T>(expand each T values) { let value = each values; }
//       |                                                          ^~~~~~~~~~~
// fail_definitions.slang:9:20: error: 'expand' needs an 'each' inside it [invalid-pack]
//     9 | void idle(int x) { expand x; }
//       |                    ^~~~~~~~
