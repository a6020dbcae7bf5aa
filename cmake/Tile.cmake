# How the project's libraries, tools and generated files are declared.

add_compile_options(-Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers
                    -ffunction-sections -fdata-sections -fvisibility-inlines-hidden)
if(TILE_ASSERTIONS)
  add_compile_options(-UNDEBUG)
endif()
include_directories(${PROJECT_SOURCE_DIR}/include)
include_directories(SYSTEM ${PROJECT_BINARY_DIR}/include)

add_custom_target(tile-headers)

# tile_tablegen(<file.td> <output> <flags>...): generates <output> in the current binary directory.
function(tile_tablegen source output)
  list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
  set(path ${CMAKE_CURRENT_BINARY_DIR}/${output})
  add_custom_command(
    OUTPUT ${path}
    COMMAND ${TILE_TABLEGEN} ${ARGN} ${includes} -I${PROJECT_SOURCE_DIR}/include
            ${CMAKE_CURRENT_SOURCE_DIR}/${source} --write-if-changed -o ${path} -d ${path}.d
    DEPENDS ${source}
    DEPFILE ${path}.d)
  string(MAKE_C_IDENTIFIER ${output} name)
  add_custom_target(tile-generate-${name} DEPENDS ${path})
  add_dependencies(tile-headers tile-generate-${name})
endfunction()

# tile_ops(<stem>): the op classes of <stem>.td.
function(tile_ops stem)
  tile_tablegen(${stem}.td ${stem}.h.inc -gen-op-decls)
  tile_tablegen(${stem}.td ${stem}.cpp.inc -gen-op-defs)
endfunction()

include(${CMAKE_CURRENT_LIST_DIR}/Precompiled.cmake)

# tile_library(<name> <sources>... [LINK <libraries>...]): a library that uses MLIR.
function(tile_library name)
  cmake_parse_arguments(ARG "" "" "LINK" ${ARGN})
  add_library(${name} STATIC ${ARG_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PUBLIC ${ARG_LINK} Tile::MLIR)
  tile_use_precompiled(${name})
  add_dependencies(${name} tile-headers)
endfunction()

# tile_tool(<name> <sources>... [LINK <libraries>...]): a program that uses MLIR.
function(tile_tool name)
  cmake_parse_arguments(ARG "" "" "LINK" ${ARGN})
  tile_library(${name}-main ${ARG_UNPARSED_ARGUMENTS} LINK ${ARG_LINK})
  add_executable(${name} $<TARGET_OBJECTS:${name}-main>)
  target_link_libraries(${name} PRIVATE ${ARG_LINK} Tile::MLIR)
endfunction()
