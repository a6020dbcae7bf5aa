"""Plain kernels whose arrays may pass 2^31 elements. None of them says so."""

import tilewright as tw


@tw.kernel
def copy(x, y, SIZE: tw.Const = 4096):
    """y = x, converted to y's dtype."""
    tw.require(x.shape == y.shape, "x and y have one shape")
    for row, part in tw.grid(x.shape[0], tw.cdiv(x.shape[1], SIZE)):
        columns = tw.span(part * SIZE, SIZE)
        y[row, columns] = x[row, columns]


@tw.kernel
def gather(table, ids, out, ROWS: tw.Const = 16, COLUMNS: tw.Const = 256):
    """out = table[ids]."""
    tw.require(out.shape == (ids.shape[0], table.shape[1]), "out has a row for each id")
    for i, j in tw.grid(tw.cdiv(out.shape[0], ROWS), tw.cdiv(out.shape[1], COLUMNS)):
        rows, columns = tw.span(i * ROWS, ROWS), tw.span(j * COLUMNS, COLUMNS)
        out[rows, columns] = table[ids[rows], columns]
