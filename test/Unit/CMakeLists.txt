find_package(GTest REQUIRED)

tile_tool(tile-unit-tests
  LayoutTest.cpp
  LINK
  GTest::gtest_main
  TileChips
)
