"""The fixed Slang text around the random functions. A program gets only the parts that it names."""

import re

# Each names only those above it. `steep` has rules that are not its derivative, so that it shows whether they are used.
DECLARATIONS = {
    "Row": "typealias Row = float[4];",
    "Long": "typealias Long = float[70];",
    "Grid": "typealias Grid = Row[3];",
    "Vectors": "typealias Vectors = float3[2];",
    "Inner": "struct Inner : IDifferentiable { float x; float3 v; float row[4]; int n; }",
    "Outer": "struct Outer : IDifferentiable { Inner inner[2]; float w; }",
    "Doubles": "typealias Doubles = double[3];",
    "HalfAndFloat": "struct HalfAndFloat : IDifferentiable { half h; float x; half3 hs; }",
    "DoubleAndFloat": "struct DoubleAndFloat : IDifferentiable { float x; double d; double ds[3]; }",
    "applied": "float applied<F : IFunc<float, float>>(F function, float x) { return function(function(x)); }",
    "steep": """\
[ForwardDerivative(steep_forward)][BackwardDerivative(steep_backward)] float steep(float x) { return 0.5 * x; }
DifferentialPair<float> steep_forward(DifferentialPair<float> x) { return diffPair(0.5 * x.p, cos(x.p) * x.d); }
void steep_backward(inout DifferentialPair<float> x, float d) { x = diffPair(x.p, cos(x.p) * d); }""",
    "IMap": "interface IMap : IDifferentiable { [Differentiable] float apply(float x); }",
    "Scale": """\
struct Scale : IMap { float by; [Differentiable] float apply(float x) { return by * x; } }
[Differentiable] Scale scale(float by) { Scale map = {by}; return map; }""",
    "Ripple": """\
struct Ripple : IMap { float3 k; int n; [Differentiable] float apply(float x) { return sin(k[n] * x) + k.x; } }
[Differentiable] Ripple ripple(float3 k, int n) { Ripple map = {k, n % 3}; return map; }""",
    "Then": """\
struct Then<A : IMap, B : IMap> : IMap {
  A a;
  B b;
  [Differentiable] float apply(float x) { return b.apply(a.apply(x)); }
}
[Differentiable] Then<Scale, Ripple> then(Scale a, Ripple b) { Then<Scale, Ripple> map = {a, b}; return map; }""",
    "choose": """\
[Differentiable] IMap choose(int n, float by, float3 k) {
  if (n % 2 == 0) return scale(by);
  return ripple(k, n);
}""",
    "twice": "[Differentiable] float twice<M : IMap>(M map, float x) { return map.apply(map.apply(x)); }",
    "horner": """\
[Differentiable] float horner<let N : int>(float c[N], float x) {
  float sum = 0;
  for (int i = 0; i < N; i++) sum = sum * x + c[i];
  return sum;
}""",
    "ramp": """\
[Differentiable] Long ramp(float start, float rise) {
  Long all;
  for (int i = 0; i < 70; i++) all[i] = start + rise * (float(i) / 64.0);
  return all;
}""",
    "tally": "static int tally = 2;",
    "carried": "static float3 carried;",
    "state": "RWStructuredBuffer<Row> state;",
    "sums": "RWStructuredBuffer<float> sums;",
    "tile": "groupshared float3 tile[GROUP_SIZE];",
    "staged": "groupshared float staged[GROUP_SIZE];",
    "id": "static int id, lane, slot;",
    "rounds": "uniform int rounds;",
}
BARRIER = "GroupMemoryBarrierWithGroupSync();"

MARKED = [
    "Inner",
    "Outer",
    "HalfAndFloat",
    "DoubleAndFloat",
    "IMap",
    "Scale",
    "scale",
    "Ripple",
    "ripple",
    "Then",
    "then",
]
MARKED += ["choose", "twice", "horner", "ramp"]
#: For each, the name of a twin that is declared with no mark.
PLAIN_TWINS = {name: ("Plain" if name[0].isupper() else "plain") + name[0].upper() + name[1:] for name in MARKED}


def unmarked(text):
    text = re.sub(r"\[Differentiable\] | : IDifferentiable", "", text)
    return re.sub(rf"\b({'|'.join(MARKED)})\b", lambda name: PLAIN_TWINS[name[0]], text)


DECLARATIONS |= {PLAIN_TWINS[name]: unmarked(DECLARATIONS[name]) for name in MARKED if name in DECLARATIONS}
DECLARATIONS["MixedOuter"] = "struct MixedOuter : IDifferentiable { PlainInner inner[2]; float w; }"


def names_in(text):
    """A function that makes a struct counts as the struct."""
    return set(re.findall(r"[a-z]\w+", text.lower()))


NAMED_BY = {name: names_in(text) for name, text in DECLARATIONS.items()}


def preamble(text, group_size):
    names, used = names_in(text), []
    for name in reversed(DECLARATIONS):
        if name.lower() in names:
            names |= NAMED_BY[name]
            used.append(DECLARATIONS[name] + "\n")
    return "".join(reversed(used)).replace("GROUP_SIZE", str(group_size))


def entry_point(functions, group_size):
    """Each invocation owns `state[id]` and `tile[slot]`, which all its functions may change. All may read `staged`."""
    starts = {
        "carried": "  carried = v[id] * x[id];\n",
        "tile": f"  tile[(lane + 1) % {group_size}] = v[id];\n",
        "staged": "  staged[lane] = x[id];\n",
        "tile|staged": f"  {BARRIER}\n",
    }
    filling = "".join(line for names, line in starts.items() if re.search(names, functions))
    return f"""\
[numthreads({group_size}, 1, 1)]
void kernel(uint3 thread : SV_DispatchThreadID, uint index : SV_GroupIndex, uniform StructuredBuffer<float> x,
            uniform StructuredBuffer<float3> v, uniform StructuredBuffer<int> n, uniform Row shared_row,
            uniform StructuredBuffer<float> data, uniform RWStructuredBuffer<float> y) {{
  id = int(thread.x);
  lane = slot = int(index);
{filling}  y[id] = f(x[id], v[id], state[id], n[id], shared_row, data);
}}
"""


# What the host maps in place of `f`, if the functions use `state`. Each element owns `state[own]`.
WITH_STATE = """\
float with_state(float x, float3 v, Row row, int n, Row shared_row, StructuredBuffer<float> data, int own) {
  id = own;
  state[id] = row;
  return f(x, v, row, n, shared_row, data);
}
"""


def completed(functions, group_size):
    text = functions + (entry_point(functions, group_size) if group_size else WITH_STATE * ("state[" in functions))
    return preamble(text, group_size) + text
