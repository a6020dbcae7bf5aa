tile_library(TileSimtToROCDL
  Products.cpp
  SimtToROCDL.cpp
  LINK
  TileSimtToLLVM
)
