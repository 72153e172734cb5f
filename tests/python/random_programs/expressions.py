"""Random expressions with no side effects. Integers stay small and are never negative."""

import functools
import operator
from dataclasses import dataclass

from . import dual
from .dual import Dual
from .program import BUFFER, BUFFER_LENGTH, FLOAT, INT, MATRIX, ROW, VECTOR, Expression, Place, Type

ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}
UNARY = {
    "sin({0})": dual.sin,
    "cos({0})": dual.cos,
    "tanh({0})": dual.tanh,
    "exp(sin({0}))": lambda x: dual.exp(dual.sin(x)),
    "(-{0})": lambda x: Dual(0.0) - x,
    "(0.5 * {0})": lambda x: Dual(0.5) * x,
    "sqrt(1.0 + {0} * {0})": lambda x: dual.sqrt(Dual(1.0) + x * x),
}
BINARY = {
    **{f"({{0}} {symbol} {{1}})": function for symbol, function in ARITHMETIC.items()},
    "({0} / (2.0 + sin({1})))": lambda a, b: a / (Dual(2.0) + dual.sin(b)),
    "min({0}, {1} + 0.03)": lambda a, b: min(a, b + Dual(0.03)),
    "max({0}, {1} + 0.03)": lambda a, b: max(a, b + Dual(0.03)),
}


def elementwise(function):
    def apply(*operands):
        if isinstance(operands[0], list):
            return [apply(*parts) for parts in zip(*operands, strict=True)]
        return function(*operands)

    return apply


def dot(a, b):
    return dual.total(map(operator.mul, a, b))


def ripple(n, k, x):
    return dual.sin(k[n % 3] * x) + k[0]


def dispatched(n, by, k, x):
    return ripple(n, k, x) if n % 2 else by * x


def chained(n, by, k, x):
    return ripple(n, k, by * ripple(n, k, by * x))


def horner(coefficients, x):
    return functools.reduce(lambda total, term: total * dual.cos(x) + term, coefficients, Dual(0.0))


def combine(template, function, *operands):
    text = template.format(*(operand.text for operand in operands))
    return Expression(text, lambda frame: function(*(operand.evaluate(frame) for operand in operands)))


def literal(text, value):
    return Expression(text, lambda frame: value)


@dataclass
class Variable:
    name: str
    type: Type
    is_writable: bool = True
    memory_slot: int | None = None

    def place(self):
        path = [self.name] if self.memory_slot is None else ["memory", self.memory_slot]
        return Place(self.name, lambda frame: path)


class Expressions:
    def __init__(self, random):
        self.random = random
        self.variables = []

    def chance(self, probability):
        return self.random.random() < probability

    def index(self, length, depth):
        if depth <= 0 or self.chance(0.3):
            number = self.random.randrange(length)
            return literal(str(number), number)
        return combine(f"{{0}} % {length}", lambda n: n % length, self.integer(depth - 1))

    def place(self, wanted, depth=2, allowed=lambda variable: True):
        """None if no variable holds the type."""
        choices = [each for each in self.variables if each.type.holds(wanted) and allowed(each)]
        return self.descend(self.random.choice(choices), wanted, depth) if choices else None

    def descend(self, variable, wanted, depth):
        place, current = variable.place(), variable.type
        while current != wanted:
            number = self.random.choice([n for n, part in enumerate(current.parts) if part.holds(wanted)])
            if current.fields or (current == VECTOR and self.chance(0.6)):
                place = place.part("." + (current.fields or "xyz")[number], literal("", number))
            else:
                index = self.index(len(current.parts), depth)
                place = place.part(f"[{index.text}]", index)
            current = current.parts[number]
        return place

    def integer(self, depth):
        if depth > 0 and self.chance(0.3):
            symbol = self.random.choice("+*")
            operands = self.integer(depth - 1), self.integer(depth - 1)
            return combine(f"(({{0}} {symbol} {{1}}) % 7)", lambda a, b: ARITHMETIC[symbol](a, b) % 7, *operands)
        counters = [each for each in self.variables if each.type == INT and not each.is_writable]
        if counters and self.chance(0.6):
            return self.random.choice(counters).place().load()
        return self.place(INT, depth).load() if self.chance(0.85) else self.index(5, 0)

    def condition(self, depth=1):
        if depth > 0 and self.chance(0.2):
            a, b = self.condition(depth - 1), self.condition(depth - 1)
            if self.chance(0.5):
                return Expression(f"({a.text} && {b.text})", lambda frame: a.evaluate(frame) and b.evaluate(frame))
            return Expression(f"({a.text} || !{b.text})", lambda frame: a.evaluate(frame) or not b.evaluate(frame))
        if self.chance(0.5):
            offset = self.random.choice([-0.41, 0.13, 0.77])
            template = f"({{0}} < {{1}} + {offset})"
            return combine(template, lambda a, b: a < b + Dual(offset), self.value(FLOAT, 1), self.value(FLOAT, 0))
        symbol, compare = self.random.choice([("<", operator.lt), ("==", operator.eq), (">=", operator.ge)])
        return combine(f"({{0}} {symbol} {{1}})", compare, self.integer(1), self.integer(1))

    def value(self, wanted, depth=2):
        if wanted == INT:
            return self.integer(depth)
        if depth > 0 and wanted in (FLOAT, VECTOR) and self.chance(0.8):
            return self.operation(wanted, depth - 1)
        if depth > 0 and wanted != BUFFER and not wanted.is_array and self.place(wanted) and self.chance(0.15):
            test, a, b = self.condition(0), self.value(wanted, depth - 1), self.value(wanted, depth - 1)
            text = f"({test.text} ? {a.text} : {b.text})"
            return Expression(text, lambda frame: (a if test.evaluate(frame) else b).evaluate(frame))
        if wanted == FLOAT and self.chance(0.25):
            return self.leaf()
        place = self.place(wanted)
        return place.load() if place else self.constructed(wanted)

    def constructed(self, wanted):
        """None for a type that has no constructor."""
        if wanted not in (VECTOR, MATRIX):
            return None
        parts = [self.value(part, 0) for part in wanted.parts]
        return combine(f"{wanted.name}({', '.join(['{}'] * len(parts))})", lambda *values: list(values), *parts)

    def leaf(self):
        if self.chance(0.5):
            return combine("{0}[{1}]", operator.getitem, self.place(BUFFER).load(), self.index(BUFFER_LENGTH, 2))
        if self.chance(0.3):
            return combine("(0.25 * float({0}))", lambda n: Dual(0.25 * n), self.integer(1))
        number = self.random.choice([0.0, 1.0, 0.5, 0.25, 1.5])
        return literal(str(number), Dual(number))

    def operation(self, wanted, depth):
        if self.chance(0.2):
            return self.scalar_operation(depth) if wanted == FLOAT else self.vector_operation(depth)
        table, count = (UNARY, 1) if self.chance(0.4) else (BINARY, 2)
        template, function = self.random.choice(list(table.items()))
        return combine(template, elementwise(function), *(self.value(wanted, depth) for _ in range(count)))

    def scalar_operation(self, depth):
        with_rows = [("horner({0}, cos({1}))", horner, [ROW, FLOAT])] if self.place(ROW) else []
        template, function, types = self.random.choice(
            [
                *with_rows,
                ("choose({0}, {1}, {2}).apply({3})", dispatched, [INT, FLOAT, VECTOR, FLOAT]),
                ("chained({0}, {1}, {2}, {3})", chained, [INT, FLOAT, VECTOR, FLOAT]),
                ("dot({0}, {1})", dot, [VECTOR, VECTOR]),
                ("mul({0}, {1}).y", lambda m, v: dot(m[1], v), [MATRIX, VECTOR]),
                ("lerp({0}, {1}, {2})", lambda a, b, t: a + (b - a) * t, [FLOAT] * 3),
                ("detach({0})", lambda x: Dual(x.value), [FLOAT]),
                ("steep({0})", lambda x: x.chain(0.5 * x.value, dual.cos(x).value), [FLOAT]),
            ]
        )
        return combine(template, function, *(self.value(each, depth) for each in types))

    def vector_operation(self, depth):
        if self.chance(0.3):
            return self.constructed(VECTOR)
        if self.chance(0.5):
            operands = self.value(VECTOR, depth), self.value(FLOAT, depth)
            return combine("({0} * {1})", lambda v, s: [x * s for x in v], *operands)
        order = [self.random.randrange(3) for _ in range(3)]
        letters = "".join("xyz"[n] for n in order)
        return combine("{0}." + letters, lambda v: [v[n] for n in order], self.value(VECTOR, depth))
