tile_library(TileSimtToNVVM
  Math.cpp
  SimtToNVVM.cpp
  LINK
  TilePtxDialect
  TileSimtToLLVM
)
