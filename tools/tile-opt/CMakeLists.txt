tile_tool(tile-opt tile-opt.cpp LINK TileCompiler)
