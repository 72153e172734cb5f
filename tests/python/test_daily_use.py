"""What help, signatures, type checkers and notebooks show of a module."""

import inspect
import pydoc
import subprocess
import sys

import pytest

import ombre

SOURCE = """
struct Light : IDifferentiable { float3 direction; int group; }
uniform float2x3 tint; // not about shade

/// Lights a point.
///
///   With Lambert's law, à la carte.
[Differentiable]
float3
shade(float3 normal, StructuredBuffer<Light> lights, out bool isLit, int count = 1)
{
    isLit = count > 0;
    return tint[0] * dot(normal, lights[0].direction);
}
/**
 * Two ways
 * to ask.
 */
float size(float x) { return x; } /* not about the next */
float size(Light light) { return 1.0; }
T same<T>(T x) { return x; }
float wave(float x, float lambda, Texture2D<float2> image, SamplerState s) { return x / lambda; }

// Doubles each item.
[numthreads(4, 1, 1)]
void twice(uint3 id : SV_DispatchThreadID, uniform RWStructuredBuffer<float2> items) { items[id.x] *= 2.0; }
"""


@pytest.fixture(scope="module", params=["\n", "\r\n"])
def module(request):
    return ombre.compile(SOURCE.replace("\n", request.param), "interpreter")


def test_a_functions_help(module):
    declaration, rest = module.shade.__doc__.split("\n\n", 1)
    assert declaration.startswith("float3 shade(float3 normal, StructuredBuffer<Light> lights")
    assert rest == inspect.cleandoc("""
        Lights a point.

          With Lambert's law, à la carte.

        Takes:
            normal            float32 (..., 3)
            lights.direction  float32 (n, 3)
            lights.group      int32 (n,)
            count             int32 (...)

        By keyword:
            tint              float32 (2, 3)

        Gives:
            result            float32 (..., 3)
            isLit             bool (...)""")
    assert "lights.direction  float32 (n, 3)" in pydoc.render_doc(module.shade)
    assert ombre.Function.__doc__.startswith("A shader function")


def test_overloads_and_generics_have_help(module):
    first, second = (overload.__doc__ for overload in module.size.overloads)
    assert ("\n\nTwo ways\nto ask.\n\n" in first, "about" in second) == (True, False)
    assert module.size.__doc__ == f"{first}\n\n{second}"
    assert "same" in module.same.__doc__
    assert str(inspect.signature(module.size)) == str(inspect.signature(module.same)) == "(*args, **kwargs)"


def test_reprs(module):
    assert repr(module.shade).endswith(
        ": normal (..., 3), lights {direction: (n, 3), group: (n,)}, count (...), tint (2, 3) -> (..., 3), (...)>"
    )
    assert repr(module.entry_point("twice")).endswith("items): tint (2, 3), items (n, 2)>")
    assert repr(module) == "<ombre.Module '<source>': shade, size, same, wave, twice>"


def test_signatures(module):
    signature = inspect.signature(module.shade)
    assert str(signature) == (
        "(normal: float3 (..., 3), lights: StructuredBuffer<Light> {direction: (n, 3), group: (n,)}, "
        "count: int (...) = ..., *, tint: float2x3 (2, 3)) -> (..., 3), (...)"
    )
    lights = {"direction": [[0, 0, 2]], "group": [0]}
    bound = signature.bind(tint=[[1, 2, 3], [0, 0, 0]], lights=lights, normal=[0, 0, 1])
    assert module.shade(**bound.arguments)[0].tolist() == [2, 4, 6]
    assert "/, image: Texture2D<float2> (height, width, 2), s: " in str(inspect.signature(module.wave))
    kernel = inspect.signature(module.entry_point("twice"))
    assert list(kernel.parameters) == ["arguments", "groups", "outputs", "tint", "items"]
    assert list(inspect.signature(ombre.Function).parameters) == ["name", "overloads", "device"]


def test_a_modules_help_has_its_functions_and_kernels(module):
    text = pydoc.render_doc(module)
    for part in ("Lights a point.", "[numthreads(4, 1, 1)] twice", "Doubles each item.", "items  float32 (n, 2)"):
        assert part in text


@pytest.mark.slow
def test_a_type_checker_knows_the_package(tmp_path):
    pytest.importorskip("mypy")
    (tmp_path / "user.py").write_text(
        "import ombre\n"
        "module = ombre.load('a.slang')\n"
        "reveal_type(module.shade)\n"
        "reveal_type(module.entry_point('main').group_size)\n"
        "ombre.load('a.slang', bound='zero')\n"
    )
    command = [sys.executable, "-m", "mypy", "--strict", "--config-file", "mypy.ini", "user.py"]
    (tmp_path / "mypy.ini").write_text("[mypy]\n[mypy-torch.*,jax.*,IPython.*,numpy.*]\nfollow_imports = skip\n")
    lines = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300).stdout.splitlines()
    function, group_size, error, *_ = (line for line in lines if line.startswith("user.py"))
    assert "Function" in function and "int, ..." in group_size
    assert error.startswith('user.py:5: error: Unexpected keyword argument "bound"')


@pytest.fixture
def shell(tmp_path):
    shells = pytest.importorskip("IPython.core.interactiveshell")
    main = sys.modules["__main__"]
    shell = shells.InteractiveShell(ipython_dir=str(tmp_path), colors="nocolor")
    shell.run_cell("%load_ext ombre").raise_error()
    yield shell
    sys.modules["__main__"] = main


@pytest.mark.slow
def test_a_notebook_cell_defines_functions_and_kernels(shell):
    shell.run_cell(f"%%ombre --device interpreter\n{SOURCE}").raise_error()
    assert shell.run_cell("size(3.0), twice(groups=1, outputs={'items': [1] * 8}).sum()").result == (3, 16)
    for gain in (2, 5):
        shell.run_cell(f"%%ombre m -D 'GAIN=1 + {gain}' -DON --device interpreter\nint f() {{ return GAIN + ON; }}")
        assert shell.run_cell("m.f()").result == gain + 2
    assert "f" not in shell.user_ns


@pytest.mark.slow
def test_a_notebook_cell_reports_errors_at_its_own_lines(shell, capsys):
    outcome = shell.run_cell("%%ombre\nfloat f() { return 1.0; }\nfloat g() { return missing; }")
    assert outcome.error_in_exec.diagnostics[0].line == 3
    shown = capsys.readouterr().out
    assert shown.startswith("<cell>:3:20: error:") and "Traceback" not in shown
    assert "f" not in shell.user_ns
    assert not shell.run_cell("%%ombre --colour\nvoid f() {}").success
    assert "unrecognized arguments: --colour" in capsys.readouterr().err
