"""Random expressions with no side effects."""

import operator
from dataclasses import dataclass

from . import dual
from .operations import OPERATIONS
from .program import (
    BOOL,
    BUFFER,
    BUFFER_LENGTH,
    DOUBLE,
    FLOAT,
    HALF,
    INT,
    LAMBDA,
    MAP,
    MATRIX,
    VECTOR,
    Expression,
    combine,
    literal,
)

COMPARISONS = [("<", operator.lt), ("<=", operator.le), ("==", operator.eq), ("!=", operator.ne), (">=", operator.ge)]
# The types of which there is always a value, with no variable to hold one.
CONSTRUCTED = (BOOL, INT, FLOAT, HALF, DOUBLE, VECTOR, MATRIX, MAP)
# These features have many operations, so each program favours this share of them.
FAVOURED = {"intrinsics": 0.3, "infinities": 0.06}


@dataclass(eq=False)
class Variable:
    place: Expression
    is_writable: bool = True
    is_local: bool = True
    #: A loop's counter is below this.
    bound: int | None = None


def both(a, b):
    return Expression(BOOL, "({0} && {1})", lambda frame: a.evaluate(frame) and b.evaluate(frame), (a, b))


def either(test, a, b):
    return Expression(
        a.type, "({0} ? {1} : {2})", lambda frame: (a if test.evaluate(frame) else b).evaluate(frame), (test, a, b)
    )


class Expressions:
    def __init__(self, random, features):
        self.random = random
        self.features = features
        self.variables = []
        #: Earlier expressions that are still in scope. Repeating one tempts the optimiser to reuse its value.
        self.seen = []
        self.operations = {kind: [] for kind in CONSTRUCTED}
        for feature, kind, *operation in OPERATIONS:
            if feature is None or (feature in features and (feature not in FAVOURED or self.chance(FAVOURED[feature]))):
                self.operations[kind].append(operation)

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, choices):
        return choices[int(self.random.random() * len(choices))]

    def index(self, length, depth):
        """An integer below `length`."""
        counters = [each.place for each in self.variables if each.bound and each.bound <= length]
        if counters and self.chance(0.5):
            if self.chance(0.8):
                return self.pick(counters)
            return combine(INT, f"({length - 1} - {{0}})", lambda n: length - 1 - n, self.pick(counters))
        if depth <= 0 or self.chance(0.4):
            return literal(INT, self.random.randrange(min(length, 5)))
        return combine(INT, f"({{0}} % {length})", lambda n: n % length, self.value(INT, depth - 1))

    def holders(self, wanted):
        return [each for each in self.variables if wanted in each.place.type.holds]

    def descend(self, variable, wanted, depth=2):
        """A random part of `variable`."""
        place = variable.place
        while (current := place.type) != wanted:
            if current.fields or (current == VECTOR and self.chance(0.6)):
                number = self.pick([n for n, part in enumerate(current.parts) if wanted in part.holds])
                place = place.part(current.parts[number], "." + (current.fields or "xyz")[number], literal(INT, number))
            else:
                place = place.part(current.parts[0], "[{1}]", self.index(len(current.parts), depth))
        return place

    def value(self, wanted, depth=2):
        """None if no variable holds the type, and it cannot be constructed."""
        if self.chance(0.15) and (earlier := [each for each in self.seen if each.type == wanted]):
            return self.pick(earlier)
        if wanted == BOOL:
            return self.remember(self.condition(depth))
        if depth > 0 and wanted in CONSTRUCTED and self.chance(0.3 if wanted == INT else 0.7):
            return self.remember(self.operation(wanted, depth - 1))
        if depth > 0 and wanted not in (BUFFER, MAP, LAMBDA) and self.chance(0.12) and self.holders(wanted):
            return either(self.value(BOOL, 0), self.value(wanted, depth - 1), self.value(wanted, depth - 1))
        if wanted in (FLOAT, INT) and self.chance(0.2):
            return self.leaf() if wanted == FLOAT else self.index(5, 0)
        if holders := self.holders(wanted):
            # The later of two, as a recent variable is likelier to depend on the work so far.
            later = max(self.random.randrange(len(holders)), self.random.randrange(len(holders)))
            return self.descend(holders[later], wanted)
        return self.operation(wanted, 0) if wanted in CONSTRUCTED else None

    def remember(self, expression):
        self.seen.append(expression)
        return expression

    def operation(self, wanted, depth):
        """At depth zero, one that needs no value of its own type, if there is no variable to give that."""
        while True:
            template, function, kinds = self.pick(self.operations[wanted])
            if all(self.holders(kind) or (kind in CONSTRUCTED and (depth or kind != wanted)) for kind in kinds):
                return combine(wanted, template, function, *[self.value(kind, depth) for kind in kinds])

    def leaf(self):
        if self.chance(0.6) and (buffers := self.holders(BUFFER)):
            return self.remember(buffers[0].place.part(FLOAT, "[{1}]", self.index(BUFFER_LENGTH, 2)))
        if self.chance(0.3):
            return combine(FLOAT, "(0.25 * float({0}))", lambda n: 0.25 * n, self.value(INT, 1))
        return literal(FLOAT, self.pick([0.0, 1.0, 0.5, 0.25, 1.5]))

    def condition(self, depth):
        if self.chance(0.4) and (flags := self.holders(BOOL)):
            return self.pick(flags).place
        if depth > 0 and self.chance(0.2):
            a, b = self.value(BOOL, depth - 1), self.value(BOOL, depth - 1)
            if self.chance(0.5):
                return both(a, b)
            return Expression(BOOL, "({0} || !{1})", lambda frame: a.evaluate(frame) or not b.evaluate(frame), (a, b))
        if self.chance(0.5):
            offset = self.pick([-0.41, 0.13, 0.77])
            operands = self.value(FLOAT, 1), self.value(FLOAT, 0)
            return combine(BOOL, f"({{0}} < {{1}} + {offset})", lambda a, b: dual.less(a, b + offset), *operands)
        symbol, compare = self.pick(COMPARISONS)
        right = self.value(INT, 1) if self.chance(0.5) else literal(INT, self.random.randrange(4))
        return combine(BOOL, f"({{0}} {symbol} {{1}})", compare, self.value(INT, 1), right)
