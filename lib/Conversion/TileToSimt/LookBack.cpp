// Carries a scan from program to program in a single pass.

#include "LookBack.h"

#include "Cluster.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::tile;

using arith::CmpIPredicate;

/// The upper half of a word. The states share no bit, so two different ones and to `kEmpty`.
enum State : uint8_t { kEmpty = 0, kAggregate = 1, kPrefix = 2 };

static constexpr int64_t kWordBytes = 8;

/// The 32-bit pieces of a tuple, and back.
static Registers split(Emitter &e, const Tuple &tuple) {
  Type i32 = e.builder.getI32Type();
  Registers pieces;
  for (Value value : tuple) {
    Value word = e.pack(value);
    llvm::append_range(pieces, isa<VectorType>(word.getType()) ? e.unpack(word, i32)
                                                               : Registers{e.resize(word, i32)});
  }
  return pieces;
}

static Tuple assemble(Emitter &e, ArrayRef<Value> pieces, const Tuple &like) {
  Tuple tuple;
  for (Value value : like) {
    int64_t bytes = getElementBytes(value.getType());
    Value word = bytes > 4 ? e.pack(pieces.take_front(2)) : e.resize(pieces[0], e.wordType(bytes));
    pieces = pieces.drop_front(bytes > 4 ? 2 : 1);
    tuple.push_back(e.unpack(word, value.getType()).front());
  }
  return tuple;
}

LookBack::LookBack(Emitter &e, ScanOp op, const LookBackPlan &plan, const ArrayParts &records,
                   Held held)
    : e(e), op(op), plan(plan), combine(e, *op.getBody()),
      totals(exchange(e, op, plan.toWatchers, std::move(held))),
      position(e.add(records.extents[0], -1)), follows(e.compare(CmpIPredicate::sgt, position, 0)),
      recordStride(records.strides[0]), words(getTupleWords(op)) {
  ownRecord = e.advance(records.base, e.mul(position, recordStride), kWordBytes);
  publish(totals, e.select(follows, e.i64(kAggregate), e.i64(kPrefix)));
}

/// A record holds the first word of every element, then the second, and so on.
Value LookBack::getAddress(uint32_t index, size_t word, Value distance) {
  const Layout &layout = plan.toWatchers.result;
  SmallVector<int64_t> shape(layout.getShape());
  shape[op.getAxis()] = 1;
  LinearMap element = getShrinkMap(layout.getShape(), shape);
  Value record = e.advance(ownRecord, e.mul(e.mul(distance, -1), recordStride), kWordBytes);
  Value own =
      e.advance(record, e.apply(layout.getThreadMap().then(element), e.thread()), kWordBytes);
  auto offset = static_cast<int64_t>(word) * ShapedType::getNumElements(shape) + element(index);
  return e.advance(own, offset * kWordBytes);
}

void LookBack::publish(const Held &held, Value state) {
  Value isWriter = e.isFirstAmong(plan.toWatchers.result.getThreadMap().zeroBits());
  for (const auto &[index, tuple] : held)
    for (auto [word, piece] : llvm::enumerate(split(e, tuple))) {
      Value low = e.create<arith::ExtUIOp>(state.getType(), piece);
      e.create<simt::StoreOp>(e.bitOr(e.shift(state, 32), low), getAddress(index, word, e.i64(0)),
                              isWriter, getRelaxed(e));
    }
}

Value LookBack::getState(ValueRange record) {
  Value common = record.front();
  for (Value word : record.drop_front())
    common = e.bitAnd(common, word);
  return e.resize(e.shift(common, -32), e.builder.getI32Type());
}

/// `records` are the words of the records that this lane watches for one element.
LookBack::Window LookBack::survey(ValueRange records) {
  Value firstLane = e.resize(e.bitAnd(e.lane(), -plan.lanes), e.builder.getI64Type());
  auto collect = [&](State state) {
    Value all = e.i64(0);
    for (int64_t level : llvm::seq(plan.depth)) {
      Value holds =
          e.compare(CmpIPredicate::eq, getState(records.slice(level * words, words)), state);
      Value warp = e.create<simt::BallotOp>(e.builder.getI64Type(), holds);
      Value group = e.bitAnd(e.create<arith::ShRUIOp>(warp, firstLane),
                             static_cast<int64_t>(llvm::maskTrailingOnes<uint64_t>(plan.lanes)));
      all = e.bitOr(all, e.shift(group, static_cast<int>(level * plan.lanes)));
    }
    return all;
  };
  return {collect(kEmpty), collect(kPrefix)};
}

/// Reads again those of one element's records that may tell something new.
Registers LookBack::poll(uint32_t index, ValueRange records) {
  Type i64 = e.builder.getI64Type();
  Value lacksPrefix = e.compare(CmpIPredicate::eq, survey(records).prefixes, 0);
  Registers fresh;
  for (int64_t level : llvm::seq(plan.depth)) {
    ValueRange record = records.slice(level * words, words);
    Value distance =
        e.resize(e.add(e.bitAnd(e.lane(), plan.lanes - 1), level * plan.lanes + 1), i64);
    Value isEmpty = e.compare(CmpIPredicate::eq, getState(record), kEmpty);
    Value reads =
        e.both(e.compare(CmpIPredicate::sle, distance, position), e.bitOr(isEmpty, lacksPrefix));
    for (auto [word, old] : llvm::enumerate(record))
      fresh.push_back(e.create<simt::LoadOp>(i64, getAddress(index, word, distance), reads, old,
                                             getRelaxed(e)));
  }
  return fresh;
}

/// Polls until the warp can fold every one of its elements, and gives their records.
Registers LookBack::watch() {
  size_t perElement = plan.depth * words;
  Registers empty(totals.size() * perElement, e.i64(0));
  return spin(e, empty, [&](ValueRange known, Registers &fresh) {
    for (auto [number, index] : llvm::enumerate(llvm::make_first_range(totals)))
      llvm::append_range(fresh, poll(index, known.slice(number * perElement, perElement)));
    Value waits = e.boolean(false);
    for (size_t number : llvm::seq(totals.size())) {
      Window window = survey(ValueRange(fresh).slice(number * perElement, perElement));
      Value upToPrefix = e.bitXor(window.prefixes, e.add(window.prefixes, -1));
      Value hasGap = e.compare(CmpIPredicate::ne, e.bitAnd(window.empty, upToPrefix), 0);
      waits = e.bitOr(waits, e.bitOr(hasGap, e.compare(CmpIPredicate::eq, window.prefixes, 0)));
    }
    return waits;
  });
}

/// The nearest prefix, joined with the aggregates after it, in every lane of the group.
Tuple LookBack::fold(ValueRange records) {
  Type i32 = e.builder.getI32Type();
  Value start = e.resize(e.create<math::CountTrailingZerosOp>(survey(records).prefixes), i32);
  SmallVector<Tuple> levels;
  for (int64_t level : llvm::seq(plan.depth)) {
    Registers pieces = llvm::map_to_vector(records.slice(level * words, words),
                                           [&](Value word) { return e.resize(word, i32); });
    levels.push_back(assemble(e, pieces, totals.at(0)));
  }
  auto fetch = [&](const Tuple &tuple, Value place) {
    Value lane = e.bitOr(e.bitAnd(e.lane(), -plan.lanes), e.bitAnd(place, plan.lanes - 1));
    return plan.lanes == 1 ? tuple : shuffleTuple(e, simt::ShuffleMode::Index, tuple, lane);
  };

  Tuple running = levels.front();
  for (int64_t level : llvm::seq<int64_t>(1, plan.depth))
    running = selectTuple(e, e.compare(CmpIPredicate::sge, start, level * plan.lanes),
                          levels[level], running);
  running = fetch(running, start);

  // The prefix is usually near, so the warp skips the blocks of records that lie beyond it.
  int64_t window = plan.depth * plan.lanes, block = std::min<int64_t>(window, 16);
  for (int64_t nearest = window - block; nearest >= 0; nearest -= block) {
    auto foldBlock = [&] {
      Tuple folded = running;
      for (int64_t place : llvm::reverse(llvm::seq(nearest, nearest + block)))
        folded =
            selectTuple(e, e.compare(CmpIPredicate::sgt, start, place),
                        combine(folded, fetch(levels[place / plan.lanes], e.i32(place))), folded);
      return folded;
    };
    running = e.choose(isTrueInWarp(e, e.compare(CmpIPredicate::sgt, start, nearest)), foldBlock,
                       [&] { return running; });
  }
  return running;
}

/// Publishes the program's prefixes, and gives the values of its carries.
Registers LookBack::getCarries() {
  Registers records = watch(), carries;
  size_t perElement = plan.depth * words;
  Held prefixes;
  for (auto [number, total] : llvm::enumerate(totals)) {
    Tuple carry = fold(ValueRange(records).slice(number * perElement, perElement));
    prefixes[total.first] = combine(carry, total.second);
    llvm::append_range(carries, carry);
  }
  publish(prefixes, e.i64(kPrefix));
  return carries;
}

Held LookBack::wait() {
  Registers values = e.choose(
      e.both(follows, e.isFirstAmong(plan.fromWatchers.stale)), [&] { return getCarries(); },
      [&] {
        Registers unused;
        for (const Tuple &tuple : llvm::make_second_range(totals))
          llvm::append_range(unused, tuple);
        return unused;
      });
  Held carries = totals;
  const Value *next = values.begin();
  for (auto &[index, carry] : carries)
    for (Value &value : carry)
      value = *next++;
  return exchange(e, op, plan.fromWatchers, std::move(carries));
}
