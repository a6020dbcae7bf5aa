// From a vendor-level module to LLVM IR, assembly and a binary. Internal.

#ifndef TILE_TARGET_CODEGEN_H
#define TILE_TARGET_CODEGEN_H

#include "mlir/IR/BuiltinOps.h"
#include "tile/Target/Chip.h"
#include "tile/Target/Toolchain.h"

#include <string>
#include <vector>

namespace mlir::tile {

/// How far `generateCode` goes. Only the last stage runs a vendor's program.
enum class CodeStage : uint8_t { Llvm, Assembly, Binary };

/// What one kernel of a binary takes from the chip.
struct KernelResources {
  std::string symbol;
  /// Vector registers of each thread.
  int64_t registers = 0;
  /// Bytes of each thread's registers that are spilled to memory.
  int64_t spilledBytes = 0;
  /// Bytes of each thread's stack, spills included.
  int64_t stackBytes = 0;

  /// A few spilled registers stay in the first-level cache, and cost little.
  bool spillsHeavily() const { return spilledBytes >= 256; }
};

/// Holds the product of the last stage, and none of the others.
struct DeviceCode {
  /// Optimised LLVM IR.
  std::string llvm;
  /// PTX or AMDGCN.
  std::string assembly;
  /// A cubin or an hsaco.
  std::string binary;
  /// Both come with the binary. Notes are the assembler's warnings, such as ptxas's C75xx.
  std::vector<KernelResources> kernels;
  std::vector<std::string> notes;
};

/// Compiles the result of `--convert-simt-to-nvvm` or `--convert-simt-to-rocdl`, which is left
/// unchanged, and reports failures as diagnostics. Threads may call it at once if each has a
/// context of its own.
FailureOr<DeviceCode> generateCode(ModuleOp module, const Chip &chip, const Toolchain &toolchain,
                                   CodeStage last = CodeStage::Binary);

} // namespace mlir::tile

#endif // TILE_TARGET_CODEGEN_H
