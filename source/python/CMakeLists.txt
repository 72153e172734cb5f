find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_header(DLPACK_HEADERS_DIR dlpack/dlpack.h libdlpack-dev)

Python_add_library(_native MODULE WITH_SOABI native.cpp block_pool.cpp describe.cpp session.cpp)
set_source_files_properties(native.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON) # slow enough alone
target_link_libraries(_native PRIVATE ombre pybind11::headers)
target_include_directories(_native SYSTEM PRIVATE "${DLPACK_HEADERS_DIR}")
target_compile_definitions(_native PRIVATE OMBRE_VERSION="${PROJECT_VERSION}")

if(SKBUILD)
  install(TARGETS _native DESTINATION ombre)
  return()
endif()

# The build folder holds an importable package, python/ombre, whose links see edits to the Python files at once.
set(package "${CMAKE_BINARY_DIR}/python/ombre")
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${package}")
file(MAKE_DIRECTORY "${package}")
file(GLOB package_files CONFIGURE_DEPENDS ombre/*.py ombre/*.pyi ombre/py.typed)
foreach(source IN LISTS package_files)
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK "${source}" "${package}/${name}" SYMBOLIC)
endforeach()
