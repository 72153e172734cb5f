public internal void both() {}
override void alone() {}
[Differentiable] struct Point { float x; }
[numthreads(0, 1, 1)] void empty() {}
[WaveSize(12)] void odd() {}
[Sparkle] void unknown() {}
[NoDiscard] void nothing() {}
RWStructuredBuffer<int> counts : register(q1);

void body()
{
    uniform int tile;
    [MaxIters] for (int i = 0; i < 2; i++) {}
}

// --- expected (regenerate with --update, then read the diff)
// fail_modifiers_and_attributes.slang:1:22: error: 'both' cannot be both 'public' and 'internal' [conflicting-modifiers]
//     1 | public internal void both() {}
//       |                      ^~~~
// fail_modifiers_and_attributes.slang:2:15: error: 'override' is only for the members of a type [misplaced-modifier]
//     2 | override void alone() {}
//       |               ^~~~~
// fail_modifiers_and_attributes.slang:3:2: error: [Differentiable] cannot be used here [misplaced-attribute]
//     3 | [Differentiable] struct Point { float x; }
//       |  ^~~~~~~~~~~~~~
// fail_modifiers_and_attributes.slang:4:13: error: an argument of [numthreads] must be from 1 to 65536, not 0 [attribute-arguments]
//     4 | [numthreads(0, 1, 1)] void empty() {}
//       |             ^
// fail_modifiers_and_attributes.slang:5:11: error: an argument of [WaveSize] must be a power of two from 4 to 128, not 12 [attribute-arguments]
//     5 | [WaveSize(12)] void odd() {}
//       |           ^~
// fail_modifiers_and_attributes.slang:6:2: warning: [Sparkle] means nothing to ombre, and is ignored [unknown-attribute]
//     6 | [Sparkle] void unknown() {}
//       |  ^~~~~~~
// fail_modifiers_and_attributes.slang:7:18: error: 'nothing' returns nothing, so [NoDiscard] does not apply [misplaced-attribute]
//     7 | [NoDiscard] void nothing() {}
//       |                  ^~~~~~~
// fail_modifiers_and_attributes.slang:8:43: error: expected a register such as 'b0', 't1', 'u2' or 's3' [invalid-register]
//     8 | RWStructuredBuffer<int> counts : register(q1);
//       |                                           ^~
// fail_modifiers_and_attributes.slang:12:17: error: 'uniform' is only for parameters, fields and global variables [misplaced-modifier]
//    12 |     uniform int tile;
//       |                 ^~~~
// fail_modifiers_and_attributes.slang:13:6: error: [MaxIters] takes 1 argument [attribute-arguments]
//    13 |     [MaxIters] for (int i = 0; i < 2; i++) {}
//       |      ^~~~~~~~
