// Each thing that cannot be written says why.
uniform float gain;
StructuredBuffer<float> input;
void fill(out float x) { x = 1.0; }

struct Counter
{
    int count;
    void bump() { count++; }
    [mutating] void reset() { count = 0; }
    property int twice { get { return 2 * count; } }
    property int odd { get(int x) { return x; } }
}

void f(float3 v, double wide, DifferentialPair<float> pair, Optional<int> maybe)
{
    let counter = Counter(1);
    counter.reset();
    counter.twice = 2;
    gain = 1.0;
    input[0] = 1.0;
    v.xx = 1.0;
    pair.d = 1.0;
    maybe.value = 1;
    fill(1.0);
    fill(wide);
    let change = () => { v.x = 1.0; };
    var single = makeTuple(1.0);
    fill(expand each single);
}

// --- expected (regenerate with --update, then read the diff)
// fail_places.slang:9:19: error: this cannot be written: 'this' is immutable here [not-writable]
//     9 |     void bump() { count++; }
//       |                   ^~~~~
// help: mark 'bump' [mutating]
// fail_places.slang:12:32: error: too many parameters for 'get' [invalid-accessor]
//    12 |     property int odd { get(int x) { return x; } }
//       |                                ^
// fail_places.slang:12:44: error: 'x' is not declared [undefined-name]
//    12 |     property int odd { get(int x) { return x; } }
//       |                                            ^
// fail_places.slang:18:5: error: 'reset' is [mutating], but this cannot be written: 'counter' is a constant [not-writable]
//    18 |     counter.reset();
//       |     ^~~~~~~
// fail_places.slang:19:5: error: this cannot be written: 'twice' has no setter [not-writable]
//    19 |     counter.twice = 2;
//       |     ^~~~~~~~~~~~~
// fail_places.slang:20:5: error: this cannot be written: 'gain' is a shader parameter [not-writable]
//    20 |     gain = 1.0;
//       |     ^~~~
// help: a global that the shader changes must be 'static'
// fail_places.slang:21:5: error: this cannot be written: the elements of 'StructuredBuffer<float>' are read-only [not-writable]
//    21 |     input[0] = 1.0;
//       |     ^~~~~~~~
// fail_places.slang:22:5: error: this cannot be written: it names a component twice [not-writable]
//    22 |     v.xx = 1.0;
//       |     ^~~~
// fail_places.slang:23:5: error: this cannot be written: the parts of a DifferentialPair are read-only [not-writable]
//    23 |     pair.d = 1.0;
//       |     ^~~~~~
// help: assign a whole pair, made with 'diffPair'
// fail_places.slang:24:5: error: this cannot be written: the parts of an Optional are read-only [not-writable]
//    24 |     maybe.value = 1;
//       |     ^~~~~~~~~~~
// help: assign a value, or 'none', to the whole
// fail_places.slang:25:10: error: this cannot be written: it is a value, not a variable [not-writable]
//    25 |     fill(1.0);
//       |          ^~~
// fail_places.slang:26:10: error: an 'out' or 'inout' argument must be exactly 'float', but this is 'double' [type-mismatch]
//    26 |     fill(wide);
//       |          ^~~~
// fail_places.slang:27:26: error: this cannot be written: a lambda cannot change what it captures [not-writable]
//    27 |     let change = () => { v.x = 1.0; };
//       |                          ^~~
// fail_places.slang:29:10: error: this cannot be written: it is a value, not a variable [not-writable]
//    29 |     fill(expand each single);
//       |          ^~~~~~~~~~~~~~~~~~
