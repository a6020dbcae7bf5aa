"""y = the softmax of each row of x, computed in float32. The twin of softmax.mlir."""

import math

import tilewright as tw


@tw.kernel
def softmax(x, y, SIZE: tw.Const = 4096):
    tw.require(x.shape == y.shape, "x and y have one shape")
    tw.require(x.shape[1] <= SIZE, "a row fits in one tile")
    for row in tw.grid(x.shape[0]):
        columns = tw.span(0, SIZE)
        values = tw.load(x, (row, columns), fill=-math.inf).astype(tw.float32)
        weights = tw.exp(values - tw.max(values), approx=True)
        y[row, columns] = weights * (1 / tw.sum(weights))
