tile_tablegen(Passes.td TritonPasses.h.inc -gen-pass-decls -name TileTriton)
