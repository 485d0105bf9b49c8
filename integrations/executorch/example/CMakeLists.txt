# An app that runs a .pte file on tosajit. docs/executorch.md has the commands.
cmake_minimum_required(VERSION 3.28)
project(classify CXX)

find_package(executorch 1.5 REQUIRED)
add_subdirectory(.. tosajit-executorch)

add_executable(classify main.cpp)
# ExecuTorch's own kernels run whatever is not delegated.
target_link_libraries(classify PRIVATE tosajit::executorch executorch::kernels_optimized executorch::kernels_quantized)
