// Moves elements between a program's threads: by selects and shuffles, or through memory.

#include "Exchange.h"

#include "Cluster.h"
#include "tile/Dialect/Tile/IR/Annotations.h"
#include "tile/Dialect/Tile/IR/TileDialect.h"

using namespace mlir;
using namespace mlir::tile;

using arith::CmpIPredicate;

/// Every value of `map`, in the order of its inputs.
static SmallVector<uint32_t> getImage(const LinearMap &map) {
  return llvm::map_to_vector(llvm::seq<uint32_t>(map.count()), map);
}

Held mlir::tile::hold(const Layout &layout, ArrayRef<ValueRange> tiles) {
  Held held;
  for (auto [number, index] : llvm::enumerate(getImage(layout[Level::Register])))
    for (ValueRange tile : tiles)
      held[index].push_back(tile[number]);
  return held;
}

SmallVector<Registers> mlir::tile::release(const Layout &layout, const Held &held) {
  SmallVector<Registers> tiles(held.at(0).size());
  for (uint32_t index : getImage(layout[Level::Register]))
    for (auto [tile, value] : llvm::zip_equal(tiles, held.at(index)))
      tile.push_back(value);
  return tiles;
}

Value mlir::tile::hasAnyBit(Emitter &e, uint32_t threadBits) {
  return e.compare(CmpIPredicate::ne, e.bitAnd(e.thread(), threadBits), 0);
}

Tuple mlir::tile::selectTuple(Emitter &e, Value condition, const Tuple &a, const Tuple &b) {
  Tuple result;
  for (auto [first, second] : llvm::zip_equal(a, b))
    result.push_back(e.select(condition, first, second));
  return result;
}

Tuple mlir::tile::shuffleTuple(Emitter &e, simt::ShuffleMode mode, const Tuple &tuple, Value lane) {
  return llvm::map_to_vector(tuple, [&](Value value) { return e.shuffle(mode, value, lane); });
}

/// The elements of one tile that make up the word at `index`.
static Registers getWord(const Held &held, size_t tile, uint32_t index, const LinearMap &word) {
  return llvm::map_to_vector(getImage(word),
                             [&](uint32_t within) { return held.at(index | within)[tile]; });
}

//===------------------------------------------------------------------------------------------===//
// Within a warp
//===------------------------------------------------------------------------------------------===//

/// Where `condition` holds, each word trades places with the one across `column`.
static Held flip(Emitter &e, const Held &words, uint32_t column, Value condition) {
  Held flipped;
  for (const auto &[index, word] : words)
    flipped[index] = selectTuple(e, condition, words.at(index ^ column), word);
  return flipped;
}

/// A lane sends one word at a time, while the lanes that read it want different registers. For each
/// swap, the senders therefore flip their registers by one column and the readers by the other.
static void shuffleTile(Emitter &e, const ConversionPlan &plan, const WarpRoute &route,
                        const Held &held, size_t tile, Held &result) {
  Type element = held.at(0)[tile].getType();
  LinearMap word = getShuffledWord(plan.source, plan.result, getElementBytes(element));
  LinearMap lanes(route.holders.getColumns().take_front(plan.source[Level::Lane].size()));

  Held sent;
  for (uint32_t index : llvm::make_first_range(held))
    if (!(index & word.reach()))
      sent[index] = {word.size() == 0 ? held.at(index)[tile]
                                      : e.pack(getWord(held, tile, index, word))};
  for (WarpRoute::Swap swap : route.swaps)
    sent = flip(e, sent, swap.toLane, hasAnyBit(e, getBitsOf(lanes, swap.toRegister)));

  Held received;
  Value firstLane = e.apply(route.sourceLane, e.thread());
  for (uint32_t index : getImage(keepColumns(plan.result[Level::Register], ~word.reach()))) {
    uint32_t slot = index & ~lanes.reach();
    for (WarpRoute::Swap swap : route.swaps)
      if (index & swap.toRegister)
        slot |= swap.toLane;
    received[index] = shuffleTuple(e, simt::ShuffleMode::Index, sent.at(slot),
                                   e.bitXor(firstLane, getBitsOf(lanes, index)));
  }
  for (WarpRoute::Swap swap : route.swaps)
    received = flip(e, received, swap.toRegister,
                    hasAnyBit(e, getBitsOf(plan.result[Level::Lane], swap.toLane)));

  for (const auto &[index, packed] : received) {
    Registers elements = word.size() == 0 ? packed : e.unpack(packed.front(), element);
    for (auto [within, value] : llvm::zip_equal(getImage(word), elements))
      result[index | within].push_back(value);
  }
}

static Held moveWithinWarp(Emitter &e, const ConversionPlan &plan, const WarpRoute &route,
                           Held held) {
  for (WarpRoute::Slice slice : route.slices) {
    Value upper = hasAnyBit(e, 1U << slice.threadBit);
    Held half;
    for (const auto &[index, tuple] : held)
      if (!(index & slice.column))
        half[index] = selectTuple(e, upper, held.at(index | slice.column), tuple);
    held = std::move(half);
  }
  if (!route.shuffles)
    return held;
  Held result;
  for (size_t tile : llvm::seq(held.at(0).size()))
    shuffleTile(e, plan, route, held, tile, result);
  return result;
}

//===------------------------------------------------------------------------------------------===//
// Through memory
//===------------------------------------------------------------------------------------------===//

namespace {

class MemoryMove {
public:
  MemoryMove(Emitter &e, Operation *op, const ConversionPlan &plan, const MemoryRoute &route)
      : e(e), op(op), plan(plan), route(route) {}

  Held run(const Held &held) {
    Held result;
    for (uint32_t index : getImage(plan.result[Level::Register]))
      result[index].resize(route.buffers.size());
    if (route.reusesScratch)
      e.barrier();
    for (uint32_t round : getImage(route.rounds)) {
      if (round != 0 && !route.crossesCtas)
        e.barrier();
      for (size_t tile : llvm::seq(route.buffers.size()))
        write(round, held, tile);
      if (route.crossesCtas)
        joinCtas(e, op);
      else
        e.barrier();
      for (auto [tile, value] : llvm::enumerate(held.at(0)))
        read(round, result, tile, value.getType());
      // A CTA reuses its memory, or exits, only once its peers have read it.
      if (route.crossesCtas)
        joinCtas(e, op);
    }
    return result;
  }

private:
  /// Whether the thread has elements in this round; null if all have.
  Value takesPart(const Layout &layout, uint32_t round) {
    LinearMap threads = layout.getThreadMap();
    uint32_t bits = getBitsOf(threads, route.rounds.reach());
    if (bits == 0)
      return {};
    return e.compare(CmpIPredicate::eq, e.bitAnd(e.thread(), bits), getBitsOf(threads, round));
  }

  /// The first element of each word that a thread moves in this round.
  SmallVector<uint32_t> getWordIndices(const Layout &layout, const Port &port, uint32_t round) {
    const LinearMap &registers = layout[Level::Register];
    SmallVector<uint32_t> indices =
        getImage(keepColumns(registers, ~(port.word.reach() | route.rounds.reach())));
    for (uint32_t &index : indices)
      index |= round & registers.reach();
    return indices;
  }

  /// The start of the route's memory in the CTA with this rank, or in this one if it is null.
  Value getBase(Value rank) {
    if (route.crossesCtas && !e.machine.hasPeerShared())
      return getExchangeSpace(e, op, rank ? rank : e.cta());
    Value own =
        e.sharedAddress(op->getAttrOfType<IntegerAttr>(kSharedOffsetAttr).getInt() + route.offset);
    return rank ? e.create<simt::PeerAddressOp>(own, rank) : own;
  }

  /// From a thread to the byte offset of the word that it moves first.
  static LinearMap getThreadOffsets(const Layout &layout, const Buffer &buffer, const Port &port) {
    LinearMap lanes = port.lanes;
    while (lanes.size() < layout[Level::Lane].size())
      lanes.append(0);
    return lanes.concat(layout[Level::Warp]).concat(layout[Level::Cta]).then(buffer.place);
  }

  /// Bits that no thread sets are added rather than xored, and so end up in the instruction.
  Value getAddress(Value base, const Buffer &buffer, Value threadOffset, uint32_t threadReach,
                   uint32_t index) {
    uint32_t offset = buffer.place(index);
    return e.advance(e.advance(base, e.bitXor(threadOffset, offset & threadReach)),
                     buffer.offset + (offset & ~threadReach));
  }

  void write(uint32_t round, const Held &held, size_t tile) {
    const Buffer &buffer = route.buffers[tile];
    const Port &port = buffer.writer;
    LinearMap offsets = getThreadOffsets(plan.source, buffer, port);
    Value base = getBase({}), threadOffset = e.apply(offsets, e.thread());
    uint32_t replicas = plan.source.getThreadMap().zeroBits() & (e.machine.threads.perCta() - 1);
    Value writes = e.both(e.isFirstAmong(replicas), takesPart(plan.source, round));
    auto storeAll = [&](function_ref<void(const Registers &, Value)> store) {
      for (uint32_t index : getWordIndices(plan.source, port, round))
        store(getWord(held, tile, index, port.word),
              getAddress(base, buffer, threadOffset, offsets.reach(), index));
    };
    if (port.kind == Port::Vector)
      return storeAll([&](const Registers &word, Value address) { e.store(word, address, writes); });
    e.when(writes, [&] {
      storeAll([&](const Registers &word, Value address) {
        e.create<simt::StoreMatrixOp>(address, e.unpack(e.pack(word), e.builder.getI32Type()),
                                      port.kind == Port::TransposedMatrix);
      });
    });
  }

  /// Reads one word, or keeps `earlier` in threads that have no elements in this round.
  Value readWord(const Port &port, Type type, Value address, Value reads, Value earlier) {
    if (port.kind == Port::Vector)
      return e.create<simt::LoadOp>(type, address, reads, earlier, simt::OrderingAttr());
    auto load = [&] {
      auto vector = dyn_cast<VectorType>(type);
      SmallVector<Type> types(vector ? vector.getNumElements() : 1, e.builder.getI32Type());
      auto matrices =
          e.create<simt::LoadMatrixOp>(types, address, port.kind == Port::TransposedMatrix);
      return Registers{e.pack(matrices.getResults())};
    };
    return (reads ? e.choose(reads, load, [&] { return Registers{earlier}; }) : load()).front();
  }

  void read(uint32_t round, Held &result, size_t tile, Type element) {
    const Buffer &buffer = route.buffers[tile];
    const Port &port = buffer.reader;
    LinearMap offsets = getThreadOffsets(plan.result, buffer, port);
    Value threadOffset = e.apply(offsets, e.thread());
    Value reads = takesPart(plan.result, round);
    Value firstRank = route.crossesCtas ? e.apply(getRanks(), e.thread()) : Value();
    Type type = e.wordType(port.word.count() * getElementBytes(element));
    for (uint32_t index : getWordIndices(plan.result, port, round)) {
      Value rank =
          firstRank ? e.bitXor(firstRank, getBitsOf(plan.source[Level::Cta], index)) : Value();
      Value address = getAddress(getBase(rank), buffer, threadOffset, offsets.reach(), index);
      Value earlier;
      if (reads)
        earlier = result[index][tile] ? e.pack(getWord(result, tile, index, port.word))
                                      : e.zero(type);
      Registers elements = e.unpack(readWord(port, type, address, reads, earlier), element);
      for (auto [within, value] : llvm::zip_equal(getImage(port.word), elements))
        result[index | within][tile] = value;
    }
  }

  /// From a thread to the nearest CTA that holds its first element.
  LinearMap getRanks() const {
    const LinearMap &holders = plan.source[Level::Cta];
    unsigned localBits = llvm::Log2_64(e.machine.threads.perCta());
    uint32_t replicas = (holders.zeroBits() << localBits) & ~plan.stale;
    LinearMap ranks;
    for (auto [bit, column] : llvm::enumerate(plan.result.getThreadMap()))
      ranks.append(getBitsOf(holders, column) | (replicas & 1U << bit) >> localBits);
    return ranks;
  }

  Emitter &e;
  Operation *op;
  const ConversionPlan &plan;
  const MemoryRoute &route;
};

} // namespace

Held mlir::tile::exchange(Emitter &e, Operation *op, const ConversionPlan &plan, Held held) {
  if (const auto *route = std::get_if<WarpRoute>(&plan.route))
    return moveWithinWarp(e, plan, *route, std::move(held));
  return MemoryMove(e, op, plan, std::get<MemoryRoute>(plan.route)).run(held);
}
