"""How the time and memory of compiling a gradient grow, from a program of one size to one ten times as large, and
what it takes to reach the error for a program that is past a limit.

Usage: bench_compile_scaling.py [SHAPE or LIMIT...]. OMBREC may name another `ombrec`.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from slang_peer import find_ombrec

FILE_NAME = "scaling.slang"
KERNEL = """
RWStructuredBuffer<float> data;
[shader("compute")] [numthreads(64, 1, 1)] void main(uint i : SV_DispatchThreadID)
{
    var x = diffPair(data[i]);
    bwd_diff(f)(x, 1.0);
    data[i] = x.d;
}
"""


def function(name, body, parameters="float x"):
    return f"[Differentiable] float {name}({parameters})\n{{\n{body}\n}}\n"


def repeat(line, count):
    return "\n".join(line.replace("#", str(number + 1)).replace("@", str(number)) for number in range(count))


def long_function(line, count):
    return function("f", f"float y = x;\n{repeat(line, count)}\nreturn y;")


def many_functions(count):
    callees = repeat(function("g#", "return x < #.5 ? sin(x) * # : x * x;"), count)
    return callees + long_function("y += g#(x) * g#(y);", count)


def many_overloads(count):
    overloads = "struct S# : IDifferentiable { float v; }\n" + function("g", "return s.v * #;", "S# s")
    return repeat(overloads, count) + long_function("y += g(S#(x));", count)


def long_switch(count):
    cases = repeat("case #: y = sin(y * #) * x; break;", count)
    return function("f", f"float y = x;\nswitch (int(x)) {{\n{cases}\n}}\nreturn y;")


def chain(count, body, attributes="", name="g#", call="g#"):
    """Functions of which each calls the one before, as `g@`."""
    first = function(name.replace("#", "0"), "return sin(x) * x;")
    last = function("f", f"return {call.replace('#', str(count))}(x);")
    return first + repeat(attributes + function(name, body), count) + last


def nest(line, depth):
    return function("f", f"float y = x;\n{repeat(line, depth)}\n{'}' * depth}\nreturn y;")


def wide_switch(count):
    cases = repeat("case #: v# = x * x; break;", count)
    body = f"{repeat('float v# = x;', count)}\nswitch (int(x)) {{\n{cases}\n}}\n{repeat('x *= v#;', count)}"
    return function("f", f"{body}\nreturn x;")


#: For each shape, its smaller size, and the source for a size.
SHAPES = {
    "statements": (1000, lambda count: long_function("y = sin(y) * #.5 + x;", count)),
    "branches": (300, lambda count: long_function("if (y > #.5) y = sin(y) * x; else y += x;", count)),
    "loops": (100, lambda count: long_function("for (int i = 0; i < int(x) + #; i++) y = sin(y) * x;", count)),
    "returns": (100, lambda count: long_function("y = sin(y) * x; if (y > #.5) return y * #;", count)),
    "cases": (200, long_switch),
    "functions": (200, many_functions),
    "depth": (200, lambda count: chain(count, "return sin(g@(x * #.5)) * x;")),
    "noinline": (200, lambda count: chain(count, "return sin(g@(x * #.5)) * x;", "[noinline] ")),
    "overloads": (100, many_overloads),
}

#: For each limit, a program that is past it, and words of the error.
PAST_LIMITS = {
    "nesting": (function("f", f"return {'(' * 100_000}x{')' * 100_000};"), "nests more than"),
    "macros": ("#define M(a) a + a\n" + function("f", f"return {'M(' * 40}x{')' * 40};"), "macros expand"),
    "includes": (f'#include "{FILE_NAME}"\n' * 2, "includes nest"),
    "generics": (
        chain(30, "return g@<2 * N>(x) * g@<2 * N + 1>(x);", name="g#<let N : int>", call="g#<1>"),
        "instances",
    ),
    "unrolling": (nest("[ForceUnroll] for (int i# = 0; i# < 1000; i#++) { y = sin(y) * x;", 3), "cannot unroll"),
    "array": (function("f", "float a[65536][65536]; return a[int(x)][1];"), "numbers"),
    "loop nest": (nest("for (int i# = 0; i# < int(x); i#++) { y = sin(y) * x;", 300), "loops that nest"),
    "inner tapes": (
        nest("for (int i# = 0; i# < int(x); i#++) { y = sin(y) * data[0]; data[0] = detach(y);", 20),
        "tapes of the loops",
    ),
    "switch": (wide_switch(1100), "cases that change"),
    "orders": (chain(30, "return fwd_diff(g@)(diffPair(x, 1.0)).d * x;"), "derivatives nest"),
    "values": (
        function("g", repeat("x = # / (x * x + 1);", 3000) + "return x;") + long_function("y = g(y);", 3000),
        "too large",
    ),
}

ENDLESS_TAPE = """
import sys, ombre
source = "[Differentiable] float f(float x) { while (x < 2) x = x * x; return x; }"
ombre.value_and_grad(ombre.compile(source, device=sys.argv[1]).f, 1.0)
"""
TAPE_DEVICES = {"tape": "cpu", "interpreter": "interpreter"}


def measure(command, error=None):
    """Processor seconds and peak megabytes of a command, which must fail with `error`, or else succeed."""
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as child:
        messages = child.stderr.read()
        _, status, usage = os.wait4(child.pid, 0)
    assert (status != 0 and error in messages) if error else status == 0, messages[:2000]
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def measure_compile(source, error=None, suffix=".spv"):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / FILE_NAME
        path.write_text(source + KERNEL)
        return measure([find_ombrec(), path, "-o", path.with_suffix(suffix)], error)


def print_growth(names):
    print(f"{'shape':<12}{'size':>6}{'seconds':>9}{'at 10x':>8}{'ratio':>7}{'MB':>6}{'at 10x':>8}{'ratio':>7}")
    for name in names:
        size, make = SHAPES[name]
        (time, memory), (more_time, more_memory) = measure_compile(make(size)), measure_compile(make(10 * size))
        times = f"{time:>9.2f}{more_time:>8.2f}{more_time / time:>7.1f}"
        print(f"{name:<12}{size:>6}{times}{memory:>6.0f}{more_memory:>8.0f}{more_memory / memory:>7.1f}", flush=True)


def print_refusals(names):
    print(f"{'past limit':<12}{'seconds':>9}{'MB':>6}")
    for name in names:
        if name in TAPE_DEVICES:
            time, memory = measure([sys.executable, "-c", ENDLESS_TAPE, TAPE_DEVICES[name]], "OMBRE_TAPE_MIB")
        else:
            time, memory = measure_compile(*PAST_LIMITS[name], suffix=".cpp")
        print(f"{name:<12}{time:>9.2f}{memory:>6.0f}", flush=True)


def main():
    limits = [*PAST_LIMITS, *TAPE_DEVICES]
    names = sys.argv[1:] or [*SHAPES, *limits]
    if unknown := set(names).difference(SHAPES, limits):
        sys.exit(f"there is no shape or limit '{min(unknown)}'")
    print_growth([name for name in names if name in SHAPES])
    print_refusals([name for name in names if name in limits])


if __name__ == "__main__":
    main()
