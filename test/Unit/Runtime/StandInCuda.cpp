// The stand-in's CUDA entry points. They are defined against NVIDIA's own header, so the tests
// check the runtime's names, numbers and structs against it.

#include "StandInDriver.h"

#include <bit>
#include <cstdlib>
#include <cstring>
#include <cuda.h>
#include <elf.h>
#include <utility>

using standin::getCurrentDevice;
using standin::getDriver;

static CUresult give(standin::Status status) { return static_cast<CUresult>(status); }
static CUresult require(bool valid) { return valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE; }
static standin::Function &unwrap(CUfunction handle) {
  return *reinterpret_cast<standin::Function *>(handle);
}
static void *toPointer(CUdeviceptr address) { return std::bit_cast<void *>(address); }
static void **toPointer(CUdeviceptr *address) { return reinterpret_cast<void **>(address); }

/// A context is an element of this.
static char contexts[8];

static standin::Launch describe(const CUlaunchConfig &config, CUfunction function) {
  standin::Launch launch{
      &unwrap(function), config.gridDimX, config.blockDimX, config.sharedMemBytes, 1, false,
      config.hStream};
  for (unsigned k = 0; k < config.numAttrs; ++k) {
    const CUlaunchAttribute &attribute = config.attrs[k];
    auto shape = attribute.value.clusterDim;
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION && shape.y == 1 && shape.z == 1)
      launch.cluster = shape.x;
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
      launch.cooperative = attribute.value.cooperative;
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
      launch.startsEarly = attribute.value.programmaticStreamSerializationAllowed;
  }
  return launch;
}

/// Whether this GPU and this driver take a cubin or PTX. Any other text passes.
static CUresult checkImage(const char *image) {
  auto driver = getDriver();
  int capability = 10 * driver->major + driver->minor;
  if (std::strncmp(image, ELFMAG, SELFMAG) == 0) {
    Elf64_Ehdr header;
    std::memcpy(&header, image, sizeof(header));
    // CUDA 13 writes version 8 of the format. 12.8 does so only for the chips that came with it.
    bool isNew = header.e_ident[EI_ABIVERSION] >= 8;
    int chip = static_cast<int>(header.e_flags >> (isNew ? 8 : 0) & 0xff);
    if (isNew && driver->cudaVersion < (chip < 100 ? 13000 : 12080))
      return CUDA_ERROR_INVALID_IMAGE;
    return chip / 10 == driver->major && chip <= capability ? CUDA_SUCCESS
                                                            : CUDA_ERROR_NO_BINARY_FOR_GPU;
  }
  const char *version = std::strstr(image, ".version "),
             *target = std::strstr(image, ".target sm_");
  if (!version || !target)
    return CUDA_SUCCESS;
  // PTX 7.1 came with CUDA 11.1, and so on, until 8.6 came with 12.7.
  char *end = nullptr;
  int64_t major = std::strtol(version + 9, &end, 10), minor = std::strtol(end + 1, nullptr, 10);
  if (1000 * (major + 4) + 10 * (minor + (major == 8 && minor >= 6)) > driver->cudaVersion)
    return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
  int64_t chip = std::strtol(target + 11, &end, 10);
  return chip == capability || (chip < capability && *end != 'a') ? CUDA_SUCCESS
                                                                  : CUDA_ERROR_INVALID_PTX;
}

// NOLINTBEGIN(readability-*): the header names the functions and their parameters.

CUresult cuInit(unsigned flags) {
  return getDriver()->devices == 0 ? CUDA_ERROR_NO_DEVICE : require(flags == 0);
}

CUresult cuGetErrorName(CUresult status, const char **name) {
  *name = status == CUDA_ERROR_NO_DEVICE         ? "CUDA_ERROR_NO_DEVICE"
          : status == CUDA_ERROR_OUT_OF_MEMORY   ? "CUDA_ERROR_OUT_OF_MEMORY"
          : status == CUDA_ERROR_ILLEGAL_ADDRESS ? "CUDA_ERROR_ILLEGAL_ADDRESS"
                                                 : nullptr;
  return require(*name);
}

CUresult cuGetErrorString(CUresult, const char **text) {
  *text = "it went wrong";
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version) {
  *version = getDriver()->cudaVersion;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
  *count = getDriver()->devices;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  *device = ordinal;
  return ordinal >= 0 && ordinal < getDriver()->devices ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice) {
  std::strncpy(name, "Stand-in", size);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice) {
  auto driver = getDriver();
  std::map<CUdevice_attribute, int> values = {
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, driver->major},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, driver->minor},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, driver->multiprocessors},
      {CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, driver->hasMemoryPools},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, driver->maxSharedBytes}};
  bool known = values.contains(attribute);
  *value = values[attribute];
  return require(known);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  *context = reinterpret_cast<CUcontext>(contexts + device);
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context) {
  *context =
      getCurrentDevice() < 0 ? nullptr : reinterpret_cast<CUcontext>(contexts + getCurrentDevice());
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  getCurrentDevice() =
      context ? static_cast<int>(reinterpret_cast<char *>(context) - contexts) : -1;
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count,
                            CUjit_option *options, void **values) {
  if (CUresult refusal = checkImage(static_cast<const char *>(image)))
    return refusal;
  standin::Status status = getDriver()->load(reinterpret_cast<void **>(module), image);
  if (status && count == 2 && options[0] == CU_JIT_ERROR_LOG_BUFFER &&
      options[1] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)
    std::strncpy(static_cast<char *>(values[0]), "the image is empty",
                 std::bit_cast<size_t>(values[1]));
  return give(status);
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  *function = reinterpret_cast<CUfunction>(module);
  unwrap(*function).name = name;
  return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  if (attribute == CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED) {
    unwrap(function).allowsLargeClusters = value;
    return CUDA_SUCCESS;
  }
  unwrap(function).maxSharedBytes = value;
  return require(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES &&
                 value <= getDriver()->maxSharedBytes);
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *count, CUfunction function, int,
                                                     size_t sharedBytes) {
  bool fits = sharedBytes <= static_cast<size_t>(unwrap(function).maxSharedBytes);
  *count = fits ? getDriver()->ctasPerMultiprocessor : 0;
  return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxActiveClusters(int *count, CUfunction function,
                                      const CUlaunchConfig *config) {
  auto driver = getDriver();
  standin::Launch launch = describe(*config, function);
  if (launch.ctas % launch.cluster != 0 ||
      (launch.cluster > 8 && !launch.function->allowsLargeClusters))
    return CUDA_ERROR_INVALID_CLUSTER_SIZE;
  int ctas = driver->multiprocessors * driver->ctasPerMultiprocessor;
  *count = launch.cluster > driver->largestCluster ? 0 : ctas / static_cast<int>(launch.cluster);
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **parameters,
                          void **extra) {
  if (extra || config->gridDimX > INT32_MAX || config->gridDimY != 1 || config->gridDimZ != 1 ||
      config->blockDimY != 1 || config->blockDimZ != 1)
    return CUDA_ERROR_INVALID_VALUE;
  return give(getDriver()->launch(describe(*config, function), parameters));
}

CUresult cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank,
                                void *data, const cuuint64_t *extents, const cuuint64_t *strides,
                                const cuuint32_t *box, const cuuint32_t *steps,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  if (getDriver()->major < 9)
    return CUDA_ERROR_NOT_SUPPORTED;
  std::map<int, unsigned> sizes = {{CU_TENSOR_MAP_DATA_TYPE_UINT8, 1},
                                   {CU_TENSOR_MAP_DATA_TYPE_UINT16, 2},
                                   {CU_TENSOR_MAP_DATA_TYPE_UINT32, 4},
                                   {CU_TENSOR_MAP_DATA_TYPE_UINT64, 8}};
  std::map<int, unsigned> spans = {{CU_TENSOR_MAP_SWIZZLE_32B, 32},
                                   {CU_TENSOR_MAP_SWIZZLE_64B, 64},
                                   {CU_TENSOR_MAP_SWIZZLE_128B, 128}};
  unsigned rowBytes = box[0] * sizes[type];
  bool valid =
      getCurrentDevice() >= 0 && std::bit_cast<uintptr_t>(map) % 64 == 0 && rank >= 1 &&
      rank <= 5 && std::bit_cast<uintptr_t>(data) % 16 == 0 && rowBytes != 0 &&
      rowBytes % 16 == 0 && (swizzle == CU_TENSOR_MAP_SWIZZLE_NONE || rowBytes <= spans[swizzle]) &&
      interleave == CU_TENSOR_MAP_INTERLEAVE_NONE &&
      promotion == CU_TENSOR_MAP_L2_PROMOTION_L2_128B && fill == CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE;
  for (unsigned k = 0; valid && k < rank; ++k)
    valid = extents[k] >= 1 && extents[k] <= uint64_t{1} << 32 && box[k] >= 1 && box[k] <= 256 &&
            steps[k] == 1 && (k == 0 || (strides[k - 1] % 16 == 0 && strides[k - 1] >> 40 == 0));
  if (!valid)
    return CUDA_ERROR_INVALID_VALUE;
  auto driver = getDriver();
  driver->tensorMaps.push_back({static_cast<int>(sizes[type]),
                                static_cast<int>(spans[swizzle]),
                                data,
                                {extents, extents + rank},
                                {strides, strides + rank - 1},
                                {box, box + rank}});
  map->opaque[0] = driver->tensorMaps.size();
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *memory, size_t bytes) {
  return give(getDriver()->allocate(toPointer(memory), bytes));
}

CUresult cuMemFree(CUdeviceptr memory) { return give(getDriver()->deallocate(toPointer(memory))); }

CUresult cuMemHostAlloc(void **memory, size_t bytes, unsigned flags) {
  if (flags != (CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP))
    return CUDA_ERROR_INVALID_VALUE;
  return give(getDriver()->allocate(memory, bytes));
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties) {
  if (!getDriver()->hasMemoryPools)
    return CUDA_ERROR_NOT_SUPPORTED;
  CUmemPoolProps expected{};
  expected.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  expected.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  expected.location.id = getCurrentDevice();
  *pool = reinterpret_cast<CUmemoryPool>(contexts);
  if (standin::Status status = getDriver()->checkUnsafeCall())
    return give(status);
  // The driver wants every other byte to be zero.
  // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison)
  return require(std::memcmp(properties, &expected, sizeof(expected)) == 0);
}

CUresult cuMemPoolSetAttribute(CUmemoryPool, CUmemPool_attribute attribute, void *) {
  return require(attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD);
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *memory, size_t bytes, CUmemoryPool pool,
                                 CUstream stream) {
  return pool ? give(getDriver()->allocate(toPointer(memory), bytes, true, stream))
              : require(false);
}

CUresult cuMemFreeAsync(CUdeviceptr memory, CUstream stream) {
  return give(getDriver()->deallocate(toPointer(memory), true, stream));
}

CUresult cuMemsetD8Async(CUdeviceptr memory, unsigned char value, size_t bytes, CUstream stream) {
  return give(getDriver()->fill(toPointer(memory), value, bytes, stream));
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return give(
      getDriver()->enqueue(stream, [=] { std::memcpy(toPointer(to), toPointer(from), bytes); }));
}

CUresult cuCtxSynchronize() { return give(getDriver()->wait()); }

CUresult cuStreamSynchronize(CUstream stream) {
  auto driver = getDriver();
  return driver->isCapturing(stream) ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : give(driver->wait());
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
  *status = getDriver()->isCapturing(stream) ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                             : CU_STREAM_CAPTURE_STATUS_NONE;
  return CUDA_SUCCESS;
}

CUresult cuStreamGetId(CUstream stream, unsigned long long *id) {
  *id = std::bit_cast<uintptr_t>(stream) + 1;
  return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
  static_assert(CU_STREAM_CAPTURE_MODE_GLOBAL == 0 && CU_STREAM_CAPTURE_MODE_RELAXED == 2);
  *mode = static_cast<CUstreamCaptureMode>(std::exchange(standin::getCaptureMode(), *mode));
  return CUDA_SUCCESS;
}

// An event holds the number of launches before it, each of which takes a millisecond.

CUresult cuEventCreate(CUevent *event, unsigned flags) {
  *event = reinterpret_cast<CUevent>(new size_t);
  return require(flags == CU_EVENT_DEFAULT);
}

CUresult cuEventRecord(CUevent event, CUstream) {
  *reinterpret_cast<size_t *>(event) = getDriver()->launches.size();
  return CUDA_SUCCESS;
}

// The header gives this name to a version that drivers before CUDA 12.8 lack.
#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
  *milliseconds =
      static_cast<float>(*reinterpret_cast<size_t *>(end) - *reinterpret_cast<size_t *>(start));
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
  delete reinterpret_cast<size_t *>(event);
  return CUDA_SUCCESS;
}

// NOLINTEND(readability-*)
