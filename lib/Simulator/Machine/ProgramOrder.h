// Happens-before among the programs of a launch, as a graph.
//
// Programs are too many for vector clocks. An event is a stretch of one program between its
// atomics. It follows that program's previous event, and at most one of another program. The graph
// is searched only when two programs touch one byte, which is rare.

#ifndef TILE_SIMULATOR_MACHINE_PROGRAMORDER_H
#define TILE_SIMULATOR_MACHINE_PROGRAMORDER_H

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/DenseSet.h"

#include <queue>

namespace mlir::tile::sim {

/// Events count from 1, so each is greater than all that it follows. 0 is none.
using Event = uint32_t;

/// The events that one program is known to follow. Its next question takes the search up again.
struct Ancestors {
  int64_t program = -1;
  llvm::DenseSet<Event> known;
  std::priority_queue<Event> unexplored;
};

class ProgramOrder {
public:
  Event add(int64_t program, Event previous, Event other = 0) {
    nodes.push_back({.program = program, .previous = previous, .other = other});
    return nodes[previous].next = nodes.size() - 1;
  }

  /// Notes that an event has released a word, and so follows all that did before.
  void release(Event event, const std::byte *word) { nodes[event].word = word; }

  int64_t getProgram(Event event) const { return nodes[event].program; }
  size_t size() const { return nodes.size(); }

  /// Whether a chain leads from `earlier` to `later`, which is the last atomic of its program.
  bool precedes(Event earlier, Event later, Ancestors &ancestors);

private:
  struct Node {
    int64_t program;
    /// A word that it released, if there is one.
    const std::byte *word = nullptr;
    Event previous = 0, other = 0, next = 0;
  };
  std::vector<Node> nodes = {{-1}};
  /// For an event, the last that was found to follow it. When every program reads what the first
  /// wrote, each search ends there and not at the start of the launch.
  llvm::DenseMap<Event, Event> shortcuts;
};

} // namespace mlir::tile::sim

#endif // TILE_SIMULATOR_MACHINE_PROGRAMORDER_H
