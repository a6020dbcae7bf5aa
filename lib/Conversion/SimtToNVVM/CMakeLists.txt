tile_library(TileSimtToNVVM
  Blackwell.cpp
  SimtToNVVM.cpp
  LINK
  TilePtxDialect
  TileSimtToLLVM
)
