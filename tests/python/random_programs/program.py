"""The tree of a program. Each node has its Slang text and its meaning side by side.

In Python a float is a dual number, an aggregate a list, and an `IMap` or a lambda a function. A frame maps the names
of variables to their values, and "memory" to a dict of what the invocation reaches outside its functions.
"""

import re
from dataclasses import dataclass, field

from . import library


class Type:
    def __init__(self, name, parts=(), fields=()):
        self.name = name
        self.parts = parts
        self.fields = fields
        #: Itself, and the types of all that it holds.
        self.holds = {self}.union(*(part.holds for part in parts))

    def holds_reals(self):
        return not self.holds.isdisjoint(REALS)

    def zero(self):
        return [part.zero() for part in self.parts] if self.parts else 0


BOOL = Type("bool")
INT = Type("int")
FLOAT = Type("float")
HALF = Type("half")
DOUBLE = Type("double")
REALS = (FLOAT, HALF, DOUBLE)
LAMBDA = Type("let")
BUFFER = Type("StructuredBuffer<float>")
MAP = Type("IMap")
VECTOR = Type("float3", (FLOAT,) * 3)
MATRIX = Type("float2x3", (VECTOR,) * 2)
ROW = Type("Row", (FLOAT,) * 4)
LONG = Type("Long", (FLOAT,) * 70)
GRID = Type("Grid", (ROW,) * 3)
VECTORS = Type("Vectors", (VECTOR,) * 2)
INNER = Type("Inner", (FLOAT, VECTOR, ROW, INT), ("x", "v", "row", "n"))
OUTER = Type("Outer", (Type("Inner[2]", (INNER,) * 2), FLOAT), ("inner", "w"))
HALVES = Type("half3", (HALF,) * 3)
DOUBLES = Type("Doubles", (DOUBLE,) * 3)
HALF_AND_FLOAT = Type("HalfAndFloat", (HALF, FLOAT, HALVES), ("h", "x", "hs"))
DOUBLE_AND_FLOAT = Type("DoubleAndFloat", (FLOAT, DOUBLE, DOUBLES), ("x", "d", "ds"))
BUFFER_LENGTH = 5


def copy(value):
    return [copy(part) if type(part) is list else part for part in value] if type(value) is list else value


class Expression:
    """`evaluate` takes a frame, and may give a list that is not its own. One that can be assigned to has `locate`,
    which gives a container and a key."""

    def __init__(self, type, template, evaluate, operands=(), locate=None):
        self.type = type
        self.template = template
        self.evaluate = evaluate
        self.operands = operands
        self.locate = locate

    def __str__(self):
        return self.template.format(*self.operands)

    def part(self, type, selector, index):
        """`selector` spells `index`, as in "[{1}]" or ".x"."""
        return Expression(
            type,
            "{0}" + selector,
            lambda frame: self.evaluate(frame)[index.evaluate(frame)],
            (self, index),
            lambda frame: (self.evaluate(frame), index.evaluate(frame)),
        )


def literal(type, value, text=None):
    return Expression(type, text or str(value), lambda frame: value)


def local(type, name):
    return Expression(type, name, lambda frame: frame[name], locate=lambda frame: (frame, name))


def in_memory(type, name):
    return Expression(type, name, lambda frame: frame["memory"][name], locate=lambda frame: (frame["memory"], name))


def combine(type, template, function, *operands):
    # The cases of one and two operands are there for speed.
    if len(operands) == 1:
        (a,) = operands
        return Expression(type, template, lambda frame: function(a.evaluate(frame)), operands)
    if len(operands) == 2:
        a, b = operands
        return Expression(type, template, lambda frame: function(a.evaluate(frame), b.evaluate(frame)), operands)
    return Expression(type, template, lambda frame: function(*[each.evaluate(frame) for each in operands]), operands)


class Break(Exception):
    """Its argument is a label, or None."""


class Continue(Exception):
    pass


class Return(Exception):
    pass


class Statement:
    """`parts` make up its text: strings, expressions, and blocks, which are lists of statements.

    `action` takes a frame. If the statement `is_collective` it takes those of the whole group.
    """

    def __init__(self, action, *parts, is_collective=False):
        self.action = action
        self.parts = parts
        self.is_collective = is_collective

    def __str__(self):
        return "".join([block_text(part) if type(part) is list else str(part) for part in self.parts])

    def blocks(self):
        return [part for part in self.parts if type(part) is list]


def block_text(block):
    return "{" + "".join([f"\n{statement}" for statement in block]).replace("\n", "\n  ") + "\n}"


def run(block, frame):
    for statement in block:
        statement.action(frame)


def run_together(block, frames):
    """No invocation can see another's work but through a collective statement, so their order does not matter."""
    for statement in block:
        if statement.is_collective:
            statement.action(frames)
        else:
            for frame in frames:
                statement.action(frame)


@dataclass
class Parameter:
    direction: str
    type: Type
    name: str

    def spelled(self, type_name, direction=None):
        return f"{self.direction if direction is None else direction} {type_name} {self.name}".lstrip()

    def in_forward_rule(self):
        return self.spelled(f"DifferentialPair<{self.type.name}>" if self.type.holds_reals() else self.type.name)

    def in_backward_rule(self):
        if self.direction == "out":
            return self.spelled(f"{self.type.name}.Differential", "")
        if self.type.holds_reals():
            return self.spelled(f"DifferentialPair<{self.type.name}>", "inout")
        return self.spelled(self.type.name)


@dataclass(eq=False)
class Function:
    name: str
    parameters: list[Parameter]
    result: Type
    #: If so, its `IMap` parameter has a generic type.
    is_generic: bool = False
    #: Whether it reads no buffer and uses no memory, as a function with a rule must.
    is_pure: bool = False
    #: Its custom derivatives, of "Forward" and "Backward". They call `fwd_diff` and `bwd_diff` on the body.
    rules: tuple[str, ...] = ()
    attributes: str = ""
    #: The most loops that lie in one another, in it and its callees.
    loop_depth: int = 0
    body: list[Statement] = field(default_factory=list)
    ending: Statement | None = None

    def __str__(self):
        body = block_text([*self.body, self.ending])
        if not self.rules:
            return f"{self.attributes} {self.head(self.name)} {body}\n".lstrip()
        name, arguments = self.name, ", ".join(each.name for each in self.parameters)
        rules = "".join(f"[{rule}Derivative({name}_{rule.lower()})]" for rule in self.rules)
        text = f"{self.attributes} {self.head(name + '_body')} {body}\n".lstrip()
        text += f"[Differentiable]{rules}\n{self.head(name)} {{ return {name}_body({arguments}); }}\n"
        if "Forward" in self.rules:
            parameters = ", ".join(each.in_forward_rule() for each in self.parameters)
            text += f"DifferentialPair<{self.result.name}> {name}_forward({parameters}) "
            text += f"{{ return fwd_diff({name}_body)({arguments}); }}\n"
        if "Backward" in self.rules:
            parameters = ", ".join(each.in_backward_rule() for each in self.parameters)
            text += f"void {name}_backward({parameters}, {self.result.name}.Differential d) "
            text += f"{{ bwd_diff({name}_body)({arguments}, d); }}\n"
        return text

    def head(self, name):
        parameters = (
            each.spelled("M" if self.is_generic and each.type == MAP else each.type.name) for each in self.parameters
        )
        return f"{self.result.name} {name}{'<M : IMap>' * self.is_generic}({', '.join(parameters)})"

    def enter(self, arguments, memory):
        """The frame of a call."""
        pairs = zip(self.parameters, arguments, strict=True)
        return {"memory": memory} | {each.name: copy(argument) for each, argument in pairs if each.direction != "out"}

    def result_in(self, frame, block):
        try:
            run(block, frame)
            self.ending.action(frame)
        except Return as returned:
            return returned.args[0]

    def call(self, frame):
        return self.result_in(frame, self.body)

    def call_together(self, frames):
        """A function that has collective statements does not return early."""
        if not any(statement.is_collective for statement in self.body):
            return [self.call(frame) for frame in frames]
        run_together(self.body, frames)
        return [self.result_in(frame, []) for frame in frames]


@dataclass
class Program:
    """The last function is `f`. With a `group_size`, the entry point `kernel` calls it; with none, the host maps it."""

    functions: list[Function]
    group_size: int | None
    features: frozenset[str]
    #: For some of the library's names, a twin that lacks `IDifferentiable` or `[Differentiable]`.
    twins: dict[str, str]

    def functions_text(self):
        text = "".join(map(str, self.functions))
        return re.sub(rf"\b({'|'.join(self.twins)})\b", lambda name: self.twins[name[0]], text) if self.twins else text

    def text(self):
        return library.completed(self.functions_text(), self.group_size)
