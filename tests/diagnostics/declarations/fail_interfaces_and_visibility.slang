struct Secret {}
public Secret reveal() { return Secret(); }
struct Inner { public int open; }
private struct Lonely {}

interface IShape
{
    static int sides;
    __init() {}
    property float area { get { return 0.0; } set; }
}

extension<T> float {}
struct Packs<each T, U> {}

// --- expected (regenerate with --update, then read the diff)
// fail_interfaces_and_visibility.slang:2:15: error: 'reveal' is public, but uses 'Secret', which is not [invalid-visibility]
//     2 | public Secret reveal() { return Secret(); }
//       |               ^~~~~~
// fail_interfaces_and_visibility.slang:1:8: note: it is declared here
//     1 | struct Secret {}
//       |        ^~~~~~
// fail_interfaces_and_visibility.slang:3:27: error: 'open' is public, but 'Inner' around it is not [invalid-visibility]
//     3 | struct Inner { public int open; }
//       |                           ^~~~
// fail_interfaces_and_visibility.slang:4:16: error: 'Lonely' cannot be private, as it is not a member of a type [invalid-visibility]
//     4 | private struct Lonely {}
//       |                ^~~~~~
// help: 'internal' hides it from other modules
// fail_interfaces_and_visibility.slang:8:16: error: a variable that an interface requires must be 'static const' [invalid-requirement]
//     8 |     static int sides;
//       |                ^~~~~
// fail_interfaces_and_visibility.slang:9:5: error: a constructor that an interface requires cannot have a body [invalid-requirement]
//     9 |     __init() {}
//       |     ^~~~~~
// fail_interfaces_and_visibility.slang:10:27: error: in an interface, all accessors have a default body or none does [invalid-requirement]
//    10 |     property float area { get { return 0.0; } set; }
//       |                           ^~~
// fail_interfaces_and_visibility.slang:13:11: error: 'T' does not follow from the extended type 'float' [invalid-extension]
//    13 | extension<T> float {}
//       |           ^
// fail_interfaces_and_visibility.slang:14:22: error: 'U' cannot come after a pack [invalid-generic-parameter]
//    14 | struct Packs<each T, U> {}
//       |                      ^
