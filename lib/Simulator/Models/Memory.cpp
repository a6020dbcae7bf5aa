// Loads, stores, atomics and fences, and the order that they give.
//
// An atomic write publishes what its thread knew at its last fence. A fence learns what has been
// published in the words that its thread has read atomically.

#include "Machine/Access.h"
#include "Models/Models.h"
#include "Models/Numbers.h"

#include "llvm/ADT/Hashing.h"

#include <cstring>

namespace mlir::tile::sim {

static void takeSnapshot(Thread &thread, Scope scope) {
  std::fill_n(thread.fenced.begin(), unsigned(scope) + 1, thread.view);
  tick(thread.view.time);
}

static void learnFrom(Thread &thread, llvm::ArrayRef<const std::byte *> words) {
  Meeting meeting;
  for (const std::byte *word : words)
    for (const View &view : thread.group->releases.at(word))
      meeting.add(view);
  thread.acquire(meeting.finish());
}

void fence(Thread &thread, const Site &site) {
  if (site.ordering.scope == Scope::Device)
    thread.openFence =
        thread.openFence == site.location ? std::nullopt : std::optional(site.location);
  if (site.ordering.acquires && site.ordering.scope >= Scope::Cluster) {
    thread.acquire(std::exchange(thread.offered, nullptr));
    for (Cta &peer : thread.group->ctas)
      if (auto read = peer.peerReads.find(thread.view.agent); read != peer.peerReads.end())
        read->second.endsBy = std::min(read->second.endsBy, thread.warp->clusterArrivals + 1);
  }
  if (site.ordering.acquires && site.ordering.scope == Scope::Device && !thread.observed.empty()) {
    learnFrom(thread, thread.observed);
    thread.observed.clear();
  }
  if (site.ordering.releases)
    takeSnapshot(thread, site.ordering.scope);
}

static void observe(Thread &thread, const Site &site, const std::byte *word) {
  // The words of a waiting loop are few, so the old ones of a long run of atomics may go.
  constexpr size_t kMaxObserved = 256;
  std::vector<const std::byte *> &observed = thread.observed;
  auto found = thread.group->releases.find(word);
  auto isNews = [&](const View &view) { return view.time > thread.view.getSeen(view.agent); };
  if (found == thread.group->releases.end() || llvm::none_of(found->second, isNews))
    return;
  if (site.ordering.acquires)
    return learnFrom(thread, word);
  if (llvm::is_contained(observed, word))
    return;
  if (observed.size() == kMaxObserved)
    observed.erase(observed.begin(), observed.begin() + kMaxObserved / 2);
  observed.push_back(word);
}

static void publish(Thread &thread, const Site &site, const std::byte *word) {
  if (site.ordering.releases)
    takeSnapshot(thread, site.ordering.scope);
  const View &view = thread.fenced[unsigned(Scope::Device)];
  if (!view.clock)
    return;
  llvm::SmallVector<View, 1> &views = thread.group->releases[word];
  auto *own = llvm::find_if(views, [&](const View &other) { return other.agent == view.agent; });
  (own == views.end() ? views.emplace_back() : *own) = view;
}

static Place accessAt(Thread &thread, const Site &site, uint64_t address, uint32_t kind) {
  Place place = locate(thread, site, site.space, address, site.bits / 8, site.alignment, kind);
  access(thread, site, place, kind);
  return place;
}

void *beginLoad(Thread &thread, const Site &site, uint64_t address, uint32_t predicate) {
  if (!predicate)
    return thread.grid->unused.data();
  if (!site.ordering.atomic)
    return accessAt(thread, site, address, kRead).host;
  thread.poll(site, address);
  std::byte *host = accessAt(thread, site, address, kRead | kAtomic).host;
  observe(thread, site, host);
  return host;
}

void storeBits(Thread &thread, const Site &site, uint64_t address, uint32_t predicate,
               const void *bits) {
  if (!predicate)
    return;
  bool isAtomic = site.ordering.atomic;
  Place place = accessAt(thread, site, address, isAtomic ? kWrite | kAtomic : kWrite);
  write(thread, thread.sign(site), place, bits, isAtomic);
  if (isAtomic) {
    publish(thread, site, place.host);
    ++thread.grid->progress;
  }
}

uint32_t isInBuffer(Thread &thread, const Site &site, uint64_t range, uint32_t offset,
                    uint32_t scalarOffset) {
  // Chips differ in what they do in these cases.
  if (range >> 32 || scalarOffset)
    thread.fail(site, "a buffer's size must fit 32 bits, and its scalar offset must be zero");
  if (offset < range && range - offset < site.bits / 8)
    thread.fail(site, "a word straddles the end of its buffer");
  return offset < range;
}

static uint64_t combine(const Site &site, uint64_t old, uint64_t value, uint64_t expected) {
  bool isLess = llvm::SignExtend64(old, site.bits) < llvm::SignExtend64(value, site.bits);
  switch (Update(site.form)) {
  case Update::Exchange:
    return value;
  case Update::Add:
    return old + value;
  case Update::Subtract:
    return old - value;
  case Update::And:
    return old & value;
  case Update::Or:
    return old | value;
  case Update::Xor:
    return old ^ value;
  case Update::Max:
    return isLess ? value : old;
  case Update::Min:
    return isLess ? old : value;
  case Update::UMax:
    return std::max(old, value);
  case Update::UMin:
    return std::min(old, value);
  case Update::CompareExchange:
    return old == expected ? value : old;
  case Update::FloatAdd:
    break;
  }
  double a, b;
  decode(site.product.a, &old, 1, &a);
  decode(site.product.a, &value, 1, &b);
  return encode(site.product.a, a + b);
}

uint64_t updateAtomically(Thread &thread, const Site &site, uint64_t address, uint64_t value,
                          uint64_t expected) {
  // A loop may wait with updates that change the word, so now and then those yield too.
  constexpr uint64_t kUpdatesPerYield = 61;
  Place place = accessAt(thread, site, address, kWrite | kAtomic);
  uint64_t old = 0;
  std::memcpy(&old, place.host, place.size);
  uint64_t updated = combine(site, old, value, expected);
  write(thread, thread.sign(site), place, &updated, /*isAtomic=*/true);
  observe(thread, site, place.host);
  publish(thread, site, place.host);
  // Two runs that are compared must have one schedule, whatever unwritten memory holds.
  bool mayBeUnwritten = thread.grid->options.journal &&
                        Update(site.form) != Update::CompareExchange &&
                        !(place.region && (place.region->isResult || place.region->isWorkspace));
  if (updated == old && !mayBeUnwritten)
    thread.poll(site, llvm::hash_combine(address, value));
  else if (++thread.grid->progress % kUpdatesPerYield == 0)
    thread.yield();
  return old;
}

} // namespace mlir::tile::sim
