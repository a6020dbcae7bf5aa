// Compiles a kernel's variants as calls need them, unless a cache has them.

#include "Session.h"

#include "tile/Conversion/TileToPlan.h"
#include "tile/Dialect/Tile/IR/Annotations.h"
#include "tile/Support/LargeStack.h"
#include "tile/Target/Toolchain.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/HashBuilder.h"

using namespace mlir;
using namespace mlir::tile;
using runtime::Code;
using runtime::Format;
using runtime::Plan;
using runtime::Result;
using runtime::Specialization;

namespace {

class JustInTimeCompiler : public runtime::VariantCompiler {
public:
  JustInTimeCompiler(Source source, size_t grid, CompileOptions options,
                     std::shared_ptr<Cache> cache, std::unique_ptr<Session> session)
      : source(std::move(source)), grid(grid), options(std::move(options)), cache(std::move(cache)),
        session(std::move(session)) {}

  ~JustInTimeCompiler() override { close(); }

  Result<Plan> plan(const Specialization &specialization) override {
    return throughCache<Plan>(specialization, std::nullopt,
                              [&] { return makePlan(specialization); });
  }

  Result<Code> generate(const Specialization &specialization, Format format) override {
    // A context is large, and most kernels need no second variant.
    llvm::scope_exit closing([&] { close(); });
    return throughCache<Code>(specialization, format,
                              [&] { return makeCode(specialization, format); });
  }

private:
  runtime::Status reopen();
  void close();
  Result<Plan> makePlan(const Specialization &specialization);
  Result<Code> makeCode(const Specialization &specialization, Format format);

  /// The key of a variant's code in a format, or else of its plan.
  std::string getKey(const Specialization &specialization, std::optional<Format> format) const;

  template <typename T>
  Result<T> throughCache(const Specialization &specialization, std::optional<Format> format,
                         function_ref<Result<T>()> make) {
    if (!cache)
      return onLargeStack(make);
    std::string key = getKey(specialization, format);
    std::optional<std::string> bytes = cache->load(key);
    if (T cached; bytes && deserialize(*bytes, cached))
      return cached;
    Result<T> made = onLargeStack(make);
    if (!made.failed())
      cache->store(key, serialize(*made));
    return made;
  }

  Source source;
  size_t grid;
  CompileOptions options;
  std::shared_ptr<Cache> cache;
  std::unique_ptr<Session> session;
  /// The variant that was planned last, from which its code can go on.
  OwningOpRef<ModuleOp> planned;
  Specialization plannedFor;
};

} // namespace

std::string JustInTimeCompiler::getKey(const Specialization &specialization,
                                       std::optional<Format> format) const {
  llvm::HashBuilder<llvm::BLAKE3, llvm::endianness::native> hash;
  // The file's name is in the locations of messages.
  hash.add(StringRef(source.text), StringRef(source.file), source.kernel.value_or(""),
           options.target, grid);
  for (std::optional<int64_t> option :
       {options.numWarps, options.numStages, options.numCtas, options.group, options.maxGrid,
        options.indexBits, options.sharedBytes})
    hash.add(option.has_value(), option.value_or(0));
  hash.add(options.fma.has_value(), options.fma.value_or(false), options.check,
           options.isForSaving);
  for (runtime::ArrayFacts facts : specialization.arrays)
    hash.add(facts.unitStride, facts.aligned);
  hash.add(specialization.disjoint, specialization.dropped);
  hash.add(format.has_value(), llvm::to_underlying(format.value_or(Format::Tile)));
  if (format >= Format::LLVM)
    hash.add(
        Toolchain{options.packageDirectories}.getFingerprint(findChip(options.target)->vendor));
  return llvm::toHex(hash.getHasher().final(), /*LowerCase=*/true);
}

void JustInTimeCompiler::close() {
  if (planned)
    runOnLargeStack([&] { planned = nullptr; });
  session.reset();
}

runtime::Status JustInTimeCompiler::reopen() {
  if (session)
    return {};
  Result<std::unique_ptr<Session>> opened = Session::open(source, options, /*onlyOne=*/true);
  if (opened.failed())
    return opened.takeError();
  session = std::move(*opened);
  return {};
}

Result<Plan> JustInTimeCompiler::makePlan(const Specialization &specialization) {
  if (runtime::Status status = reopen(); status.failed())
    return status.takeError();
  OwningOpRef<ModuleOp> variant = session->getModule().clone();
  if (failed(session->outline(*variant)))
    return session->diagnostics.takeError();
  KernelOp kernel = *std::next(variant->getOps<KernelOp>().begin(), static_cast<ptrdiff_t>(grid));
  for (Operation &op : llvm::make_early_inc_range(*variant->getBody()))
    if (&op != kernel)
      op.erase();
  specialize(kernel, specialization);
  if ((specialization.dropped & runtime::kWholeWords) == 0)
    kernel->setAttr(kMayGuardWordsAttr, UnitAttr::get(kernel.getContext()));
  else
    kernel->removeAttr(kMayGuardWordsAttr);
  FailureOr<Plan> plan = failure();
  if (succeeded(session->plan(*variant))) {
    OwningOpRef<PlanOp> op = *variant->getOps<PlanOp>().begin();
    plan = translatePlan(*op, *variant->getOps<KernelOp>().begin());
  }
  std::vector<runtime::Note> notes = session->diagnostics.takeNotes();
  if (failed(plan))
    return session->diagnostics.takeError();
  plan->notes = std::move(notes);
  planned = std::move(variant);
  plannedFor = specialization;
  return std::move(*plan);
}

Result<Code> JustInTimeCompiler::makeCode(const Specialization &specialization, Format format) {
  if (format == Format::Tile) {
    if (runtime::Status status = reopen(); status.failed())
      return status.takeError();
    Code code;
    llvm::raw_string_ostream stream(code.bytes);
    session->getModule().print(stream);
    return code;
  }

  if (!planned || plannedFor != specialization)
    if (Result<Plan> plan = makePlan(specialization); plan.failed())
      return plan.takeError();
  FailureOr<Code> code = failure();
  if (succeeded(session->lower(*planned)))
    code = session->emit(*planned, format);
  if (failed(code))
    return session->diagnostics.takeError();
  code->notes = session->diagnostics.takeNotes();
  return std::move(*code);
}

Result<runtime::Signature> tile::readSignature(const Source &source) {
  Result<std::unique_ptr<Session>> session = Session::open(source, {}, /*onlyOne=*/true);
  if (session.failed())
    return session.takeError();
  FailureOr<runtime::Signature> signature = translateSignature(*(*session)->getKernels().begin());
  if (failed(signature))
    return (*session)->diagnostics.takeError();
  return std::move(*signature);
}

/// Fills in all but the compilers.
static LogicalResult describeGrids(Session &session, KernelSource &kernel) {
  FailureOr<runtime::Signature> whole = translateSignature(*session.getKernels().begin());
  OwningOpRef<ModuleOp> parts = session.getModule().clone();
  if (failed(whole) || failed(session.outline(*parts)))
    return failure();
  kernel.signature = std::move(*whole);
  for (KernelOp grid : parts->getOps<KernelOp>()) {
    FailureOr<runtime::Signature> signature = translateSignature(grid);
    if (failed(signature))
      return failure();
    kernel.grids.push_back({std::move(*signature)});
  }
  for (PlanOp op : parts->getOps<PlanOp>()) {
    kernel.prologue = translatePlan(op, *parts->getOps<KernelOp>().begin());
    if (!kernel.prologue)
      return failure();
  }
  return success();
}

Result<KernelSource> tile::openVariants(const Source &source, CompileOptions options,
                                        const std::shared_ptr<Cache> &cache) {
  Result<std::unique_ptr<Session>> session = Session::open(source, options, /*onlyOne=*/true);
  if (session.failed())
    return session.takeError();
  KernelSource kernel;
  if (failed(onLargeStack([&] { return describeGrids(**session, kernel); })))
    return (*session)->diagnostics.takeError();
  kernel.signature.target = options.target;
  options.forewarn = nullptr;
  for (auto [number, grid] : llvm::enumerate(kernel.grids)) {
    grid.signature.target = options.target;
    // The first takes the session, and each of the others opens one when it needs to.
    grid.compiler = std::make_unique<JustInTimeCompiler>(source, number, options, cache,
                                                         std::exchange(*session, nullptr));
  }
  return kernel;
}

Result<std::unique_ptr<runtime::Kernel>> tile::createKernel(const Source &source,
                                                            CompileOptions options,
                                                            const std::shared_ptr<Cache> &cache) {
  Result<KernelSource> opened = openVariants(source, std::move(options), cache);
  if (opened.failed())
    return opened.takeError();
  return std::make_unique<runtime::Kernel>(std::move(opened->signature),
                                           std::move(opened->prologue), std::move(opened->grids));
}
