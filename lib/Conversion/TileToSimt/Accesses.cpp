// Lowers loads, stores, atomics and copies.
//
// A thread moves whole vectors, each under one predicate. The rare thread for which that is not
// enough, because a vector is misaligned, partly masked or cut by an end of the array, takes a
// branch that moves single elements. So a ragged edge costs only the threads on that edge. In a
// lone row that is expected to be cut, only the cut vector takes that branch.

#include "Addressing.h"
#include "Boxes.h"
#include "Cluster.h"
#include "Patterns.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tile/Dialect/Simt/Transforms/Expansions.h"
#include "tile/Dialect/Tile/IR/StagingOps.h"
#include "tile/Dialect/Tile/IR/TileOps.h"

using namespace mlir;
using namespace mlir::tile;

static Registers loadElements(Emitter &e, Addressing &at, ArrayRef<unsigned> registers,
                              Type element, Value fill) {
  return llvm::map_to_vector(registers, [&](unsigned reg) {
    return e.unpack(at.loadWord(reg, element, 1, fill), element).front();
  });
}

/// Calls `move` in each branch that a thread may take, with whether it moves whole vectors there.
static Registers branchOnEdges(Emitter &e, Addressing outer,
                               function_ref<Registers(Addressing, bool)> move) {
  auto tested = [&] {
    return e.choose(
        e.either(outer.isScattered(), outer.isCut()), [&] { return move(outer, false); },
        [&] { return move(outer, true); });
  };
  // A buffer's predicate takes a few instructions for each word, which inner tiles can skip.
  Value isOnEdge =
      outer.getLayout().getRegisterCount() > outer.getVectorWidth() ? outer.isOnEdge() : Value();
  if (!isOnEdge)
    return tested();
  return e.choose(e.create<LLVM::ExpectOp>(isOnEdge, e.boolean(false)), tested,
                  [&] { return move(outer.assumeInside(), true); });
}

/// Calls `move` as `branchOnEdges` does. If the access patches cut words, `move` skips those, and
/// `patch` gets its results in a thread that has one.
static Registers moveVectors(Emitter &e, Addressing outer,
                             function_ref<Registers(Addressing, bool)> move,
                             function_ref<Registers(Addressing, Registers)> patch) {
  if (!outer.patchesCuts())
    return branchOnEdges(e, outer, move);
  // The CTAs of a program wait for its slowest thread, so a cut word follows the whole ones at
  // once, and no thread waits for memory twice.
  auto moveAndPatch = [&] {
    Registers words = move(outer.skipCutWords(), true);
    return e.choose(outer.isCut(), [&] { return patch(outer, words); }, [&] { return words; });
  };
  return e.choose(outer.isScattered(), [&] { return move(outer, false); }, moveAndPatch);
}

static Registers load(Emitter &e, const Addressing &outer, Type element, Value fill) {
  auto vectors = outer.getVectors(outer.getVectorWidth());
  llvm::erase_if(vectors, [&](ArrayRef<unsigned> vector) {
    return outer.getOriginal(vector.front()) != vector.front();
  });
  // The branches hand on packed words, so that none has to wait for its loads.
  auto loadAll = [&](Addressing at, bool isWhole) -> Registers {
    return llvm::map_to_vector(vectors, [&](ArrayRef<unsigned> vector) {
      return isWhole ? at.loadWord(vector.front(), element, std::ssize(vector), fill)
                     : e.pack(loadElements(e, at, vector, element, fill));
    });
  };
  auto patch = [&](Addressing at, Registers words) {
    Addressing moved = at.moveToCutWord();
    Value cut = e.pack(loadElements(e, moved, vectors.front(), element, fill));
    for (auto [vector, word] : llvm::zip(vectors, words))
      word = e.select(at.isWordCut(vector.front()), cut, word);
    return words;
  };
  Registers words = moveVectors(e, outer, loadAll, patch);
  Registers values(outer.getLayout().getRegisterCount());
  for (auto [vector, word] : llvm::zip(vectors, words))
    for (auto [reg, value] : llvm::zip(vector, e.unpack(word, element)))
      values[reg] = value;
  for (auto [reg, value] : llvm::enumerate(values))
    value = values[outer.getOriginal(reg)];
  llvm::replace(values, Value(), Value(values.front()));
  return values;
}

static Replacements lowerLoad(LoadOp op, Operands<LoadOp> in, Emitter &e) {
  Addressing at(e, op, in.getArray(), in.getIndices(), in.getMask());
  Type element = getElementTypeOrSelf(op.getType());
  if (std::optional<SharedPlace> place = at.getSharedPlace())
    return {loadShared(e, *place, at.getLayout(), element)};
  return {load(e, at, element, op.getFill() ? in.getFill().front() : Value())};
}

/// Whether this thread is the replica that writes. Each CTA writes its own shared memory.
static Value isWriter(Emitter &e, AccessOpInterface access, const Layout &layout) {
  uint32_t replicas = layout.getThreadMap().zeroBits();
  if (access.getArray().getType().getShared() || isa<CopyOp>(*access))
    replicas &= e.machine.threads.perCta() - 1;
  return e.isFirstAmong(replicas);
}

static Replacements lowerStore(StoreOp op, Operands<StoreOp> in, Emitter &e) {
  Addressing outer(e, op, in.getArray(), in.getIndices(), in.getMask());
  if (std::optional<SharedPlace> place = outer.getSharedPlace()) {
    storeShared(e, *place, outer.getLayout(), in.getValue());
    return {};
  }
  Value writer = isWriter(e, op, outer.getLayout());
  auto vectors = outer.getVectors(outer.getVectorWidth());
  auto storeAll = [&](Addressing at, bool isWhole) -> Registers {
    for (ArrayRef<unsigned> vector : vectors)
      for (size_t step = isWhole ? vector.size() : 1; !vector.empty();
           vector = vector.drop_front(step))
        at.store(vector.front(), pickRegisters(in.getValue(), vector.take_front(step)), writer);
    return {};
  };
  auto patch = [&](Addressing at, const Registers &) -> Registers {
    Value cut;
    for (ArrayRef<unsigned> vector : vectors) {
      Value word = e.pack(pickRegisters(in.getValue(), vector));
      cut = cut ? e.select(at.isWordCut(vector.front()), word, cut) : word;
    }
    Addressing moved = at.moveToCutWord();
    for (auto [reg, value] :
         llvm::zip(vectors.front(), e.unpack(cut, in.getValue().front().getType())))
      moved.store(reg, value, writer);
    return {};
  };
  moveVectors(e, outer, storeAll, patch);
  return {};
}

static simt::AtomicOperation getOperation(AtomicOp op) {
  bool isUnsigned = op.getArray().getType().getElementType().isUnsignedInteger();
  switch (op.getKind()) {
  case AtomicKind::Add:
    return simt::AtomicOperation::Add;
  case AtomicKind::Max:
    return isUnsigned ? simt::AtomicOperation::UMax : simt::AtomicOperation::Max;
  case AtomicKind::Min:
    return isUnsigned ? simt::AtomicOperation::UMin : simt::AtomicOperation::Min;
  case AtomicKind::And:
    return simt::AtomicOperation::And;
  case AtomicKind::Or:
    return simt::AtomicOperation::Or;
  case AtomicKind::Xor:
    return simt::AtomicOperation::Xor;
  default:
    return simt::AtomicOperation::Exchange;
  }
}

/// Whether some addend is so small that a flushed subnormal could change the sum. Null is false.
static Value hasTinyAddend(Emitter &e, ValueRange addends) {
  if (!addends.front().getType().isF32())
    return {};
  Value least = e.create<math::AbsFOp>(addends.front());
  for (Value addend : addends.drop_front())
    least = e.create<arith::MinNumFOp>(least, e.create<math::AbsFOp>(addend));
  Value limit = e.create<arith::ConstantOp>(e.builder.getF32FloatAttr(simt::kLeastSafeAddend));
  return e.create<arith::CmpFOp>(arith::CmpFPredicate::OLT, least, limit);
}

/// Adds an `f32` where `live`, by compare-and-swap if it is tiny. The whole warp stays in that
/// loop: around one that parts a warp, ptxas keeps nothing in uniform registers.
static void addInStep(Emitter &e, Value address, Value addend, Value live) {
  Value tiny = e.both(live, hasTinyAddend(e, addend));
  e.create<simt::AddWordOp>(address, e.create<arith::XOrIOp>(live ? live : e.boolean(true), tiny),
                            addend);
  Registers initial = {tiny, e.i32(0)};
  auto test = [&](OpBuilder &, Location, ValueRange state) {
    e.create<scf::ConditionOp>(isTrueInWarp(e, state[0]), state);
  };
  auto attempt = [&](OpBuilder &, Location, ValueRange state) {
    Value expected = state[1];
    auto swap = [&]() -> Registers {
      Value sum =
          e.create<arith::AddFOp>(e.create<arith::BitcastOp>(addend.getType(), expected), addend);
      return {e.create<simt::CompareExchangeOp>(
          address, expected, e.create<arith::BitcastOp>(expected.getType(), sum))};
    };
    Value seen = e.choose(state[0], swap, [&] { return Registers{expected}; }).front();
    e.create<scf::YieldOp>(
        ValueRange{e.create<arith::CmpIOp>(arith::CmpIPredicate::ne, seen, expected), seen});
  };
  e.create<scf::WhileOp>(ValueRange(initial).getTypes(), initial, test, attempt);
}

static Replacements lowerAtomic(AtomicOp op, Operands<AtomicOp> in, Emitter &e) {
  Addressing at(e, op, in.getArray(), in.getIndices(), in.getMask());
  Type element = getElementTypeOrSelf(op.getType());
  auto as = [&](Type type, Value value) {
    return e.builder.createOrFold<arith::BitcastOp>(e.loc, type, value);
  };
  auto update = [&](Value address, unsigned reg) -> Value {
    if (op.getKind() != AtomicKind::CompareExchange)
      return e.create<simt::AtomicOp>(getOperation(op), address, in.getValue()[reg]);
    Type bits = e.builder.getIntegerType(element.getIntOrFloatBitWidth());
    return as(element, e.create<simt::CompareExchangeOp>(address, as(bits, in.getExpected()[reg]),
                                                         as(bits, in.getValue()[reg])));
  };

  // Barriers tie the program's other threads to these fences.
  Value writer = isWriter(e, op, at.getLayout());
  auto fence = [&](bool isAfter) {
    if (!op.getRelaxed() && !op.getArray().getType().getShared())
      e.when(writer, [&] { e.create<simt::FenceOp>(isAfter, !isAfter); });
  };
  fence(/*isAfter=*/false);
  auto updateEach = [&, own = at]() mutable {
    Registers old;
    for (unsigned reg = 0; reg < own.getLayout().getRegisterCount(); ++reg) {
      Value address = own.getAddress(reg);
      Value live = e.both(writer, own.isLive(reg));
      old.push_back(e.choose(
                         live ? live : e.boolean(true),
                         [&] { return Registers{update(address, reg)}; },
                         [&] { return Registers{e.zero(element)}; })
                        .front());
    }
    return old;
  };
  auto addWords = [&, own = at]() mutable -> Registers {
    for (ArrayRef<unsigned> vector : own.getVectors(own.getVectorWidth())) {
      Value live = e.both(writer, own.isLive(vector.front()));
      e.create<simt::AddWordOp>(own.getAddress(vector.front()), live ? live : e.boolean(true),
                                pickRegisters(in.getValue(), vector));
    }
    return {};
  };
  auto addEach = [&, own = at]() mutable -> Registers {
    if (!element.isF32() || !isa<TensorType>(op.getType()))
      updateEach();
    else
      for (ArrayRef<unsigned> reg : own.getVectors(1))
        addInStep(e, own.getAddress(reg[0]), in.getValue()[reg[0]],
                  e.both(writer, own.isLive(reg[0])));
    return {};
  };
  Registers old(in.getValue());
  if (onlyAdds(op)) {
    Value isRare =
        e.either(e.either(at.isScattered(), at.isCut()), hasTinyAddend(e, in.getValue()));
    e.choose(isRare && isa<TensorType>(op.getType()) ? isTrueInWarp(e, isRare) : isRare, addEach,
             addWords);
  } else {
    old = updateEach();
  }
  fence(/*isAfter=*/true);
  return {old};
}

static Replacements lowerCopy(CopyOp op, Operands<CopyOp> in, Emitter &e) {
  ArrayType buffer = op.getBuffer().getType();
  const Layout &matrix = buffer.getLayout().getValue();
  Value slot = getMatrixAddress(e, buffer, in.getBuffer().front(), in.getSlot());
  if (op.getBulk()) {
    moveBoxes(e, op, in.getArray(), in.getIndices(), slot);
    return {};
  }

  Addressing outer(e, op, in.getArray(), in.getIndices(), in.getMask());
  const Layout &layout = outer.getLayout();
  Type element = buffer.getTileElementType();
  int64_t elementBytes = getElementBytes(element);
  SharedPlace place{.base = slot,
                    .offsets = op.getIndexMap().then(getByteOffsets(matrix, elementBytes)),
                    .padding = buffer.getPadding()};

  // An asynchronous word must be contiguous at both ends.
  auto offsetOf = [&](unsigned reg) { return place.offsets(layout[Level::Register](reg)); };
  SmallVector<unsigned> first = outer.getVectors(outer.getVectorWidth()).front();
  int64_t width = 1;
  while (width < std::ssize(first) && offsetOf(first[width]) == width * elementBytes)
    width *= 2;
  if (!e.machine.chip.hasAsyncCopy || width * elementBytes < 4) {
    storeShared(e, place, layout, load(e, outer, element, {}));
    return {};
  }

  auto copyWith = [&](bool async) {
    return [&, async, at = outer]() mutable -> Registers {
      XorAddresses slots = place.getAddresses(e, layout.getThreadMap().then(place.offsets));
      for (ArrayRef<unsigned> vector : at.getVectors(width)) {
        Value to = slots.get(e, offsetOf(vector.front()));
        if (async)
          e.create<simt::CopyAsyncOp>(to, at.getAddress(vector.front()), width * elementBytes,
                                      e.mul(at.countLive(vector.front(), width), elementBytes));
        else
          e.store(loadElements(e, at, vector, element, {}), to);
      }
      return {};
    };
  };
  e.when(isWriter(e, op, layout),
         [&] { e.choose(outer.isScattered(), copyWith(false), copyWith(true)); });
  return {};
}

static Replacements lowerCopyOut(CopyOutOp op, Operands<CopyOutOp> in, Emitter &e) {
  moveBoxes(e, op, in.getArray(), in.getIndices(), in.getBuffer().front());
  e.create<simt::BoxWaitOp>(0);
  return {};
}

static Replacements lowerCopyCommit(CopyCommitOp /*op*/, Operands<CopyCommitOp> /*in*/,
                                    Emitter &e) {
  if (e.machine.chip.hasAsyncCopy)
    e.create<simt::CopyCommitOp>();
  return {};
}

static Replacements lowerCopyWait(CopyWaitOp op, Operands<CopyWaitOp> /*in*/, Emitter &e) {
  if (e.machine.chip.hasAsyncCopy)
    e.create<simt::CopyWaitOp>(op.getPending());
  else if (e.machine.chip.hasTensorMover)
    e.create<simt::BoxWaitOp>(std::min<int64_t>(op.getPending(), simt::kMaxPendingBoxes));
  return {};
}

void tile::addAccessLowerings(Lowerings &lowerings) {
  lowerings.add(lowerLoad);
  lowerings.add(lowerStore);
  lowerings.add(lowerAtomic);
  lowerings.add(lowerCopy);
  lowerings.add(lowerCopyOut);
  lowerings.add(lowerCopyCommit);
  lowerings.add(lowerCopyWait);
}
