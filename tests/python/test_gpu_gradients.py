"""The cases and the whole-kernel gradients, on each way to run GPU code."""

import pytest
import test_api_textures
import test_cases
import test_kernel_gradients
from gpu_tools import gpu  # noqa: F401

# ruff: noqa: F811

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("path", test_cases.RESULTS)
def test_case(path, gpu):
    test_cases.test_value_and_both_derivatives(path, gpu)


def test_textures(gpu):
    test_api_textures.check_agrees_with_the_interpreter(gpu)


# The others' results depend on the size of a wave, which on Vulkan is not the interpreter's.
FOR_ANY_WAVE = [name for name, body in test_kernel_gradients.KERNELS.items() if "Wave" not in body]


@pytest.mark.parametrize("gpu", ["vulkan"], indirect=True)
@pytest.mark.parametrize("name", FOR_ANY_WAVE)
def test_kernel_on_vulkan(name, gpu):
    test_kernel_gradients.test_gradients_match_central_differences(name, gpu)


@pytest.mark.parametrize("gpu", ["cuda"], indirect=True)
@pytest.mark.parametrize("name", test_kernel_gradients.KERNELS)
def test_kernel_on_cuda(name, gpu):
    test_kernel_gradients.test_gradients_match_central_differences(name, gpu)
