// A kernel as its callers see it: arguments go in, and the right variant runs. Internal.

#ifndef TILE_RUNTIME_KERNEL_H
#define TILE_RUNTIME_KERNEL_H

#include "tile/Runtime/Device.h"

namespace mlir::tile::runtime {

struct Plan;

/// What a guard protects. These are the bits of a set.
enum Assumption : uint8_t {
  kNarrow = 1,
  kGridFits = 2,
  kBulk = 4,
  kSmallValues = 8,
  /// All that a saved kernel may make.
  kAllAssumptions = 15,
  kWholeWords = 16,
  /// The part of `kBulk` that concerns the tensor maps of views. No guard has it.
  kViewMaps = 32,
};

/// What one variant is compiled under.
struct Specialization {
  /// One for each parameter. A scalar has none of the facts.
  std::vector<ArrayFacts> arrays;
  /// Whether no written array overlaps another argument.
  bool disjoint = false;
  /// The assumptions that it does without.
  uint8_t dropped = 0;

  bool operator==(const Specialization &) const = default;
};

/// Compiles the variants of one kernel. It is called by one thread at a time.
class VariantCompiler {
public:
  virtual ~VariantCompiler() = default;

  /// Goes only as far as the launch plan, whose guards decide whether code is wanted at all.
  virtual Result<Plan> plan(const Specialization &specialization) = 0;
  virtual Result<Code> generate(const Specialization &specialization, Format format) = 0;
};

/// One grid of a kernel, before any variant is compiled.
struct VariantSource {
  Signature signature;
  std::unique_ptr<VariantCompiler> compiler;
};

/// What the launch of one grid would do.
struct Explanation {
  Specialization specialization;
  /// 32 if every element's offset is known to fit `int32_t`, else 64.
  int64_t indexBits;
  int64_t programs;
  /// CTAs along each axis of the launch.
  std::array<int64_t, 3> grid;
  /// Threads per CTA.
  int64_t threads;
  /// Whether CTAs loop over programs.
  bool strided;
  int64_t sharedBytes;
  int64_t workspaceBytes;
  /// The guards that failed on the way to this variant and the compiler's choices, in source order.
  std::vector<Note> notes;
  /// The grid's place in its kernel, from 0.
  size_t number = 0;
};

/// The variant that runs depends on the arguments and the device alone, never on earlier calls.
/// Every method may be called from several threads at once.
class Kernel {
public:
  /// Grids that run in turn. `prologue` takes the caller's arguments and then the count of
  /// multiprocessors. Its parameters are the grids' arguments: those, and then its workspaces.
  /// Without it, there is one grid, which takes the caller's arguments.
  Kernel(Signature signature, std::optional<Plan> prologue, std::vector<VariantSource> grids);
  ~Kernel();

  const Signature &getSignature() const;
  size_t countGrids() const;
  const Signature &getSignature(size_t grid) const;

  /// Checks the arguments, compiles and loads their variant if need be, and enqueues it. A kernel
  /// that prints is also waited for. If an assertion of an earlier launch on this device is known
  /// to have failed, reports that and runs nothing.
  Status launch(std::span<const Argument> arguments, Device &device, Stream stream = nullptr);

  /// Like `launch`, but gives false and does nothing where that would compile, load or print. It
  /// calls no compiler, cache or printer, so the caller may hold a lock that those need.
  Result<bool> launchIfWarm(std::span<const Argument> arguments, Device &device, Stream stream);

  /// Whether `launch` would neither compile nor load.
  bool isPrepared(std::span<const Argument> arguments, Device &device);
  /// Compiles and loads what `launch` would. It reads no array's elements.
  Status prepare(std::span<const Argument> arguments, Device &device);

  /// Does all that `launch` does, short of launching. There is a result for each grid.
  Result<std::vector<Explanation>> explain(std::span<const Argument> arguments, Device &device);

  /// A variant's code, which lives as long as the kernel.
  Result<const Code *> getCode(const Specialization &specialization, Format format,
                               size_t grid = 0);

private:
  class Impl;
  std::unique_ptr<Impl> impl;
};

} // namespace mlir::tile::runtime

#endif // TILE_RUNTIME_KERNEL_H
