// Runs each chip's shuffles and matrix instructions, as the vendor conversions lower them.

#include "Simulator/Harness.h"
#include "tile/Target/Chip.h"
#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <cstring>
#include <random>

using namespace llvm;
using namespace mlir::tile;

namespace {

TEST(Instructions, ShufflesAndBallots) {
  for (const Chip &chip : getChips()) {
    auto lanes = static_cast<int32_t>(chip.warpSize);
    sim::TestKernel kernel{.target = chip.name.str(), .threads = 2 * chip.warpSize};
    std::vector<int32_t> expected;
    auto record = [&](const std::string &value, function_ref<int32_t(int32_t)> reference) {
      kernel.body += formatv(R"(
        %v{0} = {1}
        %p{0} = llvm.getelementptr %own_out[{0}] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i32
        simt.store %v{0}, %p{0} : i32, !llvm.ptr<1>)",
                             expected.size(), value);
      for (int32_t thread = 0; thread < kernel.threads; ++thread)
        expected.push_back(reference(thread));
    };
    for (int32_t mask = 0; mask < lanes; ++mask) {
      kernel.body += formatv("\n%mask{0} = arith.constant {0} : i32", mask);
      record(formatv("simt.shuffle xor %thread, %mask{0} : i32", mask),
             [&](int32_t thread) { return thread ^ mask; });
    }
    kernel.body += R"(
      %square = arith.muli %thread, %thread : i32
      %lane = arith.andi %square, %mask31 : i32
      %odd = arith.trunci %thread : i32 to i1
      %votes = simt.ballot %odd
      %count = math.ctpop %votes : i64)";
    record("simt.shuffle index %thread, %lane : i32",
           [&](int32_t thread) { return thread / lanes * lanes + thread * thread % 32; });
    record("simt.shuffle xor %thread, %lane : i32",
           [&](int32_t thread) { return thread ^ (thread * thread % 32); });
    record("arith.trunci %votes : i64 to i32", [](int32_t) { return ~0x55555555; });
    record("arith.trunci %count : i64 to i32", [&](int32_t) { return lanes / 2; });

    kernel.out.resize(expected.size());
    ASSERT_EQ(kernel.run(), "ok") << kernel.target;
    EXPECT_EQ(kernel.out, expected) << kernel.target;
  }
}

/// How an operand's elements are stored. They are integers that the format holds exactly.
struct Format {
  StringRef name;
  const fltSemantics *semantics;
  size_t bytes;
  int64_t least = -7, most = 7;

  uint64_t encode(int64_t value) const {
    return semantics ? APFloat(*semantics, itostr(value)).bitcastToAPInt().getZExtValue() : value;
  }
};

std::vector<Format> getFormats(MatrixInput input) {
  switch (input) {
  case MatrixInput::F16:
    return {{"f16", &APFloat::IEEEhalf(), 2}};
  case MatrixInput::BF16:
    return {{"bf16", &APFloat::BFloat(), 2}};
  case MatrixInput::Fp8:
    return {{"e4m3", &APFloat::Float8E4M3FN(), 1}, {"e5m2", &APFloat::Float8E5M2(), 1}};
  case MatrixInput::Int8:
    return {{"s8", nullptr, 1, -128, 127}, {"u8", nullptr, 1, 0, 255}};
  case MatrixInput::TF32:
    return {{"tf32", &APFloat::IEEEsingle(), 4}};
  case MatrixInput::F32:
    return {{"f32", &APFloat::IEEEsingle(), 4}};
  case MatrixInput::F64:
    return {{"f64", &APFloat::IEEEdouble(), 8}};
  // These are other ops, which test_scaled_products.py runs.
  case MatrixInput::ScaledFp8:
  case MatrixInput::ScaledFp4:
    break;
  }
  return {};
}

/// One warp's product. Each lane has a slot of memory for each operand's fragment.
class Product {
public:
  Product(const Chip &chip, const MatrixInstruction &instruction)
      : instruction(instruction), kernel{.target = chip.name.str(), .threads = chip.warpSize} {
    kernel.in.resize(3 * chip.warpSize * kSlotBytes / 4);
    kernel.out.resize(chip.warpSize * kSlotBytes / 4);
  }

  void check(const Format &formatA, const Format &formatB) {
    Format sum = instruction.input == MatrixInput::F64 ? formatA
                 : instruction.input == MatrixInput::Int8
                     ? Format{"i32", nullptr, 4}
                     : Format{"f32", &APFloat::IEEEsingle(), 4};
    StringRef word = sum.bytes == 8 ? "f64" : "i32";
    Operand a = addOperand(0, instruction.a, formatA, word);
    Operand b = addOperand(1, instruction.b, formatB, word);
    Operand c = addOperand(2, instruction.accumulator, sum, sum.name);
    int64_t results = instruction.accumulator.getRegisterCount();
    kernel.body += formatv("%d:{0} = simt.mma [{1}, {2}, {3}] {4}({5}) {6}({7}) ({8}) "
                           ": ({9}, {10}, {11}) -> ({11})\n",
                           results, instruction.m, instruction.n, instruction.k, formatA.name,
                           a.values, formatB.name, b.values, c.values, a.types, b.types, c.types);
    for (int64_t n = 0; n < results; ++n)
      kernel.body += formatv("%to{0} = llvm.getelementptr %out[%thread, {0}] : (!llvm.ptr<1>, i32) "
                             "-> !llvm.ptr<1>, !llvm.array<{1} x {2}>\n"
                             "llvm.store %d#{0}, %to{0} : {2}, !llvm.ptr<1>\n",
                             n, kSlotBytes / sum.bytes, sum.name);
    ASSERT_EQ(kernel.run(), "ok");

    for (int64_t row = 0; row < instruction.m; ++row)
      for (int64_t column = 0; column < instruction.n; ++column)
        for (int64_t k = 0; k < instruction.k; ++k)
          c.matrix[row * instruction.n + column] +=
              a.matrix[row * instruction.k + k] * b.matrix[k * instruction.n + column];
    std::vector<int32_t> expected(kernel.out.size());
    scatter(c.matrix, instruction.accumulator, sum, expected.data());
    EXPECT_EQ(kernel.out, expected);
  }

private:
  static constexpr size_t kSlotBytes = 64;

  struct Operand {
    std::vector<int64_t> matrix;
    std::string values, types;
  };

  void scatter(ArrayRef<int64_t> matrix, const Layout &layout, const Format &format,
               int32_t *slots) const {
    for (uint32_t lane = 0; lane < kernel.threads; ++lane) {
      for (uint32_t n = 0; n < layout.getRegisterCount(); ++n) {
        uint32_t index = layout[Level::Lane](lane) ^ layout[Level::Register](n);
        uint64_t bits = format.encode(matrix[layout.getCoordinate(index, 0) * layout.getShape()[1] +
                                             layout.getCoordinate(index, 1)]);
        std::memcpy(reinterpret_cast<char *>(slots) + lane * kSlotBytes + n * format.bytes, &bits,
                    format.bytes);
      }
    }
  }

  /// Fills an operand at random, and loads the lane's fragment as values of type `word`.
  Operand addOperand(size_t slot, const Layout &layout, const Format &format, StringRef word) {
    Operand operand{std::vector<int64_t>(layout.getShape()[0] * layout.getShape()[1])};
    for (int64_t &element : operand.matrix)
      element = std::uniform_int_distribution(format.least, format.most)(random);
    size_t start = slot * kernel.threads * kSlotBytes;
    scatter(operand.matrix, layout, format, &kernel.in[start / 4]);

    size_t wordBytes = word == "f64" ? 8 : 4;
    kernel.body += formatv("%slots{0} = llvm.getelementptr %in[{1}] : (!llvm.ptr<1>) -> "
                           "!llvm.ptr<1>, i8\n",
                           slot, start);
    for (size_t n = 0; n < layout.getRegisterCount() * format.bytes / wordBytes; ++n) {
      kernel.body += formatv("%from{0}_{1} = llvm.getelementptr %slots{0}[%thread, {1}] : "
                             "(!llvm.ptr<1>, i32) -> !llvm.ptr<1>, !llvm.array<{2} x {3}>\n"
                             "%v{0}_{1} = llvm.load %from{0}_{1} : !llvm.ptr<1> -> {3}\n",
                             slot, n, kSlotBytes / wordBytes, word);
      operand.values += formatv("{0}%v{1}_{2}", n ? ", " : "", slot, n);
      operand.types += formatv("{0}{1}", n ? ", " : "", word);
    }
    return operand;
  }

  const MatrixInstruction &instruction;
  sim::TestKernel kernel;
  std::mt19937 random{1};
};

TEST(Instructions, EveryProductOfOneWarp) {
  for (const Chip &chip : getChips()) {
    for (const MatrixInstruction &instruction : chip.getMatrixInstructions()) {
      if (instruction.grouped)
        continue;
      for (const Format &a : getFormats(instruction.input)) {
        for (const Format &b : getFormats(instruction.input)) {
          SCOPED_TRACE(
              formatv("{0} {1} {2} {3}", chip.name, instruction.name, a.name, b.name).str());
          Product(chip, instruction).check(a, b);
        }
      }
    }
  }
}

} // namespace
