// Moves elements between a program's threads: by selects and shuffles, or through memory.

#include "Exchange.h"

#include "Cluster.h"
#include "SharedMemory.h"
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

/// The elements of one tile that lie from `index` on along the columns of `word`.
static Registers getElements(const Held &held, size_t tile, uint32_t index, const LinearMap &word) {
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
                                      : e.pack(getElements(held, tile, index, word))};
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
    if (route.earlierReaders)
      join(route.earlierReaders == Level::Cta);
    for (uint32_t round : getImage(route.rounds)) {
      if (round != 0)
        join(route.crossesCtas);
      for (size_t tile : llvm::seq(route.buffers.size()))
        write(round, held, tile);
      if (route.crossesCtas && !usesWorkspace())
        showScratchToPeers(e);
      else
        join(route.crossesCtas);
      for (auto [tile, value] : llvm::enumerate(held.at(0)))
        read(round, result, tile, value.getType());
    }
    // All ops use the same workspace, and no pass orders them.
    if (usesWorkspace())
      joinCtas(e, op);
    return result;
  }

private:
  bool usesWorkspace() const { return route.crossesCtas && !e.machine.hasPeerShared(); }

  void join(bool allCtas) { allCtas ? joinCtas(e, op) : e.barrier(); }

  /// Whether the thread has elements in this round; null if all have.
  Value takesPart(const Layout &layout, uint32_t round) {
    LinearMap threads = layout.getThreadMap();
    uint32_t bits = getBitsOf(threads, route.rounds.reach());
    if (bits == 0)
      return {};
    return e.compare(CmpIPredicate::eq, e.bitAnd(e.thread(), bits), getBitsOf(threads, round));
  }

  /// The place of a buffer in the CTA with this rank, or in this one if it is null.
  SharedPlace getPlace(const Buffer &buffer, const Layout &layout, Value rank) {
    Value base;
    if (usesWorkspace()) {
      base = e.advance(getExchangeSpace(e, op, rank ? rank : e.cta()), buffer.offset);
    } else {
      int64_t scratch = op->getAttrOfType<IntegerAttr>(kSharedOffsetAttr).getInt();
      base = e.sharedAddress(scratch + route.offset + buffer.offset);
      base = rank ? e.create<simt::PeerAddressOp>(base, rank) : base;
    }
    return {.base = base,
            .offsets = buffer.place,
            .isWholeWarp = !(layout[Level::Lane].reach() & route.rounds.reach())};
  }

  /// `layout` with these register columns fixed.
  static Layout fixRegisters(Layout layout, uint32_t columns) {
    layout[Level::Register] = keepColumns(layout[Level::Register], ~columns);
    return layout;
  }

  void write(uint32_t round, const Held &held, size_t tile) {
    Layout part = fixRegisters(plan.source, route.rounds.reach());
    uint32_t first = round & plan.source[Level::Register].reach();
    e.when(takesPart(part, round), [&] {
      storeShared(e, getPlace(route.buffers[tile], part, {}), part,
                  getElements(held, tile, first, part[Level::Register]));
    });
  }

  void read(uint32_t round, Held &result, size_t tile, Type element) {
    const LinearMap &registers = plan.result[Level::Register], &holders = plan.source[Level::Cta];
    Layout part = fixRegisters(plan.result, route.rounds.reach() | holders.reach());
    Value reads = takesPart(part, round);
    for (uint32_t first : getImage(keepColumns(registers, holders.reach()))) {
      first |= round & registers.reach();
      auto load = [&] {
        Value rank;
        if (route.crossesCtas)
          rank = e.bitXor(e.apply(getRanks(), e.thread()), getBitsOf(holders, first));
        return loadShared(e, getPlace(route.buffers[tile], part, rank), part, element);
      };
      // Every thread takes part in some round, which replaces whatever it kept before that.
      auto keep = [&] {
        return result[first][tile] ? getElements(result, tile, first, part[Level::Register])
                                   : Registers(part.getRegisterCount(), e.zero(element));
      };
      Registers elements = reads ? e.choose(reads, load, keep) : load();
      for (auto [index, value] : llvm::zip_equal(getImage(part[Level::Register]), elements))
        result[first | index][tile] = value;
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
