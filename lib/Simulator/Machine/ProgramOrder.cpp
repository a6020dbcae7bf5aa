// Searches the graph of events backwards, the latest first.

#include "Machine/ProgramOrder.h"

namespace mlir::tile::sim {

bool ProgramOrder::precedes(Event earlier, Event later, Ancestors &ancestors) {
  if (later < earlier)
    return false;
  // The holders of one lock need no search, however many came between them.
  Event released = nodes[earlier].word ? earlier : nodes[earlier].next;
  if (released != 0 && released <= later && nodes[released].word == nodes[later].word)
    return true;
  if (ancestors.program != getProgram(later))
    ancestors = {.program = getProgram(later)};
  auto reach = [&](Event event) {
    if (event != 0 && ancestors.known.insert(event).second)
      ancestors.unexplored.push(event);
  };
  reach(later);
  Event shortcut = shortcuts.lookup(earlier);
  while (!ancestors.known.contains(earlier) && !ancestors.known.contains(shortcut)) {
    if (ancestors.unexplored.empty() || ancestors.unexplored.top() < earlier)
      return false;
    Node node = nodes[ancestors.unexplored.top()];
    ancestors.unexplored.pop();
    reach(node.previous);
    reach(node.other);
  }
  shortcuts[earlier] = later;
  return true;
}

} // namespace mlir::tile::sim
