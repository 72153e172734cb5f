"""The two sweeps of reverse mode for one call, and the check that its arguments do not change between them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ._arrays import Array, DeviceArray
from ._call import Call
from ._program import Mode, Program, Sweeps
from ._writes import check_writes, copy_back


class Pullback:
    """Takes the cotangent of a call's results to the gradients of its arguments. It may be called many times.

    It checks that the inputs have not changed in between, but for the leaves in `trusted`.
    """

    def __init__(self, call: Call, wanted: Sequence[bool], trusted: Iterable[int] = ()) -> None:
        self._call = call
        self._wanted = wanted
        # On a GPU, computing a value again is nearly always quicker than reading it.
        may_save = call.device in ("cpu", "interpreter") and call.is_pure_function
        self._request = call.request(Mode.BACKWARD, wanted, None, Sweeps.RESUMING if may_save else Sweeps.BACKWARD)
        self._saved: list[Array] = []
        # Asked for before the primal kernel runs, so that the host compiler builds both at once.
        self._backward = call.program(self._request)
        if self._backward.saved_bytes:
            self._primal = call.program(call.request(Mode.BACKWARD, wanted, None, Sweeps.SAVING))
        else:
            self._primal = call.primal_program()
        #: The buffers that only custom derivatives write.
        self.sinks = [index for index in self._backward.written if index not in self._primal.written]
        # The backward kernel repeats the forward sweep, so it must see written buffers as they were, and leave them be.
        self._snapshots = {} if call.binding.returned else {at: call.inputs[at].copy() for at in self._primal.written}
        self._watched = []
        unwatched = {*trusted, *self._snapshots, *self.sinks}
        for index, given in enumerate(call.given):
            if index not in unwatched:
                # An object that is no array may still have lent its memory to one.
                source = given if isinstance(given, np.ndarray | DeviceArray | Mapping) else call.inputs[index]
                self._watched.append((call.binding.leaves[index], source, _fingerprint(source)))

    def independent_programs(self) -> tuple[Program, Program] | None:
        """Those of the two sweeps, unless the first saves values for the second."""
        return None if self._primal.saved_bytes else (self._primal, self._backward)

    def primal(self) -> list[Array]:
        """Runs the forward sweep, and gives its outputs."""
        if not self._primal.saved_bytes:
            return self._call.primal(self._primal)
        outputs, self._saved = self._call.primal_and_saved(self._primal)
        return outputs

    def __call__(self, cotangent: Any = None) -> tuple[Any, ...]:
        call = self._call
        if cotangent is None and call.binding.outputs:
            raise TypeError(
                f"the pullback of {call.signature.name}() expects a cotangent shaped like its results, got None"
            )
        return call.present_gradients(self.gradients(call.binding.flatten_results(cotangent, "the cotangent")))

    def check_unchanged(self) -> None:
        for leaf, source, fingerprint in self._watched:
            if _fingerprint(source) != fingerprint:
                raise RuntimeError(
                    f"{leaf.label} changed between vjp and its pullback, which reads it again; "
                    "update it afterwards, or give vjp a copy"
                )

    def gradients(self, cotangents: Sequence[Any]) -> list[Array]:
        call = self._call
        self.check_unchanged()
        if sinks := call.passed(self.sinks):
            check_writes(sinks, call.passed(self._backward.used))
        inputs = call.inputs_with_copies(call.binding.returned)
        for index, snapshot in self._snapshots.items():
            inputs[index] = snapshot.copy()
        gradients = call.backward(self._wanted, cotangents, inputs, (self._request, self._saved))
        copy_back(sinks)  # Not marked as changed, or PyTorch would refuse the next call that adds to the same sink.
        return gradients


_WHOLE_FINGERPRINT_BYTES = 64 * 1024
_FINGERPRINT_SAMPLES = 256


def _fingerprint(value: Any) -> object:
    """All of a small array, and an even sample of a large one. Other values were copied, and cannot matter."""
    if isinstance(value, np.ndarray):
        if value.dtype.names is not None:
            return [_fingerprint(value[name]) for name in value.dtype.names]
        if value.nbytes <= _WHOLE_FINGERPRINT_BYTES:
            return value.tobytes()
        step = max(value.size // _FINGERPRINT_SAMPLES, 1)
        while math.gcd(step, value.size) != 1:  # so that the sample reaches every column
            step += 1
        return value.flat[::step].tobytes(), value.flat[-1:].tobytes()
    if isinstance(value, DeviceArray):
        return getattr(value.owner, "_version", None)  # PyTorch counts changes; reading the array would stall the GPU
    if isinstance(value, Mapping):
        return [_fingerprint(part) for part in value.values()]
    return None
