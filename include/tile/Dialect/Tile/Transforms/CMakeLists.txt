tile_tablegen(Passes.td TransformPasses.h.inc -gen-pass-decls -name TileTransforms)
