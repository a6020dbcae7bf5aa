# The extension module tilewright._native. It is built beside the package's sources, so that a
# checkout can be imported as it is.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE
                COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_native NOMINSIZE NB_SUPPRESS_WARNINGS
  native/Arrays.cpp
  native/Autograd.cpp
  native/Call.cpp
  native/Device.cpp
  native/Interop.cpp
  native/Launcher.cpp
  native/Module.cpp
  native/Process.cpp
  native/Program.cpp
  native/Replay.cpp
  native/Torch.cpp
  native/Triton.cpp)
target_link_libraries(_native PRIVATE TileCompiler TileRuntime TileSimulator)
set_target_properties(_native PROPERTIES
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/tilewright)
