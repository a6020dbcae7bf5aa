// The role that issues the products. Like the producer, it repeats the kernel's control flow.

#include "../Schedule/ProducerSlice.h"
#include "TensorBuilder.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tile;

namespace {

/// What the issuer does with an op of the consumers.
enum class Part : uint8_t { None, Counts, Takes };

} // namespace

static Part getPart(Operation *op, bool withQueue) {
  if (auto product = dyn_cast<TensorMmaOp>(op))
    return withQueue || !product.getTicket() ? Part::Takes : Part::None;
  if (isa<TensorTicketOp>(op))
    return withQueue ? Part::Counts : Part::None;
  if (!isa<RingAcquireOp, RingCommitOp, RingWaitOp, RingReleaseOp>(op))
    return Part::None;
  RingKind kind = cast<RingType>(op->getOperand(0).getType()).getKind();
  if (kind == RingKind::Loads)
    return withQueue && isa<RingWaitOp>(op) ? Part::Counts : Part::None;
  return kind == RingKind::Operands || isa<RingAcquireOp, RingCommitOp>(op) ? Part::Takes
                                                                            : Part::None;
}

static bool splitOffIssuer(RolesOp roles, bool withQueue) {
  ProducerSlice slice(roles);
  SmallVector<std::pair<Operation *, Part>> ops;
  roles.getConsumer().walk([&](Operation *op) {
    if (Part part = getPart(op, withQueue); part != Part::None) {
      slice.keep(op);
      ops.emplace_back(op, part);
    }
  });
  if (!llvm::all_of(llvm::make_first_range(ops),
                    [&](Operation *op) { return slice.add(op, op->getOperands()); }))
    return false;

  IRRewriter rewriter(roles);
  IRMapping mapping;
  rewriter.createBlock(&roles.getIssuer());
  slice.clone(roles.getConsumer().front(), rewriter, mapping);
  SmallVector<Operation *> steps;
  for (auto [op, part] : ops) {
    if (part == Part::Counts)
      TypeSwitch<Operation *>(mapping.lookup(op)).Case<TensorTicketOp, RingWaitOp>([](auto step) {
        step.setPassive(true);
      });
    else if (op->use_empty())
      op->erase();
    else
      steps.push_back(op);
  }
  // Their slots have only named the operands of products.
  (void)runRegionDCE(rewriter, roles.getConsumer());
  for (Operation *step : steps)
    step->erase();
  return true;
}

/// No barrier waits for a peer's products to release a slot, and the CTA must outlive that.
static void drainSharedRings(RolesOp roles) {
  auto builder = OpBuilder::atBlockEnd(&roles.getProducer().front());
  bool isPaired = Machine::of(roles).isPaired;
  for (RingOp ring : roles->getBlock()->getOps<RingOp>())
    if (RingType type = ring.getType();
        type.getKind() == RingKind::Operands && (isPaired || type.getMulticast()))
      for (int64_t slot = 0; slot < type.getSlots(); ++slot)
        RingAcquireOp::create(builder, ring.getLoc(), ring, /*bytes=*/0);
}

void tile::createIssuer(RolesOp roles) {
  drainSharedRings(roles);
  if (splitOffIssuer(roles, /*withQueue=*/true))
    return;
  roles.walk([](TensorMmaOp product) {
    if (product.getTicket())
      emitRemark(product.getLoc()) << "the first warp issues the product: a tile, a `while` loop "
                                      "or an array that is written decides whether it runs";
  });
  // The producer has the same loops, so this cannot fail.
  splitOffIssuer(roles, /*withQueue=*/false);
}
