tile_library(TileChips
  Chip.cpp
  MatrixInstructions.cpp
  LINK
  TileLayout
)
