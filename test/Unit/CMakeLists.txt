find_package(GTest REQUIRED)

tile_tool(tile-unit-tests
  LayoutTest.cpp
  Simulator/AsyncTest.cpp
  Simulator/Harness.cpp
  Simulator/MemoryTest.cpp
  Simulator/OrderTest.cpp
  LINK
  GTest::gtest_main
  TileChips
  TileCompiler
  TileSimulator
)
