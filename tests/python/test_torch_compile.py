"""The operators in torch.library, and what torch.compile and torch.export make of them."""

import numpy as np
import pytest
import torch_shaders as shaders
from torch_shaders import CASES, case, loss_of, random, torch

import ombre

pytestmark = pytest.mark.slow
close = torch.testing.assert_close


@pytest.fixture(scope="module")
def module():
    return shaders.load()


def compiled(function, graphs=None, **options):
    """`graphs` gets an entry for each compilation."""

    def backend(graph, examples):
        run = torch._dynamo.lookup_backend("aot_eager")(graph, examples)  # it may raise to restart the trace
        if graphs is not None:
            graphs.append(graph)
        return run

    torch.compiler.reset()
    return torch.compile(function, fullgraph=True, backend=backend, **options)


def check_with_gradients(function, twin, args):
    losses = [loss_of(f)(*args) for f in (function, twin)]
    close(*losses)
    tensors = [arg for arg in args if isinstance(arg, torch.Tensor)]
    close(*(torch.autograd.grad(loss, tensors) for loss in losses))


def test_opcheck(module):
    lamp = {"color": random(2), "power": random(3), "kind": 0}
    others = {"color": random(1, 2), "power": random(1), "kind": [0]}
    outputs = {"y": 4, "total": random(4)}
    for call in (
        ombre.torch_operator(module.wave, random(2, 3).T, 0.5, table=random(3)),
        ombre.torch_operator(module.light, lamp, others),
        ombre.torch_operator(module.entry_point("blur"), groups=1, outputs=outputs, x=random(4), gain=random()),
    ):
        assert set(torch.library.opcheck(*call).values()) == {"SUCCESS"}


def test_the_operator_on_its_own(module):
    x = random(3)
    operator, args = ombre.torch_operator(module.cube, x)
    assert operator.name().startswith("ombre::cube_") and len(args) == 1
    close(torch.vmap(operator)(x), x**3)
    assert torch.autograd.gradcheck(operator, x, check_forward_ad=True) and torch.autograd.gradgradcheck(operator, x)
    with pytest.raises(RuntimeError, match="call its function"):
        torch.func.jvp(operator, (x,), (x,))


@pytest.mark.parametrize("name", CASES)
def test_sizes_are_dynamic(module, name):
    function, twin, args = case(module, name)
    graphs = []
    function = compiled(function, graphs, dynamic=True)
    check_with_gradients(function, twin, args)
    if name != "light":
        longer = [torch.cat([arg, arg]) if arg.dim() else arg for arg in args]
        check_with_gradients(function, twin, [arg.detach().requires_grad_() for arg in longer])
    assert len(graphs) == 1


def test_the_first_use_of_a_module_may_be_compiled():
    module, graphs = shaders.load(), []

    def step(x):
        y = module.entry_point("make_lamps")(groups=3, outputs={"lamps": 3}, x=x)["power"]
        return module.cube(y) + module["frozen"](x, y=2)

    x, step = random(3), compiled(step, graphs)
    for _ in range(2):
        close(step(x), x**6 + 2 * x**3)
    assert len(graphs) == 1
    module = ombre.compile(shaders.SOURCE.replace("x * x * x;", "x;"), device="interpreter")
    close(step(x), x**2 + 2 * x**3)


def test_python_numbers_lists_and_keywords(module):
    """The numbers are constants of the first graph, and variables of the second."""
    function = compiled(lambda x, scale, at: module.wave(x, table=[0.1, scale, 0.3], at=at, scale=scale))
    for scale, at in (0.7, 2), (0.9, 0), (1.1, 2):
        twin = lambda x, scale, at: shaders.wave(x, scale, [0.1, scale, 0.3], at)  # noqa: E731
        check_with_gradients(function, twin, (random(3, 2), scale, at))


def test_a_parameter_dict_is_a_struct(module):
    lamp = torch.nn.ParameterDict({"color": random(2), "power": random(), "kind": 0})
    for wrap in (lambda f: f), compiled:
        second = wrap(lambda: module.split(lamp)[1])()
        close(torch.autograd.grad(second, lamp["power"])[0], lamp["color"][1])


def test_samplers_and_numpy_arrays(module):
    image = np.float32([[0, 1], [2, 3]])
    assert compiled(lambda uv: module.sample(image, "clamp", uv))(torch.tensor([0.5, 0.5])) == 1.5
    result = compiled(lambda x: module.cube(x))(np.array([2.0]))
    assert isinstance(result, np.ndarray) and result == 8


def test_a_dynamic_length_chooses_the_overload(module):
    size = compiled(module.size, dynamic=True)
    for length, expected in (5, [2] * 5), (3, 3), (4, [2] * 4):
        assert size(torch.ones(length)).tolist() == expected


def test_each_function_gets_its_own_graph(module):
    apply = compiled(lambda function, x: function(x))
    assert [apply(function, torch.tensor(2.0)) for function in (module.cube, module.size, module.cube)] == [8, 4, 8]


def test_transforms_inside_a_compiled_function(module):
    args = shaders.wave_arguments()

    def transformed(f):
        return torch.vmap(torch.func.grad(loss_of(f), 1), (0, None, None))

    check_with_gradients(compiled(transformed(module.wave)), transformed(shaders.wave), args)


def test_buffers_that_are_written_in_place(module):
    x, count, log = random(3), torch.zeros(1, dtype=torch.int32), torch.zeros(1)
    check_with_gradients(compiled(lambda x: module.counted(x, count)), torch.square, [x])
    assert count == 3

    # What a backward rule writes has no place in a graph, so such a call stays outside it.
    torch.compile(lambda x: 2 * module.logged(log, x), backend="aot_eager")(x[0]).backward()
    assert log == 2


def test_a_function_with_no_attribute_has_a_compiled_gradient(module):
    x = torch.ones((), requires_grad=True)
    compiled(lambda x: module.plain(x))(x).backward()
    assert x.grad == 1


def test_more_tensors_than_the_dispatcher_takes():
    names = [f"f{at}" for at in range(70)]
    source = f"""struct Wide : IDifferentiable {{ double {", ".join(names)}; }}
                 [Differentiable] double ends(Wide w) {{ return w.f0 * w.f69; }}"""
    ends = ombre.compile(source, device="interpreter").ends
    function = compiled(lambda x: ends(dict(zip(names, x.unbind(), strict=True))))
    check_with_gradients(function, lambda x: x[0] * x[69], [random(70)])


def test_export(module):
    class Model(torch.nn.Module):
        def forward(self, x):
            return module.cube(x) + 1

    program = torch.export.export(Model(), (random(3),), dynamic_shapes=[{0: torch.export.Dim("n")}])
    check_with_gradients(program.module(), lambda x: x**3 + 1, [random(5)])
