tile_tablegen(Passes.td ConversionPasses.h.inc -gen-pass-decls -name TileConversion)
