// Links the vendors' math libraries.

#include "MathLibrary.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/TargetParser/TargetParser.h"

using namespace llvm;

namespace mlir::tile {

/// Reads only the index; the linker reads each function as it needs it.
static Expected<std::unique_ptr<Module>> openLibrary(StringRef path, LLVMContext &context) {
  ErrorOr<std::unique_ptr<MemoryBuffer>> buffer =
      MemoryBuffer::getFile(path, /*IsText=*/false, /*RequiresNullTerminator=*/false);
  if (!buffer)
    return errorCodeToError(buffer.getError());
  return getOwningLazyBitcodeModule(std::move(*buffer), context, /*ShouldLazyLoadMetadata=*/true);
}

static void makeInlinable(Module &module, const StringSet<> &linked) {
  for (StringRef name : linked.keys()) {
    GlobalValue *value = module.getNamedValue(name);
    if (!value || value->isDeclaration())
      continue;
    value->setLinkage(GlobalValue::InternalLinkage);
    auto *function = dyn_cast<Function>(value);
    if (function && !function->hasFnAttribute(llvm::Attribute::NoInline))
      function->addFnAttr(llvm::Attribute::AlwaysInline);
  }
}

/// ROCm's library reads its settings from constants. These ask for IEEE 754 in full.
static void defineRocmSettings(Module &module, const Chip &chip) {
  AMDGPU::IsaVersion isa = AMDGPU::getIsaVersion(chip.name);
  const StringMap<uint64_t> settings = {
      {"__oclc_ISA_version", 1000 * isa.Major + 100 * isa.Minor + isa.Stepping},
      {"__oclc_correctly_rounded_sqrt32", 1},
      {"__oclc_daz_opt", 0},
      {"__oclc_finite_only_opt", 0},
      {"__oclc_unsafe_math_opt", 0}};
  for (const auto &[name, value] : settings) {
    if (GlobalVariable *setting = module.getNamedGlobal(name)) {
      setting->setInitializer(ConstantInt::get(setting->getValueType(), value));
      setting->setLinkage(GlobalValue::InternalLinkage);
      setting->setConstant(true);
    }
  }
}

Error linkMathLibrary(Module &module, const Chip &chip, const Toolchain &toolchain) {
  auto findMissing = [&] {
    return find_if(module, [](const Function &function) {
      return function.isDeclaration() && !function.isIntrinsic() && !function.use_empty() &&
             function.getName() != "__nvvm_reflect";
    });
  };
  if (findMissing() == module.end())
    return Error::success();

  Expected<std::string> path = toolchain.findMathLibrary(chip.vendor);
  if (!path)
    return path.takeError();
  Expected<std::unique_ptr<Module>> library = openLibrary(*path, module.getContext());
  if (!library)
    return createFileError(*path, library.takeError());
  (*library)->setDataLayout(module.getDataLayout());
  (*library)->setTargetTriple(module.getTargetTriple());
  if (Linker::linkModules(module, std::move(*library), Linker::LinkOnlyNeeded, makeInlinable))
    return createStringError(formatv("cannot link '{0}'", *path));
  if (auto missing = findMissing(); missing != module.end())
    return createStringError(formatv("'{0}' is not the math library for {1}: it lacks {2}", *path,
                                     chip.name, missing->getName()));
  if (chip.vendor == Vendor::Amd)
    defineRocmSettings(module, chip);
  return Error::success();
}

} // namespace mlir::tile
