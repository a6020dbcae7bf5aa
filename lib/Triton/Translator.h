// Translates the ops of a Triton kernel into those of a tile kernel.
//
// Each integer gets two forms: the bits that Triton gives it, and the value that it would have had
// with no overflow. Addresses, masks and control flow take the second, and all else the first. What
// goes unused is swept away afterwards, which for most values is one of the two.

#ifndef TILE_LIB_TRITON_TRANSLATOR_H
#define TILE_LIB_TRITON_TRANSLATOR_H

#include "Parameters.h"
#include "Ttir.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tile/Dialect/Tile/Transforms/TileBuilder.h"
#include "llvm/ADT/StringMap.h"

namespace mlir::tile::triton {

/// What stands for one value of Triton's. The number and the types of the parts follow from its
/// type.
struct Item {
  /// These have the value's shape. A number has its bits, and then its exact value if it is an
  /// `i1`, an `i32` or an `i64`. A pointer has those of `Pointer`.
  SmallVector<Value, 4> tiles;
  SmallVector<Value, 1> scalars;
};

/// Stands for the argument of a pointer that was made from an integer.
inline constexpr int kAnywhere = -1;

/// Triton's number for a padding of NaN.
inline constexpr int64_t kPadNan = 2;

/// An element of a storage, or a tile of them, at `start + offsets`. Keeping the scalar apart lets
/// a loop that advances a tile of pointers carry only that.
struct Pointer {
  /// The argument whose storage it is.
  Value argument;
  Value offsets;
  /// How far from there Triton's own arithmetic points.
  Value drift;
  /// The bytes by which it is past that element. Only a conversion can give it any.
  Value excess;
  Value start;

  static Pointer of(const Item &item) {
    return {item.tiles[0], item.tiles[1], item.tiles[2], item.tiles[3], item.scalars[0]};
  }
  Item toItem() const { return {{argument, offsets, drift, excess}, {start}}; }
};

/// A block pointer or a tensor descriptor.
struct Window {
  Pointer base;
  SmallVector<Value> shape, strides, starts;
  Value padsWithNan;

  static Window of(const Item &item);
  Item toItem() const;
};

/// The elements that one access reaches.
struct Place {
  /// Triton's pointer, block pointer or descriptor, which tells the storages.
  Value source;
  Pointer pointer;
  /// Null if it keeps all.
  Value mask;
};

class Translator {
public:
  Translator(KernelOp kernel, Operation *function, Parameters &parameters, bool check);

  LogicalResult run();

  /// Each comparison as Triton makes it, and its exact twin.
  SmallVector<std::pair<Value, Value>> comparisons;

private:
  using Rule = LogicalResult (Translator::*)(Operation *);
  using Rules = llvm::StringMap<Rule>;

  // Translator.cpp
  LogicalResult defineArguments();
  LogicalResult translate(Block &block);
  LogicalResult translate(Operation *op);
  const Item &get(Value value) const { return items.at(value); }
  Value getBits(Value value) const { return get(value).tiles.front(); }
  SmallVector<Value> getBits(ValueRange values) const;
  /// An `i1`, or any other integer as an `i64`.
  Value getExact(Value value);
  /// The item of a number whose bits are all there is to know.
  Item makeItem(Value bits);
  Item makeZeros(Type type);
  LogicalResult define(Operation *op, Item item);
  LogicalResult define(Operation *op, ValueRange bits);
  LogicalResult copy(Operation *op);
  LogicalResult ignore(Operation *op);
  LogicalResult translateUndefined(Operation *op);
  Value getProgram(unsigned axis);
  LogicalResult translateProgram(Operation *op);
  LogicalResult translateAssert(Operation *op);
  LogicalResult translatePrint(Operation *op);

  // ControlFlow.cpp
  static void addControlFlow(Rules &rules);
  SmallVector<Value> getParts(ValueRange values) const;
  SmallVector<Type> getPartTypes(TypeRange types);
  void defineParts(ValueRange values, ValueRange parts);
  LogicalResult fill(Block &block, Block &source, ValueRange arguments, ValueRange parts);
  LogicalResult translateIf(Operation *op);
  LogicalResult translateFor(Operation *op);
  LogicalResult translateWhile(Operation *op);
  LogicalResult translateFold(Operation *op);
  LogicalResult translateSelect(Operation *op);

  // Integers.cpp
  static void addIntegers(Rules &rules);
  LogicalResult translateSigned(Operation *op);
  LogicalResult translateLogic(Operation *op);
  LogicalResult translateComparison(Operation *op);
  LogicalResult translateExtension(Operation *op);
  LogicalResult translateShift(Operation *op);
  LogicalResult translateUnsignedDivision(Operation *op);
  LogicalResult translateHighProduct(Operation *op);
  LogicalResult translateRange(Operation *op);

  // Floats.cpp
  static void addFloats(Rules &rules);
  LogicalResult translateConversion(Operation *op);
  LogicalResult translateFastForm(Operation *op);
  LogicalResult translateExponential(Operation *op);
  LogicalResult translateDivision(Operation *op);
  LogicalResult translatePrecise(Operation *op);
  LogicalResult translateClamp(Operation *op);

  // Shapes.cpp
  static void addShapes(Rules &rules);
  /// Applies `move` to the like tiles of the operands.
  Item rearrange(ValueRange operands, function_ref<Value(ArrayRef<Value>)> move);
  LogicalResult translateReshape(Operation *op);
  LogicalResult translateBroadcast(Operation *op);
  LogicalResult translateTranspose(Operation *op);
  LogicalResult translateJoin(Operation *op);
  LogicalResult translateSplit(Operation *op);
  LogicalResult translateGather(Operation *op);
  LogicalResult translateHistogram(Operation *op);

  // Products.cpp
  static void addProducts(Rules &rules);
  LogicalResult translateDot(Operation *op);
  LogicalResult translateScaledDot(Operation *op);

  // Foreign.cpp
  static void addForeign(Rules &rules);
  LogicalResult translateExtern(Operation *op);
  LogicalResult translateAssembly(Operation *op);

  // Pointers.cpp
  static void addPointers(Rules &rules);
  /// The arguments whose storages a pointer may be in.
  ArrayRef<int> findArguments(Value pointer);
  Pointer makePointer(int argument, Value start);
  Pointer makePointer(Value address, Type element);
  Value getOffsets(const Pointer &pointer);
  Value isIn(const Pointer &pointer, int argument);
  Value getAddress(Value pointer);
  LogicalResult translateAddition(Operation *op);
  LogicalResult translateBitcast(Operation *op);
  LogicalResult translateFromInteger(Operation *op);
  LogicalResult translateToInteger(Operation *op);

  // Windows.cpp
  static void addWindows(Rules &rules);
  LogicalResult defineDescriptor(BlockArgument argument);
  /// `positions` has a vector of them for each axis.
  Place locate(Value source, ArrayRef<Value> positions, ArrayRef<int64_t> checkedAxes);
  Place locateBlock(Operation *op);
  Value getPadding(Value padsWithNan, Type tile);
  LogicalResult translateWindow(Operation *op);
  LogicalResult translateAdvance(Operation *op);
  LogicalResult translateDescriptorAccess(Operation *op);

  // Accesses.cpp
  static void addAccesses(Rules &rules);
  Place locate(Value pointer, Value mask);
  /// Calls `make` with an array, positions and a mask for each storage, and merges the results.
  Value access(const Place &place, Type element, StringRef verb,
               function_ref<Value(Value, Value, Value)> make);
  Value load(const Place &place, Type element, Value other);
  void store(const Place &place, Value tile);
  Value update(const Place &place, AtomicKind kind, bool isRelaxed, bool isUnsigned, Value tile,
               Value expected = {});
  LogicalResult defineLoaded(Operation *op, Value tile);
  LogicalResult translateLoad(Operation *op);
  LogicalResult translateStore(Operation *op);
  LogicalResult translateAtomic(Operation *op);

  KernelOp kernel;
  Operation *function;
  Parameters &parameters;
  bool check;
  Hashes hashes;
  GridOp grid;
  TileBuilder b;
  Rules rules;
  DenseMap<Value, Item> items;
  DenseMap<Value, SmallVector<int, 1>> arguments;
};

/// The scalar that every element of `tile` holds, or null.
Value findUniform(TileBuilder &b, Value tile);

/// Removes what is not used, and gives each division and each product its final form.
void cleanUp(KernelOp kernel, Parameters &parameters,
             ArrayRef<std::pair<Value, Value>> comparisons);

} // namespace mlir::tile::triton

#endif // TILE_LIB_TRITON_TRANSLATOR_H
