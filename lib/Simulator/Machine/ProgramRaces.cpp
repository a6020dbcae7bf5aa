// Compares each access to an array with what other programs have done to its bytes.

#include "Machine/ProgramRaces.h"

#include "llvm/Support/FormatVariadic.h"

namespace mlir::tile::sim {

/// These bound the memory of the pages to 256 MiB, and that of the events to twice as much.
constexpr size_t kMaxPages = 1 << 16, kMaxEvents = 1 << 24;

static ProgramState &getState(Thread &thread, Author author) {
  std::vector<ProgramState> &states = thread.group->programs;
  // What comes before a CTA's first program counts as part of that.
  uint32_t count = std::max(author.program, 1U);
  if (count > states.size())
    states.resize(count);
  ProgramState &state = states[count - 1];
  if (state.now == 0)
    state.number = thread.grid->getProgramNumber(*thread.cta, count);
  return state;
}

bool ProgramRaces::isOver() const { return report || order.size() > kMaxEvents; }

/// What a program does after an atomic is not part of what that released.
void ProgramRaces::openEvent(ProgramState &state) {
  if (state.now == state.lastAtomic)
    state.now = order.add(state.number, state.now);
  if (state.first == 0)
    state.first = state.now;
}

void ProgramRaces::read(Thread &thread, Author author, const Place &place) {
  if (isOver())
    return;
  ProgramState &state = getState(thread, author);
  openEvent(state);
  visit(thread, state, place, author, Use::Read);
}

void ProgramRaces::store(Thread &thread, Author author, const Place &place, const std::byte *bits) {
  if (isOver())
    return;
  ProgramState &state = getState(thread, author);
  openEvent(state);
  visit(thread, state, place, author, Use::Store, bits);
}

void ProgramRaces::update(Thread &thread, Author author, const Place &place, bool orders) {
  if (isOver())
    return;
  ProgramState &state = getState(thread, author);
  // The elements of one statement share an event, unless they have something new to acquire.
  if (!orders || state.now == 0 || author.location != state.atomicLocation)
    openEvent(state);
  if (orders) {
    if (Event released = findRelease(state, place); released != 0 && released != state.acquired)
      state.now = order.add(state.number, state.now, state.acquired = released);
    order.release(state.now, place.host);
    state.lastAtomic = state.now;
    state.atomicLocation = author.location;
  }
  visit(thread, state, place, author, orders ? Use::Release : Use::Update);
}

void ProgramRaces::prefetch(const Place &place) {
  __builtin_prefetch(place.host);
  if (!isOver())
    __builtin_prefetch(&histories[getHistory(reinterpret_cast<uint64_t>(place.host))].touches);
}

ProgramRaces::Page *ProgramRaces::getPage(uint64_t number) {
  if (pages.size() > kMaxPages) {
    pages.clear();
    histories.resize(1);
    unused.clear();
    steps = {};
  }
  std::unique_ptr<Page> &page = pages[number];
  if (!page)
    page = std::make_unique<Page>();
  return page.get();
}

inline ProgramRaces::HistoryId &ProgramRaces::getHistory(uint64_t address) {
  uint64_t word = address / kWordBytes;
  if (recent.first != word / kPageWords)
    recent = {word / kPageWords, getPage(word / kPageWords)};
  return (*recent.second)[word % kPageWords];
}

ProgramRaces::HistoryId ProgramRaces::copy(HistoryId original) {
  if (unused.empty()) {
    unused.push_back(histories.size());
    histories.emplace_back();
  }
  HistoryId id = unused.pop_back_val();
  histories[id].touches = histories[original].touches;
  histories[id].isStored = histories[original].isStored;
  return id;
}

inline void ProgramRaces::assign(HistoryId &user, HistoryId history) {
  ++histories[history].users;
  if (HistoryId old = std::exchange(user, history); old != 0 && --histories[old].users == 0)
    unused.push_back(old);
}

/// The set of up to `size` bytes from an address on, as far as its word goes.
uint32_t ProgramRaces::getBytes(uint64_t address, uint32_t size) {
  uint32_t offset = address % kWordBytes;
  return ((1U << std::min(size, kWordBytes - offset)) - 1) << offset;
}

/// The latest release, if it is another program's. Each has acquired the one before it, so it
/// stands for all.
Event ProgramRaces::findRelease(const ProgramState &state, const Place &place) {
  auto address = reinterpret_cast<uint64_t>(place.host);
  Touch latest = {};
  for (uint32_t done = 0; done < place.size; done += kWordBytes)
    for (Touch touch : histories[getHistory(address + done)].touches)
      if (touch.use == Use::Release && touch.bytes & getBytes(address, place.size) &&
          touch.event > latest.event)
        latest = touch;
  return latest.program == state.first ? 0 : latest.event;
}

void ProgramRaces::visit(Thread &thread, const ProgramState &state, const Place &place,
                         Author author, Use use, const std::byte *bits) {
  auto address = reinterpret_cast<uint64_t>(place.host);
  const Step *step = nullptr;
  for (uint32_t done = 0, size = 0; done < place.size && !report; done += size) {
    uint32_t offset = (address + done) % kWordBytes;
    size = std::min(place.size - done, kWordBytes - offset);
    HistoryId &history = getHistory(address + done);
    uint32_t bytes = getBytes(offset, size), changed = isAtomic(use) ? bytes : 0;
    if (bits && histories[history].isStored)
      for (uint32_t byte = 0; byte < size; ++byte)
        changed |= uint32_t(bits[done + byte] != place.host[done + byte]) << (offset + byte);
    if (step && step->before == history && step->touch.bytes == bytes && step->changed == changed)
      assign(history, step->after);
    else
      step = advance(thread, state, *place.region, history,
                     {state.now, state.first, author.location, use, bytes}, changed);
  }
}

/// Checks a touch and adds it to a word's history. Gives the step, if other words may take it too.
const ProgramRaces::Step *ProgramRaces::advance(Thread &thread, const ProgramState &state,
                                                const Region &region, HistoryId &history,
                                                Touch touch, uint32_t changed) {
  uint64_t causes = (uint64_t(history + touch.event) << 8) + (touch.bytes << 4) + changed;
  Step *step = &steps[llvm::DenseMapInfo<uint64_t>::getHashValue(causes) % steps.size()];
  if (step->before == history && step->touch == touch && step->changed == changed) {
    assign(history, step->after);
    return step;
  }
  if (const Touch *earlier =
          findConflict(*thread.group, state, histories[history], touch, changed)) {
    report = describe(thread.grid->program, region, *earlier, touch);
    return nullptr;
  }
  if (history != 0 && histories[history].users == 1) {
    step = nullptr;
  } else {
    step->touch = touch;
    step->changed = changed;
    assign(step->before, history);
    assign(step->after, copy(history));
    assign(history, step->after);
  }
  overwrite(histories[history], changed);
  remember(histories[history], touch);
  return step;
}

const ProgramRaces::Touch *ProgramRaces::findConflict(Group &group, const ProgramState &state,
                                                      const History &history, Touch touch,
                                                      uint32_t changed) {
  for (const Touch &earlier : llvm::reverse(history.touches)) {
    // Two reads may meet, as may two atomics, and two stores of the same bits.
    bool isAlike = earlier.use == touch.use || (isAtomic(earlier.use) && isAtomic(touch.use));
    uint32_t bytes = !isAlike ? touch.bytes : touch.use == Use::Store ? changed : 0;
    if (earlier.bytes & bytes && earlier.program != touch.program &&
        !order.precedes(earlier.event, state.lastAtomic, group.ancestors))
      return &earlier;
  }
  return nullptr;
}

void ProgramRaces::overwrite(History &history, uint32_t changed) {
  llvm::SmallVector<Touch, 2> lost;
  for (Touch &touch : history.touches) {
    if (touch.use == Use::Store && touch.bytes & changed) {
      lost.push_back(
          {touch.event, touch.program, touch.location, Use::Overwritten, touch.bytes & changed});
      touch.bytes &= ~changed;
    }
  }
  for (Touch touch : lost)
    remember(history, touch);
}

void ProgramRaces::remember(History &history, Touch touch) {
  uint32_t kept = 0, bytes = touch.bytes;
  for (Touch &older : llvm::reverse(history.touches)) {
    if (older.use != touch.use)
      continue;
    // A statement may take a word in pieces.
    if (older.event == touch.event && older.location == touch.location) {
      touch.bytes |= older.bytes;
      older.bytes = 0;
    }
    older.bytes &= ~(older.program == touch.program ? bytes : bytes & kept);
    kept |= older.bytes;
  }
  llvm::erase_if(history.touches, [](Touch older) { return older.bytes == 0; });
  history.touches.push_back(touch);
  history.isStored |= touch.use == Use::Store;
}

runtime::Error ProgramRaces::describe(const Program &program, const Region &region, Touch earlier,
                                      Touch later) const {
  auto name = [&](Touch touch) {
    constexpr const char *kUses[] = {"read", "atomic", "atomic", "store", "store"};
    return llvm::formatv("{0} by program {1}", kUses[llvm::to_underlying(touch.use)],
                         order.getProgram(touch.event))
        .str();
  };
  return {runtime::Error::Simulation,
          llvm::formatv("race between programs on {0}: nothing orders this {1} and the {2}. "
                        "Use atomics, another array or a second grid",
                        region.name, name(later), name(earlier)),
          program.locations[later.location],
          {{"the " + name(earlier), program.locations[earlier.location]}}};
}

} // namespace mlir::tile::sim
