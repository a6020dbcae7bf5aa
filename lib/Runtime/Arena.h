// The temporary memory of one launch.

#ifndef TILE_LIB_RUNTIME_ARENA_H
#define TILE_LIB_RUNTIME_ARENA_H

#include <cstddef>
#include <memory_resource>
#include <span>

namespace mlir::tile::runtime {

/// Lives on the stack, and turns to the heap only for kernels with hundreds of arguments.
class Arena {
public:
  Arena() : resource(storage, sizeof(storage)) {}

  /// The elements are not initialised, and never destroyed.
  template <typename T>
  std::span<T> allocate(size_t count) {
    if (count == 0)
      return {};
    return {static_cast<T *>(resource.allocate(count * sizeof(T), alignof(T))), count};
  }

private:
  std::byte storage[48 << 10];
  std::pmr::monotonic_buffer_resource resource;
};

} // namespace mlir::tile::runtime

#endif // TILE_LIB_RUNTIME_ARENA_H
