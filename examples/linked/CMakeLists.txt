# A program with its model compiled in. docs/deploying.md has the commands.
cmake_minimum_required(VERSION 3.18)
project(linked C)

find_package(tosajit 0.1 REQUIRED)
find_program(TOSAJIT_COMMAND tosajit REQUIRED NO_CMAKE_FIND_ROOT_PATH)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(cpus cortex-a53,neoverse-n1,neoverse-v2,armv9-sme)
else()
  set(cpus x86-64-v2,x86-64-v3,znver4)
endif()
set(model "${CMAKE_CURRENT_SOURCE_DIR}/../digits/model.tflite")
add_custom_command(OUTPUT model.o DEPENDS "${model}"
  COMMAND "${TOSAJIT_COMMAND}" compile "${model}" --function digits --cpu ${cpus} -o model.o VERBATIM)

add_executable(linked main.c model.o)
target_link_libraries(linked PRIVATE tosajit::tosajit)
