// Which chips' code a GPU runs, and which of them suits it best. Internal.
//
// The runtime stands without the compiler, so it repeats a few facts from the table of chips. A
// test compares the two.

#ifndef TILE_RUNTIME_TARGETS_H
#define TILE_RUNTIME_TARGETS_H

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace mlir::tile::runtime {

struct CudaTarget {
  std::string_view name;
  /// Ten times the major compute capability plus the minor one.
  int capability;
  /// Whether its code runs on that capability alone.
  bool isArchSpecific;
  int64_t sharedBytes;
  /// Whether it has instructions that no GPU has run for us. It is then nobody's default.
  bool isUntried = false;

  bool runsOn(int gpu) const { return isArchSpecific ? gpu == capability : gpu >= capability; }
  /// A cubin runs within its major version, and the driver compiles PTX for any later one.
  bool hasCubinFor(int gpu) const { return runsOn(gpu) && gpu / 10 == capability / 10; }
};

/// The most capable first.
inline constexpr CudaTarget kCudaTargets[] = {
    {"sm_103a", 103, true, 232448, true}, {"sm_100a", 100, true, 232448, true},
    {"sm_120a", 120, true, 101376, true}, {"sm_90a", 90, true, 232448},
    {"sm_100", 100, false, 232448},       {"sm_120", 120, false, 101376},
    {"sm_89", 89, false, 101376},         {"sm_80", 80, false, 166912},
    {"sm_86", 86, false, 101376},
};

/// An hsaco runs on its own chip alone.
inline constexpr std::string_view kHipTargets[] = {"gfx90a",  "gfx942",  "gfx950",  "gfx1100",
                                                   "gfx1151", "gfx1200", "gfx1201", "gfx1250"};

/// The chips whose code an NVIDIA GPU runs, the best first: its own, then those whose cubins it
/// takes. Among the rest, a chip with more shared memory than the GPU comes late.
std::vector<std::string> rankCudaTargets(int capability, int64_t sharedBytes);

/// The first of such chips that is not untried.
std::string findTriedTarget(const std::vector<std::string> &targets);

/// The chips of each vendor, for a message.
std::string listSupportedGpus();

} // namespace mlir::tile::runtime

#endif // TILE_RUNTIME_TARGETS_H
