// Each jump needs somewhere to go.
enum Fault { Bad }
int risky() throws Fault { throw Fault.Bad; }

int f(int x)
{
    break;
    for (;;) { defer { continue; } break outer; }
    switch (x) { case 1: case 1: default: default: break; }
    x = risky();
    x = try risky();
    return;
}

// --- expected (regenerate with --update, then read the diff)
// fail_jumps.slang:7:5: error: 'break' must be inside a loop or a switch [invalid-jump]
//     7 |     break;
//       |     ^~~~~
// fail_jumps.slang:8:24: error: 'continue' cannot leave a 'defer' [invalid-jump]
//     8 |     for (;;) { defer { continue; } break outer; }
//       |                        ^~~~~~~~
// fail_jumps.slang:8:36: error: no statement around this one is labelled 'outer' [invalid-jump]
//     8 |     for (;;) { defer { continue; } break outer; }
//       |                                    ^~~~~
// fail_jumps.slang:9:26: error: this switch already has a case 1 [duplicate-case]
//     9 |     switch (x) { case 1: case 1: default: default: break; }
//       |                          ^~~~
// fail_jumps.slang:9:43: error: this switch already has a default [duplicate-case]
//     9 |     switch (x) { case 1: case 1: default: default: break; }
//       |                                           ^~~~~~~
// fail_jumps.slang:10:9: error: 'risky' may throw [throws]
//    10 |     x = risky();
//       |         ^~~~~~~
// help: write 'try' before the call
// fail_jumps.slang:11:13: error: nothing catches this 'Fault' [throws]
//    11 |     x = try risky();
//       |             ^~~~~~~
// help: catch it, or declare the function with 'throws Fault'
// fail_jumps.slang:12:5: error: 'f' must return a value of type 'int' [type-mismatch]
//    12 |     return;
//       |     ^~~~~~
