tile_library(TileSimtToNVVM
  Blackwell.cpp
  GroupOperands.cpp
  SimtToNVVM.cpp
  LINK
  TilePtxDialect
  TileSimtToLLVM
)
