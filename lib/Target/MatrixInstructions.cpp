// The matrix instructions, with the fragment layouts that the PTX ISA and AMD's ISAs give them.

#include "MatrixInstructions.h"

#include "llvm/Support/FormatVariadic.h"

namespace mlir::tile {
namespace {

constexpr unsigned kRows = 0;
constexpr unsigned kColumns = 1;

/// Builds a fragment's layout by handing out each axis's bits from the lowest.
class Fragment {
public:
  Fragment(int64_t rows, int64_t columns) : layout({rows, columns}) {}

  /// Gives `level` the next `count` positions along `axis`.
  Fragment &take(Level level, unsigned axis, int64_t count) {
    for (; count > 1; count /= 2)
      layout[level].append(1U << (layout.getAxisShift(axis) + taken[axis]++));
    return *this;
  }

  /// Gives `level` `count` further replicas.
  Fragment &repeat(Level level, int64_t count) {
    for (; count > 1; count /= 2)
      layout[level].append(0);
    return *this;
  }

  /// Gives the registers what is left of `axis`.
  Fragment &rest(unsigned axis) {
    return take(Level::Register, axis, layout.getShape()[axis] >> taken[axis]);
  }

  Layout layout;

private:
  std::array<unsigned, 2> taken = {};
};

/// Every NVIDIA fragment is made of 8-row blocks in which four lanes share a row, each with `width`
/// neighbours. Blocks go down first, over the registers and then the warps, and then across.
Layout getQuadFragment(int64_t rows, int64_t columns, int64_t width, int64_t warps = 1) {
  return Fragment(rows, columns)
      .take(Level::Register, kColumns, width)
      .take(Level::Lane, kColumns, 4)
      .take(Level::Lane, kRows, 8)
      .take(Level::Register, kRows, rows / warps / 8)
      .take(Level::Warp, kRows, warps)
      .rest(kColumns)
      .layout;
}

struct Format {
  MatrixInput input;
  llvm::StringLiteral name;
  /// The elements in a 32-bit register.
  int64_t width;
};

constexpr Format kF16{MatrixInput::F16, "f16", 2};
constexpr Format kBF16{MatrixInput::BF16, "bf16", 2};
constexpr Format kFp8{MatrixInput::Fp8, "fp8", 4};
constexpr Format kInt8{MatrixInput::Int8, "i8", 4};
constexpr Format kTF32{MatrixInput::TF32, "tf32", 1};
constexpr Format kF32{MatrixInput::F32, "f32", 1};
constexpr Format kF64{MatrixInput::F64, "f64", 1};
constexpr Format kScaledFp8{MatrixInput::ScaledFp8, "fp8.block_scale", 4};
constexpr Format kScaledFp4{MatrixInput::ScaledFp4, "fp4.block_scale", 4};

MatrixInstruction describe(llvm::StringRef family, Format format, int64_t m, int64_t n, int64_t k) {
  int64_t numbers = format.input == MatrixInput::ScaledFp4 ? 2 * k : k;
  return {.name = llvm::formatv("{0}.m{1}n{2}k{3}.{4}", family, m, n, numbers, format.name),
          .input = format.input,
          .m = m,
          .n = n,
          .k = k,
          .grouped = false};
}

MatrixInstruction getMmaSync(Format format, int64_t m, int64_t k) {
  MatrixInstruction instruction = describe("mma.sync", format, m, 8, k);
  instruction.a = getQuadFragment(m, k, format.width);
  instruction.b = getQuadFragment(8, k, format.width).permute({1, 0});
  instruction.accumulator = getQuadFragment(m, 8, 2);
  return instruction;
}

MatrixInstruction getWgmma(Format format, int64_t n) {
  int64_t k = 8 * format.width;
  MatrixInstruction instruction = describe("wgmma", format, 64, n, k);
  instruction.grouped = true;
  instruction.a = getQuadFragment(64, k, format.width, 4);
  instruction.accumulator = getQuadFragment(64, n, 2, 4);
  return instruction;
}

/// Of each four lanes, two give A's scales and one gives B's. The others hold copies.
MatrixInstruction getScaledMmaSync(Format format) {
  MatrixInstruction instruction = getMmaSync(format, 16, 32);
  Layout rows = Fragment(16, 1).take(Level::Lane, kRows, 16).layout;
  rows[Level::Lane] = {8, 0, 1, 2, 4};
  instruction.scales = {
      rows, Fragment(1, 8).repeat(Level::Lane, 4).take(Level::Lane, kColumns, 8).layout};
  return instruction;
}

/// Loads and stores of tensor memory give quads too. But the four warps of a group each reach a
/// quarter of a CTA's 64 or 128 rows.
Layout getTensorFragment(int64_t rows, int64_t columns, int64_t width) {
  constexpr int64_t kMostRows = 128;
  return Fragment(rows, columns)
      .take(Level::Register, kColumns, width)
      .take(Level::Lane, kColumns, 4)
      .take(Level::Lane, kRows, 8)
      .take(Level::Register, kRows, std::min(rows, kMostRows) / 32)
      .take(Level::Warp, kRows, 4)
      .take(Level::Cta, kRows, rows / kMostRows)
      .rest(kColumns)
      .layout;
}

/// Every warp stores all the scales, a lane of tensor memory from each thread.
Layout getTensorScales(int64_t count) {
  int64_t lanes = std::min<int64_t>(count, 32);
  return Fragment(count, 1)
      .take(Level::Lane, kRows, lanes)
      .repeat(Level::Lane, 32 / lanes)
      .rest(kRows)
      .layout;
}

MatrixInstruction getTcgen05(Format format, int64_t m, int64_t n) {
  int64_t k = 8 * format.width;
  MatrixInstruction instruction = describe("tcgen05.mma", format, m, n, k);
  instruction.grouped = instruction.usesTensorMemory = true;
  instruction.a = getTensorFragment(m, k, format.width);
  instruction.accumulator = getTensorFragment(m, n, 2);
  if (hasBlockScales(format.input))
    instruction.scales = {getTensorScales(128), getTensorScales(n).permute({1, 0})};
  return instruction;
}

/// Those of 256 rows are for pairs of CTAs, and those with block scales have none of 64.
std::vector<MatrixInstruction> getTensorInstructions(std::initializer_list<Format> formats) {
  std::vector<MatrixInstruction> instructions;
  for (Format format : formats)
    for (int64_t m = 256; m >= (hasBlockScales(format.input) ? 128 : 64); m /= 2)
      for (int64_t n = 256; n >= (m == 256 ? 32 : 16); n /= 2)
        instructions.push_back(getTcgen05(format, m, n));
  llvm::append_range(instructions, getAdaInstructions());
  return instructions;
}

// AMD's instructions are issued with their operands swapped, which transposes the result.

/// A square MFMA. Groups of lanes take turns along k, with up to 16 elements each, and likewise
/// along the result's rows.
MatrixInstruction getMfma(Format format, int64_t side, int64_t k) {
  int64_t groups = 64 / side;
  MatrixInstruction instruction = describe("mfma", format, side, side, k);
  instruction.a = Fragment(side, k)
                      .take(Level::Register, kColumns, std::min<int64_t>(k / groups, 16))
                      .take(Level::Lane, kRows, side)
                      .take(Level::Lane, kColumns, groups)
                      .rest(kColumns)
                      .layout;
  instruction.b = instruction.a.permute({1, 0});
  instruction.accumulator =
      Fragment(side, side)
          .take(Level::Register, kRows, format.input == MatrixInput::F64 ? 1 : 4)
          .take(Level::Lane, kColumns, side)
          .take(Level::Lane, kRows, groups)
          .rest(kRows)
          .layout.permute({1, 0});
  return instruction;
}

/// Makes a row of the table stand for several shallower instructions, which together take 16 bytes
/// from each lane, as shared memory serves best. Both operands' k are permuted alike.
MatrixInstruction inSteps(MatrixInstruction instruction, int64_t steps) {
  instruction.steps = steps;
  instruction.name += llvm::formatv(", as {0} of depth {1}", steps, instruction.k / steps).str();
  return instruction;
}

/// Adds the instructions of side 32 and 16 that take `run` elements from each lane.
void addMfmas(std::vector<MatrixInstruction> &instructions, Format format, int64_t run,
              int64_t steps = 1) {
  for (int64_t side : {32, 16}) {
    // Doubles have only the smaller one.
    if (side == 32 && format.input == MatrixInput::F64)
      continue;
    MatrixInstruction instruction = getMfma(format, side, 64 / side * run);
    instructions.push_back(steps == 1 ? instruction : inSteps(instruction, steps));
  }
}

/// Adds such instructions as they are, after the same in steps.
void addShortMfmas(std::vector<MatrixInstruction> &instructions, Format format, int64_t run,
                   int64_t steps) {
  addMfmas(instructions, format, run * steps, steps);
  addMfmas(instructions, format, run);
}

/// A WMMA of 32 lanes. The two halves of the warp take turns along k, with `run` elements each.
MatrixInstruction getWmma(Format format, int64_t k, int64_t run) {
  MatrixInstruction instruction = describe("wmma", format, 16, 16, k);
  instruction.a = Fragment(16, k)
                      .take(Level::Register, kColumns, run)
                      .take(Level::Lane, kRows, 16)
                      .take(Level::Lane, kColumns, 2)
                      .rest(kColumns)
                      .layout;
  instruction.b = instruction.a.permute({1, 0});
  instruction.accumulator = Fragment(16, 16)
                                .take(Level::Register, kRows, 8)
                                .take(Level::Lane, kColumns, 16)
                                .take(Level::Lane, kRows, 2)
                                .layout.permute({1, 0});
  return instruction;
}

/// RDNA3's WMMA. Each lane holds all of k, and the halves of the warp hold the same operands.
///
/// Those halves take turns along the result's rows, one at a time. So lane i is given the column of
/// B that makes row i a neighbour of row i - 2, and each lane gets a run of eight, as on RDNA4.
MatrixInstruction getReplicatedWmma(Format format) {
  MatrixInstruction instruction = getWmma(format, 16, 8);
  Layout operand = Fragment(16, 16).rest(kColumns).take(Level::Lane, kRows, 16).layout;
  LinearMap rows = operand[Level::Lane];
  operand[Level::Lane].append(0);
  instruction.a = operand;
  operand[Level::Lane] = LinearMap({8, 1, 2, 4, 0}).then(rows);
  instruction.b = operand.permute({1, 0});
  return instruction;
}

} // namespace

std::vector<MatrixInstruction> getAmpereInstructions() {
  return {getMmaSync(kF16, 16, 16), getMmaSync(kBF16, 16, 16), getMmaSync(kInt8, 16, 32),
          getMmaSync(kTF32, 16, 8), getMmaSync(kF64, 8, 4)};
}

std::vector<MatrixInstruction> getAdaInstructions() {
  std::vector<MatrixInstruction> instructions = getAmpereInstructions();
  instructions.push_back(getMmaSync(kFp8, 16, 32));
  return instructions;
}

std::vector<MatrixInstruction> getHopperInstructions() {
  std::vector<MatrixInstruction> instructions;
  for (Format format : {kF16, kBF16, kFp8, kInt8, kTF32})
    for (int64_t n = 256; n >= 8; n /= 2)
      instructions.push_back(getWgmma(format, n));
  // Ampere's shape reaches only half of this chip's rate.
  instructions.push_back(getMmaSync(kF64, 16, 4));
  llvm::append_range(instructions, getAmpereInstructions());
  return instructions;
}

std::vector<MatrixInstruction> getBlackwellInstructions() {
  return getTensorInstructions({kF16, kBF16, kFp8, kInt8, kScaledFp8, kScaledFp4});
}

// The PTX ISA gives it no `tcgen05.mma` on integers.
std::vector<MatrixInstruction> getBlackwellUltraInstructions() {
  return getTensorInstructions({kF16, kBF16, kFp8, kScaledFp8, kScaledFp4});
}

std::vector<MatrixInstruction> getBlackwellRtxInstructions() {
  std::vector<MatrixInstruction> instructions = getAdaInstructions();
  for (Format format : {kScaledFp8, kScaledFp4})
    instructions.push_back(getScaledMmaSync(format));
  return instructions;
}

// Products of fp8 go through bf16, in four steps: f16 would flush the smallest of them.
std::vector<MatrixInstruction> getCdna2Instructions() {
  std::vector<MatrixInstruction> instructions;
  for (Format format : {kF16, kBF16})
    addShortMfmas(instructions, format, 4, 2);
  addMfmas(instructions, kBF16, 16, 4);
  addShortMfmas(instructions, kInt8, 4, 4);
  addShortMfmas(instructions, kF32, 1, 4);
  addShortMfmas(instructions, kF64, 1, 2);
  return instructions;
}

// The chip's own fp8 is not the OCP format, so those products go through f16, in four steps.
std::vector<MatrixInstruction> getCdna3Instructions() {
  std::vector<MatrixInstruction> instructions;
  for (Format format : {kF16, kBF16, kInt8, kTF32})
    addShortMfmas(instructions, format, 2 * format.width, 2);
  addMfmas(instructions, kF16, 16, 4);
  addShortMfmas(instructions, kF32, 1, 4);
  addShortMfmas(instructions, kF64, 1, 2);
  return instructions;
}

std::vector<MatrixInstruction> getCdna4Instructions() {
  std::vector<MatrixInstruction> instructions;
  for (Format format : {kF16, kBF16, kInt8}) {
    addMfmas(instructions, format, 4 * format.width);
    addMfmas(instructions, format, 2 * format.width);
  }
  addMfmas(instructions, kFp8, 32);
  addShortMfmas(instructions, kFp8, 8, 2);
  addShortMfmas(instructions, kF32, 1, 4);
  addShortMfmas(instructions, kF64, 1, 2);
  return instructions;
}

std::vector<MatrixInstruction> getRdna3Instructions() {
  return {getReplicatedWmma(kF16), getReplicatedWmma(kBF16), getReplicatedWmma(kInt8)};
}

std::vector<MatrixInstruction> getRdna4Instructions() {
  std::vector<MatrixInstruction> instructions;
  for (Format format : {kF16, kBF16, kInt8, kFp8}) {
    instructions.push_back(inSteps(getWmma(format, 32, 4 * format.width), 2));
    instructions.push_back(getWmma(format, 16, 2 * format.width));
  }
  return instructions;
}

std::vector<MatrixInstruction> getCdna5Instructions() {
  return {getWmma(kF16, 32, 8),  getWmma(kBF16, 32, 8), getWmma(kInt8, 64, 8),
          getWmma(kFp8, 128, 8), getWmma(kFp8, 64, 8),  inSteps(getWmma(kF32, 8, 4), 2),
          getWmma(kF32, 4, 2)};
}

} // namespace mlir::tile
