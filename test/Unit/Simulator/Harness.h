// Runs small hand-written kernels on the simulator.

#ifndef TILE_TEST_UNIT_SIMULATOR_HARNESS_H
#define TILE_TEST_UNIT_SIMULATOR_HARNESS_H

#include "tile/Simulator/Simulator.h"

#include "mlir/IR/DialectRegistry.h"

#include <gtest/gtest.h>

namespace mlir::tile::sim {

/// A kernel at the per-thread level, in which vendor ops may stand too, and one launch of it.
///
/// The body may use the pointers %in, %out, %work (a zeroed workspace), %map and %shared; %thread,
/// %cta and %next (the thread 64 further on, in a ring); the pointers %own_in, %own_out,
/// %own_shared and %next_shared to those threads' words; and i32 constants such as %c0 and %c128.
struct TestKernel {
  /// Gives "ok", or the error's message. A line of the body may end in a comment such as `// A`,
  /// and then ` at A` follows the message if the error is there, and ` after A` if a note is.
  std::string run();

  std::string body;
  std::string target = "sm_90a";
  int64_t threads = 128, sharedBytes = 1024, ctas = 1, cluster = 1, ctasPerProgram = 1;
  bool cooperative = false;
  uint64_t seed = 0;
  /// Only `out` is writable.
  std::vector<int32_t> in = std::vector<int32_t>(128), out = std::vector<int32_t>(128);
  /// If they are given, `out` is this view of its words, from word `outOffset` on.
  std::vector<int64_t> outShape, outStrides;
  int64_t outOffset = 0;
  /// Its `data` is filled in with `out` if `mapsOut`, and else with `in`.
  std::optional<runtime::TensorMapInfo> map;
  bool mapsOut = false;
};

/// The dialects of the per-thread and the vendor level.
DialectRegistry getRegistry();

/// The text with the first occurrence of `from`, which must occur, replaced.
std::string edit(std::string text, std::string_view from, std::string_view to = "");

/// Runs the kernel with one edit to its body.
inline std::string runWith(TestKernel kernel, std::string_view from, std::string_view to = "") {
  kernel.body = edit(kernel.body, from, to);
  return kernel.run();
}

/// Whether `report` holds each of the parts.
testing::AssertionResult says(const std::string &report,
                              std::initializer_list<std::string_view> parts);

inline constexpr const char *kVendors[] = {"sm_90a", "gfx942"};

} // namespace mlir::tile::sim

#endif // TILE_TEST_UNIT_SIMULATOR_HARNESS_H
