// The addresses and bounds tests of one thread's part of an access.

#include "Addressing.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Matchers.h"
#include "tile/Analysis/Values.h"
#include "tile/Dialect/Tile/IR/Annotations.h"

using namespace mlir;
using namespace mlir::tile;

using arith::CmpIPredicate;

Value tile::getMatrixAddress(Emitter &e, ArrayType buffer, Value base, ValueRange leading) {
  Value number = e.i32(0);
  for (auto [index, extent] : llvm::zip(leading, buffer.getShape()))
    number = e.add(e.mul(number, extent), e.resize(index, number.getType()));
  return e.advance(base, e.mul(number, buffer.getMatrixBytes()));
}

Type tile::getOffsetType(AccessOpInterface access) {
  auto bits = access->getAttrOfType<IntegerAttr>(kOffsetBitsAttr);
  bool isNarrow = access.getArray().getType().getShared() || (bits && bits.getInt() == 32);
  return IntegerType::get(access.getContext(), isNarrow ? 32 : 64);
}

Addressing::Addressing(Emitter &e, AccessOpInterface access, ValueRange array,
                       ArrayRef<ValueRange> indices, ValueRange mask)
    : e(e), access(access), layout(e.machine.getLayout(access.getTileType())),
      arrayBase(array.front()), base(arrayBase),
      elementBytes(getElementBytes(access.getTileType())), offsetType(getOffsetType(access)),
      isBuffered(access->hasAttr(kNearAttr)) {
  if (auto axis = access->getAttrOfType<IntegerAttr>(kContiguousAttr))
    contiguous = axis.getInt();
  if (auto width = access->getAttrOfType<IntegerAttr>(kVectorAttr))
    vectorWidth = width.getInt();
  if (std::optional<GatherRun> run = findRun(access))
    vectorAxis = run->tileAxis;
  else if (contiguous)
    vectorAxis = getAxisIndices(access)[*contiguous].tileAxis;
  repeatedRegisters = getRegisterBits(layout, getIndexBitSet(access, kRepeatsAttr));
  uint32_t evenRegisters = getRegisterBits(layout, getIndexBitSet(access, kEvenMaskAttr));
  for (size_t reg : llvm::seq(mask.size()))
    this->mask.push_back(mask[reg & ~evenRegisters]);

  ArrayParts parts(array);
  threadOffset = e.integer(offsetType, 0);
  Value inBuffer = e.i32(0);
  for (auto [number, index] : llvm::enumerate(getAxisIndices(access))) {
    Value stride = number == contiguous ? e.i64(1) : parts.strides[number];
    Axis &axis =
        axes.emplace_back(Axis{index, indices[number], e.resize(parts.extents[number], offsetType),
                               e.resize(stride, offsetType)});
    if (index.kind == AxisIndex::Gather) {
      const Layout &own = *findLayout(index.value.getType());
      gatherRegisters =
          layout[Level::Register].then(getGatherMap(access)).then(own.getRegisterMap());
      continue;
    }
    Value first = e.resize(axis.values.front(), offsetType);
    if (index.kind == AxisIndex::Span) {
      clipSpan(axis);
      if (!isBuffered)
        first = e.add(first, e.resize(axis.position, offsetType));
      else if (axis.toBegin)
        first = e.max(first, e.integer(offsetType, 0));
    } else {
      scalarsInBounds = e.both(scalarsInBounds, isInBounds(axis, axis.values.front()));
    }
    threadOffset = e.add(threadOffset, e.mul(first, axis.stride));
    if (isBuffered && index.kind == AxisIndex::Span)
      inBuffer = e.add(inBuffer, e.mul(axis.toBegin ? e.sub(e.i32(0), axis.toBegin) : axis.position,
                                       getStride(axis)));
  }
  if (isBuffered)
    base = e.advance(base, std::exchange(threadOffset, inBuffer), elementBytes);
}

/// Extends the narrower of two integers to the other's type.
static void unify(Emitter &e, Value &a, Value &b) {
  Type wider = a.getType().isInteger(64) ? a.getType() : b.getType();
  a = e.resize(a, wider);
  b = e.resize(b, wider);
}

Value Addressing::isInBounds(const Axis &axis, Value index) {
  if (axis.index.belowExtent)
    return axis.index.nonNegative ? Value() : e.compare(CmpIPredicate::sge, index, 0);
  Value extent = axis.extent;
  unify(e, index, extent);
  return e.compare(CmpIPredicate::ult, index, extent);
}

void Addressing::clipSpan(Axis &axis) {
  axis.position =
      e.apply(layout.getThreadMap().then(layout.getAxisMap(axis.index.tileAxis)), e.thread());
  Value start = axis.values.front();
  Value extent = axis.extent;
  unify(e, start, extent);
  Type i32 = e.builder.getI32Type();
  Value zero = e.integer(start.getType(), 0);
  Value size = e.integer(start.getType(), axis.index.size);

  // No step can overflow: every difference is of two values with one sign.
  Value begin = e.i32(0);
  if (!axis.index.nonNegative) {
    begin = e.resize(e.sub(zero, e.max(e.min(start, zero), e.sub(zero, size))), i32);
    axis.toBegin = e.sub(begin, axis.position);
    axis.isInside = e.compare(CmpIPredicate::sge, start, zero);
    start = e.max(start, zero);
  }
  if (!axis.index.belowExtent) {
    Value left = e.sub(extent, start);
    Value length = e.resize(e.min(e.max(left, zero), size), i32);
    axis.isInside = e.both(axis.isInside, e.compare(CmpIPredicate::sge, left, size));
    axis.toEnd = e.sub(e.add(length, begin), axis.position);
  }
}

Value Addressing::getStride(const Axis &axis) {
  return isBuffered ? e.mul(e.resize(axis.stride, e.builder.getI32Type()), elementBytes)
                    : axis.stride;
}

int64_t Addressing::getStep(const Axis &axis, unsigned reg) const {
  return layout.getCoordinate(layout[Level::Register](reg), axis.index.tileAxis);
}

uint32_t tile::getRegisterBits(const Layout &layout, uint32_t indexBits) {
  uint32_t bits = 0;
  for (auto [bit, column] : llvm::enumerate(layout[Level::Register]))
    bits |= (column & indexBits) != 0 ? 1U << bit : 0;
  return bits;
}

bool Addressing::gathersWords() const {
  return vectorWidth > 1 && axes[*contiguous].index.kind == AxisIndex::Gather;
}

Value Addressing::getGathered(const Axis &axis, unsigned reg) const {
  if (!gathersWords())
    return axis.values[gatherRegisters(reg)];
  // Only the start of each word is computed, so the others take no registers.
  uint32_t word = getRegisterBits(layout, (vectorWidth - 1) << layout.getAxisShift(vectorAxis));
  Value start = axis.values[gatherRegisters(reg & ~word)];
  if (&axis != &axes[*contiguous])
    return start;
  return e.add(start, layout.getCoordinate(layout[Level::Register](reg & word), vectorAxis));
}

Registers Addressing::getWordStarts() const {
  return llvm::map_to_vector(getVectors(vectorWidth), [&](ArrayRef<unsigned> vector) {
    return getGathered(axes[*contiguous], vector.front());
  });
}

SmallVector<SmallVector<unsigned>> Addressing::getVectors(int64_t width) const {
  LinearMap registerOf = layout.getRegisterMap();
  LinearMap within;
  for (uint32_t step = 1; step < width; step *= 2)
    within.append(registerOf(step << layout.getAxisShift(vectorAxis)));
  SmallVector<SmallVector<unsigned>> vectors;
  for (unsigned first = 0; first < layout.getRegisterCount(); ++first) {
    if ((first & within.reach()) != 0 || isPadding(AccessOpInterface(access).getTileType(), first))
      continue;
    SmallVector<unsigned> &vector = vectors.emplace_back();
    for (unsigned position = 0; position < width; ++position)
      vector.push_back(first | within(position));
  }
  return vectors;
}

//===------------------------------------------------------------------------------------------===//
// Addresses
//===------------------------------------------------------------------------------------------===//

std::pair<Value, int64_t> Addressing::locate(unsigned reg) {
  // A step along the contiguous axis can be the instruction's displacement, provided that the
  // offset without it has not wrapped. That holds if the element that it names is in bounds as
  // well.
  uint32_t index = layout[Level::Register](reg);
  int64_t displacement = 0;
  if (contiguous) {
    const Axis &axis = axes[*contiguous];
    if (axis.index.kind == AxisIndex::Span &&
        (axis.index.nonNegative || threadOffset.getType().isInteger(64))) {
      displacement = getStep(axis, reg);
      index &= ~layout.getAxisMask(axis.index.tileAxis);
    }
  }
  Value &row = rows[index];
  if (!row) {
    Value offset = threadOffset;
    for (const Axis &axis : axes) {
      if (axis.index.kind == AxisIndex::Span)
        offset =
            e.add(offset, e.mul(getStride(axis), layout.getCoordinate(index, axis.index.tileAxis)));
      else if (axis.index.kind == AxisIndex::Gather)
        offset = e.add(offset,
                       e.mul(e.resize(getGathered(axis, reg), offset.getType()), getStride(axis)));
    }
    row = isBuffered ? offset : e.advance(base, offset, elementBytes);
  }
  return {row, displacement * elementBytes};
}

Value Addressing::getAddress(unsigned reg) {
  if (access.getArray().getType().getLayout())
    return getLaidOutAddress(reg);
  auto [row, displacement] = locate(reg);
  return e.advance(row, displacement);
}

Value Addressing::getBufferOffset(unsigned reg, Value live) {
  auto [row, displacement] = locate(reg);
  // Were the other choice a constant, LLVM would add the displacement to both, in two registers,
  // rather than in the instruction.
  if (live)
    row = e.select(live, row, e.bitOr(e.lane(), e.i32(simt::kOutsideBuffer)));
  return e.builder.createOrFold<arith::AddIOp>(e.loc, row, e.i32(displacement),
                                               arith::IntegerOverflowFlags::nuw);
}

Value Addressing::loadWord(unsigned reg, Type element, int64_t count, Value fill) {
  if (!isBuffered)
    return e.loadWord(getAddress(reg), element, count, isLive(reg), fill);
  Value live = isLive(reg);
  Value word = e.create<simt::BufferLoadOp>(e.wordType(count * elementBytes), base,
                                            getBufferOffset(reg, live));
  if (!live || !fill || isZero(fill))
    return word;
  return e.select(live, word, e.pack(Registers(count, fill)));
}

void Addressing::store(unsigned reg, ValueRange elements, Value predicate) {
  if (!isBuffered)
    return e.store(elements, getAddress(reg), e.both(predicate, isLive(reg)));
  e.create<simt::BufferStoreOp>(e.pack(elements), base,
                                getBufferOffset(reg, e.both(predicate, isLive(reg))));
}

Value Addressing::getCoordinate(const Axis &axis, unsigned reg) {
  bool isGather = axis.index.kind == AxisIndex::Gather;
  Value first = e.resize(isGather ? getGathered(axis, reg) : axis.values.front(), offsetType);
  if (axis.index.kind != AxisIndex::Span)
    return first;
  return e.add(e.add(first, axis.position), getStep(axis, reg));
}

Value Addressing::getLaidOutAddress(unsigned reg) {
  ArrayType type = access.getArray().getType();
  const Layout &shared = type.getLayout().getValue();
  auto coordinates =
      llvm::map_to_vector(axes, [&](const Axis &axis) { return getCoordinate(axis, reg); });
  Value column = coordinates.pop_back_val();
  Value row = coordinates.pop_back_val();
  Value index = e.add(e.mul(row, shared.getShape()[1]), column);
  return e.advance(
      getMatrixAddress(e, type, base, coordinates),
      applyPadding(e, type.getPadding(), e.apply(getByteOffsets(shared, elementBytes), index)));
}

std::optional<SharedPlace> Addressing::getSharedPlace() {
  ArrayType type = access.getArray().getType();
  if (!access->hasAttr(kWholeBlockAttr) || !mask.empty())
    return std::nullopt;
  SmallVector<Value> leading;
  for (const Axis &axis : axes) {
    bool isLeading = leading.size() + 2 < axes.size();
    if (!axis.index.nonNegative || !axis.index.belowExtent ||
        (isLeading && axis.index.kind != AxisIndex::Scalar))
      return std::nullopt;
    if (isLeading)
      leading.push_back(axis.values.front());
  }

  const Layout &shared = type.getLayout().getValue();
  LinearMap bytes = getByteOffsets(shared, elementBytes);
  SharedPlace place{.base = getMatrixAddress(e, type, base, leading),
                    .origin = e.i32(0),
                    .padding = type.getPadding()};
  for (unsigned side : {1U, 0U}) {
    const Axis &axis = axes[leading.size() + side];
    ArrayRef<uint32_t> columns =
        bytes.getColumns().slice(shared.getAxisShift(side), llvm::Log2_64(shared.getShape()[side]));
    unsigned inside = llvm::Log2_64_Ceil(axis.index.size);
    place.offsets = place.offsets.concat(LinearMap(columns.take_front(inside)));
    LinearMap outside(columns.drop_front(inside));
    Value block = e.shift(e.resize(axis.values.front(), offsetType), -static_cast<int>(inside));
    place.origin = e.bitXor(place.origin, e.apply(outside, block));
    place.originBits |= outside.reach();
  }
  return place;
}

//===------------------------------------------------------------------------------------------===//
// Predicates
//===------------------------------------------------------------------------------------------===//

Value Addressing::isInTile(unsigned reg) {
  Value inside;
  for (auto [axis, extent] : llvm::enumerate(getTileShape(access.getTileType())))
    if (!llvm::isPowerOf2_64(extent))
      inside = e.both(inside,
                      e.isBelow(layout.getThreadMap().then(layout.getAxisMap(axis)),
                                layout.getCoordinate(layout[Level::Register](reg), axis), extent));
  return inside && matchPattern(inside, m_One()) ? Value() : inside;
}

Value Addressing::isLive(unsigned reg) {
  if (isInside)
    return isInTile(reg);
  Value live = e.both(scalarsInBounds, isInTile(reg));
  for (auto [number, axis] : llvm::enumerate(axes)) {
    if (axis.index.kind == AxisIndex::Scalar)
      continue;
    bool isSpan = axis.index.kind == AxisIndex::Span;
    uint32_t key = isSpan ? getStep(axis, reg) : gatherRegisters(reg);
    auto [test, isNew] = tests.try_emplace({number, key});
    if (isNew && isSpan)
      test->second =
          e.both(axis.toBegin ? e.compare(CmpIPredicate::sle, axis.toBegin, key) : Value(),
                 axis.toEnd ? e.compare(CmpIPredicate::sgt, axis.toEnd, key) : Value());
    else if (isNew)
      test->second = isInBounds(axis, getGathered(axis, reg));
    live = e.both(live, test->second);
  }
  return mask.empty() ? live : e.both(live, mask[reg]);
}

Value Addressing::countLive(unsigned reg, int64_t width) {
  Value count = e.i32(width);
  if (width > 1 && axes[*contiguous].toEnd && !access->hasAttr(kWholeWordsAttr))
    count = e.min(e.add(axes[*contiguous].toEnd, -getStep(axes[*contiguous], reg)), count);
  if (width > 1 && gathersWords() && !axes[*contiguous].index.belowExtent &&
      !access->hasAttr(kWholeWordsAttr)) {
    Value extent = axes[*contiguous].extent;
    Value left = e.sub(extent, e.resize(getGathered(axes[*contiguous], reg), offsetType));
    count = e.resize(e.min(left, e.integer(offsetType, width)), count.getType());
  }
  Value live = isLive(reg);
  return live ? e.select(live, count, e.i32(0)) : count;
}

bool Addressing::testsAddress() const {
  return vectorWidth > 1 && access->hasAttr(kTestAlignmentAttr) && !gathersWords() &&
         !access->hasAttr(kWholeWordsAttr);
}

Value Addressing::isMisaligned() {
  if (vectorWidth == 1 || !access->hasAttr(kTestAlignmentAttr))
    return {};
  Value address = e.create<LLVM::PtrToIntOp>(e.builder.getI32Type(), arrayBase);
  auto isOff = [&](Value bytes) {
    return e.compare(CmpIPredicate::ne, e.bitAnd(bytes, (vectorWidth * elementBytes) - 1), 0);
  };
  if (testsAddress()) {
    for (const Axis &axis : axes)
      if (axis.index.kind != AxisIndex::Gather)
        address = e.add(address, e.mul(e.mul(e.resize(axis.values.front(), address.getType()),
                                             e.resize(axis.stride, address.getType())),
                                       elementBytes));
    return isOff(address);
  }
  Registers starts = gathersWords() ? getWordStarts() : Registers(axes[*contiguous].values);
  Value start = e.resize(starts.front(), address.getType());
  // In a loop, the distances between words seldom change, and are then tested before it.
  Value distances = e.i32(0);
  for (Value own : llvm::drop_begin(starts))
    distances = e.bitOr(distances, e.resize(e.sub(own, starts.front()), start.getType()));
  return isOff(e.bitOr(address, e.mul(e.bitOr(start, distances), elementBytes)));
}

Value Addressing::isCutAt(Value distance) {
  // The thread holds the position if the distance to it is one of its steps.
  int64_t steps = layout.getCoordinate(layout[Level::Register].reach(), vectorAxis);
  return e.both(e.compare(CmpIPredicate::eq, e.bitAnd(distance, ~steps), 0),
                e.compare(CmpIPredicate::ne, e.bitAnd(distance, vectorWidth - 1), 0));
}

Value Addressing::isScattered() {
  Value scattered = isMisaligned();
  if (testsAddress() && axes[*contiguous].toBegin) {
    const Axis &axis = axes[*contiguous];
    Value isBeginCut = isCutAt(axis.toBegin);
    if (!patchesCuts())
      scattered = e.either(scattered, isBeginCut);
    else if (axis.toEnd)
      scattered = e.either(scattered, e.both(isBeginCut, isCutAt(axis.toEnd)));
  }
  if (vectorWidth > 1 && !mask.empty())
    for (ArrayRef<unsigned> vector : getVectors(vectorWidth))
      for (unsigned reg : vector.drop_front())
        if (mask[vector.front()] != mask[reg])
          scattered =
              e.either(scattered, e.compare(CmpIPredicate::ne, mask[vector.front()], mask[reg]));
  return scattered;
}

Value Addressing::isCut() {
  if (vectorWidth == 1 || access->hasAttr(kWholeWordsAttr))
    return {};
  const Axis &axis = axes[*contiguous];
  if (gathersWords() && !axis.index.belowExtent) {
    Value last = e.bitAnd(axis.extent, -vectorWidth), hasLast;
    for (Value start : getWordStarts())
      hasLast = e.either(hasLast, e.compare(CmpIPredicate::eq, e.resize(start, offsetType), last));
    return e.both(hasLast, e.compare(CmpIPredicate::ne, last, axis.extent));
  }
  return e.either(axis.toEnd ? isCutAt(axis.toEnd) : Value(),
                  patchesCuts() ? isCutAt(axis.toBegin) : Value());
}

bool Addressing::patchesCuts() const {
  return testsAddress() && isa<LoadOp, StoreOp>(access) && axes[*contiguous].toBegin &&
         !isBuffered && mask.empty() &&
         ShapedType::getNumElements(getTileShape(AccessOpInterface(access).getTileType())) ==
             axes[*contiguous].index.size;
}

Value Addressing::findCutWord() {
  const Axis &axis = axes[*contiguous];
  Value distance = axis.toBegin;
  if (axis.toEnd)
    distance = e.select(isCutAt(axis.toBegin), axis.toBegin, axis.toEnd);
  return e.bitAnd(distance, -vectorWidth);
}

Value Addressing::isWordCut(unsigned reg) {
  return e.compare(CmpIPredicate::eq, findCutWord(), getStep(axes[*contiguous], reg));
}

Addressing Addressing::moveToCutWord() {
  Value distance = findCutWord();
  Addressing moved = *this;
  moved.tests.clear();
  moved.rows.clear();
  moved.threadOffset = e.add(threadOffset, e.resize(distance, offsetType));
  Axis &axis = moved.axes[*contiguous];
  axis.toBegin = e.sub(axis.toBegin, distance);
  // The word may be in the tile's padding.
  if (axis.toEnd)
    axis.toEnd = e.sub(e.min(axis.toEnd, e.sub(e.i32(axis.index.size), axis.position)), distance);
  return moved;
}

Addressing Addressing::skipCutWords() const {
  Addressing whole = *this;
  whole.tests.clear();
  // A word is tested by its first position, so the end moves back to the last whole word's.
  if (Value &toEnd = whole.axes[*contiguous].toEnd)
    toEnd = e.add(toEnd, 1 - vectorWidth);
  return whole;
}

Value Addressing::isOnEdge() {
  if (!isBuffered || !mask.empty())
    return {};
  Value inside = scalarsInBounds;
  for (const Axis &axis : axes) {
    if (axis.index.kind == AxisIndex::Gather)
      return {};
    inside = e.both(inside, axis.isInside);
  }
  return inside ? e.either(e.bitXor(inside, 1), isMisaligned()) : Value();
}

Addressing Addressing::assumeInside() const {
  Addressing inside = *this;
  inside.isInside = true;
  return inside;
}
