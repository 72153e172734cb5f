"""The neural texture in Warp: the encoding, then one fused kernel of tile matrix products."""

from collections.abc import Callable

import numpy as np
import warp as wp

TILE = 64  # pixels


@wp.func
def leaky_relu(x: float) -> float:
    return wp.max(x, 0.01 * x)


@wp.func
def sigmoid(x: float) -> float:
    return 1.0 / (1.0 + wp.exp(-x))


@wp.kernel(enable_backward=False)
def encode(uv: wp.array[wp.vec2], features: wp.array2d[float]):
    i = wp.tid()
    for octave in range(4):
        angle = uv[i] * (wp.pi * float(1 << octave))
        features[4 * octave + 0, i] = wp.sin(angle[0])
        features[4 * octave + 1, i] = wp.sin(angle[1])
        features[4 * octave + 2, i] = wp.cos(angle[0])
        features[4 * octave + 3, i] = wp.cos(angle[1])


@wp.kernel
def network(
    features: wp.array2d[float],
    w0: wp.array2d[float],
    b0: wp.array2d[float],
    w1: wp.array2d[float],
    b1: wp.array2d[float],
    w2: wp.array2d[float],
    b2: wp.array2d[float],
    colors: wp.array2d[float],
):
    start = wp.tid() * TILE
    x = wp.tile_load(features, shape=(16, TILE), offset=(0, start))
    z0 = wp.tile_matmul(wp.tile_load(w0, shape=(32, 16)), x)
    h0 = wp.tile_map(leaky_relu, z0 + wp.tile_broadcast(wp.tile_load(b0, shape=(32, 1)), shape=(32, TILE)))
    z1 = wp.tile_matmul(wp.tile_load(w1, shape=(32, 32)), h0)
    h1 = wp.tile_map(leaky_relu, z1 + wp.tile_broadcast(wp.tile_load(b1, shape=(32, 1)), shape=(32, TILE)))
    z2 = wp.tile_matmul(wp.tile_load(w2, shape=(3, 32)), h1)
    rgb = wp.tile_map(sigmoid, z2 + wp.tile_broadcast(wp.tile_load(b2, shape=(3, 1)), shape=(3, TILE)))
    wp.tile_store(colors, rgb, offset=(0, start))


def prepare(args: list[np.ndarray], cotangent: np.ndarray) -> Callable[[], tuple[np.ndarray, list[np.ndarray]]]:
    """Return a function that runs one forward and backward pass."""
    count = len(cotangent)
    tiles = -(-count // TILE)
    with wp.ScopedDevice("cpu"):
        uv, seed = wp.array(args[0], dtype=wp.vec2), wp.array(cotangent.T.copy())
        parameters = []
        for weights, biases in zip(args[1::2], args[2::2], strict=True):
            parameters += [wp.array(a.reshape(len(biases), -1), requires_grad=True) for a in (weights, biases)]
        features = wp.empty((16, count))
        colors = wp.empty((3, count), requires_grad=True)

    def step() -> tuple[np.ndarray, list[np.ndarray]]:
        for parameter in parameters:
            parameter.grad.zero_()
        wp.launch(encode, count, [uv], [features], device="cpu")
        with wp.Tape() as tape:
            wp.launch_tiled(network, dim=[tiles], inputs=[features, *parameters, colors], block_dim=TILE, device="cpu")
        tape.backward(grads={colors: seed})
        return colors.numpy().T, [p.grad.numpy().ravel() for p in parameters]

    return step
