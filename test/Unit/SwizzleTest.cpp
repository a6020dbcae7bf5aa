// The banks that lanes meet in a buffer that is written across its rows.

#include "tile/Layout/Swizzle.h"

#include <gtest/gtest.h>

#include <set>

using namespace mlir::tile;

TEST(Swizzle, ASkewSparesReadersAndWritersFromBankConflicts) {
  for (int64_t bytes : {1, 2, 4, 8}) {
    for (int64_t rowBytes : {16, 32, 64, 128}) {
      int64_t vector = Swizzle::kChunkBytes / bytes;
      Swizzle swizzle{1, rowBytes, bytes};
      Layout plain = swizzle.getLayout({256, rowBytes / bytes});
      Layout skewed = swizzle.skew(plain, vector);
      ASSERT_EQ(skewed[Level::Offset].rank(), skewed.getIndexBits());

      // Shared memory serves eight lanes of 16 bytes at once, if they meet different banks.
      auto countBanks = [&](const Layout &layout, uint32_t step) {
        std::set<int64_t> banks;
        for (uint32_t lane = 0; lane < 8; ++lane)
          banks.insert(layout.getOffsetMap()(lane * step << layout.getAxisShift(0)) * bytes % 128);
        return banks.size();
      };
      SCOPED_TRACE(std::to_string(bytes) + " in rows of " + std::to_string(rowBytes));
      EXPECT_EQ(countBanks(skewed, 1), 8U);
      EXPECT_EQ(countBanks(skewed, vector), 8U);
      EXPECT_LT(countBanks(plain, vector), 8U);
    }
  }
}
