// Plans and code as bytes, for a cache.

#include "tile/Runtime/Plan.h"

namespace mlir::tile::runtime {
namespace {

template <typename T, typename... Candidates>
concept OneOf = (std::same_as<std::remove_const_t<T>, Candidates> || ...);

/// Passes a struct's members to `visit`. A structured binding stops compiling when one is added.
template <typename T>
void visitMembers(T &value, auto &visit) {
  if constexpr (OneOf<T, Note, Requirement, Guard, PrintedValue, PrintSite>) {
    auto &[a, b] = value;
    visit(a, b);
  } else if constexpr (OneOf<T, SourceLocation, PlannedWorkspace>) {
    auto &[a, b, c] = value;
    visit(a, b, c);
  } else if constexpr (OneOf<T, Messages>) {
    auto &[a, b, c, d, e, f] = value;
    visit(a, b, c, d, e, f);
  } else if constexpr (OneOf<T, Comparison, PlannedTensorMap>) {
    auto &[a, b, c, d, e, f, g] = value;
    visit(a, b, c, d, e, f, g);
  } else if constexpr (OneOf<T, Code>) {
    auto &[a, b, c, d, e, f, g, h, i] = value;
    visit(a, b, c, d, e, f, g, h, i);
  } else {
    auto &[a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p] = value;
    visit(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p);
  }
}

/// Whether a value is no more than its bytes.
template <typename T>
concept Plain = std::has_unique_object_representations_v<T>;

struct Writer {
  std::string bytes;

  void operator()(const auto &...values) { (write(values), ...); }

  template <typename T>
  void write(const T &value) {
    if constexpr (Plain<T>) {
      bytes.append(reinterpret_cast<const char *>(&value), sizeof(T));
    } else if constexpr (OneOf<T, std::optional<Register>>) {
      (*this)(value.has_value(), value.value_or(0));
    } else if constexpr (std::ranges::range<T>) {
      write(value.size());
      for (const auto &element : value)
        write(element);
    } else {
      visitMembers(value, *this);
    }
  }
};

struct Reader {
  std::string_view bytes;
  bool exhausted = false;

  void operator()(auto &...values) { (read(values), ...); }

  template <typename T>
  void read(T &value) {
    if constexpr (Plain<T>) {
      exhausted |= bytes.size() < sizeof(T);
      if (exhausted)
        return;
      bytes.copy(reinterpret_cast<char *>(&value), sizeof(T));
      bytes.remove_prefix(sizeof(T));
    } else if constexpr (OneOf<T, std::optional<Register>>) {
      bool present = false;
      Register number = 0;
      (*this)(present, number);
      value = present ? T(number) : std::nullopt;
    } else if constexpr (std::ranges::range<T>) {
      size_t size = 0;
      read(size);
      exhausted |= size > bytes.size();
      value.resize(exhausted ? 0 : size);
      for (auto &element : value)
        read(element);
    } else {
      visitMembers(value, *this);
    }
  }
};

std::string toBytes(const auto &value) {
  Writer writer;
  writer(value);
  return std::move(writer.bytes);
}

bool fromBytes(std::string_view bytes, auto &value) {
  Reader reader{bytes};
  reader(value);
  return !reader.exhausted && reader.bytes.empty();
}

} // namespace

std::string serialize(const Plan &plan) { return toBytes(plan); }
std::string serialize(const Code &code) { return toBytes(code); }
bool deserialize(std::string_view bytes, Plan &plan) { return fromBytes(bytes, plan); }
bool deserialize(std::string_view bytes, Code &code) { return fromBytes(bytes, code); }

} // namespace mlir::tile::runtime
