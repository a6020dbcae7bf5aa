// `tcgen05.mma` and its commit, from the PTX ISA's "TensorCore 5th Generation" sections.
//
// A product is computed when it starts. That is as good as later, since its operands and its sums
// stay claimed until a thread has waited for its commit.

#include "Models/Descriptor.h"
#include "Models/Models.h"
#include "Models/Numbers.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FormatVariadic.h"

#include <cstring>

namespace mlir::tile::sim {
namespace {

/// The instruction's kind. LLVM numbers the first four so, and names the others.
enum Kind : uint8_t { kF16, kTf32, kF8, kI8, kMxF8, kMxF4, kNvF4 };
/// A site's form is that, unless it is an operand, and whether A is in tensor memory.
constexpr uint32_t kKindMask = 7, kFromTensorMemory = 8;

constexpr uint32_t kDepthBytes = 32;

/// The operands, with the fields of the instruction descriptor.
struct Instruction {
  Instruction(Thread &thread, const Site &site, const uint32_t *words)
      : sums(words[0]), a(words + 2), b(words + 4), bits(words[6]), accumulates(words[7]),
        scales{words[8], words[10]}, ctas(words[site.operandWords - 2]),
        kind(site.form & kKindMask ? site.form & kKindMask : words[8]),
        readsTensorMemory(site.form & kFromTensorMemory), m(field(24, 5) << 4),
        n(field(17, 6) << 3), k(kind >= kMxF4  ? 64
                                : kind == kF16 ? 16
                                               : 32) {
    // Sparsity, saturation, negation, shifts and the reserved bits.
    uint32_t others = isScaled() ? 0x8700604F : 0xE080604F;
    bool hasSums = isScaled() ? field(23, 1) == (kind != kNvF4) : field(4, 2) == 1U + (kind == kI8);
    bool hasFormats = kind >= kMxF4 ? field(7, 6) == 0b001001 : (field(7, 6) & 0b110110) == 0;
    if (bits & others || !hasSums || !hasFormats || kind == kTf32 || words[site.operandWords - 1])
      thread.fail(site, llvm::formatv("the simulator does not model a tcgen05.mma with the "
                                      "instruction descriptor {0:x}",
                                      bits));
    uint32_t step = 8 * ctas * (getBytes() == 1 && isTransposed(1) ? 2 : 1);
    if (kind == kI8 && (n > 32 || ctas > 1))
      step = 16 * ctas;
    if ((m != 128 * ctas && (m != 64 || ctas > 1 || isScaled())) || n == 0 || n > 256 || n % step)
      thread.fail(site,
                  llvm::formatv("the simulator knows no tcgen05.mma of the shape m{0}n{1}k{2} "
                                "for {3} CTAs",
                                m, n, k, ctas));
    if ((isTransposed(0) && readsTensorMemory) ||
        (kind >= kMxF4 && (isTransposed(0) || isTransposed(1))))
      thread.fail(site, "tcgen05.mma cannot transpose this operand");
  }

  uint32_t field(uint32_t first, uint32_t count) const {
    return bits >> first & ((1 << count) - 1);
  }
  bool isScaled() const { return kind >= kMxF8; }
  uint32_t getBytes() const { return kind == kF16 ? 2 : 1; }

  // An operand is 0 for A and 1 for B.

  bool isTransposed(unsigned operand) const { return field(15 + operand, 1); }
  uint32_t getScaleByte(unsigned operand) const { return field(operand ? 4 : 29, 2); }
  Number getFormat(unsigned operand) const {
    using enum Number;
    bool isSecond = field(7 + 3 * operand, 1);
    if (kind == kF16)
      return isSecond ? BF16 : F16;
    if (kind == kI8)
      return isSecond ? S8 : U8;
    return isSecond ? E5M2 : E4M3;
  }

  uint32_t sums;
  const uint32_t *a, *b;
  uint32_t bits, accumulates;
  std::array<uint32_t, 2> scales;
  uint32_t ctas, kind;
  bool readsTensorMemory;
  uint32_t m, n, k;
};

/// The part of a product that one CTA holds.
template <typename T>
class Part {
public:
  Part(Thread &thread, const Site &site, const Instruction &instruction, uint32_t half)
      : thread(thread), site(site), instruction(instruction), rank(thread.cta->rank + half),
        memory(thread.group->ctas[rank].tensorMemory), rows(instruction.m / instruction.ctas) {}

  /// Reads `count` rows of A, or columns of B, from this CTA's shared memory, each along k.
  void readShared(unsigned operand, uint32_t count, T *to) {
    const uint32_t *words = operand ? instruction.b : instruction.a;
    if ((words[1] & 0x3FFFC000) != 1 << 14)
      thread.fail(site, llvm::formatv("the simulator does not model a shared memory descriptor "
                                      "whose upper word is {0:x}",
                                      words[1]));
    bool transposed = instruction.isTransposed(operand);
    uint32_t bytes = instruction.getBytes(), perElement = instruction.k * bytes / kDepthBytes;
    Descriptor(words).visitChunks(
        count, bytes, transposed, [&](uint32_t address, uint32_t index, uint32_t k) {
          Place place = locate(thread, site, Space::Shared, getPeerAddress(address, rank),
                               Descriptor::kChunkBytes, 1, kRead | kAsync);
          access(thread, site, place, kRead | kAsync, thread.view.unit, thread.lastProduct);
          std::array<T, kDepthBytes> values;
          uint32_t perChunk = instruction.k / 2;
          decodeNumbers(operand, place.host, perChunk, values.data());
          for (uint32_t i = 0; i < perChunk; ++i)
            to[index * instruction.k + k * perElement + i * (transposed ? instruction.k : 1)] =
                values[i];
        });
  }

  void readLeft(T *to) {
    if (!instruction.readsTensorMemory)
      return readShared(0, rows, to);
    if (instruction.a[0] >> 16 != instruction.sums >> 16)
      thread.fail(site, "A and the sums of a tcgen05.mma must start at the same lane");
    visitRows(instruction.a[0], kDepthBytes / 4, /*writes=*/false,
              [&](size_t row, uint32_t *words) {
                decodeNumbers(0, words, instruction.k, to + row * instruction.k);
              });
  }

  /// Row or column i has its scales in lane i % 32 of column i / 32, and again in each further 32
  /// lanes.
  void applyScales(unsigned operand, uint32_t count, T *values) {
    uint32_t column = instruction.scales[operand], byte = instruction.getScaleByte(operand);
    uint32_t runs = instruction.kind == kNvF4 ? 4 : instruction.k / 32;
    if (byte % runs || column % 4)
      thread.fail(site, "misaligned block scales in tensor memory");
    for (uint32_t lane = 0; lane < TensorMemory::kLanes; lane += 16)
      use(lane, column, llvm::divideCeil(count, 32), /*writes=*/false);
    for (uint32_t index = 0; index < count; ++index) {
      uint32_t word = *memory.at(index % 32, column + index / 32);
      for (uint32_t lane = index % 32; lane < TensorMemory::kLanes; lane += 32)
        if (*memory.at(lane, column + index / 32) != word)
          thread.fail(site, "block scales must be the same in each 32 lanes of tensor memory");
      for (uint32_t k = 0; k < instruction.k; ++k)
        values[index * instruction.k + k] *=
            decodeScale(word >> 8 * (byte + k * runs / instruction.k), instruction.kind != kNvF4);
    }
  }

  /// Here `b` is row-major.
  void accumulate(const T *a, const T *b) {
    Product product = {1, instruction.n, instruction.k};
    visitRows(instruction.sums, product.n, /*writes=*/true, [&](size_t row, uint32_t *words) {
      std::array<T, 256> sums = {};
      if (instruction.accumulates)
        std::memcpy(sums.data(), words, product.n * sizeof(T));
      multiplyAdd(product, a + row * product.k, b, sums.data());
      std::memcpy(words, sums.data(), product.n * sizeof(T));
    });
  }

private:
  void decodeNumbers(unsigned operand, const void *from, uint32_t count, T *to) const {
    if constexpr (std::is_same_v<T, float>)
      if (instruction.kind >= kMxF4)
        return decodeFloat4(from, count, to);
    decode(instruction.getFormat(operand), from, count, to);
  }

  void use(uint32_t lane, uint32_t column, uint32_t columns, bool writes) {
    memory.use(thread, site, thread.uncommitted.back(), lane, column, columns, writes);
  }

  /// With 64 rows, each warp's 32 lanes hold 16 of them.
  template <typename Visit>
  void visitRows(uint32_t address, uint32_t columns, bool writes, Visit visit) {
    for (uint32_t row = 0; row < rows; ++row) {
      uint32_t lane = (address >> 16) + row / 16 * (rows == 64 ? 32 : 16) + row % 16;
      if (row % 16 == 0)
        use(lane, address & 0xFFFF, columns, writes);
      visit(row, memory.at(lane, address & 0xFFFF));
    }
  }

  Thread &thread;
  const Site &site;
  const Instruction &instruction;
  uint32_t rank;
  TensorMemory &memory;
  uint32_t rows;
};

} // namespace

template <typename T>
static void multiply(Thread &thread, const Site &site, const Instruction &instruction) {
  std::array<T, size_t(256) * 64> along, b;
  size_t n = instruction.n, k = instruction.k, columns = n / instruction.ctas;
  for (uint32_t half = 0; half < instruction.ctas; ++half)
    Part<T>(thread, site, instruction, half).readShared(1, columns, &b[half * columns * k]);
  for (uint32_t half = 0; half < instruction.ctas; ++half) {
    Part<T> part(thread, site, instruction, half);
    // Each CTA scales all of B by its own copy of the scales.
    std::copy_n(b.begin(), n * k, along.begin());
    if (instruction.isScaled())
      part.applyScales(1, n, along.data());
    std::vector<T> across(n * k);
    for (size_t i = 0; i < n * k; ++i)
      across[i % k * n + i / k] = along[i];
    part.readLeft(along.data());
    if (instruction.isScaled())
      part.applyScales(0, instruction.m / instruction.ctas, along.data());
    part.accumulate(along.data(), across.data());
  }
}

static void startProduct(Thread &thread, const Site &site, uint32_t *words) {
  Instruction instruction(thread, site, words);
  thread.cta->tensorMemory.checkGroup(thread, site, instruction.ctas);
  if (thread.cta->rank % instruction.ctas)
    thread.fail(site, "the simulator models only a pair's first CTA as its issuer");
  thread.lastProduct = tick(thread.cta->units[thread.id / kWarpGroupThreads].time);
  TensorOperation &product =
      *thread.uncommitted.emplace_back(new TensorOperation(TensorOperation::Product, thread, site));
  product.pipeline = llvm::Make_64(instruction.sums, instruction.m << 16 | instruction.n);
  product.agent = thread.view.unit;
  product.time = thread.lastProduct;
  (instruction.kind == kI8 ? multiply<int32_t> : multiply<float>)(thread, site, instruction);
}

// The form of a commit is its cta_group.

static void commit(Thread &thread, const Site &site, uint64_t barrier) {
  thread.cta->tensorMemory.checkGroup(thread, site, site.form);
  for (TensorOperationRef &product : thread.uncommitted)
    product->stage = TensorOperation::Released;
  thread.uncommitted.clear();
  arriveForProducts(thread, site, barrier);
}

static void commitToEach(Thread &thread, const Site &site, uint64_t barrier, uint32_t ctas) {
  for (uint32_t rank = 0; ctas >> rank; ++rank)
    if (ctas >> rank & 1)
      commit(thread, site, getPeerAddress(barrier, rank));
}

std::optional<Model> findTensorMatrixModel(llvm::StringRef name) {
  if (!name.consume_front("llvm.nvvm.tcgen05."))
    return std::nullopt;
  uint32_t source = name.consume_front("mma.tensor") ? kFromTensorMemory : 0;
  if (!source && !name.consume_front("mma.shared"))
    return llvm::StringSwitch<std::optional<Model>>(name)
        .Case("commit.shared.cg1", Model(commit, {.form = 1}))
        .Case("commit.shared.cg2", Model(commit, {.form = 2}))
        .Case("commit.mc.shared.cg1", Model(commitToEach, {.form = 1}))
        .Case("commit.mc.shared.cg2", Model(commitToEach, {.form = 2}))
        .Default(std::nullopt);
  auto getModel = [&](uint32_t kind) { return Model(startProduct, {.form = kind | source}); };
  return llvm::StringSwitch<std::optional<Model>>(name)
      .Case("", getModel(0))
      .Case(".mxf8f6f4.block_scale", getModel(kMxF8))
      .Case(".mxf4.block_scale", getModel(kMxF4))
      .Case(".mxf4nvf4.block_scale.block16", getModel(kNvF4))
      .Default(std::nullopt);
}

} // namespace mlir::tile::sim
