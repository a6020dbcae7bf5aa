// A project with an MLIR context of its own. It compiles a module and launches it on the simulator,
// and then lowers the same module with Tilewright's passes.
//
//   downstream examples/transpose.mlir

#include <mlir/IR/BuiltinOps.h>
#include <mlir/Parser/Parser.h>
#include <mlir/Pass/PassManager.h>
#include <mlir/Pass/PassRegistry.h>
#include <tilewright/MLIR.h>

#include <cstdio>

static bool report(const tilewright::Error &error) {
  if (error)
    for (const TileDiagnostic &each : error.getDiagnostics())
      std::printf("line %u: %s\n", each.line, each.message);
  return static_cast<bool>(error);
}

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  tilewright::registerDialects(registry);
  tilewright::registerPasses();
  mlir::MLIRContext context(registry);
  auto module = mlir::parseSourceFile<mlir::ModuleOp>(argc == 2 ? argv[1] : "-", &context);
  if (!module)
    return 1;

  auto [device, deviceError] = tilewright::openSimulator("gfx942");
  if (report(deviceError))
    return 1;
  auto [kernel, error] = tilewright::compile(*module, {{"target", device.getTarget()}});
  if (report(error))
    return 1;

  float x[] = {1, 2, 3, 4, 5, 6}, y[6] = {};
  int64_t wide[] = {2, 3}, tall[] = {3, 2};
  TileArgument input = tileConstArray(x, TILE_FLOAT32, 2, wide, nullptr);
  if (report(kernel.launch(device, nullptr, {input, tileArray(y, TILE_FLOAT32, 2, tall, nullptr)})))
    return 1;
  std::printf("transposed: %g %g %g %g %g %g\n", y[0], y[1], y[2], y[3], y[4], y[5]);
  report(kernel.launch(device, nullptr, {input, tileArray(y, TILE_FLOAT32, 2, wide, nullptr)}));

  mlir::PassManager passes(&context);
  if (mlir::failed(mlir::parsePassPipeline("tile-lower{arch=sm_80}", passes)) ||
      mlir::failed(passes.run(*module)))
    return 1;
  for (mlir::Operation &op : *module->getBody())
    std::printf("lowered: %s\n", op.getName().getStringRef().str().c_str());
  return 0;
}
