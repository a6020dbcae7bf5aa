// NVIDIA GPUs, through the CUDA driver.

#include "CudaApi.h"

#include "tile/Runtime/Targets.h"

#include <algorithm>
#include <bit>

namespace mlir::tile::runtime::cuda {
namespace {

/// What a kernel may have without opting in.
constexpr int64_t kPlainSharedBytes = int64_t{48} << 10;
constexpr int64_t kPortableCluster = 8;

class CudaGpu : public DriverGpu {
public:
  explicit CudaGpu(int ordinal) : DriverGpu(ordinal) {}
  /// Opens the driver, but not yet the GPU.
  static Result<std::shared_ptr<CudaGpu>> bind(int ordinal, const char *path);
  Status open();
  Result<int> count() const;

  Result<Format> getFormat(std::string_view target) const override;
  /// A driver refuses the cubins of a later major release of CUDA, but can compile their PTX.
  std::optional<Format> getFallback(const Code &code) const override {
    return code.bytes.starts_with("\177ELF") ? std::optional(Format::Assembly) : std::nullopt;
  }
  Result<std::unique_ptr<Executable>> load(const Code &code) override;
  Status encodeTensorMap(const TensorMapInfo &info, TensorMap &map) override;

  Api api{};

private:
  void findEntryPoints(Library &library);
  Result<void *> loadFunction(const Code &code);

  std::optional<intptr_t> enter() override {
    void *current = nullptr;
    api.getContext(&current);
    if (current == context)
      return std::nullopt;
    api.setContext(context);
    return std::bit_cast<intptr_t>(current);
  }
  void leave(intptr_t previous) override { api.setContext(std::bit_cast<void *>(previous)); }

  DriverStatus copyAsync(void *to, const void *from, size_t bytes, Stream stream) override {
    return api.copyAsync(to, from, bytes, stream);
  }

  std::string describe(DriverStatus status) const override {
    const char *symbol = nullptr, *text = nullptr;
    if (api.getErrorName(status, &symbol) || api.getErrorString(status, &text))
      return "CUDA error " + std::to_string(status);
    return std::string(text) + " (" + symbol + ")";
  }

  void *context = nullptr;
  int capability = 0;
};

/// The first release whose graphs can hold a programmatic dependent launch.
constexpr std::pair kCapturesDependentLaunches(12, 3);

class CudaExecutable final : public Executable, DriverGpu::Starter {
public:
  CudaExecutable(CudaGpu &gpu, void *function, const Code &code)
      : gpu(gpu), function(function), threads(code.threads), cluster(code.cluster),
        sharedBytes(code.sharedBytes),
        startsEarly(code.awaitsStream && gpu.getInfo().release >= kCapturesDependentLaunches) {}

  /// Opts into what the kernel needs, and finds how much of it the device holds.
  DriverStatus configure() {
    const Api &api = gpu.api;
    DriverStatus status = 0;
    if (sharedBytes > kPlainSharedBytes)
      status =
          api.setFunctionAttribute(function, kMaxDynamicSharedBytes, static_cast<int>(sharedBytes));
    if (!status && cluster > kPortableCluster)
      status = api.setFunctionAttribute(function, kAllowLargeClusters, 1);
    if (status)
      return status;
    if (cluster > 1) {
      Geometry geometry(*this, cluster, /*cooperative=*/false, /*stream=*/nullptr);
      return api.getActiveClusters(&resident, function, &geometry.config);
    }
    status = api.getActiveCtas(&resident, function, static_cast<int>(threads), sharedBytes);
    resident *= static_cast<int>(gpu.getInfo().multiprocessors);
    return status;
  }

  int64_t getResidentClusters() const override { return resident; }

  Status launch(const Launch &launch) override {
    if (launch.ctas > INT32_MAX)
      return Error{Error::Launch, "CUDA cannot launch " + std::to_string(launch.ctas) + " CTAs"};
    return gpu.launch(launch, *this);
  }

private:
  struct Geometry {
    Geometry(const CudaExecutable &kernel, int64_t ctas, bool cooperative, Stream stream)
        : config{{static_cast<unsigned>(ctas), 1, 1},
                 {kernel.threads, 1, 1},
                 kernel.sharedBytes,
                 stream,
                 attributes,
                 0} {
      if (kernel.cluster > 1)
        attributes[config.attributeCount++] = {LaunchAttribute::kClusterShape,
                                               {kernel.cluster, 1, 1}};
      if (cooperative)
        attributes[config.attributeCount++] = {LaunchAttribute::kCooperative, {1}};
      else if (kernel.startsEarly)
        attributes[config.attributeCount++] = {LaunchAttribute::kDependentLaunch, {1}};
    }

    LaunchAttribute attributes[2];
    LaunchConfig config;
  };

  Status start(const Launch &launch) override {
    Geometry geometry(*this, launch.ctas, launch.cooperative, launch.stream);
    return gpu.check(gpu.api.launch(&geometry.config, function, launch.parameters.data(), nullptr),
                     "launch the kernel");
  }

  CudaGpu &gpu;
  void *function;
  unsigned threads, cluster, sharedBytes;
  bool startsEarly;
  int resident = 0;
};

void CudaGpu::findEntryPoints(Library &library) {
  library.find("cuGetErrorName", api.getErrorName);
  library.find("cuGetErrorString", api.getErrorString);
  library.find("cuInit", api.init);
  library.find("cuDeviceGet", api.getDevice);
  library.find("cuDeviceGetName", api.getDeviceName);
  library.find("cuDeviceGetAttribute", api.getDeviceAttribute);
  library.find("cuDevicePrimaryCtxRetain", api.retainPrimaryContext);
  library.find("cuCtxGetCurrent", api.getContext);
  library.find("cuCtxSetCurrent", api.setContext);
  library.find("cuModuleLoadDataEx", api.loadModule);
  library.find("cuModuleGetFunction", api.getFunction);
  library.find("cuFuncSetAttribute", api.setFunctionAttribute);
  library.find("cuOccupancyMaxActiveBlocksPerMultiprocessor", api.getActiveCtas);
  library.find("cuOccupancyMaxActiveClusters", api.getActiveClusters);
  library.find("cuLaunchKernelEx", api.launch);
  library.find("cuMemcpyAsync", api.copyAsync);
  library.find("cuTensorMapEncodeTiled", api.encodeTensorMap);

  library.find("cuMemAlloc_v2", common.allocate);
  library.find("cuMemFree_v2", common.deallocate);
  library.find("cuMemHostAlloc", common.allocateHost);
  library.find("cuMemPoolCreate", common.createPool);
  library.find("cuMemPoolSetAttribute", common.setPoolAttribute);
  library.find("cuMemAllocFromPoolAsync", common.allocateAsync);
  library.find("cuMemFreeAsync", common.deallocateAsync);
  library.find("cuMemsetD8Async", common.fillAsync);
  library.find("cuCtxSynchronize", common.waitForAll);
  library.find("cuStreamSynchronize", common.waitForStream);
  library.find("cuStreamIsCapturing", common.isCapturing);
  library.find("cuStreamGetId", common.getStreamId);
  library.find("cuThreadExchangeStreamCaptureMode", common.exchangeCaptureMode);
  library.find("cuEventCreate", common.createEvent);
  library.find("cuEventRecord", common.recordEvent);
  library.find("cuEventElapsedTime", common.getElapsed);
  library.find("cuEventDestroy_v2", common.destroyEvent);
}

Result<std::shared_ptr<CudaGpu>> CudaGpu::bind(int ordinal, const char *path) {
  Result<Library> library = Library::open(path);
  if (library.failed())
    return Error{Error::Launch, "the NVIDIA driver is not installed (" +
                                    library.getError().message +
                                    "); install it, or use the simulator, with arrays on the host"};
  auto gpu = std::make_shared<CudaGpu>(ordinal);
  gpu->findEntryPoints(*library);
  if (const char *missing = library->getMissing())
    return Error{Error::Launch, "the NVIDIA driver lacks " + std::string(missing) +
                                    "; install release 525 or later, for CUDA 12.0"};
  // Without these it can still launch, though never early.
  library->find("cuDriverGetVersion", gpu->api.getDriverVersion);
  library->find("cuDeviceGetCount", gpu->api.countDevices);
  return gpu;
}

Result<int> CudaGpu::count() const {
  int devices = 0;
  DriverStatus status = api.init(0);
  if (status = status || !api.countDevices ? status : api.countDevices(&devices); status != 0)
    return Error{Error::Launch, "the NVIDIA driver finds no GPU: " + describe(status) +
                                    "; check nvidia-smi and CUDA_VISIBLE_DEVICES"};
  return devices;
}

Status CudaGpu::open() {
  int device = 0, major = 0, minor = 0, multiprocessors = 0, sharedBytes = 0;
  char name[256] = {};
  DriverStatus status = api.init(0);
  status = status ? status : api.getDevice(&device, ordinal);
  status = status ? status : api.getDeviceName(name, sizeof(name) - 1, device);
  for (auto [value, attribute] :
       {std::pair(&major, kMajorVersion), std::pair(&minor, kMinorVersion),
        std::pair(&multiprocessors, kMultiprocessors), std::pair(&sharedBytes, kMaxSharedBytes)})
    status = status ? status : api.getDeviceAttribute(value, attribute, device);
  if (status)
    return check(status, "be opened");

  int version = 0, hasPools = 0;
  if (api.getDriverVersion)
    api.getDriverVersion(&version);
  api.getDeviceAttribute(&hasPools, kHasMemoryPools, device);
  capability = 10 * major + minor;
  info = {.name = name,
          .architecture = "sm_" + std::to_string(capability),
          .targets = rankCudaTargets(capability, sharedBytes),
          .sharedBytes = sharedBytes,
          .multiprocessors = multiprocessors,
          .release = {version / 1000, version % 1000 / 10},
          .hasMemoryPools = hasPools != 0};
  if (info.targets.empty())
    return describeUnsupported();
  return check(api.retainPrimaryContext(&context, device), "be opened");
}

Result<Format> CudaGpu::getFormat(std::string_view target) const {
  const CudaTarget *row = std::ranges::find(kCudaTargets, target, &CudaTarget::name);
  if (row == std::end(kCudaTargets) || !row->runsOn(capability))
    return describeWrongTarget(target);
  return row->hasCubinFor(capability) ? Format::Binary : Format::Assembly;
}

Result<void *> CudaGpu::loadFunction(const Code &code) {
  char log[2048] = {};
  JitOption options[] = {kErrorLog, kErrorLogBytes};
  void *values[] = {log, std::bit_cast<void *>(sizeof(log) - 1)};
  void *module = nullptr, *function = nullptr;
  DriverStatus status = api.loadModule(&module, code.bytes.c_str(), 2, options, values);
  if (status = status ? status : api.getFunction(&function, module, code.symbol.c_str()); !status)
    return function;

  std::string message = describeGpu() + " could not load '" + code.symbol +
                        "': " + describe(status) + (*log ? "\n" : "") + log;
  if (status == kInvalidImage || status == kNoBinaryForGpu || status == kUnsupportedPtxVersion)
    message += "\nThe driver supports CUDA " + describeRelease() +
               ", which may be too old for this code. Update the driver, or assemble the kernel "
               "with a ptxas of CUDA " +
               std::to_string(info.release.first) + ", which TILEWRIGHT_PTXAS can name";
  return Error{Error::Launch, std::move(message)};
}

Result<std::unique_ptr<Executable>> CudaGpu::load(const Code &code) {
  if (Status status = checkSharedBytes(code); status.failed())
    return status.takeError();
  RelaxedScope scope(*this);
  Result<void *> function = loadFunction(code);
  if (function.failed())
    return function.takeError();
  auto executable = std::make_unique<CudaExecutable>(*this, *function, code);
  DriverStatus status = executable->configure();
  if (status || executable->getResidentClusters() == 0)
    return describeUnschedulable(code, status);
  return executable;
}

Status CudaGpu::encodeTensorMap(const TensorMapInfo &info, TensorMap &map) {
  // Elements are only moved, so they pass for the unsigned integers of their size.
  int type = info.elementBytes == 8 ? 4 : std::countr_zero(info.elementBytes);
  int swizzle = info.swizzle == 0 ? 0 : std::countr_zero(info.swizzle / 16);
  constexpr uint32_t steps[TensorMapInfo::kMaxRank] = {1, 1, 1, 1, 1};
  Scope scope(*this);
  return check(api.encodeTensorMap(&map, type, info.rank, info.data, info.extents.data(),
                                   info.strides.data() + 1, info.box.data(), steps, kNoInterleave,
                                   swizzle, kPromoteTo128Bytes, kFillWithZero),
               "encode a tensor map");
}

} // namespace
} // namespace mlir::tile::runtime::cuda

using namespace mlir::tile;

runtime::Result<std::shared_ptr<runtime::Gpu>> runtime::openCudaDevice(int ordinal,
                                                                       const char *library) {
  Result<std::shared_ptr<cuda::CudaGpu>> gpu = cuda::CudaGpu::bind(ordinal, library);
  if (gpu.failed())
    return gpu.takeError();
  if (Status status = (*gpu)->open(); status.failed())
    return status.takeError();
  return *gpu;
}

runtime::Result<int> runtime::countCudaDevices(const char *library) {
  Result<std::shared_ptr<cuda::CudaGpu>> gpu = cuda::CudaGpu::bind(0, library);
  if (gpu.failed())
    return gpu.takeError();
  return (*gpu)->count();
}
