// The file of a saved kernel, and the variants that it holds.

#include "Harness.h"
#include "tile/Compiler/Save.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CRC.h"
#include "llvm/Support/Endian.h"

#include <fstream>

namespace mlir::tile::runtime::test {
namespace {

using testing::HasSubstr;

/// A kernel that has every field and every enumerator of version 1. Never change it.
SavedKernel makeSample() {
  using enum Opcode;
  using enum DType;
  Plan plan{.registers = {0, 0, 0, 0, 0, 0, -1, INT64_MIN, INT64_MAX, 300}};
  for (Opcode opcode : {Add,
                        Sub,
                        Mul,
                        FloorDiv,
                        CeilDiv,
                        TruncDiv,
                        FloorMod,
                        TruncMod,
                        UnsignedDiv,
                        UnsignedCeilDiv,
                        UnsignedMod,
                        ShiftLeft,
                        ShiftRight,
                        UnsignedShiftRight,
                        And,
                        Or,
                        Xor,
                        Either,
                        Min,
                        Max,
                        UnsignedMin,
                        UnsignedMax,
                        Equal,
                        NotEqual,
                        Less,
                        LessEqual,
                        UnsignedLess,
                        UnsignedLessEqual,
                        DivisorMultiplier,
                        DivisorShift,
                        Copy,
                        Select,
                        Wrap,
                        Fit,
                        JumpUnless,
                        Require,
                        Opcode::Guard})
    plan.instructions.push_back({opcode, Int32, 0, 0, 1, 2, 3});
  for (DType type : {Bool, Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64, Float8E4M3FN,
                     Float8E5M2, Float16, BFloat16, Float32, Float64})
    plan.instructions.push_back({Convert, Float32, static_cast<uint16_t>(type)});
  plan.instructions.push_back({Float, Float64, findFloatFunction("math.sqrt").value_or(0)});
  for (FloatOrder order : {kLess, kEqual, kGreater, kUnordered})
    plan.instructions.push_back({CompareFloats, Float16, order});
  plan.requirements = {
      {{"café", {{"a.py", 1, 2}, {"b.py", 3, 4}}}, {{"m", "n", "<", Int8, 4, 5, 6}}}};
  plan.guards = {{kNarrow}, {kGridFits}, {kBulk}, {kSmallValues}};
  plan.programs = 7;
  plan.clusters = 8;
  plan.gridLocation = {{"a.py", 200, 6}};
  plan.ctasPerProgram = 2;
  plan.resident = 9;
  plan.cooperative = true;
  plan.parameters = {0, 1, 5, 0};
  plan.workspaces = {{6, 9, true}};
  plan.tensorMaps = {{0, 128, {1, 0}, {64, 8}, 3}};
  plan.messages = {{{"holds", {}}}, 1, 2, {{{"is ", "\n"}, {{Float32, {2, 4}}}}}, 3, 4};
  SavedVariant variant{{{1, true}, {}}, true, plan};
  variant.codes = {{Format::Binary, {"cubin", "k", 128, 2, 4096}},
                   {Format::Assembly, {"ptx", "k", 64}}};
  return {{"k", "", {{"x", Float16, true, 2, true, {1, false}}, {"n", Int64}}, true},
          {{"sm_80", {variant}}}};
}

/// Two grids with a workspace, and the dtypes that version 2 adds. Never change it.
SavedKernel makeSequence() {
  using enum DType;
  SavedKernel kernel{
      {"k", "", {{"a", Float8E4M3FNUZ}, {"b", Float8E5M2FNUZ}, {"c", Float8E8M0FNU}}}};
  kernel.prologue = Plan{.registers = {0, 0, 0, 0, 0, 1},
                         .parameters = {0, 1, 2, 3, 4, 3, 5},
                         .workspaces = {{4, 3, true}}};
  SavedVariant variant{{{}, {}, {}, {}, {0, true}}, true, {.registers = std::vector<int64_t>(7)}};
  SavedKernel grid{kernel.signature, {{"sm_80", {variant}}}};
  grid.signature.parameters.push_back({"multiprocessors", Int64});
  grid.signature.parameters.push_back({"workspace 1", Int8, true, 1, true});
  kernel.grids = {grid, grid};
  kernel.grids[1].signature.parameters.back().written = false;
  return kernel;
}

std::string readFrozen(const std::string &name) {
  std::ifstream file(TILE_FROZEN "/" + name, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

/// What release 0.1 writes for the sample. Never change it.
const std::string kFrozen = readFrozen("every-field-1.twk");

std::string read(std::string_view bytes) { return describe(readSavedKernel(bytes, "k.twk")); }

/// Gives edited bytes their right size and checksum.
std::string reseal(std::string bytes) {
  llvm::support::endian::write64le(&bytes[8], bytes.size());
  size_t end = bytes.size() - 4;
  llvm::support::endian::write32le(&bytes[end],
                                   llvm::crc32(llvm::arrayRefFromStringRef(bytes).take_front(end)));
  return bytes;
}

std::string addRecord(const std::string &record) {
  return reseal(std::string(kFrozen).insert(kFrozen.size() - 4, record));
}

TEST(SavedFile, KeepsVersionOne) {
  EXPECT_EQ(llvm::toHex(writeSavedKernel(makeSample())), llvm::toHex(kFrozen));
  Result<SavedKernel> kernel = readSavedKernel(kFrozen, "k.twk");
  ASSERT_EQ(describe(kernel), "ok");
  EXPECT_EQ(writeSavedKernel(*kernel), kFrozen);
  EXPECT_EQ(reseal(kFrozen), kFrozen);
}

TEST(SavedFile, KeepsWhetherCodeWaitsInARecordThatVersionOneSkips) {
  SavedKernel sample = makeSample();
  for (auto &[format, code] : sample.chips[0].variants[0].codes)
    code.awaitsStream = true;
  EXPECT_EQ(writeSavedKernel(sample), addRecord("\x07\x01\x01"));
  for (bool awaits : {false, true}) {
    Result<SavedKernel> kernel = readSavedKernel(awaits ? writeSavedKernel(sample) : kFrozen, "k");
    for (auto &[format, code] : kernel->chips[0].variants[0].codes)
      EXPECT_EQ(code.awaitsStream, awaits);
  }
}

TEST(SavedFile, KeepsVersionTwo) {
  std::string frozen = readFrozen("every-field-2.twk");
  EXPECT_EQ(llvm::toHex(writeSavedKernel(makeSequence())), llvm::toHex(frozen));
  Result<SavedKernel> kernel = readSavedKernel(frozen, "k.twk");
  ASSERT_EQ(describe(kernel), "ok");
  EXPECT_EQ(writeSavedKernel(*kernel), frozen);
}

TEST(SavedFile, ANewDTypeAloneNeedsVersionTwo) {
  SavedKernel kernel = makeSample();
  kernel.signature.parameters[0].type = DType::Float8E8M0FNU;
  EXPECT_EQ(writeSavedKernel(kernel)[16], 2);
}

TEST(SavedFile, AViewIsARecordOfVersionTwo) {
  SavedKernel kernel = makeSample();
  kernel.chips[0].variants[0].plan.tensorMaps[0].view = {5, 1, 2, 3, 4};
  std::string bytes = writeSavedKernel(kernel);
  EXPECT_EQ(bytes[16], 2);
  EXPECT_THAT(llvm::toHex(bytes), HasSubstr("0C0700050501020304"));
  Result<SavedKernel> again = readSavedKernel(bytes, "k.twk");
  ASSERT_EQ(describe(again), "ok");
  EXPECT_EQ(writeSavedKernel(*again), bytes);
  EXPECT_EQ(read(addRecord({"\x0C\x02\x09\x00", 4})),
            "'k.twk' is damaged: its records are malformed");
}

TEST(SavedFile, RefusesGridsThatDoNotFitTheirPrologue) {
  auto expect = [](const std::string &part, auto edit) {
    SavedKernel kernel = makeSequence();
    edit(kernel, *kernel.prologue);
    EXPECT_EQ(read(writeSavedKernel(kernel)), "'k.twk' is damaged: " + part + " is invalid");
  };
  expect("the list of grids", [](auto &k, auto &) { k.grids.clear(); });
  expect("the list of grids", [](auto &k, auto &) { k.grids[1].chips[0].target = "gfx942"; });
  expect("the list of grids",
         [](auto &k, auto &) { k.grids[1].signature.parameters[4].type = {}; });
  expect("the list of workspaces", [](auto &, auto &plan) { plan.workspaces.clear(); });
  expect("the list of workspaces", [](auto &, auto &plan) { plan.parameters.pop_back(); });
  expect("a register", [](auto &, auto &plan) { plan.parameters.back() = 6; });
}

TEST(SavedFile, RefusesEveryCutAndEveryFlippedBit) {
  for (size_t k = 0; k < kFrozen.size(); ++k) {
    ASSERT_THAT(read(kFrozen.substr(0, k)), HasSubstr("'k.twk' is truncated"));
    for (int bit = 0; bit < 8; ++bit) {
      std::string bytes = kFrozen;
      bytes[k] = static_cast<char>(bytes[k] ^ 1 << bit);
      ASSERT_THAT(read(bytes), HasSubstr(k < 8    ? "'k.twk' is not a saved kernel"
                                         : k < 16 ? "bytes, and should have"
                                                  : "'k.twk' is damaged: its checksum"));
    }
  }
}

TEST(SavedFile, TellsWhatIsNewerFromWhatIsOptional) {
  std::string bytes = kFrozen;
  bytes[16] = 3;
  EXPECT_EQ(read(reseal(bytes)), "'k.twk' needs a newer runtime: it has format version 3, and "
                                 "this one reads up to 2");
  EXPECT_THAT(read(addRecord("\x64\x02hi")), HasSubstr("'k.twk' needs a newer runtime"));
  EXPECT_EQ(read(addRecord("\x65\x02hi")), "ok");
  EXPECT_EQ(read(addRecord("\x65\x03hi")), "'k.twk' is damaged: its records are malformed");
}

TEST(SavedFile, RefusesWhatIsOutOfRange) {
  auto expect = [](const std::string &part, auto edit) {
    SavedKernel kernel = makeSample();
    edit(kernel, kernel.chips[0].variants[0]);
    EXPECT_EQ(read(writeSavedKernel(kernel)), "'k.twk' is damaged: " + part + " is invalid");
  };
  expect("a parameter", [](auto &k, auto &) { k.signature.parameters[1].rank = 1; });
  expect("the list of chips", [](auto &k, auto &) { k.chips.clear(); });
  expect("a chip's list of variants", [](auto &k, auto &) { k.chips[0].variants.clear(); });
  expect("a variant's list of facts", [](auto &, auto &v) { v.arrays[0].unitStride = 2; });
  expect("the size of a CTA", [](auto &, auto &v) { v.codes[Format::Binary].cluster = 0; });
  expect("a register", [](auto &, auto &v) { v.plan.workspaces[0].bytes = 10; });
  expect("an instruction", [](auto &, auto &v) { v.plan.requirements.clear(); });
  expect("a tensor map", [](auto &, auto &v) { v.plan.tensorMaps[0].axes[0] = 2; });
  expect("a tensor map", [](auto &, auto &v) { v.plan.tensorMaps[0].view = {0, 1, 2}; });
  expect("a tensor map", [](auto &, auto &v) { v.plan.tensorMaps[0].view = {0, 1, 2, 3, 10}; });
  expect("a print or an assertion", [](auto &, auto &v) { v.plan.messages.log = 8; });
  expect("the size of a launch", [](auto &, auto &v) { v.plan.ctasPerProgram = 0; });
}

SavedChip saveCopy(const std::string &stated) {
  Source source{R"(!m = !tile.array<?x?xf32>
    tile.kernel @copy(%x: !m )" +
                stated + R"(, %y: !m) attributes {num_warps = 1} {
      %n = tile.dim %x, 0 : !m
      tile.grid (%i) in (%n) {
        %v = tile.load %x[span %i, span %i] : !m -> tensor<16x16xf32>
        tile.store %v, %y[span %i, span %i] : tensor<16x16xf32>, !m
      }
    })"};
  std::vector<Note> warnings;
  Result<SavedKernel> kernel = compileForSaving(source, {}, {{"gfx942"}}, warnings);
  EXPECT_EQ(describe(kernel), "ok");
  EXPECT_TRUE(warnings.empty());
  return kernel->chips[0];
}

TEST(SavedVariants, OrdinaryCallsKeepTheirFacts) {
  SavedChip chip = saveCopy("");
  ArrayFacts rows{1, true}, columns{0, true}, ragged{1, false};
  for (Specialization call : std::vector<Specialization>{{{rows, rows}, true},
                                                         {{columns, rows}, true},
                                                         {{rows, columns}, true},
                                                         {{rows, rows}, false},
                                                         {{ragged, ragged}, true}})
    for (int dropped : {0, int{kNarrow}, kNarrow | kSmallValues | kGridFits}) {
      call.dropped = dropped;
      const SavedVariant &variant = chip.findVariant(call);
      EXPECT_EQ(variant.arrays, call.arrays);
      EXPECT_EQ(variant.disjoint, call.disjoint);
      EXPECT_EQ(getAssumptions(variant.plan) & dropped, 0);
      EXPECT_EQ(variant.plan.indexBits, dropped ? 64 : 32);
    }
  EXPECT_EQ(chip.findVariant({{rows, ragged}, true}).arrays, std::vector(2, ragged));

  const SavedVariant &last = chip.findVariant({{columns, ragged}, false});
  EXPECT_EQ(last.arrays, std::vector<ArrayFacts>(2));
  EXPECT_FALSE(last.disjoint);
  EXPECT_EQ(getAssumptions(last.plan), 0);
}

TEST(SavedVariants, StatedAlignmentSaysNothingOfAnUnknownAxis) {
  EXPECT_EQ(saveCopy("{tile.aligned}").variants.back().arrays, std::vector<ArrayFacts>(2));
}

} // namespace
} // namespace mlir::tile::runtime::test
