# What runs for every instruction is optimised in every kind of build. It must round as it is
# written, and uses LLVM but not MLIR.
add_library(TileSimulatorCore STATIC
  Host/Calls.cpp
  Host/Jit.cpp
  Host/Lowering.cpp
  Host/Scalars.cpp
  Machine/Access.cpp
  Machine/Clock.cpp
  Machine/Journal.cpp
  Machine/Machine.cpp
  Machine/Pages.cpp
  Machine/ProgramOrder.cpp
  Machine/ProgramRaces.cpp
  Machine/Region.cpp
  Machine/Shadow.cpp
  Machine/TensorMemory.cpp
  Models/Barriers.cpp
  Models/Copies.cpp
  Models/GroupMatrix.cpp
  Models/Lanes.cpp
  Models/Matrix.cpp
  Models/Memory.cpp
  Models/Mover.cpp
  Models/Numbers.cpp
  Models/ScaledMatrix.cpp
  Models/TensorMatrix.cpp
  Models/TensorTransfers.cpp
)
target_include_directories(TileSimulatorCore PRIVATE .)
target_compile_options(TileSimulatorCore PRIVATE -O2 -ffp-contract=off -fno-exceptions)
target_link_libraries(TileSimulatorCore PRIVATE Boost::context Tile::MLIR)

tile_library(TileSimulator
  Host/Import.cpp
  Simulator.cpp
  LINK
  TileChips
  TileDiagnostics
  TileLargeStack
  TilePtxDialect
  TileRuntime
  TileSimulatorCore
)
target_include_directories(TileSimulator PRIVATE .)
