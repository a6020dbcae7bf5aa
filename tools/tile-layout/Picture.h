// Layouts as tables, in text and in SVG.

#ifndef TILE_TOOLS_TILE_LAYOUT_PICTURE_H
#define TILE_TOOLS_TILE_LAYOUT_PICTURE_H

#include "tile/Layout/Layout.h"

#include <string>
#include <vector>

namespace mlir::tile {

/// A table with a cell for each element. The last axis goes across, and the others down.
struct Picture {
  struct Cell {
    std::string label;
    /// A hue in degrees, and whether it takes the darker of two shades.
    unsigned hue;
    bool isDark;
  };

  /// `layout` is distributed or shared. Only a shared one's banks depend on `elementBytes`.
  Picture(llvm::StringRef title, const Layout &layout, unsigned elementBytes);

  std::vector<std::string> captions;
  std::vector<std::string> rows;
  size_t columns;
  std::vector<Cell> cells;
};

void printText(llvm::ArrayRef<Picture> pictures, llvm::raw_ostream &os);
void printSvg(llvm::ArrayRef<Picture> pictures, llvm::raw_ostream &os);

} // namespace mlir::tile

#endif // TILE_TOOLS_TILE_LAYOUT_PICTURE_H
