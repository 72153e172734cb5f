# Finds all that the build needs. CMake's own messages would not name the package to install, and would stop at the
# first that is missing.

set(missing_packages "")

macro(require found package)
  if(NOT ${found})
    list(APPEND missing_packages ${package})
  endif()
endmacro()

macro(require_header variable header package)
  find_path(${variable} ${header} ${ARGN})
  require(${variable} ${package})
endmacro()

function(stop_if_missing)
  if(missing_packages)
    list(JOIN missing_packages " " names)
    message(FATAL_ERROR "ombre cannot be built without some system packages. On Debian or Ubuntu, install them with\n"
                        "  sudo apt-get install ${names}\n"
                        "Other systems have them under similar names.")
  endif()
endfunction()

if(NOT CMAKE_CXX_COMPILER AND "$ENV{CXX}" STREQUAL "")
  find_program(any_compiler NAMES c++ g++ clang++ NO_CACHE)
  require(any_compiler g++)
  stop_if_missing()
endif()
enable_language(CXX)

find_package(Threads REQUIRED)
find_package(fmt QUIET)
require(fmt_FOUND libfmt-dev)
file(GLOB llvm_hints /usr/lib/llvm-*/include)
require_header(LLVM_ADT_DIR llvm/ADT/simple_ilist.h llvm-dev HINTS ${llvm_hints})
require_header(SPIRV_HEADERS_DIR spirv/unified1/spirv.hpp11 spirv-headers)
require_header(VULKAN_HEADERS_DIR vulkan/vulkan_core.h libvulkan-dev)
require_header(JSON_HEADERS_DIR nlohmann/json.hpp nlohmann-json3-dev)
if(OMBRE_BUILD_TESTS)
  require_header(DOCTEST_HEADERS_DIR doctest/doctest.h doctest-dev)
endif()
if(OMBRE_BUILD_PYTHON)
  require_header(DLPACK_HEADERS_DIR dlpack/dlpack.h libdlpack-dev)
  find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module)
  require(Python_FOUND python3-dev)
endif()
stop_if_missing()

if(OMBRE_BUILD_PYTHON)
  find_package(pybind11 2.12 CONFIG QUIET)
  if(NOT pybind11_FOUND)
    message(FATAL_ERROR "ombre's Python module needs pybind11 2.12 or later. Run\n"
                        "  pip install pybind11\n"
                        "and set pybind11_DIR to what 'python -m pybind11 --cmakedir' prints, or leave the module out "
                        "with -DOMBRE_BUILD_PYTHON=OFF.")
  endif()
endif()
