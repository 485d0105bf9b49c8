# The library in the Python package. It links no tosajit: the `tosajit` module has the C interface, and is loaded first.
cmake_minimum_required(VERSION 3.28)
project(tosajit_executorch_python LANGUAGES CXX)

add_library(tosajit_header INTERFACE)
target_include_directories(tosajit_header INTERFACE ../../../capi/include)
set(TOSAJIT_EXECUTORCH_LIBRARY tosajit_header CACHE STRING "")
add_subdirectory(.. backend)
# ExecuTorch is loaded by then too, so the library keeps no path to the temporary copy that it is built against.
set_property(TARGET executorch::runtime executorch::threadpool PROPERTY INTERFACE_LINK_OPTIONS "")

add_library(backend MODULE trust.cpp)
target_link_libraries(backend PRIVATE tosajit::executorch)
install(TARGETS backend DESTINATION tosajit_executorch)
