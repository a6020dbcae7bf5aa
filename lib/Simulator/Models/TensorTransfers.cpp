// The `tcgen05` instructions that a whole warp executes: allocation, loads, stores, waits and
// fences.

#include "Machine/Access.h"
#include "Models/Fragments.h"
#include "Models/Models.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::tile::sim {

// In these three, the form is the instruction's cta_group.

static void allocate(Thread &thread, const Site &site, uint64_t destination, uint32_t columns) {
  thread.converge(site, [&] {
    TensorMemory &memory = thread.cta->tensorMemory;
    memory.checkGroup(thread, site, site.form);
    if (site.form > 1 && !thread.group->barrier.phase)
      thread.fail(site, "a pair of CTAs allocates, but the other may not have started: no cluster "
                        "barrier comes before this");
    uint32_t address = memory.allocate(thread, site, columns);
    Place place = locate(thread, site, Space::Shared, destination, 4, 4, kWrite);
    access(thread, site, place, kWrite);
    write(thread, thread.sign(site), place, &address);
  });
}

static void relinquish(Thread &thread, const Site &site) {
  thread.converge(site, [&] {
    thread.cta->tensorMemory.checkGroup(thread, site, site.form);
    thread.cta->tensorMemory.relinquish();
  });
}

static void deallocate(Thread &thread, const Site &site, uint64_t address, uint32_t columns) {
  thread.converge(site, [&] {
    thread.cta->tensorMemory.checkGroup(thread, site, site.form);
    thread.cta->tensorMemory.deallocate(thread, site, address, columns);
  });
}

/// PTX ISA, "Data Movement Shape": the lane and the column of a thread's register, where the shape
/// has so many bits in each lane.
static Position getPlace(uint32_t bits, uint32_t thread, uint32_t index) {
  if (bits == 32)
    return {thread, index};
  if (bits == 128)
    return {thread / 4 + index % 2 * 8, index / 2 * 4 + thread % 4};
  return {thread / 4 + index / 2 % 2 * 8, index / 4 * 8 + thread % 4 * 2 + index % 2};
}

/// Takes the address, a store's registers, and whether to pack. The form is the count of shapes.
template <TensorOperation::Kind Kind>
static void transfer(Thread &thread, const Site &site, uint32_t *words) {
  constexpr bool kIsStore = Kind == TensorOperation::Store;
  thread.words = words;
  thread.converge(site, [&] {
    uint32_t address = words[0], lane = address >> 16, column = address & 0xFFFF;
    uint32_t lanes = site.bits == 32 ? 32 : 16, columns = site.form * site.bits / 32;
    uint32_t own = thread.id / 32 % 4 * 32;
    if (lane < own || lane + lanes > own + 32)
      thread.fail(site,
                  llvm::formatv("warp {0} reaches only lanes {1} to {2} of tensor memory, but "
                                "{3} lanes {4} to {5}",
                                thread.id / 32, own, own + 31, kIsStore ? "writes" : "reads", lane,
                                lane + lanes - 1));
    if (words[site.operandWords - 1])
      thread.fail(site, "the simulator does not model packing in tensor memory");
    for (Thread &other : thread.warp->lanes)
      if (other.words[0] != address)
        other.fail(site, "divergent collective: the lanes give different places in tensor memory");

    TensorMemory &memory = thread.cta->tensorMemory;
    const TensorOperationRef &operation =
        thread.warp->transfers.emplace_back(new TensorOperation(Kind, thread, site));
    for (uint32_t band = lane; band < lane + lanes; band += 16)
      memory.use(thread, site, operation, band, column, columns, kIsStore);
    for (Thread &other : thread.warp->lanes) {
      for (uint32_t index = 0; index < lanes * columns / 32; ++index) {
        Position place = getPlace(site.bits, other.lane, index);
        uint32_t &word = *memory.at(lane + place.row, column + place.column);
        if (kIsStore)
          word = other.words[2 + index];
        else
          other.words[index] = word;
      }
    }
  });
}

template <TensorOperation::Kind Kind>
static void waitForTransfers(Thread &thread, const Site &site) {
  thread.converge(site, [&] {
    for (TensorOperationRef &operation : thread.warp->transfers)
      if (operation->kind == Kind)
        operation->stage = TensorOperation::Waited;
  });
}

/// Each transfer is released in the name of the lane that came to it last, which is chance.
static void fenceBefore(Thread &thread, const Site &) {
  tick(thread.view.time);
  llvm::erase_if(thread.warp->transfers, [&](const TensorOperationRef &operation) {
    if (operation->thread != &thread || operation->stage != TensorOperation::Waited)
      return false;
    operation->stage = TensorOperation::Released;
    operation->agent = thread.view.agent;
    operation->time = thread.view.time;
    return true;
  });
}

static void fenceAfter(Thread &thread, const Site &) { thread.tensorClock = thread.view.clock; }

template <TensorOperation::Kind Kind>
static std::optional<Model> findTransfer(llvm::StringRef name) {
  for (auto [shape, bits] :
       {std::pair("32x32b.x", 32U), std::pair("16x128b.x", 128U), std::pair("16x256b.x", 256U)})
    if (uint32_t count = 0; name.consume_front(shape) && !name.getAsInteger(10, count))
      return Model(transfer<Kind>, {.bits = bits, .form = count});
  return std::nullopt;
}

std::optional<Model> findTensorMemoryModel(llvm::StringRef name) {
  if (!name.consume_front("llvm.nvvm.tcgen05."))
    return std::nullopt;
  if (name.consume_front("ld."))
    return findTransfer<TensorOperation::Load>(name);
  if (name.consume_front("st."))
    return findTransfer<TensorOperation::Store>(name);
  Site site = {.form = name.consume_back(".cg2") ? 2U : 1U};
  name.consume_back(".cg1");
  return llvm::StringSwitch<std::optional<Model>>(name)
      .Case("alloc.shared", Model(allocate, site))
      .Case("relinq.alloc.permit", Model(relinquish, site))
      .Case("dealloc", Model(deallocate, site))
      .Case("wait.ld", waitForTransfers<TensorOperation::Load>)
      .Case("wait.st", waitForTransfers<TensorOperation::Store>)
      .Case("fence.before.thread.sync", fenceBefore)
      .Case("fence.after.thread.sync", fenceAfter)
      .Default(std::nullopt);
}

} // namespace mlir::tile::sim
