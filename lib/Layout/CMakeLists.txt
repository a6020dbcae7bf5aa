tile_library(TileLayout
  Layout.cpp
  LinearMap.cpp
)
