// What a multiprocessor holds.

#include "tile/Target/Chip.h"

#include <gtest/gtest.h>

using namespace mlir::tile;

/// Each of the four schedulers has 16,384 registers, and a warp takes its own from one of them.
TEST(ChipTest, WarpsDoNotStraddleSchedulers) {
  const Chip &chip = *findChip("sm_90a");
  EXPECT_EQ(chip.countCtasByRegisters(32, 88), 20);
  EXPECT_EQ(chip.countCtasByRegisters(128, 88), 5);
  EXPECT_EQ(chip.countCtasByRegisters(288, 168), 1);
  EXPECT_EQ(chip.countCtasByRegisters(288, 169), 0);
}
