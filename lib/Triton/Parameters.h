// The parameters of an imported kernel, which are added as they are first needed.

#ifndef TILE_LIB_TRITON_PARAMETERS_H
#define TILE_LIB_TRITON_PARAMETERS_H

#include "tile/Dialect/Tile/IR/TileOps.h"
#include "tile/Triton/Passes.h"

namespace mlir::tile::triton {

/// As the description of `--tile-import-triton` has them.
enum class Role : uint8_t { Value, Storage, Origin, Address, Padding, Memory, Unit };

/// The address at which the array of all memory starts.
inline constexpr int64_t kLeastAddress = 256;

class Parameters {
public:
  Parameters(KernelOp kernel, Operation *function, const ImportTritonPassOptions &options);

  Value get(Role role, unsigned argument, Type type);
  /// The extent of one of the grid's axes.
  Value getGrid(unsigned axis);
  bool isGrid(Value parameter, unsigned axis) const {
    return parameters[cast<BlockArgument>(parameter).getArgNumber()].argument == arguments + axis;
  }
  /// Has the launcher test that an extent of the grid is 1, unless it has found otherwise.
  bool expectUnit(unsigned axis);
  /// States what the launcher is to test of an integer that Triton says nothing about.
  void expectMultiple(Value parameter, int64_t multiple);

  std::string getName(unsigned argument) const;
  bool isRegular(unsigned argument) const {
    return !llvm::is_contained(options.irregular, argument);
  }

  /// Removes those that are not used, and requires what is known of those that lead to addresses.
  void finish();

private:
  struct Parameter {
    Role role;
    unsigned argument;
    int64_t multiple;
  };

  int64_t getDivisibility(unsigned argument) const;
  void require(BlockArgument value, const Parameter &parameter);

  KernelOp kernel;
  Operation *function;
  unsigned arguments;
  const ImportTritonPassOptions &options;
  SmallVector<Parameter> parameters;
};

} // namespace mlir::tile::triton

#endif // TILE_LIB_TRITON_PARAMETERS_H
