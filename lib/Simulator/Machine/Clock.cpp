// Joins of vector clocks.

#include "Machine/Clock.h"

#include <algorithm>

namespace mlir::tile::sim {

static void raise(uint32_t *times, const uint32_t *floors, size_t count) {
  for (size_t i = 0; i < count; ++i)
    times[i] = std::max(times[i], floors[i]);
}

static bool covers(const Clock &later, const Clock &earlier) {
  uint32_t behind = 0;
  for (size_t i = 0, count = later.times.size(); i < count; ++i)
    behind |= later.times[i] < earlier.times[i];
  return !behind;
}

uint32_t View::getProxied(uint32_t other) const {
  uint32_t own = other == agent ? proxyTime : proxyClock ? proxyClock->getSeen(other) : 0;
  return std::max(own, clock->getProxied(other));
}

void Meeting::add(const View &view) {
  if (!view.clock)
    return;
  uint32_t agents = view.clock->agents;
  add(view.agent, view.time, agents);
  add(view.unit, view.unitTime, agents);
  if (view.clock != lastClock) {
    raise(result->times.data(), view.clock->times.data(), result->times.size());
    lastClock = view.clock;
  }
  if (!view.proxyClock)
    return;
  uint32_t *proxied = result->times.data() + agents;
  proxied[view.agent] = std::max(proxied[view.agent], view.proxyTime);
  if (view.proxyClock != lastProxyClock) {
    raise(proxied, view.proxyClock->times.data(), agents);
    lastProxyClock = view.proxyClock;
  }
}

void Meeting::add(uint32_t agent, uint32_t time, uint32_t agents) {
  if (!result)
    result = llvm::makeIntrusiveRefCnt<Clock>(agents);
  result->times[agent] = std::max(result->times[agent], time);
}

ClockRef Meeting::finish() {
  lastClock = lastProxyClock = nullptr;
  return std::move(result);
}

void Joiner::join(ClockRef &into, const ClockRef &other) {
  if (!other || into == other)
    return;
  if (into != left || other != right) {
    left = into;
    right = other;
    if (covers(*other, *into)) {
      result = other;
    } else if (covers(*into, *other)) {
      result = into;
    } else {
      auto joined = llvm::makeIntrusiveRefCnt<Clock>(*into);
      raise(joined->times.data(), other->times.data(), joined->times.size());
      result = std::move(joined);
    }
  }
  into = result;
}

} // namespace mlir::tile::sim
