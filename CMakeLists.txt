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
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}") # no slower, and built sooner

# Names the package that is missing, which CMake's own message would not.
function(require found package)
  if(NOT found)
    message(FATAL_ERROR "ombre needs the package that Debian calls ${package}. 'make' installs all that it needs.")
  endif()
endfunction()

function(find_header variable header package)
  find_path(${variable} ${header} ${ARGN})
  require("${${variable}}" ${package})
endfunction()

# Under CMAKE_UNITY_BUILD, compiles a few files of one folder at a time, since most of a file's time goes into headers.
# The private names of a folder's files must therefore differ.
function(group_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS ARGN)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY "${PROJECT_SOURCE_DIR}")
    string(MAKE_C_IDENTIFIER "${folder}" folder)
    math(EXPR group "(0${count_in_${folder}}) / 8")
    math(EXPR count_in_${folder} "0${count_in_${folder}} + 1")
    set_source_files_properties("${source}" PROPERTIES UNITY_GROUP ${folder}_${group})
  endforeach()
endfunction()

find_package(fmt QUIET)
require("${fmt_FOUND}" libfmt-dev)
find_package(Threads REQUIRED)
file(GLOB llvm_hints /usr/lib/llvm-*/include)
find_header(LLVM_ADT_DIR llvm/ADT/simple_ilist.h llvm-dev HINTS ${llvm_hints})
find_header(SPIRV_HEADERS_DIR spirv/unified1/spirv.hpp11 spirv-headers)
find_header(VULKAN_HEADERS_DIR vulkan/vulkan_core.h libvulkan-dev)
find_header(JSON_HEADERS_DIR nlohmann/json.hpp nlohmann-json3-dev)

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
target_include_directories(ombre SYSTEM PUBLIC "${LLVM_ADT_DIR}" "${SPIRV_HEADERS_DIR}" "${VULKAN_HEADERS_DIR}"
                                               "${JSON_HEADERS_DIR}")
target_compile_definitions(ombre PUBLIC LLVM_DISABLE_ABI_BREAKING_CHECKS_ENFORCING=1)
target_compile_options(ombre PUBLIC -Wall -Wextra -Wno-missing-field-initializers)
target_link_libraries(ombre PUBLIC fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
group_by_folder(ombre ${library_sources})

add_subdirectory(source/cli)
if(OMBRE_BUILD_PYTHON)
  add_subdirectory(source/python)
endif()

if(OMBRE_BUILD_TESTS)
  file(GLOB_RECURSE unit_test_sources CONFIGURE_DEPENDS tests/unit/*.cpp)
  add_executable(unit_tests ${unit_test_sources})
  target_link_libraries(unit_tests PRIVATE ombre)
  set_target_properties(unit_tests PROPERTIES UNITY_BUILD OFF)
  target_compile_options(unit_tests PRIVATE -O0) # their time goes into compiling them, and into the library
endif()
