// One parsed source, and the steps that take copies of its kernels to code.

#include "Session.h"

#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "tile/Analysis/Machine.h"
#include "tile/Compiler/Pipeline.h"
#include "tile/Compiler/SourceText.h"
#include "tile/Dialect/Simt/IR/SimtOps.h"
#include "tile/Dialect/Tile/IR/Annotations.h"
#include "tile/Dialect/Tile/Transforms/Passes.h"
#include "tile/Support/LargeStack.h"
#include "tile/Target/CodeGen.h"

using namespace mlir;
using namespace mlir::tile;
using runtime::Format;

Session::Session(const Chip &chip, const CompileOptions &options)
    : chip(chip), options(options), context(MLIRContext::Threading::DISABLED),
      diagnostics(&context) {
  DialectRegistry registry;
  registerDialects(registry);
  context.appendDialectRegistry(registry);
  context.printOpOnDiagnostic(false);
}

// Erasing an op recurses into its regions.
Session::~Session() {
  runOnLargeStack([&] { module = nullptr; });
}

runtime::Result<std::unique_ptr<Session>>
Session::open(const Source &source, const CompileOptions &options, bool onlyOne) {
  const Chip *chip = findChip(options.target);
  if (!chip)
    return runtime::Error{runtime::Error::Compile, describeUnknownChip(options.target)};
  std::unique_ptr<Session> session(new Session(*chip, options));
  if (failed(onLargeStack([&] { return session->read(source, onlyOne); })))
    return session->diagnostics.takeError();
  if (options.forewarn)
    session->forewarn();
  return session;
}

/// The first pass knows enough. An error of its own comes again with the first variant.
void Session::forewarn() {
  runOnLargeStack([&] {
    OwningOpRef<ModuleOp> copy = module->clone();
    (void)run(*copy, [](OpPassManager &passes, StringRef arch) {
      passes.addPass(createOutlineGridsPass());
      passes.addNestedPass<KernelOp>(createFuseSumsPass());
      passes.addPass(createSetTargetPass({.arch = arch.str()}));
    });
  });
  diagnostics.takeError();
  for (const runtime::Note &note : diagnostics.takeNotes())
    options.forewarn(note);
}

static void applyOptions(KernelOp kernel, const CompileOptions &options) {
  auto apply = [&](StringAttr name, std::optional<int64_t> value) {
    if (value)
      kernel->setAttr(name, Builder(kernel).getI64IntegerAttr(*value));
  };
  apply(kernel.getNumWarpsAttrName(), options.numWarps);
  apply(kernel.getNumStagesAttrName(), options.numStages);
  apply(kernel.getNumCtasAttrName(), options.numCtas);
  apply(kernel.getGroupAttrName(), options.group);
  apply(kernel.getMaxGridAttrName(), options.maxGrid);
  apply(kernel.getIndexBitsAttrName(), options.indexBits);
  if (options.fma)
    kernel.setFma(options.fma);
  // The format has no tensor maps of matrices within arguments.
  if (options.isForSaving)
    for (unsigned position : llvm::seq(kernel.getNumArguments()))
      kernel.removeArgAttr(position, kStorageAttr);
}

LogicalResult Session::read(const Source &source, bool onlyOne) {
  std::optional<StringRef> text = prepareText(source.text, source.file, &context);
  if (!text)
    return failure();
  module = parseSourceString<ModuleOp>(*text, ParserConfig(&context), source.file);
  if (!module)
    return failure();
  // The parser puts a module that it has supplied itself at line 0, which no message should show.
  (*module)->setLoc(UnknownLoc::get(&context));
  if (options.sharedBytes)
    (*module)->setAttr(kDeviceSharedBytesAttr,
                       Builder(&context).getI64IntegerAttr(*options.sharedBytes));
  if (options.check)
    (*module)->setAttr(kCheckAttr, UnitAttr::get(&context));

  SmallVector<std::string> names;
  for (Operation &op : llvm::make_early_inc_range(*module->getBody())) {
    auto kernel = dyn_cast<KernelOp>(op);
    if (!kernel)
      return emitError(op.getLoc())
             << "expected a 'tile.kernel', but found '" << op.getName() << "'";
    names.push_back("'" + kernel.getSymName().str() + "'");
    if (source.kernel && kernel.getSymName() != *source.kernel) {
      kernel.erase();
      continue;
    }
    applyOptions(kernel, options);
    if (failed(verify(kernel, /*verifyRecursively=*/false)))
      return failure();
  }

  auto error = [&] { return emitError(UnknownLoc::get(&context)) << source.file << " holds "; };
  if (names.empty())
    return error() << "no 'tile.kernel'";
  if (getKernels().empty())
    return error() << "no kernel named '" << source.kernel.value_or("") << "', only "
                   << llvm::join(names, ", ");
  if (onlyOne && !llvm::hasSingleElement(getKernels()))
    return error() << "several kernels; name one of " << llvm::join(names, ", ");
  return success();
}

LogicalResult Session::run(ModuleOp variants, void (*build)(OpPassManager &, StringRef)) {
  StringRef verify = std::getenv("TILEWRIGHT_VERIFY");
  PassManager passes(&context, ModuleOp::getOperationName());
  passes.enableVerifier(!verify.empty() && verify != "0");
  build(passes, chip.name);
  return passes.run(variants);
}

LogicalResult Session::outline(ModuleOp kernels) {
  return run(kernels,
             [](OpPassManager &passes, StringRef) { passes.addPass(createOutlineGridsPass()); });
}

LogicalResult Session::plan(ModuleOp variants) { return run(variants, buildPlanningPipeline); }

LogicalResult Session::lower(ModuleOp variants) { return run(variants, buildDevicePipeline); }

FailureOr<runtime::Code> Session::emit(ModuleOp variants, Format format) {
  auto entry = llvm::find_if(*variants.getBody(),
                             [](Operation &op) { return op.hasAttr(simt::kThreadsAttr); });
  if (entry == variants.getBody()->end())
    return emitError(variants.getLoc(), "the pipeline has left no entry point");
  auto read = [&](StringRef name) { return entry->getAttrOfType<IntegerAttr>(name).getInt(); };
  runtime::Code code{.symbol = SymbolTable::getSymbolName(&*entry).str(),
                     .threads = read(simt::kThreadsAttr),
                     .cluster = read(simt::kClusterAttr),
                     .sharedBytes = read(simt::kSharedBytesAttr),
                     .awaitsStream = entry->hasAttr(simt::kAwaitsStreamAttr)};
  if (format == Format::VendorIR) {
    llvm::raw_string_ostream stream(code.bytes);
    if (failed(writeBytecodeToFile(variants, stream)))
      return failure();
    return code;
  }

  auto [stage, member] = format == Format::LLVM ? std::pair(CodeStage::Llvm, &DeviceCode::llvm)
                         : format == Format::Assembly
                             ? std::pair(CodeStage::Assembly, &DeviceCode::assembly)
                             : std::pair(CodeStage::Binary, &DeviceCode::binary);
  FailureOr<DeviceCode> made = generateCode(variants, chip, {options.packageDirectories}, stage);
  if (failed(made))
    return failure();
  code.bytes = std::move((*made).*member);
  for (const KernelResources &resources : made->kernels) {
    if (resources.symbol != code.symbol)
      continue;
    code.registers = resources.registers;
    code.spilledBytes = resources.spilledBytes;
    if (resources.spillsHeavily())
      emitWarning(entry->getLoc())
          << "each thread spills " << code.spilledBytes
          << " bytes of registers to memory, so this kernel will run slowly; "
             "use smaller tiles, or raise num_warps or num_ctas";
  }
  for (const std::string &note : made->notes)
    emitWarning(UnknownLoc::get(&context), note);
  return code;
}

void tile::specialize(KernelOp kernel, const runtime::Specialization &specialization) {
  Builder builder(kernel);
  for (auto [position, facts] : llvm::enumerate(specialization.arrays)) {
    if (facts.unitStride >= 0)
      kernel.setArgAttr(position, kUnitStrideAttr, builder.getI64IntegerAttr(facts.unitStride));
    if (facts.aligned)
      kernel.setArgAttr(position, kAlignedAttr, builder.getUnitAttr());
    else
      kernel.removeArgAttr(position, kAlignedAttr);
  }
  auto markIf = [&](bool condition, StringRef name) {
    if (condition)
      kernel->setAttr(name, builder.getUnitAttr());
  };
  markIf(specialization.disjoint, kDisjointAttr);
  markIf(specialization.dropped & runtime::kNarrow, kWideOffsetsAttr);
  markIf(specialization.dropped & runtime::kSmallValues, kWideValuesAttr);
  markIf(specialization.dropped & runtime::kGridFits, kStridedAttr);
  markIf(specialization.dropped & runtime::kBulk, kNoBulkAttr);
  markIf(specialization.dropped & runtime::kViewMaps, kNoViewMapsAttr);
}
