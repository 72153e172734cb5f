"""Usage: seed.py FUZZER FOLDER

Fills a fuzzer's folder: the programs of the tests as its corpus, the words of the language as its dictionary, and a few
files to import.
"""

import ast
import hashlib
import re
import shutil
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[2]
EDGE_NUMBERS = "0 1 2 3 4 5 -1 32 64 65536 2147483647 2147483648 4294967295 9223372036854775807 0u 0.5 1e39"


def read(*patterns):
    return [path.read_text(encoding="utf-8") for pattern in patterns for path in sorted(ROOT.glob(pattern))]


def find_all(pattern, texts):
    return [found for text in texts for found in re.findall(pattern, text, re.MULTILINE | re.DOTALL)]


def without_comment_lines(text):
    return re.sub(r"^ *//.*\n", "", text, flags=re.MULTILINE)


def strings_in(node):
    if isinstance(node, ast.JoinedStr):
        yield "".join(part.value if isinstance(part, ast.Constant) else "x" for part in node.values)
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    else:
        for child in ast.iter_child_nodes(node):
            yield from strings_in(child)


def slang_programs():
    yield from read("tests/**/*.slang")
    for test in read("tests/python/**/test_*.py"):
        for text in strings_in(ast.parse(test)):
            if re.match(r"[^{]*\b(return|for|if|switch)\b.*[;}]$", text):
                yield f"[Differentiable] float f(float x) {{ {text} }}"
            elif re.search(r"[;}]\s*$|^\s*#[a-z]", text):
                yield text


def slang_words():
    yield from find_all(r'"([A-Za-z_]\w*)"', read("source/syntax/*", "source/check/**/*.cpp"))
    yield from find_all(r"\b[A-Za-z_]\w{2,}(?=[(<])|\b[A-Z]\w{2,}", map(without_comment_lines, read("prelude/*.slang")))
    for scalar in ["bool", "int", "uint", "half", "float", "double", "uint8_t", "int64_t"]:
        yield from (scalar + shape for shape in ["", "1", "2", "4", "1x1", "2x3", "[2]", "[]", "*"])


def ir_programs():
    return read("tests/**/*.ir") + find_all(r'R"\((.*?)\)"', read("tests/unit/*.cpp"))


def ir_words():
    yield from find_all(r"^OMBRE_OP\(\w+, *(\w+)", read("source/ir/ops.def"))
    yield from find_all(r'"(\w+)"', read("source/ir/parser.cpp", "source/ir/spelling.h"))


def seed(fuzzer, folder):
    programs, words = (ir_programs(), ir_words()) if fuzzer == "ir_reader" else (slang_programs(), slang_words())
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    for program in programs:
        data = textwrap.dedent(without_comment_lines(program)).encode(errors="replace")
        (folder / "corpus" / hashlib.sha1(data).hexdigest()).write_bytes(data)
    (folder / "dictionary").write_text("".join(f'"{word}"\n' for word in sorted({*words, *EDGE_NUMBERS.split()})))
    for imported in ROOT.glob("tests/diagnostics/**/_*.slang"):
        shutil.copy(imported, folder)


if __name__ == "__main__":
    seed(sys.argv[1], Path(sys.argv[2]))
