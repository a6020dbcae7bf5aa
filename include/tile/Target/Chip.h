// The table of chips. Core passes ask a chip for a capability, never for its vendor. Internal.

#ifndef TILE_TARGET_CHIP_H
#define TILE_TARGET_CHIP_H

#include "tile/Layout/Banks.h"
#include "tile/Layout/Layout.h"

#include <string>
#include <vector>

namespace mlir::tile {

enum class Vendor : uint8_t { Nvidia, Amd };

/// The number format of a matrix instruction's operands. The last two come with block scales, and
/// an element of `ScaledFp4` is a byte, which holds two neighbours along k.
enum class MatrixInput : uint8_t { F16, BF16, Fp8, Int8, TF32, F32, F64, ScaledFp8, ScaledFp4 };

inline bool hasBlockScales(MatrixInput input) { return input >= MatrixInput::ScaledFp8; }

/// A matrix instruction, which adds an m x k by k x n product to an m x n accumulator.
struct MatrixInstruction {
  std::string name;
  MatrixInput input;
  int64_t m, n, k;
  /// Whether a group of warps issues it asynchronously, with B (and A, if it likes) in shared
  /// memory.
  bool grouped;
  /// Where the operands' elements are; registers are in the instruction's order. A grouped
  /// instruction has no layout for B.
  Layout a, b, accumulator;
  /// How many of the chip's instructions it stands for. They share out each lane's run along k.
  int64_t steps = 1;
  /// Whether its sums stay in tensor memory, as do its scales and an A that is not in shared
  /// memory. The layouts are then those of the registers that load and store them. One thread
  /// issues it, for its CTA or for a pair.
  bool usesTensorMemory = false;
  /// Where the block scales of A (m x 1) and of B (1 x n) are, if it takes any.
  std::array<Layout, 2> scales;

  bool isPaired() const { return accumulator.getThreads().ctas > 1; }
};

/// A grouped instruction may be any multiple of this wide, up to the widest in the table.
inline int64_t getWidthStep(const MatrixInstruction &instruction, int64_t n) {
  return instruction.usesTensorMemory || (instruction.input == MatrixInput::Int8 && n > 32) ? 16
                                                                                            : 8;
}

/// What the CTAs on one multiprocessor share: an SM, a CDNA CU or an RDNA WGP.
struct Multiprocessor {
  /// All are 0 where the vendor has not published them.
  int64_t warps = 0, ctas = 0;
  /// The 32-bit registers of its four schedulers, which a thread gets in multiples of the step.
  int64_t registers = 0, registerStep = 8;
  /// Its shared memory, and how much of that the driver keeps for each CTA.
  int64_t sharedBytes = 0, reservedBytes = 0;
};

struct Chip {
  llvm::StringLiteral name;
  Vendor vendor;
  /// On NVIDIA, ten times the major compute capability plus the minor one.
  int64_t computeCapability = 0;
  /// Whether its code runs on that capability alone. Otherwise later GPUs can compile its PTX.
  bool isArchSpecific = false;
  /// Ten times the first version of PTX that can name it.
  int64_t minPtxVersion = 0;
  int64_t warpSize;
  int64_t maxThreadsPerCta;
  /// The shared memory that one CTA may use.
  int64_t sharedBytes;
  /// Limits on a one-dimensional launch.
  int64_t maxCtas;
  int64_t maxThreadsPerLaunch;
  /// The 32-bit registers that one thread may use.
  int64_t maxRegisters = 255;
  Multiprocessor multiprocessor;
  /// Whether `simt.set_registers` exists, with which warps hand registers to others.
  bool hasRegisterHandoff = false;
  /// Whether a `simt.barrier` may join only some of a CTA's warps.
  bool hasPartialBarrier = false;
  /// The largest hardware cluster, or 1.
  int64_t maxCluster = 1;
  /// Whether a cluster's CTAs can address each other's shared memory.
  bool hasPeerShared = false;
  /// Whether `simt.copy_async`, `simt.load_matrix`, `simt.store_matrix` and the bulk copies exist.
  bool hasAsyncCopy = false;
  bool hasLoadMatrix = false;
  bool hasStoreMatrix = false;
  bool hasBulkCopy = false;
  /// Whether one bulk load can feed several CTAs at full speed.
  bool hasBulkMulticast = false;
  /// Whether a bulk load that feeds only its own CTA must say so, lest the driver reserve memory.
  bool needsLocalBulkLoads = false;
  /// The 32-bit columns of tensor memory that the CTAs of a multiprocessor share, or 0.
  int64_t tensorColumns = 0;
  /// Whether a kernel may start before the one ahead of it has ended, and wait for that itself.
  bool hasDependentLaunch = false;
  /// Whether one instruction adds a word of floats atomically.
  bool hasWordAtomics = false;
  /// Whether `simt.load_transposed` exists, and whether the `simt.box_*` ops do.
  bool hasTransposingLoad = false;
  bool hasTensorMover = false;
  /// If there are buffer instructions, the last word of a descriptor whose range is checked in
  /// bytes.
  std::optional<uint32_t> bufferFlags;
  /// Whether instructions convert to and from the OCP 8-bit floats.
  bool hasFp8Conversions = false;
  /// Whether its own 8-bit floats are instead those without infinities and negative zero.
  bool hasFnuzFloats = false;
  /// Whether its matrix instructions on 16-bit floats take and give subnormals as zero.
  bool flushesMatrixSubnormals = false;
  /// Whether those on 8-bit floats keep only 14 bits of their sums.
  bool hasNarrowFp8Sums = false;
  Banks banks;
  /// The matrix instructions, the best first.
  std::vector<MatrixInstruction> (*getMatrixInstructions)();

  /// Whether any of those is grouped.
  bool hasGroupedProducts() const;

  /// How many CTAs a multiprocessor's registers suffice for, if each thread takes `registers`.
  int64_t countCtasByRegisters(int64_t threads, int64_t registers) const;

  /// How many such CTAs a multiprocessor holds and what limits that, or nothing if it is not known.
  /// `registers` are those of a thread, or 0 before the assembler has counted them.
  std::string describeOccupancy(int64_t threads, int64_t registers, int64_t bytes) const;
};

llvm::ArrayRef<Chip> getChips();

/// The chip with this name, or null.
const Chip *findChip(llvm::StringRef name);

/// The message for a name that `findChip` does not know, which lists those that it does.
std::string describeUnknownChip(llvm::StringRef name);

} // namespace mlir::tile

#endif // TILE_TARGET_CHIP_H
