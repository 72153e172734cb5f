"""Compares a program's results with its meaning in Python, and its modes and devices with each other."""

import functools
from dataclasses import dataclass
from random import Random

import numpy as np

import ombre

from . import oracle
from .subjects import Kernel, MappedFunction

# After a mismatch, the elements that rounding alone can change by this share of the tolerance are left out, and the
# others decide.
EXCUSABLE_ROUNDING = 0.25
ATTEMPTS = 6
# The others get more than one SIMD vector, and not a whole number of them.
INTERPRETER_ELEMENTS, DEVICE_ELEMENTS = 3, 19
# For reverse against forward, besides the sample's own.
MORE_DIRECTIONS = 1


class Mismatch(AssertionError):
    pass


@dataclass
class Setup:
    """How a program is compiled and differentiated."""

    is_kernel: bool
    wrt: list[str]
    #: Of optimisation. With None, the optimiser does not run at all.
    level: int | None
    #: Whether the interpreter runs what a GPU would: checkpoints for long loops, and arrays that are updated in place.
    is_for_gpu: bool
    memory_budget: int | None
    #: Whether reverse mode is `value_and_grad` or `vjp`.
    is_fused: bool
    #: Whether the kernel that gives only the value is optimised and checked too. The others give the value as well.
    has_primal: bool


def draw_setup(program, seed):
    random = Random(f"setup {seed}")
    has_primal = random.random() < 0.2
    return Setup(
        is_kernel=bool(program.group_size),
        # Some leave arguments out, to try the activity analysis.
        wrt=list(oracle.SHAPES) if random.random() < 0.7 else random.sample(list(oracle.SHAPES), random.randint(1, 3)),
        level=random.choice([2] * 16 + [None, 0, 1, 3]),
        is_for_gpu=random.random() < 0.3,
        memory_budget=random.choice([None, 0, 64]),
        is_fused=not has_primal and random.random() < 0.85,
        has_primal=has_primal,
    )


def require_close(what, actual, expected, scale=None, tolerance=oracle.TOLERANCE):
    bound = tolerance * (1 + (np.abs(expected) if scale is None else scale))
    if not np.all(np.abs(actual - expected) <= bound):
        raise Mismatch(f"wrong {what}:\n{actual}\nexpected\n{expected}")


class Builds:
    """The kernels of one source text. It is checked once, and each kernel is built at its first use."""

    def __init__(self, text, setup):
        self.text = text
        self.setup = setup
        self.subjects = {}

    @functools.cached_property
    def shader(self):
        return ombre.compile(self.text, memory_budget=self.setup.memory_budget)._shader

    def on(self, device, level, has_own_primal=False):
        """Sets the level of the kernels that are built next. A subject keeps those that it already has."""
        self.shader.session.choose_pipeline(level, self.setup.is_for_gpu and device == "interpreter")
        if (key := (device, has_own_primal)) not in self.subjects:
            # With a device that is named, an entry point builds its primal kernel at once. The default is the CPU.
            module = ombre.Module(self.shader, "<source>", None if device == "cpu" else device)
            self.subjects[key] = Kernel(module) if self.setup.is_kernel else MappedFunction(module, self.setup.is_fused)
        return self.subjects[key]


def check_transposition(subject, sample, slopes, cotangent, gradients):
    """Reverse against forward: for any tangents, `dot(cotangent, slopes) == dot(gradients, tangents)`."""
    random, tangents = np.random.default_rng(0), sample.tangents
    for direction in range(1 + MORE_DIRECTIONS):
        if direction:
            tangents = oracle.draw_tangents(random, sample.arguments, tangents)
            _, slopes = subject.forward(sample.arguments, tangents)
        terms = np.concatenate([np.ravel(gradients[name] * tangents[name]) for name in tangents], dtype=np.float64)
        require_close("gradient", terms.sum(), np.dot(cotangent, slopes), np.linalg.norm(terms), sample.slope_tolerance)


def check_modes(subject, sample, setup):
    """Gives the values, the slopes and the gradients by name."""
    if setup.has_primal:
        require_close("value", subject.value(sample.arguments), sample.values)
    values, slopes = subject.forward(sample.arguments, sample.tangents)
    require_close("value of forward mode", values, sample.values)
    require_close("tangent", slopes, sample.slopes, tolerance=sample.slope_tolerance)
    require_close("tangent, by central differences", slopes[: len(sample.differences)], sample.differences)

    cotangent = np.linspace(1, 0.5, len(values), dtype=np.float32)
    again, gradients = subject.backward(sample.arguments, cotangent, setup.wrt)
    if again is not None:
        require_close("value of reverse mode", again, sample.values)
    check_transposition(subject, sample, slopes, cotangent, gradients)
    return {"value": values, "tangent": slopes} | {f"gradient of {name}": each for name, each in gradients.items()}


def check_sample(builds, sample, device):
    setup = builds.setup
    unoptimised = builds.on("interpreter", None).value(sample.arguments)
    require_close("value without optimisation", unoptimised, sample.values)
    expected = check_modes(builds.on("interpreter", setup.level, setup.has_primal), sample, setup)
    if device != "interpreter":
        # The targets take only optimised code.
        actual = check_modes(builds.on(device, 2 if setup.level is None else setup.level), sample, setup)
        for what, array in expected.items():
            tolerance = oracle.TOLERANCE if what == "value" else sample.slope_tolerance
            require_close(f"{what}, against the interpreter", actual[what], array, np.abs(array).max(), tolerance)


def samples(program, seed, setup, device):
    random = np.random.default_rng(seed)
    count = INTERPRETER_ELEMENTS if device == "interpreter" else DEVICE_ELEMENTS
    return filter(None, (oracle.take_sample(program, random, count, setup.wrt) for _ in range(ATTEMPTS)))


@dataclass
class Verdict:
    #: What was compared. None if every input was fragile, which is neither a pass nor a failure.
    sample: oracle.Sample | None
    error: Exception | None = None
    #: Whether elements were left out after a mismatch, because rounding explains it.
    is_excused: bool = False


def check(program, seed, device, check_sample=check_sample, builds=None):
    """`builds` is for a program that is compiled together with others."""
    builds, is_excused = builds or Builds(program.text(), draw_setup(program, seed)), False

    def error_in(sample):
        try:
            return check_sample(builds, sample, device)
        except Exception as error:
            return error

    for sample in samples(program, seed, builds.setup, device):
        if not isinstance(error := error_in(sample), Mismatch):
            return Verdict(sample, error, is_excused)
        kept = oracle.well_conditioned(program, sample, EXCUSABLE_ROUNDING)
        if kept and len(kept.values) == len(sample.values):  # Not tried again, as a race may not repeat.
            return Verdict(sample, error, is_excused)
        is_excused = True
        if kept:
            return Verdict(kept, error_in(kept), is_excused)
    return Verdict(None, None, is_excused)
