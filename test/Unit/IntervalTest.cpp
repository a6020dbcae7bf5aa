// Checks each interval rule, and the prover, against enumeration at 8 bits.

#include "tile/Analysis/Interval.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

using namespace mlir::tile;
using Predicate = mlir::arith::CmpIPredicate;

namespace {

constexpr int kBits = 8;
constexpr int kEnds[] = {-128, -9, -1, 0, 1, 7, 8, 100, 127};

struct Span {
  int lo, hi;
};

std::vector<Span> getSpans() {
  std::vector<Span> spans;
  for (int lo : kEnds)
    for (int hi : kEnds)
      if (lo <= hi)
        spans.push_back({lo, hi});
  return spans;
}

/// How much the rules are told about the ends of an interval.
enum class Knowledge : uint8_t { Constants, Signs, Nothing };
constexpr Knowledge kKnowledge[] = {Knowledge::Constants, Knowledge::Signs, Knowledge::Nothing};

/// Symbols, and the values that they have.
struct World {
  Expr addEnd(int value, Knowledge knowledge) {
    if (knowledge == Knowledge::Constants)
      return value;
    Range range = Range::ofSigned(kBits);
    if (knowledge == Knowledge::Signs)
      (value >= 0 ? range.lo : range.hi) = std::clamp(value, -1, 1);
    Expr symbol = algebra.addSymbol("s", range);
    values[symbol.getAtom()] = value;
    return symbol;
  }

  Interval addInterval(Span span, Knowledge knowledge) {
    Expr lo = addEnd(span.lo, knowledge);
    return {lo, span.lo == span.hi ? lo : addEnd(span.hi, knowledge)};
  }

  Wide getValue(const Expr &expr) const {
    return evaluate(expr, [&](const Atom &atom, Wide implied) {
      return atom.kind == Atom::Symbol ? values.at(&atom) : implied;
    });
  }

  bool holds(const Interval &interval, Span span) const {
    return span.lo > span.hi ||
           (getValue(interval.lo) <= span.lo && span.hi <= getValue(interval.hi));
  }

  Algebra algebra;
  IntervalRules rules{algebra};
  std::map<const Atom *, Wide> values;
};

using Rule = std::function<Interval(const IntervalRules &, const Interval &, const Interval &)>;
/// The exact result for two operands, if there is one.
using Operation = std::function<std::optional<int>(int, int)>;

void check(const Rule &rule, const Operation &operation) {
  std::vector<std::optional<int>> table;
  for (int x = -128; x < 128; ++x)
    for (int y = -128; y < 128; ++y)
      table.push_back(operation(x, y));

  for (Span a : getSpans())
    for (Span b : getSpans()) {
      Span results{INT_MAX, INT_MIN};
      for (int x = a.lo; x <= a.hi; ++x)
        for (int y = b.lo; y <= b.hi; ++y)
          if (std::optional<int> result = table[(x + 128) * 256 + y + 128])
            results = {std::min(results.lo, *result), std::max(results.hi, *result)};
      for (Knowledge ofA : kKnowledge)
        for (Knowledge ofB : kKnowledge) {
          World world;
          Interval result = rule(world.rules, world.addInterval(a, ofA), world.addInterval(b, ofB));
          ASSERT_TRUE(world.holds(result, results))
              << "[" << a.lo << ", " << a.hi << "] and [" << b.lo << ", " << b.hi << "]";
        }
    }
}

int floorDiv(int x, int y) { return y == 0 ? 0 : static_cast<int>(std::floor(1.0 * x / y)); }
bool isCount(int y) { return 0 <= y && y < kBits; }

bool compare(Predicate predicate, int x, int y) {
  return mlir::arith::applyCmpPredicate(predicate, llvm::APInt(kBits, x, true),
                                        llvm::APInt(kBits, y, true));
}

TEST(Interval, Sums) {
  check([](auto &, auto &a, auto &b) { return a + b; }, std::plus<>());
  check([](auto &, auto &a, auto &b) { return a - b; }, std::minus<>());
}

TEST(Interval, Products) { check(&IntervalRules::mul, std::multiplies<>()); }

TEST(Interval, Choices) {
  check(&IntervalRules::min, [](int x, int y) { return std::min(x, y); });
  check(&IntervalRules::max, [](int x, int y) { return std::max(x, y); });
  check(&IntervalRules::join, [](int x, int y) { return (x + y) % 2 ? x : y; });
}

TEST(Interval, Signs) {
  check([](auto &rules, auto &a, auto &) { return rules.abs(a); },
        [](int x, int) { return std::abs(x); });
  check([](auto &rules, auto &a, auto &) { return rules.asUnsigned(a, kBits); },
        [](int x, int) { return x & 255; });
}

TEST(Interval, Quotients) {
  check(&IntervalRules::floorDiv, floorDiv);
  check(&IntervalRules::ceilDiv, [](int x, int y) { return -floorDiv(-x, y); });
  check(&IntervalRules::truncDiv, [](int x, int y) { return y == 0 ? 0 : x / y; });
}

TEST(Interval, Remainders) {
  check(&IntervalRules::mod, [](int x, int y) { return y == 0 ? 0 : x - floorDiv(x, y) * y; });
  check(&IntervalRules::rem, [](int x, int y) { return y == 0 ? 0 : x % y; });
}

TEST(Interval, Shifts) {
  check([](auto &rules, auto &a, auto &b) { return rules.shiftLeft(a, b, kBits); },
        [](int x, int y) { return isCount(y) ? x * (1 << y) : 0; });
  check([](auto &rules, auto &a, auto &b) { return rules.shiftRight(a, b, kBits); },
        [](int x, int y) { return x >> (isCount(y) ? y : kBits); });
  check([](auto &rules, auto &a,
           auto &b) { return rules.shiftRight(rules.asUnsigned(a, kBits), b, kBits); },
        [](int x, int y) { return isCount(y) ? (x & 255) >> y : 0; });
}

TEST(Interval, Bits) {
  check(&IntervalRules::bitAnd, std::bit_and<>());
  check(&IntervalRules::bitOr, std::bit_or<>());
  check(&IntervalRules::bitOr, std::bit_xor<>());
}

TEST(Interval, Comparisons) {
  for (uint64_t number = 0; number <= mlir::arith::getMaxEnumValForCmpIPredicate(); ++number) {
    auto predicate = static_cast<Predicate>(number);
    SCOPED_TRACE(mlir::arith::stringifyCmpIPredicate(predicate).str());
    check([&](auto &rules, auto &a, auto &b) { return rules.constrain(predicate, a, b); },
          [&](int x, int y) { return compare(predicate, x, y) ? std::optional(x) : std::nullopt; });
    check(
        [&](auto &rules, auto &a, auto &b) {
          std::optional<bool> outcome = rules.decide(predicate, a, b);
          return outcome ? Interval(Expr(*outcome)) : Interval(0, 1);
        },
        [&](int x, int y) { return compare(predicate, x, y); });
  }
}

/// What is proven from random facts must hold wherever they do, and the conditions that a fact is
/// reduced to must say exactly what it does.
TEST(Algebra, ProofsHoldForEveryValue) {
  std::mt19937 random(1);
  auto draw = [&](int lo, int hi) { return std::uniform_int_distribution(lo, hi)(random); };
  int proofs = 0;
  for (int trial = 0; trial < 300; ++trial) {
    World world;
    Algebra &algebra = world.algebra;
    Expr m = algebra.addSymbol("m", {-8, 7}), n = algebra.addSymbol("n", {0, 15});
    // Each expression comes with its value at each of the 256 points, computed here.
    std::vector<std::pair<Expr, std::vector<int>>> pool = {{m, {}}, {n, {}}};
    for (int point = 0; point < 256; ++point) {
      pool[0].second.push_back(point / 16 - 8);
      pool[1].second.push_back(point % 16);
    }
    auto pick = [&] { return pool[draw(0, static_cast<int>(pool.size()) - 1)]; };
    auto grow = [&] {
      auto [a, xs] = pick();
      auto [b, ys] = pick();
      int kind = draw(0, 6), k = draw(2, 5), c = draw(-4, 4);
      Expr results[] = {a * c + b + k,     a - b,
                        algebra.div(a, k), algebra.div(a, algebra.max(b, 1)),
                        algebra.min(a, b), algebra.max(a, b + c),
                        algebra.mul(a, m)};
      for (int point = 0; point < 256; ++point) {
        int x = xs[point], y = ys[point];
        int values[] = {x * c + y + k,       x - y,
                        floorDiv(x, k),      floorDiv(x, std::max(y, 1)),
                        std::min(x, y),      std::max(x, y + c),
                        x * (point / 16 - 8)};
        xs[point] = values[kind];
      }
      pool.push_back({results[kind], xs});
    };

    std::vector<bool> possible(256, true);
    for (int round = 0; round < 3; ++round) {
      for (int count = 0; count < 3; ++count)
        grow();
      auto [a, xs] = pick();
      auto [b, ys] = pick();
      int slack = draw(0, 6);
      llvm::SmallVector<Expr, 2> margins = algebra.learnOrdered(a, b + slack);
      for (int point = 0; point < 256; ++point) {
        world.values = {{m.getAtom(), point / 16 - 8}, {n.getAtom(), point % 16}};
        bool met = llvm::all_of(margins, [&](const Expr &e) { return world.getValue(e) >= 0; });
        ASSERT_TRUE(!possible[point] || met == (xs[point] <= ys[point] + slack)) << trial;
        possible[point] = possible[point] && met;
      }
    }
    for (auto &[a, xs] : pool)
      for (auto &[b, ys] : pool)
        for (int slack = -1; slack <= 1; ++slack) {
          if (!algebra.proveOrdered(a, b + slack))
            continue;
          ++proofs;
          for (int point = 0; point < 256; ++point)
            ASSERT_TRUE(!possible[point] || xs[point] <= ys[point] + slack) << trial;
        }
  }
  EXPECT_GT(proofs, 20000);
}

} // namespace
