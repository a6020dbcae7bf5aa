# The two public libraries. Each holds what it needs of the internal ones, and hides it.

add_library(tile-runtime SHARED Runtime.cpp)
target_compile_options(tile-runtime PRIVATE -O2 -fno-exceptions)
target_link_libraries(tile-runtime PRIVATE TileRuntime)

add_library(tile-compiler SHARED Compiler.cpp)
target_link_libraries(tile-compiler PUBLIC tile-runtime PRIVATE TileCompiler TileSimulator)
tile_use_precompiled(tile-compiler)
add_dependencies(tile-compiler tile-headers)

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/Exports.ld)
foreach(library tile-runtime tile-compiler)
  target_link_options(${library} PRIVATE LINKER:--version-script=${exports},--gc-sections,-z,defs)
  set_target_properties(${library} PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION 1 LINK_DEPENDS ${exports})
endforeach()
