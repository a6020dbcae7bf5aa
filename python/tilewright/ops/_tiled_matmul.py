"""The product of two matrices that are grids of separately allocated blocks, in one launch."""

from collections.abc import Sequence
from typing import Any

import tilewright as tw

from ._host import check_array, empty, find_gpu
from ._matmul import DTYPES, zero_product
from ._operation import operation
from ._tiling import choose_tile

Blocks = Sequence[Sequence[tw.Array]]


def _find_block(tile: int, sizes: list[int], TILE: int) -> tuple[int, tw.Span]:
    """The block that a tile falls in, and the tile's positions inside it."""
    block, first, seen = 0, 0, 0
    for size in sizes[:-1]:
        seen += tw.cdiv(size, TILE)
        if tile >= seen:
            block, first = block + 1, seen
    return block, tw.span((tile - first) * TILE, TILE)


@tw.kernel(group=8)
def _tiled_matmul(
    a: Blocks, b: Blocks, c: Blocks, BM: tw.Const, BN: tw.Const, BK: tw.Const
) -> None:
    heights, widths = [row[0].shape[0] for row in c], [block.shape[1] for block in c[0]]
    rows, columns = sum(tw.cdiv(h, BM) for h in heights), sum(tw.cdiv(w, BN) for w in widths)
    for i, j in tw.grid(rows, columns):
        p, m = _find_block(i, heights, BM)
        q, n = _find_block(j, widths, BN)
        acc = zero_product(BM, BN, a[0][0].dtype)
        for r in range(len(b)):
            left, right = a[p][r], b[r][q]
            for k0 in range(0, right.shape[0], BK):
                k = tw.span(k0, BK)
                acc = tw.dot(left[m, k], right[k, n], acc)
        c[p][q][m, n] = acc


def check_grid(name: str, blocks: Sequence[Sequence[Any]]) -> None:
    if not len(blocks) or not len(blocks[0]) or any(len(row) != len(blocks[0]) for row in blocks):
        raise ValueError(f"{name} must be a rectangular list of lists, with at least one block")


def _check_blocks(
    name: str, blocks: Sequence[Sequence[Any]], dtypes: Sequence[str]
) -> tuple[str, list[int], list[int]]:
    """The dtype of a grid of blocks, the heights of its rows and the widths of its columns."""
    check_grid(name, blocks)
    for p, row in enumerate(blocks):
        for q, block in enumerate(row):
            dtypes = [check_array(f"{name}[{p}][{q}]", block, dtypes, min_rank=2)]
            shape = row[0].shape[0], blocks[0][q].shape[1]
            if tuple(block.shape) != shape:
                raise ValueError(
                    f"{name}[{p}][{q}] has shape {tuple(block.shape)}, but its row and column "
                    f"of blocks need {shape}"
                )
    return dtypes[0], [row[0].shape[0] for row in blocks], [block.shape[1] for block in blocks[0]]


@operation
def tiled_matmul(
    a_blocks: Sequence[Sequence[Any]], b_blocks: Sequence[Sequence[Any]]
) -> list[list[Any]]:
    """The blocks `c[p][q]`, each the sum over `r` of `a_blocks[p][r] @ b_blocks[r][q]`."""
    dtype, heights, inner = _check_blocks("a_blocks", a_blocks, DTYPES)
    _, depths, widths = _check_blocks("b_blocks", b_blocks, [dtype])
    if inner != depths:
        raise ValueError(
            f"a_blocks has columns of widths {inner}, but b_blocks has rows of {depths}"
        )
    c = [[empty(a_blocks[0][0], (height, width)) for width in widths] for height in heights]
    tile = choose_tile(find_gpu(a_blocks[0][0]), 1, sum(heights), sum(widths), dtype)
    _tiled_matmul(a_blocks, b_blocks, c, *tile)
    return c
