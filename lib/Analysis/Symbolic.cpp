// Expressions over the integers, and a small prover for their order.

#include "tile/Analysis/Symbolic.h"

#include "llvm/ADT/APInt.h"
#include "llvm/ADT/STLExtras.h"

#include <algorithm>

namespace mlir::tile {

namespace {

constexpr Wide kInfinity = Range::kInfinity;
/// These three keep the cost of each question constant.
constexpr unsigned kMaxSize = 48;
constexpr int kMaxProofSteps = 24;
constexpr size_t kMaxRelationsTried = 4;

Wide magnitude(Wide value) { return value < 0 ? -value : value; }
bool isInfinite(Wide value) { return magnitude(value) >= kInfinity; }
Wide saturate(Wide value) { return std::clamp(value, -kInfinity, kInfinity); }

Wide multiply(Wide a, Wide b) {
  Wide product;
  if (__builtin_mul_overflow(a, b, &product))
    return (a < 0) == (b < 0) ? kInfinity : -kInfinity;
  return saturate(product);
}

Wide floorDivide(Wide a, Wide positive) { return a / positive - (a % positive < 0); }
Wide getGcd(Wide a, Wide b) { return b == 0 ? magnitude(a) : getGcd(b, a % b); }

Range operator+(Range a, Range b) {
  return {std::min(a.lo, b.lo) == -kInfinity ? -kInfinity : saturate(a.lo + b.lo),
          std::max(a.hi, b.hi) == kInfinity ? kInfinity : saturate(a.hi + b.hi)};
}

Range operator*(Range a, Range b) {
  auto [lo, hi] = std::minmax(
      {multiply(a.lo, b.lo), multiply(a.lo, b.hi), multiply(a.hi, b.lo), multiply(a.hi, b.hi)});
  return {lo, hi};
}

Range operator/(Range a, Range b) {
  Wide least = std::max<Wide>(b.lo, 1), most = std::max<Wide>(b.hi, 1);
  return {a.lo == -kInfinity ? a.lo : floorDivide(a.lo, a.lo < 0 ? least : most),
          a.hi == kInfinity ? a.hi : floorDivide(a.hi, a.hi < 0 ? most : least)};
}

Range combine(Atom::Kind kind, Range a, Range b) {
  switch (kind) {
  case Atom::Symbol:
    return {};
  case Atom::Product:
    return a * b;
  case Atom::Quotient:
    return a / b;
  case Atom::Min:
    return {std::min(a.lo, b.lo), std::min(a.hi, b.hi)};
  case Atom::Max:
    return {std::max(a.lo, b.lo), std::max(a.hi, b.hi)};
  }
  llvm_unreachable("every kind is handled");
}

Wide getFactor(const Expr &expr, const Atom *atom) {
  for (Expr::Term term : expr.getTerms())
    if (term.atom == atom)
      return term.factor;
  return 0;
}

void print(llvm::raw_ostream &out, Wide value) {
  out << llvm::APInt(128, {static_cast<uint64_t>(value), static_cast<uint64_t>(value >> 64)});
}

void print(llvm::raw_ostream &out, const Atom &atom) {
  auto printGrouped = [&](const Expr &part) {
    if (part.getAtom() || part.getConstant())
      out << part;
    else
      out << '(' << part << ')';
  };
  if (atom.kind == Atom::Symbol) {
    out << atom.name;
  } else if (atom.kind == Atom::Min || atom.kind == Atom::Max) {
    out << (atom.kind == Atom::Min ? "min(" : "max(") << atom.lhs << ", " << atom.rhs << ')';
  } else {
    out << '(';
    printGrouped(atom.lhs);
    out << (atom.kind == Atom::Product ? " * " : " // ");
    printGrouped(atom.rhs);
    out << ')';
  }
}

} // namespace

//===------------------------------------------------------------------------------------------===//
// Sums
//===------------------------------------------------------------------------------------------===//

Expr::Expr(Wide constant) : offset(constant), unknown(isInfinite(constant)) {}

std::optional<Wide> Expr::getConstant() const {
  return terms.empty() && !unknown ? std::optional(offset) : std::nullopt;
}

const Atom *Expr::getAtom() const {
  return offset == 0 && terms.size() == 1 && terms[0].factor == 1 ? terms[0].atom : nullptr;
}

unsigned Expr::getSize() const {
  Range allowed = Range::ofSigned(64);
  unsigned size = allowed.contains(offset) ? 0 : kMaxSize + 1;
  for (Term term : terms)
    size += allowed.contains(magnitude(term.factor)) ? term.atom->size : kMaxSize + 1;
  return size;
}

std::pair<Expr, Wide> Expr::getPrimitive() const {
  Wide common = 0;
  for (Term term : terms)
    common = getGcd(common, term.factor);
  Expr primitive;
  for (Term term : terms)
    primitive.terms.push_back({term.atom, term.factor / common});
  return {primitive, common};
}

bool Expr::isSmall() const { return getSize() <= kMaxSize; }

Expr operator+(const Expr &a, const Expr &b) {
  Expr sum(a.offset + b.offset);
  if (a.unknown || b.unknown || sum.unknown)
    return kInfinity;
  const Expr::Term *next = b.terms.begin();
  for (Expr::Term term : a.terms) {
    while (next != b.terms.end() && next->atom->id < term.atom->id)
      sum.terms.push_back(*next++);
    if (next != b.terms.end() && next->atom == term.atom)
      term.factor += next++->factor;
    if (isInfinite(term.factor))
      return kInfinity;
    if (term.factor != 0)
      sum.terms.push_back(term);
  }
  sum.terms.append(next, b.terms.end());
  return sum;
}

Expr operator*(const Expr &a, Wide factor) {
  Expr product(multiply(a.offset, factor));
  if (factor == 0 || product.unknown)
    return product;
  for (Expr::Term term : a.terms) {
    product.terms.push_back({term.atom, multiply(term.factor, factor)});
    if (isInfinite(product.terms.back().factor))
      return kInfinity;
  }
  return product;
}

std::strong_ordering operator<=>(const Expr &a, const Expr &b) {
  for (auto [x, y] : llvm::zip(a.terms, b.terms))
    if (x.atom != y.atom || x.factor != y.factor)
      return std::pair(x.atom->id, x.factor) <=> std::pair(y.atom->id, y.factor);
  return std::pair(a.terms.size(), a.offset) <=> std::pair(b.terms.size(), b.offset);
}

llvm::raw_ostream &operator<<(llvm::raw_ostream &out, const Expr &expr) {
  bool first = true;
  auto printSign = [&](Wide value) {
    out << (std::exchange(first, false) ? (value < 0 ? "-" : "") : (value < 0 ? " - " : " + "));
  };
  for (auto [atom, factor] : expr.getTerms()) {
    printSign(factor);
    if (magnitude(factor) != 1) {
      print(out, magnitude(factor));
      out << " * ";
    }
    print(out, *atom);
  }
  if (first || expr.getOffset() != 0) {
    printSign(expr.getOffset());
    print(out, magnitude(expr.getOffset()));
  }
  return out;
}

Wide evaluate(const Expr &expr, llvm::function_ref<Wide(const Atom &, Wide)> adjust) {
  Wide sum = expr.getOffset();
  for (auto [atom, factor] : expr.getTerms()) {
    Wide a = evaluate(atom->lhs, adjust), b = evaluate(atom->rhs, adjust);
    Wide implied = atom->kind == Atom::Symbol ? 0 : combine(atom->kind, {a, a}, {b, b}).lo;
    sum = saturate(sum + multiply(adjust(*atom, implied), factor));
  }
  return sum;
}

//===------------------------------------------------------------------------------------------===//
// Atoms
//===------------------------------------------------------------------------------------------===//

Expr Algebra::addSymbol(std::string name, Range range) {
  atoms.push_back(
      {Atom::Symbol, static_cast<unsigned>(atoms.size()), 1, 0, 0, std::move(name), range});
  return Expr(&atoms.back());
}

Expr Algebra::getCompound(Atom::Kind kind, Expr lhs, Expr rhs) {
  if (lhs.unknown || rhs.unknown)
    return kInfinity;
  if (kind != Atom::Quotient && rhs < lhs)
    std::swap(lhs, rhs);
  const Atom *&atom = compounds[{kind, lhs, rhs}];
  if (!atom) {
    unsigned size = std::min(1 + lhs.getSize() + rhs.getSize(), kMaxSize + 1);
    atoms.push_back({kind, static_cast<unsigned>(atoms.size()), size, lhs, rhs});
    atom = &atoms.back();
  }
  return Expr(atom);
}

Expr Algebra::mul(const Expr &a, const Expr &b) {
  if (std::optional<Wide> factor = a.getConstant())
    return b * *factor;
  if (std::optional<Wide> factor = b.getConstant())
    return a * *factor;
  return getCompound(Atom::Product, a, b);
}

Expr Algebra::div(const Expr &a, const Expr &divisor) {
  Expr whole, rest = a;
  // Whole multiples of a constant leave the quotient, so that equal quotients have one form.
  if (Wide constant = divisor.getConstant().value_or(0); constant > 0 && !a.unknown) {
    whole = floorDivide(a.offset, constant);
    for (auto [atom, factor] : a.terms)
      if (factor % constant == 0)
        whole.terms.push_back({atom, factor / constant});
    rest = a - whole * constant;
  }
  Range range = getRange(rest) / getRange(divisor);
  return whole + (range.lo == range.hi ? range.lo : getCompound(Atom::Quotient, rest, divisor));
}

Expr Algebra::min(const Expr &a, const Expr &b) {
  return proveOrdered(a, b) ? a : proveOrdered(b, a) ? b : getCompound(Atom::Min, a, b);
}

Expr Algebra::max(const Expr &a, const Expr &b) {
  return proveOrdered(b, a) ? a : proveOrdered(a, b) ? b : getCompound(Atom::Max, a, b);
}

Range Algebra::getRange(const Atom &atom) const {
  Range implied = atom.kind == Atom::Symbol
                      ? atom.declared
                      : combine(atom.kind, getRange(atom.lhs), getRange(atom.rhs));
  Range known = facts.ranges.lookup(&atom);
  return {std::max(implied.lo, known.lo), std::min(implied.hi, known.hi)};
}

Range Algebra::getRange(const Expr &expr) const {
  if (expr.unknown)
    return {};
  Range sum{expr.offset, expr.offset};
  for (auto [atom, factor] : expr.terms)
    sum = sum + getRange(*atom) * Range{factor, factor};
  return sum;
}

//===------------------------------------------------------------------------------------------===//
// Proofs
//===------------------------------------------------------------------------------------------===//

bool Algebra::proveOrdered(const Expr &a, const Expr &b) const {
  int steps = kMaxProofSteps;
  return proveNonNegative(b - a, steps);
}

bool Algebra::proveNonNegative(const Expr &expr, int &steps) const {
  Range range = getRange(expr);
  if (range.lo >= 0)
    return true;
  if (range.hi < 0 || --steps < 0)
    return false;
  if (expr.terms.size() > 1) {
    auto [primitive, common] = expr.getPrimitive();
    if (auto floor = facts.floors.find(primitive);
        floor != facts.floors.end() && floor->second + floorDivide(expr.offset, common) >= 0)
      return true;
  }
  return llvm::any_of(llvm::reverse(expr.terms), [&](Expr::Term term) {
    return steps >= 0 && proveWithout(expr, term, steps);
  });
}

/// Replaces one term by a bound on it. An integer e is not negative if d * e > -d for some d > 0,
/// which is what the constants below add.
bool Algebra::proveWithout(const Expr &expr, Expr::Term term, int &steps) const {
  const Atom &atom = *term.atom;
  llvm::ArrayRef<Expr> relations;
  if (auto found = facts.relations.find(&atom); found != facts.relations.end())
    relations = found->second;
  for (const Expr &relation : llvm::reverse(relations.take_back(kMaxRelationsTried))) {
    Wide factor = getFactor(relation, &atom), scale = magnitude(factor);
    if ((factor < 0) == (term.factor < 0) &&
        proveNonNegative(expr * scale - relation * magnitude(term.factor) + (scale - 1), steps))
      return true;
  }

  Expr rest = expr - Expr(&atom) * term.factor;
  auto proveWith = [&](const Expr &bound) {
    return proveNonNegative(rest + bound * term.factor, steps);
  };
  if (atom.kind == Atom::Min || atom.kind == Atom::Max) {
    if ((atom.kind == Atom::Min) == (term.factor > 0))
      return proveWith(atom.lhs) && proveWith(atom.rhs);
    return proveWith(atom.lhs) || proveWith(atom.rhs);
  }
  if (atom.kind != Atom::Quotient)
    return false;
  if (std::optional<Wide> divisor = atom.rhs.getConstant()) {
    Expr scaledBound = term.factor < 0 ? atom.lhs : atom.lhs - (*divisor - 1);
    return proveNonNegative(rest * *divisor + scaledBound * term.factor + (*divisor - 1), steps);
  }
  return term.factor < 0 && getRange(atom.lhs).lo >= 0 && proveWith(atom.lhs);
}

llvm::SmallVector<Expr, 2> Algebra::learnOrdered(const Expr &a, const Expr &b) {
  llvm::SmallVector<Expr, 2> news;
  learnNonNegative(b - a, news);
  return news;
}

void Algebra::learnNonNegative(const Expr &expr, llvm::SmallVectorImpl<Expr> &news) {
  if (getRange(expr).lo >= 0)
    return;
  if (expr.terms.empty())
    return news.push_back(expr);
  // Even a fact that is not new is recorded, since its proof may not be found again.
  bool isNew = !proveOrdered(0, expr);
  auto [primitive, common] = expr.getPrimitive();
  Expr fact = primitive + floorDivide(expr.offset, common);
  if (fact.terms.size() > 1) {
    Wide &floor = facts.floors.try_emplace(primitive, -fact.offset).first->second;
    floor = std::max(floor, -fact.offset);
    if (!isNew)
      return;
    for (Expr::Term term : fact.terms)
      facts.relations[term.atom].push_back(fact);
    return news.push_back(fact);
  }

  // A bound on one atom is put as a bound on its parts where that says the same.
  const Atom &atom = *fact.terms[0].atom;
  Wide sign = fact.terms[0].factor, offset = fact.offset;
  llvm::SmallVector<Expr, 2> parts;
  if (atom.kind == (sign > 0 ? Atom::Min : Atom::Max))
    parts = {atom.lhs * sign + offset, atom.rhs * sign + offset};
  else if (Wide divisor = atom.rhs.getConstant().value_or(0);
           atom.kind == Atom::Quotient && divisor)
    parts = {atom.lhs * sign + Expr(offset) * divisor + (sign > 0 ? 0 : divisor - 1)};
  if (isNew && (parts.empty() || !llvm::all_of(parts, std::mem_fn(&Expr::isSmall))))
    news.push_back(fact);
  else if (isNew)
    for (const Expr &part : parts)
      learnNonNegative(part, news);

  Range &known = facts.ranges[&atom];
  if (sign > 0)
    known.lo = std::max(known.lo, -offset);
  else
    known.hi = std::min(known.hi, offset);
}

} // namespace mlir::tile
