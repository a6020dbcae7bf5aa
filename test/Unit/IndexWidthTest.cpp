// Checks bounds, masks, grids and narrowing on random kernels, with a narrow width of 8 bits.

#include "Interpreter.h"

#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "tile/Analysis/Bounds.h"
#include "tile/Dialect/Tile/IR/Annotations.h"
#include "tile/Dialect/Tile/Transforms/Passes.h"
#include "llvm/Support/FormatVariadic.h"

#include <gtest/gtest.h>

#include <random>

using namespace mlir;
using namespace mlir::tile;
using llvm::formatv;

namespace {

/// Writes a kernel of two arrays and two scalars, in which every loop is short.
class Generator {
public:
  explicit Generator(unsigned seed) : random(seed) {}

  std::string write() {
    text =
        formatv("tile.kernel @k(%x: {0}, %y: {1}, %a: i64, %b: i64) attributes {{{2}} {{\n", kWide,
                kNarrow, choose({"", "", "max_grid = 2", "group = 2", "group = 3, max_grid = 5"}));
    scope = {"%a", "%b", define("tile.dim %x, 0 : {0}", kWide),
             define("tile.dim %y, 0 : {0}", kNarrow)};
    for (int count = draw(0, 3); count > 0; --count)
      scope.push_back(arithmetic());
    if (draw(0, 2) == 0)
      line("tile.require {0}, \"order\"", condition());
    if (draw(0, 3) == 0)
      line("tile.require {0}, \"multiple\"",
           define("arith.cmpi eq, {0}, {1} : i64",
                  apply("tile.mod", scope[draw(0, 3)], constant(draw(2, 4))), constant(0)));

    SmallVector<std::string> extents, coordinates;
    for (int rank = draw(1, 3), axis = 0; axis < rank; ++axis) {
      std::string tiles = draw(0, 1) ? apply("tile.cdiv", pick(), constant(draw(1, 4))) : pick();
      extents.push_back(apply("arith.minsi", tiles, constant(draw(2, 12 / rank / rank + 2))));
      coordinates.push_back(name());
    }
    line("tile.grid ({0}) in ({1}) {{", llvm::join(coordinates, ", "), llvm::join(extents, ", "));
    scope.append(coordinates);
    for (const std::string &coordinate : coordinates)
      line("tile.store {0}, %x[{1}] : i64, {2}", coordinate, coordinates[0], kWide);
    block(12, 2);
    return text + "}\n}\n";
  }

  int draw(int lo, int hi) { return std::uniform_int_distribution(lo, hi)(random); }

  /// Mostly small, and often at the edge of a width.
  int64_t drawNumber() {
    constexpr int64_t kEdges[] = {127, 128, -128,      -129,      126,
                                  64,  255, INT64_MAX, INT64_MIN, 1LL << 40};
    int kind = draw(0, 9);
    return kind < 6 ? draw(0, 8) : kind < 8 ? draw(-20, 40) : kEdges[draw(0, 9)];
  }

private:
  static constexpr const char *kWide = "!tile.array<?xi64>", *kNarrow = "!tile.array<?xi8>";

  const char *choose(ArrayRef<const char *> choices) {
    return choices[draw(0, static_cast<int>(choices.size()) - 1)];
  }
  std::string name() { return formatv("%v{0}", names++); }
  template <typename... Args>
  void line(const char *format, const Args &...args) {
    text += formatv(false, format, args...).str() + "\n";
  }
  template <typename... Args>
  std::string define(const char *format, const Args &...args) {
    std::string result = name();
    line("{0} = {1}", result, formatv(false, format, args...).str());
    return result;
  }
  std::string constant(int64_t value) { return define("arith.constant {0} : i64", value); }
  std::string apply(const char *op, const std::string &a, const std::string &b) {
    return define("{0} {1}, {2} : i64", op, a, b);
  }
  /// Recent values are the likeliest.
  std::string pick() {
    int last = static_cast<int>(scope.size()) - 1;
    return scope[std::max(draw(0, last), draw(0, last))];
  }
  std::string operand() { return draw(0, 2) ? pick() : constant(drawNumber()); }

  std::string condition() {
    std::string a = pick(), b = operand();
    std::string test = define("arith.cmpi {0}, {1}, {2} : i64",
                              choose({"eq", "ne", "slt", "sle", "sgt", "sge", "ult", "uge"}), a, b);
    return draw(0, 4) ? test
                      : define("{0} {1}, {2} : i1", choose({"arith.andi", "arith.ori"}), test,
                               condition());
  }

  std::string arithmetic() {
    std::string a = pick(), b = operand();
    switch (draw(0, 12)) {
    case 12:
      return draw(0, 1) ? apply("arith.subi", apply("arith.maxsi", a, b), b)
                        : apply("arith.subi", a, apply("arith.minsi", a, b));
    case 0:
      return define("arith.select {0}, {1}, {2} : i64", condition(), a, b);
    case 1:
      return define("{0} {1} : i8 to i64", choose({"arith.extsi", "arith.extui"}),
                    define("arith.trunci {0} : i64 to i8", a));
    case 2:
      return draw(0, 1) ? define("math.absi {0} : i64", a)
                        : define("arith.extui {0} : i1 to i64", condition());
    case 3:
      return apply(choose({"arith.divsi", "arith.remsi", "arith.divui", "arith.remui",
                           "arith.floordivsi", "arith.ceildivsi", "arith.ceildivui", "arith.shli",
                           "arith.shrsi", "arith.shrui"}),
                   a, constant(draw(1, 9)));
    case 4:
    case 5:
      return apply(
          choose({"tile.div", "tile.cdiv", "tile.mod", "tile.shl", "tile.shr", "tile.div unsigned",
                  "tile.cdiv unsigned", "tile.mod unsigned", "tile.shr unsigned"}),
          a, b);
    case 6:
    case 7:
      return apply(choose({"arith.andi", "arith.ori", "arith.xori", "arith.minsi", "arith.maxsi",
                           "arith.minui", "arith.maxui"}),
                   a, b);
    default:
      return apply(choose({"arith.addi", "arith.addi", "arith.subi", "arith.muli"}), a, b);
    }
  }

  std::string array() {
    if (draw(0, 1))
      return "%x";
    std::string lo = operand(), hi = pick();
    std::string view = define("tile.view %x[{0} to {1}] : {2} -> {2}", lo, hi, kWide);
    return draw(0, 1) ? view : define("tile.pick {0} of %x, {1} : {2}", pick(), view, kWide);
  }

  /// Writes statements that see `arguments`, and gives a value that often follows from the first.
  std::string region(ArrayRef<std::string> arguments, int depth) {
    size_t outer = scope.size();
    scope.append(arguments.begin(), arguments.end());
    block(4, depth - 1);
    std::string result = pick();
    if (draw(0, 2)) {
      result = apply(choose({"arith.addi", "arith.addi", "arith.subi", "arith.maxsi"}),
                     arguments[0], operand());
      if (draw(0, 2) == 0)
        result = define("arith.select {0}, {1}, {2} : i64", condition(), result, operand());
    }
    scope.truncate(outer);
    return result;
  }

  std::string controlFlow(int depth) {
    std::string result = name(), carried = name(), counter = name(), start = operand();
    switch (draw(0, 3)) {
    case 0:
      line("{0} = scf.if {1} -> i64 {{", result, condition());
      line("scf.yield {0} : i64\n} else {{", region(start, depth));
      line("scf.yield {0} : i64\n}", region(start, depth));
      return result;
    case 1: {
      // The counter ends the loop; the test on the carried value may bound it.
      std::string zero = constant(0), limit = operand(), next = name(), seen = name();
      line("{0}:2 = scf.while ({1} = {2}, {3} = {4}) : (i64, i64) -> (i64, i64) {{", result,
           carried, start, counter, zero);
      std::string goesOn = define("arith.cmpi slt, {0}, {1} : i64", counter, constant(4));
      std::string inRange =
          define("arith.cmpi {0}, {1}, {2} : i64", choose({"slt", "sge", "ne"}), carried, limit);
      line("scf.condition({0}) {1}, {2} : i64, i64",
           define("arith.andi {0}, {1} : i1", goesOn, inRange), carried, counter);
      line("} do {{\n^bb0({0}: i64, {1}: i64):", next, seen);
      std::string yielded = region({next, seen}, depth);
      line("scf.yield {0}, {1} : i64, i64\n}", yielded, apply("arith.addi", seen, constant(1)));
      return result + "#0";
    }
    default: {
      std::string lo = operand(),
                  step = draw(0, 2) ? constant(draw(1, 3)) : apply("arith.maxsi", pick(), "%a");
      std::string hi = apply("arith.minsi", operand(), apply("arith.addi", lo, constant(5)));
      line("{0} = scf.for {1} = {2} to {3} step {4} iter_args({5} = {6}) -> (i64) : i64 {{", result,
           counter, lo, hi, step, carried, start);
      line("scf.yield {0} : i64\n}", region({carried, counter}, depth));
      return result;
    }
    }
  }

  void block(int statements, int depth) {
    for (; statements > 0; --statements) {
      int kind = draw(0, 19);
      if (kind < 3 && depth > 0)
        scope.push_back(controlFlow(depth));
      else if (kind == 3)
        scope.push_back(define("arith.extsi {0} : i8 to i64",
                               define("tile.load %y[{0}] : {1} -> i8", pick(), kNarrow)));
      else if (kind == 4)
        scope.push_back(draw(0, 1) ? define("tile.load %x[{0}] : {1} -> i64", pick(), kWide)
                                   : define("tile.dim {0}, 0 : {1}", array(), kWide));
      else
        scope.push_back(arithmetic());
      if (draw(0, 2) == 0) {
        std::string target = array();
        line("tile.store {0}, {1}[{2}] : i64, {3}", scope[0], target, scope.back(), kWide);
      }
    }
  }

  std::mt19937 random;
  std::string text;
  SmallVector<std::string> scope;
  unsigned names = 0;
};

class RandomKernels : public testing::Test {
protected:
  static constexpr unsigned kKernels = 250, kLaunches = 12;

  RandomKernels() {
    context.loadDialect<TileDialect>();
    context.getDiagEngine().registerHandler([](Diagnostic &diagnostic) {
      EXPECT_NE(diagnostic.getSeverity(), DiagnosticSeverity::Error) << diagnostic.str();
    });
  }

  static KernelOp getKernel(ModuleOp module) { return cast<KernelOp>(module.getBody()->front()); }

  static SmallVector<int64_t> drawArguments(Generator &generator) {
    int64_t length = generator.drawNumber() & INT64_MAX;
    return {length, generator.draw(0, 1) ? length : generator.draw(0, 9), generator.drawNumber(),
            generator.drawNumber()};
  }

  OwningOpRef<ModuleOp> compile(ModuleOp source, ArrayRef<StringRef> attributes) {
    OwningOpRef<ModuleOp> module = source.clone();
    for (StringRef name : attributes)
      getKernel(*module)->setAttr(name, UnitAttr::get(&context));
    PassManager passes(&context);
    passes.addPass(createSetTargetPass());
    OpPassManager &kernel = passes.nest<KernelOp>();
    kernel.addPass(createRemoveMasksPass());
    kernel.addPass(createCapGridPass());
    kernel.addPass(createSelectIndexWidthPass({.narrowBits = kTestBits}));
    kernel.addPass(createExpandCoordinatesPass());
    kernel.addPass(createNormalizeLoopsPass());
    EXPECT_TRUE(succeeded(passes.run(*module)));
    return module;
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
};

TEST_F(RandomKernels, StayWithinTheirBounds) {
  size_t checked = 0;
  for (unsigned seed = 0; seed < kKernels; ++seed) {
    Generator generator(seed);
    std::string text = generator.write();
    auto module = parseSourceString<ModuleOp>(text, &context);
    ASSERT_TRUE(module) << text;
    KernelOp kernel = getKernel(*module);
    Bounds bounds(kernel, kTestBits, [&](Value) { return seed % 2 == 0; });

    for (unsigned launch = 0; launch < kLaunches; ++launch) {
      SmallVector<int64_t> arguments = drawArguments(generator);
      Interpreter interpreter(kernel, arguments);
      auto getValue = [&](const Expr &expr) {
        return evaluate(expr, [&](const Atom &atom, Wide implied) -> Wide {
          return atom.kind == Atom::Symbol ? interpreter.get(bounds.getSource(&atom).value)
                                           : implied;
        });
      };
      if (!interpreter.runPrologue() || llvm::any_of(bounds.getConditions(), [&](auto &condition) {
            return getValue(condition.margin) < 0;
          }))
        continue;
      Value outside;
      interpreter.observe = [&](Value value, int64_t number) {
        Interval interval = bounds.get(value);
        ++checked;
        if (!outside && (number < getValue(interval.lo) || number > getValue(interval.hi)))
          outside = value;
      };
      interpreter.runPrograms();
      ASSERT_FALSE(outside) << "line " << cast<FileLineColLoc>(outside.getLoc()).getLine()
                            << " with " << testing::PrintToString(arguments) << "\n"
                            << text;
    }
  }
  EXPECT_GT(checked, 200000u);
}

TEST_F(RandomKernels, StoreTheSameInEveryVariantWhoseGuardsHold) {
  const SmallVector<StringRef> variants[] = {
      {}, {kWideValuesAttr}, {kWideOffsetsAttr}, {kWideValuesAttr, kWideOffsetsAttr, kStridedAttr}};
  unsigned passed[4] = {}, failed[4] = {};
  for (unsigned seed = 0; seed < kKernels; ++seed) {
    Generator generator(seed);
    std::string text = generator.write();
    auto source = parseSourceString<ModuleOp>(text, &context);
    ASSERT_TRUE(source) << text;
    std::vector<OwningOpRef<ModuleOp>> modules;
    for (ArrayRef<StringRef> attributes : variants)
      modules.push_back(compile(*source, attributes));
    ASSERT_FALSE(HasFailure()) << text;

    for (unsigned launch = 0; launch < kLaunches; ++launch) {
      SmallVector<int64_t> arguments = drawArguments(generator);
      Interpreter reference(getKernel(*source), arguments);
      if (!reference.runPrologue())
        continue;
      reference.runPrograms();
      for (auto [number, module] : llvm::enumerate(modules)) {
        Interpreter variant(getKernel(*module), arguments);
        ASSERT_TRUE(variant.runPrologue());
        ++(variant.failedGuards.empty() ? passed : failed)[number];
        if (!variant.failedGuards.empty())
          continue;
        variant.runPrograms();
        ASSERT_TRUE(!variant.broken && variant.stores == reference.stores)
            << "variant " << number << " with " << testing::PrintToString(arguments) << ", line "
            << (variant.broken ? cast<FileLineColLoc>(variant.broken->getLoc()).getLine() : 0)
            << "\n"
            << text;
      }
    }
  }
  EXPECT_GT(passed[0], 500u);
  EXPECT_GT(failed[0], failed[1]);
  EXPECT_GT(failed[0], failed[2]);
  EXPECT_EQ(failed[3], 0u);
}

} // namespace
