"""Runs a compiled program in each mode. Arguments, tangents and gradients go by name."""

import numpy as np

import ombre

from .generator import HOST_PARAMETERS
from .oracle import STATE_WEIGHTS

NAMES = [name for name, _ in HOST_PARAMETERS]


class MappedFunction:
    def __init__(self, module, is_fused):
        self.has_state = "with_state" in module
        self.function = module.with_state if self.has_state else module.f
        self.is_fused = is_fused

    def others(self, arguments):
        """The arguments that have no derivative. Only a batch of programs has `which`."""
        others = {"which": arguments["which"]} if "which" in arguments else {}
        rows = arguments["row"]
        if self.has_state:
            others |= {"own": np.arange(len(rows), dtype=np.int32), "state": np.zeros_like(rows)}
        return others

    def value(self, arguments):
        return self.function(*map(arguments.get, NAMES), **self.others(arguments))

    def forward(self, arguments, tangents):
        listed = [[each.get(name) for name in NAMES] for each in (arguments, tangents)]
        others = self.others(arguments)
        if self.has_state:
            listed = [listed[0] + [others.pop("own")], listed[1] + [None]]
        return ombre.jvp(self.function, *listed, **others)

    def backward(self, arguments, cotangent, wrt):
        """The value, and the gradients."""
        listed, named = [arguments[name] for name in NAMES], self.others(arguments) | {"wrt": wrt}
        if self.is_fused:
            value, gradients = ombre.value_and_grad(self.function, *listed, cotangent=cotangent, **named)
        else:
            value, pullback = ombre.vjp(self.function, *listed, **named)
            gradients = pullback(cotangent)
        return value, {name: gradients[NAMES.index(name)] for name in wrt}


class Kernel:
    """The argument `row` is what `state` starts with."""

    def __init__(self, module):
        self.kernel = module.entry_point("kernel")

    def run(self, dispatch, arguments, derivatives):
        """Gives the value of each invocation."""
        buffers = fresh_buffers(arguments)
        named = {name: (array, derivatives.get(name)) for name, array in buffers.items()} if derivatives else buffers
        groups = len(buffers["y"]) // self.kernel.group_size[0]
        dispatch({name: named[name] for name in self.kernel.parameters}, groups=groups)
        return written_total(buffers)

    def value(self, arguments):
        return self.run(self.kernel.dispatch, arguments, {})

    def forward(self, arguments, tangents):
        derivatives = fresh_buffers({"row": np.zeros_like(arguments["row"])} | tangents)
        return self.run(self.kernel.dispatch_forward, arguments, derivatives), written_total(derivatives)

    def backward(self, arguments, cotangent, wrt):
        """It leaves the buffers as they were, so it has no value."""
        gradients = {name: np.zeros_like(arguments[name]) for name in wrt}
        gradients["row"] = gradients["state"] = np.outer(cotangent, np.float32(STATE_WEIGHTS))
        self.run(
            self.kernel.dispatch_backward, arguments, gradients | {"y": cotangent.copy(), "sums": cotangent.copy()}
        )
        return None, {name: gradients[name] for name in wrt}


def fresh_buffers(arguments):
    y, sums = np.zeros((2, len(arguments["row"])), np.float32)
    return arguments | {"state": arguments["row"].copy(), "y": y, "sums": sums}


def written_total(buffers):
    return buffers["y"] + buffers["sums"] + buffers["state"] @ STATE_WEIGHTS
