"""Runs a workload's peer.slang on CUDA, as slangc and nvcc compile it, through the driver alone."""

import ctypes
import os
import struct
import subprocess
import tempfile
from ctypes import byref, c_int, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from slang_peer import compile_peer, gradient_names, group_count, peer_arguments

COMPUTE_CAPABILITY = (75, 76)  # the driver's attributes for its major and minor number


class Driver:
    """The first device's primary context, which PyTorch and ombre use too."""

    def __init__(self) -> None:
        self._library = ctypes.CDLL(os.environ.get("OMBRE_CUDA_DRIVER", "libcuda.so.1"))
        self.call("cuInit", 0)
        self._device = self.get(c_int, "cuDeviceGet", 0)
        self.call("cuCtxPushCurrent_v2", self.get(c_void_p, "cuDevicePrimaryCtxRetain", self._device))

    def call(self, name: str, *arguments: Any) -> None:
        if status := self._library[name](*arguments):
            raise RuntimeError(f"{name} failed with status {status}")

    def get(self, kind: Any, name: str, *arguments: Any) -> Any:
        """Calls a function that gives its result through its first parameter."""
        self.call(name, byref(result := kind()), *arguments)
        return result

    def architecture(self) -> str:
        digits = (self.get(c_int, "cuDeviceGetAttribute", each, self._device).value for each in COMPUTE_CAPABILITY)
        return "sm_" + "".join(map(str, digits))

    def write(self, address: c_void_p, data: bytes) -> None:
        self.call("cuMemcpyHtoDAsync_v2", address, data, c_size_t(len(data)), None)
        self.call("cuCtxSynchronize")

    def upload(self, array: np.ndarray) -> c_void_p:
        self.write(address := self.get(c_void_p, "cuMemAllocAsync", c_size_t(array.nbytes), None), array.tobytes())
        return address

    def download(self, address: c_void_p, like: np.ndarray) -> np.ndarray:
        array = np.empty_like(like)
        self.call("cuMemcpyDtoHAsync_v2", c_void_p(array.ctypes.data), address, c_size_t(array.nbytes), None)
        self.call("cuCtxSynchronize")
        return array


def build_cubin(nvcc: str, source: bytes, architecture: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "peer.cu").write_bytes(source)
        command = [nvcc, f"-arch={architecture}", "-std=c++17", "-w", "-cubin", "peer.cu", "-o", "peer.cubin"]
        subprocess.run(command, cwd=folder, check=True)
        return Path(folder, "peer.cubin").read_bytes()


class CudaPeer:
    """Holds device memory for as long as the process lasts."""

    def __init__(self, slangc: str, nvcc: str, workload: str, scale: float) -> None:
        self._driver = Driver()
        compiled = {entry: compile_peer(slangc, workload, "cuda", entry) for entry in ("forward", "backward")}
        self._reflection = compiled["backward"][1]
        self._arrays = peer_arguments(workload, scale, self._reflection)
        self._memory = {name: self._driver.upload(array) for name, array in self._arrays.items()}
        self._kernels = [self._load(nvcc, entry, source) for entry, (source, _) in compiled.items()]
        parameters = self._reflection["parameters"]
        self._sums = [each["name"] for each in parameters if each["type"].get("baseShape") == "byteAddressBuffer"]

    def step(self) -> None:
        """Zeroes the gradients that threads add to, and runs both kernels."""
        for name in self._sums:
            self._driver.call("cuMemsetD8Async", self._memory[name], 0, c_size_t(self._arrays[name].nbytes), None)
        groups, block = (
            group_count(self._arrays, self._reflection),
            self._reflection["entryPoints"][0]["threadGroupSize"],
        )
        for kernel in self._kernels:
            self._driver.call("cuLaunchKernel", kernel, groups, 1, 1, *block, 0, None, None, None)
        self._driver.call("cuCtxSynchronize")

    def results(self) -> list[np.ndarray]:
        """Of the last step: the value, then the gradients."""
        names = ["result", *gradient_names(self._arrays)]
        return [self._driver.download(self._memory[name], self._arrays[name]) for name in names]

    def _load(self, nvcc: str, entry: str, source: bytes) -> Any:
        driver = self._driver
        module = driver.get(c_void_p, "cuModuleLoadData", build_cubin(nvcc, source, driver.architecture()))
        place = driver.get(c_void_p, "cuModuleGetGlobal_v2", byref(c_size_t()), module, b"SLANG_globalParams")
        driver.write(place, self._globals())
        return driver.get(c_void_p, "cuModuleGetFunction", module, entry.encode())

    def _globals(self) -> bytes:
        """A buffer is an address and a length. No peer asks for a length, so the bytes will do."""
        block = b""
        for parameter in self._reflection["parameters"]:
            array, address = self._arrays[parameter["name"]], self._memory[parameter["name"]].value
            is_buffer = parameter["type"]["kind"] == "resource"
            block = block.ljust(parameter["binding"]["offset"], b"\0")
            block += struct.pack("QQ", address, array.nbytes) if is_buffer else array.tobytes()
        return block
