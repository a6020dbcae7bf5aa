// Reads Triton's IR, whose ops and types MLIR here knows only by name.

#ifndef TILE_LIB_TRITON_TTIR_H
#define TILE_LIB_TRITON_TTIR_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace mlir::tile::triton {

inline bool is(Operation *op, StringRef name) { return op && op->getName().getStringRef() == name; }

/// An attribute or a property, or null.
Attribute findAttribute(Operation *op, StringRef name);
/// An integer, an enumerator or a flag.
int64_t getNumber(Operation *op, StringRef name, int64_t otherwise = 0);
StringRef getText(Operation *op, StringRef name);
SmallVector<int64_t> getNumbers(Operation *op, StringRef name);
/// The operand of a segment that holds at most one, or null.
Value findOptionalOperand(Operation *op, unsigned segment);

/// What a pointer, a tile of pointers, a block pointer or a tensor descriptor points to.
struct Pointee {
  /// As it is in memory: signless, a byte for an `i1`, and an `i64` for another pointer.
  Type element;
  /// The tile that a block pointer or a descriptor moves. It is empty for a plain pointer.
  SmallVector<int64_t> block;
  bool isUnsigned = false;

  static std::optional<Pointee> of(Type type);
};

/// An op of Triton's with one result.
Value createOp(ImplicitLocOpBuilder &builder, StringRef name, ValueRange operands, Type type);

/// Starts the error for something that has no translation.
InFlightDiagnostic refuse(Operation *op);

/// Leaves one function of one block, with no calls, in which each `tt.map_elementwise` is plain
/// ops.
FailureOr<Operation *> flatten(ModuleOp module);
LogicalResult expandElementwiseMap(Operation *op);

/// The integers that are meant to wrap round, as hashes and unsigned numbers are.
class Hashes {
public:
  /// Removes the arithmetic with which Triton tests for overflow. It must still be in its function.
  static void markUnchecked(ModuleOp module, bool isSanitized);

  explicit Hashes(Operation *function);

  /// Whether the result of `op` is to be computed from the bits that Triton gives its operands.
  bool wraps(Operation *op) const;

private:
  /// What is computed from a large odd factor, and from loaded data.
  DenseSet<Value> scrambled, loaded;
};

} // namespace mlir::tile::triton

#endif // TILE_LIB_TRITON_TTIR_H
