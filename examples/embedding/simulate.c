/* Runs two kernels on the simulator: one compiled here from text, and one that
 * `tile-compile --emit=c` has embedded in a header. */

#include "saxpy.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tile-c/Compiler.h>

static const char text[] = "tile.kernel @squares(%x: !tile.array<?xi64>) {\n"
                           "  %n = tile.dim %x, 0 : !tile.array<?xi64>\n"
                           "  tile.grid (%i) in (%n) {\n"
                           "    %square = arith.muli %i, %i : i64\n"
                           "    tile.store %square, %x[%i] : i64, !tile.array<?xi64>\n"
                           "  }\n"
                           "}\n";

static void check(TileError *error) {
  if (error) {
    fprintf(stderr, "%s\n", tileErrorGetText(error));
    exit(1);
  }
}

int main(void) {
  TileDevice *device;
  TileKernel *squares, *saxpy;
  const int64_t four[] = {4}, three[] = {3}, backwards[] = {-1};
  check(tileDeviceOpenSimulator(NULL, &device));

  int64_t n[4];
  TileArgument argument = tileArray(n, TILE_INT64, 1, four, NULL);
  check(tileCompile(text, strlen(text), NULL, 0, &squares));
  check(tileKernelLaunch(squares, device, NULL, &argument, 1));
  printf("squares: %d %d %d %d\n", (int)n[0], (int)n[1], (int)n[2], (int)n[3]);

  float x[] = {1, 2, 3, 4}, y[] = {10, 20, 30, 40};
  check(saxpy_load(&saxpy));
  check(saxpy_launch(saxpy, device, NULL, 2, x + 3, four, backwards, y, four, NULL));
  printf("saxpy: %g %g %g %g\n", y[0], y[1], y[2], y[3]);

  TileError *error = saxpy_launch(saxpy, device, NULL, 2, x, three, NULL, y, four, NULL);
  if (error)
    printf("refused: %s\n", tileErrorGetText(error));

  tileErrorDestroy(error);
  tileKernelDestroy(saxpy);
  tileKernelDestroy(squares);
  tileDeviceDestroy(device);
  return 0;
}
