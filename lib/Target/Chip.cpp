// The table of chips.

#include "tile/Target/Chip.h"

#include "MatrixInstructions.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <limits>

using namespace mlir::tile;

// CUDA's limits are those of the Programming Guide's table of compute capabilities. HIP counts a
// launch's threads in 32 bits, and some of its versions wrap rather than refuse.
static constexpr int64_t kMaxCtas = std::numeric_limits<int32_t>::max();
static constexpr int64_t kCudaThreads = std::numeric_limits<int64_t>::max();
static constexpr int64_t kHipThreads = std::numeric_limits<uint32_t>::max();

// A buffer needs some data format, here 32-bit floats, although plain accesses ignore it. RDNA also
// has a bit that must be set, and a field that selects the check of raw offsets. gfx1250 has none.
static constexpr uint32_t kCdnaBuffer = (7 << 12) | (4 << 15);
static constexpr uint32_t kRdnaBuffer = kCdnaBuffer | (1 << 24) | (3 << 28);

// AMD's banks are those of its rocRoller's model, and of the measurements in nod-ai/amd-shark-ai.
// CDNA2 is taken to be like CDNA3. For gfx1250, LLVM gives their number, and neighbouring lanes are
// taken to be served together.
static constexpr Banks kCdna3Banks = {.wideReaders = {1, 2, 20}};
static constexpr Banks kCdna4Banks = {.longReadBytes = 256, .wideReaders = {1, 2, 12, 20}};
static constexpr Banks kCdna5Banks = {.bytes = 256, .longReadBytes = 256};

static constexpr Multiprocessor makeSm(int64_t warps, int64_t ctas, int64_t kibibytes) {
  return {warps, ctas, 65536, 8, kibibytes * 1024, 1024};
}
static constexpr Multiprocessor makeCu(int64_t kibibytes) {
  return {32, 16, 131072, 8, kibibytes * 1024, 0};
}
static constexpr Multiprocessor kWgp = {64, 32, 196608, 24, 131072, 0};

// Later GPUs compile the PTX of Blackwell's plain targets too. The PTX ISA keeps `setmaxnreg`, fast
// multicast and block scales for the specific ones. Only some cards take clusters past 8.
static constexpr Chip kSm100 = {.name = "sm_100",
                                .vendor = Vendor::Nvidia,
                                .computeCapability = 100,
                                .minPtxVersion = 86,
                                .warpSize = 32,
                                .maxThreadsPerCta = 1024,
                                .sharedBytes = 232448,
                                .maxCtas = kMaxCtas,
                                .maxThreadsPerLaunch = kCudaThreads,
                                .multiprocessor = makeSm(64, 32, 228),
                                .hasPartialBarrier = true,
                                .maxCluster = 8,
                                .hasPeerShared = true,
                                .hasAsyncCopy = true,
                                .hasLoadMatrix = true,
                                .hasStoreMatrix = true,
                                .hasBulkCopy = true,
                                .hasDependentLaunch = true,
                                .hasWordAtomics = true,
                                .hasFp8Conversions = true,
                                .getMatrixInstructions = getAdaInstructions};
static constexpr Chip kSm120 = {.name = "sm_120",
                                .vendor = Vendor::Nvidia,
                                .computeCapability = 120,
                                .minPtxVersion = 87,
                                .warpSize = 32,
                                .maxThreadsPerCta = 1024,
                                .sharedBytes = 101376,
                                .maxCtas = kMaxCtas,
                                .maxThreadsPerLaunch = kCudaThreads,
                                .multiprocessor = makeSm(48, 24, 100),
                                .hasPartialBarrier = true,
                                .maxCluster = 8,
                                .hasPeerShared = true,
                                .hasAsyncCopy = true,
                                .hasLoadMatrix = true,
                                .hasStoreMatrix = true,
                                .hasBulkCopy = true,
                                .needsLocalBulkLoads = true,
                                .hasDependentLaunch = true,
                                .hasWordAtomics = true,
                                .hasFp8Conversions = true,
                                .getMatrixInstructions = getAdaInstructions};

static constexpr Chip makeSpecific(Chip chip, llvm::StringLiteral name, int64_t capability,
                                   int64_t ptxVersion,
                                   std::vector<MatrixInstruction> (*getInstructions)()) {
  chip.name = name;
  chip.computeCapability = capability;
  chip.isArchSpecific = true;
  chip.minPtxVersion = ptxVersion;
  chip.getMatrixInstructions = getInstructions;
  return chip;
}

static constexpr Chip withTensorMemory(Chip chip) {
  chip.hasRegisterHandoff = chip.hasBulkMulticast = true;
  chip.tensorColumns = 512;
  return chip;
}

static constexpr std::array kChips = {
    Chip{.name = "sm_80",
         .vendor = Vendor::Nvidia,
         .computeCapability = 80,
         .minPtxVersion = 70,
         .warpSize = 32,
         .maxThreadsPerCta = 1024,
         .sharedBytes = 166912,
         .maxCtas = kMaxCtas,
         .maxThreadsPerLaunch = kCudaThreads,
         .multiprocessor = makeSm(64, 32, 164),
         .hasPartialBarrier = true,
         .hasAsyncCopy = true,
         .hasLoadMatrix = true,
         .getMatrixInstructions = getAmpereInstructions},
    Chip{.name = "sm_86",
         .vendor = Vendor::Nvidia,
         .computeCapability = 86,
         .minPtxVersion = 71,
         .warpSize = 32,
         .maxThreadsPerCta = 1024,
         .sharedBytes = 101376,
         .maxCtas = kMaxCtas,
         .maxThreadsPerLaunch = kCudaThreads,
         .multiprocessor = makeSm(48, 16, 100),
         .hasPartialBarrier = true,
         .hasAsyncCopy = true,
         .hasLoadMatrix = true,
         .getMatrixInstructions = getAmpereInstructions},
    Chip{.name = "sm_89",
         .vendor = Vendor::Nvidia,
         .computeCapability = 89,
         .minPtxVersion = 78,
         .warpSize = 32,
         .maxThreadsPerCta = 1024,
         .sharedBytes = 101376,
         .maxCtas = kMaxCtas,
         .maxThreadsPerLaunch = kCudaThreads,
         .multiprocessor = makeSm(48, 24, 100),
         .hasPartialBarrier = true,
         .hasAsyncCopy = true,
         .hasLoadMatrix = true,
         .hasFp8Conversions = true,
         .hasNarrowFp8Sums = true,
         .getMatrixInstructions = getAdaInstructions},
    Chip{.name = "sm_90a",
         .vendor = Vendor::Nvidia,
         .computeCapability = 90,
         .isArchSpecific = true,
         .minPtxVersion = 80,
         .warpSize = 32,
         .maxThreadsPerCta = 1024,
         .sharedBytes = 232448,
         .maxCtas = kMaxCtas,
         .maxThreadsPerLaunch = kCudaThreads,
         .multiprocessor = makeSm(64, 32, 228),
         .hasRegisterHandoff = true,
         .hasPartialBarrier = true,
         .maxCluster = 16,
         .hasPeerShared = true,
         .hasAsyncCopy = true,
         .hasLoadMatrix = true,
         .hasStoreMatrix = true,
         .hasBulkCopy = true,
         .hasBulkMulticast = true,
         .hasDependentLaunch = true,
         .hasWordAtomics = true,
         .hasFp8Conversions = true,
         .hasNarrowFp8Sums = true,
         .getMatrixInstructions = getHopperInstructions},
    kSm100,
    makeSpecific(withTensorMemory(kSm100), "sm_100a", 100, 86, getBlackwellInstructions),
    makeSpecific(withTensorMemory(kSm100), "sm_103a", 103, 88, getBlackwellUltraInstructions),
    kSm120,
    makeSpecific(kSm120, "sm_120a", 120, 87, getBlackwellRtxInstructions),
    Chip{.name = "gfx90a",
         .vendor = Vendor::Amd,
         .warpSize = 64,
         .maxThreadsPerCta = 1024,
         .sharedBytes = 65536,
         .maxCtas = kMaxCtas,
         .maxThreadsPerLaunch = kHipThreads,
         .maxRegisters = 512,
         .multiprocessor = makeCu(64),
         .bufferFlags = kCdnaBuffer,
         .flushesMatrixSubnormals = true,
         .banks = kCdna3Banks,
         .getMatrixInstructions = getCdna2Instructions},
    Chip{.name = "gfx942",
         .vendor = Vendor::Amd,
         .warpSize = 64,
         .maxThreadsPerCta = 1024,
         .sharedBytes = 65536,
         .maxCtas = kMaxCtas,
         .maxThreadsPerLaunch = kHipThreads,
         .maxRegisters = 512,
         .multiprocessor = makeCu(64),
         .bufferFlags = kCdnaBuffer,
         .hasFnuzFloats = true,
         .banks = kCdna3Banks,
         .getMatrixInstructions = getCdna3Instructions},
    Chip{.name = "gfx950",
         .vendor = Vendor::Amd,
         .warpSize = 64,
         .maxThreadsPerCta = 1024,
         .sharedBytes = 163840,
         .maxCtas = kMaxCtas,
         .maxThreadsPerLaunch = kHipThreads,
         .maxRegisters = 512,
         .multiprocessor = makeCu(160),
         .bufferFlags = kCdnaBuffer,
         .hasFp8Conversions = true,
         .banks = kCdna4Banks,
         .getMatrixInstructions = getCdna4Instructions},
    Chip{.name = "gfx1100",
         .vendor = Vendor::Amd,
         .warpSize = 32,
         .maxThreadsPerCta = 1024,
         .sharedBytes = 65536,
         .maxCtas = kMaxCtas,
         .maxThreadsPerLaunch = kHipThreads,
         .maxRegisters = 256,
         .multiprocessor = kWgp,
         .bufferFlags = kRdnaBuffer,
         .getMatrixInstructions = getRdna3Instructions},
    Chip{.name = "gfx1151",
         .vendor = Vendor::Amd,
         .warpSize = 32,
         .maxThreadsPerCta = 1024,
         .sharedBytes = 65536,
         .maxCtas = kMaxCtas,
         .maxThreadsPerLaunch = kHipThreads,
         .maxRegisters = 256,
         .multiprocessor = kWgp,
         .bufferFlags = kRdnaBuffer,
         .getMatrixInstructions = getRdna3Instructions},
    Chip{.name = "gfx1200",
         .vendor = Vendor::Amd,
         .warpSize = 32,
         .maxThreadsPerCta = 1024,
         .sharedBytes = 65536,
         .maxCtas = kMaxCtas,
         .maxThreadsPerLaunch = kHipThreads,
         .maxRegisters = 256,
         .multiprocessor = kWgp,
         .bufferFlags = kRdnaBuffer,
         .hasFp8Conversions = true,
         .getMatrixInstructions = getRdna4Instructions},
    Chip{.name = "gfx1201",
         .vendor = Vendor::Amd,
         .warpSize = 32,
         .maxThreadsPerCta = 1024,
         .sharedBytes = 65536,
         .maxCtas = kMaxCtas,
         .maxThreadsPerLaunch = kHipThreads,
         .maxRegisters = 256,
         .multiprocessor = kWgp,
         .bufferFlags = kRdnaBuffer,
         .hasFp8Conversions = true,
         .getMatrixInstructions = getRdna4Instructions},
    Chip{.name = "gfx1250",
         .vendor = Vendor::Amd,
         .warpSize = 32,
         .maxThreadsPerCta = 1024,
         .sharedBytes = 327680,
         .maxCtas = kMaxCtas,
         .maxThreadsPerLaunch = kHipThreads,
         .maxRegisters = 1024,
         .maxCluster = 16,
         .hasTransposingLoad = true,
         .hasTensorMover = true,
         .bufferFlags = 0,
         .hasFp8Conversions = true,
         .banks = kCdna5Banks,
         .getMatrixInstructions = getCdna5Instructions},
};

bool Chip::hasGroupedProducts() const {
  return llvm::any_of(getMatrixInstructions(),
                      [](const MatrixInstruction &instruction) { return instruction.grouped; });
}

llvm::ArrayRef<Chip> mlir::tile::getChips() { return kChips; }

const Chip *mlir::tile::findChip(llvm::StringRef name) {
  const Chip *chip = llvm::find_if(kChips, [&](const Chip &row) { return row.name == name; });
  return chip == kChips.end() ? nullptr : chip;
}

std::string mlir::tile::describeUnknownChip(llvm::StringRef name) {
  std::string message;
  llvm::raw_string_ostream os(message);
  os << "unknown chip '" << name << "'; choose one of ";
  llvm::interleaveComma(kChips, os, [&](const Chip &chip) { os << chip.name; });
  return message;
}

int64_t Chip::countCtasByRegisters(int64_t threads, int64_t registers) const {
  constexpr int64_t kSchedulers = 4;
  auto each = static_cast<int64_t>(
      llvm::alignTo(std::max<int64_t>(registers, 1), multiprocessor.registerStep));
  return multiprocessor.registers / kSchedulers / (each * warpSize) * kSchedulers /
         (threads / warpSize);
}

std::string Chip::describeOccupancy(int64_t threads, int64_t registers, int64_t bytes) const {
  const Multiprocessor &all = multiprocessor;
  if (all.warps == 0)
    return {};
  int64_t warps = threads / warpSize;
  std::pair<int64_t, const char *> least = {all.ctas, "the chip's count of CTAs"};
  auto limit = [&](int64_t ctas, const char *cause) {
    least = ctas <= least.first ? std::pair(ctas, cause) : least;
  };
  limit(all.warps / warps, "threads");
  if (registers != 0)
    limit(countCtasByRegisters(threads, registers), "registers");
  if (bytes != 0)
    limit(all.sharedBytes / (bytes + all.reservedBytes), "shared memory");
  return llvm::formatv("{0} CTA{1} per multiprocessor ({2} of {3} warps), limited by {4}",
                       least.first, least.first == 1 ? "" : "s", least.first * warps, all.warps,
                       least.second);
}
