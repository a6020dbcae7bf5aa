// Reads and writes the file of a saved kernel, as docs/embedding.md specifies it.
//
// Every later release must open these files. So each field is named here, and each enumerator is
// numbered by a table here: the runtime's own types are free to change. Tables may only grow at
// their ends, and anything new goes in a record of its own.

#include "Numbers.h"
#include "SavedChecks.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

namespace mlir::tile::runtime {
namespace {

constexpr std::string_view kMagic = "\x89TWK\r\n\x1a\n";
constexpr uint32_t kVersion = 2;
/// How many of the dtypes version 1 has.
constexpr ptrdiff_t kFirstDTypes = 15;
constexpr size_t kSizeOffset = 8, kVersionOffset = 16, kHeaderBytes = 20, kChecksumBytes = 4;

/// A reader skips a record whose tag it does not know if that is odd, and else refuses the file.
enum Tag : uint8_t {
  kSignatureTag = 2,
  kChipTag = 4,
  kVariantTag = 6,
  kPrologueTag = 8,
  kGridTag = 10,
  kViewTag = 12,
  kBinaryTag = 1,
  kPtxTag = 3,
  kSimulatorTag = 5,
  kAwaitsTag = 7,
};

constexpr std::pair<Tag, Format> kCodeTags[] = {
    {kBinaryTag, Format::Binary}, {kPtxTag, Format::Assembly}, {kSimulatorTag, Format::VendorIR}};

constexpr Assumption kAssumptions[] = {kNarrow, kGridFits, kBulk, kSmallValues};

constexpr auto kOpcodes = [] {
  using enum Opcode;
  // clang-format off
  return std::array{
      /* 0*/ Add, Sub, Mul, FloorDiv, CeilDiv, TruncDiv, FloorMod, TruncMod,
      /* 8*/ UnsignedDiv, UnsignedCeilDiv, UnsignedMod, ShiftLeft, ShiftRight, UnsignedShiftRight,
      /*14*/ And, Or, Xor, Either, Min, Max, UnsignedMin, UnsignedMax,
      /*22*/ Equal, NotEqual, Less, LessEqual, UnsignedLess, UnsignedLessEqual,
      /*28*/ DivisorMultiplier, DivisorShift, Copy, Select, Wrap, Fit,
      /*34*/ Convert, Float, CompareFloats, JumpUnless, Require, Guard};
  // clang-format on
}();
static_assert(kOpcodes.size() == static_cast<size_t>(Opcode::Guard) + 1, "number the new opcode");

constexpr const auto &getNumbering(DType) { return kNumberedDTypes; }
constexpr const auto &getNumbering(Assumption) { return kAssumptions; }
constexpr const auto &getNumbering(Opcode) { return kOpcodes; }

/// The CRC-32 of zlib and PNG. The runtime links no library that has it.
uint32_t getChecksum(std::string_view bytes) {
  static constexpr auto table = [] {
    std::array<uint32_t, 256> remainders{};
    for (uint32_t byte = 0; byte < 256; ++byte) {
      uint32_t &remainder = remainders[byte] = byte;
      for (int bit = 0; bit < 8; ++bit)
        remainder = (remainder >> 1) ^ (remainder & 1 ? 0xedb88320 : 0);
    }
    return remainders;
  }();
  uint32_t sum = UINT32_MAX;
  for (uint8_t byte : bytes)
    sum = table[(sum ^ byte) & 0xff] ^ (sum >> 8);
  return ~sum;
}

template <typename T, typename Expected>
concept Is = std::same_as<std::remove_const_t<T>, Expected>;

// The fields of each part, in order. `io` is a `Writer` or a `Reader`.

void transfer(auto &io, Is<SourceLocation> auto &x) { io(x.file, x.line, x.column); }
void transfer(auto &io, Is<Note> auto &x) { io(x.message, x.where); }
void transfer(auto &io, Is<ArrayFacts> auto &x) { io(x.unitStride, x.aligned); }
void transfer(auto &io, Is<Parameter> auto &x) {
  io(x.name, x.type, x.isArray, x.rank, x.written, x.stated);
}
void transfer(auto &io, Is<Signature> auto &x) { io(x.name, x.parameters, x.statedDisjoint); }
void transfer(auto &io, Is<Instruction> auto &x) {
  io(x.opcode, x.type, x.result, x.a, x.b, x.c);
  if (x.opcode == Opcode::Convert)
    io.asType(x.detail);
  else if (x.opcode == Opcode::Float)
    io.asFunction(x.detail);
  else
    io(x.detail);
}
void transfer(auto &io, Is<Comparison> auto &x) {
  io(x.lhsText, x.rhsText, x.symbol, x.type, x.lhs, x.rhs, x.outcome);
}
void transfer(auto &io, Is<Requirement> auto &x) { io(x.note, x.comparisons); }
void transfer(auto &io, Is<Guard> auto &x) { io(x.assumption); }
void transfer(auto &io, Is<PlannedWorkspace> auto &x) { io(x.address, x.bytes, x.zeroed); }
void transfer(auto &io, Is<PlannedTensorMap> auto &x) {
  io(x.argument, x.swizzle, x.axes, x.box, x.parameter);
}

/// What version 1 has no room for in a tensor map.
struct ViewRecord {
  size_t map;
  std::vector<Register> view;
};

void transfer(auto &io, Is<ViewRecord> auto &x) { io(x.map, x.view); }
void transfer(auto &io, Is<PrintedValue> auto &x) { io(x.type, x.shape); }
void transfer(auto &io, Is<PrintSite> auto &x) { io(x.texts, x.values); }
void transfer(auto &io, Is<Messages> auto &x) {
  io(x.assertions, x.flags, x.failed, x.prints, x.log, x.token);
}
void transfer(auto &io, Is<Plan> auto &x) {
  io(x.registers, x.instructions, x.requirements, x.guards);
  io(x.programs, x.clusters, x.gridLocation, x.ctasPerProgram, x.resident, x.cooperative);
  io(x.parameters, x.workspaces, x.tensorMaps, x.messages);
}
void transfer(auto &io, Is<SavedVariant> auto &x) { io(x.arrays, x.disjoint, x.plan); }
void transfer(auto &io, Is<Code> auto &x) {
  io(x.symbol, x.threads, x.cluster, x.sharedBytes, x.bytes);
}

class Writer {
public:
  std::string bytes;
  /// The oldest that has all that was written, so that older runtimes read whatever they can.
  uint32_t version = 1;

  void operator()(const auto &...values) { (write(values), ...); }
  void asType(uint16_t detail) { write(static_cast<DType>(detail)); }
  void asFunction(uint16_t detail) { write(std::string(getFloatFunctionName(detail))); }

  void addRecord(Tag tag, const auto &value) {
    Writer body;
    body(value);
    (*this)(uint64_t{tag}, body.bytes);
    version = std::max(version, tag >= kPrologueTag ? 2 : body.version);
  }

  void addChips(const SavedKernel &kernel) {
    for (const SavedChip &chip : kernel.chips) {
      addRecord(kChipTag, chip.target);
      for (const SavedVariant &variant : chip.variants) {
        addRecord(kVariantTag, variant);
        for (size_t k = 0; k < variant.plan.tensorMaps.size(); ++k)
          if (const std::vector<Register> &view = variant.plan.tensorMaps[k].view; !view.empty())
            addRecord(kViewTag, ViewRecord{k, view});
        for (auto [tag, format] : kCodeTags)
          if (auto found = variant.codes.find(format); found != variant.codes.end())
            addRecord(tag, found->second);
        if (!variant.codes.empty() && variant.codes.begin()->second.awaitsStream)
          addRecord(kAwaitsTag, true);
      }
    }
  }

  template <std::integral T>
  void addFixed(T value) {
    bytes.append(reinterpret_cast<const char *>(&value), sizeof(value));
  }

private:
  void writeNumber(uint64_t number) {
    for (; number >= 0x80; number >>= 7)
      bytes += static_cast<char>(number | 0x80);
    bytes += static_cast<char>(number);
  }

  template <typename T>
  void write(const T &value) {
    if constexpr (std::unsigned_integral<T>) {
      writeNumber(value);
    } else if constexpr (std::signed_integral<T>) {
      writeNumber((static_cast<uint64_t>(value) << 1) ^ (value < 0 ? UINT64_MAX : 0));
    } else if constexpr (std::is_enum_v<T>) {
      const auto &table = getNumbering(value);
      ptrdiff_t number = std::ranges::find(table, value) - std::begin(table);
      writeNumber(number);
      if (Is<T, DType> && number >= kFirstDTypes)
        version = 2;
    } else if constexpr (Is<T, std::string>) {
      writeNumber(value.size());
      bytes += value;
    } else if constexpr (Is<T, std::optional<Register>>) {
      (*this)(value.has_value(), value.value_or(0));
    } else if constexpr (std::ranges::range<T>) {
      writeNumber(value.size());
      for (const auto &element : value)
        write(element);
    } else {
      transfer(*this, value);
    }
  }
};

/// After a failure it reads only zeros, so a list cannot outgrow the bytes that describe it.
class Reader {
public:
  enum State : uint8_t { Good, Malformed, Unknown };

  explicit Reader(std::string_view bytes) : bytes(bytes) {}

  void operator()(auto &...values) { (read(values), ...); }

  void asType(uint16_t &detail) {
    DType type{};
    read(type);
    detail = static_cast<uint16_t>(type);
  }

  void asFunction(uint16_t &detail) {
    std::optional<uint8_t> function = findFloatFunction(readBytes());
    expect(function.has_value(), Unknown);
    detail = function.value_or(0);
  }

  void readRecords(SavedKernel &kernel);

  State state = Good;

private:
  bool expect(bool condition, State otherwise = Malformed) {
    if (!condition && state == Good)
      state = otherwise;
    return state == Good;
  }

  uint64_t readNumber() {
    uint64_t number = 0;
    for (int shift = 0; expect(!bytes.empty()); shift += 7) {
      uint64_t byte = static_cast<uint8_t>(bytes.front());
      bytes.remove_prefix(1);
      if (!expect(shift < 63 || byte <= 1))
        break;
      number |= (byte & 0x7f) << shift;
      if (byte < 0x80)
        return number;
    }
    return 0;
  }

  std::string_view readBytes() {
    uint64_t size = readNumber();
    std::string_view taken = bytes.substr(0, expect(size <= bytes.size()) ? size : 0);
    bytes.remove_prefix(taken.size());
    return taken;
  }

  void readBody(std::string_view body, auto &value) {
    Reader inner(body);
    inner(value);
    expect(inner.expect(inner.bytes.empty()), inner.state);
  }

  void readView(std::string_view body, Plan &plan) {
    ViewRecord record{};
    readBody(body, record);
    if (expect(record.map < plan.tensorMaps.size()))
      plan.tensorMaps[record.map].view = std::move(record.view);
  }

  template <typename T>
  void read(T &value) {
    if constexpr (std::unsigned_integral<T>) {
      uint64_t number = readNumber();
      value = static_cast<T>(number);
      expect(value == number);
    } else if constexpr (std::signed_integral<T>) {
      uint64_t number = readNumber();
      auto wide = static_cast<int64_t>((number >> 1) ^ -(number & 1));
      value = static_cast<T>(wide);
      expect(std::in_range<T>(wide));
    } else if constexpr (std::is_enum_v<T>) {
      const auto &table = getNumbering(value);
      uint64_t number = readNumber();
      value = table[expect(number < std::size(table), Unknown) ? number : 0];
    } else if constexpr (Is<T, std::string>) {
      value = readBytes();
    } else if constexpr (Is<T, std::optional<Register>>) {
      bool present = false;
      Register number = 0;
      (*this)(present, number);
      value = present ? T(number) : std::nullopt;
    } else if constexpr (std::ranges::range<T>) {
      for (uint64_t left = readNumber(); left != 0 && state == Good; --left)
        read(value.emplace_back());
    } else {
      transfer(*this, value);
    }
  }

  std::string_view bytes;
};

void Reader::readRecords(SavedKernel &kernel) {
  bool hasSignature = false;
  while (state == Good && !bytes.empty()) {
    std::vector<SavedChip> &chips = (kernel.grids.empty() ? kernel : kernel.grids.back()).chips;
    uint64_t tag = readNumber();
    std::string_view body = readBytes();
    const auto *code = std::ranges::find_if(kCodeTags, [&](auto row) { return row.first == tag; });
    if (tag == kSignatureTag) {
      if (expect(!std::exchange(hasSignature, true)))
        readBody(body, kernel.signature);
    } else if (tag == kPrologueTag) {
      if (expect(hasSignature && !kernel.prologue))
        readBody(body, kernel.prologue.emplace());
    } else if (tag == kGridTag) {
      if (expect(kernel.prologue.has_value()))
        readBody(body, kernel.grids.emplace_back().signature);
    } else if (tag == kChipTag) {
      if (expect(hasSignature))
        readBody(body, chips.emplace_back().target);
    } else if (tag == kVariantTag) {
      if (expect(!chips.empty()))
        readBody(body, chips.back().variants.emplace_back());
    } else if (tag == kViewTag) {
      if (expect(!chips.empty() && !chips.back().variants.empty()))
        readView(body, chips.back().variants.back().plan);
    } else if (code != std::end(kCodeTags)) {
      if (expect(!chips.empty() && !chips.back().variants.empty()))
        readBody(body, chips.back().variants.back().codes[code->second]);
    } else if (tag == kAwaitsTag) {
      if (expect(!chips.empty() && !chips.back().variants.empty()))
        for (auto &[format, each] : chips.back().variants.back().codes)
          readBody(body, each.awaitsStream);
    } else {
      expect(tag % 2 == 1, Unknown);
    }
  }
}

template <std::integral T>
T readFixed(std::string_view bytes, size_t offset) {
  static_assert(std::endian::native == std::endian::little);
  T value;
  std::memcpy(&value, &bytes[offset], sizeof(value));
  return value;
}

} // namespace

std::string writeSavedKernel(const SavedKernel &kernel) {
  Writer records;
  records.addRecord(kSignatureTag, kernel.signature);
  records.addChips(kernel);
  if (kernel.prologue)
    records.addRecord(kPrologueTag, *kernel.prologue);
  for (const SavedKernel &grid : kernel.grids) {
    records.addRecord(kGridTag, grid.signature);
    records.addChips(grid);
  }

  Writer file{std::string(kMagic)};
  file.addFixed<uint64_t>(kHeaderBytes + records.bytes.size() + kChecksumBytes);
  file.addFixed(records.version);
  file.bytes += records.bytes;
  file.addFixed(getChecksum(file.bytes));
  return std::move(file.bytes);
}

Result<SavedKernel> readSavedKernel(std::string_view bytes, std::string_view name) {
  using std::to_string;
  auto refuse = [&](const std::string &problem) {
    return Error{Error::Launch, "'" + std::string(name) + "' " + problem};
  };
  if (!kMagic.starts_with(bytes.substr(0, kMagic.size())))
    return refuse("is not a saved kernel");
  if (bytes.size() < kHeaderBytes + kChecksumBytes)
    return refuse("is truncated: it has only " + to_string(bytes.size()) + " bytes");
  if (auto size = readFixed<uint64_t>(bytes, kSizeOffset); size != bytes.size())
    return refuse((size > bytes.size() ? "is truncated: it has " : "is damaged: it has ") +
                  to_string(bytes.size()) + " bytes, and should have " + to_string(size));
  std::string_view summed = bytes.substr(0, bytes.size() - kChecksumBytes);
  if (getChecksum(summed) != readFixed<uint32_t>(bytes, summed.size()))
    return refuse("is damaged: its checksum does not match");
  auto version = readFixed<uint32_t>(bytes, kVersionOffset);
  if (version > kVersion)
    return refuse("needs a newer runtime: it has format version " + to_string(version) +
                  ", and this one reads up to " + to_string(kVersion));

  SavedKernel kernel;
  Reader reader(summed.substr(kHeaderBytes));
  reader.readRecords(kernel);
  if (reader.state == Reader::Unknown)
    return refuse("needs a newer runtime: it holds a record or an operation that this one lacks");
  if (version == 0 || reader.state == Reader::Malformed)
    return refuse("is damaged: its records are malformed");
  if (const char *part = findInvalidPart(kernel))
    return refuse("is damaged: " + std::string(part) + " is invalid");
  return kernel;
}

} // namespace mlir::tile::runtime
