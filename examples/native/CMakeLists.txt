# A project of its own, which uses an installed ombre. 'make demo-cpp' installs one, then builds and runs this.
cmake_minimum_required(VERSION 3.22)
project(fit_relief LANGUAGES CXX)

find_package(ombre 0.1 REQUIRED)

add_executable(fit_relief fit_relief.cpp)
target_link_libraries(fit_relief PRIVATE ombre::ombre)
target_compile_options(fit_relief PRIVATE -O2)
target_compile_definitions(fit_relief PRIVATE "SHADER_FOLDER=\"${PROJECT_SOURCE_DIR}\"")
