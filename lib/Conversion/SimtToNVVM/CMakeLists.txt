tile_library(TileSimtToNVVM
  SimtToNVVM.cpp
  LINK
  TilePtxDialect
  TileSimtToLLVM
)
