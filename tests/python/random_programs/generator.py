"""Whole random programs.

Each seed first draws a size, a few types and a set of features. With fewer things in a program each comes up more
often, so that even a small one has them interact.
"""

from random import Random

from . import library
from .collectives import Collectives
from .expressions import Variable
from .program import (
    BUFFER,
    DOUBLE,
    DOUBLE_AND_FLOAT,
    DOUBLES,
    FLOAT,
    GRID,
    HALF,
    HALF_AND_FLOAT,
    HALVES,
    INNER,
    INT,
    LONG,
    MAP,
    MATRIX,
    OUTER,
    ROW,
    VECTOR,
    VECTORS,
    Function,
    Parameter,
    Program,
    local,
)
from .statements import assignment

HOST_PARAMETERS = [("x", FLOAT), ("v", VECTOR), ("row", ROW), ("n", INT), ("shared_row", ROW), ("data", BUFFER)]
TYPES = [FLOAT, VECTOR, VECTOR, MATRIX, ROW, ROW, LONG, GRID, VECTORS, INNER, OUTER]
TYPES_OF_FEATURES = {
    "dispatch": [MAP],
    "halves": [HALF, HALVES, HALF_AND_FLOAT],
    "doubles": [DOUBLE, DOUBLES, DOUBLE_AND_FLOAT],
}
# The share of programs that may have each. "cuts" are `detach` and a rule that is not the true derivative.
# "arrays" are loops over whole arrays, in functions that stay calls. "extremes" are very deep nests of loops, and
# very wide switches. "unmarked" leaves `[Differentiable]` and `IDifferentiable` out. "state" gives a mapped function
# the buffer that a kernel has, to write and read back. "infinities" are those that the result does not use, and NaNs.
FEATURES = {
    "exits": 0.75,
    "labels": 0.25,
    "switch": 0.4,
    "aliasing": 0.7,
    "intrinsics": 0.5,
    "generics": 0.2,
    "dispatch": 0.12,
    "rules": 0.3,
    "cuts": 0.2,
    "statics": 0.2,
    "state": 0.15,
    "unmarked": 0.35,
    "lambdas": 0.2,
    "halves": 0.12,
    "doubles": 0.12,
    "infinities": 0.25,
    "arrays": 0.08,
    "extremes": 0.004,
}
KERNEL_FEATURES = {"tile": 0.5, "staging": 0.5, "waves": 0.25, "atomics": 0.25}
COLLECTIVE_FEATURES = {"tile", "staging", "waves"}
GROUP_SIZES = [2, 2, 3, 3, 3, 4, 4, 4, 4, 8, 8, 20]
HINTS = ["", "", "[noinline]", "[noinline]", "[PreferRecompute]", "[PreferCheckpoint]", "[ForceInline]"]
# The number of statements is log-normal: most programs are small and cheap, and a few are large.
LOG_SIZE, LOG_SPREAD, MAX_SIZE = 1.55, 0.7, 100


class Generator(Collectives):
    def program(self, size):
        functions = []
        for _ in range(min(int(size / 4 * self.random.random() + 0.4) + ("arrays" in self.features), 4)):
            share = max(size // 3, 1)
            functions.append(self.helper(functions, share))
            self.uncalled.append(functions[-1])
            size -= share
        parameters = [Parameter("", kind, name) for name, kind in HOST_PARAMETERS]
        functions.append(self.define(Function("f", parameters, FLOAT), functions, size))
        return Program(functions, self.group_size, self.features, self.twins())

    def twins(self):
        if "unmarked" not in self.features:
            return {}
        return library.PLAIN_TWINS | ({"Outer": "MixedOuter"} if self.chance(0.4) else {})

    def helper(self, earlier, size):
        has_rules = "rules" in self.features and self.chance(0.7)
        is_pure = has_rules or self.chance(0.3)
        is_generic = not has_rules and "dispatch" in self.features and self.chance(0.5)
        kinds = [FLOAT, INT] + [BUFFER] * (not is_pure) + [MAP] * is_generic
        parameters = [Parameter("", kind, self.fresh("p")) for kind in kinds]
        types = [kind for kind in self.types if kind != MAP or not (has_rules or is_generic)]
        if has_rules and "unmarked" in self.features:  # A rule needs a `DifferentialPair` of each type.
            types = [kind for kind in types if not kind.fields]
        if "arrays" in self.features and self.types[1] in types:
            types += [self.types[1]] * 3
        for kind in self.random.choices(types, k=self.random.randint(1, 3)):
            parameters.append(Parameter(self.pick(["", "inout", "inout", "out"]), kind, self.fresh("p")))
        # With only a backward rule, forward mode is refused where the body happens to ignore its active arguments.
        rules = self.pick([("Forward",), ("Forward", "Backward")]) if has_rules else ()
        function = Function(self.fresh("helper"), parameters, self.pick(types), is_generic, is_pure, rules)
        return self.define(function, [each for each in earlier if each.is_pure or not is_pure], size)

    def define(self, function, callees, size):
        is_collective = function.name == "f" and self.features & COLLECTIVE_FEATURES
        self.start(function, callees)
        self.result = None if is_collective else function.result
        self.fuel = size
        mark = "" if "unmarked" in self.features and self.chance(0.85) else "[Differentiable]"
        function.attributes = mark + ("[noinline]" if "arrays" in self.features else self.pick(HINTS))
        function.body = self.opening(function)
        while self.fuel > 0:
            function.body.append(self.group_statement() if is_collective else self.statement())
        while function.name == "f" and self.uncalled:
            function.body.append(self.call(self.uncalled[-1]))
        function.ending = self.returning(function.result)
        function.loop_depth = self.loop_depth
        return function

    def start(self, function, callees):
        self.callees = callees
        self.has_memory = not function.is_pure
        self.seen = []
        self.loop_depth = 0
        self.variables = self.memory_variables() if self.has_memory else []
        for each in function.parameters:
            if each.direction != "out":
                is_writable = each.type != BUFFER and not (each.type == MAP and function.is_generic)
                self.variables.append(Variable(local(each.type, each.name), is_writable))

    def opening(self, function):
        """Gives the function a variable of each type, and each `out` parameter a value."""
        body = [self.declaration(kind) for kind in self.types if kind != FLOAT and not self.holders(kind)]
        for each in function.parameters:
            if each.direction == "out":
                body.append(assignment(local(each.type, each.name), "", self.value(each.type, 1)))
                self.variables.append(Variable(local(each.type, each.name)))
        return body


def generate(seed, without=()):
    """Odd seeds give kernels. `without` names features to leave out."""
    random, is_kernel = Random(seed), seed % 2 == 1
    shares = FEATURES | KERNEL_FEATURES if is_kernel else FEATURES
    features = frozenset(name for name, share in shares.items() if random.random() < share).difference(without)
    types = [FLOAT, *random.sample(TYPES, random.choice([1, 1, 2]))]
    types += [random.choice(choices) for feature, choices in TYPES_OF_FEATURES.items() if feature in features]
    if "arrays" in features:
        types = [FLOAT, random.choice([ROW, LONG, LONG]), *types[2:]]
    size = min(max(round(random.lognormvariate(LOG_SIZE, LOG_SPREAD)), 2), MAX_SIZE)
    return Generator(random, features, types, random.choice(GROUP_SIZES) if is_kernel else None).program(size)
