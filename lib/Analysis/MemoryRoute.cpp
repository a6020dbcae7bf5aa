// Lays out the memory through which a conversion passes.
//
// The columns in an element's lowest address bits, its *chunk*, decide which instructions each side
// can use, so a few promising chunks are tried. The columns above the banks are then xored into the
// bank bits, such that the lanes which memory serves together fall in different banks on both sides.

#include "tile/Analysis/ConversionPlan.h"

using namespace mlir;
using namespace mlir::tile;

/// The widest access of one lane, the width of a bank and the width of all banks.
static constexpr int64_t kChunkBytes = 16, kBankBytes = 4, kRowBytes = 128;

namespace {

/// The writers or the readers of a buffer.
struct Side {
  /// Only the register columns that vary within a round and within one CTA's memory.
  LinearMap registers;
  LinearMap lanes;
  bool hasMatrix;
};

struct Candidate {
  Buffer buffer;
  uint32_t chunk = 0;
  int64_t cost = std::numeric_limits<int64_t>::max();
};

/// Plans the buffer of one tile.
class BufferPlanner {
public:
  BufferPlanner(const Chip &chip, const Layout &source, const Layout &result, uint32_t columns,
                int64_t elementBytes, bool crossesCtas)
      : indexBits(source.getIndexBits()), columns(columns), elementBytes(elementBytes),
        writers(getSide(source, chip.hasStoreMatrix)),
        readers(getSide(result, chip.hasLoadMatrix && !crossesCtas)) {
    writers.hasMatrix &= !crossesCtas || chip.hasPeerShared;
  }

  Candidate plan() const {
    Candidate best;
    for (const Columns &chunk : getChunks())
      if (Candidate candidate = evaluate(chunk); candidate.cost < best.cost)
        best = std::move(candidate);
    return best;
  }

private:
  Side getSide(const Layout &layout, bool hasMatrix) const {
    const LinearMap &lanes = layout[Level::Lane];
    bool wholeWarp = keepColumns(lanes, columns).size() == lanes.size();
    return {keepColumns(layout[Level::Register], columns), lanes,
            hasMatrix && wholeWarp && elementBytes <= kBankBytes};
  }

  /// Adds columns of `more` to `chunk` until it has `bytes`.
  void extend(Columns &chunk, const LinearMap &more, int64_t bytes) const {
    for (uint32_t column : more)
      if ((elementBytes << chunk.size()) < bytes && !llvm::is_contained(chunk, column))
        chunk.push_back(column);
  }

  SmallVector<Columns> getChunks() const {
    LinearMap common = keepColumns(writers.registers, readers.registers.reach());
    SmallVector<Columns> chunks(1);
    extend(chunks.back(), common, kChunkBytes);
    for (auto [side, other] : {std::pair(&readers, &writers), std::pair(&writers, &readers)}) {
      LinearMap preferred =
          common.concat(keepColumns(other->lanes, side->registers.reach())).concat(side->registers);
      extend(chunks.emplace_back(), preferred, kChunkBytes);
      if (!side->hasMatrix)
        continue;
      extend(chunks.emplace_back(), preferred, kBankBytes);
      extend(chunks.back(), {side->lanes[0], side->lanes[1]}, kChunkBytes);
      if (elementBytes == 2)
        chunks.push_back({side->lanes[2], side->lanes[3], side->lanes[4]});
    }
    return chunks;
  }

  Port getPort(const Side &side, ArrayRef<uint32_t> chunk) const {
    ArrayRef<uint32_t> vector =
        chunk.take_while([&](uint32_t column) { return column & side.registers.reach(); });
    Port plain{Port::Vector, LinearMap(vector), side.lanes};
    if (!side.hasMatrix || (elementBytes << chunk.size()) != kChunkBytes)
      return plain;

    ArrayRef<uint32_t> lanes = side.lanes.getColumns();
    Port matrix;
    if (chunk.drop_front(vector.size()) == lanes.take_front(2))
      matrix = {Port::Matrix, LinearMap(vector), LinearMap(lanes.drop_front(2))};
    else if (chunk == lanes.drop_front(2) && side.registers.size() != 0)
      matrix = {Port::TransposedMatrix, {side.registers[0]}, {side.registers[0], lanes[0], lanes[1]}};
    else
      return plain;
    // Two more register columns number the matrices of one instruction.
    LinearMap others = keepColumns(side.registers, ~matrix.word.reach());
    LinearMap matrices(others.getColumns().take_front(2));
    matrix.word = matrix.word.concat(matrices);
    matrix.lanes = matrix.lanes.concat(matrices);
    return matrix;
  }

  /// The bytes behind each lane's address, at least a bank.
  int64_t getWidth(const Port &port) const {
    return port.kind == Port::Vector ? std::max(elementBytes * port.word.count(), kBankBytes)
                                     : kChunkBytes;
  }

  /// The columns of the lanes that memory serves together.
  LinearMap getPhase(const Port &port) const {
    return LinearMap(port.lanes.getColumns().take_front(llvm::Log2_64(kRowBytes / getWidth(port))));
  }

  /// How many times over the lanes of one phase use a bank.
  int64_t countConflicts(const Port &port, const LinearMap &place) const {
    LinearMap words, banks;
    for (uint32_t offset : getPhase(port).then(place)) {
      words.append(offset / getWidth(port));
      banks.append(offset % kRowBytes / getWidth(port));
    }
    return int64_t{1} << (words.rank() - banks.rank());
  }

  Candidate evaluate(const Columns &chunk) const {
    Port writer = getPort(writers, chunk), reader = getPort(readers, chunk);
    LinearMap rest = getPhase(writer).concat(LinearMap::identity(indexBits));
    Columns order = chunk;
    extend(order, keepColumns(rest, columns), std::numeric_limits<int64_t>::max());

    // A swizzle leaves alone the bytes that either side moves at once.
    int64_t unit = std::max(getWidth(writer), getWidth(reader));
    Columns offsets(indexBits);
    for (auto [position, column] : llvm::enumerate(order)) {
      uint32_t &offset = offsets[llvm::countr_zero(column)];
      offset = elementBytes << position;
      if (offset < kRowBytes)
        continue;
      auto count = [&] {
        LinearMap place(offsets);
        return countConflicts(writer, place) + countConflicts(reader, place);
      };
      uint32_t plain = offset, best = offset;
      int64_t fewest = count();
      for (int64_t swizzle = unit; swizzle < kRowBytes && fewest > 2; swizzle += unit) {
        offset = plain | swizzle;
        if (int64_t conflicts = count(); conflicts < fewest)
          std::tie(best, fewest) = std::pair(offset, conflicts);
      }
      offset = best;
    }

    LinearMap place(offsets);
    auto getCost = [&](const Side &side, const Port &port) {
      int64_t phases = port.lanes.count() / getPhase(port).count();
      return side.registers.count() / port.word.count() *
             (1 + phases * countConflicts(port, place));
    };
    return {Buffer{0, place, writer, reader}, LinearMap(chunk).reach(),
            getCost(writers, writer) + getCost(readers, reader)};
  }

  unsigned indexBits;
  /// The columns that the buffer holds.
  uint32_t columns;
  int64_t elementBytes;
  Side writers, readers;
};

} // namespace

/// What it costs a side that a column numbers rounds: threads then sit out some of them.
static int getRoundPenalty(const Layout &layout, uint32_t column) {
  if (column & layout[Level::Register].reach())
    return 0;
  return column & layout[Level::Lane].reach() ? 2 : 1;
}

MemoryRoute mlir::tile::planMemoryRoute(const Chip &chip, const Layout &source,
                                        const Layout &result, ArrayRef<int64_t> elementBytes,
                                        bool crossesCtas) {
  uint32_t columns = source[Level::Register].reach() | source[Level::Lane].reach() |
                     source[Level::Warp].reach();
  MemoryRoute route;
  route.crossesCtas = crossesCtas;
  auto getBytes = [&](int64_t bytes) {
    return std::max(bytes << llvm::popcount(columns), kChunkBytes);
  };
  auto fits = [&] {
    return llvm::sum_of(llvm::map_range(elementBytes, getBytes)) <= getScratchBudget(chip);
  };
  auto plan = [&](int64_t bytes) {
    return BufferPlanner(chip, source, result, columns, bytes, crossesCtas).plan();
  };

  if (!fits()) {
    uint32_t chunks = 0;
    for (int64_t bytes : elementBytes)
      chunks |= plan(bytes).chunk;
    auto getRank = [&](uint32_t column) {
      return std::tuple((column & chunks) != 0,
                        getRoundPenalty(source, column) + getRoundPenalty(result, column), ~column);
    };
    Columns order(keepColumns(LinearMap::identity(source.getIndexBits()), columns).getColumns());
    llvm::sort(order, [&](uint32_t a, uint32_t b) { return getRank(a) < getRank(b); });
    for (uint32_t column : order) {
      if (fits())
        break;
      route.rounds.append(column);
      columns &= ~column;
    }
  }
  for (int64_t bytes : elementBytes) {
    route.buffers.push_back(plan(bytes).buffer);
    route.buffers.back().offset = route.bytes;
    route.bytes += getBytes(bytes);
  }
  return route;
}
