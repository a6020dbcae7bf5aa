// Asynchronous copies: `cp.async`, bulk tensor copies, and the mbarriers on which those complete.
//
// A copy claims its bytes when it starts, and moves them only when a thread waits for it.

#include "Machine/Access.h"
#include "Models/Models.h"
#include "Models/TensorMap.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FormatVariadic.h"

#include <cstring>

namespace mlir::tile::sim {

using runtime::TensorMapInfo;

/// Bulk copies move, swizzle and clip pieces of this size.
constexpr uint32_t kChunkBytes = 16;

static void move(const Transfer &transfer) {
  uint32_t size = std::min(transfer.from.size, transfer.to.size);
  std::fill(std::copy_n(transfer.from.host, size, transfer.to.host),
            transfer.to.host + transfer.to.size, std::byte(0));
}

//===------------------------------------------------------------------------------------------===//
// Groups of copies
//===------------------------------------------------------------------------------------------===//

template <CopyQueue Thread::*Queue>
static void commit(Thread &thread, const Site &) {
  (thread.*Queue).commit();
}

void finishCopies(Thread &thread, CopyQueue &queue, uint32_t pending, bool writes) {
  size_t count = 0;
  for (; queue.groups.size() > pending; queue.groups.erase(queue.groups.begin()))
    count += queue.groups.front();
  for (const Transfer &transfer : llvm::ArrayRef(queue.transfers).take_front(count)) {
    if (transfer.to.region)
      write(thread, transfer.author, transfer.to, transfer.from.host);
    else
      move(transfer);
    completeAccess(thread, transfer.from);
    if (writes)
      completeAccess(thread, transfer.to);
  }
  queue.transfers.erase(queue.transfers.begin(), queue.transfers.begin() + ptrdiff_t(count));
  queue.committed -= count;
}

template <CopyQueue Thread::*Queue>
static void waitForGroups(Thread &thread, const Site &site, uint32_t pending) {
  finishCopies(thread, thread.*Queue, pending, site.ordering.releases);
}

static void copyPart(Thread &thread, const Site &site, uint64_t to, uint64_t from, uint32_t valid) {
  uint32_t size = site.bits / 8;
  if (valid > size)
    thread.fail(site, llvm::formatv("cp.async reads {0} bytes of a copy of {1}", valid, size));
  Transfer transfer = {locate(thread, site, Space::Shared, to, size, size, kWrite), {}};
  access(thread, site, transfer.to, kWrite, thread.view.agent, kInFlight);
  if (valid) {
    transfer.from = locate(thread, site, Space::Global, from, valid, size, kRead);
    access(thread, site, transfer.from, kRead, thread.view.agent, kInFlight);
  }
  thread.copies.transfers.push_back(transfer);
}

static void copyWhole(Thread &thread, const Site &site, uint64_t to, uint64_t from) {
  copyPart(thread, site, to, from, site.bits / 8);
}

//===------------------------------------------------------------------------------------------===//
// Mbarriers
//===------------------------------------------------------------------------------------------===//

/// Counts of arrivals and of bytes have 20 bits.
constexpr int64_t kMaxCount = (1 << 20) - 1;

static void initMbarrier(Thread &thread, const Site &site, uint64_t address, uint32_t count) {
  Place place = locate(thread, site, Space::Shared, address, 8, 8, kWrite);
  access(thread, site, place, kWrite);
  if (count == 0 || count > kMaxCount)
    thread.fail(site, llvm::formatv("an mbarrier cannot count {0} arrivals", count));
  uint32_t offset = place.host - place.cta->getShared();
  Mbarrier &barrier = place.cta->mbarriers[offset];
  if (!barrier.loads.empty() || !barrier.waiters.empty())
    thread.fail(site, "an mbarrier is initialised while it is in use");
  barrier = Mbarrier();
  barrier.count = barrier.missing = count;
  barrier.agent = offset / 8 % kCopyAgents;
}

static std::pair<Mbarrier &, Cta &> findMbarrier(Thread &thread, const Site &site, uint64_t address,
                                                 uint32_t kind = kWrite) {
  Place place = locate(thread, site, Space::Shared, address, 8, 8, kind);
  checkOrder(thread, site, place, kRead);
  auto found = place.cta->mbarriers.find(place.host - place.cta->getShared());
  if (found == place.cta->mbarriers.end())
    thread.fail(site, "use of an mbarrier that has not been initialised");
  return {found->second, *place.cta};
}

static uint32_t getCopyAgent(const Group &group, const Cta &cta, const Mbarrier &barrier) {
  return group.firstCopyAgent + cta.rank * kCopyAgents + barrier.agent;
}

static void tryToEndPhase(Mbarrier &barrier) {
  if (barrier.missing || barrier.expectedBytes)
    return;
  ++barrier.phase;
  barrier.missing = barrier.count;
  barrier.released = barrier.meeting.finish();
}

/// Completes as many loads as the phase needs, if it needs nothing else.
static void completeLoads(const Group &group, const Cta &cta, Mbarrier &barrier) {
  for (; !barrier.missing && !barrier.loads.empty(); barrier.loads.pop_front()) {
    BulkLoad &load = barrier.loads.front();
    llvm::for_each(load.transfers, move);
    barrier.meeting.add(getCopyAgent(group, cta, barrier), load.time, group.agents);
    barrier.expectedBytes -= load.bytes;
    tryToEndPhase(barrier);
  }
}

static void arriveAt(Thread &thread, const Site &site, uint64_t address, uint32_t count,
                     uint32_t bytes) {
  auto [barrier, cta] = findMbarrier(thread, site, address);
  if (count > barrier.missing)
    thread.fail(site, "an mbarrier gets more arrivals than its phase takes");
  barrier.expectedBytes += bytes;
  if (barrier.expectedBytes > kMaxCount)
    thread.fail(site, llvm::formatv("an mbarrier cannot expect {0} bytes", barrier.expectedBytes));
  thread.release(barrier.meeting);
  barrier.missing -= count;
  if (barrier.missing)
    return;
  tryToEndPhase(barrier);
  wakeAll(barrier.waiters);
}

void arriveForProducts(Thread &thread, const Site &site, uint64_t address) {
  findMbarrier(thread, site, address)
      .first.meeting.add(thread.view.unit, thread.lastProduct, thread.group->agents);
  arriveAt(thread, site, address, 1, 0);
}

// The state that an arrival gives is of no use to a wait for a parity.
static uint64_t arriveOnce(Thread &thread, const Site &site, uint64_t address) {
  arriveAt(thread, site, address, 1, 0);
  return kPoison;
}
static uint64_t arriveCounting(Thread &thread, const Site &site, uint64_t address, uint32_t count) {
  arriveAt(thread, site, address, count, 0);
  return kPoison;
}
static uint64_t arriveExpecting(Thread &thread, const Site &site, uint64_t address,
                                uint32_t bytes) {
  arriveAt(thread, site, address, 1, bytes);
  return kPoison;
}

static void waitForPhase(Thread &thread, const Site &site, uint64_t address, uint32_t parity) {
  auto [barrier, cta] = findMbarrier(thread, site, address);
  if (parity > 1)
    thread.fail(site, llvm::formatv("a phase's parity is 0 or 1, and not {0}", parity));
  while (barrier.phase % 2 == parity) {
    completeLoads(*thread.group, cta, barrier);
    if (barrier.phase % 2 == parity)
      thread.waitIn(barrier.waiters, site);
  }
  thread.acquire(barrier.released);
}

//===------------------------------------------------------------------------------------------===//
// Bulk tensor copies
//===------------------------------------------------------------------------------------------===//

const char *findBrokenLimit(const TensorMapInfo &map) {
  if (map.rank < 1 || map.rank > TensorMapInfo::kMaxRank)
    return "its rank must be from 1 to 5";
  if (!llvm::is_contained({1, 2, 4, 8}, map.elementBytes) || map.strides[0] != map.elementBytes)
    return "its innermost axis must hold adjacent elements of 1, 2, 4 or 8 bytes";
  if (reinterpret_cast<uintptr_t>(map.data) % kChunkBytes)
    return "its base must be a multiple of 16 bytes";
  for (uint32_t axis = 0; axis < map.rank; ++axis) {
    if (map.extents[axis] < 1 || map.extents[axis] > uint64_t(1) << 32)
      return "its extents must be from 1 to 2^32";
    if (axis && (map.strides[axis] % kChunkBytes || map.strides[axis] >> 40))
      return "its outer strides must be multiples of 16 bytes below 2^40";
    if (map.box[axis] < 1 || map.box[axis] > 256)
      return "its box's extents must be from 1 to 256";
  }
  uint32_t rowBytes = map.box[0] * map.elementBytes;
  if (rowBytes % kChunkBytes)
    return "its box's rows must be multiples of 16 bytes";
  if (!llvm::is_contained({0, 32, 64, 128}, map.swizzle))
    return "its swizzle must be 0, 32, 64 or 128 bytes";
  if (map.swizzle && rowBytes > map.swizzle)
    return "its box's rows must not be longer than its swizzle";
  return nullptr;
}

static uint64_t readAddress(const uint32_t *words) { return llvm::Make_64(words[1], words[0]); }

/// The map at an address, for a copy of rank `site.form`.
static TensorMapInfo readMap(Thread &thread, const Site &site, uint64_t address) {
  const Grid &grid = *thread.grid;
  for (uint32_t index : grid.program.tensorMaps) {
    if (reinterpret_cast<uint64_t>(grid.parameters[index]) != address)
      continue;
    TensorMapInfo map;
    std::memcpy(&map, grid.parameters[index], sizeof(map));
    if (findBrokenLimit(map) || map.rank != site.form)
      break;
    if (map.swizzle && map.box[0] * map.elementBytes != map.swizzle)
      thread.fail(site,
                  "the simulator does not model a box whose rows are shorter than its swizzle");
    return map;
  }
  thread.fail(site, llvm::formatv("a bulk copy needs a tensor map of rank {0}", site.form));
}

/// Calls `visit(shared, global, valid)` for each chunk of a box, with its two addresses and the
/// number of its bytes that lie in the tensor.
template <typename Visit>
static void visitBox(Thread &thread, const Site &site, const TensorMapInfo &map, uint32_t shared,
                     const uint32_t *coordinates, Visit visit) {
  if (shared % 128)
    thread.fail(site, llvm::formatv("misaligned bulk copy: its shared address is {0} modulo 128",
                                    shared % 128));
  int64_t start = int64_t(int32_t(coordinates[0])) * map.elementBytes;
  if (start % kChunkBytes)
    thread.fail(site,
                llvm::formatv("misaligned bulk copy: its box starts at byte {0} of a row", start));

  int64_t rowBytes = int64_t(map.extents[0]) * map.elementBytes;
  uint64_t rows = 1;
  for (uint32_t axis = 1; axis < map.rank; ++axis)
    rows *= map.box[axis];
  for (uint64_t row = 0; row < rows; ++row) {
    auto global = reinterpret_cast<uint64_t>(map.data);
    bool isInside = true;
    for (uint64_t axis = 1, rest = row; axis < map.rank; rest /= map.box[axis++]) {
      uint64_t index = int32_t(coordinates[axis]) + rest % map.box[axis];
      isInside &= index < map.extents[axis];
      global += index * map.strides[axis];
    }
    for (int64_t byte = start, end = start + int64_t(map.box[0]) * map.elementBytes; byte < end;
         byte += kChunkBytes, shared += kChunkBytes)
      visit(swizzleAddress(shared, map.swizzle), global + byte,
            isInside && byte >= 0 ? std::clamp<int64_t>(rowBytes - byte, 0, kChunkBytes) : 0);
  }
}

static void loadBoxInto(Thread &thread, const Site &site, const TensorMapInfo &map, uint64_t to,
                        uint64_t barrierAddress, const uint32_t *coordinates) {
  auto [barrier, cta] = findMbarrier(thread, site, barrierAddress, kAsync);
  BulkLoad &load = barrier.loads.emplace_back();
  load.site = &site;
  load.time = tick(cta.copyTimes[barrier.agent]);
  uint32_t agent = getCopyAgent(*thread.group, cta, barrier);
  visitBox(
      thread, site, map, to, coordinates, [&](uint32_t shared, uint64_t global, uint32_t valid) {
        Transfer &transfer = load.transfers.emplace_back();
        transfer.to = locate(thread, site, Space::Shared, shared, kChunkBytes, 1, kWrite | kAsync);
        if (transfer.to.cta != &cta)
          thread.fail(site, "a bulk load's destination and its mbarrier are in different CTAs");
        access(thread, site, transfer.to, kWrite | kAsync, agent, load.time);
        load.bytes += kChunkBytes;
        if (!valid)
          return;
        transfer.from = locate(thread, site, Space::Global, global, valid, 1, kRead | kAsync);
        access(thread, site, transfer.from, kRead | kAsync, agent, load.time);
      });
  if (!barrier.missing)
    wakeAll(barrier.waiters);
}

/// Takes the destination, the barrier, the map, the coordinates, the multicast mask, a cache hint
/// and whether the mask counts.
static void loadBox(Thread &thread, const Site &site, uint32_t *words) {
  uint64_t to = readAddress(words), barrier = readAddress(words + 2);
  TensorMapInfo map = readMap(thread, site, readAddress(words + 4));
  const uint32_t *coordinates = words + 6, *options = coordinates + map.rank;
  if (!options[3])
    return loadBoxInto(thread, site, map, to, barrier, coordinates);
  for (uint32_t rank = 0; options[0] >> rank; ++rank)
    if (options[0] >> rank & 1)
      loadBoxInto(thread, site, map, getPeerAddress(to, rank), getPeerAddress(barrier, rank),
                  coordinates);
}

/// The same without the mask, for the CTA's own shared memory.
static void loadOwnBox(Thread &thread, const Site &site, uint32_t *words) {
  loadBoxInto(thread, site, readMap(thread, site, readAddress(words + 4)), readAddress(words),
              readAddress(words + 2), words + 6);
}

/// Takes the source, the map and the coordinates.
static void storeBox(Thread &thread, const Site &site, uint32_t *words) {
  TensorMapInfo map = readMap(thread, site, readAddress(words + 2));
  llvm::ArrayRef coordinates(words + 4, map.rank);
  if (llvm::any_of(coordinates, [](uint32_t coordinate) { return int32_t(coordinate) < 0; }))
    thread.fail(site, "a bulk store starts at a negative coordinate");
  CopyQueue &queue = thread.bulkCopies;
  queue.lastSite = &site;
  visitBox(thread, site, map, words[0], coordinates.data(),
           [&](uint32_t shared, uint64_t global, uint32_t valid) {
             Transfer &transfer = queue.transfers.emplace_back();
             transfer.author = thread.sign(site);
             transfer.from =
                 locate(thread, site, Space::Shared, shared, kChunkBytes, 1, kRead | kAsync);
             access(thread, site, transfer.from, kRead | kAsync, thread.view.agent, kInFlight);
             if (!valid)
               return;
             // The hardware writes the whole of a chunk that the end of the row cuts.
             transfer.to =
                 locate(thread, site, Space::Global, global, kChunkBytes, 1, kWrite | kAsync);
             access(thread, site, transfer.to, kWrite | kAsync, thread.view.agent, kInFlight);
           });
}

std::optional<Model> findCopyModel(llvm::StringRef name) {
  Site site;
  if (name.consume_front("llvm.nvvm.cp.async.ca.shared.global.") ||
      name.consume_front("llvm.nvvm.cp.async.cg.shared.global.")) {
    name.consumeInteger(10, site.bits);
    site.bits *= 8;
    return name == ".s" ? Model(copyPart, site) : Model(copyWhole, site);
  }
  for (auto [prefix, copy] :
       {std::pair("llvm.nvvm.cp.async.bulk.tensor.g2s.tile.", &loadBox),
        std::pair("llvm.nvvm.cp.async.bulk.tensor.g2s.cta.tile.", &loadOwnBox),
        std::pair("llvm.nvvm.cp.async.bulk.tensor.s2g.tile.", &storeBox)})
    if (name.consume_front(prefix) && !name.consumeInteger(10, site.form))
      return Model(copy, site);

  constexpr Site forWrites = {.ordering = {.releases = true}};
  return llvm::StringSwitch<std::optional<Model>>(name)
      .Case("llvm.nvvm.cp.async.commit.group", commit<&Thread::copies>)
      .Case("llvm.nvvm.cp.async.wait.group", Model(waitForGroups<&Thread::copies>, forWrites))
      .Case("llvm.nvvm.cp.async.bulk.commit.group", commit<&Thread::bulkCopies>)
      .Case("llvm.nvvm.cp.async.bulk.wait.group",
            Model(waitForGroups<&Thread::bulkCopies>, forWrites))
      .Case("llvm.nvvm.cp.async.bulk.wait.group.read", waitForGroups<&Thread::bulkCopies>)
      .Case("llvm.nvvm.mbarrier.init.shared", initMbarrier)
      .Case("llvm.nvvm.mbarrier.arrive.shared", arriveOnce)
      .StartsWith("llvm.nvvm.mbarrier.arrive.scope.", arriveCounting)
      .StartsWith("llvm.nvvm.mbarrier.arrive.expect.tx.scope.", arriveExpecting)
      .Case("ptx.mbarrier_wait", waitForPhase)
      .Default(std::nullopt);
}

} // namespace mlir::tile::sim
