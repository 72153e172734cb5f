// A missing member is reported at the conformance, and an unfit one at the member.
interface IShape
{
    float area();
    static const int sides;
    void grow(inout float size);
    float perimeter() { return 0.0; }
}

struct Empty : IShape {}

struct Unfit : IShape
{
    [mutating] float area() { return 1.0; }
    static int sides;
    void grow(float size) {}
    float perimeter() { return 1.0; }
    override float volume() { return 1.0; }
}

interface IContainer { associatedtype Element : IShape; }
struct Bag : IContainer { typealias Element = int; }

interface IHidden { int get(); }
struct Hidden : IHidden { private int get() { return 1; } }

// --- expected (regenerate with --update, then read the diff)
// fail_requirements.slang:10:16: error: 'Empty' lacks 'float IShape.area()' [missing-requirement]
//    10 | struct Empty : IShape {}
//       |                ^~~~~~
// fail_requirements.slang:4:11: note: 'IShape' requires it
//     4 |     float area();
//       |           ^~~~
// fail_requirements.slang:10:16: error: 'Empty' lacks 'IShape.sides' [missing-requirement]
//    10 | struct Empty : IShape {}
//       |                ^~~~~~
// fail_requirements.slang:5:22: note: 'IShape' requires it
//     5 |     static const int sides;
//       |                      ^~~~~
// fail_requirements.slang:10:16: error: 'Empty' lacks 'void IShape.grow(inout float size)' [missing-requirement]
//    10 | struct Empty : IShape {}
//       |                ^~~~~~
// fail_requirements.slang:6:10: note: 'IShape' requires it
//     6 |     void grow(inout float size);
//       |          ^~~~
// fail_requirements.slang:14:22: error: 'Unfit.area' does not meet the requirement 'float IShape.area()': 'area' is [mutating], but this cannot be written: 'this' is immutable here [requirement-mismatch]
//    14 |     [mutating] float area() { return 1.0; }
//       |                      ^~~~
// fail_requirements.slang:4:11: note: the requirement
//     4 |     float area();
//       |           ^~~~
// fail_requirements.slang:15:16: error: 'Unfit.sides' does not meet the requirement 'IShape.sides': it must be a 'static const int' [requirement-mismatch]
//    15 |     static int sides;
//       |                ^~~~~
// fail_requirements.slang:5:22: note: the requirement
//     5 |     static const int sides;
//       |                      ^~~~~
// fail_requirements.slang:16:21: error: 'size' must be passed in the direction that 'void IShape.grow(inout float size)' has [requirement-mismatch]
//    16 |     void grow(float size) {}
//       |                     ^~~~
// fail_requirements.slang:17:11: error: 'perimeter' replaces the default in 'IShape' [missing-override]
//    17 |     float perimeter() { return 1.0; }
//       |           ^~~~~~~~~
// help: mark it 'override'
// fail_requirements.slang:18:20: error: 'volume' is marked 'override', but replaces no default [invalid-override]
//    18 |     override float volume() { return 1.0; }
//       |                    ^~~~~~
// fail_requirements.slang:22:37: error: 'Bag.Element' does not meet the requirement 'IContainer.Element': 'int' does not conform to 'IShape' [requirement-mismatch]
//    22 | struct Bag : IContainer { typealias Element = int; }
//       |                                     ^~~~~~~
// fail_requirements.slang:21:39: note: the requirement
//    21 | interface IContainer { associatedtype Element : IShape; }
//       |                                       ^~~~~~~
// fail_requirements.slang:25:39: error: 'get' meets a requirement of 'IHidden', so it cannot be private [invalid-visibility]
//    25 | struct Hidden : IHidden { private int get() { return 1; } }
//       |                                       ^~~
