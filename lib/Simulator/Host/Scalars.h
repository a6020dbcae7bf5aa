// Represents any value of a kernel as a list of host scalars.
//
// LLVM's fast instruction selector gives up on vectors, aggregates and 16-bit floats, and the slow
// one then takes the whole block. So the host code has only integers, floats and doubles: a pointer
// is an i64, and a 16-bit float is an i16.

#ifndef TILE_SIMULATOR_HOST_SCALARS_H
#define TILE_SIMULATOR_HOST_SCALARS_H

#include "Models/Models.h"

#include "llvm/IR/IRBuilder.h"

namespace mlir::tile::sim {

using Scalars = llvm::SmallVector<llvm::Value *, 1>;
using ScalarTypes = llvm::SmallVector<llvm::Type *, 1>;

class ScalarBuilder : public llvm::IRBuilder<> {
public:
  using IRBuilder::IRBuilder;

  ScalarTypes getScalarTypes(llvm::Type *type);

  /// The same bits, from the lowest on, as scalars of types whose widths divide or multiply theirs.
  Scalars regroup(llvm::ArrayRef<llvm::Value *> scalars, llvm::ArrayRef<llvm::Type *> types);

  /// The types in which a value lies in registers or memory: a vector's narrow elements share
  /// words.
  ScalarTypes getPackedTypes(llvm::Type *type);

  /// A scalar's bits, as an integer of a width.
  llvm::Value *toInteger(llvm::Value *scalar, unsigned bits);
  llvm::Value *fromInteger(llvm::Value *integer, llvm::Type *type);

  /// A number of the kernel's floating-point `type` as a float or a double, and back.
  llvm::Value *widen(llvm::Value *scalar, llvm::Type *type);
  llvm::Value *narrow(llvm::Value *number, llvm::Type *type);

  llvm::Value *select(llvm::Value *condition, llvm::Value *ifTrue, llvm::Value *ifFalse);
  llvm::Value *getAddress(uintptr_t address);

  /// Calls a function of this process, with narrow integers as 32 bits both ways.
  llvm::Value *callHost(uintptr_t function, llvm::Type *result,
                        llvm::ArrayRef<llvm::Value *> arguments);

private:
  llvm::Value *extract(llvm::Value *scalar, unsigned offset, llvm::Type *type);
  llvm::Value *concatenate(llvm::ArrayRef<llvm::Value *> pieces, llvm::Type *type);

  /// The scalar and the bit from which each piece was cut, so that putting it back costs nothing.
  llvm::DenseMap<llvm::Value *, std::pair<llvm::Value *, unsigned>> origins;
};

} // namespace mlir::tile::sim

#endif // TILE_SIMULATOR_HOST_SCALARS_H
