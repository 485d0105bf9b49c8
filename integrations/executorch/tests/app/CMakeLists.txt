cmake_minimum_required(VERSION 3.28)
project(app CXX)

find_package(executorch 1.5 REQUIRED)
add_subdirectory(../.. tosajit-executorch)
target_compile_options(tosajit_executorch_code PRIVATE -Wall -Wextra -Werror)

add_executable(app main.cpp)
target_link_libraries(app PRIVATE tosajit::executorch)
