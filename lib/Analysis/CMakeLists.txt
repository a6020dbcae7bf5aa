tile_library(TileAnalysis
  Machine.cpp
  LINK
  TileChips
  TileDialect
)
