// Reads what kernels have printed, and which of their assertions have failed.

#ifndef TILE_LIB_RUNTIME_MESSAGELOG_H
#define TILE_LIB_RUNTIME_MESSAGELOG_H

#include "tile/Runtime/Plan.h"

#include <atomic>
#include <mutex>

namespace mlir::tile::runtime {

/// Where one variant's messages go on one device. What it has no sites for is null.
struct Channel {
  int32_t *flags = nullptr;
  int32_t *failed = nullptr;
  int64_t *log = nullptr;
  int64_t token = 0;
};

/// One device's messages. They are in memory that the host can read while kernels run.
class MessageLog {
public:
  Result<Channel> open(const Messages &messages, Device &device);

  /// Whether an assertion is known to have failed. It is cheap enough for every launch.
  bool hasFailure() const {
    int32_t *word = failed.load(std::memory_order_acquire);
    return word && std::atomic_ref(*word).load(std::memory_order_relaxed) != 0;
  }

  /// Reports the assertions that have failed since they were last reported. `idle` says that no
  /// kernel is running.
  Status takeFailures(bool idle);

  /// Calls `run`, while no other kernel prints. If that gives true, nothing is writing to the log
  /// any more, and its text is delivered.
  Status deliverAfter(const std::function<Result<bool>()> &run);

  void setPrinter(std::function<void(std::string_view)> newPrinter);

private:
  struct Entry {
    Messages messages;
    int32_t *flags;
  };

  std::string drain();

  /// Held from the launch of a kernel that prints until its text is read.
  std::mutex printing;
  /// Guards all that follows. It is never held while waiting for the device.
  std::mutex mutex;
  /// By token. A kernel may still run after it is destroyed, so entries stay.
  std::vector<Entry> entries;
  std::atomic<int32_t *> failed = nullptr;
  int64_t *log = nullptr;
  std::function<void(std::string_view)> printer;
};

} // namespace mlir::tile::runtime

#endif // TILE_LIB_RUNTIME_MESSAGELOG_H
