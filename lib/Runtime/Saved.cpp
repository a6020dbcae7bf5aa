// Serves a call from the variants that a saved kernel holds.

#include "tile/Runtime/Saved.h"

#include <algorithm>
#include <set>

namespace mlir::tile::runtime {

uint8_t getAssumptions(const Plan &plan) {
  uint8_t assumptions = 0;
  for (const PlannedTensorMap &map : plan.tensorMaps)
    assumptions |= kBulk | (map.view.empty() ? 0 : kViewMaps);
  for (const Guard &guard : plan.guards)
    assumptions |= guard.assumption;
  return assumptions;
}

/// Alignment exempts the axis with unit stride, so it means the same only if that axis does.
static bool followsFrom(ArrayFacts needed, ArrayFacts known) {
  if (needed.aligned)
    return needed == known;
  return needed.unitStride < 0 || needed.unitStride == known.unitStride;
}

int64_t SavedVariant::getSharedBytes() const {
  return codes.empty() ? 0 : codes.begin()->second.sharedBytes;
}

const SavedVariant &SavedChip::findVariant(const Specialization &specialization,
                                           int64_t sharedBytes) const {
  return *std::find_if(variants.begin(), variants.end() - 1, [&](const SavedVariant &variant) {
    return variant.getSharedBytes() <= sharedBytes &&
           (specialization.disjoint || !variant.disjoint) &&
           !(getAssumptions(variant.plan) & specialization.dropped) &&
           std::ranges::equal(variant.arrays, specialization.arrays, followsFrom);
  });
}

namespace {

class SavedVariants : public VariantCompiler {
public:
  SavedVariants(std::shared_ptr<const SavedChip> chip, int64_t sharedBytes, std::string_view name)
      : chip(std::move(chip)), sharedBytes(sharedBytes), name(name) {}

  Result<Plan> plan(const Specialization &specialization) override {
    return chip->findVariant(specialization, sharedBytes).plan;
  }

  Result<Code> generate(const Specialization &specialization, Format format) override {
    const std::map<Format, Code> &codes = chip->findVariant(specialization, sharedBytes).codes;
    if (auto found = codes.find(format); found != codes.end())
      return found->second;
    return Error{Error::Launch, "'" + name + "' holds no code " +
                                    (format == Format::VendorIR
                                         ? "for the simulator; save it with the option 'simulator'"
                                         : "that this GPU can run")};
  }

private:
  std::shared_ptr<const SavedChip> chip;
  int64_t sharedBytes;
  std::string name;
};

} // namespace

std::vector<SizedKernel> createKernels(SavedKernel kernel, std::string_view name) {
  std::span grids = kernel.prologue ? std::span(kernel.grids) : std::span(&kernel, 1);
  std::vector<SizedKernel> kernels;
  for (size_t number = 0; number < grids.front().chips.size(); ++number) {
    std::vector<std::shared_ptr<const SavedChip>> chips;
    // The last variants are always kept, since only they take every call.
    int64_t least = 0;
    for (SavedKernel &grid : grids) {
      chips.push_back(std::make_shared<const SavedChip>(std::move(grid.chips[number])));
      kernel.signature.target = grid.signature.target = chips.back()->target;
      least = std::max(least, chips.back()->variants.back().getSharedBytes());
    }
    std::set<int64_t, std::greater<>> sizes;
    for (const auto &chip : chips)
      for (const SavedVariant &variant : chip->variants)
        sizes.insert(std::max(variant.getSharedBytes(), least));

    for (int64_t bytes : sizes) {
      std::vector<VariantSource> sources;
      sources.reserve(grids.size());
      for (size_t k = 0; k < grids.size(); ++k)
        sources.push_back(
            {grids[k].signature, std::make_unique<SavedVariants>(chips[k], bytes, name)});
      kernels.push_back(
          {std::make_unique<Kernel>(kernel.signature, kernel.prologue, std::move(sources)), bytes});
    }
  }
  return kernels;
}

} // namespace mlir::tile::runtime
