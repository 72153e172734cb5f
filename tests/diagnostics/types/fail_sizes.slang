// Lengths and constant indices are checked at compile time.
struct Flags { uint8_t wide : 9; }
struct Derived : float {}
RWStructuredBuffer<float> buffer;

void f(int n)
{
    int runtime[n];
    int negative[-1];
    vector<float, 5> long_vector;
    void nothing;
    int three[3];
    three[3] = n / 0;
    n = sizeof(buffer) + sizeof(float, int);
    static_assert(sizeof(int) == 2, "an int is four bytes");
}

// --- expected (regenerate with --update, then read the diff)
// fail_sizes.slang:2:24: error: 'uint8_t' cannot be a bit field of 9 bits [invalid-bit-field]
//     2 | struct Flags { uint8_t wide : 9; }
//       |                        ^~~~
// fail_sizes.slang:3:18: error: 'Derived' cannot inherit from 'float' [invalid-base]
//     3 | struct Derived : float {}
//       |                  ^~~~~
// help: list interfaces here; the first base of a struct may be a struct, and that of an enum an integer type
// fail_sizes.slang:8:17: error: this must be an integer that is known at compile time [expected-constant]
//     8 |     int runtime[n];
//       |                 ^
// fail_sizes.slang:9:17: error: an array's length cannot be negative [invalid-array]
//     9 |     int negative[-1];
//       |                 ^~~~
// fail_sizes.slang:10:5: error: each size of a vector must be from 1 to 4 [invalid-size]
//    10 |     vector<float, 5> long_vector;
//       |     ^~~~~~~~~~~~~~~~
// fail_sizes.slang:11:10: error: 'nothing' cannot be 'void' [invalid-type]
//    11 |     void nothing;
//       |          ^~~~~~~
// fail_sizes.slang:13:11: error: index 3 is out of range for 'int[3]' [out-of-range]
//    13 |     three[3] = n / 0;
//       |           ^
// fail_sizes.slang:13:20: error: this divides by zero [division-by-zero]
//    13 |     three[3] = n / 0;
//       |                    ^
// fail_sizes.slang:14:16: error: 'RWStructuredBuffer<float>' has no size [invalid-size]
//    14 |     n = sizeof(buffer) + sizeof(float, int);
//       |                ^~~~~~
// fail_sizes.slang:14:40: error: 'int' is not a data layout [invalid-layout]
//    14 |     n = sizeof(buffer) + sizeof(float, int);
//       |                                        ^~~
// fail_sizes.slang:15:5: error: static assertion failed: an int is four bytes [static-assert]
//    15 |     static_assert(sizeof(int) == 2, "an int is four bytes");
//       |     ^~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~
