// The compiler's entry point, from tile IR as text. It includes nothing of LLVM. Internal.
//
//   auto kernel = createKernel({.text = text}, {.target = device.getDefaultTarget()});
//   if (kernel.failed())
//     return kernel.takeError();
//   return (*kernel)->launch(arguments, device, stream);
//
// There is no global state, so any number of threads may compile at once. With TILEWRIGHT_VERIFY
// set in the environment, the IR is verified after each pass.

#ifndef TILE_COMPILER_COMPILER_H
#define TILE_COMPILER_COMPILER_H

#include "tile/Runtime/Kernel.h"

namespace mlir::tile {

struct Source {
  std::string text;
  /// What messages call the text, where its ops carry no locations of their own.
  std::string file = "<mlir>";
  /// The kernel to take. It may be left out if there is only one.
  std::optional<std::string> kernel;
};

/// An option that is set replaces the kernel's attribute of that name.
struct CompileOptions {
  std::string target = "sm_90a";
  std::optional<int64_t> numWarps;
  std::optional<int64_t> numStages;
  std::optional<int64_t> numCtas;
  std::optional<int64_t> group;
  std::optional<int64_t> maxGrid;
  std::optional<int64_t> indexBits;
  std::optional<bool> fma;
  /// Where Python packages are installed, since NVIDIA's wheels hold `ptxas` and libdevice.
  std::vector<std::string> packageDirectories;
  /// The shared memory of a CTA on the GPU in hand, if that is less than the target's.
  std::optional<int64_t> sharedBytes;
  /// Called as soon as the source is read, with each warning that the compile may take very long.
  std::function<void(const runtime::Note &)> forewarn;
  /// Whether to prepare the code for a simulator that checks for memory that was never written.
  bool check = false;
  /// Whether the plans must be such as a saved file can hold.
  bool isForSaving = false;
};

/// Keeps plans and code between processes. A key is a hexadecimal digest of the source, the
/// options, the variant and the vendor's tools. The cache itself must tell builds of the compiler
/// apart, and must give back exactly what was stored, or nothing. Neither method may throw.
class Cache {
public:
  virtual ~Cache() = default;

  virtual std::optional<std::string> load(const std::string &key) = 0;
  virtual void store(const std::string &key, std::string_view bytes) = 0;
};

/// Parses and verifies a kernel. Its variants are compiled when they are first needed.
runtime::Result<std::unique_ptr<runtime::Kernel>>
createKernel(const Source &source, CompileOptions options,
             const std::shared_ptr<Cache> &cache = nullptr);

/// The signature of the kernel that `createKernel` would take, for no target in particular.
runtime::Result<runtime::Signature> readSignature(const Source &source);

struct Artifacts {
  /// One `tile.plan` for each variant, as text, in the order in which to try them.
  std::string plans;
  /// Empty if no format was asked for.
  std::string code;
  std::vector<runtime::Note> warnings;
};

/// Compiles every kernel (or the one that the source names) into one module, as a few variants
/// each, of which the last assumes nothing.
runtime::Result<Artifacts> compileAheadOfTime(const Source &source, const CompileOptions &options,
                                              std::optional<runtime::Format> format);

} // namespace mlir::tile

#endif // TILE_COMPILER_COMPILER_H
