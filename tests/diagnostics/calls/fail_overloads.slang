// With one candidate the error is at the argument. With several, each says why it does not fit.
struct Ray {}
void one(float3 direction, int depth = 0) {}
void two(float x) {}
void two(float x, float y) {}
void either(int a, float b) {}
void either(float a, int b) {}
[NoDiscard] int needed() { return 1; }

void f(Ray ray, float3x3 m, float3 v)
{
    one(ray);
    one();
    two(ray);
    either(1, 1);
    needed();
    ray + ray;
    m * v;
    ray[0];
}

// --- expected (regenerate with --update, then read the diff)
// fail_overloads.slang:12:9: error: cannot call 'one': argument 1 must be 'float3', but it is 'Ray' [type-mismatch]
//    12 |     one(ray);
//       |         ^~~
// fail_overloads.slang:3:6: note: it is declared as void one(float3 direction, int depth)
//     3 | void one(float3 direction, int depth = 0) {}
//       |      ^~~
// fail_overloads.slang:13:5: error: cannot call 'one': it takes 1 to 2 arguments, not 0 [argument-count]
//    13 |     one();
//       |     ^~~~~
// fail_overloads.slang:3:6: note: it is declared as void one(float3 direction, int depth)
//     3 | void one(float3 direction, int depth = 0) {}
//       |      ^~~
// fail_overloads.slang:14:5: error: no overload of 'two' takes (Ray) [no-overload]
//    14 |     two(ray);
//       |     ^~~~~~~~
// fail_overloads.slang:4:6: note: void two(float x): argument 1 must be 'float', but it is 'Ray'
//     4 | void two(float x) {}
//       |      ^~~
// fail_overloads.slang:5:6: note: void two(float x, float y): it takes 2 arguments, not 1
//     5 | void two(float x, float y) {}
//       |      ^~~
// fail_overloads.slang:15:5: error: more than one overload of 'either' takes (int, int) [ambiguous-call]
//    15 |     either(1, 1);
//       |     ^~~~~~~~~~~~
// fail_overloads.slang:6:6: note: void either(int a, float b)
//     6 | void either(int a, float b) {}
//       |      ^~~~~~
// fail_overloads.slang:7:6: note: void either(float a, int b)
//     7 | void either(float a, int b) {}
//       |      ^~~~~~
// help: cast the arguments to the types of the one that you mean
// fail_overloads.slang:16:5: error: the result of 'needed' must be used [discarded-result]
//    16 |     needed();
//       |     ^~~~~~~~
// help: to discard it, cast it to 'void'
// fail_overloads.slang:17:9: error: there is no operator '+' for 'Ray' and 'Ray' [no-operator]
//    17 |     ray + ray;
//       |         ^
// fail_overloads.slang:18:7: error: there is no operator '*' for 'float3x3' and 'float3' [no-operator]
//    18 |     m * v;
//       |       ^
// help: '*' works element by element; for a matrix product, use 'mul(a, b)'
// fail_overloads.slang:19:5: error: 'Ray' cannot be indexed [no-subscript]
//    19 |     ray[0];
//       |     ^~~~~~
