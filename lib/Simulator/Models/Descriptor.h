// Where `wgmma` and `tcgen05.mma` find an operand in shared memory. Both take 32 bytes along k.

#ifndef TILE_SIMULATOR_MODELS_DESCRIPTOR_H
#define TILE_SIMULATOR_MODELS_DESCRIPTOR_H

#include "Machine/Access.h"

namespace mlir::tile::sim {

/// PTX ISA, "Matrix Descriptor Format" and "Shared Memory Matrix Layout".
struct Descriptor {
  static constexpr uint32_t kChunkBytes = 16;

  explicit Descriptor(const uint32_t *words)
      : start((words[0] & 0x3FFF) << 4), leading((words[0] >> 16 & 0x3FFF) << 4),
        stride((words[1] & 0x3FFF) << 4), baseOffset(words[1] >> 17 & 7),
        swizzle(words[1] >> 30 ? 256 >> (words[1] >> 30) : 0) {}

  /// The address of one of the two chunks along k of an m or n index.
  uint32_t getAlongK(uint32_t index, uint32_t chunk) const {
    uint32_t within = swizzle ? index % 8 * swizzle + chunk * kChunkBytes
                              : index % 8 * kChunkBytes + chunk * leading;
    return swizzleAddress(start + index / 8 * stride + within, swizzle);
  }

  /// The address of a chunk along m or n, at one k, in a transposed operand.
  uint32_t getAcrossK(uint32_t chunk, uint32_t k) const {
    if (!swizzle)
      return start + chunk * stride + k % 8 * kChunkBytes + k / 8 * leading;
    uint32_t byte = chunk * kChunkBytes;
    return swizzleAddress(start + byte % swizzle + byte / swizzle * leading + k % 8 * swizzle +
                              k / 8 * stride,
                          swizzle);
  }

  /// Calls `visit(address, index, k)` for each chunk of `count` rows of A or columns of B, with the
  /// position of its first element.
  template <typename Visit>
  void visitChunks(uint32_t count, uint32_t elementBytes, bool transposed, Visit visit) const {
    uint32_t perChunk = kChunkBytes / elementBytes, depth = 2 * perChunk;
    for (uint32_t chunk = 0; chunk < 2 * count; ++chunk) {
      if (transposed)
        visit(getAcrossK(chunk / depth, chunk % depth), chunk / depth * perChunk, chunk % depth);
      else
        visit(getAlongK(chunk / 2, chunk % 2), chunk / 2, chunk % 2 * perChunk);
    }
  }

  uint32_t start, leading, stride, baseOffset, swizzle;
};

} // namespace mlir::tile::sim

#endif // TILE_SIMULATOR_MODELS_DESCRIPTOR_H
