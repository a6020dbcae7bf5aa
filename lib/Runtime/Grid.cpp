// One grid of a kernel: chooses its variant for a call, and launches that.

#include "Grid.h"

#include <algorithm>

namespace mlir::tile::runtime {
namespace {

/// The arrays that the kernel may touch: its arguments, and those that carry its messages.
std::span<NamedArray> collectArrays(const Signature &signature, Call &call) {
  constexpr size_t kMessageArrays = 3;
  auto arrays = call.arena.allocate<NamedArray>(signature.parameters.size() + kMessageArrays);
  size_t count = 0;
  for (size_t k = 0; k < signature.parameters.size(); ++k)
    if (signature.parameters[k].isArray)
      arrays[count++] = call.binding.arrays[k];

  auto provide = [&](std::string_view name, Register first, void *data, DType type) {
    int64_t *words = &call.evaluation.registers[first];
    words[0] = reinterpret_cast<intptr_t>(data);
    arrays[count++] = {name, {data, words + 1, words + 2, 1, type}};
  };
  const Messages &messages = call.variant->plan.messages;
  const Channel &channel = call.loaded->channel;
  if (channel.flags) {
    provide("the flags of assertions", messages.flags, channel.flags, DType::Int32);
    provide("the flag of failure", messages.failed, channel.failed, DType::Int32);
  }
  if (channel.log) {
    provide("the log of prints", messages.log, channel.log, DType::Int64);
    call.evaluation.registers[messages.token] = channel.token;
  }
  return arrays.first(count);
}

/// Refuses a launch whose size cannot be computed.
Status checkSizes(const Call &call) {
  constexpr int64_t kMaxClusters = int64_t{1} << 48;
  const Plan &plan = call.variant->plan;
  if (!call.evaluation.gridIsExact || call[plan.clusters] > kMaxClusters)
    return Error{Error::Launch, "the size of the grid overflows", plan.gridLocation};
  auto isHuge = [&](const PlannedWorkspace &planned) {
    return call[planned.bytes] > kMaxWorkspaceBytes;
  };
  if (!call.evaluation.workspacesAreExact || std::ranges::any_of(plan.workspaces, isHuge))
    return Error{Error::Launch, "the size of this grid's workspace overflows", plan.gridLocation};
  return {};
}

} // namespace

void Call::relocate(size_t argument, void *address) {
  if (!binding.arrays[argument].array.data || !hasWork())
    return;
  auto *before = static_cast<char *>(std::exchange(binding.arrays[argument].array.data, address));
  evaluation.registers[binding.findAddress(argument)] = reinterpret_cast<intptr_t>(address);
  // The map of a view starts within the array.
  for (size_t k = 0; k < evaluation.tensorMaps.size(); ++k)
    if (void *&data = evaluation.tensorMaps[k].data;
        variant->plan.tensorMaps[k].argument == argument)
      data = static_cast<char *>(address) + (static_cast<char *>(data) - before);
}

Result<Variant *> Grid::getVariant(const Specialization &specialization) {
  std::lock_guard lock(mutex);
  if (Variant *found =
          variants.find([&](Variant &v) { return v.specialization == specialization; }))
    return found;
  Result<Plan> plan = compiler->plan(specialization);
  if (plan.failed())
    return plan.takeError();
  return variants.add(specialization, std::move(*plan));
}

Result<const Code *> Grid::getCode(Variant &variant, Format format) {
  std::lock_guard lock(mutex);
  if (auto found = variant.codes.find(format); found != variant.codes.end())
    return &found->second;
  Result<Code> code = compiler->generate(variant.specialization, format);
  if (code.failed())
    return code.takeError();
  return &variant.codes.emplace(format, std::move(*code)).first->second;
}

Result<const Code *> Grid::getCode(Variant &variant, const Device &device) {
  Result<Format> format = device.getFormat(signature.target);
  if (format.failed())
    return format.takeError();
  return getCode(variant, *format);
}

Result<Loaded *> Grid::load(Variant &variant, Device &device) {
  std::lock_guard lock(mutex);
  if (Loaded *found = variant.findLoaded(device))
    return found;
  Result<const Code *> code = getCode(variant, device);
  if (code.failed())
    return code.takeError();
  Result<std::unique_ptr<Executable>> executable = device.load(**code);
  if (auto fallback = executable.failed() ? device.getFallback(**code) : std::nullopt) {
    // A saved kernel may lack that form, and then the first failure is the one to report.
    if (Result<const Code *> other = getCode(variant, *fallback); !other.failed()) {
      code = std::move(other);
      executable = device.load(**code);
    }
  }
  if (executable.failed())
    return executable.takeError();

  const Plan &plan = variant.plan;
  int64_t ctas = (*executable)->getResidentClusters() * (*code)->cluster;
  if (plan.cooperative && ctas < plan.ctasPerProgram)
    return Error{Error::Launch,
                 "a program's " + std::to_string(plan.ctasPerProgram) +
                     " CTAs must be resident together, but the device holds only " +
                     std::to_string(ctas) + "; lower num_ctas",
                 plan.gridLocation};
  Result<Channel> channel = device.getMessageLog().open(plan.messages, device);
  if (channel.failed())
    return channel.takeError();
  return variant.loaded.add(device.shared_from_this(), std::move(*executable),
                            std::max<int64_t>(ctas / plan.ctasPerProgram, 1), *channel);
}

/// Evaluates the plan of `call.variant`, and gives the assumptions that fail. If none does, the
/// variant is loaded. Guards that need no residency come first, whether or not it is known by now,
/// so that they spare the making of code and the outcome does not depend on earlier calls.
Result<uint8_t> Grid::tryVariant(Call &call) {
  const Plan &plan = call.variant->plan;
  bool explaining = call.mode == Mode::Explain;
  size_t earlierReasons = call.reasons.size();
  auto run = [&] {
    call.reasons.resize(earlierReasons);
    return evaluate(plan, call.binding, call.loaded ? call.loaded->residentPrograms : 1, call.arena,
                    call.evaluation, explaining ? &call.reasons : nullptr);
  };

  call.loaded = call.variant->findLoaded(call.device);
  if (Status status = run(); status.failed())
    return status.takeError();
  if (call[plan.programs] <= 0 && !explaining) {
    call.loaded = nullptr;
    return 0;
  }
  if (call.evaluation.failed)
    return call.evaluation.failed;
  if (call.loaded || (explaining && !plan.resident) || checkSizes(call).failed())
    return call.evaluation.failedByResidency;

  if (call.mode == Mode::LaunchIfWarm) {
    call.variant = nullptr;
    return 0;
  }
  Result<Loaded *> loaded = load(*call.variant, call.device);
  if (loaded.failed())
    return loaded.takeError();
  call.loaded = *loaded;
  if (Status status = run(); status.failed())
    return status.takeError();
  return call.evaluation.failedByResidency;
}

Status Grid::choose(std::span<const Argument> arguments, Call &call) {
  if (Status status = bind(signature, arguments, call.arena, call.binding); status.failed())
    return status;

  const Binding &binding = call.binding;
  for (uint8_t dropped = 0;;) {
    call.variant = variants.find([&](const Variant &variant) {
      const Specialization &other = variant.specialization;
      return other.dropped == dropped && other.disjoint == binding.disjoint &&
             std::ranges::equal(other.arrays, binding.facts);
    });
    if (!call.variant) {
      if (call.mode == Mode::LaunchIfWarm)
        return {};
      Result<Variant *> variant =
          getVariant({{binding.facts.begin(), binding.facts.end()}, binding.disjoint, dropped});
      if (variant.failed())
        return variant.takeError();
      call.variant = *variant;
    }

    Result<uint8_t> failed = tryVariant(call);
    if (failed.failed())
      return failed.takeError();
    if (*failed == 0)
      return call.variant ? checkSizes(call) : Status();
    if ((*failed & ~dropped) == 0)
      return Error{Error::Launch,
                   "no variant of '" + signature.name +
                       "' takes these arguments: a guard or a tensor map in its source fails",
                   call.variant->plan.gridLocation};
    dropped |= *failed;
  }
}

Status Grid::enqueue(Call &call, Stream stream) const {
  if (!call.hasWork())
    return {};
  const Plan &plan = call.variant->plan;
  std::span<int64_t> registers = call.evaluation.registers;
  auto parameters = call.arena.allocate<void *>(plan.parameters.size());
  for (size_t k = 0; k < parameters.size(); ++k)
    parameters[k] = &registers[plan.parameters[k]];

  auto maps = call.arena.allocate<TensorMap>(plan.tensorMaps.size());
  for (size_t k = 0; k < maps.size(); ++k) {
    if (Status status = call.device.encodeTensorMap(call.evaluation.tensorMaps[k], maps[k]);
        status.failed())
      return status;
    parameters[plan.tensorMaps[k].parameter] = &maps[k];
  }

  auto workspaces = call.arena.allocate<Workspace>(plan.workspaces.size());
  for (size_t k = 0; k < workspaces.size(); ++k) {
    const PlannedWorkspace &planned = plan.workspaces[k];
    workspaces[k] = {reinterpret_cast<void **>(&registers[planned.address]), call[planned.bytes],
                     planned.zeroed};
  }

  return call.loaded->executable->launch(
      {call[plan.clusters] * plan.ctasPerProgram, plan.cooperative, parameters,
       collectArrays(signature, call), workspaces, stream, plan.ctasPerProgram});
}

Result<Explanation> Grid::explain(Call &call) {
  Result<const Code *> code = getCode(*call.variant, call.device);
  if (code.failed())
    return code.takeError();

  const Plan &plan = call.variant->plan;
  int64_t programs = std::max<int64_t>(call[plan.programs], 0);
  int64_t clusters = std::max<int64_t>(call[plan.clusters], 0);
  Explanation explanation{.specialization = call.variant->specialization,
                          .indexBits = plan.indexBits,
                          .programs = programs,
                          .grid = {clusters * plan.ctasPerProgram, 1, 1},
                          .threads = (*code)->threads,
                          .strided = clusters < programs,
                          .sharedBytes = (*code)->sharedBytes};
  for (const PlannedWorkspace &workspace : plan.workspaces)
    explanation.workspaceBytes += call[workspace.bytes];

  // A note in an inlined function belongs to the kernel's line that calls it.
  std::multimap<CallChain, const Note *> sorted;
  for (const auto *group : {&std::as_const(call.reasons), &plan.notes, &(*code)->notes})
    for (const Note &note : *group)
      sorted.emplace(CallChain(note.where.rbegin(), note.where.rend()), &note);
  for (const auto &[where, note] : sorted)
    if (std::ranges::find(explanation.notes, *note) == explanation.notes.end())
      explanation.notes.push_back(*note);
  return explanation;
}

Result<const Code *> Grid::getCode(const Specialization &specialization, Format format) {
  Result<Variant *> variant = getVariant(specialization);
  if (variant.failed())
    return variant.takeError();
  return getCode(**variant, format);
}

} // namespace mlir::tile::runtime
