// How the runtime and the compiler's entry points report failure. Internal.

#ifndef TILE_RUNTIME_ERROR_H
#define TILE_RUNTIME_ERROR_H

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace mlir::tile::runtime {

/// Lines and columns count from 1.
struct SourceLocation {
  std::string file;
  uint32_t line = 0;
  uint32_t column = 0;

  auto operator<=>(const SourceLocation &) const = default;
};

/// A place in the source, then the calls through which it was inlined. Empty if it is unknown.
using CallChain = std::vector<SourceLocation>;

struct Note {
  std::string message;
  CallChain where;

  bool operator==(const Note &) const = default;
};

struct Error {
  enum Kind : uint8_t { Compile, Launch, Simulation };

  Kind kind;
  /// Without the location.
  std::string message;
  CallChain where;
  std::vector<Note> notes;

  /// `file:line:column: message`, followed by the calls and the notes, a line each.
  std::string render() const;
};

/// Success, which costs no allocation, or an error.
class [[nodiscard]] Status {
public:
  Status() = default;
  Status(Error error) : error(std::make_unique<Error>(std::move(error))) {}

  bool failed() const { return error != nullptr; }
  const Error &getError() const { return *error; }
  Error takeError() { return std::move(*error); }

private:
  std::unique_ptr<Error> error;
};

/// A value or an error.
template <typename T>
class [[nodiscard]] Result : public Status {
public:
  template <std::convertible_to<T> From = T>
  Result(From &&from) : value(std::forward<From>(from)) {}
  Result(Error error) : Status(std::move(error)) {}

  // NOLINTBEGIN(bugprone-unchecked-optional-access): callers test `failed` first.
  T &operator*() { return *value; }
  T *operator->() { return &*value; }
  // NOLINTEND(bugprone-unchecked-optional-access)

private:
  std::optional<T> value;
};

} // namespace mlir::tile::runtime

#endif // TILE_RUNTIME_ERROR_H
