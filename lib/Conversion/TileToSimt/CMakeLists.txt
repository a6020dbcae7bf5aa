tile_library(TileToSimt
  Emitter.cpp
  LINK
  TileAnalysis
  TileSimtDialect
)
