// Whether what a saved file holds is safe for the runtime to follow.
//
// The launch path trusts a plan's numbers, so each one that indexes or sizes something is tested
// here, once. The limits are far above what the compiler makes.

#include "SavedChecks.h"

#include "Binding.h"

#include <algorithm>

namespace mlir::tile::runtime {

using std::ranges::all_of;

constexpr uint32_t kMaxRank = 64;
constexpr int64_t kMaxCtasPerProgram = 1024;
constexpr size_t kMaxWorkspaces = 1 << 14;

static bool isValid(const ArrayFacts &facts, const Parameter &parameter) {
  return facts.unitStride >= -1 && facts.unitStride < static_cast<int64_t>(parameter.rank);
}

static bool isValid(const Instruction &instruction, const Plan &plan) {
  size_t results = plan.registers.size();
  if (instruction.opcode == Opcode::JumpUnless)
    results = plan.instructions.size() + 1;
  else if (instruction.opcode == Opcode::Require)
    results = plan.requirements.size();
  else if (instruction.opcode == Opcode::Guard)
    results = plan.guards.size();
  return instruction.result < results &&
         std::max({instruction.a, instruction.b, instruction.c}) < plan.registers.size();
}

static bool isValid(const PlannedTensorMap &map, const Plan &plan, const Signature &signature) {
  if (map.argument >= signature.parameters.size() || map.parameter >= plan.parameters.size())
    return false;
  size_t rank = map.axes.size(), whole = signature.parameters[map.argument].rank;
  if (map.view.empty() ? rank != whole : rank > whole || map.view.size() != 1 + (2 * rank))
    return false;
  return rank >= 1 && rank <= TensorMapInfo::kMaxRank && map.box.size() == rank &&
         std::ranges::max(map.axes) < rank &&
         all_of(map.view, [&](Register each) { return each < plan.registers.size(); });
}

static bool isValid(const PrintedValue &value) {
  int32_t elements = 1;
  return value.shape.size() <= kMaxRank && all_of(value.shape, [&](int64_t extent) {
           return extent >= 1 && !__builtin_mul_overflow(elements, extent, &elements);
         });
}

static bool isValid(const Messages &messages, size_t registers) {
  // Each array is an address, an extent and a stride.
  auto holdsArray = [&](Register first) { return size_t{first} + 3 <= registers; };
  if (!messages.assertions.empty() && !(holdsArray(messages.flags) && holdsArray(messages.failed)))
    return false;
  return all_of(messages.prints, [&](const PrintSite &site) {
    return holdsArray(messages.log) && messages.token < registers &&
           site.texts.size() == site.values.size() + 1 &&
           all_of(site.values, [](const PrintedValue &value) { return isValid(value); });
  });
}

static const char *findInvalidPart(const Plan &plan, const Signature &signature) {
  Register highest = std::max({plan.programs, plan.clusters, plan.resident.value_or(0)});
  for (Register parameter : plan.parameters)
    highest = std::max(highest, parameter);
  for (const PlannedWorkspace &workspace : plan.workspaces)
    highest = std::max({highest, workspace.address, workspace.bytes});
  for (const Requirement &requirement : plan.requirements)
    for (const Comparison &comparison : requirement.comparisons)
      highest = std::max({highest, comparison.lhs, comparison.rhs, comparison.outcome});

  if (countWords(signature) > plan.registers.size() || highest >= plan.registers.size())
    return "a register";
  if (!all_of(plan.instructions, [&](const Instruction &each) { return isValid(each, plan); }))
    return "an instruction";
  if (!all_of(plan.tensorMaps, [&](const auto &map) { return isValid(map, plan, signature); }))
    return "a tensor map";
  if (!isValid(plan.messages, plan.registers.size()))
    return "a print or an assertion";
  if (plan.ctasPerProgram < 1 || plan.ctasPerProgram > kMaxCtasPerProgram ||
      plan.workspaces.size() > kMaxWorkspaces)
    return "the size of a launch";
  return nullptr;
}

static const char *findInvalidPart(const SavedVariant &variant, const Signature &signature) {
  if (!std::ranges::equal(variant.arrays, signature.parameters,
                          [](auto &facts, auto &parameter) { return isValid(facts, parameter); }))
    return "a variant's list of facts";
  for (const auto &[format, code] : variant.codes)
    if (code.threads < 1 || code.threads > INT32_MAX || code.cluster < 1 ||
        code.cluster > kMaxCtasPerProgram || code.sharedBytes < 0 || code.sharedBytes > INT32_MAX)
      return "the size of a CTA";
  return findInvalidPart(variant.plan, signature);
}

/// Whether each grid takes what the prologue gives, on the same chips.
static const char *findInvalidGrid(const SavedKernel &kernel, const Plan &prologue) {
  if (kernel.grids.empty() || !kernel.chips.empty())
    return "the list of grids";
  const SavedKernel &first = kernel.grids.front();
  auto isAlike = [](const Parameter &a, const Parameter &b) {
    return a.type == b.type && a.isArray == b.isArray && a.rank == b.rank;
  };
  for (const SavedKernel &grid : kernel.grids) {
    if (const char *part = findInvalidPart(grid))
      return part;
    if (!std::ranges::equal(grid.signature.parameters, first.signature.parameters, isAlike) ||
        !std::ranges::equal(grid.chips, first.chips, {}, &SavedChip::target, &SavedChip::target))
      return "the list of grids";
  }

  Signature own = kernel.signature;
  own.parameters.push_back({.type = DType::Int64});
  std::span all = first.signature.parameters;
  if (all.size() != own.parameters.size() + prologue.workspaces.size() ||
      !prologue.tensorMaps.empty() ||
      !std::ranges::equal(all.first(own.parameters.size()), own.parameters, isAlike) ||
      prologue.parameters.size() != countWords(first.signature))
    return "the list of workspaces";
  return findInvalidPart(prologue, own);
}

const char *findInvalidPart(const SavedKernel &kernel) {
  for (const Parameter &parameter : kernel.signature.parameters)
    if (parameter.rank > (parameter.isArray ? kMaxRank : 0) ||
        !isValid(parameter.stated, parameter))
      return "a parameter";
  if (kernel.prologue)
    return findInvalidGrid(kernel, *kernel.prologue);
  if (kernel.chips.empty())
    return "the list of chips";
  for (const SavedChip &chip : kernel.chips) {
    if (chip.variants.empty())
      return "a chip's list of variants";
    for (const SavedVariant &variant : chip.variants)
      if (const char *part = findInvalidPart(variant, kernel.signature))
        return part;
  }
  return nullptr;
}

} // namespace mlir::tile::runtime
