"""c = a @ b, summed in float32. The twin of matmul.mlir."""

import tilewright as tw


@tw.kernel(group=8)
def matmul(a, b, c, BM: tw.Const = 128, BN: tw.Const = 256, BK: tw.Const = 64):
    tw.require(a.shape[1] == b.shape[0], "a has as many columns as b has rows")
    tw.require(c.shape == (a.shape[0], b.shape[1]), "c has a's rows and b's columns")
    for i, j in tw.grid(tw.cdiv(c.shape[0], BM), tw.cdiv(c.shape[1], BN)):
        m, n = tw.span(i * BM, BM), tw.span(j * BN, BN)
        acc = tw.zeros((BM, BN), tw.float32)
        for k0 in range(0, a.shape[1], BK):
            k = tw.span(k0, BK)
            acc = tw.dot(a[m, k], b[k, n], acc)
        c[m, n] = acc
