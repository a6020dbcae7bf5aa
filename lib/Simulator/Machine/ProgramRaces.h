// Finds the races that a kernel's author can write: those between programs.
//
// A program counts as one agent, since its own accesses take effect in order. Each byte remembers
// the last two programs that used it in each way. Forgetting the others can hide a race, and cannot
// invent one.
//
// The words of a tile mostly meet one fate, wherever they lie. So they share one history, and what
// an access does to it is worked out once.

#ifndef TILE_SIMULATOR_MACHINE_PROGRAMRACES_H
#define TILE_SIMULATOR_MACHINE_PROGRAMRACES_H

#include "Machine/Machine.h"

namespace mlir::tile::sim {

class ProgramRaces {
public:
  // Each is called before the access is made, for a place in a region that programs share.
  void read(Thread &thread, Author author, const Place &place);
  void store(Thread &thread, Author author, const Place &place, const std::byte *bits);
  void update(Thread &thread, Author author, const Place &place, bool orders);

  /// Has the cache misses of a scattered atomic, for its data and for its history, overlap.
  void prefetch(const Place &place);

  /// The first race. No more are looked for after it.
  std::optional<runtime::Error> report;

private:
  static constexpr uint32_t kWordBytes = 4, kPageWords = 1024;

  /// A store is `Overwritten` once its bytes have changed, so that a later one cannot equal it.
  /// A `Release` is an atomic that orders, and an `Update` is any other.
  enum class Use : uint8_t { Read, Update, Release, Store, Overwritten };

  struct Touch {
    Event event;
    /// The first event of its program, which stands for that.
    Event program;
    uint32_t location : 24;
    Use use : 4;
    /// The bytes of its word.
    uint32_t bytes : kWordBytes;

    bool operator==(const Touch &) const = default;
  };
  struct History {
    /// The words and steps that have it. It changes only while one word alone does.
    uint32_t users = 0;
    bool isStored = false;
    /// The latest is last.
    llvm::SmallVector<Touch, 2> touches;
  };
  /// An index into `histories`, whose first is empty. Pointers would double the size of a page.
  using HistoryId = uint32_t;
  using Page = std::array<HistoryId, kPageWords>;

  /// What a touch that met no conflict made of a history, if it changed these bytes.
  struct Step {
    HistoryId before = 0, after = 0;
    Touch touch = {};
    uint32_t changed = 0;
  };

  static bool isAtomic(Use use) { return use == Use::Update || use == Use::Release; }

  bool isOver() const;
  void openEvent(ProgramState &state);
  Page *getPage(uint64_t number);
  HistoryId &getHistory(uint64_t address);
  HistoryId copy(HistoryId original);
  void assign(HistoryId &user, HistoryId history);
  static uint32_t getBytes(uint64_t address, uint32_t size);
  Event findRelease(const ProgramState &state, const Place &place);
  void visit(Thread &thread, const ProgramState &state, const Place &place, Author author, Use use,
             const std::byte *bits = nullptr);
  const Step *advance(Thread &thread, const ProgramState &state, const Region &region,
                      HistoryId &history, Touch touch, uint32_t changed);
  const Touch *findConflict(Group &group, const ProgramState &state, const History &history,
                            Touch touch, uint32_t changed);
  static void overwrite(History &history, uint32_t changed);
  static void remember(History &history, Touch touch);
  runtime::Error describe(const Program &program, const Region &region, Touch earlier,
                          Touch later) const;

  ProgramOrder order;
  std::vector<History> histories = std::vector<History>(1);
  llvm::SmallVector<HistoryId> unused;
  llvm::DenseMap<uint64_t, std::unique_ptr<Page>> pages;
  /// Nearly every access is to the page of the one before.
  std::pair<uint64_t, Page *> recent = {~uint64_t{0}, nullptr};
  /// The latest steps, by a hash of their causes.
  std::array<Step, 64> steps;
};

} // namespace mlir::tile::sim

#endif // TILE_SIMULATOR_MACHINE_PROGRAMRACES_H
