// Tile IR as text, from Triton's.

#include "tile/Compiler/Triton.h"

#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "tile/Compiler/Pipeline.h"
#include "tile/Dialect/Tile/IR/TileOps.h"
#include "tile/Support/Diagnostics.h"
#include "tile/Support/LargeStack.h"
#include "tile/Triton/Passes.h"

using namespace mlir;
using namespace mlir::tile;

static runtime::Result<ImportedTriton> import(std::string_view ttir, const TritonOptions &options) {
  DialectRegistry registry;
  registerDialects(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  context.allowUnregisteredDialects();
  context.printOpOnDiagnostic(false);
  DiagnosticCollector diagnostics(&context);
  // Triton has verified it, but for the attribute that made it print the generic form.
  OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(
      ttir, ParserConfig(&context, /*verifyAfterParse=*/false), "<ttir>");
  PassManager passes(&context);
  passes.addPass(createImportTritonPass(
      {llvm::to_vector(options.irregular), options.check, /*sanitized=*/true}));
  if (!module || failed(passes.run(*module)))
    return diagnostics.takeError();

  ImportedTriton imported{.notes = diagnostics.takeNotes()};
  KernelOp kernel = *module->getOps<KernelOp>().begin();
  for (unsigned position : llvm::seq(kernel.getNumArguments())) {
    auto source = cast<ArrayAttr>(kernel.removeArgAttr(position, kTritonSourceAttr));
    imported.parameters.push_back({cast<StringAttr>(source[0]).str(),
                                   cast<IntegerAttr>(source[1]).getInt(),
                                   cast<IntegerAttr>(source[2]).getInt()});
  }
  llvm::raw_string_ostream stream(imported.text);
  module->print(stream, OpPrintingFlags().enableDebugInfo().assumeVerified());
  return imported;
}

runtime::Result<ImportedTriton> tile::importTriton(std::string_view ttir,
                                                   const TritonOptions &options) {
  return onLargeStack([&] { return import(ttir, options); });
}
