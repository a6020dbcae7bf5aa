// A plan's arithmetic gives the bits that the ops' folders give, which work on APInt and APFloat.

#include "Harness.h"

#include "mlir/Parser/Parser.h"
#include "tile/Dialect/Tile/IR/TileDialect.h"

#include <random>

namespace mlir::tile::runtime::test {
namespace {

/// The edges of every width, a few ordinary numbers, and random bits.
std::vector<APInt> getSamples(Type type) {
  unsigned bits = type.getIntOrFloatBitWidth();
  std::vector<APInt> samples;
  auto add = [&](uint64_t word) { samples.push_back(APInt(64, word).trunc(bits)); };
  if (auto real = dyn_cast<FloatType>(type)) {
    for (double number :
         {0.0,      1.0,         0.5,    2.5,     3.5,     1.0 / 3, 127.5,
          255.5,    448.0,       464.0,  65519.0, 65520.0, 0x1p-9,  0x3p-11,
          0x1p-25,  0x1p-140,    0x1p31, 0x1p63,  0x1p64,  1e300,   0x1.0020000001p0,
          HUGE_VAL, std::nan("")})
      for (APFloat value : {APFloat(number), APFloat(-number)}) {
        bool inexact = false;
        value.convert(real.getFloatSemantics(), APFloat::rmNearestTiesToEven, &inexact);
        samples.push_back(value.bitcastToAPInt());
      }
  } else {
    for (uint64_t word : {0UL, 1UL, 2UL, 7UL, bits - 1UL, 0UL + bits, 64UL, 1UL << (bits - 1),
                          (1UL << (bits - 1)) - 1, (1UL << 62) + (1UL << 38) + 1}) {
      add(word);
      add(-word);
    }
  }
  std::mt19937_64 random(bits);
  for (int k = 0; k < 6; ++k)
    add(random());
  return samples;
}

class Arithmetic : public testing::Test {
protected:
  Arithmetic() { context.loadDialect<TileDialect>(); }

  /// `ops` use `%a` and perhaps `%b`, of the type `from`. Each is checked on every pair of samples
  /// for which it folds.
  void check(const std::string &from, const std::vector<std::string> &ops) {
    std::string body;
    for (auto [number, op] : llvm::enumerate(ops))
      body += llvm::formatv("%r{0} = {1}\n", number, op);
    OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(
        llvm::formatv("tile.kernel @k(%a: {0}, %b: {0}) {{ {1} tile.grid () in () {{} }", from,
                      body)
            .str(),
        &context);
    ASSERT_TRUE(module);
    Block &block = module->getBody()->front().getRegion(0).front();
    auto results =
        llvm::map_to_vector(llvm::drop_end(block), [](Operation &op) { return op.getResult(0); });

    Type type = block.getArgument(0).getType();
    std::string names, types;
    for (auto [number, result] : llvm::enumerate(results)) {
      names += llvm::formatv("{0}%r{1}", number ? ", " : "", number);
      types += llvm::formatv("{0}{1}", number ? ", " : "", result.getType());
    }
    PlannedKernel kernel(
        {llvm::formatv("%x: i{0}, %y: i{0}", type.getIntOrFloatBitWidth()),
         llvm::formatv(
             "%a = arith.bitcast %x : i{0} to {1}\n%b = arith.bitcast %y : i{0} to {1}\n{2}",
             type.getIntOrFloatBitWidth(), from, body),
         "%c1 for %c1 with " + names + " : " + types});

    std::vector<int> folded(ops.size());
    std::vector<APInt> samples = getSamples(type);
    for (const APInt &a : samples)
      for (const APInt &b : samples) {
        ASSERT_EQ(kernel.launch({a.getZExtValue(), b.getZExtValue()}), "ok");
        std::vector<int64_t> words = kernel.getLast(ops.size());
        for (auto [number, result] : llvm::enumerate(results)) {
          Attribute expected =
              fold(result.getDefiningOp(), toAttribute(type, a), toAttribute(type, b));
          folded[number] += static_cast<bool>(expected);
          ASSERT_TRUE(!expected || agree(words[number], expected))
              << ops[number] << " of bits " << a.getZExtValue() << " and " << b.getZExtValue()
              << " gives " << words[number] << ", not " << llvm::formatv("{0}", expected).str();
        }
      }
    for (auto [op, count] : llvm::zip_equal(ops, folded))
      EXPECT_GT(count, 0) << op << " never folds";
  }

private:
  static Attribute toAttribute(Type type, const APInt &bits) {
    if (auto real = dyn_cast<FloatType>(type))
      return FloatAttr::get(type, APFloat(real.getFloatSemantics(), bits));
    return IntegerAttr::get(type, bits);
  }

  static Attribute fold(Operation *op, Attribute a, Attribute b) {
    auto read = [&](Value operand) {
      return cast<BlockArgument>(operand).getArgNumber() == 0 ? a : b;
    };
    auto operands = llvm::map_to_vector(op->getOperands(), read);
    // Upstream leaves a shift by the width or more undefined.
    if (isa<arith::ShLIOp, arith::ShRSIOp, arith::ShRUIOp>(op))
      if (APInt count = cast<IntegerAttr>(b).getValue(); count.uge(count.getBitWidth()))
        return {};
    SmallVector<OpFoldResult> results;
    if (failed(op->fold(operands, results)) || results.empty())
      return {};
    return isa<Value>(results[0]) ? read(cast<Value>(results[0])) : cast<Attribute>(results[0]);
  }

  static bool agree(int64_t word, Attribute expected) {
    if (auto integer = dyn_cast<IntegerAttr>(expected))
      return word ==
             (integer.getType().isInteger(1) ? integer.getValue().isOne() : integer.getInt());
    APFloat real = cast<FloatAttr>(expected).getValue();
    APInt bits = real.bitcastToAPInt();
    if (real.isNaN())
      return APFloat(real.getSemantics(), APInt(64, word).trunc(bits.getBitWidth())).isNaN();
    return word == bits.getSExtValue();
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
};

TEST_F(Arithmetic, Integers) {
  for (std::string type : {"i1", "i8", "i32", "i64"}) {
    std::vector<std::string> ops;
    for (const char *name : {"addi", "subi", "muli", "divui", "remui", "shli", "shrsi", "shrui",
                             "andi", "ori", "xori", "minsi", "maxsi", "minui", "maxui"})
      ops.push_back(llvm::formatv("arith.{0} %a, %b : {1}", name, type));
    for (const char *name : {"eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"})
      ops.push_back(llvm::formatv("arith.cmpi {0}, %a, %b : {1}", name, type));
    if (type != "i1") {
      for (const char *name : {"divsi", "remsi", "floordivsi", "ceildivsi", "ceildivui"})
        ops.push_back(llvm::formatv("arith.{0} %a, %b : {1}", name, type));
      ops.push_back("math.absi %a : " + type);
      ops.push_back("arith.trunci %a : " + type + " to i1");
      for (const char *to : {"f8E4M3FN", "bf16", "f16", "f32", "f64"})
        for (const char *sign : {"", "unsigned"})
          ops.push_back(llvm::formatv("tile.cast {0} %a : {1} to {2}", sign, type, to));
    }
    if (type == "i32" || type == "i64")
      for (const char *name : {"div", "cdiv", "mod", "shl", "shr"})
        for (const char *sign : {"", "unsigned"})
          ops.push_back(llvm::formatv("tile.{0} {1} %a, %b : {2}", name, sign, type));
    for (const char *name : {"extsi", "extui"})
      if (type != "i64")
        ops.push_back(llvm::formatv("arith.{0} %a : {1} to i64", name, type));
    for (const char *name : {"sitofp", "uitofp"})
      ops.push_back(llvm::formatv("arith.{0} %a : {1} to f32", name, type));
    check(type, ops);
  }
}

TEST_F(Arithmetic, Floats) {
  std::vector<std::string> types = {"f8E4M3FN", "f8E5M2", "f16", "bf16", "f32", "f64"};
  for (const std::string &type : types) {
    std::vector<std::string> ops;
    if (!type.starts_with("f8")) {
      for (const char *name : {"addf", "subf", "mulf", "divf", "remf", "maximumf", "minimumf"})
        ops.push_back(llvm::formatv("arith.{0} %a, %b : {1}", name, type));
      for (const char *name : {"arith.negf", "math.absf", "math.floor", "math.ceil"})
        ops.push_back(llvm::formatv("{0} %a : {1}", name, type));
    }
    for (const char *name : {"oeq", "one", "olt", "oge", "une", "ule", "ugt", "ord", "uno"})
      ops.push_back(llvm::formatv("arith.cmpf {0}, %a, %b : {1}", name, type));
    for (const std::string &to : types)
      if (to != type)
        ops.push_back(llvm::formatv("tile.cast %a : {0} to {1}", type, to));
    for (const char *to : {"i8", "i32", "i64"})
      for (const char *sign : {"", "unsigned"})
        ops.push_back(llvm::formatv("tile.cast {0} %a : {1} to {2}", sign, type, to));
    check(type, ops);
  }
}

TEST(Plan, MathFunctionsAreTheCLibrarys) {
  PlannedKernel kernel({"%a: f32, %b: f32",
                        "%log = math.log2 %a : f32  %power = math.powf %a, %b : f32\n"
                        "%fused = math.fma %b, %b, %a : f32  %nan = math.isnan %power : f32",
                        "%c1 for %c1 with %log, %power, %fused, %nan : f32, f32, f32, i1"});
  auto bits = [](float value) { return int64_t{std::bit_cast<int32_t>(value)}; };
  ASSERT_EQ(kernel.launch({16.0, 0.5}), "ok");
  EXPECT_THAT(kernel.getLast(4), testing::ElementsAre(bits(4), bits(4), bits(16.25), 0));
  ASSERT_EQ(kernel.launch({-1.0, 1 + 0x1p-23}), "ok");
  EXPECT_THAT(kernel.getLast(2), testing::ElementsAre(bits(0x1p-22F + 0x1p-46F), 1));
}

TEST(Plan, DivisorConstantsDivide) {
  std::mt19937_64 random(1);
  for (int bits : {32, 64}) {
    PlannedKernel kernel({"%d: i64", "%m, %s = tile.divisor %d bits " + std::to_string(bits),
                          "%c1 for %c1 with %m, %s : i64, i64"});
    uint64_t largest = (uint64_t{1} << (bits - 1)) - 1;
    std::vector<uint64_t> divisors = {1, 2, 3, 7, 64, 641, largest / 2 + 2, largest};
    for (int k = 0; k < 200; ++k)
      divisors.push_back(std::max<uint64_t>((random() & largest) >> (k % (bits - 1)), 1));
    for (uint64_t d : divisors) {
      ASSERT_EQ(kernel.launch({d}), "ok");
      auto multiplier = static_cast<uint64_t>(kernel.getLast(2)[0]);
      ASSERT_EQ(__uint128_t{multiplier} >> bits, 0);
      for (uint64_t n :
           {0UL, d - 1, d, largest, largest / d * d, largest / d * d - 1, random() & largest})
        ASSERT_EQ(((__uint128_t{n} * multiplier >> bits) + n) >> kernel.getLast(2)[1], n / d)
            << n << " / " << d;
    }
  }
}

} // namespace
} // namespace mlir::tile::runtime::test
