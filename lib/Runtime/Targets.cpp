// Which chips' code a GPU runs, and which of them suits it best.

#include "tile/Runtime/Targets.h"

#include <algorithm>
#include <functional>
#include <tuple>

namespace mlir::tile::runtime {

std::vector<std::string> rankCudaTargets(int capability, int64_t sharedBytes) {
  std::vector<const CudaTarget *> targets;
  for (const CudaTarget &target : kCudaTargets)
    if (target.runsOn(capability))
      targets.push_back(&target);
  std::ranges::sort(targets, {}, [&](const CudaTarget *target) {
    return std::tuple(target->capability != capability, !target->hasCubinFor(capability),
                      std::max(target->sharedBytes, sharedBytes), target);
  });
  std::vector<std::string> names(targets.size());
  std::ranges::transform(targets, names.begin(), &CudaTarget::name);
  return names;
}

std::string findTriedTarget(const std::vector<std::string> &targets) {
  return *std::ranges::find_if(targets, [](const std::string &name) {
    const CudaTarget *row = std::ranges::find(kCudaTargets, name, &CudaTarget::name);
    return row == std::end(kCudaTargets) || !row->isUntried;
  });
}

std::string listSupportedGpus() {
  std::vector<CudaTarget> targets(std::begin(kCudaTargets), std::end(kCudaTargets));
  std::erase_if(targets, std::mem_fn(&CudaTarget::isUntried));
  std::ranges::sort(targets, {}, &CudaTarget::capability);
  std::string text = "NVIDIA's ";
  for (const CudaTarget &target : targets)
    text.append(target.name).append(", ");
  text += "and later ones, and AMD's";
  for (const std::string_view &name : kHipTargets)
    text.append(&name == kHipTargets ? " " : ", ").append(name);
  return text;
}

} // namespace mlir::tile::runtime
