cmake_minimum_required(VERSION 3.22)
project(ombre VERSION 0.1.0 LANGUAGES NONE)

option(OMBRE_BUILD_TESTS "Build the unit tests" OFF)
option(OMBRE_FUZZ "Link the fuzzers; see scripts/build-sanitized" OFF)
option(OMBRE_SANITIZE_THREADS "Build the runtime and the Python module for the thread sanitizer" OFF)
option(OMBRE_BUILD_PYTHON "Build the Python module" ON)

if(PROJECT_IS_TOP_LEVEL AND NOT DEFINED CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build")
endif()
include(cmake/dependencies.cmake)
include(GNUInstallDirs)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}")
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}") # no slower, and built sooner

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

# Every file of prelude/ becomes a string in the library; see source/base/embedded.h.
file(GLOB_RECURSE prelude_files CONFIGURE_DEPENDS prelude/*)
add_custom_command(
  OUTPUT embedded.cpp
  COMMAND "${CMAKE_COMMAND}" "-DROOT=${PROJECT_SOURCE_DIR}/prelude" -DOUTPUT=embedded.cpp
          -P "${PROJECT_SOURCE_DIR}/prelude/embed.cmake"
  DEPENDS ${prelude_files}
  VERBATIM)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS source/*.cpp)
list(FILTER library_sources EXCLUDE REGEX "/source/(cli|library|python)/[^/]*$")
add_library(ombre STATIC ${library_sources} embedded.cpp)
target_include_directories(ombre PUBLIC source)
target_include_directories(ombre SYSTEM PUBLIC "${LLVM_ADT_DIR}" "${SPIRV_HEADERS_DIR}" "${VULKAN_HEADERS_DIR}"
                                               "${JSON_HEADERS_DIR}")
target_compile_definitions(ombre PUBLIC LLVM_DISABLE_ABI_BREAKING_CHECKS_ENFORCING=1)
target_compile_options(ombre PUBLIC -Wall -Wextra -Wno-missing-field-initializers)
# A wheel may go to a machine that has no libfmt. Other builds link it, which compiles sooner.
target_link_libraries(ombre PUBLIC $<IF:$<BOOL:${SKBUILD}>,fmt::fmt-header-only,fmt::fmt> Threads::Threads ${CMAKE_DL_LIBS})
group_by_folder(ombre ${library_sources})

add_subdirectory(source/cli)
if(NOT SKBUILD)
  add_subdirectory(source/library)
endif()
if(OMBRE_BUILD_PYTHON)
  add_subdirectory(source/python)
endif()

if(OMBRE_SANITIZE_THREADS)
  list(FILTER library_sources INCLUDE REGEX "/source/runtime/")
  set_source_files_properties(${library_sources} PROPERTIES COMPILE_OPTIONS -fsanitize=thread)
  target_compile_options(_native PRIVATE -fsanitize=thread)
  target_link_options(ombre INTERFACE -fsanitize=thread)
endif()

if(OMBRE_BUILD_TESTS)
  file(GLOB_RECURSE unit_test_sources CONFIGURE_DEPENDS tests/unit/*.cpp)
  add_executable(unit_tests ${unit_test_sources})
  target_link_libraries(unit_tests PRIVATE ombre ombre::ombre)
  target_include_directories(unit_tests SYSTEM PRIVATE "${DOCTEST_HEADERS_DIR}")
  set_target_properties(unit_tests PROPERTIES UNITY_BUILD OFF)
  target_compile_options(unit_tests PRIVATE -O0) # their time goes into compiling them, and into the library
  add_executable(library_slope tests/library_slope.cpp)
  target_link_libraries(library_slope PRIVATE ombre::ombre)
endif()

if(OMBRE_BUILD_TESTS OR OMBRE_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
