// Lowers matrix products. Each instruction's fragments are found through the layouts, so no code
// here knows any instruction's shape.

#include "Addressing.h"
#include "MatrixOperands.h"
#include "Patterns.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "tile/Analysis/Values.h"
#include "tile/Dialect/Tile/IR/StagingOps.h"
#include "tile/Dialect/Tile/IR/TileOps.h"
#include "tile/Layout/Swizzle.h"
#include "tile/Planning/Product.h"

using namespace mlir;
using namespace mlir::tile;

namespace {

/// Finds the registers of an instruction's fragment in a larger tile.
class Fragments {
public:
  Fragments(const Layout &tile, Layout fragment)
      : tile(tile), fragment(std::move(fragment)), registerOf(tile.getRegisterMap()) {}

  SmallVector<unsigned> at(Point corner) const {
    SmallVector<unsigned> registers;
    for (uint32_t reg = 0; reg < fragment.getRegisterCount(); ++reg) {
      uint32_t index = fragment[Level::Register](reg);
      registers.push_back(
          registerOf(((corner[0] + fragment.getCoordinate(index, 0)) << tile.getAxisShift(0)) |
                     (corner[1] + fragment.getCoordinate(index, 1))));
    }
    return registers;
  }

  /// The corner of each fragment that the thread holds of a matrix, but for those in its padding.
  SmallVector<Point> getCorners(Type matrix) const {
    SmallVector<Point> corners;
    for (uint32_t reg = 0; reg < tile.getRegisterCount(); ++reg) {
      uint32_t index = tile[Level::Register](reg);
      Point point = {tile.getCoordinate(index, 0), tile.getCoordinate(index, 1)};
      if (point[0] % fragment.getShape()[0] == 0 && point[1] % fragment.getShape()[1] == 0 &&
          !isPadding(matrix, reg))
        corners.push_back(point);
    }
    return corners;
  }

private:
  Layout tile;
  Layout fragment;
  LinearMap registerOf;
};

/// An operand in registers, whose fragments are packed or widened once each.
class RegisterOperand {
public:
  RegisterOperand(const Layout &tile, const Layout &fragment, ValueRange values,
                  std::function<Registers(ValueRange)> prepare)
      : fragments(tile, fragment), values(values), prepare(std::move(prepare)) {}

  Registers at(Point corner) {
    Registers &known = prepared[{corner[0], corner[1]}];
    if (known.empty())
      known = prepare(pickRegisters(values, fragments.at(corner)));
    return known;
  }

private:
  Fragments fragments;
  ValueRange values;
  std::function<Registers(ValueRange)> prepare;
  DenseMap<std::pair<int64_t, int64_t>, Registers> prepared;
};

} // namespace

/// The word from which a matrix unit, which ignores the low 13 bits, reads the nearest tf32. It is
/// the value plus half of that format's last place, so ties go away from zero, and subnormals are
/// still cut short. Adding it as a float keeps infinities and NaNs.
static Value roundToTf32(Emitter &e, Value value) {
  constexpr int32_t kSignAndExponent = -(1 << 23);
  Value power = e.unpack(e.bitAnd(e.pack(value), kSignAndExponent), value.getType()).front();
  Value half = e.create<arith::ConstantOp>(e.builder.getF32FloatAttr(0x1p-11F));
  return e.pack(e.create<math::FmaOp>(power, half, value).getResult());
}

static RegisterOperand getPackedOperand(Emitter &e, Value operand, MatrixInput input,
                                        const Layout &fragment, ValueRange values) {
  auto pack = [&e, input](ValueRange elements) -> Registers {
    if (input == MatrixInput::TF32)
      return llvm::map_to_vector(elements, [&](Value value) { return roundToTf32(e, value); });
    return input == MatrixInput::F64 ? Registers(elements) : e.packWords(elements);
  };
  return {*findLayout(operand.getType()), fragment, values, pack};
}

static void setRegisters(Registers &tile, ArrayRef<unsigned> registers, ValueRange values) {
  for (auto [reg, value] : llvm::zip_equal(registers, values))
    tile[reg] = value;
}

static Replacements lowerScalarDot(DotOp op, Operands<DotOp> in, Emitter &e) {
  Type sum = op.getType().getElementType();
  auto widen = [&](ValueRange elements) -> Registers {
    Value value = elements.front();
    if (!sum.isInteger())
      return {e.builder.createOrFold<CastOp>(e.loc, sum, value)};
    return {op.getIsUnsigned() ? e.create<arith::ExtUIOp>(sum, value) : e.resize(value, sum)};
  };
  Layout one({1, 1});
  RegisterOperand a(*findLayout(op.getA().getType()), one, in.getA(), widen);
  RegisterOperand b(*findLayout(op.getB().getType()), one, in.getB(), widen);
  Fragments sums(*findLayout(op.getType()), one);
  SmallVector<Point> points = sums.getCorners(op.getType());
  Registers acc(in.getAcc());
  for (int64_t k = 0; k < op.getA().getType().getDimSize(1); ++k) {
    for (Point point : points) {
      Value &value = acc[sums.at(point).front()];
      Value x = a.at({point[0], k}).front();
      Value y = b.at({k, point[1]}).front();
      value = sum.isInteger() ? e.add(e.mul(x, y), value) : e.create<math::FmaOp>(x, y, value);
    }
  }
  return {acc};
}

/// The word that holds an operand's scales from `run` on, for the fragment at `corner`.
static Value pickScales(Emitter &e, const Layout &layout, ValueRange values, Side side,
                        Point corner, int64_t run) {
  unsigned axis = getDepthAxis(side);
  Fragments scales(layout, Layout({1, 1}));
  Registers bytes;
  for (int64_t byte = 0; byte < 4; ++byte) {
    corner[axis] = ((run / 4 * 4) + byte) % layout.getShape()[axis];
    bytes.push_back(values[scales.at(corner).front()]);
  }
  return packScales(e, bytes);
}

static Replacements lowerDot(DotOp op, Operands<DotOp> in, Emitter &e) {
  ProductPlan plan = getProductPlan(op, e.machine.chip);
  if (!plan.instruction)
    return lowerScalarDot(op, in, e);
  const MatrixInstruction &instruction = *plan.instruction;
  RegisterOperand a = getPackedOperand(e, op.getA(), instruction.input, instruction.a, in.getA());
  RegisterOperand b = getPackedOperand(e, op.getB(), instruction.input, instruction.b, in.getB());
  Fragments sums(plan.accumulator, instruction.accumulator);
  Registers acc(in.getAcc());
  int64_t depth = op.getA().getType().getDimSize(1);
  auto aKind = getKind(instruction, op.getA().getType().getElementType(), op.getIsUnsigned());
  auto bKind = getKind(instruction, op.getB().getType().getElementType(), op.getIsUnsigned());
  auto issue = [&](Point corner, int64_t k, ValueRange before) -> Registers {
    Registers left = a.at({corner[0], k}), right = b.at({k, corner[1]});
    if (op.getScales().empty())
      return e
          .create<simt::MmaOp>(before.getTypes(),
                               ArrayRef({instruction.m, instruction.n, instruction.k}), aKind,
                               bKind, left, right, before)
          .getResults();
    Type scale = op.getScales()[kLeft].getType();
    int64_t run = k * getTileShape(scale)[1] / depth;
    auto words = llvm::map_to_vector(std::array{kLeft, kRight}, [&](Side side) {
      return pickScales(e, *findLayout(op.getScales()[side].getType()), in.getScales()[side], side,
                        corner, run);
    });
    return e
        .create<simt::ScaledMmaOp>(before.getTypes(), aKind, bKind,
                                   getScaleKind(getElementTypeOrSelf(scale)), left, right, before,
                                   words[kLeft], words[kRight], run % 4)
        .getResults();
  };
  bool isNarrow = instruction.input == MatrixInput::Fp8 && e.machine.chip.hasNarrowFp8Sums;
  for (int64_t start = 0; start < depth; start += isNarrow ? kMaxFp8Run : instruction.k) {
    for (Point corner : sums.getCorners(op.getType())) {
      SmallVector<unsigned> registers = sums.at(corner);
      if (!isNarrow) {
        setRegisters(acc, registers, issue(corner, start, pickRegisters(acc, registers)));
        continue;
      }
      // Each run is summed apart, and added to the accumulator in full precision.
      Registers run(registers.size(), e.zero(acc.front().getType()));
      for (int64_t k = start; k < std::min(depth, start + kMaxFp8Run); k += instruction.k)
        run = issue(corner, k, run);
      for (auto [reg, value] : llvm::zip_equal(registers, run))
        acc[reg] = e.create<arith::AddFOp>(acc[reg], value);
    }
  }
  return {acc};
}

static Replacements lowerSlice(SliceOp op, Operands<SliceOp> in, Emitter &e) {
  ArrayType buffer = op.getBuffer().getType();
  const Layout &layout = buffer.getLayout().getValue();
  Swizzle swizzle = *Swizzle::match(layout, getElementBytes(buffer));
  auto origin = llvm::map_to_vector(
      in.getOrigin(), [&](ValueRange index) { return e.resize(index[0], e.builder.getI32Type()); });
  Value column = origin.pop_back_val();
  Value index = e.add(e.mul(origin.pop_back_val(), layout.getShape()[1]), column);
  return {
      {e.advance(getMatrixAddress(e, buffer, in.getBuffer().front(), origin),
                 e.apply(getByteOffsets(swizzle.unswizzle(layout), swizzle.elementBytes), index))}};
}

static Registers waitForProducts(Emitter &e, uint32_t pending, ValueRange values) {
  return e.create<simt::GroupMmaWaitOp>(values.getTypes(), pending, values).getResults();
}

/// Waits through a tile's words. Those of its padding stay out, since they would need registers.
static Registers waitForTile(Emitter &e, uint32_t pending, Type tile, ValueRange values) {
  Type element = getElementTypeOrSelf(tile);
  unsigned perWord = 4 / getElementBytes(tile);
  SmallVector<unsigned> live;
  for (unsigned reg = 0; reg < values.size(); ++reg)
    if (!isPadding(tile, reg / perWord * perWord))
      live.push_back(reg);
  Registers words = pickRegisters(values, live), waited, all(values);
  for (Value word : waitForProducts(e, pending, perWord == 1 ? words : e.packWords(words)))
    llvm::append_range(waited, perWord == 1 ? Registers{word} : e.unpack(word, element));
  setRegisters(all, live, waited);
  return all;
}

namespace {

class GroupedProduct {
public:
  GroupedProduct(MmaOp op, Operands<MmaOp> in, Emitter &e)
      : op(op), e(e), plan(getProductPlan(op, e.machine.chip)), instruction(*plan.instruction),
        sums(plan.accumulator, instruction.accumulator),
        b(describe(op.getB().getType(), in.getB(), kRight)), acc(in.getAcc()),
        depth(op.getB().getType().getTile().getDimSize(0)) {
    if (auto slice = dyn_cast<SliceType>(op.getA().getType())) {
      sharedA = describe(slice, in.getA(), kLeft);
      aElement = slice.getTile().getElementType();
      return;
    }
    // Registers must be written before the fence.
    aElement = getElementTypeOrSelf(op.getA());
    registerA = getPackedOperand(e, op.getA(), instruction.input, instruction.a, in.getA());
    for (Point corner : sums.getCorners(op.getType()))
      for (int64_t k = 0; k < depth; k += instruction.k)
        registerA->at({corner[0], k});
  }

  Registers emit() {
    bool isFresh = isZero(op.getAcc());
    if (instruction.input == MatrixInput::Fp8 && (!isFresh || depth > kMaxFp8Run))
      return emitPromoted();
    e.create<simt::GroupMmaFenceOp>();
    for (int64_t k = 0; k < depth; k += instruction.k) {
      for (Point corner : sums.getCorners(op.getType())) {
        SmallVector<unsigned> registers = getSums(corner);
        setRegisters(acc, registers,
                     issue(corner, k, pickRegisters(acc, registers), k > 0 || !isFresh));
      }
    }
    e.create<simt::GroupMmaCommitOp>();
    return op.getAsync() ? acc : waitForTile(e, 0, op.getType(), acc);
  }

private:
  int64_t getWidth(Point corner) const {
    return tile::getWidth(instruction, getTileShape(op->getResult(0).getType())[1] - corner[1]);
  }

  SharedOperand describe(SliceType slice, ValueRange address, Side side) {
    return {e,
            slice,
            address.front(),
            side,
            instruction,
            plan.accumulator,
            plan.accumulator.getThreadMap(),
            getFirstOfWarp(e)};
  }

  SmallVector<unsigned> getSums(Point corner) const {
    SmallVector<unsigned> registers = sums.at(corner);
    registers.truncate(registers.size() * getWidth(corner) / instruction.n);
    return registers;
  }

  /// Sums each run of fp8 products apart, and adds it to the accumulator in full precision.
  Registers emitPromoted() {
    for (Point corner : sums.getCorners(op.getType())) {
      SmallVector<unsigned> registers = getSums(corner);
      for (int64_t start = 0; start < depth; start += kMaxFp8Run) {
        Registers run(registers.size(), e.zero(acc.front().getType()));
        e.create<simt::GroupMmaFenceOp>();
        for (int64_t k = start; k < std::min(depth, start + kMaxFp8Run); k += instruction.k)
          run = issue(corner, k, run, k > start);
        e.create<simt::GroupMmaCommitOp>();
        for (auto [reg, value] : llvm::zip_equal(registers, waitForProducts(e, 0, run)))
          acc[reg] = e.create<arith::AddFOp>(acc[reg], value);
      }
    }
    return acc;
  }

  Registers issue(Point corner, int64_t k, ValueRange sum, bool accumulate) {
    Registers a =
        sharedA ? Registers{sharedA->at(e, {corner[0], k})} : registerA->at({corner[0], k});
    return e
        .create<simt::GroupMmaOp>(
            sum.getTypes(), ArrayRef({instruction.m, getWidth(corner), instruction.k}),
            getKind(instruction, aElement, op.getIsUnsigned()),
            getKind(instruction, op.getB().getType().getTile().getElementType(),
                    op.getIsUnsigned()),
            a, b.at(e, {k, corner[1]}), sum, e.boolean(accumulate),
            sharedA && sharedA->isTransposed(), b.isTransposed())
        .getResults();
  }

  MmaOp op;
  Emitter &e;
  ProductPlan plan;
  const MatrixInstruction &instruction;
  Fragments sums;
  std::optional<SharedOperand> sharedA;
  std::optional<RegisterOperand> registerA;
  Type aElement;
  SharedOperand b;
  Registers acc;
  int64_t depth;
};

} // namespace

static Replacements lowerMma(MmaOp op, Operands<MmaOp> in, Emitter &e) {
  return {GroupedProduct(op, in, e).emit()};
}

static Replacements lowerMmaWait(MmaWaitOp op, Operands<MmaWaitOp> in, Emitter &e) {
  return {waitForTile(e, op.getPending(), op.getType(), in.getAcc())};
}

void tile::addProductLowerings(Lowerings &lowerings) {
  lowerings.add(lowerDot);
  lowerings.add(lowerSlice);
  lowerings.add(lowerMma);
  lowerings.add(lowerMmaWait);
}
