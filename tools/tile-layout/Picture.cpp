// Layouts as tables, in text and in SVG.

#include "Picture.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::tile;
using llvm::formatv;

/// Shared memory deals successive words out to its banks.
constexpr unsigned kBanks = 32;
constexpr unsigned kBankBytes = 4;

/// The levels that a cell names, the slowest first.
static SmallVector<Level> getNamedLevels(const Layout &layout) {
  SmallVector<Level> levels;
  for (Level level : {Level::Cta, Level::Warp, Level::Lane, Level::Register, Level::Offset})
    if (layout[level].size() != 0)
      levels.push_back(level);
  return levels;
}

/// The map from an element's index to the first position on `level` that holds it.
static LinearMap getHolderMap(const Layout &layout, Level level) {
  LinearMap all = layout[level];
  for (Level other : kLevels)
    if (other != level)
      all = all.concat(layout[other]);
  return all.rightInverse(layout.getIndexBits()).then(LinearMap::identity(layout[level].size()));
}

static std::vector<std::string> describe(StringRef title, const Layout &layout,
                                         unsigned elementBytes) {
  std::string notation;
  llvm::raw_string_ostream stream(notation);
  layout.print(stream);
  SmallVector<Level> levels = getNamedLevels(layout);
  std::string cell = llvm::join(llvm::map_range(levels, getName), ":");
  if (layout.isShared())
    cell += formatv("/bank, for {0}-byte elements", elementBytes);
  std::vector<std::string> captions = {
      formatv("{0}, {1:$[ x ]}. Each cell is {2}.", title,
              llvm::make_range(layout.getShape().begin(), layout.getShape().end()), cell),
      "#tile.layout<" + notation + ">"};
  for (Level level : levels) {
    SmallVector<unsigned> bits;
    for (auto [bit, column] : llvm::enumerate(layout[level]))
      if (column == 0)
        bits.push_back(bit);
    if (!bits.empty())
      captions.push_back(formatv("Replicas: these bits of the {1} make no difference: {0}.",
                                 llvm::make_range(bits.begin(), bits.end()), getName(level)));
  }
  return captions;
}

Picture::Picture(StringRef title, const Layout &layout, unsigned elementBytes)
    : captions(describe(title, layout, elementBytes)), columns(layout.getShape().back()) {
  llvm::SmallDenseMap<unsigned, LinearMap> holders;
  for (Level level : kLevels)
    holders[static_cast<unsigned>(level)] = getHolderMap(layout, level);
  SmallVector<Level> levels = getNamedLevels(layout);
  Threads threads = layout.getThreads();
  for (uint32_t index : llvm::seq(1U << layout.getIndexBits())) {
    auto at = [&](Level level) { return holders[static_cast<unsigned>(level)](index); };
    if (index % columns == 0) {
      auto spell = [&](unsigned axis) { return llvm::itostr(layout.getCoordinate(index, axis)); };
      rows.push_back(llvm::join(llvm::map_range(llvm::seq(layout.getRank() - 1), spell), ","));
    }
    std::string label = llvm::join(
        llvm::map_range(levels, [&](Level level) { return llvm::utostr(at(level)); }), ":");
    if (layout.isShared()) {
      unsigned bank = at(Level::Offset) * elementBytes / kBankBytes % kBanks;
      cells.push_back({label + "/" + llvm::utostr(bank), bank * 360 / kBanks, bank % 2 == 1});
      continue;
    }
    // The hue tells warps apart, or lanes if there is one warp. The shade alternates between
    // neighbouring lanes in each direction.
    int64_t warps = threads.warps * threads.ctas;
    int64_t hue = warps > 1 ? (at(Level::Cta) * threads.warps + at(Level::Warp)) * 360 / warps
                            : at(Level::Lane) * int64_t{360} / threads.lanes;
    unsigned firstBits = 0;
    for (unsigned axis : llvm::seq(layout.getRank())) {
      uint32_t bits = layout[Level::Lane].reach() & layout.getAxisMask(axis);
      firstBits |= bits & -bits;
    }
    cells.push_back(
        {label, static_cast<unsigned>(hue), llvm::popcount(index & firstBits) % 2 == 1});
  }
}

/// The characters of the widest cell or column heading.
static size_t getCellWidth(const Picture &picture) {
  size_t width = llvm::utostr(picture.columns - 1).size();
  for (const Picture::Cell &cell : picture.cells)
    width = std::max(width, cell.label.size());
  return width;
}

void tile::printText(ArrayRef<Picture> pictures, raw_ostream &os) {
  llvm::ListSeparator gap("\n");
  for (const Picture &picture : pictures) {
    os << gap << llvm::join(picture.captions, "\n") << "\n\n";
    size_t width = getCellWidth(picture) + 1;
    size_t margin = picture.rows.back().size();
    os.indent(margin + 2);
    for (size_t column : llvm::seq(picture.columns))
      os << llvm::right_justify(llvm::utostr(column), width);
    for (auto [index, cell] : llvm::enumerate(picture.cells)) {
      if (index % picture.columns == 0)
        os << "\n" << llvm::right_justify(picture.rows[index / picture.columns], margin) << " |";
      os << llvm::right_justify(cell.label, width);
    }
    os << "\n";
  }
}

/// A colour as `#rrggbb`, since not every viewer of SVG takes `hsl()`.
static std::string getColour(const Picture::Cell &cell) {
  std::string colour = "#";
  for (int primary : {0, 120, 240}) {
    int distance = 180 - std::abs(std::abs(static_cast<int>(cell.hue) - primary) - 180);
    int strength = std::clamp(120 - distance, 0, 60);
    colour += llvm::utohexstr(cell.isDark ? 160 + strength * 4 / 3 : 205 + strength * 5 / 6);
  }
  return colour;
}

void tile::printSvg(ArrayRef<Picture> pictures, raw_ostream &os) {
  // In pixels, for a 12-pixel monospaced font.
  constexpr size_t kCharacter = 8;
  constexpr size_t kLine = 20;

  std::string body;
  llvm::raw_string_ostream stream(body);
  size_t top = kLine / 2;
  size_t right = 0;
  auto write = [&](size_t x, StringRef anchor, StringRef text) {
    stream << formatv(R"(<text x="{0}" y="{1}" text-anchor="{2}">)", x, top + 14, anchor);
    llvm::printHTMLEscaped(text, stream);
    stream << "</text>\n";
  };
  for (const Picture &picture : pictures) {
    for (const std::string &caption : picture.captions) {
      write(kCharacter, "start", caption);
      right = std::max(right, (caption.size() + 1) * kCharacter);
      top += kLine;
    }
    size_t width = (getCellWidth(picture) + 1) * kCharacter;
    size_t left = (picture.rows.back().size() + 2) * kCharacter;
    right = std::max(right, left + picture.columns * width);
    for (size_t column : llvm::seq(picture.columns))
      write(left + column * width + width / 2, "middle", llvm::utostr(column));
    for (auto [index, cell] : llvm::enumerate(picture.cells)) {
      size_t x = left + index % picture.columns * width;
      if (x == left) {
        top += kLine;
        write(left - kCharacter, "end", picture.rows[index / picture.columns]);
      }
      stream << formatv(R"(<rect x="{0}" y="{1}" width="{2}" height="{3}" fill="{4}" )", x, top,
                        width, kLine, getColour(cell))
             << R"(stroke="white"/>)";
      write(x + width / 2, "middle", cell.label);
    }
    top += 2 * kLine;
  }
  os << formatv(R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" )",
                right + kCharacter, top - kLine / 2)
     << R"(font-family="monospace" font-size="12">)" << "\n"
     << R"(<rect width="100%" height="100%" fill="white"/>)" << "\n"
     << body << "</svg>\n";
}
