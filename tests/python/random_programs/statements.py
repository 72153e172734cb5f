"""Random statements of one invocation. Every loop ends, and every index is in range."""

import cmath
import contextlib
import itertools
import operator
import re

from .expressions import CONSTRUCTED, Expressions, Variable, both
from .operations import ARITHMETIC, INFINITIES, NANS, elementwise, horner, ramp
from .program import (
    BOOL,
    DOUBLE,
    FLOAT,
    INT,
    LAMBDA,
    LONG,
    MAP,
    REALS,
    ROW,
    VECTOR,
    Break,
    Continue,
    Return,
    Statement,
    combine,
    copy,
    literal,
    local,
    run,
)

MAX_NESTING = 4
# Past these sizes, reverse mode saves values in another way. No nest is deeper, as it would reach a limit on tapes.
DEEP_NEST, WIDE_SWITCH = 7, 21
LOOP_HINTS = ["", "", "", "[MaxIters(3)] ", "[MaxIters(16)] ", "[loop] "]


def jump(kind, text, label=None):
    def action(frame):
        raise kind(label)

    return Statement(action, text)


def stored(frame, kind, value):
    """What a variable holds, once it is given `value`."""
    if kind in (FLOAT, DOUBLE):
        return frame["memory"]["store"](value)
    if not kind.parts or kind == LONG:  # That is slow to walk, and each of its elements was stored or is a ramp's.
        return copy(value)
    return [stored(frame, part, each) for part, each in zip(kind.parts, value, strict=True)]


def assignment(place, symbol, value, prefix=""):
    operation = symbol and elementwise(ARITHMETIC[symbol])

    def action(frame):
        container, key = place.locate(frame)
        new = value.evaluate(frame)
        container[key] = stored(frame, place.type, operation(container[key], new) if symbol else new)

    return Statement(action, prefix, place, f" {symbol}= ", value, ";")


def overwrite(container, key, value):
    """In place, so that a later argument that is a part of this one still finds its container."""
    if type(value) is list:
        for number, part in enumerate(value):
            overwrite(container[key], number, part)
    else:
        container[key] = value


def run_trip(block, frame, label):
    """Returns whether the loop goes on."""
    try:
        run(block, frame)
    except Continue:
        pass
    except Break as error:
        if error.args[0] not in (None, label):
            raise
        return False
    return True


def rising_loop(i, test, hint, body, start, step):
    def trips(frame):
        for frame[i] in itertools.count(start, step):
            if not test.evaluate(frame):
                return
            yield

    return [f"{hint}for (int {i} = {start}; ", test, f"; {i} += {step}) ", body], trips


def falling_loop(i, limit, hint, body, is_while):
    def trips(frame):
        count = limit.evaluate(frame)
        for frame[i] in reversed(range(count)):
            yield

    if is_while:
        return [f"int {i} = ", limit, f"; {hint}while ({i}-- > 0) ", body], trips
    return [f"{hint}for (int {i} = ", limit, f" - 1; {i} >= 0; {i}--) ", body], trips


def do_loop(i, test, hint, body):
    def trips(frame):
        frame[i] = 0
        yield
        for frame[i] in itertools.count(1):
            if not test.evaluate(frame):
                return
            yield

    return [f"int {i} = 0; {hint}do ", body, f" while ({i}++, ", test, ");"], trips


def repeated(parts, trips, body, label=None):
    """`trips` sets the counter before each."""

    def action(frame):
        for _ in trips(frame):
            if not run_trip(body, frame, label):
                break

    return Statement(action, *parts)


class Statements(Expressions):
    def __init__(self, random, features, types):
        super().__init__(random, features)
        self.types = types
        self.numbers = itertools.count()
        #: How many more statements the function is to have.
        self.fuel = 0
        self.loop_depth = 0
        #: The functions that it may call, and those of the program that nothing calls yet.
        self.callees = []
        self.uncalled = []
        #: The type that it returns, or None where it must not return.
        self.result = None
        #: "if", "switch", "loop" or "group loop" for each construct around the next statement; and the loops' labels.
        self.enclosing = []
        self.labels = []

    def fresh(self, prefix):
        return f"{prefix}{next(self.numbers)}"

    @contextlib.contextmanager
    def scope(self, construct):
        lists = self.variables, self.seen, self.enclosing, self.labels
        lengths = list(map(len, lists))
        self.enclosing.append(construct)
        self.loop_depth = max(self.loop_depth, self.loops_around())
        yield
        for each, length in zip(lists, lengths, strict=True):
            del each[length:]

    def several(self, make, most):
        statements = [make()]
        while len(statements) < most and self.fuel >= 0 and self.chance(0.7):
            statements.append(make())
        return statements

    def loops_around(self):
        return self.enclosing.count("loop") + self.enclosing.count("group loop")

    def callable(self):
        return [each for each in self.callees if self.loops_around() + each.loop_depth <= DEEP_NEST]

    def choices(self):
        """Each kind of statement, with its weight."""
        choices = {self.update: 7, self.declaration: 1, self.swizzled_update: 0.5}
        choices[self.lambda_declaration] = (1 if self.holders(LAMBDA) else 4) * ("lambdas" in self.features)
        choices[self.replaced_value] = 2 * ("infinities" in self.features)
        if self.callable():
            choices[self.call] = 6 if self.uncalled else 2
        if len(self.enclosing) < MAX_NESTING and self.fuel >= 0:
            loops = self.enclosing.count("loop")
            choices |= {self.branch: 6 if loops else 2, self.switch: 2 * ("switch" in self.features)}
            choices[self.loop] = (8, 4, 2, 0)[loops]
        if "arrays" in self.features and "loop" not in self.enclosing:
            choices[lambda: self.array_loop(self.types[1])] = 10
        if "extremes" in self.features and self.fuel >= 0 and len(self.enclosing) < 2:
            choices |= {self.deep_nest: 8 * (not self.enclosing), self.wide_switch: 4}
        return choices

    def statement(self):
        self.fuel -= 1
        choices = self.choices()
        return self.random.choices(list(choices), list(choices.values()))[0]()

    def declare(self, kind):
        self.variables.append(Variable(local(kind, self.fresh("t"))))
        return self.variables[-1].place

    def declaration(self, kind=None):
        kind = kind or self.pick([INT, BOOL, *self.types])
        value = combine(kind, "{{}}", kind.zero) if kind.parts and self.chance(0.08) else self.initializer(kind, 2)
        return assignment(self.declare(kind), "", value, f"{kind.name} ")

    def lambda_declaration(self):
        """It captures a copy of each local that it names, and reads memory when it is called."""
        argument = local(FLOAT, self.fresh("t"))
        with self.scope("lambda"):
            self.variables += [Variable(argument, is_writable=False)] * 2
            body = combine(
                FLOAT, "0.5 * {0} + sin({1})", lambda a, b: 0.5 * a + cmath.sin(b), argument, self.value(FLOAT)
            )
        names, name = set(re.findall(r"\w+", str(body))), self.fresh("t")
        self.variables.append(Variable(local(LAMBDA, name), is_writable=False))

        def action(frame):
            captured = {each: copy(frame[each]) for each in names if each in frame} | {"memory": frame["memory"]}
            frame[name] = lambda x: body.evaluate(captured | {argument.template: x})

        return Statement(action, f"let {name} = (float {argument}) => ", body, ";")

    def replaced_value(self):
        """A variable starts as an infinity or a NaN. A branch or a loop replaces that, which no pass can foresee."""
        bad = combine(FLOAT, self.pick(INFINITIES + NANS).replace("{1}", "{0}"), lambda x: x, self.value(FLOAT, 0))
        good, count = self.value(FLOAT, 1), self.value(INT, 0)
        place, i = self.declare(FLOAT), self.fresh("i")
        head = self.pick([["if (", count, " >= 0) "], [f"for (int {i} = 0; {i} <= ", count, f"; {i}++) "]])
        replacement = assignment(place, "", good)
        return Statement(replacement.action, f"float {place} = ", bad, " * 0.5; ", *head, *replacement.parts)

    def initializer(self, kind, depth):
        """A value, or a list of those of its parts."""
        if kind in CONSTRUCTED or (self.holders(kind) and self.chance(0.6)):
            return self.value(kind, depth)
        if kind == LONG:
            return combine(LONG, "ramp({0}, {1})", ramp, self.value(FLOAT, 0), self.value(FLOAT, 0))
        parts = [self.initializer(part, 0) for part in kind.parts]
        return combine(kind, "{{" + ", ".join(["{}"] * len(parts)) + "}}", lambda *values: list(values), *parts)

    def target(self, kind, allowed=lambda variable: True):
        """A variable that can be written, and a part of it. None if there is none."""
        if holders := [each for each in self.holders(kind) if each.is_writable and allowed(each)]:
            variable = self.pick(holders)
            return variable, self.remember(self.descend(variable, kind))
        return None

    def update(self):
        kind = self.pick([FLOAT, FLOAT, FLOAT, FLOAT, INT, BOOL, *self.types])
        value = self.value(kind)
        if not (target := self.target(kind)):
            return self.update()
        symbol = self.pick(["", "", "+", "+", "-", "*"]) if kind in (FLOAT, VECTOR) else ""
        if symbol == "*":
            value = combine(kind, "cos({0})", elementwise(cmath.cos), value)
        return assignment(target[1], symbol, value)

    def swizzled_update(self):
        if not (target := self.target(VECTOR)):
            return self.update()
        place, value = target[1], self.value(VECTOR)

        def action(frame):
            vector = place.evaluate(frame)
            vector[2], vector[0], _ = stored(frame, VECTOR, value.evaluate(frame))

        return Statement(action, place, ".zx = ", value, ".xy;")

    def written_arguments(self, callee):
        """By position. They are locals, since whether a callee sees its own argument change is up to the compiler."""
        places, used = {}, []
        for position, parameter in enumerate(callee.parameters):
            if not parameter.direction:
                continue
            overlaps = "aliasing" in self.features and self.chance(0.6)
            target = overlaps and self.target(parameter.type, lambda each: each in used)
            target = target or self.target(parameter.type, lambda each: each.is_local and each not in used)
            if not target:
                return None
            used.append(target[0])
            places[position] = target[1]
        return places

    def call(self, callee=None):
        """Arguments are copied in, then copied out from left to right."""
        callee = callee or self.pick([each for each in self.callable() if each in self.uncalled] or self.callable())
        self.loop_depth = max(self.loop_depth, self.loops_around() + callee.loop_depth)
        places = self.written_arguments(callee)
        if places is None:
            return self.declaration(self.pick([each.type for each in callee.parameters if each.direction]))
        values = [places.get(n) or self.value(each.type, 1) for n, each in enumerate(callee.parameters)]
        result = self.declare(callee.result)
        if callee in self.uncalled:
            self.uncalled.remove(callee)

        def action(frame):
            targets = {callee.parameters[n].name: place.locate(frame) for n, place in places.items()}
            inner = callee.enter([value.evaluate(frame) for value in values], frame["memory"])
            frame[result.template] = stored(frame, result.type, callee.call(inner))
            for name, (container, key) in targets.items():
                overwrite(container, key, inner[name])

        arguments = [part for value in values for part in (", ", value)][1:]
        return Statement(action, f"{result.type.name} {result} = {callee.name}(", *arguments, ");")

    def observed(self, variable):
        """A float that depends on `variable`."""
        kind = variable.place.type
        if kind == MAP:
            return combine(FLOAT, "{0}.apply(0.5)", lambda map: map(0.5), variable.place)
        if kind == LAMBDA:
            operands = variable.place, self.value(FLOAT, 0)
            if self.chance(0.5):
                return combine(FLOAT, "{0}({1})", lambda function, x: function(x), *operands)
            return combine(FLOAT, "applied({0}, {1})", lambda function, x: function(function(x)), *operands)
        if kind in (ROW, LONG) and "generics" in self.features and self.chance(0.4):
            return combine(FLOAT, "horner({0}, cos(0.25))", lambda terms: horner(terms, 0.25), variable.place)
        if VECTOR in kind.holds and self.chance(0.5):
            vector = self.descend(variable, VECTOR)
            return combine(FLOAT, "dot({0}, float3(0.5, 1, -2))", lambda v: 0.5 * v[0] + v[1] - 2 * v[2], vector)
        real = self.descend(variable, self.pick([each for each in REALS if each in kind.holds]))
        return real if real.type == FLOAT else combine(FLOAT, "float({0})", lambda x: x, real)

    def returning(self, kind, share=1):
        """A float takes in about that share of the variables, so that few statements are dead."""
        value = self.value(kind, 1)
        for variable in self.variables if kind == FLOAT else ():
            held = variable.place.type
            may_count = held == LAMBDA or (variable.is_writable and (held.holds_reals() or held == MAP))
            if may_count and self.chance(share):
                value = combine(FLOAT, "({0} + {1})", ARITHMETIC["+"], value, self.observed(variable))

        def action(frame):
            raise Return(value.evaluate(frame))

        return Statement(action, "return ", value, ";")

    def exit(self):
        """A list of one jump, or of none if there is nowhere to go."""
        choices = [lambda: self.returning(self.result, 0.4)] * bool(self.result)
        if "loop" in self.enclosing:
            choices += [lambda: jump(Continue, "continue;")] * 2
        if "loop" in self.enclosing or "switch" in self.enclosing:
            choices += [lambda: jump(Break, "break;")] * 2
        choices += [lambda label=label: jump(Break, f"break {label};", label) for label in self.labels] * 2
        return [self.pick(choices)()] if choices else []

    def arm(self, construct, most, exit_chance):
        with self.scope(construct):
            has_exit = "exits" in self.features and self.chance(exit_chance)
            statements = [] if has_exit and self.chance(0.4) else self.several(self.statement, most)
            self.fuel += not statements  # A bare exit is cheap, and means little with nothing after it.
            return statements + (self.exit() if has_exit else [])

    def branch(self):
        test = self.value(BOOL, 1)
        then = self.arm("if", 2, 0.6)
        otherwise = self.arm("if", 2, 0.2) if self.chance(0.4) else []

        def action(frame):
            run(then if test.evaluate(frame) else otherwise, frame)

        return Statement(action, "if (", test, ") ", then, *[" else ", otherwise] * bool(otherwise))

    def switch(self):
        return self.switch_on(self.index(4, 2), self.random.sample([0, 1, 2, None], self.pick([2, 3])))

    def wide_switch(self):
        operands = self.value(INT, 1), self.value(INT, 1)
        selector = combine(
            INT, f"(3 * {{0}} + {{1}}) % {WIDE_SWITCH}", lambda a, b: (3 * a + b) % WIDE_SWITCH, *operands
        )
        return self.switch_on(selector, self.random.sample([*range(WIDE_SWITCH), None], WIDE_SWITCH))

    def switch_on(self, selector, labels):
        """The label None is `default`."""
        blocks = [self.arm("switch", 1, 0.2) + [jump(Break, "break;")] * self.chance(0.6) for _ in labels]

        def action(frame):
            chosen = selector.evaluate(frame)
            first = next((labels.index(label) for label in (chosen, None) if label in labels), len(labels))
            try:
                for block in blocks[first:]:
                    run(block, frame)
            except Break as error:
                if error.args[0]:
                    raise

        cases = [("\ndefault: " if label is None else f"\ncase {label}: ") for label in labels]
        parts = itertools.chain(*zip(cases, blocks, strict=True))
        return Statement(action, "switch (", selector, ") {", *parts, " break; }")

    def loop_limit(self):
        """An integer, and the most that it can be if the compiler can know that."""
        is_inner = "loop" in self.enclosing
        most = self.pick([1, 2, 3, 3] if is_inner else [2, 3, 3, 4, 4, 4, 5, 9, 9, 18, 35])
        if most > 9 or self.chance(0.5):
            return literal(INT, most), most
        return (self.value(INT, 0), None) if self.chance(0.4) else (self.index(most + 1, 2), most)

    def loop_test(self, counter, limit):
        if self.chance(0.1):  # No pass can count these trips.
            test = combine(BOOL, "{0} * {0} < {1}", lambda i, limit: i * i < limit, counter, limit)
        else:
            test = combine(BOOL, "{0} < {1}", operator.lt, counter, limit)
        return both(test, self.value(BOOL, 0)) if "exits" in self.features and self.chance(0.2) else test

    def loop(self):
        (limit, most), i = self.loop_limit(), self.fresh("i")
        test = self.loop_test(local(INT, i), limit)
        label = self.fresh("outer") if "labels" in self.features and self.chance(0.7) else None
        with self.scope("loop"):
            self.variables.append(Variable(local(INT, i), is_writable=False, bound=most))
            self.labels += [label] * bool(label)
            body = self.several(self.statement, 1 if most and most > 9 else 4)

        hint = f"{label}: " if label else self.pick(LOOP_HINTS + ["[ForceUnroll] "] * (str(limit) in "1234"))
        if self.chance(0.6):
            spelled = rising_loop(i, test, hint, body, int(self.chance(0.15)), self.pick([1, 1, 1, 1, 2]))
        elif self.chance(0.6):
            spelled = falling_loop(i, limit, hint, body, self.chance(0.5))
        else:
            spelled = do_loop(i, test, hint, body)
        return repeated(*spelled, body, label)

    def array_loop(self, kind):
        """Sets each element of an array from one of any array of its type, which may be itself."""
        target, source = self.target(kind)[1], self.descend(self.pick(self.holders(kind)), kind)
        counter, length = local(INT, self.fresh("i")), len(kind.parts)
        with self.scope("loop"):
            self.variables.append(Variable(counter, is_writable=False, bound=length))
            other = combine(INT, f"({{0}} + {length - 1}) % {length}", lambda i: (i - 1) % length, counter)
            operands = source.part(FLOAT, "[{1}]", self.pick([counter, other])), self.value(FLOAT, 0)
            value = combine(FLOAT, "0.5 * {0} + sin({1})", lambda a, b: 0.5 * a + cmath.sin(b), *operands)
        body = [assignment(target.part(FLOAT, "[{1}]", counter), "", value)]
        test = combine(BOOL, f"{{0}} < {length}", lambda i: i < length, counter)
        return repeated(*rising_loop(str(counter), test, "", body, 0, 1), body)

    def deep_nest(self, depth=DEEP_NEST):
        """Loops of one or two trips that no pass can count."""
        i = self.fresh("i")
        test = combine(BOOL, "{0} * {0} <= {1}", lambda i, limit: i * i <= limit, local(INT, i), self.index(2, 1))
        with self.scope("loop"):
            self.variables.append(Variable(local(INT, i), is_writable=False, bound=2))
            body = [self.deep_nest(depth - 1) if depth > 1 else self.branch()] + [self.update()] * self.chance(0.5)
        self.fuel -= 1
        return repeated(*rising_loop(i, test, "", body, 0, 1), body)
