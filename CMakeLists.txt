cmake_minimum_required(VERSION 3.22)
project(ombre VERSION 0.1.0 LANGUAGES CXX)

option(OMBRE_BUILD_TESTS "Build the unit tests" OFF)
option(OMBRE_BUILD_PYTHON "Build the Python module" ON)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}")

find_package(fmt REQUIRED)
find_package(Threads REQUIRED)
file(GLOB llvm_hints /usr/lib/llvm-*/include)
find_path(LLVM_ADT_DIR llvm/ADT/simple_ilist.h HINTS ${llvm_hints} REQUIRED)
find_path(SPIRV_HEADERS_DIR spirv/unified1/spirv.hpp11 REQUIRED)

# Every file of prelude/ becomes a string in the library; see source/base/embedded.h.
file(GLOB_RECURSE prelude_files CONFIGURE_DEPENDS prelude/*)
add_custom_command(
  OUTPUT embedded.cpp
  COMMAND "${CMAKE_COMMAND}" "-DROOT=${PROJECT_SOURCE_DIR}/prelude" -DOUTPUT=embedded.cpp
          -P "${PROJECT_SOURCE_DIR}/prelude/embed.cmake"
  DEPENDS ${prelude_files}
  VERBATIM)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS source/*.cpp)
list(FILTER library_sources EXCLUDE REGEX "/source/(cli|python)/[^/]*$")
add_library(ombre STATIC ${library_sources} embedded.cpp)
target_include_directories(ombre PUBLIC source)
target_include_directories(ombre SYSTEM PUBLIC "${LLVM_ADT_DIR}" "${SPIRV_HEADERS_DIR}")
target_compile_definitions(ombre PUBLIC LLVM_DISABLE_ABI_BREAKING_CHECKS_ENFORCING=1)
target_compile_options(ombre PUBLIC -Wall -Wextra -Wno-missing-field-initializers)
target_link_libraries(ombre PUBLIC fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})

add_subdirectory(source/cli)
if(OMBRE_BUILD_PYTHON)
  add_subdirectory(source/python)
endif()

if(OMBRE_BUILD_TESTS)
  file(GLOB_RECURSE unit_test_sources CONFIGURE_DEPENDS tests/unit/*.cpp)
  add_executable(unit_tests ${unit_test_sources})
  target_link_libraries(unit_tests PRIVATE ombre)
endif()
