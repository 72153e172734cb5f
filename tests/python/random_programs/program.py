"""The tree of a program. Each node has its Slang text and its meaning side by side.

In Python a float is a `Dual`, and any aggregate a list. A frame maps the names of variables to their values.
"""

import functools
import re
from collections.abc import Callable
from dataclasses import dataclass, field

from .dual import Dual


@dataclass(eq=False)
class Type:
    name: str
    parts: tuple["Type", ...] = ()
    fields: tuple[str, ...] = ()
    is_array: bool = False

    def declare(self, variable):
        return self.parts[0].declare(f"{variable}[{len(self.parts)}]") if self.is_array else f"{self.name} {variable}"

    @functools.cache  # noqa: B019 - the types live as long as the process
    def holds(self, other):
        return self == other or any(part.holds(other) for part in set(self.parts))

    def zero(self):
        return 0 if self == INT else Dual(0.0) if self == FLOAT else [part.zero() for part in self.parts]


def array(element, length):
    return Type(f"{element.name}[{length}]", (element,) * length, is_array=True)


INT = Type("int")
FLOAT = Type("float")
BUFFER = Type("StructuredBuffer<float>")
VECTOR = Type("float3", (FLOAT,) * 3)
MATRIX = Type("float2x3", (VECTOR,) * 2)
ROW = array(FLOAT, 4)
INNER = Type("Inner", (FLOAT, VECTOR, ROW, INT), ("x", "v", "row", "n"))
OUTER = Type("Outer", (array(INNER, 2), FLOAT), ("inner", "w"))
VALUE_TYPES = [FLOAT, VECTOR, MATRIX, ROW, array(FLOAT, 40), array(ROW, 3), array(VECTOR, 2), INNER, OUTER]
BUFFER_LENGTH = 5

# `steep` has rules that are not its derivative, so that it shows whether they are used.
PREAMBLE = """\
struct Inner : IDifferentiable { float x; float3 v; float row[4]; int n; }
struct Outer : IDifferentiable { Inner inner[2]; float w; }
[ForwardDerivative(steep_forward)] [BackwardDerivative(steep_backward)] float steep(float x) { return 0.5 * x; }
DifferentialPair<float> steep_forward(DifferentialPair<float> x) { return diffPair(0.5 * x.p, cos(x.p) * x.d); }
void steep_backward(inout DifferentialPair<float> x, float d) { x = diffPair(x.p, cos(x.p) * d); }
interface IMap : IDifferentiable { [Differentiable] float apply(float x); }
struct Scale : IMap { float by; [Differentiable] float apply(float x) { return by * x; } }
struct Ripple : IMap { float3 k; int n; [Differentiable] float apply(float x) { return sin(k[n] * x) + k.x; } }
struct Then<A : IMap, B : IMap> : IMap {
  A a;
  B b;
  [Differentiable] float apply(float x) { return b.apply(a.apply(x)); }
}
[Differentiable] float twice<M : IMap>(M map, float x) { return map.apply(map.apply(x)); }
[Differentiable] IMap choose(int n, float by, float3 k) {
  Scale scale = {by};
  Ripple ripple = {k, n % 3};
  if (n % 2 == 0) return scale;
  return ripple;
}
[Differentiable] float chained(int n, float by, float3 k, float x) {
  Then<Scale, Ripple> both = {{by}, {k, n % 3}};
  return twice(both, x);
}
[Differentiable] float horner<let N : int>(float c[N], float x) {
  float sum = 0;
  for (int i = 0; i < N; i++) sum = sum * x + c[i];
  return sum;
}
"""

# In a kernel, each invocation also owns one element of `state` and one of `tile`, which all its functions may change.
GROUP_SIZE = 8
MEMORY = [("state[id]", ROW), ("tile[lane]", VECTOR)]
KERNEL_GLOBALS = f"""\
static uint id, lane;
RWStructuredBuffer<float[4]> state;
groupshared float3 tile[{GROUP_SIZE}];
"""
KERNEL = f"""\
[numthreads({GROUP_SIZE}, 1, 1)]
void kernel(uint3 thread : SV_DispatchThreadID, uint index : SV_GroupIndex, uniform uint count,
            uniform StructuredBuffer<float> x, uniform StructuredBuffer<float3> v, uniform StructuredBuffer<int> n,
            uniform float shared_row[4], uniform StructuredBuffer<float> data, uniform RWStructuredBuffer<float> y) {{
  id = thread.x;
  lane = index;
  if ((id ^ 1) < count) tile[lane ^ 1] = v[id ^ 1];
  GroupMemoryBarrierWithGroupSync();
  if (id < count) y[id] = f(x[id], v[id], state[id], n[id], shared_row, data);
}}
"""


def copy(value):
    return [copy(part) for part in value] if isinstance(value, list) else value


@dataclass
class Expression:
    text: str
    evaluate: Callable


def follow(frame, path):
    """The container that holds the end of `path`, and the key there."""
    for key in path[:-1]:
        frame = frame[key]
    return frame, path[-1]


@dataclass
class Place:
    text: str
    path: Callable  # gives a variable's name, then indices

    def locate(self, frame):
        return follow(frame, self.path(frame))

    def part(self, selector, index):
        return Place(self.text + selector, lambda frame: [*self.path(frame), index.evaluate(frame)])

    def load(self):
        def evaluate(frame):
            container, key = self.locate(frame)
            return copy(container[key])

        return Expression(self.text, evaluate)


class Break(Exception):
    pass


class Continue(Exception):
    pass


class Return(Exception):
    pass


@dataclass
class Statement:
    """The text is `pieces` with a block after each but the last. `action` takes the frame, then the blocks."""

    pieces: list[str]
    action: Callable
    blocks: list[list["Statement"]] = field(default_factory=list)

    def lines(self):
        for piece, block in zip(self.pieces, self.blocks, strict=False):
            yield piece
            yield from indented(block)
        yield self.pieces[-1]


def indented(block):
    return ("  " + line for statement in block for line in statement.lines())


def run(block, frame):
    for statement in block:
        statement.action(frame, *statement.blocks)


@dataclass
class Parameter:
    direction: str
    type: Type
    name: str


@dataclass
class Function:
    name: str
    attributes: str
    parameters: list[Parameter]
    result: Type
    body: list[Statement]
    ending: Statement

    def text(self):
        parameters = ", ".join(f"{each.direction} {each.type.declare(each.name)}".strip() for each in self.parameters)
        head = f"{self.attributes} {self.result.name} {self.name}({parameters}) {{"
        return "\n".join([head, *indented([*self.body, self.ending]), "}\n"])

    def call(self, arguments, memory):
        """Gives the result, and the final value of each parameter."""
        frame = {each.name: copy(argument) for each, argument in zip(self.parameters, arguments, strict=True)}
        frame["memory"] = memory
        try:
            run([*self.body, self.ending], frame)
        except Return as returned:
            return returned.args[0], [frame[each.name] for each in self.parameters]


@dataclass
class Program:
    """The last function is the one that the host calls."""

    functions: list[Function]
    is_kernel: bool

    def has_true_derivatives(self):
        return not any(re.search(r"detach|steep", function.text()) for function in self.functions)

    def text(self):
        functions = "".join(function.text() for function in self.functions)
        return PREAMBLE + (KERNEL_GLOBALS + functions + KERNEL if self.is_kernel else functions)
