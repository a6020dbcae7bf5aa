// Replaces the functions of a Triton kernel by one tile kernel.

#include "Translator.h"

namespace mlir::tile {

#define GEN_PASS_DEF_IMPORTTRITONPASS
#include "tile/Triton/TritonPasses.h.inc"

namespace {

struct ImportTritonPass : impl::ImportTritonPassBase<ImportTritonPass> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    triton::Hashes::markUnchecked(module, sanitized);
    FailureOr<Operation *> function = triton::flatten(module);
    if (failed(function))
      return signalPassFailure();

    auto builder = OpBuilder::atBlockEnd(module.getBody());
    OperationState state((*function)->getLoc(), KernelOp::getOperationName());
    state.addAttribute("sym_name", builder.getStringAttr(triton::getText(*function, "sym_name")));
    state.addAttribute("function_type", TypeAttr::get(builder.getFunctionType({}, {})));
    state.addRegion()->emplaceBlock();
    auto kernel = cast<KernelOp>(builder.create(state));

    ImportTritonPassOptions options{llvm::to_vector(irregular), check, sanitized};
    triton::Parameters parameters(kernel, *function, options);
    triton::Translator translator(kernel, *function, parameters, check);
    if (failed(translator.run()))
      return signalPassFailure();
    triton::cleanUp(kernel, parameters, translator.comparisons);

    for (Operation &op : llvm::make_early_inc_range(llvm::drop_end(*module.getBody())))
      op.erase();
    module->setDiscardableAttrs(ArrayRef<NamedAttribute>());
  }
};

} // namespace
} // namespace mlir::tile
