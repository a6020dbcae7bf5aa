"""y = a * x + y, for vectors of any length and stride. The twin of saxpy.mlir."""

import tilewright as tw


@tw.kernel
def saxpy(a, x, y, SIZE: tw.Const = 1024):
    tw.require(x.shape == y.shape, "x and y have one length")
    for i in tw.grid(tw.cdiv(x.shape[0], SIZE)):
        part = tw.span(i * SIZE, SIZE)
        y[part] = a * x[part] + y[part]
