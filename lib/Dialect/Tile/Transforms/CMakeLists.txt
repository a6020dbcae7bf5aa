tile_library(TileTransforms
  SetTarget.cpp
  LINK
  TileAnalysis
)
