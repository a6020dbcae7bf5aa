tile_library(TileDiagnostics Diagnostics.cpp)

tile_library(TileCompiler
  AheadOfTime.cpp
  JustInTime.cpp
  Pipeline.cpp
  Session.cpp
  SourceText.cpp
  LINK
  TileCodeGen
  TileSimtToNVVM
  TileSimtToROCDL
  TileToSimt
  TileTransforms
)
