// The state of one launch: threads in warps, in CTAs, in groups, in a grid.
//
// A group is the CTAs that run one program, which is a cluster where the chip has them. It is the
// unit of scheduling and of race detection. Each thread is a fiber, and runs until it must wait.
// A fault abandons all fibers, so a model must own no memory across a wait.

#ifndef TILE_SIMULATOR_MACHINE_MACHINE_H
#define TILE_SIMULATOR_MACHINE_MACHINE_H

#include "Machine/Pages.h"
#include "Machine/Program.h"
#include "Machine/ProgramOrder.h"
#include "Machine/Region.h"
#include "Machine/Shadow.h"
#include "Machine/TensorMemory.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/Twine.h"

#include <functional>
#include <map>
#include <random>
#include <span>

namespace mlir::tile::sim {

struct Cta;
struct Group;
struct Warp;
class Grid;
class Journal;
class ProgramRaces;

constexpr uint32_t kWarpGroupThreads = 128;
constexpr uint32_t kNamedBarriers = 16;
/// The agents that a CTA's mbarriers share among them.
constexpr uint32_t kCopyAgents = 32;

using WaitList = std::vector<Thread *>;

/// Bytes that have passed the checks of bounds and alignment.
struct Place {
  std::byte *host = nullptr;
  uint32_t size = 0;
  /// The owner of shared memory.
  Cta *cta = nullptr;
  /// What holds global memory.
  const Region *region = nullptr;
};

/// The statement that makes an access, and its thread's count of programs at the time.
struct Author {
  uint32_t location = 0, program = 0;
};

/// A copy that happens when it is waited for. What the source lacks is zero.
struct Transfer {
  Place to, from;
  /// Of a copy to global memory.
  Author author;
};

/// One thread's asynchronous copies of one kind.
struct CopyQueue {
  std::vector<Transfer> transfers;
  /// The number of transfers in each committed group, the oldest first.
  std::vector<size_t> groups;
  size_t committed = 0;
  const Site *lastSite = nullptr;

  void commit() { groups.push_back(transfers.size() - std::exchange(committed, transfers.size())); }
};

/// Tells a thread that waits for a word to change from one that is at work.
struct PollHistory {
  /// The amount of work that had been done when the counts began.
  uint64_t work = 0;
  /// One of the operations that the thread may be repeating.
  uint64_t anchor = 0;
  uint32_t repeats = 0, sinceAnchor = 0, total = 0;
};

struct Thread {
  /// Ends the launch with a report. A second site may be named with a note.
  [[noreturn]] void fail(const Site &site, const llvm::Twine &message, uint32_t noteLocation = 0,
                         const llvm::Twine &note = {});

  /// Arrives at an instruction that all lanes must execute together. True for the last lane.
  bool arrive(const Site &site);
  /// Waits for all lanes, and has the last of them call `action`.
  template <typename Action>
  void converge(const Site &site, Action action);
  void converge(const Site &site) {
    converge(site, [] {});
  }

  /// Stops running until someone calls `wake`.
  void suspend();
  void wake();
  void waitIn(WaitList &list, const Site &site);
  /// Lets other warps run.
  void yield();
  /// Yields after an atomic operation that changed nothing. `operation` identifies it.
  void poll(const Site &site, uint64_t operation);

  void release(Meeting &meeting) {
    meeting.add(view);
    tick(view.time);
  }
  void acquire(const ClockRef &clock);

  Author sign(const Site &site) const { return {site.location, program}; }

  Warp *warp = nullptr;
  Cta *cta = nullptr;
  Group *group = nullptr;
  Grid *grid = nullptr;
  /// In the CTA, and in the warp.
  uint32_t id = 0, lane = 0;
  void *context = nullptr;
  /// The operands, and then the results, of the packed call that the thread waits in.
  uint32_t *words = nullptr;
  const Site *waitingAt = nullptr;
  View view;
  /// How many programs of the grid the thread has begun.
  uint32_t program = 0;
  /// How many times it has gone round a loop.
  uint32_t iterations = 0;

  /// Private memory, and above it the stack.
  std::byte *memory = nullptr;
  /// The view at the last fence that released to each scope.
  std::array<View, 4> fenced;
  /// The statement between whose two fences for the device it is, as it is for an atomic that
  /// orders.
  std::optional<uint32_t> openFence;
  /// What AMD's cluster barrier has handed to it, and its next fence will acquire.
  ClockRef offered;
  /// The words that it has read atomically since its last fence that acquired.
  std::vector<const std::byte *> observed;
  PollHistory polls;
  CopyQueue copies, bulkCopies;
  /// The time of the last product in each committed group of `wgmma`s.
  std::vector<uint32_t> productGroups;
  bool hasFencedProducts = false;
  /// The clock at its last `tcgen05.fence::after_thread_sync`, and its products since a commit.
  ClockRef tensorClock;
  std::vector<TensorOperationRef> uncommitted;
  uint32_t lastProduct = 0;
};

void wakeAll(WaitList &list);

struct Warp {
  llvm::MutableArrayRef<Thread> lanes;
  /// Sets of lanes.
  uint64_t all = 0, live = 0, runnable = 0, yielded = 0, arrived = 0;
  /// Where the arrived lanes wait.
  const Site *site = nullptr;
  bool scheduled = false;
  bool descending = false;
  /// No lane gets two collectives ahead of another, so two buffers are enough.
  uint32_t collectives = 0;
  std::array<std::array<uint32_t, 64>, 2> exchange;
  /// A hash of each multicast that it has asked the tensor mover for.
  std::vector<uint64_t> multicasts;
  uint32_t clusterArrivals = 0, clusterWaits = 0;
  /// Its loads and stores of tensor memory that no fence has released.
  std::vector<TensorOperationRef> transfers;
};

struct Barrier {
  WaitList waiters;
  /// 0 for all that have not exited.
  uint32_t expected = 0;
  /// The threads that have arrived and gone on.
  uint32_t passed = 0;
  Meeting meeting;
};

struct BulkLoad {
  std::vector<Transfer> transfers;
  uint32_t bytes = 0, time = 0;
  const Site *site = nullptr;
};

struct Mbarrier {
  uint32_t count = 0, missing = 0, phase = 0, agent = 0;
  int64_t expectedBytes = 0;
  Meeting meeting;
  /// What the last complete phase released.
  ClockRef released;
  std::deque<BulkLoad> loads;
  WaitList waiters;
};

/// The accumulators of one `wgmma`, by thread and then by register.
struct PendingProduct {
  uint32_t time = 0, location = 0;
  std::vector<uint32_t> values;
  bool used = false;
};

/// The asynchronous matrix unit of one warp group.
struct MatrixUnit {
  WaitList waiters;
  uint32_t time = 0;
  std::vector<PendingProduct> products;
};

/// A thread's latest read, or its latest write, of the shared memory of another CTA.
struct Visit {
  uint32_t time = 0;
  const Site *site = nullptr;
  /// If a fence has waited for the read, the count of cluster barriers that it is known to precede.
  uint32_t endsBy = UINT32_MAX;
};

struct Cta {
  /// In the launch, and in the group.
  uint32_t id = 0, rank = 0;
  llvm::MutableArrayRef<Thread> threads;
  llvm::MutableArrayRef<Warp> warps;
  uint32_t liveWarps = 0;
  std::vector<uint64_t> shared;
  std::vector<Cell> shadow;
  /// By agent. Each must be over before the CTA exits.
  llvm::DenseMap<uint32_t, Visit> peerReads, peerWrites;
  std::array<Barrier, kNamedBarriers> barriers;
  /// What its threads released to the cluster before AMD's barrier, for one warp to signal.
  Meeting forCluster;
  /// By offset in shared memory.
  std::map<uint32_t, Mbarrier> mbarriers;
  std::array<uint32_t, kCopyAgents> copyTimes;
  std::vector<MatrixUnit> units;
  TensorMemory tensorMemory;
  /// Plain accesses to global memory, which show that the CTA does more than poll.
  uint64_t work = 0;
  /// The amount of work at which a thread was last found to poll in vain.
  std::optional<uint64_t> stuckAt;

  std::byte *getShared() { return reinterpret_cast<std::byte *>(shared.data()); }
  /// Releases a barrier's threads if all that it expects are there.
  void tryToOpen(Barrier &barrier);
};

struct ClusterBarrier {
  uint32_t phase = 0;
  /// The warps that have neither arrived in this phase nor exited.
  uint32_t missing = 0;
  Meeting meeting;
  ClockRef released;
  WaitList waiters;
};

/// Where a program stands among the others.
struct ProgramState {
  int64_t number = 0;
  /// Its first and latest events, that of its last atomic that ordered, and what it last acquired.
  Event first = 0, now = 0, lastAtomic = 0, acquired = 0;
  uint32_t atomicLocation = 0;
};

struct Group {
  std::vector<Thread> threads;
  std::vector<Warp> warps;
  std::vector<Cta> ctas;
  uint32_t liveWarps = 0, scheduledWarps = 0;
  Pages stacks;

  ClusterBarrier barrier;
  /// Counts one warp as there, and completes the phase with the last.
  void arriveAtBarrier();

  /// Agents are numbered: threads, then matrix units, then copy agents.
  uint32_t firstUnit = 0, firstCopyAgent = 0, agents = 0;
  Joiner joiner;
  SparseShadow shadow;
  /// The latest view that each thread has released through a word with an atomic write.
  llvm::DenseMap<const std::byte *, llvm::SmallVector<View, 1>> releases;
  /// By `Thread::program` less one, in which its threads may differ.
  std::vector<ProgramState> programs;
  Ancestors ancestors;
};

struct GridOptions {
  int64_t ctas, ctasPerGroup;
  /// How many groups the device holds at once, and whether it must start with all of them.
  int64_t residentGroups;
  bool cooperative;
  uint64_t seed;
  /// May be empty.
  std::function<bool()> isInterrupted;
  /// Each is told of the accesses that concern it, and may be null.
  ProgramRaces *races = nullptr;
  Journal *journal = nullptr;
};

/// Runs one launch.
class Grid {
public:
  Grid(const Program &program, const GridOptions &options, std::span<void *> parameters,
       std::vector<Region> regions);

  runtime::Status run();

  /// The place in the launch's order of the program that a CTA's thread has begun as its `count`th.
  int64_t getProgramNumber(const Cta &cta, uint32_t count) const {
    return ((count - 1) * groupCount) + (cta.id / options.ctasPerGroup);
  }

  const Program &program;
  const GridOptions options;
  const std::span<void *> parameters;
  const std::vector<Region> regions;
  std::mt19937_64 random;
  /// Counts the events that may end another thread's polling.
  uint64_t progress = 0;
  /// Where a load goes whose predicate is false.
  alignas(16) std::array<std::byte, 16> unused = {};

private:
  friend struct Thread;

  runtime::Result<Group *> allocateGroup();
  void startGroup(Group &group);
  void schedule(Warp &warp);
  void runWarp(Warp &warp);
  void switchTo(Thread *thread, void **from);
  void retire(Thread &thread);
  void retire(Cta &cta, Thread &last);
  bool isStuck() const;
  runtime::Error describeDeadlock(const Group &group) const;
  runtime::Error makeError(const Thread &thread, const Site &site, std::string message) const;
  template <typename Transfer>
  static void enter(Transfer transfer);

  const uint64_t stackBytes;
  std::vector<std::unique_ptr<Group>> groups;
  /// Groups start in the order of an arithmetic progression modulo their number.
  int64_t groupCount, started = 0, nextGroup = 0, groupStep = 1;
  size_t wantedGroups = 0;
  ClockRef beginning;
  std::vector<Warp *> ready;
  Thread *current = nullptr;
  void *context = nullptr;
  std::optional<runtime::Error> error;
};

template <typename Action>
void Thread::converge(const Site &site, Action action) {
  if (!arrive(site))
    return suspend();
  action();
  warp->runnable = warp->all & ~(uint64_t(1) << lane);
}

} // namespace mlir::tile::sim

#endif // TILE_SIMULATOR_MACHINE_MACHINE_H
