// Compiles host code in memory. A kernel mostly runs once, so nothing is optimised.

#include "Host/Host.h"

#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/TargetSelect.h"

#include <mutex>

namespace mlir::tile::sim {

using namespace llvm;

static Expected<std::unique_ptr<orc::LLJIT>> createJit() {
  static std::once_flag once;
  std::call_once(once, [] {
    InitializeNativeTarget();
    InitializeNativeTargetAsmPrinter();
  });
  Expected<orc::JITTargetMachineBuilder> machine = orc::JITTargetMachineBuilder::detectHost();
  if (!machine)
    return machine.takeError();
  machine->setCodeGenOptLevel(CodeGenOptLevel::None);
  machine->getOptions().AllowFPOpFusion = FPOpFusion::Strict;
  return orc::LLJITBuilder()
      .setJITTargetMachineBuilder(std::move(*machine))
      .setPlatformSetUp(orc::setUpInactivePlatform)
      .create();
}

runtime::Result<std::shared_ptr<void>> compileForHost(std::unique_ptr<LLVMContext> context,
                                                      std::unique_ptr<Module> module,
                                                      Program &program) {
  orc::ThreadSafeModule owned(std::move(module), std::move(context));
  auto refuse = [](Error error) {
    return runtime::Error{runtime::Error::Simulation,
                          "the simulator cannot compile the kernel for the host: " +
                              toString(std::move(error))};
  };
  Expected<std::unique_ptr<orc::LLJIT>> jit = createJit();
  if (!jit)
    return refuse(jit.takeError());
  if (Error error = (*jit)->addIRModule(std::move(owned)))
    return refuse(std::move(error));
  Expected<orc::ExecutorAddr> entry = (*jit)->lookup(kEntryName);
  if (!entry)
    return refuse(entry.takeError());
  program.entry = entry->toPtr<decltype(program.entry)>();
  return std::shared_ptr<void>(std::move(*jit));
}

} // namespace mlir::tile::sim
