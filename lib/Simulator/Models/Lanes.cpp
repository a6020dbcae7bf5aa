// A thread's position, and the instructions that move registers among the lanes of a warp.

#include "Machine/Access.h"
#include "Models/Models.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::tile::sim {

static uint32_t getThreadId(Thread &thread, const Site &) { return thread.id; }
static uint32_t getLaneId(Thread &thread, const Site &) { return thread.lane; }
static uint32_t getWarpId(Thread &thread, const Site &) {
  return thread.warp - thread.cta->warps.data();
}

static uint32_t getCtaId(Thread &thread, const Site &) { return thread.cta->id; }
static uint32_t getCtaRow(Thread &, const Site &) { return 0; }
static void beginProgram(Thread &thread, const Site &) { ++thread.program; }
static void pause(Thread &thread, const Site &) { thread.yield(); }

/// Kernels run one after another here.
static void awaitEarlierKernels(Thread &, const Site &) {}

void repeatLoop(Thread &thread, const Site &) {
  constexpr uint32_t kIterationsPerYield = 1024;
  if (++thread.iterations % kIterationsPerYield == 0)
    thread.yield();
}

void checkMembers(Thread &thread, const Site &site, uint32_t members) {
  if (members != ~0U)
    thread.fail(site, llvm::formatv("the simulator models collectives of whole warps, and the "
                                    "member mask is {0:x}",
                                    members));
}

/// The value that each lane brings.
static const std::array<uint32_t, 64> &exchange(Thread &thread, const Site &site, uint32_t value) {
  std::array<uint32_t, 64> &values = thread.warp->exchange[thread.warp->collectives % 2];
  values[thread.lane] = value;
  thread.converge(site);
  return values;
}

static uint64_t ballot(Thread &thread, const Site &site, uint32_t predicate) {
  Warp &warp = *thread.warp;
  std::array<uint32_t, 64> &values = warp.exchange[warp.collectives % 2];
  values[thread.lane] = predicate;
  thread.converge(site, [&] {
    uint64_t bits = 0;
    for (size_t lane = 0; lane < warp.lanes.size(); ++lane)
      bits |= uint64_t(values[lane]) << lane;
    values[0] = llvm::Lo_32(bits);
    values[1] = llvm::Hi_32(bits);
  });
  return llvm::Make_64(values[1], values[0]);
}

//===------------------------------------------------------------------------------------------===//
// NVIDIA
//===------------------------------------------------------------------------------------------===//

/// The PTX ISA says only that it is always the same lane, so it is not the first here.
static void elect(Thread &thread, const Site &site, uint32_t *words) {
  constexpr uint32_t kLeader = 5;
  checkMembers(thread, site, words[0]);
  thread.converge(site);
  words[0] = kLeader;
  words[1] = thread.lane == kLeader;
}

enum Shuffle : uint8_t { kIndex, kButterfly, kUp, kDown };

/// `shfl.sync`, whose `control` holds the last lane and, above it, a mask that makes segments.
static uint32_t shuffle(Thread &thread, const Site &site, uint32_t members, uint32_t value,
                        uint32_t operand, uint32_t control) {
  checkMembers(thread, site, members);
  int lane = int(thread.lane), delta = int(operand % 32), segments = int(control >> 8 & 31);
  int first = lane & segments, bound = first | (int(control % 32) & ~segments);
  int source = site.form == kIndex       ? first | (delta & ~segments)
               : site.form == kButterfly ? lane ^ delta
               : site.form == kUp        ? lane - delta
                                         : lane + delta;
  bool isValid = site.form == kUp ? source >= bound : source <= bound;
  return exchange(thread, site, value)[isValid ? source : lane];
}

static uint32_t vote(Thread &thread, const Site &site, uint32_t members, uint32_t predicate) {
  checkMembers(thread, site, members);
  return ballot(thread, site, predicate);
}

static void setRegisters(Thread &thread, const Site &site) { thread.converge(site); }

//===------------------------------------------------------------------------------------------===//
// AMD
//===------------------------------------------------------------------------------------------===//

static uint32_t permuteBackward(Thread &thread, const Site &site, uint32_t address,
                                uint32_t value) {
  return exchange(thread, site, value)[address / 4 % thread.warp->lanes.size()];
}

static uint32_t readLane(Thread &thread, const Site &site, uint32_t value, uint32_t lane) {
  return exchange(thread, site, value)[lane % thread.warp->lanes.size()];
}

static uint32_t readFirstLane(Thread &thread, const Site &site, uint32_t value) {
  return exchange(thread, site, value)[0];
}

/// `ds_swizzle_b32` in its bit mode: masks to and, or and xor with, in each group of 32 lanes.
static uint32_t swizzle(Thread &thread, const Site &site, uint32_t value, uint32_t pattern) {
  if (pattern >> 15)
    thread.fail(site, llvm::formatv("the simulator does not model ds_swizzle {0:x}", pattern));
  uint32_t source = ((thread.lane & pattern) | pattern >> 5) ^ pattern >> 10;
  return exchange(thread, site, value)[(thread.lane & 32) | (source & 31)];
}

/// The lane that a DPP control reads, or -1 if it is outside the row of 16.
static int getDppSource(Thread &thread, const Site &site, int control) {
  int lane = int(thread.lane), row = lane & ~15, column = lane % 16, amount = control % 16;
  // CDNA, whose waves have 64 lanes, lacks row_xmask.
  bool isWide = thread.warp->lanes.size() == 64;
  if (control < 0x100)
    return (lane & ~3) | (control >> (lane % 4 * 2) & 3);
  if (control > 0x100 && control < 0x110)
    return column + amount < 16 ? lane + amount : -1;
  if (control > 0x110 && control < 0x120)
    return column >= amount ? lane - amount : -1;
  if (control > 0x120 && control < 0x130)
    return row | ((column - amount) & 15);
  if (control == 0x140)
    return lane ^ 15;
  if (control == 0x141)
    return lane ^ 7;
  if (control / 16 == 0x15)
    return row | amount;
  if (control / 16 == 0x16 && !isWide)
    return lane ^ amount;
  thread.fail(site, llvm::formatv("the simulator does not model the DPP control {0:x} on a wave of "
                                  "{1} lanes",
                                  control, thread.warp->lanes.size()));
}

static uint32_t moveDpp(Thread &thread, const Site &site, uint32_t old, uint32_t value,
                        uint32_t control, uint32_t rows, uint32_t banks, uint32_t givesZero) {
  int source = getDppSource(thread, site, int(control));
  const std::array<uint32_t, 64> &values = exchange(thread, site, value);
  if (!(rows >> (thread.lane / 16) & banks >> (thread.lane / 4 % 4) & 1))
    return old;
  return source >= 0 ? values[source] : givesZero ? 0 : old;
}

std::optional<Model> findLaneModel(llvm::StringRef name) {
  return llvm::StringSwitch<std::optional<Model>>(name)
      .Cases({"llvm.nvvm.read.ptx.sreg.tid.x", "llvm.amdgcn.workitem.id.x"}, getThreadId)
      .Cases({"llvm.nvvm.read.ptx.sreg.ctaid.x", "llvm.amdgcn.workgroup.id.x"}, getCtaId)
      .Case("llvm.nvvm.read.ptx.sreg.ctaid.y", getCtaRow)
      .Case("llvm.nvvm.read.ptx.sreg.laneid", getLaneId)
      .Case("llvm.nvvm.mapa.shared.cluster", getPeerAddress)
      .Case("llvm.nvvm.elect.sync", elect)
      .Case("llvm.donothing", beginProgram)
      .Case("llvm.amdgcn.wave.id", getWarpId)
      .Cases({"llvm.nvvm.nanosleep", "llvm.amdgcn.s.sleep"}, pause)
      .Case("llvm.nvvm.griddepcontrol.wait", awaitEarlierKernels)
      .StartsWith("llvm.nvvm.setmaxnreg.", setRegisters)
      .Case("llvm.nvvm.shfl.sync.idx.i32", Model(shuffle, {.form = kIndex}))
      .Case("llvm.nvvm.shfl.sync.bfly.i32", Model(shuffle, {.form = kButterfly}))
      .Case("llvm.nvvm.shfl.sync.up.i32", Model(shuffle, {.form = kUp}))
      .Case("llvm.nvvm.shfl.sync.down.i32", Model(shuffle, {.form = kDown}))
      .Case("llvm.nvvm.vote.ballot.sync", vote)
      .StartsWith("llvm.amdgcn.ballot.", ballot)
      .Case("llvm.amdgcn.ds.bpermute", permuteBackward)
      .Case("llvm.amdgcn.ds.swizzle", swizzle)
      .Case("llvm.amdgcn.readlane.i32", readLane)
      .Case("llvm.amdgcn.readfirstlane.i32", readFirstLane)
      .Case("llvm.amdgcn.update.dpp.i32", moveDpp)
      .Default(std::nullopt);
}

} // namespace mlir::tile::sim
