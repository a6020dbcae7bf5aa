find_package(GTest REQUIRED)

tile_tool(tile-unit-tests
  AlignmentTest.cpp
  AmdLayoutTest.cpp
  BankTest.cpp
  ChipTest.cpp
  InstructionTest.cpp
  IndexWidthTest.cpp
  Interpreter.cpp
  IntervalTest.cpp
  LayoutTest.cpp
  MemoryRouteTest.cpp
  Simulator/AsyncTest.cpp
  Simulator/CompiledTest.cpp
  Simulator/DescriptorTest.cpp
  Simulator/Harness.cpp
  Simulator/MemoryTest.cpp
  Simulator/ModelTest.cpp
  Simulator/OrderTest.cpp
  Simulator/TensorMemoryTest.cpp
  ToolchainTest.cpp
  LINK
  GTest::gtest_main
  TileChips
  TileCompiler
  TileSimulator
  TileTransforms
)
target_include_directories(tile-unit-tests-main PRIVATE ${PROJECT_SOURCE_DIR}/lib/Simulator)
file(COPY ${PROJECT_SOURCE_DIR}/third_party/amd-layouts DESTINATION ${PROJECT_BINARY_DIR}/test)

add_subdirectory(Runtime)
