// A stand-in for a GPU and its driver, behind both the CUDA and the HIP entry points.
//
// It enforces the drivers' limits and their rules of contexts and graph capture. Device memory is
// host memory, and starts out dirty. Work waits in its stream until something waits for it, and
// then the streams take turns, so that launches which wrongly share memory meet each other.

#ifndef TILE_TEST_UNIT_RUNTIME_STANDINDRIVER_H
#define TILE_TEST_UNIT_RUNTIME_STANDINDRIVER_H

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace standin {

/// The statuses that it gives, which have the same numbers in CUDA and HIP.
enum Status : uint16_t {
  kSuccess = 0,
  kInvalidValue = 1,
  kOutOfMemory = 2,
  kInvalidDevice = 101,
  kInvalidImage = 200,
  kInvalidContext = 201,
  kUnsupportedPtxVersion = 222,
  kIllegalAddress = 700,
  kCooperativeLaunchTooLarge = 720,
  kNotSupported = 801,
  kForbiddenInCapture = 900,
  kInvalidCluster = 912,
};

struct Function {
  std::string image, name;
  int maxSharedBytes = 48 << 10;
  bool allowsLargeClusters = false;
};

struct Launch {
  const Function *function;
  unsigned ctas, threads, sharedBytes, cluster;
  bool cooperative;
  void *stream;
  /// The first 8 bytes of each parameter.
  std::vector<int64_t> parameters;
  int device = -1;
  bool startsEarly = false;
};

struct TensorMap {
  int elementBytes, swizzle;
  void *data;
  std::vector<uint64_t> extents, outerStrides;
  std::vector<uint32_t> box;
};

using Work = std::function<void()>;

struct Driver {
  // What a test may set.
  int devices = 2;
  int major = 9, minor = 0;
  /// As the drivers give them: 12040 is CUDA 12.4, and 60300000 is HIP 6.3.
  int cudaVersion = 13000, hipVersion = 70100000;
  std::string amdChip = "gfx942:sramecc+:xnack-";
  /// Whether HIP can launch clusters on that chip.
  bool hipHasClusters = false;
  bool hasMemoryPools = true, hasCooperativeLaunch = true;
  int multiprocessors = 10, ctasPerMultiprocessor = 2;
  int maxSharedBytes = 232448;
  unsigned largestCluster = 16;
  size_t memoryBytes = size_t{1} << 28;
  size_t parameterCount = 0;
  /// What waiting gives, as after a kernel's fault.
  Status fault = kSuccess;
  /// Stands for the kernel.
  std::function<void(const Launch &)> run;

  // What a test may look at.
  std::vector<Launch> launches;
  std::vector<TensorMap> tensorMaps;
  std::deque<Function> functions;
  int fills = 0;
  /// The size of each live allocation.
  std::map<char *, size_t> allocations;

  void beginCapture(void *stream) { captures[stream]; }
  std::vector<Work> endCapture(void *stream) { return captures.extract(stream).mapped(); }
  void replay(const std::vector<Work> &graph, void *stream);

  // What the entry points share. Each fails unless a device is current.
  Status allocate(void **memory, size_t bytes, bool inStream = false, void *stream = nullptr);
  Status deallocate(void *memory, bool inStream = false, void *stream = nullptr);
  Status fill(void *memory, unsigned char value, size_t bytes, void *stream);
  Status enqueue(void *stream, Work work);
  Status load(void **module, const void *image);
  Status launch(Launch launch, void **parameters);
  Status wait();
  /// For a call that a capture in the global mode forbids to every thread but a relaxed one.
  Status checkUnsafeCall() const;
  bool isCapturing(void *stream) const { return captures.contains(stream); }

  std::map<void *, std::deque<Work>> streams;
  std::map<void *, std::vector<Work>> captures;
  /// Freed memory is kept, so that an address is never seen twice.
  std::deque<std::vector<char>> blocks;
};

/// The one driver, locked for as long as the result lives.
struct Locked {
  Driver *operator->() const { return &driver; }

  Driver &driver;
  std::unique_lock<std::recursive_mutex> lock;
};
Locked getDriver();

/// The calling thread's device, or -1; and its capture mode.
int &getCurrentDevice();
int &getCaptureMode();

/// The file that holds all this.
const char *getLibraryPath();

} // namespace standin

// For tests in other languages.
extern "C" {

/// Describes the GPU, before it is opened. `chip` is as in `sm_87` or `gfx942`, and `version` is
/// that of its vendor's driver, or 0 to keep it. A multiprocessor then holds one CTA, which is the
/// least that a real one does.
void standInDescribe(const char *chip, int sharedBytes, int multiprocessors, int largestCluster,
                     int version, bool hasMemoryPools);
/// The launches so far, and the image of the last.
size_t standInCountLaunches();
const char *standInGetLastImage();
}

#endif // TILE_TEST_UNIT_RUNTIME_STANDINDRIVER_H
