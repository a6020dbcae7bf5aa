// A CTA's tensor memory, and the order of the instructions that use it.

#include "Machine/Machine.h"

#include "llvm/Support/FormatVariadic.h"

namespace mlir::tile::sim {

void TensorMemory::reset() {
  words.clear();
  histories.clear();
  allocations.clear();
  ctaGroup = 0;
  mayAllocate = true;
}

void TensorMemory::checkGroup(Thread &thread, const Site &site, uint32_t ctas) {
  if (uint32_t before = std::exchange(ctaGroup, ctas); before && before != ctas)
    thread.fail(site, "the tcgen05 instructions of a kernel must all have the same cta_group");
  if (thread.grid->program.cluster % ctas)
    thread.fail(site, "cta_group::2 needs a cluster with an even number of CTAs");
}

uint32_t TensorMemory::allocate(Thread &thread, const Site &site, uint32_t columns) {
  if (!mayAllocate)
    thread.fail(site, "tcgen05.alloc after the CTA has relinquished its permit");
  if (columns < 32 || !llvm::isPowerOf2_32(columns))
    thread.fail(site, llvm::formatv("tensor memory comes in powers of two from 32 columns, not {0}",
                                    columns));
  // From the top down, so that code which takes its address to be 0 fails.
  uint32_t end = allocations.empty() ? kColumns : allocations.back().column;
  if (columns > end)
    thread.fail(site, llvm::formatv("deadlock: tensor memory has {0} columns left, and not {1}",
                                    end, columns));
  words.resize(size_t(kLanes) * kColumns, uint32_t(kPoison));
  histories.resize(size_t(kLanes) / kBand * kColumns);
  return allocations.emplace_back(Allocation{end - columns, columns, &site}).column;
}

void TensorMemory::deallocate(Thread &thread, const Site &site, uint32_t column, uint32_t columns) {
  auto found = llvm::find_if(allocations, [&](const Allocation &allocation) {
    return allocation.column == column && allocation.columns == columns;
  });
  if (found == allocations.end())
    thread.fail(site, llvm::formatv("no allocation of tensor memory has {0} columns from {1}",
                                    columns, column));
  TensorOperationRef operation = new TensorOperation(TensorOperation::Free, thread, site);
  operation->stage = TensorOperation::Released;
  for (uint32_t lane = 0; lane < kLanes; lane += kBand)
    use(thread, site, operation, lane, column, columns, /*writes=*/true);
  allocations.erase(found);
}

void TensorMemory::checkFreed(Thread &thread) const {
  if (!allocations.empty())
    thread.fail(*allocations.front().site, "the CTA exits without freeing this tensor memory");
}

/// What keeps an earlier operation from being ordered before the thread's, or null.
static const char *findMissingStep(const TensorOperation &earlier, const Thread &thread) {
  if (earlier.kind == TensorOperation::Product && earlier.stage != TensorOperation::Released)
    return "no tcgen05.commit follows that";
  if (earlier.stage == TensorOperation::Started)
    return "no tcgen05.wait follows that";
  if (earlier.kind != TensorOperation::Product && earlier.thread->warp == thread.warp)
    return nullptr;
  if (earlier.stage == TensorOperation::Waited)
    return "no tcgen05.fence::before_thread_sync follows that";
  if (thread.tensorClock->getSeen(earlier.agent) >= earlier.time)
    return nullptr;
  if (thread.view.getSeen(earlier.agent) >= earlier.time)
    return "no tcgen05.fence::after_thread_sync comes before this";
  return earlier.kind == TensorOperation::Product ? "nothing waits for that to end"
                                                  : "no barrier stands between them";
}

void TensorMemory::use(Thread &thread, const Site &site, const TensorOperationRef &operation,
                       uint32_t lane, uint32_t column, uint32_t columns, bool writes) {
  constexpr const char *kNames[] = {"load", "store", "product", "deallocation"};
  if (lane >= kLanes || lane % kBand ||
      llvm::none_of(allocations, [&](const Allocation &allocation) {
        return column >= allocation.column &&
               column + columns <= allocation.column + allocation.columns;
      }))
    thread.fail(site,
                llvm::formatv("out-of-bounds {0} of {1} columns of tensor memory, at lane {2} "
                              "and column {3}",
                              kNames[operation->kind], columns, lane, column));
  // Neighbouring columns mostly have the same history.
  const TensorOperation *cleared = operation.get();
  auto check = [&](const TensorOperationRef &earlier) {
    if (!earlier || earlier == operation || earlier.get() == cleared)
      return;
    cleared = earlier.get();
    if (operation->pipeline && earlier->pipeline == operation->pipeline &&
        earlier->thread == &thread)
      return;
    if (const char *missing = findMissingStep(*earlier, thread))
      thread.fail(site,
                  llvm::formatv("race on tensor memory: this {0} meets an earlier {1}, and {2}",
                                kNames[operation->kind], kNames[earlier->kind], missing),
                  earlier->location,
                  llvm::formatv("the earlier {0}, by warp {1} of CTA {2}", kNames[earlier->kind],
                                earlier->thread->id / 32, earlier->thread->cta->id));
  };
  for (History &history :
       llvm::MutableArrayRef(histories).slice(size_t(lane) / kBand * kColumns + column, columns)) {
    check(history.write);
    if (writes) {
      llvm::for_each(history.reads, check);
      history.write = operation;
      history.reads.fill(nullptr);
      continue;
    }
    if (history.reads[0] && history.reads[0]->thread->warp != thread.warp)
      history.reads[1] = history.reads[0];
    history.reads[0] = operation;
  }
}

} // namespace mlir::tile::sim
