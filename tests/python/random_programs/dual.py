"""Float64 numbers that carry their gradient with respect to every input."""

import math

MIN_MARGIN = 2e-3
MAX_VALUE = 200.0
MAX_SLOPE = 500.0


class Fragile(Exception):
    """On this input, float32 may take another branch or lose too many digits for a comparison to mean anything."""


class Dual:
    __slots__ = ("gradient", "value")

    def __init__(self, value, gradient=0.0):
        if abs(value) > MAX_VALUE or (type(gradient) is not float and gradient.dot(gradient) > MAX_SLOPE**2):
            raise Fragile
        self.value = value
        self.gradient = gradient

    def __add__(self, other):
        return Dual(self.value + other.value, self.gradient + other.gradient)

    def __sub__(self, other):
        return Dual(self.value - other.value, self.gradient - other.gradient)

    def __mul__(self, other):
        return Dual(self.value * other.value, self.gradient * other.value + self.value * other.gradient)

    def __truediv__(self, other):
        return self * other.chain(1 / other.value, -1 / other.value**2)

    def __lt__(self, other):
        if abs(self.value - other.value) < MIN_MARGIN:
            raise Fragile
        return self.value < other.value

    def chain(self, value, slope):
        return Dual(value, self.gradient * slope)


def total(terms):
    return sum(terms, Dual(0.0))


def sin(x):
    return x.chain(math.sin(x.value), math.cos(x.value))


def cos(x):
    return x.chain(math.cos(x.value), -math.sin(x.value))


def tanh(x):
    return x.chain(math.tanh(x.value), 1 - math.tanh(x.value) ** 2)


def exp(x):
    return x.chain(math.exp(x.value), math.exp(x.value))


def sqrt(x):
    return x.chain(math.sqrt(x.value), 0.5 / math.sqrt(x.value))
