// Conversions that lose components or meaning must be written out.
enum Mode { Fast, Exact }
struct Point { float x; float y; }

void f(float4 color)
{
    float3 rgb = color;
    Mode mode = 1;
    float3 partial = float3(1.0, 2.0);
    Point point = Point(1.0, 2.0, 3.0);
    int pair[2] = { 1, 2, 3 };
    var list = { 1, 2 };
    var unset;
    if (color > 0.0) {}
    bool same = point is Mode;
    let pick = color.x > 0.0 ? point : mode;
}

// --- expected (regenerate with --update, then read the diff)
// fail_conversions.slang:7:18: error: expected 'float3', but this is 'float4' [type-mismatch]
//     7 |     float3 rgb = color;
//       |                  ^~~~~
// help: to convert it, write '(float3)' in front
// fail_conversions.slang:8:17: error: expected 'Mode', but this is 'int' [type-mismatch]
//     8 |     Mode mode = 1;
//       |                 ^
// help: to convert it, write '(Mode)' in front
// fail_conversions.slang:9:22: error: cannot make 'float3' from (float, float) [no-constructor]
//     9 |     float3 partial = float3(1.0, 2.0);
//       |                      ^~~~~~~~~~~~~~~~
// fail_conversions.slang:10:19: error: cannot make 'Point' from (float, float, float) [no-constructor]
//    10 |     Point point = Point(1.0, 2.0, 3.0);
//       |                   ^~~~~~~~~~~~~~~~~~~~
// help: its fields are (float, float)
// fail_conversions.slang:11:27: error: this is one value too many for 'int[2]' [too-many-initializers]
//    11 |     int pair[2] = { 1, 2, 3 };
//       |                           ^
// fail_conversions.slang:12:16: error: nothing here gives this list a type [unknown-type]
//    12 |     var list = { 1, 2 };
//       |                ^~~~~~~~
// fail_conversions.slang:13:9: error: 'unset' needs a type or an initializer [unknown-type]
//    13 |     var unset;
//       |         ^~~~~
// fail_conversions.slang:14:9: error: a condition must be a scalar, but this is 'bool4' [type-mismatch]
//    14 |     if (color > 0.0) {}
//       |         ^~~~~~~~~~~
// help: reduce it with 'any' or 'all'
// fail_conversions.slang:15:17: error: 'Point' and 'Mode' are never the same type [invalid-type-test]
//    15 |     bool same = point is Mode;
//       |                 ^~~~~~~~~~~~~
// fail_conversions.slang:16:16: error: the arms of '?:' are 'Point' and 'Mode', which have no common type [type-mismatch]
//    16 |     let pick = color.x > 0.0 ? point : mode;
//       |                ^~~~~~~~~~~~~~~~~~~~~~~~~~~~
