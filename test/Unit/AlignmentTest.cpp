// Checks each rule of divisibility and alignment against enumeration, with integers of 8 bits.

#include "Interpreter.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Parser/Parser.h"
#include "tile/Analysis/Alignment.h"
#include "tile/Compiler/Pipeline.h"
#include "llvm/Support/FormatVariadic.h"

#include <gtest/gtest.h>

using namespace mlir;
using namespace mlir::tile;
using llvm::formatv;

namespace {

constexpr int64_t kValues = 1 << kTestBits;

/// Defines an integer for each rule from `%a` and `%b`.
std::string writeRules() {
  std::string text;
  unsigned number = 0;
  for (const char *op :
       {"arith.addi", "arith.subi", "arith.muli", "arith.andi", "arith.ori", "arith.xori",
        "arith.minsi", "arith.maxsi", "arith.minui", "arith.maxui", "arith.remsi", "arith.remui",
        "arith.divsi", "arith.divui", "arith.shli", "arith.shrsi", "arith.shrui", "tile.shl"})
    text += formatv("%r{0} = {1} %a, %b : i32\n", number++, op);
  for (const char *op : {"tile.div", "tile.cdiv", "tile.mod", "tile.shr"})
    for (const char *sign : {"", "unsigned"})
      text += formatv("%r{0} = {1} {2} %a, %b : i32\n", number++, op, sign);
  return text + R"(
    %less = arith.cmpi slt, %a, %b : i32
    %chosen = arith.select %less, %a, %b : i32
    %signed = arith.extsi %a : i32 to i64
    %unsigned = arith.extui %a : i32 to i64
    %square = arith.muli %signed, %unsigned : i64
    %narrow = arith.trunci %square : i64 to i32
    %joined = scf.if %less -> i32 { scf.yield %a : i32 } else { scf.yield %b : i32 }
  )";
}

class AlignmentRules : public testing::Test {
protected:
  AlignmentRules() {
    DialectRegistry registry;
    registerDialects(registry);
    context.appendDialectRegistry(registry);
  }

  KernelOp parse(StringRef arguments, StringRef body) {
    module = parseSourceString<ModuleOp>(
        formatv("tile.kernel @k({0}) {{ tile.grid () in () {{ {1} } }", arguments, body).str(),
        &context);
    return *module->getOps<KernelOp>().begin();
  }

  /// Runs `body` for each `%a` that is a multiple of `step`, and each `%b` that is a multiple of
  /// `factor` or, if it is to be constant, `factor` itself. Notes the ops with known zero bits.
  void enumerate(StringRef body, int64_t step, int64_t factor, bool isConstant) {
    KernelOp kernel =
        parse("%x: i32, %y: i32",
              formatv("%step = arith.constant {0} : i32\n %a = arith.muli %x, %step : i32\n"
                      "%{1} = arith.constant {2} : i32\n {3}\n {4}",
                      step, isConstant ? "b" : "factor", factor,
                      isConstant ? "" : "%b = arith.muli %y, %factor : i32", body)
                  .str());
    Alignment alignment(kernel);
    for (int64_t x = 0; x < kValues / step; ++x) {
      for (int64_t y = 0; y < (isConstant ? 1 : kValues / factor); ++y) {
        Interpreter interpreter(kernel, {x, y});
        interpreter.observe = [&](Value value, int64_t number) {
          unsigned claimed = alignment.getZeroBits(value);
          if (claimed == 0)
            return;
          Operation *op = value.getDefiningOp();
          OperationName name = (op ? op : value.getParentBlock()->getParentOp())->getName();
          proven.insert(name);
          ASSERT_GE(llvm::countr_zero<uint64_t>(number), std::min(claimed, 64U))
              << name.getStringRef().str() << " gives " << number << " for a = " << x * step
              << " and b = " << (isConstant ? factor : y * factor);
        };
        interpreter.runPrograms();
        if (HasFailure())
          return;
      }
    }
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
  OwningOpRef<ModuleOp> module;
  DenseSet<OperationName> proven;
};

TEST_F(AlignmentRules, HoldForEveryOperand) {
  std::string rules = writeRules();
  for (int64_t step : {1, 2, 8, 64}) {
    for (int64_t factor : {1, 4, 16})
      enumerate(rules, step, factor, /*isConstant=*/false);
    for (int64_t constant : {-128, -8, -1, 0, 1, 2, 3, 4, 5, 6, 7, 8, 12, 16, 64, 127})
      enumerate(rules, step, constant, /*isConstant=*/true);
  }
  // A rule that claims nothing would hold too.
  module->walk([&](Operation *op) {
    if (op->getNumResults() == 1 && !op->getResult(0).getType().isInteger(1))
      EXPECT_TRUE(proven.contains(op->getName())) << op->getName().getStringRef().str();
  });
}

TEST_F(AlignmentRules, HoldRoundLoops) {
  const char *loop = R"(
    %end = arith.constant 40 : i32
    %last = scf.for %i = %a to %end step %b iter_args(%sum = %a) -> i32 : i32 {
      %one = arith.constant 1 : i32
      %next = arith.addi %sum, %one : i32
      scf.yield %next : i32
    })";
  for (int64_t step : {2, 16})
    for (int64_t factor : {4, 8})
      enumerate(loop, step, factor, /*isConstant=*/false);
  EXPECT_TRUE(proven.contains(OperationName(scf::ForOp::getOperationName(), &context)));
}

/// The largest power of two, up to a word, that divides each of `numbers`.
int64_t getCommonFactor(ArrayRef<int64_t> numbers) {
  int64_t bits = kMaxVectorBytes;
  for (int64_t number : numbers)
    bits |= number;
  return bits & -bits;
}

// The least multiples that the facts allow are the worst case, so the analysis must match them.
TEST_F(AlignmentRules, AreExactForViews) {
  constexpr int64_t kElementBytes = 2;
  for (int64_t form : llvm::seq<int64_t>(2 * 2 * 3 * 5 * 5)) {
    bool isAligned = form % 2 != 0;
    unsigned unitAxis = form / 2 % 2;
    int64_t scalarAxis = form / 4 % 3;
    std::array<int64_t, 2> starts = {1 << (form / 12 % 5), 1 << (form / 60)};
    KernelOp kernel = parse(
        formatv("%x: !tile.array<?x?xf16> {{tile.unit_stride = {0}{1}}, %n: i64", unitAxis,
                isAligned ? ", tile.aligned" : "")
            .str(),
        formatv("%c0 = arith.constant {0} : i64\n %i = arith.muli %n, %c0 : i64\n"
                "%c1 = arith.constant {1} : i64\n %j = arith.muli %n, %c1 : i64\n"
                "%v = tile.view %x[%i {2}, %j {3}] : !tile.array<?x?xf16> -> !tile.array<{4}?xf16>",
                starts[0], starts[1], scalarAxis == 0 ? "" : "to %n",
                scalarAxis == 1 ? "" : "to %n", scalarAxis == 2 ? "?x" : "")
            .str());
    ArrayAlignment known;
    kernel.walk([&](ViewOp view) { known = Alignment(kernel).getAlignment(view); });

    int64_t least = isAligned ? kMaxVectorBytes : kElementBytes;
    EXPECT_EQ(known.baseBytes, getCommonFactor({least, starts[unitAxis] * kElementBytes,
                                                starts[1 - unitAxis] * least}))
        << form;
    EXPECT_EQ(known.strideBytes, least) << form;
    std::optional<unsigned> left = scalarAxis == 2 ? unitAxis : 0;
    EXPECT_EQ(known.unitAxis, scalarAxis == unitAxis ? std::nullopt : left) << form;
  }
}

} // namespace
