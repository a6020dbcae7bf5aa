// Runs kernels of scalar integers, from the ops' definitions.

#include "Interpreter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tile/Dialect/Tile/IR/Access.h"
#include "tile/Dialect/Tile/IR/LaunchOps.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::tile {

using namespace arith;
using Wide = __int128;
using Numbers = SmallVector<int64_t>;

static unsigned getBits(Value value) {
  unsigned bits = value.getType().getIntOrFloatBitWidth();
  return bits == 32 ? kTestBits : bits;
}

static int64_t wrap(Wide number, unsigned bits) {
  return llvm::SignExtend64(static_cast<uint64_t>(number), bits);
}

static Wide toUnsigned(int64_t number, unsigned bits) {
  return static_cast<uint64_t>(number) & llvm::maskTrailingOnes<uint64_t>(bits);
}

static Wide floorDiv(Wide a, Wide b) {
  return b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0));
}

Interpreter::Interpreter(KernelOp kernel, ArrayRef<int64_t> arguments) : kernel(kernel) {
  set(kernel.getArguments(), arguments);
}

void Interpreter::set(ValueRange targets, ArrayRef<int64_t> numbers) {
  for (auto [target, number] : llvm::zip_equal(targets, numbers)) {
    bool isInteger = isa<IntegerType>(target.getType());
    values[target] = isInteger ? wrap(number, getBits(target)) : number;
    if (isInteger && observe)
      observe(target, values[target]);
  }
}

static Numbers getOperands(const Interpreter &interpreter, Operation *op) {
  return llvm::map_to_vector<6>(op->getOperands(), [&](Value v) { return interpreter.get(v); });
}

bool Interpreter::runPrologue() {
  // As in the launcher, a guard fails if any of its arithmetic overflows.
  DenseSet<Value> overflowed;
  for (Operation &op : llvm::drop_end(*kernel.getBody())) {
    Numbers in = getOperands(*this, &op), out = run(&op, in);
    set(op.getResults(), out);
    if (llvm::any_of(op.getOperands(), [&](Value value) { return overflowed.contains(value); }) ||
        (isa<AddIOp, SubIOp, MulIOp>(op) && compute(&op, in[0], in[1]) != out[0]))
      overflowed.insert_range(op.getResults());
    if (auto guard = dyn_cast<GuardOp>(op);
        guard && (!in[0] || overflowed.contains(guard.getCondition())))
      failedGuards.insert(guard.getAssumption());
  }
  return !refused;
}

void Interpreter::runPrograms() {
  Operation *last = &kernel.getBody()->back();
  if (auto grid = dyn_cast<GridOp>(last))
    return runGrid(grid, {});
  for (int64_t cluster = 0; cluster < get(last->getOperand(0)); ++cluster)
    run(last->getRegion(0).front(), cluster);
}

void Interpreter::runGrid(GridOp grid, Numbers point) {
  size_t axis = point.size();
  if (axis == grid.getExtents().size())
    return (void)run(*grid.getBody(), point);
  for (point.push_back(0); point[axis] < get(grid.getExtents()[axis]); ++point[axis])
    runGrid(grid, point);
}

/// Gives the operands of the block's last op.
Numbers Interpreter::run(Block &block, ArrayRef<int64_t> arguments) {
  set(block.getArguments(), arguments);
  Numbers operands;
  for (Operation &op : block) {
    operands = getOperands(*this, &op);
    if (!op.hasTrait<OpTrait::IsTerminator>())
      set(op.getResults(), run(&op, operands));
  }
  return operands;
}

void Interpreter::checkStamps(AccessOpInterface access) {
  AxisIndex index = getAxisIndices(access).front();
  expect(access, !index.nonNegative || get(index.value) >= 0);
  expect(access, !index.belowExtent || get(index.value) < get(access.getArray()));
}

Numbers Interpreter::run(Operation *op, ArrayRef<int64_t> in) {
  return TypeSwitch<Operation *, Numbers>(op)
      .Case([&](ConstantOp op) {
        return Numbers{cast<IntegerAttr>(op.getValue()).getValue().getSExtValue()};
      })
      .Case([&](RequireOp) {
        refused |= !in[0];
        return Numbers();
      })
      .Case([](GuardOp) { return Numbers(); })
      .Case([&](LoadOp op) {
        checkStamps(op);
        return Numbers{wrap(Wide{in[1] ^ 5} * 0x9E3779B97F4A7C15, 64) >> (in[1] & 63)};
      })
      .Case([&](StoreOp op) {
        checkStamps(op);
        stores.insert({in[2], in[0]});
        return Numbers();
      })
      .Case([&](ViewOp) {
        return Numbers{std::max<int64_t>(
            std::clamp<int64_t>(in[2], 0, in[0]) - std::clamp<int64_t>(in[1], 0, in[0]), 0)};
      })
      .Case([&](PickOp) {
        return Numbers{in[0] >= 0 && in[0] < std::ssize(in) - 1 ? in[1 + in[0]] : 0};
      })
      .Case([&](CapOp op) { return Numbers{std::min<int64_t>(in[0], op.getLimit())}; })
      .Case([&](DivisorOp op) {
        expect(op, in[0] >= 1);
        unsigned bits = op.getBits() == 32 ? kTestBits : 64, shift = llvm::Log2_64_Ceil(in[0]);
        Wide excess = (Wide{1} << shift) - in[0];
        return Numbers{wrap(floorDiv(excess << bits, in[0]) + 1, 64), shift};
      })
      .Case([&](MulUIExtendedOp op) {
        unsigned bits = getBits(op.getLhs());
        auto product = static_cast<unsigned __int128>(toUnsigned(in[0], bits)) *
                       static_cast<unsigned __int128>(toUnsigned(in[1], bits));
        return Numbers{static_cast<int64_t>(product), static_cast<int64_t>(product >> bits)};
      })
      .Case([&](SelectOp) { return Numbers{in[0] ? in[1] : in[2]}; })
      .Case([&](scf::IfOp) {
        Region &taken = op->getRegion(in[0] ? 0 : 1);
        return taken.empty() ? Numbers() : run(taken.front(), {});
      })
      .Case([&](scf::ForOp loop) {
        Numbers carried(in.drop_front(3));
        for (Wide counter = in[0]; in[2] > 0 && counter < in[1]; counter += in[2]) {
          carried.insert(carried.begin(), static_cast<int64_t>(counter));
          carried = run(*loop.getBody(), carried);
        }
        return carried;
      })
      .Case([&](scf::WhileOp loop) {
        Numbers passed = run(*loop.getBeforeBody(), in);
        while (passed[0])
          passed =
              run(*loop.getBeforeBody(), run(*loop.getAfterBody(), ArrayRef(passed).drop_front()));
        return Numbers(ArrayRef(passed).drop_front());
      })
      .Default(
          [&](Operation *op) { return Numbers{wrap(compute(op, in.front(), in.back()), 64)}; });
}

Wide Interpreter::compute(Operation *op, int64_t lhs, int64_t rhs) {
  if (isa<DimOp, StrideOp>(op))
    return isa<DimOp>(op) ? lhs : 1;
  unsigned bits = getBits(op->getOperand(0));
  auto apply = [&](Wide a, Wide b) -> Wide {
    bool isCount = b >= 0 && b < bits;
    return TypeSwitch<Operation *, Wide>(op)
        .Case<ExtSIOp, ExtUIOp, TruncIOp>([&](auto) { return a; })
        .Case([&](math::AbsIOp) { return a < 0 ? -a : a; })
        .Case([&](AddIOp) { return a + b; })
        .Case([&](SubIOp) { return a - b; })
        .Case([&](MulIOp) { return a * b; })
        .Case([&](AndIOp) { return a & b; })
        .Case([&](OrIOp) { return a | b; })
        .Case([&](XOrIOp) { return a ^ b; })
        .Case<MinSIOp, MinUIOp>([&](auto) { return std::min(a, b); })
        .Case<MaxSIOp, MaxUIOp>([&](auto) { return std::max(a, b); })
        .Case<DivOp, FloorDivSIOp, DivUIOp>([&](auto) { return floorDiv(a, b); })
        .Case<CeilDivOp, CeilDivSIOp, CeilDivUIOp>([&](auto) { return -floorDiv(-a, b); })
        .Case<ModOp, RemUIOp>([&](auto) { return b == 0 ? 0 : a - floorDiv(a, b) * b; })
        .Case([&](DivSIOp) { return b == 0 ? 0 : a / b; })
        .Case([&](RemSIOp) { return b == 0 ? 0 : a % b; })
        .Case<ShlOp, ShLIOp>([&](auto) { return isCount ? a * (Wide{1} << b) : 0; })
        .Case<ShrOp, ShRSIOp, ShRUIOp>([&](auto) { return a >> (isCount ? b : bits); })
        .Case([&](CmpIOp op) {
          return applyCmpPredicate(op.getPredicate(), APInt(bits, lhs, true),
                                   APInt(bits, rhs, true));
        });
  };
  auto applyUnsigned = [&] { return apply(toUnsigned(lhs, bits), toUnsigned(rhs, bits)); };

  if (isa<DivUIOp, RemUIOp, DivSIOp, RemSIOp>(op))
    expect(op, rhs != 0);
  if (isa<ShLIOp, ShRSIOp, ShRUIOp>(op))
    expect(op, rhs >= 0 && rhs < op->getResultTypes()[0].getIntOrFloatBitWidth());
  if (auto flagged = dyn_cast<ArithIntegerOverflowFlagsInterface>(op)) {
    if (flagged.hasNoSignedWrap())
      expect(op, apply(lhs, rhs) == wrap(apply(lhs, rhs), bits));
    if (flagged.hasNoUnsignedWrap())
      expect(op, applyUnsigned() >> bits == 0);
  }
  bool isUnsigned = isa<ExtUIOp, MinUIOp, MaxUIOp, DivUIOp, CeilDivUIOp, RemUIOp, ShRUIOp>(op) ||
                    op->getAttr("is_unsigned");
  return isUnsigned ? applyUnsigned() : apply(lhs, rhs);
}

} // namespace mlir::tile
