// Resolves addresses, and words the reports about them.

#include "Machine/Access.h"

#include "Machine/Journal.h"
#include "Machine/ProgramRaces.h"

#include "llvm/Support/FormatVariadic.h"

#include <cstring>

namespace mlir::tile::sim {

static const char *describeKind(uint32_t kind) {
  constexpr const char *names[] = {
      "read", "write", "atomic read", "atomic update", "asynchronous read", "asynchronous write"};
  return names[kind];
}

//===------------------------------------------------------------------------------------------===//
// Bounds
//===------------------------------------------------------------------------------------------===//

[[noreturn]] LLVM_ATTRIBUTE_NOINLINE static void failBounds(Thread &thread, const Site &site,
                                                            uint32_t size, uint32_t kind,
                                                            const llvm::Twine &where) {
  thread.fail(site,
              llvm::formatv("out-of-bounds {0} of {1} bytes ", describeKind(kind), size) + where);
}

[[noreturn]] LLVM_ATTRIBUTE_NOINLINE static void
failGlobal(Thread &thread, const Site &site, uint64_t address, uint32_t size, uint32_t kind) {
  const Region *nearest = nullptr;
  for (const Region &region : thread.grid->regions) {
    if (region.contains(address, size))
      thread.fail(site, llvm::formatv("{0} of {1} bytes in {2}, which is read-only",
                                      describeKind(kind), size, region.name));
    if (!nearest || region.getDistance(address) < nearest->getDistance(address))
      nearest = &region;
  }
  failBounds(thread, site, size, kind,
             nearest ? nearest->describeMiss(address, size) : "in a launch without arrays");
}

static Cta &findPeer(Thread &thread, const Site &site, uint32_t rank) {
  Group &group = *thread.group;
  if (rank >= group.ctas.size())
    thread.fail(site, llvm::formatv("access to the shared memory of rank {0} in a cluster of {1}",
                                    rank, group.ctas.size()));
  Cta &peer = group.ctas[rank];
  if (&peer != thread.cta && !group.barrier.phase)
    thread.fail(site, llvm::formatv("access to the shared memory of CTA {0}, which may not have "
                                    "started: no cluster barrier comes before it",
                                    peer.id));
  if (!peer.liveWarps)
    thread.fail(site,
                llvm::formatv("access to the shared memory of CTA {0}, which has exited", peer.id));
  return peer;
}

static Place locateShared(Thread &thread, const Site &site, uint32_t address, uint32_t size,
                          uint32_t kind) {
  Cta *cta = thread.cta;
  // Small negative offsets are out of bounds, and do not name a peer.
  if (int32_t(address) >= 1 << kPeerShift) {
    cta = &findPeer(thread, site, (address >> kPeerShift) - 1);
    address &= (1 << kPeerShift) - 1;
    // A bulk load is over once the peer has waited for it, which `Grid::retire` checks.
    if (cta != thread.cta && !(kind & kAsync))
      (kind & kWrite ? cta->peerWrites : cta->peerReads)[thread.view.agent] = {thread.view.time,
                                                                               &site};
  }
  int64_t offset = int64_t(int32_t(address)) - kSharedBase;
  uint32_t limit = thread.grid->program.sharedBytes;
  if (offset < 0 || offset + size > limit)
    failBounds(thread, site, size, kind,
               llvm::formatv("at offset {0} of {1} bytes of shared memory", offset, limit));
  return {cta->getShared() + offset, size, cta};
}

static Place locateUnaligned(Thread &thread, const Site &site, Space space, uint64_t address,
                             uint32_t size, uint32_t kind) {
  if (space == Space::Shared)
    return locateShared(thread, site, address, size, kind);

  uint64_t offset = address - kPrivateBase, limit = thread.grid->program.privateBytes;
  if (space == Space::Generic && offset + (uint64_t(1) << 60) < uint64_t(1) << 61) {
    if (offset > limit || size > limit - offset)
      failBounds(thread, site, size, kind, "in private memory");
    return {thread.memory + offset, size};
  }

  thread.cta->work += !(kind & kAtomic);
  for (const Region &region : thread.grid->regions)
    if ((region.writable || !(kind & kWrite)) && region.contains(address, size))
      // NOLINTNEXTLINE(performance-no-int-to-ptr): global addresses are the host's.
      return {reinterpret_cast<std::byte *>(address), size, nullptr, &region};
  failGlobal(thread, site, address, size, kind);
}

Place locate(Thread &thread, const Site &site, Space space, uint64_t address, uint32_t size,
             uint32_t alignment, uint32_t kind) {
  Place place = locateUnaligned(thread, site, space, address, size, kind);
  if (address & (alignment - 1))
    thread.fail(site, llvm::formatv("misaligned {0} in {1}: the address is {2} modulo {3}",
                                    describeKind(kind),
                                    place.region ? place.region->name
                                    : place.cta  ? "shared memory"
                                                 : "private memory",
                                    address % alignment, alignment));
  return place;
}

//===------------------------------------------------------------------------------------------===//
// Races
//===------------------------------------------------------------------------------------------===//

static std::string describeAgent(const Group &group, uint32_t agent) {
  if (agent < group.firstUnit) {
    const Thread &thread = group.threads[agent];
    return llvm::formatv("thread {0} of CTA {1}", thread.id, thread.cta->id);
  }
  if (agent >= group.firstCopyAgent)
    return "a bulk load";
  size_t unit = agent - group.firstUnit, units = group.ctas[0].units.size();
  return llvm::formatv("a product of warp group {0} of CTA {1}", unit % units,
                       group.ctas[unit / units].id);
}

[[noreturn]] LLVM_ATTRIBUTE_NOINLINE static void
failRace(Thread &thread, const Site &site, const Place &place, uint32_t kind, Conflict conflict) {
  std::string where =
      place.cta
          ? llvm::formatv("shared memory at offset {0}", place.host - place.cta->getShared()).str()
          : place.region->name;
  Record earlier = conflict.earlier;
  const char *reason = conflict.lacksProxyFence    ? "with no proxy fence between them"
                       : earlier.time == kInFlight ? "that has not been waited for"
                                                   : "with nothing to order them";
  thread.fail(site,
              llvm::formatv("race on {0}: this {1} meets an earlier {2} {3}", where,
                            describeKind(kind), describeKind(earlier.kind), reason),
              earlier.location,
              "the earlier access, by " + describeAgent(*thread.group, earlier.agent));
}

/// Calls `visit(cells, offset, size)` for the pieces of a place that have a history.
template <typename Visit>
static void visitCells(Thread &thread, const Place &place, Visit visit) {
  if (place.cta)
    return visit(place.cta->shadow.data(), place.host - place.cta->getShared(), place.size);
  if (!place.region || !place.region->watched)
    return;
  uint32_t program = place.region->isWorkspace ? 0 : thread.program;
  auto address = reinterpret_cast<uint64_t>(place.host);
  for (uint64_t end = address + place.size; address < end;) {
    uint64_t next = std::min(end, (address | (SparseShadow::kLineBytes - 1)) + 1);
    visit(thread.group->shadow.getCells(address, program), address % 4, next - address);
    address = next;
  }
}

static Record makeRecord(const Site &site, uint32_t kind, uint32_t agent, uint32_t time) {
  uint32_t location = site.location >> Record::kLocationBits ? 0 : site.location;
  return {0, kind, agent, location, time};
}

void checkOrder(Thread &thread, const Site &site, const Place &place, uint32_t kind) {
  visitCells(thread, place, [&](Cell *cells, uint32_t offset, uint32_t size) {
    if (auto conflict =
            findConflict(cells, offset, size, makeRecord(site, kind, 0, 0), thread.view, place.cta))
      failRace(thread, site, place, kind, *conflict);
  });
}

/// What checks the accesses of different programs to a place, if anything does.
static ProgramRaces *findRaces(Thread &thread, const Place &place) {
  const Region *region = place.region;
  return region && region->watched && !region->isWorkspace ? thread.grid->options.races : nullptr;
}

void access(Thread &thread, const Site &site, const Place &place, uint32_t kind, uint32_t agent,
            uint32_t time) {
  // The language has no atomic read: one is the start of an update.
  if (ProgramRaces *races = findRaces(thread, place); races && !(kind & (kWrite | kAtomic)))
    races->read(thread, thread.sign(site), place);
  else if (races && kind & kAtomic)
    races->prefetch(place);
  Record record = makeRecord(site, kind, agent, time);
  visitCells(thread, place, [&](Cell *cells, uint32_t offset, uint32_t size) {
    if (auto conflict = findConflict(cells, offset, size, record, thread.view, place.cta))
      failRace(thread, site, place, kind, *conflict);
    remember(cells, offset, size, record);
  });
}

void write(Thread &thread, Author author, const Place &place, const void *bits, bool isAtomic) {
  if (ProgramRaces *races = findRaces(thread, place); races && isAtomic)
    races->update(thread, author, place, thread.openFence == author.location);
  else if (races)
    races->store(thread, author, place, static_cast<const std::byte *>(bits));
  if (place.region && place.region->isResult && thread.grid->options.journal)
    thread.grid->options.journal->add(place, author.location);
  std::memcpy(place.host, bits, place.size);
}

void completeAccess(Thread &thread, const Place &place) {
  visitCells(thread, place, [&](Cell *cells, uint32_t offset, uint32_t size) {
    complete(cells, offset, size, thread.view);
  });
}

} // namespace mlir::tile::sim
