// The three steps from a vendor-level module to host code that calls the models.

#ifndef TILE_SIMULATOR_HOST_HOST_H
#define TILE_SIMULATOR_HOST_HOST_H

#include "Machine/Program.h"
#include "tile/Runtime/Device.h"

namespace llvm {
class Function;
class LLVMContext;
class Module;
} // namespace llvm

namespace mlir::tile {
struct Chip;
} // namespace mlir::tile

namespace mlir::tile::sim {

/// The name of the function that `lowerToHost` makes.
inline constexpr const char *kEntryName = "kernel";

struct ImportedKernel {
  std::unique_ptr<llvm::Module> module;
  llvm::Function *function;
  const Chip *chip;
};

/// Parses MLIR text or bytecode, and translates the kernel to LLVM IR. A `ptx` op becomes a call to
/// a function of its name. Each instruction's line is an index into the program's locations.
runtime::Result<ImportedKernel> importKernel(const runtime::Code &code, llvm::LLVMContext &context,
                                             Program &program);

/// Rewrites the kernel as scalar code for one thread on the host, with all that is particular to a
/// GPU, and all that can fault, as calls to models.
runtime::Result<std::unique_ptr<llvm::Module>> lowerToHost(llvm::Function &kernel,
                                                           Program &program);

/// Sets the program's entry, which lives as long as the result.
runtime::Result<std::shared_ptr<void>> compileForHost(std::unique_ptr<llvm::LLVMContext> context,
                                                      std::unique_ptr<llvm::Module> module,
                                                      Program &program);

} // namespace mlir::tile::sim

#endif // TILE_SIMULATOR_HOST_HOST_H
