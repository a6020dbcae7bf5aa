tile_tablegen(PtxOps.td PtxDialect.h.inc -gen-dialect-decls -dialect=ptx)
tile_tablegen(PtxOps.td PtxDialect.cpp.inc -gen-dialect-defs -dialect=ptx)
tile_tablegen(PtxOps.td PtxOps.h.inc -gen-op-decls -op-include-regex=ptx)
tile_tablegen(PtxOps.td PtxOps.cpp.inc -gen-op-defs -op-include-regex=ptx)
