// What the runtime needs from a GPU or the simulator. Internal.
//
// Every method may be called from several threads at once.

#ifndef TILE_RUNTIME_DEVICE_H
#define TILE_RUNTIME_DEVICE_H

#include "tile/Runtime/Argument.h"
#include "tile/Runtime/Error.h"
#include "tile/Runtime/Targets.h"

#include <algorithm>
#include <array>
#include <functional>
#include <span>

namespace mlir::tile::runtime {

class MessageLog;

/// A `CUstream` or `hipStream_t`. Null is the default stream.
using Stream = void *;

enum class Format : uint8_t {
  /// The kernel as `tile-opt` input, with its options and without the facts of any variant.
  Tile,
  /// MLIR bytecode of the vendor-level module, with locations, before any op becomes inline
  /// assembly. The simulator runs this.
  VendorIR,
  LLVM,
  Assembly,
  /// A cubin or an hsaco.
  Binary,
};

/// One variant's code.
struct Code {
  std::string bytes;
  /// The entry point's name.
  std::string symbol;
  /// Threads per CTA.
  int64_t threads = 0;
  /// The hardware cluster's size, or 1.
  int64_t cluster = 1;
  int64_t sharedBytes = 0;
  /// Per thread. Known only for a binary, and else 0.
  int64_t registers = 0;
  int64_t spilledBytes = 0;
  /// Whether it first waits for the kernel before it in the stream, and so may be launched early.
  bool awaitsStream = false;
  /// What the compiler chose after planning the launch.
  std::vector<Note> notes;
};

/// An array as the copy engine sees it, from the axis with unit stride outwards. It is within the
/// limits of `cuTensorMapEncodeTiled`. Elements out of range read as zero.
struct TensorMapInfo {
  static constexpr unsigned kMaxRank = 5;

  void *data;
  uint32_t rank;
  uint32_t elementBytes;
  /// 0, 32, 64 or 128 bytes.
  uint32_t swizzle;
  std::array<uint64_t, kMaxRank> extents;
  /// In bytes. The first is `elementBytes`.
  std::array<uint64_t, kMaxRank> strides;
  std::array<uint32_t, kMaxRank> box;
};

/// A device's own encoding of a `TensorMapInfo`, which a kernel takes by value.
struct alignas(128) TensorMap {
  std::array<std::byte, 128> bytes;
};

/// Memory that the device provides for one launch or one call, aligned to `kAlignment`.
struct Workspace {
  static constexpr int64_t kAlignment = 256;

  /// The kernel parameter in which the device puts the address.
  void **address;
  int64_t bytes;
  /// Whether it must hold zeros when the kernel starts. Otherwise it may hold anything.
  bool zeroed;
};

/// An empty workspace takes room too, so that every one has an address.
inline int64_t getPaddedBytes(const Workspace &workspace) {
  return (std::max<int64_t>(workspace.bytes, 1) + Workspace::kAlignment - 1) &
         -Workspace::kAlignment;
}

struct NamedArray {
  std::string_view name;
  /// `writable` says whether this kernel may write it.
  Array array;
};

/// A one-dimensional launch.
struct Launch {
  /// At least 1, and a multiple of the cluster's size.
  int64_t ctas;
  /// Whether all CTAs must be resident at once.
  bool cooperative;
  /// The address of each parameter's value: a scalar as itself (a bool as a byte), an array as its
  /// pointer, extents and strides (one parameter each), and a `TensorMap`.
  std::span<void *> parameters;
  /// Every array that the kernel may touch, the workspaces aside. They may overlap.
  std::span<const NamedArray> arrays;
  std::span<const Workspace> workspaces;
  Stream stream;
  /// The kernel's `num_ctas`, whether or not those form a hardware cluster.
  int64_t ctasPerProgram = 1;
};

/// Code that is loaded on a device.
class Executable {
public:
  virtual ~Executable() = default;

  /// How many hardware clusters (CTAs, if it has none) the device holds at once. At least 1.
  virtual int64_t getResidentClusters() const = 0;

  /// Enqueues the kernel, or runs it to its end.
  virtual Status launch(const Launch &launch) = 0;
};

/// A device is owned by a `std::shared_ptr`, and outlives its executables.
class Device : public std::enable_shared_from_this<Device> {
public:
  Device();
  virtual ~Device();

  /// The chip to compile for when the user names none.
  virtual std::string getDefaultTarget() const = 0;

  /// The form in which the device takes code for a chip, or why it cannot run such code.
  virtual Result<Format> getFormat(std::string_view target) const = 0;

  /// The form to try next if this code does not load.
  virtual std::optional<Format> getFallback(const Code &) const { return std::nullopt; }

  virtual int64_t getMultiprocessors() const = 0;

  virtual Result<std::unique_ptr<Executable>> load(const Code &code) = 0;

  /// Provides workspaces for all that `enqueue` adds to the stream.
  virtual Status withWorkspaces(std::span<const Workspace> workspaces, Stream stream,
                                const std::function<Status()> &enqueue) = 0;

  virtual Status encodeTensorMap(const TensorMapInfo &info, TensorMap &map) = 0;

  /// Zeroed memory that the host and kernels address alike, for as long as the device lives.
  /// Kernels print into it, and several programs may store the same value to one word of it.
  virtual Result<void *> allocateMapped(int64_t bytes) = 0;

  /// Waits for a stream's work. Gives false, without waiting, if a graph is capturing the stream.
  virtual Result<bool> waitForStream(Stream stream) = 0;

  virtual Status waitForAll() = 0;

  /// Waits for all work, delivers what it printed, and reports the assertions that have failed.
  Status synchronize();

  /// Sends what kernels print to `printer` instead of standard output.
  void setPrinter(std::function<void(std::string_view)> printer);

  MessageLog &getMessageLog() { return *messageLog; }

private:
  std::unique_ptr<MessageLog> messageLog;
};

/// What the driver says of a GPU, and what follows from that.
struct GpuInfo {
  std::string name;
  /// Such as `sm_87` or `gfx942`, whether or not the table of chips has that row.
  std::string architecture;
  /// The chips whose code it runs, the best first. There is at least one.
  std::vector<std::string> targets;
  /// The most that one CTA may use.
  int64_t sharedBytes = 0;
  int64_t multiprocessors = 0;
  /// The major and minor release of CUDA that the driver supports, or that of HIP.
  std::pair<int, int> release;
  bool hasMemoryPools = false;
  /// Whether it has cooperative launches, and whether a graph can capture one.
  bool launchesCooperative = true;
  bool capturesCooperative = true;
};

/// A device with memory of its own. These methods serve callers that have no array library.
class Gpu : public Device {
public:
  virtual const GpuInfo &getInfo() const = 0;

  /// The product's name, as the driver gives it.
  std::string getName() const { return getInfo().name; }
  std::string getDefaultTarget() const final {
    return isTrusted ? getInfo().targets.front() : findTriedTarget(getInfo().targets);
  }
  /// Makes its best target the default, even if that is untried. Call this before any launch.
  void trust() { isTrusted = true; }
  int64_t getMultiprocessors() const final { return getInfo().multiprocessors; }

  virtual Result<void *> allocate(int64_t bytes) = 0;
  virtual Status deallocate(void *memory) = 0;

  /// Copies in any direction, after the stream's earlier work, and waits for the copy.
  virtual Status copy(void *to, const void *from, int64_t bytes, Stream stream) = 0;

  /// The milliseconds that the device spends on what `enqueue` adds to the stream.
  virtual Result<double> time(Stream stream, const std::function<Status()> &enqueue) = 0;

private:
  bool isTrusted = false;
};

/// The GPU with this ordinal, in its primary context. Each call gives a new object, with messages
/// and workspaces of its own, so keep it.
Result<std::shared_ptr<Gpu>> openCudaDevice(int ordinal, const char *library = "libcuda.so.1");

/// The same for an AMD GPU. Without a `library`, it takes the HIP that the process already uses.
Result<std::shared_ptr<Gpu>> openHipDevice(int ordinal, const char *library = nullptr);

/// How many GPUs each driver has, supported or not.
Result<int> countCudaDevices(const char *library = "libcuda.so.1");
Result<int> countHipDevices(const char *library = nullptr);

} // namespace mlir::tile::runtime

#endif // TILE_RUNTIME_DEVICE_H
