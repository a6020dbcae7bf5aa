// The per-thread level. Internal.

#ifndef TILE_DIALECT_SIMT_IR_SIMTOPS_H
#define TILE_DIALECT_SIMT_IR_SIMTOPS_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/LLVMIR/LLVMTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "tile/Dialect/Simt/IR/SimtDialect.h.inc"
#include "tile/Dialect/Simt/IR/SimtEnums.h.inc"

#define GET_OP_CLASSES
#include "tile/Dialect/Simt/IR/SimtOps.h.inc"

namespace mlir::tile::simt {

inline constexpr unsigned kGlobalSpace = 1;
inline constexpr unsigned kSharedSpace = 3;
inline constexpr unsigned kPeerSpace = 7;

/// The attributes of a kernel function and its arguments; the dialect's description explains them.
inline constexpr llvm::StringLiteral kThreadsAttr = "simt.threads";
inline constexpr llvm::StringLiteral kClusterAttr = "simt.cluster";
inline constexpr llvm::StringLiteral kSharedBytesAttr = "simt.shared_bytes";
inline constexpr llvm::StringLiteral kMinCtasAttr = "simt.min_ctas";
inline constexpr llvm::StringLiteral kTensorMapAttr = "simt.tensor_map";

} // namespace mlir::tile::simt

#endif // TILE_DIALECT_SIMT_IR_SIMTOPS_H
