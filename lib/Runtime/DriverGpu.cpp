// What the CUDA and HIP devices share: memory, streams, events and workspaces.
//
// A workspace is allocated, cleared and freed in the order of its stream, so that launches on other
// streams never share it and a captured graph repeats all three steps. That is three more calls,
// and one more operation on the device, which would be felt by a short scan. So a small workspace
// is instead the next part of a slab that belongs to the stream, and is cleared only when it is
// full.
//
// Without memory pools nothing can be freed in a stream's order. A launch that does not fit a slab
// then waits for its kernel, and a captured one leaves its workspace to the graph for good.

#include "DriverGpu.h"

#include "tile/Runtime/Targets.h"

#include <bit>
#include <cstring>
#include <dlfcn.h>

namespace mlir::tile::runtime {

constexpr int64_t kSlabBytes = int64_t{1} << 20;
constexpr int64_t kMaxBytesFromSlab = kSlabBytes / 8;
/// Nothing says when a stream is destroyed, so this bounds what dead streams can hold.
constexpr int kMaxSlabs = 64, kMaxScratches = 4;
constexpr int64_t kScratchBytes = int64_t{32} << 20;
/// What the pool may keep from the rest of the process while it is not in use.
constexpr uint64_t kPoolKeepsBytes = uint64_t{128} << 20;

Result<Library> Library::open(const char *path) {
  Library library;
  library.handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!library.handle)
    return Error{Error::Launch, dlerror()};
  return library;
}

void *Library::findSymbol(const char *name) {
  void *symbol = dlsym(handle, name);
  if (!symbol && !missing)
    missing = name;
  return symbol;
}

Error DriverGpu::describeFailure(DriverStatus status, const char *action) const {
  return {Error::Launch,
          "GPU " + std::to_string(ordinal) + " could not " + action + ": " + describe(status)};
}

std::string DriverGpu::describeGpu() const {
  return "GPU " + std::to_string(ordinal) + " (" + getName() + ")";
}

std::string DriverGpu::describeRelease() const {
  return std::to_string(info.release.first) + "." + std::to_string(info.release.second);
}

Error DriverGpu::describeUnsupported() const {
  return {Error::Launch, describeGpu() + " is " + info.architecture +
                             ", which is not supported; kernels run on " + listSupportedGpus() +
                             ", and on the simulator, with arrays on the host"};
}

Status DriverGpu::checkSharedBytes(const Code &code) const {
  if (code.sharedBytes <= info.sharedBytes)
    return {};
  return Error{Error::Launch, "'" + code.symbol + "' needs " + std::to_string(code.sharedBytes) +
                                  " bytes of shared memory, but a CTA of " + describeGpu() +
                                  " has " + std::to_string(info.sharedBytes) + "; compile it for " +
                                  getDefaultTarget() + ", or use smaller tiles or fewer stages"};
}

Error DriverGpu::describeWrongTarget(std::string_view target) const {
  return {Error::Launch, describeGpu() + " cannot run code for " + std::string(target) +
                             "; leave the target out, or give " + getDefaultTarget()};
}

Error DriverGpu::describeUnschedulable(const Code &code, DriverStatus status) const {
  bool clustered = code.cluster > 1;
  return {Error::Launch,
          describeGpu() + " cannot schedule '" + code.symbol + "' as " +
              (clustered ? "clusters of " + std::to_string(code.cluster) + " CTAs" : "CTAs") +
              " with " + std::to_string(code.threads) + " threads and " +
              std::to_string(code.sharedBytes) + " bytes of shared memory each" +
              (status ? ": " + describe(status) : "") +
              (clustered ? "; lower num_ctas" : "; lower num_warps")};
}

Result<void *> DriverGpu::allocate(int64_t bytes) {
  RelaxedScope scope(*this);
  void *memory = nullptr;
  if (DriverStatus status = common.allocate(&memory, std::max<int64_t>(bytes, 1)))
    return describeFailure(status, "allocate memory");
  return memory;
}

Status DriverGpu::deallocate(void *memory) {
  RelaxedScope scope(*this);
  return check(common.deallocate(memory), "free memory");
}

Result<void *> DriverGpu::allocateMapped(int64_t bytes) {
  RelaxedScope scope(*this);
  void *memory = nullptr;
  if (DriverStatus status = common.allocateHost(&memory, bytes, mappedFlags))
    return describeFailure(status, "map memory for prints and assertions");
  return std::memset(memory, 0, bytes);
}

Status DriverGpu::copy(void *to, const void *from, int64_t bytes, Stream stream) {
  Scope scope(*this);
  DriverStatus status = bytes == 0 ? 0 : copyAsync(to, from, bytes, stream);
  return check(status ? status : common.waitForStream(stream), "copy memory");
}

Result<double> DriverGpu::time(Stream stream, const std::function<Status()> &enqueue) {
  Scope scope(*this);
  using Event = std::unique_ptr<void, DriverStatus (*)(void *)>;
  DriverStatus status = 0;
  auto create = [&] {
    void *event = nullptr;
    status = status ? status : common.createEvent(&event, 0);
    return Event(event, common.destroyEvent);
  };
  Event start = create(), end = create();
  if (status = status ? status : common.recordEvent(start.get(), stream); status != 0)
    return describeFailure(status, "start a timer");
  if (Status enqueued = enqueue(); enqueued.failed())
    return enqueued.takeError();

  float milliseconds = 0;
  status = common.recordEvent(end.get(), stream);
  status = status ? status : common.waitForStream(stream);
  status = status ? status : common.getElapsed(&milliseconds, start.get(), end.get());
  if (status)
    return describeFailure(status, "finish the work that is timed");
  return milliseconds;
}

Result<bool> DriverGpu::waitForStream(Stream stream) {
  RelaxedScope scope(*this);
  int capturing = 0;
  DriverStatus status = common.isCapturing(stream, &capturing);
  if (status = status || capturing ? status : common.waitForStream(stream); status != 0)
    return describeFailure(status, "finish a stream's work");
  return capturing == 0;
}

Status DriverGpu::waitForAll() {
  Scope scope(*this);
  return check(common.waitForAll(), "finish its work");
}

Result<bool> DriverGpu::isCapturing(Stream stream) {
  Scope scope(*this);
  int capturing = 0;
  if (DriverStatus status = common.isCapturing(stream, &capturing))
    return describeFailure(status, "use the stream");
  return capturing != 0;
}

Status DriverGpu::createPool() {
  PoolProperties properties{.device = ordinal};
  uint64_t threshold = kPoolKeepsBytes;
  void *created = nullptr;
  DriverStatus status = common.createPool(&created, &properties);
  status = status ? status
                  : common.setPoolAttribute(created, CommonApi::kPoolReleaseThreshold, &threshold);
  if (!status)
    pool = created;
  return check(status, "create a memory pool for workspaces");
}

Result<std::byte *> DriverGpu::allocateWorkspace(int64_t bytes, Stream stream) {
  std::lock_guard lock(mutex);
  if (info.hasMemoryPools && !pool)
    if (Status status = createPool(); status.failed())
      return status.takeError();
  void *memory = nullptr;
  if (DriverStatus status = pool ? common.allocateAsync(&memory, bytes, pool, stream)
                                 : common.allocate(&memory, bytes))
    return describeFailure(status,
                           ("allocate a workspace of " + std::to_string(bytes) + " bytes").c_str());
  return static_cast<std::byte *>(memory);
}

Status DriverGpu::freeWorkspace(std::byte *memory, Stream stream) {
  if (info.hasMemoryPools)
    return check(common.deallocateAsync(memory, stream), "free a workspace");
  Result<bool> finished = waitForStream(stream);
  if (finished.failed())
    return finished.takeError();
  return *finished ? check(common.deallocate(memory), "free a workspace") : Status();
}

Result<std::optional<unsigned long long>> DriverGpu::identify(Stream stream) {
  using Id = std::optional<unsigned long long>;
  unsigned long long id = std::bit_cast<uintptr_t>(stream);
  // HIP finishes a stream's work before its handle can serve another. But this one handle stands
  // for a different stream in each thread.
  constexpr unsigned long long kPerThread = 2;
  if (!common.getStreamId)
    return id == kPerThread ? Id() : Id(id);
  if (DriverStatus status = common.getStreamId(stream, &id))
    return describeFailure(status, "use the stream");
  return Id(id);
}

Result<DriverGpu::Slab *> DriverGpu::getSlab(Stream stream, bool spansGrids) {
  // A handle is a weaker name than an id, so it is relied on only where no pool can stand in.
  if (!common.getStreamId && info.hasMemoryPools)
    return nullptr;
  int capturing = 0;
  if (DriverStatus status = common.isCapturing(stream, &capturing))
    return describeFailure(status, "use the stream");
  if (capturing)
    return nullptr;
  Result<std::optional<unsigned long long>> known = identify(stream);
  if (known.failed())
    return known.takeError();
  std::optional<unsigned long long> id = *known;
  if (!id)
    return nullptr;

  auto find = [&] {
    return slabs.find(
        [&](const Slab &slab) { return slab.stream == id && slab.spansGrids == spansGrids; });
  };
  if (Slab *slab = find())
    return slab;
  std::lock_guard lock(mutex);
  if (Slab *slab = find(); slab || slabCount == kMaxSlabs)
    return slab;
  RelaxedScope scope(*this);
  Result<std::byte *> memory = allocateWorkspace(kSlabBytes, stream);
  if (memory.failed())
    return memory.takeError();
  ++slabCount;
  return slabs.add(*id, spansGrids, *memory, /*used=*/kSlabBytes, /*scratch=*/nullptr);
}

/// Puts the workspaces one after another, the zeroed ones first. The others go in `scratch`, if
/// set.
static void place(std::span<const Workspace> workspaces, std::byte *memory,
                  std::byte *scratch = nullptr) {
  for (bool zeroed : {true, false}) {
    memory = scratch && !zeroed ? scratch : memory;
    for (const Workspace &workspace : workspaces)
      if (workspace.zeroed == zeroed) {
        std::memcpy(static_cast<void *>(workspace.address), static_cast<void *>(&memory),
                    sizeof(memory));
        memory += getPaddedBytes(workspace);
      }
  }
}

bool DriverGpu::provideScratch(Slab &slab, Stream stream) {
  if (slab.scratch)
    return true;
  std::lock_guard lock(mutex);
  if (scratchCount == kMaxScratches)
    return false;
  RelaxedScope scope(*this);
  Result<std::byte *> memory = allocateWorkspace(kScratchBytes, stream);
  if (memory.failed())
    return false;
  slab.scratch = *memory;
  // The pool's threshold counts memory that is in use too.
  uint64_t threshold = kPoolKeepsBytes + (++scratchCount * kScratchBytes);
  common.setPoolAttribute(pool, CommonApi::kPoolReleaseThreshold, &threshold);
  return true;
}

Status DriverGpu::runInSlab(Slab &slab, const Request &request, int64_t bytes, std::byte *scratch) {
  if (slab.used + bytes > kSlabBytes) {
    if (DriverStatus status = common.fillAsync(slab.memory, 0, slab.used, request.stream))
      return describeFailure(status, "clear a workspace");
    slab.used = 0;
  }
  place(request.workspaces, slab.memory + slab.used, scratch);
  slab.used += bytes;
  return request.enqueue();
}

Status DriverGpu::runInOwnBlock(const Request &request, int64_t bytes, int64_t zeroedBytes) {
  RelaxedScope scope(*this);
  Result<std::byte *> memory = allocateWorkspace(bytes, request.stream);
  if (memory.failed())
    return memory.takeError();
  place(request.workspaces, *memory);
  DriverStatus cleared =
      zeroedBytes ? common.fillAsync(*memory, 0, zeroedBytes, request.stream) : 0;
  Status status = cleared ? describeFailure(cleared, "clear a workspace") : request.enqueue();
  Status freed = freeWorkspace(*memory, request.stream);
  return status.failed() ? std::move(status) : std::move(freed);
}

Status DriverGpu::run(const Request &request) {
  int64_t bytes = 0, zeroedBytes = 0;
  for (const Workspace &workspace : request.workspaces) {
    bytes += getPaddedBytes(workspace);
    zeroedBytes += workspace.zeroed ? getPaddedBytes(workspace) : 0;
  }
  int64_t most = info.hasMemoryPools ? kMaxBytesFromSlab : kSlabBytes;
  int64_t scratchBytes = info.hasMemoryPools ? kScratchBytes : 0;
  if (bytes <= most || (zeroedBytes <= most && bytes - zeroedBytes <= scratchBytes)) {
    Result<Slab *> slab = getSlab(request.stream, request.spansGrids);
    if (slab.failed())
      return slab.takeError();
    if (Slab *own = *slab) {
      std::lock_guard lock(own->mutex);
      if (bytes <= most)
        return runInSlab(*own, request, bytes, /*scratch=*/nullptr);
      if (provideScratch(*own, request.stream))
        return runInSlab(*own, request, zeroedBytes, own->scratch);
    }
  }
  return runInOwnBlock(request, bytes, zeroedBytes);
}

Status DriverGpu::launch(const Launch &launch, Starter &starter) {
  Scope scope(*this);
  auto start = [&] { return starter.start(launch); };
  if (launch.workspaces.empty())
    return start();
  return run({launch.workspaces, launch.stream, /*spansGrids=*/false, std::ref(start)});
}

Status DriverGpu::withWorkspaces(std::span<const Workspace> workspaces, Stream stream,
                                 const std::function<Status()> &enqueue) {
  Scope scope(*this);
  return run({workspaces, stream, /*spansGrids=*/true, enqueue});
}

} // namespace mlir::tile::runtime
