tile_library(TileCompiler
  Pipeline.cpp
  LINK
  TileToSimt
  TileTransforms
)
