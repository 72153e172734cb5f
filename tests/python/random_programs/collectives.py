"""Random statements through which the invocations of a group exchange values. None of them makes a race."""

import cmath
import contextlib
import itertools

from .expressions import Variable
from .library import BARRIER
from .program import (
    FLOAT,
    INT,
    ROW,
    VECTOR,
    Break,
    Statement,
    Type,
    in_memory,
    literal,
    local,
    run_together,
)
from .statements import Statements, stored

LANE = in_memory(INT, "lane")
ROUNDS = in_memory(INT, "rounds")
MAX_ROUNDS = 7
# A group of up to this size is one wave on every device.
SMALLEST_WAVE = 4
WAVE_OPERATIONS = {
    ("WaveActiveSum(", ")"): lambda values: [sum(values)] * len(values),
    ("WavePrefixSum(", ")"): lambda values: [0, *itertools.accumulate(values[:-1])],
    ("WaveReadLaneFirst(", ")"): lambda values: values[:1] * len(values),
    ("WaveReadLaneAt(", ", max(lane - 1, 0))"): lambda values: values[:1] + values[:-1],
}


def collective(action, *parts):
    return Statement(action, *parts, is_collective=True)


class Collectives(Statements):
    def __init__(self, random, features, types, group_size):
        super().__init__(random, features, types)
        self.group_size = group_size
        #: Whether the function that is being made may use memory, and the counters of the group's loops in it.
        self.has_memory = False
        self.group_counters = []

    def memory_variables(self):
        """What a function that is not pure reaches, besides its arguments."""
        places = [in_memory(INT, "tally"), in_memory(VECTOR, "carried")] * ("statics" in self.features)
        if self.group_size or "state" in self.features:
            # Python has only the group's own part of the buffer.
            places.append(in_memory(None, "state").part(ROW, "[id]", LANE))
        if "tile" in self.features:
            places.append(in_memory(None, "tile").part(VECTOR, "[{1}]", in_memory(INT, "slot")))
        variables = [Variable(place, is_local=False) for place in places]
        if "staging" in self.features:
            staged = in_memory(Type("", (FLOAT,) * self.group_size), "staged")
            variables += [Variable(staged, is_writable=False)] * 2
        if self.group_size:
            variables.append(Variable(LANE, is_writable=False, bound=self.group_size))
        return variables

    def choices(self):
        return super().choices() | {self.atomic_add: 2 * (self.has_memory and "atomics" in self.features)}

    def atomic_add(self):
        index, value = self.index(self.group_size, 2), self.value(FLOAT, 1)

        def action(frame):
            sums, at = frame["memory"]["sums"], index.evaluate(frame)
            # The sum is a stored value too: thousands of equal terms all round the same way.
            sums[at] = stored(frame, FLOAT, stored(frame, FLOAT, value.evaluate(frame)) + sums[at])

        return Statement(action, "InterlockedAdd(sums[id - lane + ", index, "], ", value, ");")

    def group_statement(self):
        """One that the whole group reaches."""
        choices = {
            self.statement: 5,
            self.stage: 2 * ("staging" in self.features),
            self.read_staged: 2 * ("staging" in self.features),
            self.pass_tile_on: 2 * ("tile" in self.features),
            self.wave_operation: 2 * ("waves" in self.features and self.group_size <= SMALLEST_WAVE),
            self.group_loop: (5, 1, 0)[len(self.group_counters)] * (self.fuel > 0),
            self.group_break: 0.5 * bool(self.group_counters),
        }
        make = self.random.choices(list(choices), list(choices.values()))[0]
        self.fuel -= make != self.statement
        return make()

    def stage(self):
        value, name = self.value(FLOAT, self.pick([0, 1])), self.fresh("t")

        def action(frames):
            frames[0]["memory"]["staged"][:] = [stored(frame, FLOAT, value.evaluate(frame)) for frame in frames]

        if "staged" in str(value) or "lambdas" in self.features:  # A lambda may read it unseen.
            return collective(action, f"float {name} = ", value, f"; {BARRIER}\nstaged[lane] = {name}; {BARRIER}")
        return collective(action, f"{BARRIER}\nstaged[lane] = ", value, f"; {BARRIER}")

    def read_staged(self):
        """A loop over the whole tile, which reverse mode would sooner bring back than save."""
        (_, place), factor, i = self.target(FLOAT), self.value(FLOAT, 0), self.fresh("i")

        def action(frame):
            for element in frame["memory"]["staged"]:
                container, key = place.locate(frame)
                new = 0.5 * container[key] + cmath.sin(element * factor.evaluate(frame))
                container[key] = stored(frame, FLOAT, new)

        head = f"for (int {i} = 0; {i} < {self.group_size}; {i}++) "
        return Statement(action, head, place, " = 0.5 * ", place, f" + sin(staged[{i}] * ", factor, ");")

    def pass_tile_on(self):
        def action(frames):
            for frame in frames:
                frame["memory"]["slot"] = (frame["memory"]["slot"] + 1) % len(frames)

        return collective(action, f"{BARRIER} slot = (slot + 1) % {self.group_size};")

    def wave_operation(self):
        (opening, closing), function = self.pick(list(WAVE_OPERATIONS.items()))
        value, (_, place) = self.value(FLOAT, 1), self.target(FLOAT)

        def action(frames):
            for frame, result in zip(frames, function([value.evaluate(frame) for frame in frames]), strict=True):
                container, key = place.locate(frame)
                container[key] = stored(frame, FLOAT, result)

        return collective(action, place, f" = {opening}", value, f"{closing};")

    def group_loop(self):
        i, is_constant = self.fresh("i"), self.chance(0.5)
        most = self.pick([2, 3]) if is_constant else MAX_ROUNDS
        limit = literal(INT, most) if is_constant else ROUNDS
        with self.scope("group loop"):
            self.variables.append(Variable(local(INT, i), is_writable=False, bound=most))
            self.group_counters.append(self.variables[-1].place)
            body = [self.group_statement(), *self.several(self.group_statement, 3)]
            self.group_counters.pop()

        def action(frames):
            with contextlib.suppress(Break):
                for number in range(limit.evaluate(frames[0])):
                    for frame in frames:
                        frame[i] = number
                    run_together(body, frames)

        return collective(action, f"for (int {i} = 0; {i} < ", limit, f"; {i}++) ", body)

    def group_break(self):
        counter = self.pick(self.group_counters)

        def action(frames):
            if 2 * counter.evaluate(frames[0]) >= ROUNDS.evaluate(frames[0]):
                raise Break(None)

        return collective(action, f"if (2 * {counter} >= rounds) break;")
