// The runtime's list of chips, and its choice among them.

#include "tile/Runtime/Targets.h"
#include "tile/Target/Chip.h"

#include <gmock/gmock.h>

namespace mlir::tile::runtime {
namespace {

using testing::ElementsAre;
using testing::UnorderedElementsAreArray;

TEST(Targets, AgreeWithTheTableOfChips) {
  using Row = std::tuple<std::string_view, int64_t, bool, int64_t>;
  std::vector<Row> nvidia, listed;
  std::vector<std::string_view> amd;
  for (const Chip &chip : getChips()) {
    if (chip.vendor == Vendor::Amd)
      amd.emplace_back(chip.name);
    else
      nvidia.emplace_back(chip.name, chip.computeCapability, chip.isArchSpecific, chip.sharedBytes);
  }
  for (auto [name, capability, isArchSpecific, sharedBytes, isUntried] : kCudaTargets)
    listed.emplace_back(name, capability, isArchSpecific, sharedBytes);
  EXPECT_THAT(listed, UnorderedElementsAreArray(nvidia));
  EXPECT_THAT(kHipTargets, UnorderedElementsAreArray(amd));
}

TEST(Targets, EachGpuRanksWhatItRuns) {
  constexpr int64_t kSmall = 101376, kMedium = 166912, kLarge = 232448;
  EXPECT_THAT(rankCudaTargets(75, 65536), ElementsAre());
  EXPECT_THAT(rankCudaTargets(80, kMedium), ElementsAre("sm_80"));
  EXPECT_THAT(rankCudaTargets(86, kSmall), ElementsAre("sm_86", "sm_80"));
  EXPECT_THAT(rankCudaTargets(87, kMedium), ElementsAre("sm_80", "sm_86"));
  EXPECT_THAT(rankCudaTargets(89, kSmall), ElementsAre("sm_89", "sm_86", "sm_80"));
  EXPECT_THAT(rankCudaTargets(90, kLarge), ElementsAre("sm_90a", "sm_89", "sm_80", "sm_86"));
  EXPECT_THAT(rankCudaTargets(100, kLarge),
              ElementsAre("sm_100a", "sm_100", "sm_89", "sm_80", "sm_86"));
  EXPECT_THAT(rankCudaTargets(103, kLarge),
              ElementsAre("sm_103a", "sm_100", "sm_89", "sm_80", "sm_86"));
  EXPECT_THAT(rankCudaTargets(110, kLarge), ElementsAre("sm_100", "sm_89", "sm_80", "sm_86"));
  EXPECT_THAT(rankCudaTargets(120, kSmall),
              ElementsAre("sm_120a", "sm_120", "sm_89", "sm_86", "sm_80", "sm_100"));
  for (int capability : {121, 130})
    EXPECT_THAT(rankCudaTargets(capability, kSmall),
                ElementsAre("sm_120", "sm_89", "sm_86", "sm_80", "sm_100"));
  EXPECT_EQ(rankCudaTargets(130, 1 << 20).front(), "sm_100");
  EXPECT_EQ(rankCudaTargets(130, kMedium).front(), "sm_120");
  EXPECT_EQ(rankCudaTargets(130, 65536).front(), "sm_120");
}

TEST(Targets, AnUntriedOneIsNoDefault) {
  EXPECT_EQ(findTriedTarget(rankCudaTargets(90, 0)), "sm_90a");
  EXPECT_EQ(findTriedTarget(rankCudaTargets(100, 0)), "sm_100");
  EXPECT_EQ(findTriedTarget(rankCudaTargets(103, 0)), "sm_100");
  EXPECT_EQ(findTriedTarget(rankCudaTargets(120, 0)), "sm_120");
  EXPECT_EQ(findTriedTarget({"gfx942"}), "gfx942");
}

} // namespace
} // namespace mlir::tile::runtime
