// Reads a vendor-level module, and translates its kernel to LLVM IR.

#include "Host/Host.h"

#include "tile/Dialect/Ptx/IR/PtxOps.h"
#include "tile/Dialect/Tile/IR/Annotations.h"
#include "tile/Support/Diagnostics.h"
#include "tile/Target/Chip.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/ROCDL/ROCDLToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/BinaryFormat/Dwarf.h"
#include "llvm/IR/Module.h"

namespace mlir::tile::sim {

static Number getNumber(simt::OperandKind kind) {
  using enum Number;
  constexpr Number numbers[] = {F16, BF16, E4M3, E5M2, S8, U8, TF32, F32, F64};
  return numbers[unsigned(kind)];
}

/// The op's attributes, as constants, and its operands, in the order in which its model takes them.
static SmallVector<Value> getArguments(OpBuilder &builder, Operation *op) {
  SmallVector<Value> arguments;
  auto add = [&](auto... numbers) {
    for (int64_t number : {int64_t(numbers)...})
      arguments.push_back(
          LLVM::ConstantOp::create(builder, op->getLoc(), builder.getI32Type(), number));
  };
  if (auto product = dyn_cast<ptx::WgmmaOp>(op)) {
    for (int64_t extent : product.getShape())
      add(extent);
    add(getNumber(product.getAKind()), getNumber(product.getBKind()), product.getATransposed(),
        product.getBTransposed(), product.getA().size() > 1);
    arguments.push_back(product.getAccumulate());
    llvm::append_range(arguments, op->getOperands().drop_back());
    return arguments;
  }
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](ptx::WgmmaWaitOp wait) { add(wait.getPending()); })
      .Case<ptx::LoadOp, ptx::StoreOp>([&](auto access) {
        std::optional<simt::Ordering> ordering = access.getOrdering();
        add(ordering.has_value(), ordering == simt::Ordering::Acquire,
            ordering == simt::Ordering::Release);
      });
  llvm::append_range(arguments, op->getOperands());
  return arguments;
}

/// `red` on a vector needs the whole to be aligned, and is atomic for each element.
static void expandWordAddition(ptx::AddWordOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Block *before = op->getBlock(), *after = before->splitBlock(op);
  Block *taken = b.createBlock(after);
  auto number = [&](int64_t value) { return LLVM::ConstantOp::create(b, b.getI64Type(), value); };
  Type element = op.getValues().front().getType();
  int64_t bytes = std::ssize(op.getValues()) * element.getIntOrFloatBitWidth() / 8;
  Value low = LLVM::AndOp::create(b, LLVM::PtrToIntOp::create(b, b.getI64Type(), op.getAddress()),
                                  number(bytes - 1));
  LLVM::AssumeOp::create(b, LLVM::ICmpOp::create(b, LLVM::ICmpPredicate::eq, low, number(0)));
  for (auto [index, value] : llvm::enumerate(op.getValues())) {
    Value address = LLVM::GEPOp::create(b, op.getAddress().getType(), element, op.getAddress(),
                                        ValueRange{number(static_cast<int64_t>(index))});
    LLVM::AtomicRMWOp::create(b, LLVM::AtomicBinOp::fadd, address, value,
                              LLVM::AtomicOrdering::monotonic, "device");
  }
  LLVM::BrOp::create(b, after);
  b.setInsertionPointToEnd(before);
  LLVM::CondBrOp::create(b, op.getPredicate(), taken, after);
  op.erase();
}

/// Replaces each `ptx` op by a call to a function that has its name, a `#` and a number.
static void replacePtxOps(LLVM::LLVMFuncOp kernel) {
  SmallVector<ptx::AddWordOp> additions(kernel.getOps<ptx::AddWordOp>());
  llvm::for_each(llvm::reverse(additions), expandWordAddition);
  DenseMap<std::pair<OperationName, Type>, LLVM::LLVMFuncOp> callees;
  kernel.walk([&](Operation *op) {
    if (!isa_and_present<ptx::PtxDialect>(op->getDialect()))
      return;
    OpBuilder builder(op);
    SmallVector<Value> results = op->getOperands();
    if (auto mask = dyn_cast<ptx::MaskOp>(op)) {
      Value kept = LLVM::AndOp::create(builder, op->getLoc(), mask.getValue(), mask.getKeep());
      results = {LLVM::XOrOp::create(builder, op->getLoc(), kept, mask.getFlip())};
    } else if (!isa<ptx::PinOp>(op)) {
      SmallVector<Value> arguments = getArguments(builder, op);
      auto type = LLVM::LLVMFunctionType::get(
          LLVM::LLVMStructType::getLiteral(op->getContext(), llvm::to_vector(op->getResultTypes())),
          llvm::to_vector(ValueRange(arguments).getTypes()));
      LLVM::LLVMFuncOp &callee = callees[{op->getName(), type}];
      if (!callee) {
        OpBuilder outside(kernel);
        std::string name = (op->getName().getStringRef() + "#" + Twine(callees.size())).str();
        callee = LLVM::LLVMFuncOp::create(outside, outside.getUnknownLoc(), name, type);
      }
      Value all = LLVM::CallOp::create(builder, op->getLoc(), callee, arguments).getResult();
      results.clear();
      for (int64_t index : llvm::seq<int64_t>(op->getNumResults()))
        results.push_back(LLVM::ExtractValueOp::create(builder, op->getLoc(), all, index));
    }
    op->replaceAllUsesWith(results);
    op->erase();
  });
}

/// Moves the locations into the program, and leaves their indices as line numbers.
static void numberLocations(LLVM::LLVMFuncOp kernel, Program &program) {
  MLIRContext *context = kernel.getContext();
  StringAttr name = kernel.getNameAttr();
  DenseMap<Location, LocationAttr> numbered;
  kernel.walk<WalkOrder::PreOrder>([&](Operation *op) {
    LocationAttr &number = numbered[op->getLoc()];
    if (!number) {
      number = FileLineColLoc::get(name, program.locations.size(), 0);
      program.locations.push_back(getCallChain(op->getLoc()));
    }
    op->setLoc(number);
  });

  // The translation keeps locations only in a function that has a subprogram.
  auto file = LLVM::DIFileAttr::get(context, name.getValue(), "");
  auto makeId = [&] { return DistinctAttr::create(UnitAttr::get(context)); };
  auto unit = LLVM::DICompileUnitAttr::get(makeId(), llvm::dwarf::DW_LANG_C, file, name, false,
                                           LLVM::DIEmissionKind::LineTablesOnly);
  auto subprogram = LLVM::DISubprogramAttr::get(
      context, makeId(), unit, file, name, name, file, 0, 0, LLVM::DISubprogramFlags::Definition,
      LLVM::DISubroutineTypeAttr::get(context, {}), {}, {});
  kernel->setLoc(FusedLoc::get(context, {kernel.getLoc()}, subprogram));
}

runtime::Result<ImportedKernel> importKernel(const runtime::Code &code,
                                             llvm::LLVMContext &llvmContext, Program &program) {
  DialectRegistry registry;
  registry.insert<ptx::PtxDialect, simt::SimtDialect>();
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registerNVVMDialectTranslation(registry);
  registerROCDLDialectTranslation(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  context.printOpOnDiagnostic(false);

  runtime::Error error = {runtime::Error::Launch};
  auto refuse = [&](const Twine &reason) {
    if (error.message.empty())
      error.message = ("the simulator cannot load the kernel: " + reason).str();
    return error;
  };
  ScopedDiagnosticHandler handler(&context, [&](Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() == DiagnosticSeverity::Error)
      refuse(diagnostic.str());
  });

  OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(code.bytes, &context, code.symbol);
  if (!module)
    return error;
  auto target = module.get()->getAttrOfType<StringAttr>(kTargetAttr);
  const Chip *chip = target ? findChip(target) : nullptr;
  if (!chip)
    return refuse(Twine("its module names no known chip in '") + kTargetAttr + "'");
  auto kernel = module->lookupSymbol<LLVM::LLVMFuncOp>(code.symbol);
  if (!kernel || kernel.isExternal())
    return refuse("its module defines no function '" + code.symbol + "'");

  replacePtxOps(kernel);
  numberLocations(kernel, program);
  std::unique_ptr<llvm::Module> translated = translateModuleToLLVMIR(*module, llvmContext);
  if (!translated)
    return refuse("it is not valid LLVM IR");
  llvm::Function *function = translated->getFunction(code.symbol);
  return ImportedKernel{std::move(translated), function, chip};
}

} // namespace mlir::tile::sim
