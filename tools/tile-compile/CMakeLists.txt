tile_tool(tile-compile tile-compile.cpp LINK TileCompiler)
