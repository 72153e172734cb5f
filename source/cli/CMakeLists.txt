add_executable(ombrec main.cpp command_line.cpp files.cpp)
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize=") # a sanitizer has to see every block
  target_sources(ombrec PRIVATE allocator.cpp)
endif()
target_link_libraries(ombrec PRIVATE ombre)
target_compile_definitions(ombrec PRIVATE OMBRE_VERSION="${PROJECT_VERSION}")

if(SKBUILD)
  install(TARGETS ombrec DESTINATION "${SKBUILD_SCRIPTS_DIR}")
else()
  install(TARGETS ombrec)
endif()
