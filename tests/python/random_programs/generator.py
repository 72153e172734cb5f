"""Random statements and functions. Every loop ends, and every index is in range."""

import itertools
from random import Random

from . import dual
from .expressions import ARITHMETIC, Expressions, Variable, combine, elementwise, literal
from .program import (
    BUFFER,
    FLOAT,
    INT,
    MEMORY,
    ROW,
    VALUE_TYPES,
    VECTOR,
    Break,
    Continue,
    Function,
    Parameter,
    Program,
    Return,
    Statement,
    follow,
    run,
)

HOST_PARAMETERS = [("x", FLOAT), ("v", VECTOR), ("row", ROW), ("n", INT), ("shared_row", ROW), ("data", BUFFER)]
MAX_NESTING = 3


def jump(text, kind, value=None):
    def action(frame):
        raise kind(value and value.evaluate(frame))

    return Statement([text], action)


def assignment(place, symbol, value, text=None):
    def action(frame):
        container, key = place.locate(frame)
        new = value.evaluate(frame)
        container[key] = elementwise(ARITHMETIC[symbol])(container[key], new) if symbol else new

    return Statement([text or f"{place.text} {symbol}= {value.text};"], action)


def is_writable(variable):
    return variable.is_writable


def is_local(variable):
    """Whether a callee sees memory that is also its `inout` argument change is up to the compiler."""
    return variable.is_writable and variable.memory_slot is None


def run_trip(block, frame):
    """Returns whether the loop goes on."""
    try:
        run(block, frame)
    except Continue:
        pass
    except Break:
        return False
    return True


class Generator(Expressions):
    def __init__(self, seed, is_kernel):
        super().__init__(Random(seed))
        self.numbers = itertools.count()
        self.functions = []
        self.types = [FLOAT, *self.random.sample(VALUE_TYPES, 3)]
        self.result = FLOAT
        self.enclosing = []
        self.is_kernel = is_kernel

    def program(self):
        for _ in range(self.random.randrange(3)):
            self.helper()
        self.function("f", [Parameter("", kind, name) for name, kind in HOST_PARAMETERS], FLOAT, 6)
        return Program(self.functions, self.is_kernel)

    def fresh(self, prefix):
        return f"{prefix}{next(self.numbers)}"

    def helper(self):
        parameters = [Parameter("", kind, self.fresh("p")) for kind in (FLOAT, INT, BUFFER)]
        for kind in self.random.choices(self.types, k=self.random.randint(1, 3)):
            parameters.append(Parameter(self.random.choice(["", "inout", "inout", "out"]), kind, self.fresh("p")))
        result = self.random.choice([kind for kind in self.types if not kind.is_array])
        self.function(self.fresh("helper"), parameters, result, 3)

    def function(self, name, parameters, result, length):
        self.result = result
        self.variables = [Variable(each.name, each.type) for each in parameters if each.direction != "out"]
        if self.is_kernel:
            self.variables += [Variable(text, kind, memory_slot=slot) for slot, (text, kind) in enumerate(MEMORY)]
        body = [self.declaration(kind) for kind in self.types]
        for each in parameters:
            if each.direction == "out":
                variable = Variable(each.name, each.type)
                body.append(assignment(variable.place(), "", self.value(each.type)))
                self.variables.append(variable)
        body += [self.statement() for _ in range(length)]
        hint = self.random.choice(["", "", "[noinline]", "[noinline]", "[PreferRecompute]", "[PreferCheckpoint]"])
        self.functions.append(Function(name, "[Differentiable]" + hint, parameters, result, body, self.returning()))

    def returning(self):
        value = self.value(self.result, 1)
        if self.result == FLOAT:
            terms = [self.descend(each, FLOAT, 2).load() for each in self.variables if each.type.holds(FLOAT)]
            template = " + ".join(["{}"] * (len(terms) + 1))
            value = combine(template, lambda *values: dual.total(values), value, *terms)
        return jump(f"return {value.text};", Return, value)

    def declaration(self, kind=None):
        variable = Variable(self.fresh("t"), kind or self.random.choice([INT, *self.types]))
        value = self.value(variable.type)
        if value is None or (variable.type.parts and self.chance(0.2)):
            value = combine("{{}}", variable.type.zero)
        self.variables.append(variable)
        return assignment(variable.place(), "", value, f"{variable.type.declare(variable.name)} = {value.text};")

    def block(self, construct, most=3):
        count = len(self.variables)
        self.enclosing.append(construct)
        statements = [self.statement() for _ in range(self.random.randint(1, most))]
        if construct == "if" and self.chance(0.4):
            statements.append(self.exit())
        self.enclosing.pop()
        del self.variables[count:]
        return statements

    def exit(self):
        choices = [self.returning()]
        if "loop" in self.enclosing:
            choices += [jump("continue;", Continue)] * 2
        if "loop" in self.enclosing or "switch" in self.enclosing:
            choices += [jump("break;", Break)] * 2
        return self.random.choice(choices)

    def statement(self):
        weights = {self.update: 8, self.declaration: 1, self.swizzled_update: 0.5, self.call: 3 * bool(self.functions)}
        if len(self.enclosing) < MAX_NESTING:
            weights |= {self.branch: 3, self.loop: 4, self.switch: 0.7}
        return self.random.choices(list(weights), list(weights.values()))[0]()

    def update(self):
        kind = self.random.choice([FLOAT, FLOAT, FLOAT, FLOAT, INT, *self.types])
        place, value = self.place(kind, allowed=is_writable), self.value(kind)
        if kind not in (FLOAT, VECTOR):
            return assignment(place, "", value)
        symbol = self.random.choice(["", "+", "+", "-", "*"])
        if symbol == "*":
            value = combine("cos({0})", elementwise(dual.cos), value)
        return assignment(place, symbol, value)

    def swizzled_update(self):
        place, value = self.place(VECTOR, allowed=is_writable), self.value(VECTOR)
        if place is None:
            return self.update()

        def action(frame):
            container, key = place.locate(frame)
            container[key][2], container[key][0] = value.evaluate(frame)[:2]

        return Statement([f"{place.text}.zx = {value.text}.xy;"], action)

    def call(self):
        """Arguments may overlap. They are copied in, then copied out from left to right."""
        callee = self.random.choice(self.functions)
        places = {
            n: self.place(each.type, allowed=is_local) for n, each in enumerate(callee.parameters) if each.direction
        }
        values = [
            places[n].load() if n in places else self.value(each.type, 1) for n, each in enumerate(callee.parameters)
        ]
        result = Variable(self.fresh("t"), callee.result)
        self.variables.append(result)

        def action(frame):
            paths = {n: place.path(frame) for n, place in places.items()}
            frame[result.name], final = callee.call([value.evaluate(frame) for value in values], frame["memory"])
            for n, path in paths.items():
                container, key = follow(frame, path)
                container[key] = final[n]

        arguments = ", ".join(value.text for value in values)
        return Statement([f"{result.type.declare(result.name)} = {callee.name}({arguments});"], action)

    def branch(self):
        test = self.condition()
        blocks = [self.block("if", 2), self.block("if", 2) if self.chance(0.5) else []]

        def action(frame, then, otherwise):
            run(then if test.evaluate(frame) else otherwise, frame)

        return Statement([f"if {test.text} {{", "} else {", "}"], action, blocks)

    def switch(self):
        selector = self.index(4, 2)
        labels = self.random.sample([0, 1, 2, None], 3)
        blocks = [self.block("switch", 1) + [jump("break;", Break)] * self.chance(0.6) for _ in labels]
        cases = ["default: {" if label is None else f"case {label}: {{" for label in labels]

        def action(frame, *blocks):
            chosen = selector.evaluate(frame)
            first = next((labels.index(label) for label in (chosen, None) if label in labels), len(labels))
            try:
                for block in blocks[first:]:
                    run(block, frame)
            except Break:
                pass

        pieces = [f"switch ({selector.text}) {{ {cases[0]}", *("} " + case for case in cases[1:]), "} break; }"]
        return Statement(pieces, action, blocks)

    def loop(self):
        count = self.random.choice([2, 3, 4, 9]) if "loop" not in self.enclosing else self.random.randint(1, 3)
        limit = self.index(6, 2) if self.chance(0.5) else literal(str(count), count)
        extra = self.condition(0) if self.chance(0.2) else literal("true", True)
        counter = Variable(self.fresh("i"), INT, is_writable=False)
        self.variables.append(counter)
        body = self.block("loop")
        self.variables.pop()
        write = self.random.choice([self.rising_loop, self.rising_loop, self.falling_loop, self.do_loop])
        pieces, trips = write(counter.name, limit, extra)

        def action(frame, body):
            for number in trips(frame):
                frame[counter.name] = number
                if not run_trip(body, frame):
                    break

        return Statement(pieces, action, [body])

    def loop_hint(self):
        return self.random.choice(["", "", "[MaxIters(3)] ", "[MaxIters(16)] "])

    def rising_loop(self, i, limit, extra):
        step = self.random.choice([1, 1, 1, 2])

        def trips(frame):
            for number in itertools.count(0, step):
                if not (number < limit.evaluate(frame) and extra.evaluate(frame)):
                    return
                yield number

        test = f"{i} < {limit.text}" + ("" if extra.text == "true" else f" && {extra.text}")
        return [f"{self.loop_hint()}for (int {i} = 0; {test}; {i} += {step}) {{", "}"], trips

    def falling_loop(self, i, limit, extra):
        def trips(frame):
            return range(limit.evaluate(frame) - 1, -1, -1)

        if self.chance(0.5):
            return [f"{self.loop_hint()}for (int {i} = {limit.text} - 1; {i} >= 0; {i}--) {{", "}"], trips
        return [f"{{ int {i} = {limit.text}; {self.loop_hint()}while ({i} > 0) {{ {i}--;", "} }"], trips

    def do_loop(self, i, limit, extra):
        def trips(frame):
            for number in itertools.count(1):
                yield number
                if not (number < limit.evaluate(frame) and extra.evaluate(frame)):
                    return

        head = f"{{ int {i} = 0; {self.loop_hint()}do {{ {i}++;"
        return [head, f"}} while ({i} < {limit.text} && {extra.text}); }}"], trips


def generate(seed, is_kernel=False):
    return Generator(seed, is_kernel).program()
