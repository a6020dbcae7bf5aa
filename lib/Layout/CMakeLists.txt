tile_library(TileLayout
  Layout.cpp
  LinearMap.cpp
  SharedTransfer.cpp
  Swizzle.cpp
)
