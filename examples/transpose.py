"""y = the transpose of x. The twin of transpose.mlir."""

import tilewright as tw


@tw.kernel
def transpose(x, y, SIZE: tw.Const = 64):
    tw.require(y.shape[0] == x.shape[1], "y has as many rows as x has columns")
    tw.require(y.shape[1] == x.shape[0], "y has as many columns as x has rows")
    for i, j in tw.grid(tw.cdiv(x.shape[0], SIZE), tw.cdiv(x.shape[1], SIZE)):
        rows, columns = tw.span(i * SIZE, SIZE), tw.span(j * SIZE, SIZE)
        y[columns, rows] = x[rows, columns].T
