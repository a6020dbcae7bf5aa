// A list that threads search without a lock while another adds to it.

#ifndef TILE_LIB_RUNTIME_GROWINGLIST_H
#define TILE_LIB_RUNTIME_GROWINGLIST_H

#include <atomic>
#include <utility>

namespace mlir::tile::runtime {

/// Elements never move or leave. Only one thread at a time may add.
template <typename T>
class GrowingList {
public:
  GrowingList() = default;
  GrowingList(const GrowingList &) = delete;
  GrowingList &operator=(const GrowingList &) = delete;
  ~GrowingList() {
    for (Node *node = head; node;)
      delete std::exchange(node, node->next);
  }

  /// The newest element that matches, or null.
  T *find(auto matches) const {
    for (Node *node = head.load(std::memory_order_acquire); node; node = node->next)
      if (matches(node->value))
        return &node->value;
    return nullptr;
  }

  /// Adds the element whose first members are these.
  template <typename... Members>
  T *add(Members &&...members) {
    auto *node = new Node{{std::forward<Members>(members)...}, head};
    head.store(node, std::memory_order_release);
    return &node->value;
  }

private:
  struct Node {
    T value;
    Node *next;
  };

  std::atomic<Node *> head = nullptr;
};

} // namespace mlir::tile::runtime

#endif // TILE_LIB_RUNTIME_GROWINGLIST_H
