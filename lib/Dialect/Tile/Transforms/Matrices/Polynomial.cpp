// Integers as sums of products of scalars and of a matrix tile's two coordinates.

#include "Polynomial.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"
#include "tile/Conversion/TileToPlan.h"
#include "llvm/Support/SaveAndRestore.h"

namespace mlir::tile {

/// Beyond these, a value is an atom or has no polynomial.
static constexpr unsigned kMaxDepth = 64, kMaxTileVisits = 512;
static constexpr size_t kMaxTerms = 32, kMaxDegree = 6;

void Polynomial::add(const Monomial &factors, uint64_t coefficient) {
  int64_t &own = terms[factors];
  own = static_cast<int64_t>(own + coefficient);
  if (own == 0)
    terms.erase(factors);
}

Polynomial operator+(Polynomial a, const Polynomial &b) {
  for (const auto &[factors, coefficient] : b.terms)
    a.add(factors, coefficient);
  return a;
}

Polynomial operator*(const Polynomial &a, const Polynomial &b) {
  Polynomial product;
  for (const auto &[left, first] : a.terms)
    for (const auto &[right, second] : b.terms) {
      Monomial factors;
      std::ranges::merge(left, right, std::back_inserter(factors));
      product.add(factors, static_cast<uint64_t>(first) * second);
    }
  return product;
}

Polynomial Polynomial::with(Factor::Kind kind) const {
  Polynomial part;
  for (const auto &[factors, coefficient] : terms)
    if (std::ranges::count(factors, kind, &Factor::kind) != 0)
      part.add(factors, coefficient);
  return part;
}

bool Polynomial::has(Factor::Kind kind) const { return with(kind) != 0; }

std::map<Monomial, Polynomial> Polynomial::collect(Factor::Kind kind) const {
  std::map<Monomial, Polynomial> groups;
  for (const auto &[factors, coefficient] : terms) {
    Monomial own, rest;
    for (const Factor &factor : factors)
      (factor.kind == kind ? own : rest).push_back(factor);
    groups[own].add(rest, coefficient);
  }
  return groups;
}

std::optional<Polynomial> Polynomial::divide(const Polynomial &divisor) const {
  if (divisor.terms.size() != 1)
    return std::nullopt;
  const auto &[common, scale] = *divisor.terms.begin();
  Polynomial quotient;
  for (const auto &[factors, coefficient] : terms) {
    if (scale < 0 || coefficient % scale != 0 || !std::ranges::includes(factors, common))
      return std::nullopt;
    Monomial rest;
    std::ranges::set_difference(factors, common, std::back_inserter(rest));
    quotient.add(rest, coefficient / scale);
  }
  return quotient;
}

std::optional<AxisMap> getSourceAxes(Operation *op, const AxisMap &axes) {
  if (isa<BroadcastOp>(op))
    return axes;
  if (!isa<PermuteOp, ReshapeOp>(op))
    return std::nullopt;
  ArrayRef<int64_t> source = getTileShape(op->getOperand(0).getType());
  AxisMap own(source.size());
  if (auto permute = dyn_cast<PermuteOp>(op)) {
    for (auto [from, axis] : llvm::zip_equal(permute.getOrder(), axes))
      own[from] = axis;
    return own;
  }
  size_t from = 0;
  for (auto [extent, axis] : llvm::zip_equal(getTileShape(op->getResult(0).getType()), axes)) {
    if (extent == 1)
      continue;
    while (source[from] == 1)
      ++from;
    if (source[from] != extent)
      return std::nullopt;
    own[from++] = axis;
  }
  return own;
}

Polynomial Expander::getAtom(Value value) {
  auto address = [](auto handle) {
    return reinterpret_cast<intptr_t>(handle.getAsOpaquePointer());
  };
  Operation *op = value.getDefiningOp();
  bool isInvariant = value.getParentBlock() == kernel.getBody() && (!op || !findDeviceOnlyOp(op));
  std::vector<intptr_t> key = {address(value)};
  if (op && depth < kMaxDepth && op->getNumResults() == 1 && op->getNumRegions() == 0 &&
      !findDeviceOnlyOp(op) && llvm::all_of(op->getOperandTypes(), llvm::IsaPred<IntegerType>)) {
    key = {address(op->getName()), address(op->getAttrDictionary()), address(value.getType())};
    isInvariant = true;
    for (Value operand : op->getOperands()) {
      Polynomial own = expand(operand);
      isInvariant &= !own.has(Factor::Variant);
      key.push_back(std::ssize(own.getTerms()));
      for (const auto &[factors, coefficient] : own.getTerms()) {
        key.insert(key.end(), {coefficient, std::ssize(factors)});
        for (const Factor &factor : factors)
          key.push_back(static_cast<intptr_t>(factor.number));
      }
    }
  }
  size_t number = numbers.try_emplace(key, numbers.size()).first->second;
  return Polynomial({{isInvariant ? Factor::Invariant : Factor::Variant, number, value}});
}

Polynomial Expander::expand(Value scalar) {
  if (auto known = scalars.find(scalar); known != scalars.end())
    return known->second;
  llvm::SaveAndRestore deeper(depth, depth + 1);
  std::optional<Polynomial> sum;
  if (depth < kMaxDepth && scalar.getType().isInteger(64))
    sum = scalar.getDefiningOp() ? expandOp(scalar.getDefiningOp(), {}, nullptr)
                                 : expandCarried(cast<BlockArgument>(scalar), {}, nullptr);
  Polynomial result = sum ? *sum : getAtom(scalar);
  return scalars[scalar] = result;
}

std::optional<Polynomial> Expander::expand(Value tile, const AxisMap &axes,
                                           SmallVector<Wrap> *wraps) {
  if (!getElementTypeOrSelf(tile).isInteger(64))
    return std::nullopt;
  if (!isa<TensorType>(tile.getType()))
    return expand(tile);
  visits = depth == 0 ? 0 : visits + 1;
  llvm::SaveAndRestore deeper(depth, depth + 1);
  if (depth >= kMaxDepth || visits > kMaxTileVisits)
    return std::nullopt;
  if (Operation *op = tile.getDefiningOp())
    return expandOp(op, axes, wraps);
  return expandCarried(cast<BlockArgument>(tile), axes, wraps);
}

std::optional<Polynomial> Expander::expandOp(Operation *op, const AxisMap &axes,
                                             SmallVector<Wrap> *wraps) {
  if (APInt constant; matchPattern(op, m_ConstantInt(&constant)))
    return constant.getSExtValue();
  ArrayRef<int64_t> shape = getTileShape(op->getResult(0).getType());
  if (isa<IotaOp>(op))
    return shape[0] == 1 ? 0 : Polynomial({{Factor::Coordinate, axes[0], {}}});
  if (isa<SplatOp>(op))
    return expand(op->getOperand(0));
  if (std::optional<AxisMap> source = shape.empty() ? std::nullopt : getSourceAxes(op, axes))
    return expand(op->getOperand(0), *source, wraps);
  if (!isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op))
    return wraps && !shape.empty() ? expandWrap(op, axes, *wraps) : std::nullopt;

  std::optional<Polynomial> a = expand(op->getOperand(0), axes, wraps);
  std::optional<Polynomial> b = a ? expand(op->getOperand(1), axes, wraps) : std::nullopt;
  if (!a || !b)
    return std::nullopt;
  Polynomial result = isa<arith::AddIOp>(op) ? *a + *b : isa<arith::SubIOp>(op) ? *a - *b : *a * *b;
  auto isHigh = [](const auto &term) { return term.first.size() > kMaxDegree; };
  if (result.getTerms().size() > kMaxTerms || llvm::any_of(result.getTerms(), isHigh))
    return std::nullopt;
  return result;
}

std::optional<Polynomial> Expander::expandWrap(Operation *op, const AxisMap &axes,
                                               SmallVector<Wrap> &wraps) {
  Operation *test = op;
  if (auto select = dyn_cast<arith::SelectOp>(op)) {
    auto compare = select.getCondition().getDefiningOp<arith::CmpIOp>();
    if (!compare || compare.getPredicate() != arith::CmpIPredicate::slt ||
        compare.getLhs() != select.getTrueValue())
      return std::nullopt;
    test = compare;
  } else if (!isa<ModOp, arith::RemSIOp>(op)) {
    return std::nullopt;
  }
  std::optional<Polynomial> position = expand(test->getOperand(0), axes);
  std::optional<Polynomial> limit = expand(test->getOperand(1), axes);
  if (!position || !limit || limit->has(Factor::Coordinate))
    return std::nullopt;
  wraps.push_back({*position, *limit, test == op});
  return position;
}

/// What a loop carries only to add the same multiple of its step to it.
std::optional<Polynomial> Expander::expandCarried(BlockArgument carried, const AxisMap &axes,
                                                  SmallVector<Wrap> *wraps) {
  auto loop = dyn_cast<scf::ForOp>(carried.getOwner()->getParentOp());
  if (!loop || carried == loop.getInductionVar() || !loop.getStep().getType().isInteger(64))
    return std::nullopt;
  Polynomial self = getAtom(carried);
  if (pending)
    return axes.empty() || axes == *pending ? std::optional(self) : std::nullopt;
  // Meanwhile all that loops carry are atoms, so what is found then is not kept.
  std::optional<Polynomial> next;
  {
    llvm::SaveAndRestore within(pending, &axes);
    llvm::SaveAndRestore apart(scalars, DenseMap<Value, Polynomial>());
    next = expand(loop.getTiedLoopYieldedValue(carried)->get(), axes);
  }
  std::optional<Polynomial> rate = next ? (*next - self).divide(expand(loop.getStep())) : next;
  if (!rate)
    return std::nullopt;
  for (const Monomial &factors : llvm::make_first_range(rate->getTerms()))
    for (const Factor &factor : factors)
      if (factor.kind == Factor::Variant &&
          (!loop.isDefinedOutsideOfLoop(factor.value) || isa<TensorType>(factor.value.getType())))
        return std::nullopt;
  std::optional<Polynomial> first = expand(loop.getTiedLoopInit(carried)->get(), axes, wraps);
  if (!first)
    return std::nullopt;
  return *first + (*rate * (expand(loop.getInductionVar()) - expand(loop.getLowerBound())));
}

} // namespace mlir::tile
