// Packs that expand together must have one length.
void use<T, U>(T a, U b) {}
void zip<each T, each U>(Tuple<expand each T> a, Tuple<expand each U> b) { expand use(each a, each b); }

[shader("compute")]
[numthreads(1, 1, 1)]
void main() { zip(makeTuple(1, 2), makeTuple(1)); }

// --- expected (regenerate with --update, then read the diff)
// fail_pack_lengths.slang:3:76: error: packs that expand together differ in length [pack-length]
//     3 | void zip<each T, each U>(Tuple<expand each T> a, Tuple<expand each U> b) { expand use(each a, each b); }
//       |                                                                            ^~~~~~~~~~~~~~~~~~~~~~~~~~
