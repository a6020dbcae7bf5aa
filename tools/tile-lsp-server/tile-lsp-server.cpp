// tile-lsp-server: gives editors diagnostics, hovers, references and completion for tile IR.

#include "mlir/Tools/mlir-lsp-server/MlirLspServerMain.h"
#include "tile/Compiler/Pipeline.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  mlir::tile::registerDialects(registry);
  return mlir::failed(mlir::MlirLspServerMain(argc, argv, registry));
}
