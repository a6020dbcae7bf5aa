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

# Upstream's headers are most of every file's compile time, so they are compiled once.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/Precompiled.cpp CONTENT "")
add_library(TilePrecompiled OBJECT ${PROJECT_BINARY_DIR}/Precompiled.cpp)
target_link_libraries(TilePrecompiled PRIVATE Tile::MLIR)
target_compile_options(TilePrecompiled PRIVATE -fno-exceptions)
target_precompile_headers(TilePrecompiled PRIVATE
  <llvm/ADT/SetVector.h>
  <llvm/ADT/TypeSwitch.h>
  <llvm/Support/FormatVariadic.h>
  <mlir/Dialect/Arith/IR/Arith.h>
  <mlir/Dialect/Func/IR/FuncOps.h>
  <mlir/Dialect/LLVMIR/LLVMDialect.h>
  <mlir/Dialect/Math/IR/Math.h>
  <mlir/Dialect/SCF/IR/SCF.h>
  <mlir/IR/Builders.h>
  <mlir/IR/BuiltinOps.h>
  <mlir/IR/DialectImplementation.h>
  <mlir/IR/IRMapping.h>
  <mlir/IR/Matchers.h>
  <mlir/IR/PatternMatch.h>
  <mlir/IR/TypeUtilities.h>
  <mlir/Pass/Pass.h>
  <mlir/Pass/PassManager.h>
  <mlir/Transforms/DialectConversion.h>)
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  target_compile_options(TilePrecompiled PRIVATE "SHELL:-Xclang -fno-pch-timestamp")
endif()

# tile_library(<name> <sources>... [LINK <libraries>...]): a library that uses MLIR.
function(tile_library name)
  cmake_parse_arguments(ARG "" "" "LINK" ${ARGN})
  add_library(${name} STATIC ${ARG_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PUBLIC ${ARG_LINK} Tile::MLIR)
  target_compile_options(${name} PRIVATE -fno-exceptions)
  target_precompile_headers(${name} REUSE_FROM TilePrecompiled)
  add_dependencies(${name} tile-headers)
endfunction()

# tile_tool(<name> <sources>... [LINK <libraries>...]): a program that uses MLIR.
function(tile_tool name)
  cmake_parse_arguments(ARG "" "" "LINK" ${ARGN})
  tile_library(${name}-main ${ARG_UNPARSED_ARGUMENTS} LINK ${ARG_LINK})
  add_executable(${name} $<TARGET_OBJECTS:${name}-main>)
  target_link_libraries(${name} PRIVATE ${ARG_LINK} Tile::MLIR)
endfunction()
