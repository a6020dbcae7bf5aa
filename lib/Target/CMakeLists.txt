tile_library(TileChips
  Chip.cpp
  MatrixInstructions.cpp
  LINK
  TileLayout
)

tile_library(TileCodeGen
  Binaries.cpp
  CodeGen.cpp
  InlinePtx.cpp
  MathLibrary.cpp
  PrintCode.cpp
  Toolchain.cpp
  LINK
  TileAnalysis
  TilePtxDialect
)
