"""Whatever a user calls a file or a variable, and however an editor saves it, the program means the same."""

import os
import re
import subprocess

import numpy as np
import pytest
from gpu_tools import check_compiles, disassemble

import ombre

#: Keywords, built-ins and macros of the targets, names that generated code uses, and names that C cannot spell.
NAMES = """
    virtual union signed alignas typeid xor bitand co_await errno linux unix NULL EOF M_PI assert main
    threadIdx blockDim warpSize __shared__ __device__ sinf make_float3 atomicAdd size_t dim3 technique pass texture line
    point gl_Position Technique context first lanes Mask W u32 f32 Tape ombre ombre_run element_count result d_result
    _ __ _1 θ 長さ x d_x x_1 v0 v1 y1 j0 signgam
""".split()  # noqa: SIM905 - one a line would fill a page

TARGETS = ["spirv", "hlsl", "cuda"]


def uses_every_name():
    """Each is the name of a parameter, a field, a local variable and a function."""
    functions = "".join(f"[noinline] [Differentiable] float {name}(float v) {{ return v * v; }}\n" for name in NAMES)
    terms = "".join(
        f"{{ float {name} = N::{name}(sum_ * 1e-3); sum_ += {name} * {name} + fields[0].{name}; }}" for name in NAMES
    )
    return f"""
        namespace N {{ {functions} }}
        struct friend : IDifferentiable {{ float {", ".join(NAMES)}; }}
        [Differentiable] float goto_(StructuredBuffer<friend> fields, {", ".join(f"float {name}" for name in NAMES)})
        {{
            float sum_ = {" + ".join(NAMES)};
            {terms}
            return sum_;
        }}"""


@pytest.mark.slow
@pytest.mark.parametrize("target", TARGETS)
def test_any_identifier_compiles(target):
    mode = "primal" if target == "cuda" else "backward"  # which would take NVRTC ten seconds
    check_compiles(ombre.compile(uses_every_name()).goto_.emit(target, mode), target)


@pytest.mark.slow
def test_any_identifier_runs_on_the_cpu():
    args = [dict.fromkeys(NAMES, np.float32([0.5])), *np.linspace(0, 1, len(NAMES))]
    cpu, interpreter = (ombre.compile(uses_every_name(), each).goto_(*args) for each in ("cpu", "interpreter"))
    assert np.isclose(cpu, interpreter)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["norm", "erff", "main"])
def test_a_cuda_kernel_may_have_the_name_of_a_c_function(name):
    source = f"RWStructuredBuffer<float> y; [numthreads(1, 1, 1)] void {name}() {{ y[0] = 1; }}"
    kernel = ombre.compile(source).entry_point(name)
    check_compiles(code := kernel.emit("cuda"), "cuda")
    assert kernel.reflect("cuda")["entryPoints"][0]["name"] == f"{name}_1" and f" {name}_1(" in code


SHADER = """// caf\udce9 \udcff\udcfe \x00 \x1a \\u12 ??/ is no splice
RWStructuredBuffer<float> data; /* \udc80 \x0c */
[shader("compute")] [numthreads(1, 1, 1)] void main(uint i : SV_DispatchThreadID)
{
\tdata[i] = sin(data[i + 1]);
}
"""
FILE_NAME = "-a \"b\" 'c' $(touch d) `e`; %s {0} *\\ ??- é\n#error.slang"


@pytest.fixture
def odd_file(tmp_path):
    path = tmp_path / FILE_NAME
    path.write_bytes(SHADER.encode(errors="surrogateescape"))
    return path


@pytest.mark.parametrize("device", ["interpreter", "cpu"])
def test_a_file_name_stays_text_in_a_run(odd_file, device, monkeypatch):
    monkeypatch.chdir(odd_file.parent)
    kernel = ombre.load(odd_file, device).entry_point("main")
    data = np.float32([0, 2])
    kernel.dispatch(groups=1, data=data)
    assert np.isclose(data[0], np.sin(2))
    with pytest.raises(IndexError, match=re.escape(f"{odd_file}:5:")):
        kernel.dispatch(groups=2, data=data)
    assert os.listdir() == [FILE_NAME]


@pytest.mark.slow
@pytest.mark.parametrize("target", TARGETS)
def test_source_lines_name_any_file(ombrec, odd_file, target):
    output = odd_file.parent / "output"
    subprocess.run([ombrec, odd_file, "-g", "-target", target, "-o", output], check=True)
    code = output.read_bytes() if target == "spirv" else output.read_text()
    check_compiles(code, target)
    assert re.search(r"OpLine %\w+ 5 ", disassemble(code)) if target == "spirv" else '#line 5 "' in code


@pytest.mark.parametrize("target", [*TARGETS, "cpp"])
def test_a_derivative_has_the_line_of_its_expression(target):
    f = ombre.compile("[Differentiable] float f(float x)\n{\n    float y = sin(x);\n    return y * y;\n}").f
    plain, marked = (f.emit(target, "backward", debug=debug) for debug in (False, True))
    if target == "spirv":
        plain, marked = disassemble(plain), disassemble(marked)
    call = r"OpFunctionCall \S+ %cos|(?<!float )cos(?:f|_float)?\("
    before_cosine = re.split(call, marked[marked.index("OpLine" if target == "spirv" else "#line") :])[0]
    assert re.findall(r"(?:#line|OpLine %\w+) (\d+)", before_cosine)[-1] == "3"
    assert "#line" not in plain and "OpLine" not in plain


@pytest.mark.parametrize("target", ["hlsl", "cuda"])
def test_an_expression_keeps_its_line_inside_a_loop(target):
    source = "[Differentiable] float f(float x, int n) { for (int i = 0; i < n; i++)\nx = sin(x)\n+ 1; return x * x; }"
    code = ombre.compile(source).f.emit(target, "backward", debug=True)
    before_each_sine = re.split(r"= sin(?:f|_float)?\(", code)[:-1]
    assert {re.findall(r"#line (\d+)", text)[-1] for text in before_each_sine} == {"2"}


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("mark, tail", [(b"", b""), (b"\xef\xbb\xbf", b"\n\n"), (b"", b" // no line end \\")])
def test_line_ends_and_marks_change_nothing(tmp_path, ending, mark, tail):
    files = {
        "main.slang": '#include "macros.h"\nimport helper;\n#if N > 2\nint f() { return N * twice(__LINE__); }\n#endif',
        "macros.h": "#pragma once\n#define N (1 + \\\n\t2)",
        "helper.slang": "int twice(int x)\n{\n\treturn 2 * x;\n}",
    }
    for name, text in files.items():
        (tmp_path / name).write_bytes(mark + text.replace("\n", ending).encode() + tail)
    assert ombre.load(tmp_path / "main.slang", "interpreter").f() == 24


def load_with_comment(folder, comment, encoding):
    (path := folder / "comment.slang").write_text(
        f"int f() {{\n int n = 1; // {comment}\n n = 2;\n return n; }}", encoding
    )
    return ombre.load(path, "interpreter")


@pytest.mark.parametrize("comment, encoding", [("機能", "shift-jis"), ("成功", "big5"), ("\\\n // more", "ascii")])
def test_a_comment_whose_last_byte_is_that_of_a_backslash_ends_there(tmp_path, comment, encoding):
    module = load_with_comment(tmp_path, comment, encoding)
    assert (module.f(), module.diagnostics) == (2, [])


@pytest.mark.parametrize("comment", ["C:\\shaders\\", "é\\"])
def test_a_comment_that_takes_in_a_line_of_code_is_reported(tmp_path, comment):
    with pytest.raises(ombre.CompileError, match="comment.slang:2:.*continued-comment"):
        load_with_comment(tmp_path, comment, "utf-8")


def test_a_numbered_name_is_no_macro():
    code = ombre.compile(f"float f(float M_PI) {{ {'M_PI += M_PI * M_PI;' * 6} return M_PI; }}").f.emit("cuda")
    assert "M_PI_5" in code and not re.search("M_PI_[24]", code)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("text", ['#include "wide.slang"', "import wide;", None])
def test_a_wide_encoding_is_named(tmp_path, encoding, text):
    (tmp_path / "wide.slang").write_text("int f() { return 1; }", encoding=encoding)
    with pytest.raises(ombre.CompileError, match=f"wide.slang:1:1: .*{encoding[:6].upper()}"):
        ombre.compile(text, include_dirs=[tmp_path]) if text else ombre.load(tmp_path / "wide.slang")
