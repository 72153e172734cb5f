// A misspelt name gets a suggestion, and one fault gives one error.
struct Light { float3 color; float power; }
namespace left { static int gain; }
namespace right { static int gain; }
using namespace left;
using namespace right;
using Light;

float shade(Light light, float roughness)
{
    float scaled = roughnes * 2.0;
    float sum = scaled + light.colour.x + left.loss;
    return sum * gain;
}

void kinds()
{
    shade value;
    int count = Light;
    float power = Light.power;
    this.power = 1.0;
    count(1);
}

// --- expected (regenerate with --update, then read the diff)
// fail_lookup.slang:7:7: error: this is not a namespace [expected-namespace]
//     7 | using Light;
//       |       ^~~~~
// fail_lookup.slang:11:20: error: 'roughnes' is not declared [undefined-name]
//    11 |     float scaled = roughnes * 2.0;
//       |                    ^~~~~~~~
// help: did you mean 'roughness'?
// fail_lookup.slang:12:32: error: 'Light' has no member 'colour' [no-member]
//    12 |     float sum = scaled + light.colour.x + left.loss;
//       |                                ^~~~~~
// help: did you mean 'color'?
// fail_lookup.slang:12:48: error: namespace 'left' has no member 'loss' [no-member]
//    12 |     float sum = scaled + light.colour.x + left.loss;
//       |                                                ^~~~
// fail_lookup.slang:13:18: error: 'gain' could mean either of two declarations [ambiguous-name]
//    13 |     return sum * gain;
//       |                  ^~~~
// fail_lookup.slang:3:29: note: this one
//     3 | namespace left { static int gain; }
//       |                             ^~~~
// fail_lookup.slang:4:30: note: or this one
//     4 | namespace right { static int gain; }
//       |                              ^~~~
// fail_lookup.slang:18:5: error: 'shade' is not a type [expected-type]
//    18 |     shade value;
//       |     ^~~~~
// fail_lookup.slang:19:17: error: 'Light' is a type, not a value [expected-value]
//    19 |     int count = Light;
//       |                 ^~~~~
// fail_lookup.slang:20:19: error: 'Light.power' is not static, so it needs an object [needs-object]
//    20 |     float power = Light.power;
//       |                   ^~~~~~~~~~~
// fail_lookup.slang:21:5: error: there is no 'this' outside a method that is not static [needs-object]
//    21 |     this.power = 1.0;
//       |     ^~~~
// fail_lookup.slang:22:5: error: a value of type 'int' cannot be called [expected-function]
//    22 |     count(1);
//       |     ^~~~~
