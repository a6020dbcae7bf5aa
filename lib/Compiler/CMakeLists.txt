tile_library(TileDiagnostics Diagnostics.cpp)

tile_library(TileCompiler
  AheadOfTime.cpp
  JustInTime.cpp
  Launcher.cpp
  Pipeline.cpp
  Save.cpp
  Session.cpp
  SourceText.cpp
  LINK
  TileCodeGen
  TileSimtToNVVM
  TileSimtToROCDL
  TileToSimt
  TileTransforms
)
