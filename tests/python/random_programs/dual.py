"""Float64 numbers that carry their derivative along one direction.

They are Python's complex numbers, with the derivative times `STEP` as the imaginary part. Its square is far below the
rounding of the real part, so arithmetic and `cmath` apply the chain rule exactly, and at the speed of C.
"""

import math

STEP = 2.0**-100
MIN_MARGIN = 1e-4
MAX_VALUE = 200.0
MAX_SLOPE = 500.0
# A few roundings of a float32.
NOISE = 3e-7


class Fragile(Exception):
    """On this input, float32 may take another branch or lose too many digits for a comparison to mean anything."""


def slope(x):
    return x.imag / STEP


def chain(x, value, derivative):
    return complex(value, derivative * x.imag)


def less(a, b):
    if abs(a.real - b.real) < MIN_MARGIN:
        raise Fragile
    return a.real < b.real


def minimum(a, b):
    """Two that agree in value and slope leave nothing to choose."""
    return a if a == b or less(a, b) else b


def maximum(a, b):
    return -minimum(-a, -b)


def absolute(x):
    return -x if less(x, 0) else x


def clamp(x, low, high):
    return minimum(maximum(x, low), high)


def floor(x):
    less(x, round(x.real))
    return math.floor(x.real)


def store(x):
    if not (abs(x.real) <= MAX_VALUE and abs(x.imag) <= MAX_SLOPE * STEP):
        raise Fragile
    return x


def noisy_store(random):
    """Loses about as much as float32 may have, since the last store."""

    def disturbed(number):
        return number + random.uniform(-NOISE, NOISE) * (1 + abs(number))

    return lambda x: store(complex(disturbed(x.real), disturbed(slope(x)) * STEP))
