// The C++ API of Tilewright's compiler and simulator, over tile-c/Compiler.h. It includes nothing
// of LLVM.

#ifndef TILEWRIGHT_COMPILER_H
#define TILEWRIGHT_COMPILER_H

#include "tile-c/Compiler.h"
#include "tilewright/Runtime.h"

namespace tilewright {

using Options = std::vector<TileOption>;

inline Result<Kernel> compile(std::string_view text, const Options &options = {}) {
  return detail::create<Kernel>(tileCompile, text.data(), text.size(), options.data(),
                                options.size());
}

/// Gives the bytes that `Kernel::load` reads.
inline Result<std::string> compileAndSave(std::string_view text, const Options &options = {}) {
  std::string saved;
  TileWriter keep = [](const char *bytes, size_t size, void *to) {
    static_cast<std::string *>(to)->assign(bytes, size);
  };
  Error error(
      tileCompileAndSave(text.data(), text.size(), options.data(), options.size(), keep, &saved));
  return {std::move(saved), std::move(error)};
}

inline Result<Device> openSimulator(const char *target = nullptr) {
  return detail::create<Device>(tileDeviceOpenSimulator, target);
}

} // namespace tilewright

#endif // TILEWRIGHT_COMPILER_H
