// How a kernel with a producer shares a multiprocessor's registers and shared memory.

#include "tile/Planning/Budget.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "tile/Analysis/Registers.h"
#include "tile/Dialect/Tile/IR/StagingOps.h"
#include "tile/Dialect/Tile/IR/TileOps.h"

using namespace mlir;
using namespace mlir::tile;

/// The fewest that `setmaxnreg` allows. A producer's scalars are mostly in uniform registers.
static constexpr int64_t kProducerRegisters = 24;
/// An issuer's descriptors pass through other registers on their way there, and so do quotients
/// and the counters of deep loops.
static constexpr int64_t kBusyRegisters = 40;

Budget::Budget(const Machine &machine, bool isProducerBusy) {
  const Chip &chip = machine.chip;
  int64_t consumers = machine.threads.warps, warps = consumers + machine.producerWarps;
  const Multiprocessor &all = chip.multiprocessor;
  sharedBytes =
      ((machine.sharedBytes + all.reservedBytes) / machine.residentCtas) - all.reservedBytes;
  launchRegisters = registers = producerRegisters = chip.maxRegisters;
  if (!chip.hasBulkCopy)
    return;
  auto threads = static_cast<int64_t>(llvm::alignTo(warps * machine.residentCtas, kGroupWarps)) *
                 chip.warpSize;
  launchRegisters = registers = producerRegisters = std::min<int64_t>(
      llvm::alignDown(all.registers / threads, all.registerStep), chip.maxRegisters);
  if (machine.producerWarps < kGroupWarps)
    return;
  int64_t total = launchRegisters * warps;
  int64_t kept = machine.tensorColumns != 0 || isProducerBusy ? kBusyRegisters : kProducerRegisters;
  registers =
      llvm::alignDown((total - (machine.producerWarps * kept)) / consumers, all.registerStep);
  producerRegisters = (total - (consumers * registers)) / machine.producerWarps;
}

Budget Budget::of(RolesOp roles) {
  constexpr int64_t kMostDivisions = 2, kMostLoops = 2;
  int64_t divisions = 0, depth = 0;
  roles.getProducer().walk([&](Operation *op) {
    using namespace arith;
    if (isa<DivOp, CeilDivOp, ModOp, DivSIOp, DivUIOp, RemSIOp, RemUIOp>(op) &&
        !matchPattern(op->getOperand(1), m_Constant()))
      ++divisions;
    int64_t loops = 0;
    while ((op = op->getParentOfType<scf::ForOp>()))
      depth = std::max(depth, ++loops);
  });
  Machine machine = Machine::of(roles);
  Budget busy(machine, /*isProducerBusy=*/true);
  // Alone, a producer's counters stay uniform; with three CTAs, the consumers have none to give.
  if (divisions <= kMostDivisions && (depth <= kMostLoops || machine.residentCtas != 2))
    return Budget(machine);
  // Products in registers read their operands as they go, which the estimate does not know.
  bool isGrouped = roles.walk([](MmaOp) { return WalkResult::interrupt(); }).wasInterrupted();
  if (!isGrouped ||
      getPeakRegisters(roles, machine.threads.perCta()) + kScalarRegisters <= busy.registers)
    return busy;
  return Budget(machine);
}

int64_t mlir::tile::getLeastRegisters(const MatrixInstruction &instruction,
                                      int64_t operandRegisters) {
  // ptxas asks for 26 more.
  return instruction.usesTensorMemory
             ? 0
             : instruction.accumulator.getRegisterCount() + operandRegisters + 26;
}
