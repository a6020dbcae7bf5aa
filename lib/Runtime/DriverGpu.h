// What the CUDA and HIP devices share: memory, streams, events and workspaces.
//
// A captured graph may use a module or mapped memory long after its kernel is gone, and nothing
// says when it stops. So these, like the driver's library, stay until the process ends.

#ifndef TILE_LIB_RUNTIME_DRIVERGPU_H
#define TILE_LIB_RUNTIME_DRIVERGPU_H

#include "GrowingList.h"
#include "tile/Runtime/Device.h"

#include <mutex>

namespace mlir::tile::runtime {

/// A driver's status, which is 0 for success.
using DriverStatus = int;

/// A shared library, and the first entry point that it was found to lack.
class Library {
public:
  /// On failure, gives the loader's words.
  static Result<Library> open(const char *path);

  template <typename Function>
  void find(const char *name, Function *&function) {
    function = reinterpret_cast<Function *>(findSymbol(name));
  }

  const char *getMissing() const { return missing; }

private:
  void *findSymbol(const char *name);

  void *handle = nullptr;
  const char *missing = nullptr;
};

/// `CUmemPoolProps` and `hipMemPoolProps`, for memory of one device.
struct PoolProperties {
  int allocationType = 1;
  int handleTypes = 0;
  int locationType = 1;
  int device;
  std::byte defaults[72] = {};
};

/// `CUlaunchAttribute` and `hipLaunchAttribute`.
struct LaunchAttribute {
  enum Id : int { kCooperative = 2, kClusterShape = 4, kDependentLaunch = 6 };

  Id id;
  alignas(8) unsigned value[16];
};

/// `CUlaunchConfig` and `HIP_LAUNCH_CONFIG`.
struct LaunchConfig {
  unsigned grid[3];
  unsigned block[3];
  unsigned sharedBytes;
  Stream stream;
  LaunchAttribute *attributes;
  unsigned attributeCount;
};

/// The entry points that differ between the two drivers in their names alone.
struct CommonApi {
  static constexpr int kRelaxedCapture = 2;
  static constexpr int kPoolReleaseThreshold = 4;
  static constexpr unsigned kPortableAndMapped = 3;

  DriverStatus (*allocate)(void **memory, size_t bytes);
  DriverStatus (*deallocate)(void *memory);
  DriverStatus (*allocateHost)(void **memory, size_t bytes, unsigned flags);
  DriverStatus (*createPool)(void **pool, const PoolProperties *properties);
  DriverStatus (*setPoolAttribute)(void *pool, int attribute, void *value);
  DriverStatus (*allocateAsync)(void **memory, size_t bytes, void *pool, Stream stream);
  DriverStatus (*deallocateAsync)(void *memory, Stream stream);
  DriverStatus (*fillAsync)(void *memory, unsigned char value, size_t bytes, Stream stream);
  DriverStatus (*waitForAll)();
  DriverStatus (*waitForStream)(Stream stream);
  DriverStatus (*isCapturing)(Stream stream, int *status);
  DriverStatus (*exchangeCaptureMode)(int *mode);
  DriverStatus (*createEvent)(void **event, unsigned flags);
  DriverStatus (*recordEvent)(void *event, Stream stream);
  DriverStatus (*getElapsed)(float *milliseconds, void *start, void *end);
  DriverStatus (*destroyEvent)(void *event);
  /// A number that no other stream has had or will have. Null if the driver has no such thing.
  DriverStatus (*getStreamId)(Stream stream, unsigned long long *id) = nullptr;
};

class DriverGpu : public Gpu {
public:
  const GpuInfo &getInfo() const override { return info; }
  Result<void *> allocate(int64_t bytes) override;
  Status deallocate(void *memory) override;
  Result<void *> allocateMapped(int64_t bytes) override;
  Status copy(void *to, const void *from, int64_t bytes, Stream stream) override;
  Result<double> time(Stream stream, const std::function<Status()> &enqueue) override;
  Result<bool> waitForStream(Stream stream) override;
  Status waitForAll() override;
  Status withWorkspaces(std::span<const Workspace> workspaces, Stream stream,
                        const std::function<Status()> &enqueue) override;

  /// An executable's launch, once its workspaces have addresses.
  class Starter {
  public:
    virtual Status start(const Launch &launch) = 0;

  protected:
    ~Starter() = default;
  };

  /// Makes this device current, provides the workspaces and starts the kernel.
  Status launch(const Launch &launch, Starter &starter);

  /// Whether a graph is capturing the stream.
  Result<bool> isCapturing(Stream stream);

  std::string describeGpu() const;
  /// The driver's release, as in `12.4`.
  std::string describeRelease() const;

  /// Success, or an error that says what could not be done, and the driver's reason.
  Status check(DriverStatus status, const char *action) const {
    return status == 0 ? Status() : describeFailure(status, action);
  }

protected:
  explicit DriverGpu(int ordinal) : ordinal(ordinal) {}

  /// Makes the device current on this thread until it is destroyed.
  class Scope {
  public:
    explicit Scope(DriverGpu &gpu) : gpu(gpu), previous(gpu.enter()) {}
    Scope(const Scope &) = delete;
    ~Scope() {
      if (previous)
        gpu.leave(*previous);
    }

  protected:
    DriverGpu &gpu;

  private:
    std::optional<intptr_t> previous;
  };

  /// Also allows the calls that are forbidden while any thread captures a graph, such as those that
  /// allocate. Ours add nothing to a captured stream, so they are safe.
  class RelaxedScope : Scope {
  public:
    explicit RelaxedScope(DriverGpu &gpu) : Scope(gpu) { gpu.common.exchangeCaptureMode(&mode); }
    ~RelaxedScope() { gpu.common.exchangeCaptureMode(&mode); }

  private:
    int mode = CommonApi::kRelaxedCapture;
  };

  /// Makes this device current. If another was, gives what `leave` needs to return to it.
  virtual std::optional<intptr_t> enter() = 0;
  virtual void leave(intptr_t previous) = 0;
  virtual DriverStatus copyAsync(void *to, const void *from, size_t bytes, Stream stream) = 0;
  virtual std::string describe(DriverStatus status) const = 0;

  Error describeUnsupported() const;
  Error describeWrongTarget(std::string_view target) const;
  Status checkSharedBytes(const Code &code) const;
  /// `status` is the driver's, which may have found nothing wrong but no room either.
  Error describeUnschedulable(const Code &code, DriverStatus status) const;

  const int ordinal;
  GpuInfo info;
  CommonApi common{};
  unsigned mappedFlags = CommonApi::kPortableAndMapped;

private:
  /// The workspaces of one stream. All `memory` from `used` on holds zeros, in the stream's order.
  struct Slab {
    unsigned long long stream;
    /// What several grids share has a slab of its own, which no single launch of theirs may clear.
    bool spansGrids;
    std::byte *memory;
    int64_t used;
    /// For what needs no zeros, and so serves one launch after another. Null until it is needed.
    std::byte *scratch;
    /// Held until the launch is in the stream, so that no other thread's refill can overtake it.
    std::mutex mutex;
  };

  /// Work that needs workspaces.
  struct Request {
    std::span<const Workspace> workspaces;
    Stream stream;
    bool spansGrids;
    const std::function<Status()> &enqueue;
  };

  Error describeFailure(DriverStatus status, const char *action) const;
  Status createPool();
  Result<std::byte *> allocateWorkspace(int64_t bytes, Stream stream);
  Status freeWorkspace(std::byte *memory, Stream stream);
  /// What tells a stream from all others that may still have work, if anything does.
  Result<std::optional<unsigned long long>> identify(Stream stream);
  /// Null if the stream cannot have one.
  Result<Slab *> getSlab(Stream stream, bool spansGrids);
  Status run(const Request &request);
  /// Whether the slab has its scratch, or could be given it. The caller holds the slab's mutex.
  bool provideScratch(Slab &slab, Stream stream);
  Status runInSlab(Slab &slab, const Request &request, int64_t bytes, std::byte *scratch);
  Status runInOwnBlock(const Request &request, int64_t bytes, int64_t zeroedBytes);

  /// Guards the rest, but for searches of `slabs`.
  std::recursive_mutex mutex;
  void *pool = nullptr;
  GrowingList<Slab> slabs;
  int slabCount = 0, scratchCount = 0;
};

} // namespace mlir::tile::runtime

#endif // TILE_LIB_RUNTIME_DRIVERGPU_H
