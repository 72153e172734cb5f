# What find_package(ombre) gives. It is shared, and exports only include/ombre/ombre.h, so a host needs none of ombre's
# own dependencies to build.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(ombre_library SHARED ${sources})
add_library(ombre::ombre ALIAS ombre_library)
set_target_properties(ombre_library PROPERTIES
  OUTPUT_NAME ombre
  EXPORT_NAME ombre
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_include_directories(ombre_library PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
target_compile_features(ombre_library INTERFACE cxx_std_17)
target_link_libraries(ombre_library PRIVATE ombre)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(ombre-config-version.cmake COMPATIBILITY SameMinorVersion)
set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/ombre")
install(TARGETS ombre_library EXPORT ombre INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY "${PROJECT_SOURCE_DIR}/include/" TYPE INCLUDE)
install(EXPORT ombre NAMESPACE ombre:: FILE ombre-config.cmake DESTINATION "${package_folder}")
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/ombre-config-version.cmake" DESTINATION "${package_folder}")
