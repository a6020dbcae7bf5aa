// Plans: control flow, views, overflow, requirements, guards and the choice of a variant.

#include "Harness.h"

namespace mlir::tile::runtime::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr int64_t kHuge = int64_t{1} << 62;
Argument integer(int64_t value) { return value; }

TEST(Plan, CountedLoopsCarryValuesAndStopWithoutWrapping) {
  PlannedKernel kernel({"%lo: i64, %hi: i64, %step: i64", R"(
    %r:3 = scf.for %i = %lo to %hi step %step iter_args(%a = %c0, %b = %c1, %last = %c0)
        -> (i64, i64, i64) : i64 {
      %sum = arith.addi %a, %b : i64
      scf.yield %sum, %a, %i : i64, i64, i64
    })",
                        "%r#0 for %r#0 with %r#0, %r#2 : i64, i64"});
  ASSERT_EQ(kernel.launch({integer(3), integer(22), integer(2)}), "ok");
  EXPECT_THAT(kernel.getLast(2), ElementsAre(55, 21));
  ASSERT_EQ(kernel.launch({INT64_MIN, INT64_MAX, kHuge}), "ok");
  EXPECT_THAT(kernel.getLast(2), ElementsAre(3, kHuge));
  for (int64_t step : {0, -1})
    EXPECT_EQ(kernel.explain({integer(0), integer(9), step}).programs, 0);
}

TEST(Plan, WhileLoopsAndBranches) {
  PlannedKernel kernel({"%n: i64", R"(
    %c2 = arith.constant 2 : i64
    %c3 = arith.constant 3 : i64
    %r:2 = scf.while (%v = %n, %steps = %c0) : (i64, i64) -> (i64, i64) {
      %more = arith.cmpi ne, %v, %c1 : i64
      scf.condition(%more) %steps, %v : i64, i64
    } do {
    ^bb0(%steps: i64, %v: i64):
      %odd = arith.trunci %v : i64 to i1
      %next = scf.if %odd -> i64 {
        %triple = arith.muli %v, %c3 : i64
        %up = arith.addi %triple, %c1 : i64
        scf.yield %up : i64
      } else {
        %half = tile.div %v, %c2 : i64
        scf.yield %half : i64
      }
      %counted = arith.addi %steps, %c1 : i64
      scf.yield %next, %counted : i64, i64
    })",
                        "%c1 for %c1 with %r#0 : i64"});
  ASSERT_EQ(kernel.launch({integer(27)}), "ok");
  EXPECT_THAT(kernel.getLast(1), ElementsAre(111));
}

TEST(Plan, ALoopThatDoesNotEndIsRefused) {
  PlannedKernel kernel({"%go: i1", "scf.while : () -> () { scf.condition(%go) } do { scf.yield }"});
  EXPECT_EQ(kernel.launch({false}), "ok");
  EXPECT_THAT(kernel.launch({true}), HasSubstr("a loop before the grid has not ended"));
}

TEST(Plan, ViewsAreClampedAndPicksMayBeEmpty) {
  PlannedKernel kernel({"%x: !tile.array<?x?x?xf32>, %y: !tile.array<?x?xf32>, %i: i64, %lo: i64, "
                        "%hi: i64, %which: i64",
                        R"(
    %view = tile.view %x[%i, %lo to %hi] : !tile.array<?x?x?xf32> -> !tile.array<?x?xf32>
    %a = tile.pick %which of %view, %y : !tile.array<?x?xf32>
    %rows = tile.dim %a, 0 : !tile.array<?x?xf32>
    %columns = tile.dim %a, 1 : !tile.array<?x?xf32>
    %stride = tile.stride %a, 0 : !tile.array<?x?xf32>)",
                        "%c1 for %c1 with %rows, %columns, %stride : i64, i64, i64"});
  auto measure = [&](int64_t i, int64_t lo, int64_t hi, int64_t which) {
    EXPECT_EQ(kernel.launch(
                  {Strided{{4, 10, 6}, {60, 6, 1}}, Strided{{2, 3}, {-5, 1}}, i, lo, hi, which}),
              "ok");
    return kernel.getLast(3);
  };
  EXPECT_THAT(measure(3, 2, 7, 0), ElementsAre(5, 6, 6));
  EXPECT_THAT(measure(0, INT64_MIN, INT64_MAX, 0), ElementsAre(10, 6, 6));
  EXPECT_THAT(measure(0, 7, 2, 0), ElementsAre(0, 6, 6));
  EXPECT_THAT(measure(4, 2, 7, 0), ElementsAre(0, 0, 6));
  EXPECT_THAT(measure(-1, 2, 7, 0), ElementsAre(0, 0, 6));
  EXPECT_THAT(measure(0, 2, 7, 1), ElementsAre(2, 3, -5));
  EXPECT_THAT(measure(0, 2, 7, 2), ElementsAre(0, 0, 0));
}

TEST(Overflow, WrapsInAParameter) {
  PlannedKernel kernel(
      {"%n: i64", "%square = arith.muli %n, %n : i64", "%c1 for %c1 with %square : i64"});
  ASSERT_EQ(kernel.launch({integer((int64_t{1} << 32) + 1)}), "ok");
  EXPECT_THAT(kernel.getLast(1), ElementsAre((int64_t{1} << 33) + 1));
}

TEST(Overflow, RefusesAGridUnlessAFactorIsZero) {
  PlannedKernel kernel({"%a: i64, %b: i64, %c: i64",
                        "%ab = arith.muli %a, %b : i64  %n = arith.muli %ab, %c : i64",
                        "%n for %n"});
  EXPECT_EQ(kernel.launch({kHuge + 1, integer(4), integer(1)}),
            "plan:3:1: the size of the grid overflows");
  EXPECT_THAT(kernel.launch({kHuge, integer(4), integer(1)}), HasSubstr("overflows"));
  EXPECT_EQ(kernel.launch({kHuge, integer(4), integer(0)}), "ok");
  EXPECT_EQ(kernel.device->launches, 0);
  EXPECT_TRUE(kernel.generated.empty());
}

TEST(Overflow, IsThatOfTheTypeInUse) {
  PlannedKernel kernel(
      {"%a: i32", "%b = arith.addi %a, %a : i32  %n = arith.extui %b : i32 to i64", "%n for %n"});
  EXPECT_EQ(kernel.launch({integer(1 << 29)}), "ok");
  EXPECT_THAT(kernel.launch({integer(1 << 30)}), HasSubstr("overflows"));
}

TEST(Overflow, RefusesARequirementThatItCouldChange) {
  PlannedKernel kernel({"%n: i64, %exempt: i1", R"(
    %square = arith.muli %n, %n : i64
    %small = arith.cmpi sle, %square, %c1 : i64
    %ok = arith.ori %exempt, %small : i1
    tile.require %ok, "n is tiny")"});
  EXPECT_THAT(kernel.launch({kHuge, false}), HasSubstr("its arithmetic overflows: n is tiny"));
  EXPECT_EQ(kernel.launch({kHuge, true}), "ok");
}

TEST(Overflow, FollowsBranchesAndLoops) {
  std::string start =
      "%square = arith.muli %n, %n : i64  %big = arith.cmpi sgt, %square, %c1 : i64\n";
  for (const char *choice :
       {"%r = arith.select %big, %c1, %c1 : i64",
        "%r = scf.if %big -> i64 { scf.yield %c1 : i64 } else { scf.yield %c1 : i64 }",
        "%r = scf.for %i = %c0 to %square step %n iter_args(%v = %c1) -> i64 : i64 { scf.yield %v "
        ": i64 }",
        "%r = scf.while (%go = %big) : (i1) -> i64 { scf.condition(%go) %c1 : i64 } do {"
        "^bb0(%v: i64): scf.yield %no_bulk : i1 }",
        "%r = arith.constant 1 : i64  scf.if %big { tile.require %big, \"never fails\" }"}) {
    PlannedKernel kernel({"%n: i64", start + choice, "%r for %r"});
    EXPECT_EQ(kernel.launch({integer(3)}), "ok") << choice;
    EXPECT_THAT(kernel.launch({kHuge}), HasSubstr("overflows")) << choice;
  }
  PlannedKernel untaken(
      {"%n: i64", start + "%r = arith.select %no_bulk, %square, %c1 : i64", "%r for %r"});
  EXPECT_EQ(untaken.launch({kHuge}), "ok");
}

TEST(Requirement, ShowsEachComparisonThatWasMade) {
  PlannedKernel kernel(
      {R"(%x: !tile.array<?x?xf32> {tile.name = "x"}, %n: i64 {tile.name = "n"}, %e: f32)",
       R"(%rows = tile.dim %x, 0 : !tile.array<?x?xf32>
%columns = tile.dim %x, 1 : !tile.array<?x?xf32>
%same = arith.cmpi eq, %rows, %n : i64
%ok = scf.if %same -> i1 {
  %c8 = arith.constant 8 : i64
  %rest = tile.mod %columns, %c8 : i64
  %even = arith.cmpi eq, %rest, %c0 : i64
  %zero = arith.constant 0.0 : f32
  %positive = arith.cmpf ogt, %e, %zero : f32
  %both = arith.andi %even, %positive : i1
  scf.yield %both : i1
} else {
  scf.yield %same : i1
}
tile.require %ok, "x fits" loc(callsite("helper.py":7:3 at "main.py":20:5)))"});
  Strided x{{37, 20}, {20, 1}};
  EXPECT_EQ(kernel.launch({x, integer(41), 1.0}), "helper.py:7:3: requirement failed: x fits\n"
                                                  "  x.shape[0] (37) == n (41) is false\n"
                                                  "main.py:20:5: note: called from here");
  EXPECT_THAT(kernel.launch({x, integer(37), 0.1}),
              HasSubstr("  x.shape[0] (37) == n (37) is true\n"
                        "  x.shape[1] % 8 (4) == 0 is false\n"
                        "  #2 (0.1) > 0.0 is true\n"));
  EXPECT_EQ(kernel.device->launches, 0);
  EXPECT_TRUE(kernel.generated.empty());
}

/// A kernel of n programs that is narrow below 100, and fits one launch below 1000.
const Recipe kGuarded = {"%n: i64", R"(
    %c100 = arith.constant 100 : i64
    %c1000 = arith.constant 1000 : i64
    %square = arith.muli %n, %n : i64
    %c10000 = arith.constant 10000 : i64
    %small = arith.cmpi slt, %square, %c10000 : i64
    %narrow = arith.ori %no_narrow, %small : i1
    tile.guard narrow %narrow, "n is below 100"
    %few = arith.cmpi slt, %n, %c1000 : i64
    %fits = arith.ori %no_grid_fits, %few : i1
    tile.guard grid_fits %fits, "n is below 1000"
    %clusters = tile.cap %n limit 999)",
                         "%clusters for %n"};

TEST(Variants, FollowTheGuardsWhateverCameBefore) {
  PlannedKernel kernel(kGuarded);
  std::vector<int> dropped;
  for (int64_t n : {int64_t{5000}, int64_t{5}, int64_t{500}, kHuge, int64_t{5}, int64_t{500}})
    dropped.push_back(kernel.explain({n}).specialization.dropped);
  EXPECT_THAT(dropped,
              ElementsAre(kNarrow | kGridFits, 0, kNarrow, kNarrow | kGridFits, 0, kNarrow));
  EXPECT_EQ(kernel.planned.size(), 3);
  EXPECT_EQ(kernel.generated.size(), 3);
}

TEST(Variants, GetNoCodeWhileTheirGuardsFail) {
  PlannedKernel kernel(kGuarded);
  ASSERT_EQ(kernel.launch({integer(5000)}), "ok");
  EXPECT_EQ(kernel.device->ctas, 999);
  ASSERT_EQ(kernel.generated.size(), 1);
  EXPECT_EQ(kernel.generated[0].dropped, kNarrow | kGridFits);
}

TEST(Variants, AreExplainedByLine) {
  Recipe recipe = kGuarded;
  recipe.code.notes = {{"late", {{"plan", 10, 1}}},
                       {"inlined", {{"other", 99, 1}, {"plan", 1, 1}}}};
  PlannedKernel kernel(recipe);
  Explanation explanation = kernel.explain({integer(5000)});
  EXPECT_EQ(explanation.programs, 5000);
  EXPECT_THAT(explanation.grid, ElementsAre(999, 1, 1));
  EXPECT_TRUE(explanation.strided);
  auto says = [](const char *text) { return testing::Field(&Note::message, HasSubstr(text)); };
  EXPECT_THAT(explanation.notes, ElementsAre(says("inlined"), says("n is below 100"), says("late"),
                                             says("n is below 1000")));
  EXPECT_EQ(kernel.device->launches, 0);
}

TEST(Variants, RunOutIfAGuardCannotBeDropped) {
  PlannedKernel kernel({"%ok: i1", R"(tile.guard narrow %ok, "written by hand")"});
  EXPECT_THAT(kernel.launch({false}), HasSubstr("no variant of 'k' takes these arguments"));
}

TEST(Variants, MayDependOnResidency) {
  PlannedKernel kernel({.arguments = "%n: i64",
                        .body = R"(
    %clusters = tile.cap %n limit 1000 waves 2
    %all = arith.cmpi eq, %clusters, %n : i64
    %fits = arith.ori %no_grid_fits, %all : i1
    tile.guard grid_fits %fits, "two waves hold the grid")",
                        .dispatch = "%clusters for %n",
                        .attributes = "num_ctas = 4"});
  // The device holds 12 CTAs, which are 3 programs.
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(kernel.explain({integer(6)}).specialization.dropped, 0);
    EXPECT_EQ(kernel.explain({integer(7)}).specialization.dropped, kGridFits);
  }
  ASSERT_EQ(kernel.launch({integer(500)}), "ok");
  EXPECT_EQ(kernel.device->ctas, 24);
}

TEST(Variants, ThatCannotBeResidentAreRefused) {
  PlannedKernel kernel(
      {"", "%n = tile.cap %c1 limit 9 cooperative", "%n for %c1", "num_ctas = 16"});
  EXPECT_THAT(kernel.launch({}),
              HasSubstr("16 CTAs must be resident together, but the device holds only 12"));
}

TEST(Launch, WarmOnesAllocateNothingAndColdOnesCanBeAvoided) {
  PlannedKernel kernel(kGuarded);
  std::array<Argument, 1> arguments = {integer(500)};
  EXPECT_FALSE(*kernel.kernel->launchIfWarm(arguments, *kernel.device, nullptr));
  EXPECT_TRUE(kernel.planned.empty());
  kernel.explain({integer(500)});
  EXPECT_FALSE(*kernel.kernel->launchIfWarm(arguments, *kernel.device, nullptr));
  size_t cold = countAllocations();
  ASSERT_FALSE(kernel.kernel->launch(arguments, *kernel.device).failed());

  size_t warm = countAllocations();
  bool launched = *kernel.kernel->launchIfWarm(arguments, *kernel.device, nullptr);
  EXPECT_EQ(countAllocations(), warm);
  EXPECT_GT(warm, cold);
  EXPECT_TRUE(launched);
  EXPECT_EQ(kernel.device->launches, 2);
}

TEST(Launch, DescribesWorkspaces) {
  PlannedKernel kernel({"%m: i64, %n: i64",
                        "%w = tile.workspace [%m, %n] zeroed : !tile.array<?x?xi16>",
                        "%c1 for %c1 with %w : !tile.array<?x?xi16>"});
  int64_t bytes = 0;
  kernel.device->run = [&](const Launch &launch) {
    ASSERT_EQ(launch.workspaces.size(), 1);
    EXPECT_TRUE(launch.workspaces[0].zeroed);
    EXPECT_EQ(launch.workspaces[0].address, launch.parameters[2]);
    bytes = launch.workspaces[0].bytes;
  };
  ASSERT_EQ(kernel.launch({integer(3), integer(5)}), "ok");
  EXPECT_THAT(kernel.getLast(4), ElementsAre(3, 5, 5, 1));
  EXPECT_EQ(bytes, 30);
  EXPECT_THAT(kernel.launch({kHuge, integer(4)}), HasSubstr("workspace overflows"));
}

TEST(Launch, FallsBackWhereTheCopyEngineCannotGo) {
  PlannedKernel kernel(
      {R"(%x: !tile.array<?x?xf16> {tile.name = "x"})",
       "%map = tile.tensor_map %x axes [1, 0] box [64, 8] swizzle 128 : !tile.array<?x?xf16>",
       "%c1 for %c1 with %map : !tile.tensor_map"});
  auto launch = [&](std::vector<int64_t> shape, std::vector<int64_t> strides,
                    intptr_t address = 4096) {
    return kernel.launch({Strided{std::move(shape), std::move(strides), DType::Float16, address}});
  };
  ASSERT_EQ(launch({5, 70}, {72, 1}), "ok");
  const TensorMapInfo &map = kernel.device->tensorMap;
  EXPECT_THAT(map.extents, ElementsAre(70, 5, 0, 0, 0));
  EXPECT_THAT(map.strides, ElementsAre(2, 144, 0, 0, 0));
  ASSERT_EQ(launch({1, 70}, {70, 1}), "ok");
  EXPECT_EQ(map.strides[1], 16);

  // This plan keeps its map in every variant, so falling back ends in an error.
  for (const std::string &outcome :
       {launch({5, 70}, {70, 1}), launch({5, 70}, {-72, 1}), launch({5, 70}, {0, 1}),
        launch({5, 70}, {144, 2}), launch({5, 70}, {72, 1}, 4098), launch({0, 70}, {72, 1}),
        launch({5, 70}, {int64_t{1} << 39, 1}), launch({1, int64_t{1} << 31}, {8, 1})})
    EXPECT_THAT(outcome, HasSubstr("no variant"));
  EXPECT_EQ(kernel.planned.back().dropped, kBulk);
  EXPECT_EQ(kernel.device->launches, 2);
}

TEST(Launch, RefusesATensorMapThatNoEngineHas) {
  PlannedKernel kernel(
      {"%x: !tile.array<?xf16>",
       "%map = tile.tensor_map %x axes [0] box [512] swizzle 0 : !tile.array<?xf16>",
       "%c1 for %c1 with %map : !tile.tensor_map"});
  EXPECT_THAT(kernel.launch({Strided{{8}, {1}, DType::Float16}}),
              HasSubstr("plan:2:8: a tensor map describes an argument of rank 1 to 5"));
}

TEST(Serialization, RefusesTooFewOrTooManyBytes) {
  Code code{"image", "k", 128, 2, 4096, 40, 8, true, {{"note", {{"file", 3, 4}}}}}, copy;
  std::string bytes = serialize(code);
  ASSERT_TRUE(deserialize(bytes, copy));
  EXPECT_EQ(copy.bytes, "image");
  EXPECT_EQ(copy.spilledBytes, 8);
  EXPECT_TRUE(copy.awaitsStream);
  EXPECT_EQ(copy.notes, code.notes);
  for (size_t size = 0; size < bytes.size(); ++size)
    EXPECT_FALSE(deserialize(bytes.substr(0, size), copy));
  EXPECT_FALSE(deserialize(bytes + "x", copy));
}

} // namespace
} // namespace mlir::tile::runtime::test
