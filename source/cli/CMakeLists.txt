add_executable(ombrec main.cpp allocator.cpp command_line.cpp files.cpp)
target_link_libraries(ombrec PRIVATE ombre)
target_compile_definitions(ombrec PRIVATE OMBRE_VERSION="${PROJECT_VERSION}")

if(SKBUILD)
  install(TARGETS ombrec DESTINATION "${SKBUILD_SCRIPTS_DIR}")
else()
  install(TARGETS ombrec)
endif()
