// Hopper's asynchronous products of a warp group.
//
// A product is computed when it starts, which is as good as later because its operands in shared
// memory stay claimed until a thread has waited for it. Its results stay in the matrix unit, and
// the registers get tickets for them, which only another product or a wait can redeem. A ticket is
// a signalling NaN, which no arithmetic gives, and as an integer it is on the verge of overflow.

#include "Models/Descriptor.h"
#include "Models/Fragments.h"
#include "Models/Models.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FormatVariadic.h"

#include <bit>
#include <cstring>

namespace mlir::tile::sim {

constexpr uint32_t kRows = 64, kMaxColumns = 256, kDepthBytes = 32, kChunkBytes = 16;

//===------------------------------------------------------------------------------------------===//
// Tickets
//===------------------------------------------------------------------------------------------===//

/// A ticket holds a register's index and, above that, the low bits of its product's time.
constexpr uint32_t kTicketTag = 0x7FA00000, kIndexBits = 7, kSerialBits = 14;
/// How many results stay after their first use, for a register that is used twice.
constexpr size_t kKeptProducts = 8;

static uint32_t makeTicket(uint32_t time, uint32_t index) {
  return kTicketTag | time % (1 << kSerialBits) << kIndexBits | index;
}

static MatrixUnit &getUnit(Thread &thread) {
  return thread.cta->units[thread.id / kWarpGroupThreads];
}

/// The product for which a register holds a ticket, or null.
static PendingProduct *findProduct(Thread &thread, uint32_t word) {
  if ((word ^ kTicketTag) >> (kIndexBits + kSerialBits))
    return nullptr;
  uint32_t index = word % (1 << kIndexBits);
  for (PendingProduct &product : llvm::reverse(getUnit(thread).products))
    if (word == makeTicket(product.time, index) &&
        index < product.values.size() / kWarpGroupThreads)
      return &product;
  return nullptr;
}

/// The value of a register, which may be a ticket for a product that started by `time`.
static uint32_t redeem(Thread &thread, uint32_t word, uint32_t time) {
  PendingProduct *product = findProduct(thread, word);
  if (!product || product->time > time)
    return word;
  product->used = true;
  size_t count = product->values.size() / kWarpGroupThreads;
  return product->values[thread.id % kWarpGroupThreads * count + word % (1 << kIndexBits)];
}

void checkFinished(Thread &thread, const Site &site, uint32_t word) {
  if (PendingProduct *product = findProduct(thread, word))
    thread.fail(site, "use of an accumulator that no wait has handed on", product->location,
                "the product starts here");
}

static PendingProduct &addProduct(MatrixUnit &unit, const Site &site) {
  auto isUsed = [](const PendingProduct &product) { return product.used; };
  PendingProduct product;
  if (size_t(llvm::count_if(unit.products, isUsed)) > kKeptProducts) {
    auto oldest = llvm::find_if(unit.products, isUsed);
    product.values = std::move(oldest->values);
    unit.products.erase(oldest);
  }
  product.time = unit.time;
  product.location = site.location;
  return unit.products.emplace_back(std::move(product));
}

//===------------------------------------------------------------------------------------------===//
// Operands in shared memory
//===------------------------------------------------------------------------------------------===//

namespace {

/// The words that `importKernel` puts before a product's A, B and accumulators.
struct Header {
  uint32_t m, n, k, a, b, transposesA, transposesB, hasRegistersForA, accumulates;
};

} // namespace

/// Reads `count` rows of A or columns of B. Element (index, k) goes to `to[index * indexStep + k *
/// depthStep]`. `getReader(index)` is the thread in whose name that part is read.
template <typename T, typename GetReader>
static void readOperand(const Site &site, Descriptor descriptor, Number format, bool transposed,
                        uint32_t count, T *to, size_t indexStep, size_t depthStep,
                        GetReader getReader) {
  Thread &first = getReader(0);
  if (descriptor.baseOffset)
    first.fail(site, "the simulator does not model a matrix descriptor with a base offset");
  if (transposed && getBytes(format) != 2)
    first.fail(site, "wgmma transposes only 16-bit operands");

  uint32_t perChunk = kChunkBytes / getBytes(format);
  size_t step = transposed ? indexStep : depthStep;
  auto readChunk = [&](uint32_t address, uint32_t index, uint32_t k) {
    Thread &reader = getReader(index);
    Place place = locate(reader, site, Space::Shared, address, kChunkBytes, 1, kRead | kAsync);
    access(reader, site, place, kRead | kAsync, reader.view.unit, getUnit(reader).time);
    std::array<T, kChunkBytes> values;
    decode(format, place.host, perChunk, values.data());
    for (uint32_t i = 0; i < perChunk; ++i)
      to[index * indexStep + k * depthStep + i * step] = values[i];
  };
  descriptor.visitChunks(count, getBytes(format), transposed, readChunk);
}

//===------------------------------------------------------------------------------------------===//
// Instructions
//===------------------------------------------------------------------------------------------===//

constexpr uint32_t kHeaderWords = sizeof(Header) / 4;

template <typename T>
static void multiply(llvm::MutableArrayRef<Thread> threads, const Site &site,
                     const Header &header) {
  Thread &first = threads[0];
  const Product product = {header.m, header.n, header.k, Number(header.a), Number(header.b)};
  uint32_t startB = kHeaderWords + (header.hasRegistersForA ? 4 : 2), startD = startB + 2;
  uint32_t count = product.n / 2;
  if (product.m != kRows || product.n % 8 || product.n - 8 > kMaxColumns - 8 ||
      product.k * getBytes(product.a) != kDepthBytes ||
      getBytes(product.a) != getBytes(product.b) || site.operandWords != startD + count)
    first.fail(site, llvm::formatv("no wgmma has the shape m{0}n{1}k{2} with these operands",
                                   product.m, product.n, product.k));
  uint32_t startCommon = header.hasRegistersForA ? startB : kHeaderWords;
  for (Thread &thread : threads)
    if (!std::equal(thread.words + startCommon, thread.words + startD, first.words + startCommon))
      thread.fail(site,
                  "divergent collective: a warp group's threads give different matrix descriptors");

  MatrixUnit &unit = getUnit(first);
  tick(unit.time);
  std::array<T, size_t(kRows) * kDepthBytes> a;
  std::array<T, size_t(kDepthBytes) * kMaxColumns> b;
  std::array<T, size_t(kRows) * kMaxColumns> d;
  // Each warp reads all of B, so the columns take turns in whose name they are read.
  readOperand(site, Descriptor(first.words + startB), product.b, header.transposesB, product.n,
              b.data(), 1, product.n, [&](uint32_t column) -> Thread & {
                return threads[size_t(column / 8 + unit.time) % 4 * 32];
              });
  if (!header.hasRegistersForA)
    readOperand(site, Descriptor(first.words + kHeaderWords), product.a, header.transposesA, kRows,
                a.data(), product.k, 1,
                [&](uint32_t row) -> Thread & { return threads[size_t(row) / 16 * 32]; });

  for (auto [lane, thread] : llvm::enumerate(threads)) {
    if (header.hasRegistersForA) {
      std::array<T, kChunkBytes> fragment;
      decode(product.a, thread.words + kHeaderWords, product.k / 2, fragment.data());
      for (uint32_t i = 0; i < product.k / 2; ++i)
        at(a, product.k, MmaFragments::getA(product, lane, i)) = fragment[i];
    }
    for (uint32_t i = 0; i < count; ++i) {
      uint32_t word = redeem(thread, thread.words[startD + i], unit.time);
      at(d, product.n, MmaFragments::getD(product, lane, i)) =
          std::bit_cast<T>(header.accumulates ? word : 0);
    }
  }
  multiplyAdd(product, a.data(), b.data(), d.data());

  std::vector<uint32_t> &values = addProduct(unit, site).values;
  values.resize(size_t(kWarpGroupThreads) * count);
  // Hopper keeps only 13 bits of the fraction when it adds products of 8-bit floats.
  uint32_t kept = std::is_same_v<T, float> && getBytes(product.a) == 1 ? ~0x3FFU : ~0U;
  for (auto [lane, thread] : llvm::enumerate(threads))
    for (uint32_t i = 0; i < count; ++i) {
      values[lane * count + i] =
          kept & std::bit_cast<uint32_t>(at(d, product.n, MmaFragments::getD(product, lane, i)));
      thread.words[i] = makeTicket(unit.time, i);
    }
}

static void startProduct(Thread &thread, const Site &site, uint32_t *words) {
  if (!thread.hasFencedProducts)
    thread.fail(site, "no wgmma.fence comes before the thread's first wgmma");
  MatrixUnit &unit = getUnit(thread);
  if (!unit.waiters.empty() && unit.waiters[0]->waitingAt != &site)
    thread.fail(site, "divergent collective: the warps of a group are at different products",
                unit.waiters[0]->waitingAt->location, "others wait here");
  thread.words = words;
  unit.waiters.push_back(&thread);
  thread.arrive(site);
  if (unit.waiters.size() == kWarpGroupThreads) {
    auto threads =
        thread.cta->threads.slice(llvm::alignDown(thread.id, kWarpGroupThreads), kWarpGroupThreads);
    Header header;
    std::memcpy(&header, words, sizeof(header));
    (isInteger(Number(header.a)) ? multiply<int32_t> : multiply<float>)(threads, site, header);
    wakeAll(unit.waiters);
  }
  thread.suspend();
}

static void fenceProducts(Thread &thread, const Site &site) {
  thread.hasFencedProducts = true;
  thread.converge(site);
}

static void commitProducts(Thread &thread, const Site &) {
  thread.productGroups.push_back(getUnit(thread).time);
}

/// Takes the number of groups that may stay in flight, and the registers to hand on.
static void waitForProducts(Thread &thread, const Site &site, uint32_t *words) {
  thread.converge(site);
  std::vector<uint32_t> &groups = thread.productGroups;
  for (; groups.size() > words[0]; groups.erase(groups.begin()))
    thread.view.unitTime = groups.front();
  for (uint32_t i = 1; i < site.operandWords; ++i)
    words[i - 1] = redeem(thread, words[i], thread.view.unitTime);
}

std::optional<Model> findGroupMatrixModel(llvm::StringRef name) {
  return llvm::StringSwitch<std::optional<Model>>(name)
      .Case("ptx.wgmma", startProduct)
      .Case("ptx.wgmma_wait", waitForProducts)
      .Case("llvm.nvvm.wgmma.fence.sync.aligned", fenceProducts)
      .Case("llvm.nvvm.wgmma.commit_group.sync.aligned", commitProducts)
      .Default(std::nullopt);
}

} // namespace mlir::tile::sim
