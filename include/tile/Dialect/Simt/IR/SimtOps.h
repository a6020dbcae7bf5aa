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

/// What a buffer access reaches, and an offset that stays beyond that when a tile's width is added.
inline constexpr int64_t kBufferBytes = (int64_t{1} << 31) - 16;
inline constexpr int64_t kOutsideBuffer = int64_t{1} << 31;

/// The tensor mover's limits. It takes shorter rows and longer sides, but nothing here needs them.
inline constexpr size_t kMaxBoxRank = 5;
inline constexpr int64_t kMaxBoxSide = 1 << 15;
inline constexpr int64_t kMinBoxRowBytes = 16;
inline constexpr int64_t kMaxPadInterval = 1024;
inline constexpr int64_t kMaxPendingBoxes = 63;

/// The attributes of a kernel function and its arguments; the dialect's description explains them.
inline constexpr llvm::StringLiteral kThreadsAttr = "simt.threads";
inline constexpr llvm::StringLiteral kClusterAttr = "simt.cluster";
inline constexpr llvm::StringLiteral kSharedBytesAttr = "simt.shared_bytes";
inline constexpr llvm::StringLiteral kMinCtasAttr = "simt.min_ctas";
inline constexpr llvm::StringLiteral kTensorMapAttr = "simt.tensor_map";
/// On a lowered kernel: it first waits for the kernel before it in the stream.
inline constexpr llvm::StringLiteral kAwaitsStreamAttr = "simt.awaits_stream";

} // namespace mlir::tile::simt

#endif // TILE_DIALECT_SIMT_IR_SIMTOPS_H
