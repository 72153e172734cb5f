file(GLOB sources CONFIGURE_DEPENDS *.cpp)
Python_add_library(_native MODULE WITH_SOABI ${sources})
set_source_files_properties(native.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON) # slow enough alone
target_link_libraries(_native PRIVATE ombre pybind11::headers)
target_include_directories(_native SYSTEM PRIVATE "${DLPACK_HEADERS_DIR}")
target_compile_definitions(_native PRIVATE OMBRE_VERSION="${PROJECT_VERSION}")

if(SKBUILD)
  install(TARGETS _native DESTINATION ombre)
  return()
endif()

# The build folder holds an importable package, python/ombre, whose links see edits to the Python files at once.
set(package_root "${CMAKE_BINARY_DIR}/python")
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${package_root}/ombre")
file(GLOB_RECURSE package_files CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}"
     ombre/*.py ombre/*.pyi ombre/py.typed)
file(GLOB_RECURSE old_links "${package_root}/*.py" "${package_root}/*.pyi")
foreach(link IN LISTS old_links)
  if(NOT EXISTS "${link}")
    file(REMOVE "${link}")
  endif()
endforeach()
foreach(name IN LISTS package_files)
  cmake_path(GET name PARENT_PATH folder)
  file(MAKE_DIRECTORY "${package_root}/${folder}")
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/${name}" "${package_root}/${name}" SYMBOLIC)
endforeach()

# As pip does. Where Python may not write bytecode, it would compile the package again on every import.
add_custom_command(
  OUTPUT bytecode.stamp
  COMMAND Python::Interpreter -m compileall -q "${package_root}"
  COMMAND "${CMAKE_COMMAND}" -E touch bytecode.stamp
  DEPENDS ${package_files}
  COMMENT "Compiling the Python package"
  VERBATIM)
add_custom_target(bytecode DEPENDS bytecode.stamp)
add_dependencies(_native bytecode)
