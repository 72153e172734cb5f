"""Float64 numbers that carry their derivative along one direction.

They are Python's complex numbers, with the derivative times `STEP` as the imaginary part. Its square is far below the
rounding of the real part, so arithmetic and `cmath` apply the chain rule exactly, and at the speed of C.
"""

import contextlib
import math
import struct

STEP = 2.0**-100
MIN_MARGIN = 1e-4
MAX_VALUE = 200.0
MAX_SLOPE = 500.0
# A few roundings of a float32.
NOISE = 3e-7
# A rounding of a half, and how far a float32 that is about to become one may be from its exact value.
HALF_NOISE, HALF_MARGIN = 1e-3, 5e-6
#: Where the noise of halves comes from, inside `noisy_halves`.
half_noise = None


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


def nearest_half(number):
    return struct.unpack("e", struct.pack("e", number))[0]


def rounded(x):
    """The result of arithmetic on halves, which is exact until it is rounded. Rounding has slope 1."""
    gain = 1 + half_noise.uniform(-HALF_NOISE, HALF_NOISE) if half_noise else 1
    return complex(nearest_half(store(x).real), x.imag * gain)


def to_half(x):
    """Of a number that float32 has only nearly. Close to the middle between two halves, it may become either."""
    margin = HALF_MARGIN * (1 + abs(store(x).real))
    if half_noise and x.real != 0 and nearest_half(x.real - margin) != nearest_half(x.real + margin):
        raise Fragile
    return rounded(x)


@contextlib.contextmanager
def noisy_halves(random):
    """Slopes lose what a half would, and a conversion that could go either way is fragile."""
    global half_noise
    half_noise = random
    try:
        yield
    finally:
        half_noise = None


def noisy_store(random):
    """Loses about as much as float32 may have, since the last store."""

    def disturbed(number):
        return number + random.uniform(-NOISE, NOISE) * (1 + abs(number))

    return lambda x: store(complex(disturbed(x.real), disturbed(slope(x)) * STEP))
