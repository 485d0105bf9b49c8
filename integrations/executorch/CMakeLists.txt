# add_subdirectory of this folder gives tosajit::executorch. An app that links it can run programs with TOSA partitions.
# The ExecuTorch wheel's targets need this version.
cmake_minimum_required(VERSION 3.28)
project(tosajit_executorch LANGUAGES CXX)

set(TOSAJIT_EXECUTORCH_RUNTIME executorch::runtime CACHE STRING "The targets with ExecuTorch's runtime and thread pool")
set(TOSAJIT_EXECUTORCH_LIBRARY tosajit::tosajit CACHE STRING "tosajit::tosajit, or tosajit::static")

if(TOSAJIT_EXECUTORCH_RUNTIME STREQUAL "executorch::runtime" AND NOT TARGET executorch::runtime)
  find_package(executorch 1.5 REQUIRED GLOBAL)
endif()
if(NOT TARGET ${TOSAJIT_EXECUTORCH_LIBRARY})
  find_package(tosajit REQUIRED GLOBAL)
endif()

add_library(tosajit_executorch_code STATIC src/backend.cpp src/errors.cpp src/partition.cpp src/tensors.cpp)
target_compile_features(tosajit_executorch_code PRIVATE cxx_std_17)
target_link_libraries(tosajit_executorch_code PUBLIC ${TOSAJIT_EXECUTORCH_RUNTIME} PRIVATE ${TOSAJIT_EXECUTORCH_LIBRARY})
set_target_properties(tosajit_executorch_code PROPERTIES POSITION_INDEPENDENT_CODE ON)

# The backends register themselves and nothing refers to them, so a plain link would drop them.
add_library(tosajit_executorch INTERFACE)
target_link_libraries(tosajit_executorch INTERFACE "$<LINK_LIBRARY:WHOLE_ARCHIVE,tosajit_executorch_code>")
add_library(tosajit::executorch ALIAS tosajit_executorch)
