"""y = the running sums along each row of x. The twin of row_cumsum.mlir."""

import tilewright as tw


@tw.kernel
def row_cumsum(x, y, SIZE: tw.Const = 4096):
    tw.require(x.shape == y.shape, "x and y have one shape")
    tw.require(x.shape[1] <= SIZE, "a row fits in one tile")
    for row in tw.grid(x.shape[0]):
        columns = tw.span(0, SIZE)
        y[row, columns] = tw.cumsum(x[row, columns], 0)
