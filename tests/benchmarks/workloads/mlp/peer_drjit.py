"""The neural texture in Dr.Jit, with the cooperative vectors of drjit.nn."""

from collections.abc import Callable

import drjit as dr
import numpy as np
from drjit import nn
from drjit.llvm.ad import Array2f, Array3f, TensorXf


def _value_and_gradients(uv: Array2f, parameters: list[TensorXf], cotangent: Array3f) -> tuple[Array3f, list[TensorXf]]:
    parameters = [TensorXf(p) for p in parameters]
    dr.enable_grad(parameters)
    w0, b0, w1, b1, w2, b2 = (nn.view(p) for p in parameters)

    features = []
    for octave in range(4):
        sines, cosines = dr.sincos(uv * (dr.pi * 2**octave))
        features += [*sines, *cosines]
    x = nn.matvec(w0, nn.CoopVec(*features), b0)
    x = nn.matvec(w1, dr.maximum(x, 0.01 * x), b1)
    x = nn.matvec(w2, dr.maximum(x, 0.01 * x), b2)
    value = dr.rcp(1 + dr.exp(-Array3f(*x)))

    dr.set_grad(value, cotangent)
    dr.enqueue(dr.ADMode.Backward, value)
    dr.traverse(dr.ADMode.Backward)
    return dr.detach(value), dr.grad(parameters)


def prepare(args: list[np.ndarray], cotangent: np.ndarray) -> Callable[[], tuple[np.ndarray, list[np.ndarray]]]:
    """Return a function that runs one forward and backward pass."""
    uv, seed = Array2f(args[0].T.copy()), Array3f(cotangent.T.copy())
    parameters = []
    for weights, biases in zip(args[1::2], args[2::2], strict=True):
        parameters += [TensorXf(weights.reshape(len(biases), -1)), TensorXf(biases)]
    frozen = dr.freeze(_value_and_gradients)

    def step() -> tuple[np.ndarray, list[np.ndarray]]:
        value, gradients = frozen(uv, parameters, seed)
        dr.eval(value, gradients)
        return value.numpy().T, [g.array.numpy() for g in gradients]

    return step
