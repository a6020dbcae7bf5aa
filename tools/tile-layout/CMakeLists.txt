tile_tool(tile-layout Picture.cpp tile-layout.cpp LINK TileDialect TileChips)
