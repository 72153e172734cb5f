"""A call on JAX arrays, as a primitive that JAX can transform. Imported only once such an array has been seen.

One primitive stands for every `Operator`: a call or a derivative of it. JAX makes reverse mode from the forward rule by
transposing what is linear, so the forward rule binds the tangents apart from the values.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir, xla

from ._convert import as_dicts, to_leaf
from ._jax_ffi import run_in_xla
from ._operator import Apply, Operator
from ._places import Place, field_of, find_places, gather
from ._program import Groups
from ._signature import Binding
from ._types import Leaf, Shape, is_dict

Arrays = Sequence[Any]

_shader = Primitive("ombre")
_shader.multiple_results = True
#: Marks a tangent that a derivative cannot pass. It raises only if that derivative is really wanted.
_refusal = Primitive("ombre_refusal")


def call(binding: Binding, leaves: list[Any], device: str | None, groups: Groups) -> Any:
    if obstacle := _obstacle(binding):
        raise TypeError(obstacle)
    values = dict(pair for index, value in enumerate(leaves) for pair in _operands(binding, index, value))
    constants = {place: value for place, value in values.items() if isinstance(value, str)}
    arrays = {place: value for place, value in values.items() if place not in constants}
    operator = Operator(binding, tuple(arrays), tuple(constants.items()), device)
    results = _apply(groups, operator, list(arrays.values()))
    return binding.unflatten_results(gather(len(binding.outputs), operator.outputs, results))


def needs_xla(binding: Binding, leaves: list[Any], device: str | None) -> bool:
    """Only through XLA can a kernel reach an array that is being traced, or use one on a GPU where it lies.

    Other calls do without, since XLA would compile a program for each shape.
    """
    values = [value for _, value in find_places(enumerate(leaves))]
    if any(isinstance(value, jax.core.Tracer) for value in values):
        return True
    devices = {each for value in values if isinstance(value, jax.Array) for each in value.devices()}
    is_on_cuda = any("cuda" in each.client.platform_version.lower() for each in devices)
    return is_on_cuda and (device or "cuda").startswith("cuda") and not _obstacle(binding)


def _obstacle(binding: Binding) -> str | None:
    """Why XLA cannot make this call, if so."""
    if in_place := binding.written.difference(binding.returned):
        return (
            f"{binding.leaves[min(in_place)].label} is written, but JAX's arrays cannot change; return the values "
            "instead, or call a kernel with outputs="
        )
    for leaf in binding.leaves + binding.outputs:
        for scalar in leaf.type.scalar_types():
            if jax.dtypes.canonicalize_dtype(scalar) != scalar:
                return f"{leaf.label} holds {scalar}, which JAX lacks until jax.config.update('jax_enable_x64', True)"
    return None


def _operands(binding: Binding, index: int, value: Any) -> list[tuple[Place, Any]]:
    """The arrays that stand for a leaf. Values from the host are checked and converted as in any other call."""
    leaf = binding.leaves[index]
    if index in binding.absent:
        return []
    # As raw bytes, rows and columns would be taken for the shader's own layout.
    keeps_fields = leaf.type.holds_column_major and is_dict(as_dicts(value))
    if index not in binding.returned and not _holds_jax_array(value) and not keeps_fields:
        array = to_leaf(value, leaf)
        if isinstance(value, str):
            return [((index, ()), value)]
        is_raw = array.dtype.names is not None or jax.dtypes.canonicalize_dtype(array.dtype) != array.dtype
        return [((index, ()), array.reshape(-1).view(np.uint8) if is_raw else array)]
    return [(place, _to_array(leaf, place[1], part)) for place, part in find_places([(index, as_dicts(value))])]


def _holds_jax_array(value: Any) -> bool:
    parts = jax.tree.leaves([part for _, part in find_places([(0, value)])])
    return any(isinstance(part, jax.Array) for part in parts)


def _to_array(leaf: Leaf, fields: tuple[str, ...], value: Any) -> Any:
    if _holds_jax_array(value):
        return jnp.asarray(value)
    if not fields:
        return to_leaf(value, leaf)
    type = field_of(leaf, fields)[0]
    number = Leaf(".".join((leaf.label, *fields)), type, (), False)
    return np.asarray(value) if type.scalar is None else to_leaf(value, number)


def _applier(groups: Groups) -> Apply:
    return functools.partial(_apply, groups)


def _apply(groups: Groups, operator: Operator, arrays: Arrays) -> Arrays:
    if not operator.results:
        return []
    results: Arrays = _shader.bind(*_vary_alike(arrays), operator=operator, groups=groups)
    return results


def _vary_alike(arrays: Arrays) -> Arrays:
    """Under `shard_map`, makes each array vary over the mesh axes that any does. Its gradient is then summed."""
    if not jax.sharding.get_abstract_mesh().manual_axes:
        return arrays
    own = [jax.typeof(array).manual_axis_type.varying for array in arrays]
    every = frozenset().union(*own)
    return [jax.lax.pcast(array, tuple(every - axes), to="varying") for array, axes in zip(arrays, own, strict=True)]


def _result_types(*types: Any, operator: Operator, groups: Groups) -> Arrays:
    operands = types[: len(operator.operands)]
    is_raw = [type.dtype == np.uint8 and type.ndim == 1 for type in operands]
    binding = operator.binding

    def broadcast(_: Shape, *leading: Shape) -> Shape:
        """As JAX's own, but its errors name the parameters."""
        return binding.batch(tuple(axes + leaf.shape for axes, leaf in zip(leading, binding.leaves, strict=True))).shape

    results = []
    for shape, dtype, at in operator.result_specs([type.shape for type in operands], is_raw, broadcast):
        like = operands[at or 0]
        sharding = like.sharding.update(spec=jax.sharding.PartitionSpec()) if at is None else like.sharding
        results.append(like.update(shape=shape, dtype=dtype, weak_type=False, sharding=sharding))
    return results


def _lower(platform: str, context: Any, *values: Any, operator: Operator, groups: Groups) -> Any:
    def run(*arrays: Any) -> Arrays:
        results = run_in_xla(operator, arrays, groups, platform)
        return [result.astype(type.dtype) for result, type in zip(results, context.avals_out, strict=True)]

    return mlir.lower_fun(run, multiple_results=True)(context, *values)


def _without_zeros(derivatives: Arrays) -> list[Any]:
    return [
        None if isinstance(each, ad.Zero) or jax.typeof(each).dtype == jax.dtypes.float0 else each
        for each in derivatives
    ]


def _jvp(arrays: Arrays, given: Arrays, *, operator: Operator, groups: Groups) -> tuple[Arrays, Arrays]:
    results = _apply(groups, operator, arrays)
    tangents = _without_zeros(given)
    refusals = [
        _refusal.bind(jnp.sum(tangent), reason=reason)
        for at, tangent in enumerate(tangents)
        if tangent is not None and (reason := operator.refusal(at))
    ]
    derivatives = []
    for result, terms in zip(results, operator.jvp(_applier(groups), arrays, tangents), strict=True):
        terms += [jnp.full_like(result, refusal) for refusal in refusals]
        has_tangent = terms and jnp.issubdtype(result.dtype, jnp.floating)
        derivatives.append(sum(terms[1:], terms[0]) if has_tangent else ad.Zero(jax.typeof(result).to_tangent_aval()))
    return results, derivatives


def _transpose(given: Arrays, *arrays: Any, operator: Operator, groups: Groups) -> Arrays:
    cotangents = _without_zeros(given)
    is_linear = [ad.is_undefined_primal(array) for array in arrays]
    count = len(operator.operands)
    if any(is_linear[:count]):
        raise TypeError(f"{operator.binding.signature.name}() is not known to be linear; use jax.vjp to transpose it")
    if operator.cotangents is None and len(operator.directions) == 1:
        # This is the call's own reverse mode, which a custom backward derivative may define.
        (direction,), plain = operator.directions, dataclasses.replace(operator, directions=())
        wanted = {operand for operand, flag in zip(direction, is_linear[count:], strict=True) if flag}
        seeds = dict(zip(operator.results, cotangents, strict=True))
        is_wanted = [at in wanted for at in range(count)]
        gradients = plain.vjp(_applier(groups), arrays[:count], is_wanted, [seeds.get(at) for at in plain.results])
        return [None] * count + [gradients[operand] for operand in direction]
    if reason := operator.refusal(count):
        _refuse(reason=reason)
    return operator.vjp(_applier(groups), arrays, is_linear, cotangents)


def _map(arrays: Arrays, axes: Sequence[int | None], *, operator: Operator, groups: Groups) -> tuple[Arrays, list[int]]:
    pairs = list(enumerate(zip(arrays, axes, strict=True)))
    batched = {at: jnp.moveaxis(array, axis, 0) for at, (array, axis) in pairs if axis is not None}
    is_batched = [axis is not None for axis in axes]

    def replaced(changes: dict[int, Any]) -> Arrays:
        return [jnp.asarray(changes.get(at, array)) for at, array in enumerate(arrays)]

    if operator.can_fold(is_batched):
        size = next(iter(batched.values())).shape[0]
        results = operator.fold(_applier(groups), jnp, size, replaced(batched), is_batched)
    else:
        results = jax.lax.map(lambda each: _apply(groups, operator, replaced(each)), batched)
    return results, [0] * len(results)


def _refuse(*_: Any, reason: str) -> NoReturn:
    raise TypeError(reason)


_shader.def_impl(functools.partial(xla.apply_primitive, _shader))
_shader.def_abstract_eval(_result_types)
for _platform in ("cpu", "cuda"):
    mlir.register_lowering(_shader, functools.partial(_lower, _platform), platform=_platform)
ad.primitive_jvps[_shader] = _jvp
ad.primitive_transposes[_shader] = _transpose
batching.primitive_batchers[_shader] = _map

_refusal.def_impl(_refuse)
_refusal.def_abstract_eval(lambda type, reason: type)
mlir.register_lowering(_refusal, _refuse)
ad.deflinear2(_refusal, _refuse)
batching.defvectorized(_refusal)
