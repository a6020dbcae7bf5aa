// The attributes by which passes tell later ones what they know or chose. Internal.

#ifndef TILE_DIALECT_TILE_IR_ANNOTATIONS_H
#define TILE_DIALECT_TILE_IR_ANNOTATIONS_H

#include "llvm/ADT/StringRef.h"

namespace mlir::tile {

/// On the module: the chip's name.
inline constexpr llvm::StringLiteral kTargetAttr = "tile.target";
/// On a module, the shared memory of a CTA on the GPU in hand, which may be less than the chip's.
inline constexpr llvm::StringLiteral kDeviceSharedBytesAttr = "tile.device_shared_bytes";
/// On a module: the simulator is to find results that depend on memory that was never written.
inline constexpr llvm::StringLiteral kCheckAttr = "tile.check";

/// On a kernel argument: the name that messages use. This one is public.
inline constexpr llvm::StringLiteral kNameAttr = "tile.name";

/// On an argument that is a vector: it is all the memory of some tensor. So it is likely to be
/// whole words, and the kernel may index it as a matrix.
inline constexpr llvm::StringLiteral kStorageAttr = "tile.storage";
/// On an argument: it stands for all memory, so no access needs to test its bounds.
inline constexpr llvm::StringLiteral kUnboundedAttr = "tile.unbounded";

// The facts that a variant is compiled under. The launcher checks each of them.

/// On an array argument: the axis whose stride is 1.
inline constexpr llvm::StringLiteral kUnitStrideAttr = "tile.unit_stride";
/// On an array argument: the base, and the stride of every other axis, are multiples of 16 bytes.
inline constexpr llvm::StringLiteral kAlignedAttr = "tile.aligned";
/// On a kernel: no argument that it writes overlaps another argument.
inline constexpr llvm::StringLiteral kDisjointAttr = "tile.disjoint";

/// On a kernel: a guard may test that rows are whole words, since a variant for others can follow.
inline constexpr llvm::StringLiteral kMayGuardWordsAttr = "tile.may_guard_words";

// Assumptions that a variant must do without, because their guards failed.

/// On a kernel: the offsets of its arrays' elements may not fit `i32`.
inline constexpr llvm::StringLiteral kWideOffsetsAttr = "tile.wide_offsets";
/// On a kernel: integers that depend on its arguments may not fit `i32`.
inline constexpr llvm::StringLiteral kWideValuesAttr = "tile.wide_values";
/// On a kernel: the grid may not fit one launch.
inline constexpr llvm::StringLiteral kStridedAttr = "tile.strided";
/// On a kernel: the copy engine or buffer instructions may not be able to address the arrays.
inline constexpr llvm::StringLiteral kNoBulkAttr = "tile.no_bulk";
/// On a kernel: its views may be empty or misaligned, so they get no tensor maps of their own.
inline constexpr llvm::StringLiteral kNoViewMapsAttr = "tile.no_view_maps";

// On accesses.

/// 32 if each of the array's extents, and the offset of each of its elements, fits `i32`. The
/// kernel has it too if all of its accesses do.
inline constexpr llvm::StringLiteral kOffsetBitsAttr = "tile.offset_bits";
/// The tile's elements that are in bounds lie within `simt::kBufferBytes` after the first of them.
inline constexpr llvm::StringLiteral kNearAttr = "tile.near";
/// For each axis, whether every index is proven not to be negative.
inline constexpr llvm::StringLiteral kNonNegativeAttr = "tile.non_negative";
/// For each axis, whether every index is proven to be below the extent.
inline constexpr llvm::StringLiteral kBelowExtentAttr = "tile.below_extent";

/// The tile's axis, the length and the alignment of a `GatherRun`.
inline constexpr llvm::StringLiteral kRunAttr = "tile.run";
/// The bits of the tile's index on which the mask does not depend.
inline constexpr llvm::StringLiteral kEvenMaskAttr = "tile.even_mask";
/// On a load: those on which neither the mask nor any index depends.
inline constexpr llvm::StringLiteral kRepeatsAttr = "tile.repeats";

/// The array axis whose stride is 1.
inline constexpr llvm::StringLiteral kContiguousAttr = "tile.contiguous";
/// How many neighbours along that axis move together, wherever their start is aligned.
inline constexpr llvm::StringLiteral kVectorAttr = "tile.vector";
/// The array's extent along that axis is a multiple of any such count.
inline constexpr llvm::StringLiteral kWholeWordsAttr = "tile.whole_words";
/// Their start is not proven to be aligned, so the code tests it.
inline constexpr llvm::StringLiteral kTestAlignmentAttr = "tile.test_alignment";
/// On a buffer with a layout: spans on its last two axes start at multiples of their sizes.
inline constexpr llvm::StringLiteral kWholeBlockAttr = "tile.whole_block";

/// On a `tile.random`: the indices of each four neighbouring elements count up by one.
inline constexpr llvm::StringLiteral kConsecutiveAttr = "tile.consecutive";

/// On a product: the name of its matrix instruction.
inline constexpr llvm::StringLiteral kInstructionAttr = "tile.instruction";
/// On a product: an instruction applies its scales. Operands of `i8` then hold pairs of fp4.
inline constexpr llvm::StringLiteral kHardwareScalesAttr = "tile.hardware_scales";
/// On a product: the first column of its sums in tensor memory.
inline constexpr llvm::StringLiteral kColumnAttr = "tile.column";
/// On a kernel: the columns of tensor memory that it uses.
inline constexpr llvm::StringLiteral kTensorColumnsAttr = "tile.tensor_columns";
/// On a kernel: its two CTAs make each product in tensor memory together.
inline constexpr llvm::StringLiteral kPairedAttr = "tile.paired";

/// On a kernel, before its grid is capped: launch at most this multiple of the resident clusters.
inline constexpr llvm::StringLiteral kWavesAttr = "tile.waves";
/// On such a kernel: its programs differ in length, so the clusters take every other round of them
/// in reverse.
inline constexpr llvm::StringLiteral kAlternateAttr = "tile.alternate";
/// On an `scf.for`: it runs the programs of one cluster.
inline constexpr llvm::StringLiteral kGridLoopAttr = "tile.grid_loop";
/// On an `scf.for`, until it is normalised: its upper bound less its lower bound fits its type.
inline constexpr llvm::StringLiteral kShortRangeAttr = "tile.short_range";

/// On an op that needs shared memory: the byte offset that it was given.
inline constexpr llvm::StringLiteral kSharedOffsetAttr = "tile.shared_offset";
/// On a kernel: the shared memory that it needs in all.
inline constexpr llvm::StringLiteral kSharedBytesAttr = "tile.shared_bytes";
/// On a kernel: its barriers are in.
inline constexpr llvm::StringLiteral kOrderedAttr = "tile.ordered";
/// On a kernel: its loops without products tend to run once or twice.
inline constexpr llvm::StringLiteral kShortLoopsAttr = "tile.short_loops";
/// On a kernel: warps that are launched besides `num_warps`, to feed its rings and issue products.
inline constexpr llvm::StringLiteral kProducerWarpsAttr = "tile.producer_warps";
/// On a kernel: how many CTAs its registers and rings leave room for on one multiprocessor.
inline constexpr llvm::StringLiteral kResidentCtasAttr = "tile.resident_ctas";

// The kinds of value, which the dialect verifies.

inline constexpr llvm::StringLiteral kFlagAttrs[] = {
    kDisjointAttr,   kMayGuardWordsAttr,  kWideOffsetsAttr, kWideValuesAttr,    kStridedAttr,
    kNoBulkAttr,     kNearAttr,           kWholeWordsAttr,  kTestAlignmentAttr, kWholeBlockAttr,
    kAlternateAttr,  kGridLoopAttr,       kShortRangeAttr,  kOrderedAttr,       kConsecutiveAttr,
    kShortLoopsAttr, kHardwareScalesAttr, kPairedAttr,      kNoViewMapsAttr};
inline constexpr llvm::StringLiteral kCountAttrs[] = {
    kDeviceSharedBytesAttr, kOffsetBitsAttr,  kContiguousAttr,    kVectorAttr,       kWavesAttr,
    kSharedOffsetAttr,      kSharedBytesAttr, kProducerWarpsAttr, kResidentCtasAttr, kEvenMaskAttr,
    kRepeatsAttr,           kColumnAttr,      kTensorColumnsAttr};

} // namespace mlir::tile

#endif // TILE_DIALECT_TILE_IR_ANNOTATIONS_H
