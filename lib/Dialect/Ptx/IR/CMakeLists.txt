tile_library(TilePtxDialect
  PtxOps.cpp
  LINK
  TileSimtDialect
)
