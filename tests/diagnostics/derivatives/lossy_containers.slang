// Slang drops these derivatives in silence. A tuple is differentiable only if all its elements are.
struct Plain { float value; };

[Differentiable]
float f(float x)
{
    let hit = makeTuple(x, 3);
    Plain plain = {x * x};
    Plain meant = {detach(x)};
    return hit._0 + plain.value + meant.value;
}

[numthreads(1, 1, 1)]
void main() {}

// --- expected (regenerate with --update, then read the diff)
// lossy_containers.slang:7:15: warning: 'Tuple<float, int>' is not differentiable, so what is put in it here loses its derivative [lost-derivative]
//     7 |     let hit = makeTuple(x, 3);
//       |               ^~~~~~~~~~~~~~~
// help: use a struct that conforms to IDifferentiable, or put in 'detach' of the value
// lossy_containers.slang:8:19: warning: 'Plain' is not differentiable, so what is put in it here loses its derivative [lost-derivative]
//     8 |     Plain plain = {x * x};
//       |                   ^~~~~~~
// help: use a struct that conforms to IDifferentiable, or put in 'detach' of the value
