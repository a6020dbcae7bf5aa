// The addresses and bounds tests of one thread's part of an access.

#ifndef TILE_LIB_CONVERSION_TILETOSIMT_ADDRESSING_H
#define TILE_LIB_CONVERSION_TILETOSIMT_ADDRESSING_H

#include "SharedMemory.h"
#include "tile/Dialect/Tile/IR/Access.h"

namespace mlir::tile {

/// The values that an array lowers to.
struct ArrayParts {
  explicit ArrayParts(ValueRange values)
      : base(values.front()), extents(values.slice(1, values.size() / 2)),
        strides(values.take_back(values.size() / 2)) {}

  SmallVector<Value> getValues() const {
    return llvm::to_vector(llvm::concat<const Value>(ArrayRef(base), extents, strides));
  }

  Value base;
  SmallVector<Value> extents;
  SmallVector<Value> strides;
};

/// The address of the matrix that `leading` picks from a buffer with a layout.
Value getMatrixAddress(Emitter &e, ArrayType buffer, Value base, ValueRange leading);

/// The type that holds the extents of the access's array, and the offsets of its elements.
Type getOffsetType(AccessOpInterface access);

/// The bits of a register's number that move along any of these bits of the tile's index.
uint32_t getRegisterBits(const Layout &layout, uint32_t indexBits);

/// Bounds are exact at any size: each span is clipped once, at the width of its start, to a range
/// of positions within the tile. Offsets are right for every element in bounds, and may wrap for
/// others. With `tile.near`, the access is through a buffer that starts at the tile's first element
/// in bounds, and a predicate chooses an offset beyond that buffer rather than a branch.
///
/// Results are cached, so each branch of the generated code needs a copy of its own.
class Addressing {
public:
  Addressing(Emitter &e, AccessOpInterface access, ValueRange array, ArrayRef<ValueRange> indices,
             ValueRange mask);

  const Layout &getLayout() const { return layout; }

  /// The registers in runs of `width` neighbours in memory, but for those that hold only padding.
  SmallVector<SmallVector<unsigned>> getVectors(int64_t width) const;
  int64_t getVectorWidth() const { return vectorWidth; }

  /// The first register for which a load reads the same element as for this one.
  unsigned getOriginal(unsigned reg) const { return reg & ~repeatedRegisters; }

  /// The word of `count` elements from `reg` on, or `fill`s if that one is not live. Null is zero.
  Value loadWord(unsigned reg, Type element, int64_t count, Value fill);
  /// Writes neighbouring elements from `reg` on, if that one is live and `predicate` holds.
  void store(unsigned reg, ValueRange elements, Value predicate);

  /// Not for an access through a buffer.
  Value getAddress(unsigned reg);
  /// Whether the register's element is in bounds, and neither padding nor masked off. Null is true.
  Value isLive(unsigned reg);
  /// How many elements of the vector that starts at `reg` are live, if `isScattered` is false.
  Value countLive(unsigned reg, int64_t width);

  /// Whether some vector of this thread is misaligned, partly masked or cut by the array's start.
  /// Null is false.
  Value isScattered();
  /// Whether the array ends inside some vector of this thread. Null is false.
  Value isCut();

  /// Whether it is one row whose ends are expected to cut words. Such a word is then moved apart
  /// from the others, `isCut` answers for both ends, and a thread that has both is scattered.
  bool patchesCuts() const;
  /// For such an access, the same in which cut words are not live.
  Addressing skipCutWords() const;
  /// In a thread that `isCut`: whether the word at `reg` is the one, and the same access in which
  /// that word is the first.
  Value isWordCut(unsigned reg);
  Addressing moveToCutWord();

  /// For an access through a buffer, without masks or gathers: whether any of the tile is out of
  /// bounds or misaligned. All threads agree, so it costs only scalar instructions. Else null.
  Value isOnEdge();
  /// The same access, for where `isOnEdge` is false.
  Addressing assumeInside() const;

  /// The tile's place, if it is a whole block of a buffer with a layout and all of it is live.
  std::optional<SharedPlace> getSharedPlace();

private:
  struct Axis {
    AxisIndex index;
    ValueRange values;
    Value extent;
    Value stride;
    /// For a span: the thread's first position in it, and the distances from there to the first
    /// position in bounds and past the last. A bound that is proven is null.
    Value position, toBegin, toEnd;
    /// Whether the whole span is in bounds. Null is true.
    Value isInside;
  };

  void clipSpan(Axis &axis);
  /// Whether words are runs of a gather, and not parts of a span.
  bool gathersWords() const;
  /// The positions at which those start.
  Registers getWordStarts() const;
  /// Whether a word is aligned if its address is, though the array may then start inside it.
  /// Otherwise the array's address and the word's position must each be.
  bool testsAddress() const;
  Value isMisaligned();
  /// Whether the position at this distance from the thread's first is inside one of its words.
  Value isCutAt(Value distance);
  /// The distance from the thread's first position to its cut word.
  Value findCutWord();
  Value isInTile(unsigned reg);
  Value isInBounds(const Axis &axis, Value index);
  /// In the unit and type of `threadOffset`: elements or, in a buffer, bytes.
  Value getStride(const Axis &axis);
  int64_t getStep(const Axis &axis, unsigned reg) const;
  Value getGathered(const Axis &axis, unsigned reg) const;
  /// The register's coordinate on an array axis, as an `i32` that may wrap.
  Value getCoordinate(const Axis &axis, unsigned reg);
  Value getLaidOutAddress(unsigned reg);
  /// The register's address or, in a buffer, its byte offset, as a value and a constant in bytes.
  std::pair<Value, int64_t> locate(unsigned reg);
  Value getBufferOffset(unsigned reg, Value live);

  Emitter &e;
  AccessOpInterface access;
  Layout layout;
  Registers mask;
  /// The array's address, and the one from which offsets count.
  Value arrayBase, base;
  int64_t elementBytes;
  Type offsetType;
  bool isBuffered;
  bool isInside = false;
  SmallVector<Axis> axes;
  std::optional<unsigned> contiguous;
  /// The tile's axis along which words run, and their elements.
  unsigned vectorAxis = 0;
  int64_t vectorWidth = 1;
  uint32_t repeatedRegisters = 0;
  /// From a register of the tile to the register of the gather indices that it uses.
  LinearMap gatherRegisters;

  Value scalarsInBounds;
  Value threadOffset;
  DenseMap<std::pair<unsigned, uint32_t>, Value> tests;
  DenseMap<uint32_t, Value> rows;
};

} // namespace mlir::tile

#endif // TILE_LIB_CONVERSION_TILETOSIMT_ADDRESSING_H
