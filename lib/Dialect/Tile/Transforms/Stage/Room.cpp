// The shared memory that the operands of a kernel's products may take.

#include "Room.h"

#include "tile/Planning/SharedSpace.h"

using namespace mlir;
using namespace mlir::tile;

Room::Room(KernelOp kernel) : kernel(kernel), timeline(kernel), budget(getOperandBudget(kernel)) {}

bool Room::holdsAll(ArrayRef<DotOp> dots, function_ref<ProductPlan(DotOp)> plan,
                    function_ref<bool(DotOp, const ProductPlan &)> mustStoreLeft) {
  auto slots = static_cast<int64_t>(kernel.getNumStages().value_or(2));
  int64_t firstSlots = 0, all = kReservedBytes;
  DenseSet<Value> counted;
  for (DotOp dot : dots) {
    ProductPlan planned = plan(dot);
    for (Operand operand : {Operand(kLeft, dot.getA()), Operand(kRight, dot.getB())}) {
      bool isKept = operand.isKept(dot);
      bool staysInRegisters =
          operand.side == kLeft && !operand.load && !isKept && !mustStoreLeft(dot, planned);
      if (staysInRegisters || !counted.insert(operand.value).second)
        continue;
      RankedTensorType type = operand.value.getType();
      LinearMap ctas =
          planned.getBufferCtas(operand.side, type.getDimSize(getDepthAxis(operand.side)));
      int64_t bytes =
          countWithPadding(type) * getElementBytes(type) >> llvm::popcount(ctas.reach());
      firstSlots += bytes;
      all += operand.comesFromGlobal() && !isKept ? slots * bytes : bytes;
    }
  }
  // Further slots may also take what the budget leaves for scratch.
  kernel.walk([&](SharedOp buffer) { all += getSharedBytes(buffer); });
  return firstSlots <= budget && all <= Machine::of(kernel).sharedBytes;
}

bool Room::claim(MutableArrayRef<Operand> operands, DotOp dot) {
  SmallVector<Claim> wanted = claims;
  for (Operand &operand : operands) {
    auto isSame = [&](const Claim &other) {
      return other.value == operand.value && other.type == operand.bufferType;
    };
    if (!operand.isStaged() || operand.isFlipped || llvm::any_of(claims, isSame))
      continue;
    Operation *origin =
        operand.route == Operand::Copied ? operand.load : operand.value.getDefiningOp();
    if (!origin || !timeline.has(origin))
      origin = operand.value.getParentBlock()->getParentOp();
    Lifetime lifetime{timeline.of(origin).first, timeline.ofUse(origin, dot).last};
    wanted.push_back({operand.value, operand.bufferType, lifetime});
    int64_t bytes = 0;
    for (const Claim &other : wanted)
      bytes += other.lifetime.overlaps(lifetime) ? getBufferBytes(other.type) : 0;
    if (bytes > budget)
      return false;
  }
  claims = std::move(wanted);
  return true;
}

bool Room::holdsClaimsSideBySide() const {
  int64_t bytes = 0;
  for (const Claim &one : claims)
    bytes += getBufferBytes(one.type);
  return bytes <= budget;
}
