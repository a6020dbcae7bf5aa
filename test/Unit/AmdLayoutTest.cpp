// The compiler's layouts and the simulator's models of AMD's matrix instructions, against the
// tables in third_party/amd-layouts.

#include "Models/Fragments.h"
#include "tile/Target/Chip.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/LineIterator.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

#include <gtest/gtest.h>

using namespace llvm;
using namespace mlir::tile;

static void expectMatchesTable(const Layout &layout, const sim::Product &product,
                               sim::Position (*model)(const sim::Product &, uint32_t, uint32_t),
                               const Twine &table) {
  std::string program = sys::fs::getMainExecutable(nullptr, nullptr);
  std::string path = (sys::path::parent_path(program) + "/../test/amd-layouts/" + table).str();
  SCOPED_TRACE(path);
  ErrorOr<std::unique_ptr<MemoryBuffer>> text = MemoryBuffer::getFile(path);
  ASSERT_TRUE(text);

  int64_t elements = 0;
  for (line_iterator line = ++line_iterator(**text); !line.is_at_end(); ++line, ++elements) {
    SmallVector<uint32_t> fields;
    for (StringRef field : split(*line, ','))
      to_integer(field, fields.emplace_back());
    uint32_t index = layout[Level::Lane](fields[2]) ^ layout[Level::Register](fields[3]);
    ASSERT_EQ(layout.getCoordinate(index, 0), fields[0]) << line->str();
    ASSERT_EQ(layout.getCoordinate(index, 1), fields[1]) << line->str();
    sim::Position modelled = model(product, fields[2], fields[3]);
    ASSERT_EQ(std::pair(modelled.row, modelled.column), std::pair(fields[0], fields[1]))
        << line->str();
  }
  EXPECT_EQ(elements, layout.getShape()[0] * layout.getShape()[1]);
}

template <typename Fragments = sim::MfmaFragments>
static void expectMatches(StringRef chip, StringRef name, StringRef tables,
                          sim::Number format = sim::Number::F16) {
  std::vector<MatrixInstruction> instructions = findChip(chip)->getMatrixInstructions();
  auto found =
      find_if(instructions, [&](const MatrixInstruction &row) { return row.name == name; });
  ASSERT_NE(found, instructions.end()) << name.str();
  sim::Product product = {uint32_t(found->m), uint32_t(found->n), uint32_t(found->k), format,
                          format};
  expectMatchesTable(found->a, product, Fragments::getA, tables + "_A.csv");
  expectMatchesTable(found->b, product, Fragments::getB, tables + "_B.csv");
  // The operands are swapped when the instruction is issued.
  expectMatchesTable(found->accumulator.permute({1, 0}), product, Fragments::getD,
                     tables + "_D.csv");
}

TEST(AmdLayouts, Mfma) {
  expectMatches("gfx942", "mfma.m16n16k16.f16", "cdna3_v_mfma_f32_16x16x16_f16_w64");
  expectMatches("gfx942", "mfma.m32n32k8.f16", "cdna3_v_mfma_f32_32x32x8_f16_w64");
  expectMatches("gfx942", "mfma.m16n16k4.f64", "cdna3_v_mfma_f64_16x16x4_f64_w64",
                sim::Number::F64);
  // The instruction is that of CDNA3, on another 8-bit format.
  expectMatches("gfx950", "mfma.m16n16k32.fp8", "cdna3_v_mfma_f32_16x16x32_fp8_fp8_w64",
                sim::Number::E4M3);
}

TEST(AmdLayouts, Wmma) {
  expectMatches<sim::WmmaFragments<4>>("gfx1201", "wmma.m16n16k16.f16",
                                       "rdna4_v_wmma_f32_16x16x16_f16_w32");
}
