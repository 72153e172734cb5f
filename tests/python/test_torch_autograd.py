"""Eager PyTorch: autograd of both orders, torch.func, and tensors of every layout."""

import gc
import tracemalloc
import weakref

import numpy as np
import pytest
import torch_shaders as shaders
from torch_shaders import CASES, case, loss_of, random, torch

import ombre

pytestmark = pytest.mark.slow
close = torch.testing.assert_close
func = torch.func


@pytest.fixture(scope="module")
def module():
    return shaders.load()


@pytest.mark.parametrize("name", CASES)
def test_both_orders_pass_torchs_checks(module, name):
    function, twin, args = case(module, name)
    close(function(*args), twin(*args))
    assert torch.autograd.gradcheck(function, args, check_forward_ad=True, check_batched_grad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(
        function, args, check_fwd_over_rev=True, check_batched_grad=True, fast_mode=True
    )


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("outer", [None, func.jacrev, func.jacfwd])
@pytest.mark.parametrize("inner", [func.jacrev, func.jacfwd])
def test_jacobians_and_hessians(module, name, outer, inner):
    function, twin, args = case(module, name)
    every = tuple(range(len(args)))

    def derivative(f):
        return outer(inner(loss_of(f), every), every)(*args) if outer else inner(f, every)(*args)

    close(derivative(function), derivative(twin))


@pytest.mark.parametrize("name", ["wave", "blur"])
def test_second_derivatives_on_the_cpu(name):
    function, twin, args = case(shaders.load("cpu"), name)

    def penalty_gradient(f):
        (first,) = torch.autograd.grad(loss_of(f)(*args), args[0], create_graph=True)
        return torch.autograd.grad(first.square().sum(), args)

    close(penalty_gradient(function), penalty_gradient(twin))


def test_second_derivative_through_a_texture(module):
    image, uv = torch.tensor([[0.0, 1.0], [2.0, 7.0]]), torch.tensor([0.5, 0.5])
    hessian = func.hessian(lambda image, uv: module.sample(image, "clamp", uv), (0, 1))(image, uv)
    assert hessian[1][1].tolist() == [[0, 16], [16, 0]]
    assert hessian[1][0][0].tolist() == [[-1, 1], [-1, 1]]


def test_second_derivatives_respect_detach(module):
    x, y = random(3), random(3, seed=1)
    (first,) = torch.autograd.grad(module.frozen(x, y).sum(), x, create_graph=True)
    close(torch.autograd.grad(first.sum(), (x, y), allow_unused=True), (2 * x * y, None))
    assert func.jvp(lambda y: module.frozen(x, y), (y,), (y,))[1].tolist() == [0, 0, 0]


def test_a_custom_rule_has_first_derivatives_only(module):
    x = torch.tensor([0.25, 3.0], dtype=torch.float64, requires_grad=True)
    (first,) = torch.autograd.grad(module.clipped(x).sum(), x, create_graph=True)
    assert first.tolist() == func.vmap(func.grad(module.clipped))(x).tolist() == [0.5, 1]
    for second in (
        lambda: first.sum().backward(),
        lambda: func.hessian(module.clipped)(x[0]),
        lambda: torch.autograd.functional.jvp(module.clipped, x, x),
    ):
        with pytest.raises(RuntimeError, match=r"the custom derivative of 'clipped' at <source>:\d+"):
            second()


@pytest.mark.parametrize("outer", [func.jacrev, func.jacfwd])
@pytest.mark.parametrize("middle", [func.jacrev, func.jacfwd])
@pytest.mark.parametrize("inner", [func.jacrev, func.jacfwd])
def test_third_derivatives_raise(module, outer, middle, inner):
    with pytest.raises(RuntimeError, match="first and second derivatives only"):
        outer(middle(inner(module.cube)))(random())


def test_a_second_derivative_is_differentiable_in_its_directions(module):
    x, v = random(3), random(3, seed=1)
    close(torch.autograd.functional.hvp(lambda x: module.cube(x).sum(), x, v)[1], 6 * x * v)

    def along(v):
        return func.jvp(lambda x, u: func.jvp(module.cube, (x,), (u,))[1], (x, v), (v, v))[1]

    close(func.jvp(along, (v,), (torch.ones_like(v),))[1], 12 * x * v + 3 * x * x)


@pytest.mark.parametrize("axes", [(0, None, None), (None, 0, None), (1, 0, None), (None, None, 0), (0, 0, 1)])
def test_vmap_and_gradients_for_each_sample(module, axes):
    args = [
        arg if axis is None else torch.stack([arg * (1 + at) for at in range(4)], axis)
        for arg, axis in zip(shaders.wave_arguments(), axes, strict=True)
    ]
    for transform in (lambda f: f, lambda f: func.grad(loss_of(f), (0, 1)), lambda f: func.grad(loss_of(f), 2)):
        close(torch.vmap(transform(module.wave), axes)(*args), torch.vmap(transform(shaders.wave), axes)(*args))
    gradients = [torch.autograd.grad(torch.vmap(f, axes)(*args).sum(), args) for f in (module.wave, shaders.wave)]
    close(*gradients)


def test_vmap_nests_and_hides_no_mistake(module):
    x, scale, table = shaders.wave_arguments()
    scales = torch.stack([scale, 2 * scale])
    nested = [torch.vmap(torch.vmap(f, (0, None, None)), (None, 0, None)) for f in (module.wave, shaders.wave)]
    close(nested[0](x, scales, table), nested[1](x, scales, table))
    assert torch.vmap(module.wave, (None, None, 0))(x, scale, torch.empty(0, 3)).shape == (0, 3, 2)
    assert torch.vmap(module.size)(torch.ones(3)).tolist() == [2, 2, 2]
    with pytest.raises(ValueError, match=r"x expects double2 with shape \(\.\.\., 2\), got shape \(\)"):
        torch.vmap(module.wave, (0, None, None))(x[0], scale, table)


def test_only_the_needed_gradients_are_computed(module, monkeypatch):
    requests = []
    root = type(module.wave._overloads[0])
    program = root.program
    monkeypatch.setattr(root, "program", lambda self, *args: requests.append(args[0]) or program(self, *args))
    x, scale, table = shaders.wave_arguments()
    module.wave(x.detach(), scale, table.detach()).sum().backward()
    func.grad(loss_of(module.wave), 1)(x, scale, table)
    assert {request.active_inputs for request in requests if request.mode} == {(False, True, False)}


def test_strided_and_expanded_tensors(module):
    base, scale, table = random(2, 6), random(4, 1), random(6)
    x = base.T[::2, None].expand(3, 4, 2)
    args = x, scale.T.expand(3, 4), table[::2]
    results = [f(*args) for f in (module.wave, shaders.wave)]
    close(*results)
    close(*(torch.autograd.grad(result.sin().sum(), (*args, base)) for result in results))
    close(*(func.jvp(f, (x.clone(),), (x * 2,)) for f in (module.cube, lambda x: x**3)))


def test_an_expanded_tensor_is_not_copied():
    first = ombre.compile("[Differentiable] float first(float x[256]) { return x[0]; }").first
    x = torch.ones(256, requires_grad=True).expand(10_000, 256)
    first(x)
    tracemalloc.start()  # NumPy reports its arrays
    result = first(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.shape == (10_000,) and peak < x.numel()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_results_have_the_declared_type_and_gradients_the_callers(module, dtype):
    x = torch.tensor([1.5], dtype=dtype, requires_grad=True)
    for function, declared, slope in (
        (lambda x: module.narrow(x, 2), torch.float16, 2),
        (module.size, torch.float32, 2),
        (module.cube, torch.float64, 6.75),
    ):
        result, pullback = func.vjp(function, x)
        assert result.dtype == function(x).dtype == declared
        for (gradient,) in pullback(torch.ones_like(result)), torch.autograd.grad(function(x), x):
            assert (gradient.dtype, gradient.item()) == (dtype, slope)


def test_a_write_by_a_shader_counts_as_a_change_in_place(module):
    weights, total, count = random(4), torch.ones(4, dtype=torch.float64), torch.zeros(1, dtype=torch.int32)
    products = [weights * total, weights * count]
    module.entry_point("blur").dispatch(groups=1, x=weights, gain=1, y=np.zeros(4), total=total)
    module.counted(weights, count).sum().backward()
    assert count.item() == 4
    for product in products:
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            product.sum().backward()


WRITERS = """
struct Pair { float a; float b; }
RWStructuredBuffer<float> sink;
[Differentiable] float put(RWStructuredBuffer<float> y, float x) { y[0] = x; return x; }
void put_field(RWStructuredBuffer<Pair> y) { y[0].a = 5; }
void note(inout DifferentialPair<float> x, float d) { sink[0] += d; x = diffPair(x.p, d); }
[BackwardDerivative(note)] float noted(float x) { return x; }
[numthreads(1, 1, 1)] void twice(uniform StructuredBuffer<float> x, uniform RWStructuredBuffer<float> y) {
    y[0] = 2 * x[0];
}"""


@pytest.fixture(scope="module")
def writers():
    """Each writes the tensor that it is given."""
    module = ombre.compile(WRITERS, "interpreter")
    twice, one = module.entry_point("twice"), lambda: torch.ones(1)
    return {
        "call": lambda y: module.put(y, 5.0),
        "recorded call": lambda y: module.put(y, one().requires_grad_()),
        "field": lambda y: module.put_field({"a": y, "b": one()}),
        "vjp": lambda y: ombre.vjp(module.put, y, 5.0),
        "jvp": lambda y: ombre.jvp(module.put, (y, 5.0), (None, 1.0)),
        "dispatch": lambda y: twice.dispatch(groups=1, x=one(), y=y),
        "tangent": lambda y: twice.dispatch_forward(groups=1, x=(one(), one()), y=(one(), y)),
        "gradient": lambda y: twice.dispatch_backward(groups=1, x=(one(), y), y=(one(), one())),
        "sink": lambda y: sum(module.noted(one().requires_grad_(), sink=y) for _ in range(2)).backward(),
    }


def test_a_write_to_a_tensor_that_is_read_through_a_copy_raises(writers):
    for write in writers.values():
        with pytest.raises(TypeError, match=r"is written, .* torch\.bfloat16 on cpu that would have to be copied"):
            write(torch.zeros(1, dtype=torch.bfloat16))


def test_each_kind_of_write_reaches_the_tensor_and_its_version(writers):
    for name, write in writers.items():
        tensor = torch.zeros(2)[1:]
        write(tensor)
        assert tensor.item() != 0, name
        assert tensor._version == (name != "sink"), name


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("transform", [lambda f: f, lambda f: lambda *args: func.vjp(f, *args)[0]])
def test_a_change_between_the_sweeps_raises(module, name, transform):
    function, _, args = case(module, name)
    args = [arg * 1 for arg in args]
    loss = transform(loss_of(function))(*args)
    args[-1].add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_an_array_that_changes_between_the_sweeps_raises(module):
    table = np.ones(3)
    loss = module.wave(random(2), 1.0, table).sum()
    table += 1
    with pytest.raises(RuntimeError, match="table changed"):
        loss.backward()


def test_buffers_that_are_written_in_place(module):
    x, count, log = random(3), np.zeros(1, np.int32), torch.zeros(1)
    close(func.grad(lambda x: module.counted(x, torch.zeros(1, dtype=torch.int32)).sum())(x), 2 * x)
    (first,) = torch.autograd.grad(module.counted(x, count).sum(), x, create_graph=True)
    assert count[0] == 3
    with pytest.raises(RuntimeError, match="writes a buffer in place"):
        first.sum().backward()

    module.logged(log, x[0]).backward()
    assert log.item() == 1
    with pytest.raises(TypeError, match="written by a custom backward derivative"):
        func.grad(lambda x: module.logged(log, x))(x[0])


def test_a_function_with_no_attribute_works_under_transforms(module):
    assert torch.vmap(module.plain)(torch.ones(2)).tolist() == [1, 1]
    for transform in (func.grad, func.jacfwd):
        assert transform(module.plain)(random()) == 1


def test_a_kernel_gives_a_buffer_of_structs_as_a_dict(module):
    x = random(3)

    def lamps(x):
        return module.entry_point("make_lamps")(groups=3, outputs={"lamps": 3}, x=x)

    assert lamps(x)["kind"].tolist() == [0, 1, 2]
    assert torch.autograd.gradgradcheck(lambda x: lamps(x)["power"], x)
    close(torch.autograd.grad(lamps(x)["color"].sum() + lamps(x)["power"].sum(), x)[0], 1 + 2 * x)
    close(func.jacfwd(lambda x: lamps(x)["power"])(x), torch.diag(2 * x))


def test_backward_frees_the_arguments(module):
    x = np.ones(3)
    memory = weakref.ref(x)
    loss = module.wave(random(2), 1.0, torch.from_numpy(x)).sum()
    del x
    loss.backward()
    gc.collect()
    assert memory() is None
    with pytest.raises(RuntimeError, match="backward through the graph a second time"):
        loss.backward()


def test_functionalize(module):
    x, count = torch.tensor([2.0, 3.0]), torch.zeros(1, dtype=torch.int32)
    assert func.functionalize(module.counted)(x, count).tolist() == [4, 9] and count == 2


def test_checkpointing(module):
    args = shaders.wave_arguments()
    loss = torch.utils.checkpoint.checkpoint(loss_of(module.wave), *args, use_reentrant=False)
    close(torch.autograd.grad(loss, args), torch.autograd.grad(loss_of(shaders.wave)(*args), args))


@pytest.mark.parametrize("count", [1, 4100])
def test_a_call_that_repeats_gives_what_the_first_did(module, count):
    """From its second time on, a call with the same types and shapes takes a shortcut."""
    table = random(2)
    for seed in range(3):
        x, scale = random(2, count, seed=seed).T, random(seed=seed).float()
        results = module.wave(table=table, x=x, at=seed % 2, scale=scale), shaders.wave(x, scale, table, seed % 2)
        close(*results)
        for order in 1, 2:
            found = [
                torch.autograd.grad(y.sum(), (x, scale, table), retain_graph=True, create_graph=order == 2)
                for y in results
            ]
            close(*found)
        close(*(torch.autograd.grad(gradients[0].sum(), table) for gradients in found))
        with torch.no_grad():
            result = module.wave(table=table, x=x, at=seed % 2, scale=scale)
        assert result.equal(results[0]) and not result.requires_grad


def test_a_call_that_repeats_may_leave_a_result_unused(module):
    for seed in range(3):
        color = random(2, seed=seed) * 1
        first, second, kind = module.split({"kind": seed, "power": 2.0, "color": color})
        assert kind == seed and not kind.requires_grad
        assert torch.autograd.grad(second, color, retain_graph=True)[0].tolist() == [0, 2]
        assert torch.autograd.grad(first + second, color, retain_graph=True)[0].tolist() == [1, 2]
        color += 1
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            (first + second).backward()


@pytest.mark.parametrize("overload", ["", "float f(int2 x) { return 0; }"])
def test_a_list_of_tensors_that_require_grad_is_refused(overload):
    f = ombre.compile(f"[Differentiable] float f(float2 x) {{ return x.y; }} {overload}", "interpreter").f
    with pytest.raises(TypeError, match="list of tensors that require grad; join them with torch.stack"):
        f([torch.ones((), requires_grad=True), torch.ones(())])


def test_tensors_with_no_data(module):
    result = module.wave(torch.empty(5, 1, 2, device="meta"), torch.empty(4, device="meta"), [1, 2])
    assert (result.shape, result.dtype, result.is_meta) == ((5, 4, 2), torch.float64, True)
