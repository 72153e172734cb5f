"""How the time and memory of compiling a gradient grow, from a program of one size to one ten times as large.

Usage: bench_compile_scaling.py [SHAPE...]. OMBREC may name another `ombrec`.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from slang_peer import find_ombrec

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


def deep_calls(count):
    callees = repeat(function("g#", "return sin(g@(x * #.5)) * x;"), count)
    return function("g0", "return x * x;") + callees + function("f", f"return g{count}(x);")


def many_overloads(count):
    overloads = "struct S# : IDifferentiable { float v; }\n" + function("g", "return s.v * #;", "S# s")
    return repeat(overloads, count) + long_function("y += g(S#(x));", count)


#: For each shape, its smaller size, and the source for a size.
SHAPES = {
    "statements": (1000, lambda count: long_function("y = sin(y) * #.5 + x;", count)),
    "branches": (300, lambda count: long_function("if (y > #.5) y = sin(y) * x; else y += x;", count)),
    "loops": (100, lambda count: long_function("for (int i = 0; i < int(x) + #; i++) y = sin(y) * x;", count)),
    "returns": (100, lambda count: long_function("y = sin(y) * x; if (y > #.5) return y * #;", count)),
    "functions": (200, many_functions),
    "depth": (200, deep_calls),
    "overloads": (100, many_overloads),
}


def measure(source):
    """Processor seconds and peak megabytes."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "scaling.slang"
        path.write_text(source + KERNEL)
        child = subprocess.Popen([find_ombrec(), path, "-o", path.with_suffix(".spv")])
        _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main():
    print(f"{'shape':<12}{'size':>6}{'seconds':>9}{'at 10x':>8}{'ratio':>7}{'MB':>6}{'at 10x':>8}{'ratio':>7}")
    for name in sys.argv[1:] or SHAPES:
        size, make = SHAPES[name]
        (time, memory), (more_time, more_memory) = measure(make(size)), measure(make(10 * size))
        times = f"{time:>9.2f}{more_time:>8.2f}{more_time / time:>7.1f}"
        print(f"{name:<12}{size:>6}{times}{memory:>6.0f}{more_memory:>8.0f}{more_memory / memory:>7.1f}", flush=True)


if __name__ == "__main__":
    main()
