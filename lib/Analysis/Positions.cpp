// Integer tiles that are a scalar plus constant multiples of their elements' coordinates.

#include "tile/Analysis/Positions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"
#include "tile/Analysis/Values.h"

using namespace mlir;
using namespace mlir::tile;

/// The product of two such constants fits 64 bits.
static constexpr int64_t kLargestConstant = int64_t{1} << 30;
static constexpr unsigned kMaxDepth = 10;

static bool isSmall(int64_t value) {
  return -kLargestConstant <= value && value <= kLargestConstant;
}

/// Adds `factor` times `other` to `sum`.
static std::optional<Positions> accumulate(Positions sum, const Positions &other, int64_t factor) {
  for (auto [value, own] : other.terms)
    sum.terms.emplace_back(value, own * factor);
  sum.constant += other.constant * factor;
  sum.steps.resize(other.steps.size());
  for (auto [step, own] : llvm::zip_equal(sum.steps, other.steps))
    step += own * factor;
  if (!isSmall(sum.constant) || !llvm::all_of(sum.steps, isSmall) ||
      !llvm::all_of(llvm::make_second_range(sum.terms), isSmall))
    return std::nullopt;
  return sum;
}

static bool isConstant(const Positions &form) {
  return form.terms.empty() && form.getSpread() == std::pair<int64_t, int64_t>();
}

static std::optional<Positions> find(Value value, unsigned depth) {
  unsigned bits = Layout(getTileShape(value.getType())).getIndexBits();
  Positions form{.steps = SmallVector<int64_t>(bits, 0)};
  if (APInt constant; matchPattern(value, m_ConstantInt(&constant))) {
    form.constant = constant.getSExtValue();
    return isSmall(form.constant) ? std::optional(form) : std::nullopt;
  }
  if (!isa<TensorType>(value.getType())) {
    form.terms.emplace_back(value, 1);
    return form;
  }
  Operation *op = value.getDefiningOp();
  if (isa_and_present<IotaOp>(op)) {
    for (auto [bit, step] : llvm::enumerate(form.steps))
      step = int64_t{1} << bit;
    return form;
  }
  if (isa_and_present<ReshapeOp>(op) &&
      !keepsIndices(getTileShape(op->getOperand(0).getType()), getTileShape(value.getType())))
    return std::nullopt;
  if (depth == kMaxDepth || !isa_and_present<SplatOp, BroadcastOp, ReshapeOp, PermuteOp,
                                             arith::AddIOp, arith::SubIOp, arith::MulIOp>(op))
    return std::nullopt;
  std::optional<Positions> first = find(op->getOperand(0), depth + 1);
  if (first && op->getNumOperands() == 1) {
    for (auto [step, column] : llvm::zip_equal(form.steps, getSourceMap(op)))
      step = column == 0 ? 0 : first->steps[llvm::Log2_32(column)];
    first->steps = form.steps;
    return first;
  }
  std::optional<Positions> second = first ? find(op->getOperand(1), depth + 1) : std::nullopt;
  if (!second)
    return std::nullopt;
  if (!isa<arith::MulIOp>(op))
    return accumulate(*first, *second, isa<arith::AddIOp>(op) ? 1 : -1);
  if (isConstant(*first))
    std::swap(first, second);
  return isConstant(*second) ? accumulate({}, *first, second->constant) : std::nullopt;
}

std::optional<Positions> Positions::of(Value tile) {
  auto type = dyn_cast<RankedTensorType>(tile.getType());
  if (!type || !type.getElementType().isInteger(64) || findLayout(type))
    return std::nullopt;
  return find(tile, 0);
}

std::optional<int64_t> Positions::getStride(ArrayRef<int64_t> shape, unsigned axis) const {
  ArrayRef<int64_t> own =
      ArrayRef(steps).slice(Layout(shape).getAxisShift(axis), llvm::Log2_64_Ceil(shape[axis]));
  for (auto [bit, step] : llvm::enumerate(own))
    if (step != own.front() * (int64_t{1} << bit))
      return std::nullopt;
  return own.empty() ? 0 : own.front();
}

std::pair<int64_t, int64_t> Positions::getSpread() const {
  std::pair<int64_t, int64_t> spread;
  for (int64_t step : steps)
    (step < 0 ? spread.first : spread.second) += step;
  return spread;
}

Value Positions::build(ImplicitLocOpBuilder &builder, int64_t offset) const {
  auto number = [&](int64_t value) { return arith::ConstantIntOp::create(builder, value, 64); };
  Value sum;
  for (auto [value, factor] : terms) {
    Value term = builder.createOrFold<arith::MulIOp>(value, number(factor));
    sum = sum ? builder.createOrFold<arith::AddIOp>(sum, term) : term;
  }
  Value rest = number(constant + offset);
  return sum ? builder.createOrFold<arith::AddIOp>(sum, rest) : rest;
}
