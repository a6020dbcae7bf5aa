// The bank conflicts of compiled products and conversions, counted lane by lane.

#include "Simulator/Harness.h"
#include "mlir/Parser/Parser.h"
#include "tile/Compiler/Pipeline.h"
#include "tile/Dialect/Tile/IR/StagingOps.h"
#include "tile/Dialect/Tile/IR/TileOps.h"
#include "tile/Layout/SharedTransfer.h"
#include "tile/Planning/ConversionPlan.h"
#include "tile/Target/Chip.h"
#include "llvm/Support/FormatVariadic.h"

#include <map>
#include <random>
#include <set>

using namespace mlir;
using namespace mlir::tile;

/// The phase in which a lane is served, and the number of banks. The phases of `ds_read_b128` are
/// those that nod-ai/amd-shark-ai measured, for each four lanes of half a wave.
static std::pair<int64_t, int64_t> getPhase(StringRef chip, bool reads, int64_t bytes,
                                            int64_t lane) {
  constexpr int kCdna3[] = {0, 1, 2, 3, 1, 0, 3, 2}, kCdna4[] = {0, 1, 1, 0, 1, 0, 0, 1};
  int64_t banks = chip == "gfx1250" || (chip == "gfx950" && reads && bytes >= 8) ? 64 : 32;
  if (reads && bytes == 16 && chip.starts_with("gfx9"))
    return {lane / 32 * 4 + (chip == "gfx950" ? kCdna4 : kCdna3)[lane % 32 / 4], banks};
  return {lane * std::max<int64_t>(bytes, 4) / (4 * banks), banks};
}

/// The most words that one phase wants of one bank, in the first instruction of the first wave.
static size_t countConflicts(const Chip &chip, const SharedTransfer &transfer, int64_t elementBytes,
                             bool reads, PaddingAttr padding = {}) {
  int64_t bytes = elementBytes * transfer.within.count();
  std::map<std::pair<int64_t, int64_t>, std::set<int64_t>> wanted;
  size_t most = 0;
  for (uint32_t lane = 0; lane < chip.warpSize; ++lane) {
    auto [phase, banks] = getPhase(chip.name, reads, bytes, lane);
    int64_t offset = transfer.threadOffsets(lane);
    for (int64_t byte = 0; byte < bytes; ++byte) {
      int64_t word = ((padding ? padding.apply(offset) : offset) + byte) / 4;
      wanted[{phase, word % banks}].insert(word);
      most = std::max(most, wanted[{phase, word % banks}].size());
    }
  }
  return most;
}

static size_t countConflicts(const Chip &chip, AccessOpInterface access, ArrayType buffer) {
  const Layout &tile = *findLayout(access.getTileType()), &matrix = buffer.getLayout().getValue();
  LinearMap index;
  for (uint32_t bit : LinearMap::identity(tile.getIndexBits()))
    index.append(tile.getCoordinate(bit, 0) << matrix.getAxisShift(0) | tile.getCoordinate(bit, 1));
  if (auto copy = dyn_cast<CopyOp>(*access))
    index = copy.getIndexMap();
  int64_t elementBytes = getElementBytes(buffer);
  LinearMap offsets = index.then(getByteOffsets(matrix, elementBytes));
  bool reads = isa<LoadOp>(*access);
  auto transfer =
      SharedTransfer::plan(tile, offsets, elementBytes, false, reads && chip.hasTransposingLoad);
  return countConflicts(chip, transfer, elementBytes, reads, buffer.getPadding());
}

static constexpr const char *kProduct = R"(
!matrix = !tile.array<?x?x{0}>
!left = tensor<{2}x{3}x{0}>
!right = tensor<{3}x{2}x{0}>
!sum = tensor<{2}x{2}x{1}>
tile.kernel @product(%a: !matrix {{tile.aligned, tile.unit_stride = 1},
                     %b: !matrix {{tile.aligned, tile.unit_stride = {4}},
                     %c: !tile.array<?x?x{1}>, %n: i64) attributes {{num_warps = 4, tile.disjoint} {{
  tile.grid () in () {{
    %c0 = arith.constant 0 : i64
    %depth = arith.constant {3} : i64
    %first = tile.load %c[span %c0, span %c0] : !tile.array<?x?x{1}> -> !sum
    %sum = scf.for %k = %c0 to %n step %depth iter_args(%acc = %first) -> !sum : i64 {{
      %left = tile.load %a[span %c0, span %k] : !matrix -> !left
      %right = tile.load %b[span %k, span %c0] : !matrix -> !right
      %next = tile.dot %left, %right, %acc : !left, !right -> !sum
      scf.yield %next : !sum
    }
    tile.store %sum, %c[span %c0, span %c0] : !sum, !tile.array<?x?x{1}>
  }
})";

static void expectNoConflicts(MLIRContext &context, const Chip &chip, const std::string &text) {
  OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(text, &context);
  ASSERT_TRUE(module);
  PassManager passes(&context);
  buildPlanningPipeline(passes, chip.name);
  ASSERT_TRUE(succeeded(passes.run(*module)));
  int accesses = 0;
  module->walk([&](SharedOp buffer) {
    for (Operation *user : buffer->getUsers()) {
      auto copy = dyn_cast<CopyOp>(user);
      if (copy ? copy.getBulk() : !isa<LoadOp, StoreOp>(user))
        continue;
      ++accesses;
      size_t conflicts = countConflicts(chip, cast<AccessOpInterface>(user), buffer.getType());
      ASSERT_EQ(conflicts, 1U) << user->getName().getStringRef().str();
    }
  });
  EXPECT_GE(accesses, 2);
}

TEST(Banks, ProductsOnAmdHaveNoConflicts) {
  MLIRContext context(sim::getRegistry(), MLIRContext::Threading::DISABLED);
  for (const Chip &chip : getChips()) {
    for (auto [type, sum, depth] : {std::tuple("bf16", "f32", 32),
                                    {"bf16", "f32", 64},
                                    {"f8E4M3FN", "f32", 64},
                                    {"f8E4M3FN", "f32", 128},
                                    {"i8", "i32", 64},
                                    {"f32", "f32", 16},
                                    {"f32", "f32", 32},
                                    {"f64", "f64", 16}}) {
      for (auto [side, unitAxis] :
           {std::pair(32, 0), {32, 1}, {64, 0}, {64, 1}, {128, 0}, {128, 1}}) {
        if (chip.vendor != Vendor::Amd)
          continue;
        SCOPED_TRACE(llvm::formatv("{0} {1} {2}x{2}x{3}, unit axis {4}", chip.name, type, side,
                                   depth, unitAxis)
                         .str());
        expectNoConflicts(context, chip, llvm::formatv(kProduct, type, sum, side, depth, unitAxis));
      }
    }
  }
}

TEST(Banks, MultiplyAddsOnNvidiaHaveNoConflicts) {
  MLIRContext context(sim::getRegistry(), MLIRContext::Threading::DISABLED);
  for (StringRef chip : {"sm_80", "sm_90a"})
    for (auto [side, unitAxis] : {std::pair(64, 0), {64, 1}, {128, 0}, {128, 1}}) {
      SCOPED_TRACE(llvm::formatv("{0} {1}x{1}, unit axis {2}", chip, side, unitAxis).str());
      expectNoConflicts(context, *findChip(chip),
                        llvm::formatv(kProduct, "f32", "f32", side, 32, unitAxis));
    }
}

TEST(Banks, ConversionsOnAmdHaveNoConflictsWhereBothSidesHoldAWholeChunk) {
  std::mt19937 random(1);
  for (const Chip &chip : getChips()) {
    auto draw = [&] {
      Columns columns(LinearMap::identity(11).getColumns());
      std::shuffle(columns.begin() + 2, columns.end(), random);
      unsigned laneBits = llvm::Log2_64(chip.warpSize);
      Layout layout({2048});
      layout[Level::Register] = LinearMap(ArrayRef(columns).drop_back(laneBits + 1));
      layout[Level::Lane] = LinearMap(ArrayRef(columns).drop_back().take_back(laneBits));
      layout[Level::Warp] = {columns.back()};
      return layout;
    };
    for (int round = 0; round < 200 && chip.vendor == Vendor::Amd; ++round) {
      std::array sides = {draw(), draw()};
      LinearMap place =
          planMemoryRoute({chip, {}}, sides[0], sides[1], 4, false).buffers.front().place;
      for (bool reads : {false, true})
        EXPECT_EQ(
            countConflicts(chip, SharedTransfer::plan(sides[reads], place, 4, false), 4, reads), 1U)
            << chip.name.str();
    }
  }
}
