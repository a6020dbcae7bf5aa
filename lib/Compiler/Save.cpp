// Chooses and compiles the variants of a saved kernel.

#include "tile/Compiler/Save.h"

#include "Session.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace mlir::tile;
using namespace mlir::tile::runtime;

Specialization tile::assumeRows(const Signature &signature, bool aligned) {
  Specialization specialization{.disjoint = true};
  for (const Parameter &parameter : signature.parameters) {
    ArrayFacts facts = parameter.stated;
    if (facts.unitStride < 0)
      facts.unitStride = static_cast<int8_t>(parameter.rank - 1);
    facts.aligned = parameter.stated.aligned || (aligned && parameter.rank > 0);
    specialization.arrays.push_back(facts);
  }
  return specialization;
}

Specialization tile::assumeNothing(const Signature &signature) {
  Specialization specialization{.disjoint = signature.statedDisjoint, .dropped = kAllAssumptions};
  // Stated alignment exempts whichever axis a call has a unit stride on.
  for (const Parameter &parameter : signature.parameters)
    specialization.arrays.push_back(parameter.stated.unitStride < 0 ? ArrayFacts()
                                                                    : parameter.stated);
  return specialization;
}

/// Aligned arrays with the last two axes of some exchanged: of each one alone, and of both inputs
/// of a product. Kernels with many matrices get them for the first few.
static std::vector<Specialization> listTransposed(const Signature &signature) {
  constexpr size_t kMaxMatrices = 4;
  SmallVector<size_t> matrices, inputs;
  for (auto [position, parameter] : llvm::enumerate(signature.parameters)) {
    if (parameter.rank < 2 || parameter.stated.unitStride >= 0)
      continue;
    matrices.push_back(position);
    if (!parameter.written)
      inputs.push_back(position);
  }
  std::vector<Specialization> list;
  auto add = [&](ArrayRef<size_t> positions) {
    Specialization &facts = list.emplace_back(assumeRows(signature, /*aligned=*/true));
    for (size_t position : positions)
      --facts.arrays[position].unitStride;
  };
  for (size_t position : ArrayRef(matrices).take_front(kMaxMatrices))
    add(position);
  if (inputs.size() == 2)
    add(inputs);
  return list;
}

/// The least shared memory among the chips that run this one's code.
static int64_t findLeastSharedBytes(const Chip &chip) {
  int64_t least = chip.sharedBytes;
  if (chip.vendor == Vendor::Nvidia && !chip.isArchSpecific)
    for (const Chip &later : getChips())
      if (later.computeCapability > chip.computeCapability)
        least = std::min(least, later.sharedBytes);
  return least;
}

namespace {

/// Compiles one chip's variants.
class ChipSaver {
public:
  /// `compact` compiles the same kernel within `compactBytes` of shared memory.
  ChipSaver(VariantSource source, std::unique_ptr<VariantCompiler> compact, int64_t compactBytes,
            const SaveOptions &options, std::vector<Note> &warnings)
      : source(std::move(source)), compact(std::move(compact)), compactBytes(compactBytes),
        options(options), warnings(warnings) {}

  Result<SavedChip> run(size_t grid);

private:
  Result<SavedVariant> compile(VariantCompiler &compiler, Specialization specialization);
  /// The variant, and then its compact form if it needs one and has one.
  Result<std::vector<SavedVariant>> compileSizes(const Specialization &specialization);
  void addSeries(Specialization facts, ArrayRef<uint8_t> steps);

  void warn(Note note) {
    if (note.message.starts_with(DiagnosticCollector::kWarning) &&
        !llvm::is_contained(warnings, note))
      warnings.push_back(std::move(note));
  }

  VariantSource source;
  std::unique_ptr<VariantCompiler> compact;
  int64_t compactBytes;
  const SaveOptions &options;
  std::vector<Note> &warnings;
  std::vector<Specialization> tried;
  /// By the number of facts, since a variant must come before any that needs only a part of its
  /// own.
  std::multimap<std::pair<int, bool>, SavedVariant, std::greater<>> variants;
};

} // namespace

Result<SavedVariant> ChipSaver::compile(VariantCompiler &compiler, Specialization specialization) {
  // It would double the variants, and version 1 of the format has no such guard.
  specialization.dropped |= runtime::kWholeWords;
  Result<Plan> plan = compiler.plan(specialization);
  if (plan.failed())
    return plan.takeError();
  SavedVariant variant{specialization.arrays, specialization.disjoint, std::move(*plan)};
  for (const Note &note : variant.plan.notes)
    warn(note);

  SmallVector<Format> formats = {Format::Binary};
  // The driver compiles this for later GPUs, and if it is too old for the cubin.
  if (findChip(source.signature.target)->vendor == Vendor::Nvidia)
    formats.push_back(Format::Assembly);
  if (options.simulator)
    formats.push_back(Format::VendorIR);
  for (Format format : formats) {
    Result<Code> code = compiler.generate(specialization, format);
    if (code.failed())
      return code.takeError();
    for (const Note &note : code->notes)
      warn(note);
    variant.codes.emplace(format, std::move(*code));
  }
  return variant;
}

Result<std::vector<SavedVariant>> ChipSaver::compileSizes(const Specialization &specialization) {
  Result<SavedVariant> full = compile(*source.compiler, specialization);
  if (full.failed())
    return full.takeError();
  std::vector<SavedVariant> sizes;
  sizes.push_back(std::move(*full));
  // If it cannot shrink, a smaller GPU says so when a call needs it.
  if (sizes.front().getSharedBytes() > compactBytes)
    if (Result<SavedVariant> small = compile(*compact, specialization); !small.failed())
      sizes.push_back(std::move(*small));
  return sizes;
}

/// Adds the variant for these facts, and then one for each step that drops something it assumes.
void ChipSaver::addSeries(Specialization facts, ArrayRef<uint8_t> steps) {
  facts.dropped = 0;
  if (llvm::is_contained(tried, facts))
    return;
  tried.push_back(facts);
  int count = 0;
  for (ArrayFacts array : facts.arrays)
    count += (array.unitStride >= 0) + array.aligned;
  while (true) {
    Result<std::vector<SavedVariant>> sizes = compileSizes(facts);
    if (sizes.failed()) {
      // The last variant takes these calls too, so this costs only speed.
      Error error = sizes.takeError();
      warn({std::string(DiagnosticCollector::kWarning) + "a faster variant for " +
                source.signature.target + " is left out: " + error.message,
            error.where});
      return;
    }
    uint8_t assumed = getAssumptions(sizes->front().plan);
    for (SavedVariant &variant : *sizes)
      variants.emplace(std::pair(count, facts.disjoint), std::move(variant));
    steps = steps.drop_until([&](uint8_t step) { return step & assumed; });
    if (steps.empty())
      return;
    facts.dropped = steps.consume_front();
  }
}

Result<SavedChip> ChipSaver::run(size_t grid) {
  constexpr uint8_t kWide = kNarrow | kSmallValues, kHuge = kWide | kGridFits;
  const Signature &signature = source.signature;
  Result<std::vector<SavedVariant>> last = compileSizes(assumeNothing(signature));
  if (last.failed())
    return last.takeError();

  Specialization aligned = assumeRows(signature, /*aligned=*/true);
  addSeries(aligned, {kWide, kHuge, kAllAssumptions});
  for (const Specialization &facts : listTransposed(signature))
    addSeries(facts, {kHuge});
  if (grid < options.example.size())
    addSeries(options.example[grid], {kHuge, kAllAssumptions});
  if (!signature.statedDisjoint && llvm::count_if(signature.parameters, [](const Parameter &each) {
                                     return each.isArray;
                                   }) > 1) {
    aligned.disjoint = false;
    addSeries(aligned, {kHuge});
  }
  addSeries(assumeRows(signature, /*aligned=*/false), {kHuge});

  SavedChip chip{signature.target};
  for (auto &[strength, variant] : variants)
    chip.variants.push_back(std::move(variant));
  std::ranges::move(*last, std::back_inserter(chip.variants));
  return chip;
}

Result<SavedKernel> tile::compileForSaving(const Source &source, const CompileOptions &options,
                                           const SaveOptions &save, std::vector<Note> &warnings,
                                           const std::shared_ptr<Cache> &cache) {
  if (save.targets.empty())
    return Error{Error::Compile, "a saved kernel needs at least one target"};
  for (const std::string &target : save.targets)
    if (!findChip(target))
      return Error{Error::Compile, describeUnknownChip(target)};

  SavedKernel kernel;
  llvm::StringSet<> saved;
  for (const std::string &target : save.targets) {
    if (!saved.insert(target).second)
      continue;
    CompileOptions full = options;
    full.target = target;
    full.sharedBytes.reset();
    full.isForSaving = true;
    Result<KernelSource> opened = openVariants(source, full, cache);
    if (opened.failed())
      return opened.takeError();
    kernel.signature = opened->signature;
    kernel.prologue = opened->prologue;
    kernel.grids.resize(opened->grids.size());

    int64_t least = findLeastSharedBytes(*findChip(target));
    if (target == options.target)
      least = std::min(least, options.sharedBytes.value_or(least));
    CompileOptions small = full;
    small.sharedBytes = least;
    Result<KernelSource> compact = openVariants(source, small, cache);
    if (compact.failed())
      return compact.takeError();
    for (auto [number, grid] : llvm::enumerate(kernel.grids)) {
      grid.signature = opened->grids[number].signature;
      Result<SavedChip> chip =
          ChipSaver(std::move(opened->grids[number]), std::move(compact->grids[number].compiler),
                    least, save, warnings)
              .run(number);
      if (chip.failed())
        return chip.takeError();
      grid.chips.push_back(std::move(*chip));
    }
  }
  return std::move(kernel.prologue ? kernel : kernel.grids.front());
}
