// Serves a call from the variants that a saved kernel holds.

#include "tile/Runtime/Saved.h"

#include <algorithm>

namespace mlir::tile::runtime {

uint8_t getAssumptions(const Plan &plan) {
  uint8_t assumptions = plan.tensorMaps.empty() ? 0 : kBulk;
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

const SavedVariant &SavedChip::findVariant(const Specialization &specialization) const {
  return *std::find_if(variants.begin(), variants.end() - 1, [&](const SavedVariant &variant) {
    return (specialization.disjoint || !variant.disjoint) &&
           !(getAssumptions(variant.plan) & specialization.dropped) &&
           std::ranges::equal(variant.arrays, specialization.arrays, followsFrom);
  });
}

namespace {

class SavedVariants : public VariantCompiler {
public:
  SavedVariants(SavedChip chip, std::string_view name) : chip(std::move(chip)), name(name) {}

  Result<Plan> plan(const Specialization &specialization) override {
    return chip.findVariant(specialization).plan;
  }

  Result<Code> generate(const Specialization &specialization, Format format) override {
    const std::map<Format, Code> &codes = chip.findVariant(specialization).codes;
    if (auto found = codes.find(format); found != codes.end())
      return found->second;
    return Error{Error::Launch, "'" + name + "' holds no code " +
                                    (format == Format::VendorIR
                                         ? "for the simulator; save it with the option 'simulator'"
                                         : "that this GPU can run")};
  }

private:
  SavedChip chip;
  std::string name;
};

} // namespace

std::vector<std::unique_ptr<Kernel>> createKernels(SavedKernel kernel, std::string_view name) {
  std::vector<std::unique_ptr<Kernel>> kernels;
  for (SavedChip &chip : kernel.chips) {
    kernel.signature.target = chip.target;
    kernels.push_back(std::make_unique<Kernel>(
        kernel.signature, std::make_unique<SavedVariants>(std::move(chip), name)));
  }
  return kernels;
}

} // namespace mlir::tile::runtime
