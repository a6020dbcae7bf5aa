tile_library(TileSimtDialect
  SimtOps.cpp
)
