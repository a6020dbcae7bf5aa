/* Runs a saved saxpy on an NVIDIA GPU, with the runtime alone, and checks every element.
 *
 *   tile-compile examples/saxpy.mlir --emit=kernel -o saxpy.twk
 *   any_size saxpy.twk 1000003 2148483651
 *
 * It takes 8 bytes of the GPU's memory for each element. */

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tile-c/Runtime.h>

/* The arrays repeat with this period. It is odd, so an offset that wraps finds another value. */
enum { kPeriod = 3000017 };
static float xs[kPeriod], ys[kPeriod], expected[kPeriod], found[kPeriod];

static void check(TileError *error) {
  if (error) {
    fprintf(stderr, "%s\n", tileErrorGetText(error));
    exit(1);
  }
}

static size_t getChunkBytes(int64_t start, int64_t n) {
  return sizeof(float) * (size_t)(n - start < kPeriod ? n - start : kPeriod);
}

static float *upload(TileDevice *device, const float *pattern, int64_t n) {
  void *memory;
  check(tileDeviceAllocate(device, sizeof(float) * (size_t)n, &memory));
  for (int64_t start = 0; start < n; start += kPeriod)
    check(tileDeviceCopy(device, NULL, (float *)memory + start, pattern, getChunkBytes(start, n)));
  return memory;
}

/* Computes y += 2 * x, with x read forwards or backwards, and tells whether all of y is right. */
static bool run(TileKernel *kernel, TileDevice *device, int64_t n, int64_t stride) {
  float *x = upload(device, xs, n), *y = upload(device, ys, n);
  int64_t first = stride < 0 ? n - 1 : 0;
  TileArgument arguments[] = {tileFloat(2), tileConstArray(x + first, TILE_FLOAT32, 1, &n, &stride),
                              tileArray(y, TILE_FLOAT32, 1, &n, NULL)};
  check(tileKernelLaunch(kernel, device, NULL, arguments, 3));

  for (int64_t k = 0; k < kPeriod && k < n; ++k)
    expected[k] = 2 * xs[(first + k * stride) % kPeriod] + ys[k];
  bool right = true;
  for (int64_t start = 0; start < n && right; start += kPeriod) {
    check(tileDeviceCopy(device, NULL, found, y + start, getChunkBytes(start, n)));
    right = memcmp(found, expected, getChunkBytes(start, n)) == 0;
  }
  check(tileDeviceFree(device, x));
  check(tileDeviceFree(device, y));
  printf("%" PRId64 " elements, stride %" PRId64 ": %s\n", n, stride, right ? "right" : "WRONG");
  return right;
}

int main(int argc, char **argv) {
  if (argc < 3) {
    fprintf(stderr, "usage: any_size SAXPY.twk ELEMENTS...\n");
    return 2;
  }
  TileKernel *kernel;
  TileDevice *device;
  check(tileKernelLoadFile(argv[1], &kernel));
  check(tileDeviceOpenCuda(0, &device));

  /* Every result is an integer below 2^24, and so exact. */
  for (int k = 0; k < kPeriod; ++k) {
    xs[k] = (float)(k + 1);
    ys[k] = (float)(k % 1009);
  }
  bool right = true;
  for (int k = 2; k < argc; ++k)
    for (int stride = 1; stride >= -1; stride -= 2)
      right &= run(kernel, device, strtoll(argv[k], NULL, 10), stride);

  tileKernelDestroy(kernel);
  tileDeviceDestroy(device);
  return right ? 0 : 1;
}
