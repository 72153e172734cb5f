// A 'dyn' interface holds plain data and plain methods.
#language slang 2026
dyn interface IShape
{
    associatedtype Point;
    [mutating] void grow();
}

dyn interface ITag {}
struct Tagged<T> : ITag {}

// --- expected (regenerate with --update, then read the diff)
// fail_dyn.slang:5:20: error: the 'dyn' interface 'IShape' cannot have an associated type [dyn-interface]
//     5 |     associatedtype Point;
//       |                    ^~~~~
// fail_dyn.slang:6:21: error: the 'dyn' interface 'IShape' cannot have a [mutating] method [dyn-interface]
//     6 |     [mutating] void grow();
//       |                     ^~~~
// fail_dyn.slang:10:20: error: a generic type cannot conform to the 'dyn' interface 'ITag' [dyn-interface]
//    10 | struct Tagged<T> : ITag {}
//       |                    ^~~~
