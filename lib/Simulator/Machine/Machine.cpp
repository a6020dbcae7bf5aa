// Schedules the threads of a launch as fibers, and finds divergence and deadlock.

#include "Machine/Machine.h"

#include "llvm/Support/FormatVariadic.h"

// The public fiber class unwinds an unfinished fiber's stack, which generated code cannot survive.
#include <boost/context/detail/fcontext.hpp>

#include <bit>
#include <chrono>
#include <numeric>

namespace mlir::tile::sim {

namespace fiber = boost::context::detail;

/// Groups in flight, until polling shows that more are needed.
constexpr int64_t kInitialGroups = 4;
/// After this many polls in vain by one thread, another group starts if there is room.
constexpr uint32_t kPollsPerAdmission = 64;
/// A thread that repeats one poll this often, while nothing happens, is taken to wait for ever.
constexpr uint32_t kPollsForDeadlock = 16384;
/// The most polls that one round of a waiting loop is expected to hold.
constexpr uint32_t kPollsPerRound = 64;
constexpr std::chrono::milliseconds kInterruptPeriod(50);
constexpr uint64_t kModelStackBytes = 192 << 10;

//===------------------------------------------------------------------------------------------===//
// Threads
//===------------------------------------------------------------------------------------------===//

void Thread::fail(const Site &site, const llvm::Twine &message, uint32_t noteLocation,
                  const llvm::Twine &note) {
  grid->error = grid->makeError(*this, site, message.str());
  if (!note.isTriviallyEmpty())
    grid->error->notes.insert(grid->error->notes.begin(),
                              {note.str(), grid->program.locations[noteLocation]});
  grid->switchTo(nullptr, &context);
  llvm_unreachable("a thread that has failed is never resumed");
}

bool Thread::arrive(const Site &site) {
  if (warp->live != warp->all)
    fail(site, llvm::formatv("divergent collective: lane {0} of the warp has exited",
                             std::countr_one(warp->live)));
  if (warp->arrived && warp->site != &site)
    fail(site, "divergent collective: the lanes of a warp are at different instructions",
         warp->site->location,
         llvm::formatv("lane {0} waits here", std::countr_zero(warp->arrived)));
  warp->site = waitingAt = &site;
  warp->arrived |= uint64_t(1) << lane;
  if (warp->arrived != warp->all)
    return false;
  warp->arrived = 0;
  ++warp->collectives;
  return true;
}

/// Removes the next lane from those that can run, or gives null.
static Thread *takeLane(Warp &warp) {
  if (!warp.runnable)
    return nullptr;
  int lane =
      warp.descending ? 63 - std::countl_zero(warp.runnable) : std::countr_zero(warp.runnable);
  warp.runnable &= ~(uint64_t(1) << lane);
  return &warp.lanes[lane];
}

void Thread::suspend() {
  if (Thread *next = takeLane(*warp); next != this)
    grid->switchTo(next, &context);
}

void Thread::wake() {
  warp->runnable |= uint64_t(1) << lane;
  grid->schedule(*warp);
}

void wakeAll(WaitList &list) {
  for (Thread *thread : list)
    thread->wake();
  list.clear();
}

void Thread::waitIn(WaitList &list, const Site &site) {
  waitingAt = &site;
  list.push_back(this);
  suspend();
}

void Thread::yield() {
  warp->yielded |= uint64_t(1) << lane;
  suspend();
}

void Thread::poll(const Site &site, uint64_t operation) {
  uint64_t work = grid->progress + cta->work;
  if (polls.work != work || ++polls.sinceAnchor > kPollsPerRound)
    polls = {work, operation, 0, 0, polls.total};
  if (operation == polls.anchor) {
    polls.sinceAnchor = 0;
    ++polls.repeats;
  }
  if (++polls.total % kPollsPerAdmission == 0)
    grid->wantedGroups = std::min<size_t>(grid->groups.size() + 1, grid->options.residentGroups);
  if (polls.repeats >= kPollsForDeadlock) {
    cta->stuckAt = work;
    if (grid->isStuck())
      fail(site,
           llvm::Twine("deadlock: every resident CTA waits for memory that none of them changes") +
               (grid->started < grid->groupCount ? ", and the other CTAs cannot start" : ""));
  }
  yield();
}

void Thread::acquire(const ClockRef &clock) { group->joiner.join(view.clock, clock); }

//===------------------------------------------------------------------------------------------===//
// Barriers, which warps also pass by exiting
//===------------------------------------------------------------------------------------------===//

void Cta::tryToOpen(Barrier &barrier) {
  size_t expected = barrier.expected ? barrier.expected : liveWarps * warps[0].lanes.size();
  if (barrier.waiters.size() + barrier.passed < expected)
    return;
  barrier.passed = 0;
  ClockRef released = barrier.meeting.finish();
  for (Thread *thread : barrier.waiters)
    thread->acquire(released);
  wakeAll(barrier.waiters);
}

void Group::arriveAtBarrier() {
  if (--barrier.missing)
    return;
  ++barrier.phase;
  barrier.missing = liveWarps;
  barrier.released = barrier.meeting.finish();
  wakeAll(barrier.waiters);
}

//===------------------------------------------------------------------------------------------===//
// The grid
//===------------------------------------------------------------------------------------------===//

Grid::Grid(const Program &program, const GridOptions &options, std::span<void *> parameters,
           std::vector<Region> regions)
    : program(program), options(options), parameters(parameters), regions(std::move(regions)),
      random(options.seed),
      // An odd number of cache lines keeps the stacks' tops out of each other's cache sets.
      stackBytes(llvm::alignTo(program.privateBytes + program.frameBytes + kModelStackBytes, 4096) +
                 uint64_t(7) * 64),
      groupCount(options.ctas / options.ctasPerGroup) {}

runtime::Result<Group *> Grid::allocateGroup() {
  Group &group = *groups.emplace_back(std::make_unique<Group>());
  uint32_t threads = program.threadsPerCta, warps = threads / program.warpSize;
  uint32_t ctas = options.ctasPerGroup, units = llvm::divideCeil(threads, kWarpGroupThreads);
  group.threads.resize(size_t(ctas) * threads);
  group.warps.resize(size_t(ctas) * warps);
  group.ctas.resize(ctas);
  group.firstUnit = ctas * threads;
  group.firstCopyAgent = group.firstUnit + ctas * units;
  group.agents = group.firstCopyAgent + ctas * kCopyAgents;
  if (!beginning)
    beginning = llvm::makeIntrusiveRefCnt<Clock>(group.agents);

  runtime::Result<Pages> stacks = allocatePages(group.threads.size() * stackBytes);
  if (stacks.failed())
    return stacks.takeError();
  group.stacks = std::move(*stacks);

  for (auto [rank, cta] : llvm::enumerate(group.ctas)) {
    cta.rank = rank;
    cta.threads = llvm::MutableArrayRef(group.threads).slice(rank * threads, threads);
    cta.warps = llvm::MutableArrayRef(group.warps).slice(rank * warps, warps);
    for (auto [index, warp] : llvm::enumerate(cta.warps)) {
      warp.lanes = cta.threads.slice(index * program.warpSize, program.warpSize);
      warp.all = llvm::maskTrailingOnes<uint64_t>(program.warpSize);
    }
    cta.units.resize(units);
    for (auto [id, thread] : llvm::enumerate(cta.threads)) {
      thread.warp = &cta.warps[id / program.warpSize];
      thread.cta = &cta;
      thread.group = &group;
      thread.grid = this;
      thread.id = id;
      thread.lane = id % program.warpSize;
      thread.view.agent = rank * threads + id;
      thread.view.unit = group.firstUnit + rank * units + id / kWarpGroupThreads;
      thread.memory = group.stacks.get() + thread.view.agent * stackBytes;
    }
  }
  return &group;
}

/// Every fiber starts here.
template <typename Transfer>
void Grid::enter(Transfer transfer) {
  auto [grid, from] = *static_cast<std::pair<Grid *, void **> *>(transfer.data);
  *from = transfer.fctx;
  Thread &thread = *grid->current;
  grid->program.entry(&thread, grid->parameters.data());
  grid->retire(thread);
  thread.suspend();
}

/// Runs a thread, or the scheduler for null, and keeps the caller's context in `from`.
void Grid::switchTo(Thread *thread, void **from) {
  current = thread;
  std::pair<Grid *, void **> message(this, from);
  fiber::transfer_t back = fiber::jump_fcontext(thread ? thread->context : context, &message);
  *static_cast<std::pair<Grid *, void **> *>(back.data)->second = back.fctx;
}

void Grid::startGroup(Group &group) {
  for (Cta &cta : group.ctas) {
    cta.id = nextGroup * options.ctasPerGroup + cta.rank;
    cta.liveWarps = cta.warps.size();
    cta.shared.assign(llvm::divideCeil(program.sharedBytes, 8), kPoison);
    cta.shadow.assign(llvm::divideCeil(program.sharedBytes, 4), Cell());
    cta.peerReads.clear();
    cta.peerWrites.clear();
    cta.forCluster = {};
    cta.mbarriers.clear();
    cta.copyTimes.fill(0);
    cta.tensorMemory.reset();
    for (MatrixUnit &unit : cta.units)
      unit = {};
  }
  for (Thread &thread : group.threads) {
    View &view = thread.view;
    view = {beginning, nullptr, 0, view.agent, 1, view.unit, 0};
    for (View &fenced : thread.fenced)
      fenced.clock = nullptr;
    thread.openFence.reset();
    thread.offered = nullptr;
    thread.observed.clear();
    thread.polls = {};
    thread.program = 0;
    thread.productGroups.clear();
    thread.hasFencedProducts = false;
    thread.tensorClock = beginning;
    thread.uncommitted.clear();
    thread.lastProduct = 0;
    std::fill_n(reinterpret_cast<uint64_t *>(thread.memory), program.privateBytes / 8, kPoison);
    thread.context =
        fiber::make_fcontext(thread.memory + stackBytes, stackBytes - program.privateBytes, enter);
  }
  for (Warp &warp : group.warps) {
    warp.live = warp.runnable = warp.all;
    warp.clusterArrivals = warp.clusterWaits = 0;
    warp.multicasts.clear();
    warp.transfers.clear();
    schedule(warp);
  }
  group.liveWarps = group.warps.size();
  group.barrier = ClusterBarrier();
  group.barrier.missing = group.liveWarps;
  group.shadow.clear();
  group.releases.clear();
  group.programs.clear();
  nextGroup = (nextGroup + groupStep) % groupCount;
  ++started;
  ++progress;
}

void Grid::retire(Thread &thread) {
  Warp &warp = *thread.warp;
  if (warp.arrived)
    thread.fail(*warp.site, "divergent collective: a lane exits while the rest of its warp waits");
  if (!thread.bulkCopies.transfers.empty())
    thread.fail(*thread.bulkCopies.lastSite,
                "the thread exits while this bulk copy may still use shared memory");
  thread.bulkCopies.groups.clear();
  thread.copies = {};
  thread.waitingAt = nullptr;
  warp.live &= ~(uint64_t(1) << thread.lane);
  if (warp.live)
    return;

  Group &group = *thread.group;
  Cta &cta = *thread.cta;
  --group.liveWarps;
  if (warp.clusterArrivals == group.barrier.phase)
    group.arriveAtBarrier();
  if (--cta.liveWarps == 0)
    return retire(cta, thread);
  for (Barrier &barrier : cta.barriers)
    cta.tryToOpen(barrier);
}

void Grid::retire(Cta &cta, Thread &last) {
  cta.tensorMemory.checkFreed(last);
  for (auto &[offset, barrier] : cta.mbarriers)
    if (!barrier.loads.empty())
      last.fail(*barrier.loads.front().site,
                "the CTA exits while this bulk load may still write its shared memory");
  for (const auto *visits : {&cta.peerReads, &cta.peerWrites})
    for (auto [agent, visit] : *visits)
      if (llvm::none_of(cta.threads, [&](const Thread &own) {
            return own.view.getSeen(agent) >= visit.time || own.warp->clusterWaits >= visit.endsBy;
          }))
        last.group->threads[agent].fail(
            *visit.site, llvm::formatv("CTA {0} exits with nothing to order that after this access "
                                       "to its shared memory",
                                       cta.id));
  ++progress;
}

void Grid::schedule(Warp &warp) {
  if (std::exchange(warp.scheduled, true))
    return;
  ++warp.lanes[0].group->scheduledWarps;
  ready.push_back(&warp);
}

void Grid::runWarp(Warp &warp) {
  warp.descending = random() & 1;
  switchTo(takeLane(warp), &context);
  if (error)
    return;

  Group &group = *warp.lanes[0].group;
  warp.scheduled = false;
  --group.scheduledWarps;
  warp.runnable = std::exchange(warp.yielded, 0);
  if (warp.runnable)
    schedule(warp);
  if (group.scheduledWarps)
    return;
  if (group.liveWarps)
    error = describeDeadlock(group);
  else if (started < groupCount)
    startGroup(group);
}

runtime::Status Grid::run() {
  nextGroup = int64_t(random() % groupCount);
  do
    groupStep = 1 + int64_t(random() % groupCount);
  while (std::gcd(groupStep, groupCount) != 1);
  wantedGroups =
      options.cooperative ? groupCount : std::min(kInitialGroups, options.residentGroups);

  auto lastAsked = std::chrono::steady_clock::now();
  while (!error) {
    if (auto now = std::chrono::steady_clock::now(); now - lastAsked > kInterruptPeriod) {
      lastAsked = now;
      if (options.isInterrupted && options.isInterrupted())
        return runtime::Error{runtime::Error::Simulation, "the launch was interrupted"};
    }
    while (groups.size() < wantedGroups && started < groupCount) {
      runtime::Result<Group *> group = allocateGroup();
      if (group.failed())
        return group.takeError();
      startGroup(**group);
    }
    if (ready.empty())
      return {};
    std::swap(ready[random() % ready.size()], ready.back());
    Warp *warp = ready.back();
    ready.pop_back();
    runWarp(*warp);
  }
  return std::move(*error);
}

bool Grid::isStuck() const {
  for (const std::unique_ptr<Group> &group : groups)
    for (const Cta &cta : group->ctas)
      if (cta.stuckAt != progress + cta.work &&
          llvm::any_of(cta.warps, [](const Warp &warp) { return warp.scheduled; }))
        return false;
  return true;
}

runtime::Error Grid::describeDeadlock(const Group &group) const {
  std::vector<const Thread *> waiters;
  for (const Thread &thread : group.threads) {
    auto waitsAlike = [&](const Thread *other) { return other->waitingAt == thread.waitingAt; };
    if (thread.waitingAt && llvm::none_of(waiters, waitsAlike))
      waiters.push_back(&thread);
  }
  runtime::Error report = makeError(*waiters[0], *waiters[0]->waitingAt,
                                    "deadlock: threads wait here, and none is left to wake them");
  for (const Thread *thread : llvm::drop_begin(waiters))
    report.notes.push_back(
        {llvm::formatv("thread {0} of CTA {1} waits here", thread->id, thread->cta->id),
         program.locations[thread->waitingAt->location]});
  return report;
}

runtime::Error Grid::makeError(const Thread &thread, const Site &site, std::string message) const {
  std::string who = llvm::formatv("in thread {0} of CTA {1}, simulated with seed {2}", thread.id,
                                  thread.cta->id, options.seed);
  return {runtime::Error::Simulation,
          std::move(message),
          program.locations[site.location],
          {{std::move(who), {}}}};
}

} // namespace mlir::tile::sim
