cmake_minimum_required(VERSION 3.25)
project(Tilewright VERSION 0.1.0 LANGUAGES C CXX)

option(TILE_ASSERTIONS "Keep assertions on, whatever the build type" ON)
option(TILE_BUILD_TESTS "Build the lit and unit tests" ON)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(third_party/LLVM.cmake)
include(cmake/Tile.cmake)

add_subdirectory(include/tile)
add_subdirectory(lib)
add_subdirectory(tools)
if(TILE_BUILD_TESTS)
  add_subdirectory(test)
endif()
