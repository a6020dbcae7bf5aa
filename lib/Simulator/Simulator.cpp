// The simulator as one of the runtime's devices, with the limits that a driver enforces.

#include "tile/Simulator/Simulator.h"

#include "Host/Host.h"
#include "Machine/Journal.h"
#include "Machine/Machine.h"
#include "Machine/ProgramRaces.h"
#include "Models/TensorMap.h"
#include "tile/Support/LargeStack.h"
#include "tile/Target/Chip.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/FormatVariadic.h"

#include <cstring>
#include <mutex>

namespace mlir::tile::sim {

using namespace runtime;

constexpr int64_t kMaxCtasPerMultiprocessor = 2, kMaxCtasPerProgram = 16;

template <typename... Values>
static Error refuse(const char *format, const Values &...values) {
  return {Error::Launch, llvm::formatv(format, values...)};
}

namespace {

/// A workspace of the call in progress.
struct Block {
  Pages memory;
  /// What it would hold by now if it had started with zeros.
  Pages twin;
  Region region;
  int64_t bytes;
  bool zeroed;
};

class Simulator final : public Device {
public:
  explicit Simulator(SimulatorOptions options) : options(std::move(options)) {}

  std::string getDefaultTarget() const override { return options.defaultTarget; }
  Result<Format> getFormat(std::string_view) const override { return Format::VendorIR; }
  int64_t getMultiprocessors() const override { return kMultiprocessorCount; }
  Result<std::unique_ptr<Executable>> load(const Code &code) override;
  Status withWorkspaces(std::span<const Workspace> workspaces, Stream,
                        const std::function<Status()> &enqueue) override;
  Status encodeTensorMap(const TensorMapInfo &info, TensorMap &map) override;
  Result<void *> allocateMapped(int64_t bytes) override;
  Result<bool> waitForStream(Stream) override { return true; }
  Status waitForAll() override { return {}; }

  const SimulatorOptions options;
  /// Calls take turns, as on one stream, since the models' atomics are not the host's.
  std::recursive_mutex mutex;
  std::vector<Block> blocks;
  std::vector<Pages> mapped;
  std::vector<Region> mappedRegions;
};

class SimulatedKernel final : public Executable {
public:
  explicit SimulatedKernel(Simulator &device) : device(device) {}

  Status load(const Code &code);
  int64_t getResidentClusters() const override { return residentCtas / program.cluster; }
  Status launch(const Launch &launch) override;

private:
  Status checkLimits(const Code &code) const;
  Status checkLimits(const Launch &launch, int64_t group) const;
  std::vector<Region> findRegions(const Launch &launch) const;
  Status runTwice(GridOptions options, const Launch &launch, const std::vector<Region> &regions);

  Simulator &device;
  const Chip *chip = nullptr;
  int64_t residentCtas = 0;
  Program program;
  std::shared_ptr<void> hostCode;
};

} // namespace

Result<std::unique_ptr<Executable>> Simulator::load(const Code &code) {
  auto kernel = std::make_unique<SimulatedKernel>(*this);
  if (Status status = onLargeStack([&] { return kernel->load(code); }); status.failed())
    return status.takeError();
  return kernel;
}

Status Simulator::withWorkspaces(std::span<const Workspace> workspaces, Stream,
                                 const std::function<Status()> &enqueue) {
  std::scoped_lock lock(mutex);
  llvm::scope_exit release([this, count = blocks.size()] {
    blocks.erase(blocks.begin() + ptrdiff_t(count), blocks.end());
  });
  for (const Workspace &workspace : workspaces) {
    Result<Pages> memory = allocatePages(workspace.bytes);
    Result<Pages> twin = options.checksUnwritten ? allocatePages(workspace.bytes) : Pages();
    if (memory.failed() || twin.failed())
      return (memory.failed() ? memory : twin).takeError();
    *workspace.address = memory->get();
    if (!workspace.zeroed)
      std::fill_n(static_cast<uint64_t *>(*workspace.address), llvm::divideCeil(workspace.bytes, 8),
                  kPoison);
    blocks.push_back({*memory, *twin, Region("", memory->get(), workspace.bytes), workspace.bytes,
                      workspace.zeroed});
  }
  return enqueue();
}

Status Simulator::encodeTensorMap(const TensorMapInfo &info, TensorMap &map) {
  if (const char *limit = findBrokenLimit(info))
    return refuse("cannot encode a tensor map: {0}", limit);
  std::memcpy(map.bytes.data(), &info, sizeof(info));
  return {};
}

Result<void *> Simulator::allocateMapped(int64_t bytes) {
  Result<Pages> block = allocatePages(bytes);
  if (block.failed())
    return block.takeError();
  std::scoped_lock lock(mutex);
  mappedRegions.emplace_back("mapped memory", block->get(), bytes);
  return mapped.emplace_back(std::move(*block)).get();
}

Status SimulatedKernel::checkLimits(const Code &code) const {
  if (code.threads < 1 || code.threads > chip->maxThreadsPerCta || code.threads % chip->warpSize)
    return refuse("a CTA of {0} has whole warps of {1} threads, up to {2} threads, and not {3}",
                  chip->name, chip->warpSize, chip->maxThreadsPerCta, code.threads);
  if (code.sharedBytes < 0 || code.sharedBytes > chip->sharedBytes)
    return refuse("a CTA of {0} has at most {1} bytes of shared memory, and not {2}", chip->name,
                  chip->sharedBytes, code.sharedBytes);
  if (code.cluster < 1 || code.cluster > chip->maxCluster)
    return refuse("a cluster of {0} has at most {1} CTAs, and not {2}", chip->name,
                  chip->maxCluster, code.cluster);
  return {};
}

Status SimulatedKernel::load(const Code &code) {
  auto context = std::make_unique<llvm::LLVMContext>();
  Result<ImportedKernel> kernel = importKernel(code, *context, program);
  if (kernel.failed())
    return kernel.takeError();
  chip = kernel->chip;
  if (Status status = checkLimits(code); status.failed())
    return status;
  program.cluster = code.cluster;
  program.warpSize = chip->warpSize;
  program.hasFnuzFloats = chip->hasFnuzFloats;
  program.flushesMatrixSubnormals = chip->flushesMatrixSubnormals;
  program.hasNarrowFp8Sums = chip->hasNarrowFp8Sums;
  program.threadsPerCta = code.threads;
  program.sharedBytes = code.sharedBytes;
  residentCtas =
      kMultiprocessorCount * std::min(kMaxCtasPerMultiprocessor,
                                      chip->sharedBytes / std::max<int64_t>(code.sharedBytes, 1));

  Result<std::unique_ptr<llvm::Module>> host = lowerToHost(*kernel->function, program);
  if (host.failed())
    return host.takeError();
  kernel->module.reset();
  Result<std::shared_ptr<void>> compiled =
      compileForHost(std::move(context), std::move(*host), program);
  if (compiled.failed())
    return compiled.takeError();
  hostCode = std::move(*compiled);
  return {};
}

Status SimulatedKernel::checkLimits(const Launch &launch, int64_t group) const {
  int64_t most = std::min(chip->maxCtas, chip->maxThreadsPerLaunch / program.threadsPerCta);
  if (launch.ctas < 1 || launch.ctas > most)
    return refuse("a launch on {0} has from 1 to {1} CTAs of {2} threads, and not {3}", chip->name,
                  most, program.threadsPerCta, launch.ctas);
  if (group > kMaxCtasPerProgram)
    return refuse("a program has at most {0} CTAs, and not {1}", kMaxCtasPerProgram, group);
  if (launch.ctas % group)
    return refuse("a launch of {0} CTAs does not divide into clusters of {1}", launch.ctas, group);
  if (launch.cooperative && launch.ctas > residentCtas)
    return refuse(
        "a cooperative launch has at most the {0} CTAs that the device holds, and not {1}",
        residentCtas, launch.ctas);
  if (launch.parameters.size() != program.parameterCount)
    return refuse("the kernel takes {0} parameters, and not {1}", program.parameterCount,
                  launch.parameters.size());
  return {};
}

std::vector<Region> SimulatedKernel::findRegions(const Launch &launch) const {
  std::vector<Region> regions;
  for (const NamedArray &named : launch.arrays)
    regions.emplace_back(llvm::formatv("'{0}'", named.name), named.array);
  // Memory that nothing writes has no races, and the stores of messages may meet.
  for (Region &region : regions) {
    auto writesIt = [&](const Region &other) { return other.writable && other.mayOverlap(region); };
    region.watched =
        llvm::any_of(regions, writesIt) && llvm::none_of(device.mappedRegions, writesIt);
    region.isResult = llvm::none_of(
        device.blocks, [&](const Block &block) { return block.region.mayOverlap(region); });
  }
  for (auto [number, workspace] : llvm::enumerate(launch.workspaces)) {
    Region &region = regions.emplace_back(llvm::formatv("workspace {0}", number),
                                          *workspace.address, workspace.bytes);
    region.watched = region.isWorkspace = true;
  }
  return regions;
}

/// Rehearses the launch on the workspaces' twins, undoes that, runs it, and compares the results.
Status SimulatedKernel::runTwice(GridOptions options, const Launch &launch,
                                 const std::vector<Region> &regions) {
  auto swapTwins = [&] {
    for (Block &block : device.blocks)
      std::swap_ranges(block.memory.get(), block.memory.get() + block.bytes, block.twin.get());
  };
  Journal rehearsed, written;
  ProgramRaces *races = std::exchange(options.races, nullptr);
  options.journal = &rehearsed;
  swapTwins();
  Status rehearsal = Grid(program, options, launch.parameters, regions).run();
  swapTwins();
  rehearsed.undo();
  if (rehearsal.failed())
    return rehearsal;

  options.races = races;
  options.journal = &written;
  if (Status status = Grid(program, options, launch.parameters, regions).run(); status.failed())
    return status;
  std::optional<Journal::Difference> difference = written.compare(rehearsed);
  if (!difference)
    return {};
  auto region = llvm::find_if(regions, [&](const Region &each) {
    return each.writable && each.contains(reinterpret_cast<uint64_t>(difference->address), 1);
  });
  return Error{Error::Simulation,
               llvm::formatv("what this leaves in {0} depends on shared memory or a workspace that "
                             "was never written",
                             region->name),
               program.locations[difference->location]};
}

Status SimulatedKernel::launch(const Launch &launch) {
  int64_t group = std::max<int64_t>(program.cluster, launch.ctasPerProgram);
  if (Status status = checkLimits(launch, group); status.failed())
    return status;

  const SimulatorOptions &settings = device.options;
  ProgramRaces races;
  GridOptions options = {launch.ctas,
                         group,
                         residentCtas / group,
                         launch.cooperative,
                         settings.seed,
                         settings.isInterrupted,
                         settings.onRace ? &races : nullptr};
  Status status = device.withWorkspaces(launch.workspaces, launch.stream, [&] {
    if (settings.checksUnwritten && !std::ranges::all_of(device.blocks, &Block::zeroed))
      return runTwice(options, launch, findRegions(launch));
    Status outcome = Grid(program, options, launch.parameters, findRegions(launch)).run();
    for (Block &block : device.blocks)
      if (block.twin)
        std::copy_n(block.memory.get(), block.bytes, block.twin.get());
    return outcome;
  });
  return status.failed() || !races.report ? std::move(status)
                                          : settings.onRace(std::move(*races.report));
}

std::shared_ptr<Device> createSimulator(SimulatorOptions options) {
  return std::make_shared<Simulator>(std::move(options));
}

} // namespace mlir::tile::sim
