// LLVM gives the several results of an instruction as one struct.

#ifndef TILE_LIB_CONVERSION_SIMTTONVVM_RESULTS_H
#define TILE_LIB_CONVERSION_SIMTTONVVM_RESULTS_H

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "tile/Dialect/Simt/Transforms/ScalarBuilder.h"

namespace mlir::tile::simt {

/// What an instruction with these results returns: the only one, or a struct.
inline Type packTypes(TypeRange types) {
  if (types.size() == 1)
    return types.front();
  return LLVM::LLVMStructType::getLiteral(types.front().getContext(), SmallVector<Type>(types));
}

inline Values unpack(ScalarBuilder &b, Value packed) {
  auto type = dyn_cast<LLVM::LLVMStructType>(packed.getType());
  if (!type)
    return {packed};
  Values fields;
  for (int64_t index : llvm::seq<int64_t>(type.getBody().size()))
    fields.push_back(LLVM::ExtractValueOp::create(b, packed, ArrayRef(index)));
  return fields;
}

inline Values callIntrinsic(ScalarBuilder &b, StringRef name, TypeRange results,
                            ValueRange operands) {
  return unpack(b, b.intrinsic(name, packTypes(results), operands));
}

} // namespace mlir::tile::simt

#endif // TILE_LIB_CONVERSION_SIMTTONVVM_RESULTS_H
