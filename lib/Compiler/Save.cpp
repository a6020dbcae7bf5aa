// Chooses and compiles the variants of a saved kernel.

#include "tile/Compiler/Save.h"

#include "Session.h"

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

namespace {

/// Compiles one chip's variants.
class ChipSaver {
public:
  ChipSaver(VariantSource source, const SaveOptions &options, std::vector<Note> &warnings)
      : source(std::move(source)), options(options), warnings(warnings) {}

  Result<SavedChip> run();

private:
  Result<SavedVariant> compile(const Specialization &specialization);
  void addSeries(Specialization facts, ArrayRef<uint8_t> steps);

  void warn(Note note) {
    if (note.message.starts_with(DiagnosticCollector::kWarning) &&
        !llvm::is_contained(warnings, note))
      warnings.push_back(std::move(note));
  }

  VariantSource source;
  const SaveOptions &options;
  std::vector<Note> &warnings;
  std::vector<Specialization> tried;
  /// By the number of facts, since a variant must come before any that needs only a part of its
  /// own.
  std::multimap<std::pair<int, bool>, SavedVariant, std::greater<>> variants;
};

} // namespace

Result<SavedVariant> ChipSaver::compile(const Specialization &specialization) {
  Result<Plan> plan = source.compiler->plan(specialization);
  if (plan.failed())
    return plan.takeError();
  SavedVariant variant{specialization.arrays, specialization.disjoint, std::move(*plan)};
  for (const Note &note : variant.plan.notes)
    warn(note);

  SmallVector<Format> formats = {Format::Binary};
  // Later GPUs compile this chip's PTX.
  if (source.signature.target == "sm_80")
    formats.push_back(Format::Assembly);
  if (options.simulator)
    formats.push_back(Format::VendorIR);
  for (Format format : formats) {
    Result<Code> code = source.compiler->generate(specialization, format);
    if (code.failed())
      return code.takeError();
    for (const Note &note : code->notes)
      warn(note);
    variant.codes.emplace(format, std::move(*code));
  }
  return variant;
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
    Result<SavedVariant> variant = compile(facts);
    if (variant.failed()) {
      // The last variant takes these calls too, so this costs only speed.
      Error error = variant.takeError();
      warn({std::string(DiagnosticCollector::kWarning) + "a faster variant for " +
                source.signature.target + " is left out: " + error.message,
            error.where});
      return;
    }
    uint8_t assumed = getAssumptions(variant->plan);
    variants.emplace(std::pair(count, facts.disjoint), std::move(*variant));
    steps = steps.drop_until([&](uint8_t step) { return step & assumed; });
    if (steps.empty())
      return;
    facts.dropped = steps.consume_front();
  }
}

Result<SavedChip> ChipSaver::run() {
  constexpr uint8_t kWide = kNarrow | kSmallValues, kHuge = kWide | kGridFits;
  const Signature &signature = source.signature;
  Result<SavedVariant> last = compile(assumeNothing(signature));
  if (last.failed())
    return last.takeError();

  Specialization aligned = assumeRows(signature, /*aligned=*/true);
  addSeries(aligned, {kWide, kHuge, kAllAssumptions});
  for (const Specialization &facts : listTransposed(signature))
    addSeries(facts, {kHuge});
  if (options.example)
    addSeries(*options.example, {kHuge, kAllAssumptions});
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
  chip.variants.push_back(std::move(*last));
  return chip;
}

Result<SavedKernel> tile::compileForSaving(const Source &source, CompileOptions options,
                                           const SaveOptions &save, std::vector<Note> &warnings,
                                           const std::shared_ptr<Cache> &cache) {
  if (save.targets.empty())
    return Error{Error::Compile, "a saved kernel needs at least one target"};
  for (const std::string &target : save.targets)
    if (!findChip(target))
      return Error{Error::Compile, describeUnknownChip(target)};

  SavedKernel kernel;
  for (const std::string &target : save.targets) {
    if (llvm::any_of(kernel.chips, [&](const SavedChip &chip) { return chip.target == target; }))
      continue;
    options.target = target;
    Result<VariantSource> opened = openVariants(source, options, cache);
    if (opened.failed())
      return opened.takeError();
    kernel.signature = opened->signature;
    Result<SavedChip> chip = ChipSaver(std::move(*opened), save, warnings).run();
    if (chip.failed())
      return chip.takeError();
    kernel.chips.push_back(std::move(*chip));
  }
  return kernel;
}
