// Chooses a kernel's producer warps, and how many of its CTAs share a multiprocessor.
//
// While one group of warps does arithmetic, only another can keep the tensor cores busy. Two groups
// in one CTA do that for each other. A CTA of one group needs neighbours, and gives up slots for
// them.

#include "Occupancy.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "tile/Analysis/Registers.h"
#include "tile/Dialect/Tile/IR/Annotations.h"
#include "tile/Dialect/Tile/IR/StagingOps.h"
#include "tile/Planning/Budget.h"
#include "tile/Planning/Product.h"
#include "tile/Planning/SharedSpace.h"
#include "tile/Planning/TensorMemory.h"

using namespace mlir;
using namespace mlir::tile;

static constexpr int64_t kMaxResidentCtas = 4;

/// Whether a loop with products also computes tiles of floats.
static bool hasArithmetic(KernelOp kernel) {
  WalkResult walk = kernel.walk([](scf::ForOp loop) {
    bool multiplies = !loop.getOps<DotOp>().empty() || !loop.getOps<MmaOp>().empty();
    bool computes = llvm::any_of(*loop.getBody(), [](Operation &op) {
      return op.hasTrait<OpTrait::Elementwise>() && isa<TensorType>(op.getResult(0).getType()) &&
             isa<FloatType>(getElementTypeOrSelf(op.getResult(0)));
    });
    return multiplies && computes && !loop->hasAttr(kGridLoopAttr) ? WalkResult::interrupt()
                                                                   : WalkResult::advance();
  });
  return walk.wasInterrupted();
}

/// Whether a loop's only product stays in flight into its next step. That step then waits for its
/// own slot before it releases this one, so a ring of two would never run ahead.
static bool holdsSlot(KernelOp kernel) {
  WalkResult walk = kernel.walk([](MmaOp product) {
    bool isHeld = isa<scf::ForOp>(product->getParentOp()) &&
                  llvm::hasSingleElement(product->getBlock()->getOps<MmaOp>()) &&
                  llvm::all_of(product->getUsers(), llvm::IsaPred<scf::YieldOp>);
    return isHeld ? WalkResult::interrupt() : WalkResult::advance();
  });
  return walk.wasInterrupted();
}

int64_t tile::countLeastSlots(KernelOp kernel, int64_t ctas) {
  return kernel.getNumStages().value_or(ctas > 2 ? 4 : holdsSlot(kernel) ? 3 : 2);
}

/// Without grouped products, operands pass through registers too, and a loop needs about twice what
/// it carries and the sums that it starts.
static int64_t countWarpRegisters(KernelOp kernel, int64_t threads) {
  int64_t most = 0;
  kernel.walk([&](scf::ForOp loop) {
    int64_t sums = 0;
    for (Type tile : loop.getResultTypes())
      sums += countRegisters(tile, threads);
    for (DotOp dot : loop.getOps<DotOp>())
      if (matchPattern(dot.getAcc(), m_Constant()))
        sums += countRegisters(dot.getType(), threads);
    most = std::max(most, 2 * sums);
  });
  return most;
}

bool tile::crowdsOutNeighbour(KernelOp kernel) {
  Machine machine = Machine::of(kernel);
  if (!machine.chip.hasGroupedProducts() || machine.residentCtas > 1 || machine.threads.ctas > 1 ||
      machine.threads.warps != kGroupWarps || !hasArithmetic(kernel) ||
      !fitsTensorMemory(machine.chip, machine.tensorColumns, 2))
    return false;
  // Each buffer has one slot so far, and rings about double that unless more are asked for.
  machine.residentCtas = 2;
  return std::max<int64_t>(countLeastSlots(kernel, 2), 2) * placeShared(kernel).totalBytes <=
         Budget(machine).sharedBytes;
}

bool tile::chooseRoles(KernelOp kernel, function_ref<int64_t(int64_t)> countBytes) {
  Machine machine = Machine::of(kernel);
  const Chip &chip = machine.chip;
  int64_t warps = machine.threads.warps, threads = machine.threads.perCta();
  int64_t atLaunch = 0;
  kernel.walk([&](MmaOp product) {
    atLaunch = std::max(atLaunch, getLeastRegisters(*getProductPlan(product, chip).instruction));
  });
  int64_t needed = getPeakRegisters(kernel, threads) + kScalarRegisters;
  auto fits = [&](int64_t ctas, int64_t producers) {
    machine.residentCtas = ctas;
    machine.producerWarps = producers;
    Budget budget(machine);
    return budget.sharedBytes >= countBytes(countLeastSlots(kernel, ctas)) &&
           budget.launchRegisters >= atLaunch && budget.registers >= needed &&
           fitsTensorMemory(chip, machine.tensorColumns, ctas);
  };
  // The producer, and the issuer if there is one.
  int64_t fewest = machine.tensorColumns != 0 ? 2 : 1;

  bool isShared = false;
  if (warps <= kGroupWarps && machine.threads.ctas == 1 && hasArithmetic(kernel))
    for (int64_t ctas = kMaxResidentCtas; ctas > 1 && !isShared; --ctas)
      isShared = (chip.hasRegisterHandoff && warps == kGroupWarps && fits(ctas, warps)) ||
                 fits(ctas, fewest);
  if (!isShared) {
    // Registers move between whole groups, and one group alone already has all that it can use.
    machine.residentCtas = 1;
    machine.producerWarps = chip.hasRegisterHandoff && warps > kGroupWarps ? kGroupWarps : fewest;
    int64_t registers = Budget(machine).registers;
    if ((warps + machine.producerWarps) * chip.warpSize > chip.maxThreadsPerCta ||
        (!chip.hasRegisterHandoff && registers < chip.maxRegisters &&
         countWarpRegisters(kernel, threads) > registers))
      return false;
  }
  Builder builder(kernel);
  kernel->setAttr(kProducerWarpsAttr, builder.getI64IntegerAttr(machine.producerWarps));
  kernel->setAttr(kResidentCtasAttr, builder.getI64IntegerAttr(machine.residentCtas));
  return true;
}
