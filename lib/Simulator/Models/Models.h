// The functions that stand in for a GPU's instructions, and how generated code calls them.

#ifndef TILE_SIMULATOR_MODELS_MODELS_H
#define TILE_SIMULATOR_MODELS_MODELS_H

#include "Machine/Program.h"

#include "llvm/ADT/StringRef.h"

namespace mlir::tile::sim {

struct CopyQueue;

/// Pointers are passed as `uint64_t`. Narrow integers and 16-bit floats are passed as `uint32_t`.
struct Model {
  enum class Call : uint8_t {
    /// `result function(operands...)`.
    Pure,
    /// `result function(Thread &, const Site &, operands...)`.
    Direct,
    /// `void function(Thread &, const Site &, uint32_t *words)`. The operands are packed in the
    /// words as in a GPU's registers, each from a word of its own, and the results replace them.
    Packed,
  };

  template <typename Result, typename... Operands>
  Model(Result (*function)(Operands...))
      : call(Call::Pure), function(reinterpret_cast<uintptr_t>(function)) {}
  template <typename Result, typename... Operands>
  Model(Result (*function)(Thread &, const Site &, Operands...), Site site = {})
      : call(Call::Direct), function(reinterpret_cast<uintptr_t>(function)), site(site) {}
  Model(void (*function)(Thread &, const Site &, uint32_t *), Site site = {})
      : call(Call::Packed), function(reinterpret_cast<uintptr_t>(function)), site(site) {}

  Call call;
  uintptr_t function;
  /// What the instruction's name says. The caller adds the location.
  Site site;
};

/// Each gives the model of an intrinsic, or of a call that `importKernel` makes of a `ptx` op.
std::optional<Model> findLaneModel(llvm::StringRef name);
std::optional<Model> findBarrierModel(llvm::StringRef name);
std::optional<Model> findCopyModel(llvm::StringRef name);
std::optional<Model> findMoverModel(llvm::StringRef name);
std::optional<Model> findMatrixModel(llvm::StringRef name);
std::optional<Model> findGroupMatrixModel(llvm::StringRef name);
std::optional<Model> findScaledMatrixModel(llvm::StringRef name);
std::optional<Model> findTensorMemoryModel(llvm::StringRef name);
std::optional<Model> findTensorMatrixModel(llvm::StringRef name);
std::optional<Model> findNumberModel(llvm::StringRef name);

/// A function of the C library by the name of its `double` form, or of an LLVM intrinsic by its
/// stem. It takes and gives `double`s.
std::optional<Model> findMathModel(llvm::StringRef name);

/// Ends all but the newest groups of copies. Without `writes`, they have only read their sources.
void finishCopies(Thread &thread, CopyQueue &queue, uint32_t pending, bool writes);

/// Arrives at an mbarrier for the thread's `tcgen05.mma`s so far.
void arriveForProducts(Thread &thread, const Site &site, uint64_t address);

/// Fails unless a PTX member mask names the whole warp.
void checkMembers(Thread &thread, const Site &site, uint32_t members);

//===------------------------------------------------------------------------------------------===//
// Models of LLVM's own instructions
//===------------------------------------------------------------------------------------------===//

/// Checks a load, and gives the host address at which the caller must make it at once.
void *beginLoad(Thread &thread, const Site &site, uint64_t address, uint32_t predicate);
void storeBits(Thread &thread, const Site &site, uint64_t address, uint32_t predicate,
               const void *bits);

/// Whether a word at this offset is in a buffer's range. One that is partly in it is a fault.
uint32_t isInBuffer(Thread &thread, const Site &site, uint64_t range, uint32_t offset,
                    uint32_t scalarOffset);

enum class Update : uint8_t {
  Exchange,
  Add,
  Subtract,
  And,
  Or,
  Xor,
  Max,
  Min,
  UMax,
  UMin,
  FloatAdd,
  CompareExchange,
};

/// Gives the old value. The site's form is an `Update`, and floats are of the format `product.a`.
uint64_t updateAtomically(Thread &thread, const Site &site, uint64_t address, uint64_t value,
                          uint64_t expected);

void fence(Thread &thread, const Site &site);

/// Stands on each loop's way back, so that no loop keeps other threads from running.
void repeatLoop(Thread &thread, const Site &site);

/// Stands before each use of a register that may hold an unfinished result of `wgmma`.
void checkFinished(Thread &thread, const Site &site, uint32_t word);

/// What an instruction's flags promise about its operands, or what it needs of them.
enum class Promise : uint8_t {
  SignedAdd,
  SignedSub,
  SignedMul,
  SignedShift,
  SignedTrunc,
  UnsignedAdd,
  UnsignedSub,
  UnsignedMul,
  UnsignedShift,
  UnsignedTrunc,
  NonNegative,
  Disjoint,
  SignedDivision,
  UnsignedDivision,
  Assumption,
  Unreachable,
};

/// The site's form is a `Promise`. A truncation's second operand is the result's width.
void checkPromise(Thread &thread, const Site &site, uint64_t a, uint64_t b);

float widenHalf(uint32_t bits);
uint32_t narrowToHalf(double value);
uint32_t narrowToBFloat(double value);
float fuseMultiplyAdd(float a, float b, float c);

} // namespace mlir::tile::sim

#endif // TILE_SIMULATOR_MODELS_MODELS_H
