// Checks the layout algebra against element-by-element definitions.

#include "tile/Layout/Layout.h"

#include "tile/Layout/Swizzle.h"
#include "tile/Target/Chip.h"

#include <gtest/gtest.h>

#include <random>

using namespace mlir::tile;

namespace {

std::string toString(const Layout &layout) {
  std::string text;
  llvm::raw_string_ostream os(text);
  layout.print(os);
  return text;
}

/// The index of the element in this register of this thread.
uint32_t elementAt(const Layout &layout, uint32_t reg, uint32_t thread) {
  return layout[Level::Register](reg) ^ layout.getThreadMap()(thread);
}

TEST(LinearMap, PreimageAndRankMatchEnumeration) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    LinearMap map;
    for (int bit = 0; bit < 5; ++bit)
      map.append(random() % 32);
    std::array<bool, 32> reached = {};
    for (uint32_t input = 0; input < 32; ++input)
      reached[map(input)] = true;
    EXPECT_EQ(llvm::count(reached, true), 1 << map.rank());
    for (uint32_t output = 0; output < 32; ++output) {
      std::optional<uint32_t> input = map.preimage(output);
      ASSERT_EQ(input.has_value(), reached[output]);
      EXPECT_EQ(map(input.value_or(0)), input ? output : 0);
    }
    if (map.rank() == 5)
      EXPECT_EQ(map.rightInverse(5).then(map), LinearMap::identity(5));
  }
}

TEST(Layout, BlockedFillsVectorsThenLanesThenWarpsAndSplitsTheTop) {
  EXPECT_EQ(toString(Layout::blocked({64, 64}, {1, 0}, 4, {32, 4, 2})),
            "register = [4 by (0, 1), 4 by (8, 0)], lane = [16 by (0, 4), 2 by (1, 0)], "
            "warp = [4 by (2, 0)], cta = [2 by (32, 0)]");
}

TEST(Layout, SmallTilesAreReplicated) {
  Layout layout = Layout::blocked({8}, {0}, 1, {32, 2, 4});
  EXPECT_EQ(toString(layout), "lane = [8 by (1), 4 by (0)], warp = [2 by (0)], cta = [4 by (0)]");
  EXPECT_TRUE(layout.isDistributed());
}

TEST(Layout, PermuteKeepsEachElementInItsRegister) {
  Layout layout = Layout::blocked({4, 8, 16}, {2, 1, 0}, 2, {32, 2, 2});
  Layout permuted = layout.permute({2, 0, 1});
  for (uint32_t thread = 0; thread < 128; ++thread) {
    for (uint32_t reg = 0; reg < layout.getRegisterCount(); ++reg) {
      uint32_t index = elementAt(layout, reg, thread);
      EXPECT_EQ(elementAt(permuted, reg, thread), (index % 16 * 32) + (index / 16));
    }
  }
}

TEST(Layout, DropAxisLeavesEachThreadItsRows) {
  Layout layout = Layout::blocked({32, 64}, {1, 0}, 4, {32, 2, 1});
  EXPECT_EQ(toString(layout.dropAxis(1)),
            "register = [8 by (4)], lane = [16 by (0), 2 by (1)], warp = [2 by (2)]");
}

TEST(Layout, SwizzlesMatchTheHardwaresAddressRule) {
  for (int64_t rowBytes : {16, 32, 64, 128}) {
    Layout layout = Swizzle{1, rowBytes, 1}.getLayout({32, 256});
    ASSERT_TRUE(layout.isShared());
    LinearMap offsets = layout.getOffsetMap();
    EXPECT_EQ(Swizzle::match(layout, 1), (Swizzle{1, rowBytes, 1}));
    for (uint32_t row = 0; row < 32; ++row) {
      for (uint32_t column = 0; column < 256; ++column) {
        uint32_t plain = (column / rowBytes * 32 * rowBytes) + (row * rowBytes) + column % rowBytes;
        EXPECT_EQ(offsets((row * 256) + column), plain ^ ((plain >> 7) % (rowBytes / 16) << 4));
      }
    }
  }
}

TEST(MatrixInstruction, FragmentsHoldEachElementOnce) {
  for (const Chip &chip : getChips()) {
    for (const MatrixInstruction &instruction : chip.getMatrixInstructions()) {
      SCOPED_TRACE(instruction.name);
      for (const Layout *layout : {&instruction.a, &instruction.b, &instruction.accumulator}) {
        if (instruction.grouped && layout == &instruction.b)
          continue;
        EXPECT_TRUE(layout->isDistributed());
        EXPECT_EQ(layout->getThreads().lanes, chip.warpSize);
      }
    }
  }
}

} // namespace
