# Upstream's headers are most of every file's compile time, so they are compiled once.
#
# A precompiled header records the absolute path of every file in it, and `target_precompile_headers`
# puts a file of the build tree there. This one holds upstream's files alone, so ccache can share it,
# and all that is compiled with it, between checkouts, and it outlives the one that made it.

set(headers
  llvm/ADT/SetVector.h
  llvm/ADT/TypeSwitch.h
  llvm/Support/FormatVariadic.h
  mlir/Dialect/Arith/IR/Arith.h
  mlir/Dialect/Func/IR/FuncOps.h
  mlir/Dialect/LLVMIR/LLVMDialect.h
  mlir/Dialect/Math/IR/Math.h
  mlir/Dialect/SCF/IR/SCF.h
  mlir/IR/Builders.h
  mlir/IR/BuiltinOps.h
  mlir/IR/DialectImplementation.h
  mlir/IR/IRMapping.h
  mlir/IR/Matchers.h
  mlir/IR/PatternMatch.h
  mlir/IR/TypeUtilities.h
  mlir/Pass/Pass.h
  mlir/Pass/PassManager.h
  mlir/Transforms/DialectConversion.h)
list(TRANSFORM headers PREPEND "SHELL:-include ")

# The compiler needs a main file. The headers above include this one, so it adds nothing.
set(main ${LLVM_INCLUDE_DIR}/llvm/Config/llvm-config.h)
set_source_files_properties(${main} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS -xc++-header)
add_library(TilePrecompiled OBJECT ${main})
target_link_libraries(TilePrecompiled PRIVATE Tile::MLIR)
target_compile_options(TilePrecompiled PRIVATE -fno-exceptions -fpch-instantiate-templates
                       "SHELL:-Xclang -fno-pch-timestamp" ${headers})

set(TILE_PRECOMPILED ${PROJECT_BINARY_DIR}/Upstream.pch)
add_custom_command(OUTPUT ${TILE_PRECOMPILED}
                   COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_OBJECTS:TilePrecompiled> ${TILE_PRECOMPILED}
                   DEPENDS TilePrecompiled $<TARGET_OBJECTS:TilePrecompiled>)
add_custom_target(tile-precompiled DEPENDS ${TILE_PRECOMPILED})

# tile_use_precompiled(<target>): compiles <target> with those headers, and so without exceptions.
function(tile_use_precompiled target)
  target_compile_options(${target} PRIVATE -fno-exceptions -include-pch ${TILE_PRECOMPILED})
  add_dependencies(${target} tile-precompiled)
endfunction()
