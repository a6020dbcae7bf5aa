"""Four index kernels of the kind that batched embedding tables need, as in FBGEMM.

Indices and offsets arrive as int32 and leave as positions or addresses that pass 2^32, and the
grids grow with the batch. No kernel has a cast, a cap on its grid or a loop over its share of it.

`indices` holds every lookup of every bag, table by table. Bag `b` of table `t` is the slice from
`offsets[t * batch + b]` to the next offset. `first_rows[t]` counts the rows of the tables before t.
"""

import tilewright as tw


@tw.kernel
def linearize_bags(first_rows, indices, offsets, batch, rows, bags, BAGS: tw.Const = 32):
    """For each lookup, its row among all tables and its bag. A program takes a few whole bags."""
    tw.require(rows.shape == indices.shape == bags.shape, "each lookup has a row and a bag")
    for group in tw.grid(tw.cdiv(offsets.shape[0] - 1, BAGS)):
        own = tw.span(group * BAGS, BAGS)
        starts, ends = offsets[own], offsets[tw.span(group * BAGS + 1, BAGS)]
        first = first_rows[own.index // batch]
        # Past the last bag `ends` reads 0, which makes the length negative.
        for done in range(0, tw.max(ends - starts), 16):
            at = starts[:, None] + (done + tw.arange(16))[None, :]
            inside = at < ends[:, None]
            tw.store(rows, at, first[:, None] + tw.load(indices, at, mask=inside), mask=inside)
            tw.store(bags, at, own.index[:, None], mask=inside)


@tw.kernel
def linearize_chunks(first_rows, indices, offsets, batch, rows, CHUNK: tw.Const = 1024):
    """The same rows from chunks of one size, so that a long bag holds up no program.

    A pruned lookup, which is negative, gets the row after the last table's.
    """
    tw.require(rows.shape == indices.shape, "each lookup has a row")
    tables = first_rows.shape[0] - 1
    tw.require(offsets.shape[0] == tables * batch + 1, "each table has a bag for each sample")
    # One table may hold every lookup. The chunks past its end have nothing to do.
    for table, chunk in tw.grid(tables, tw.cdiv(indices.shape[0], CHUNK)):
        start, end = offsets[table * batch], offsets[(table + 1) * batch]
        if chunk * CHUNK >= end - start:
            continue
        at = tw.span(chunk * CHUNK, CHUNK)
        own = indices[start:end][at]
        rows[start:end][at] = tw.where(own >= 0, first_rows[table] + own, first_rows[tables])


def set_group(addresses, members, address):
    """Gives one address to each of the lookups in `members`."""
    for done in range(0, members.shape[0], 32):
        addresses[tw.load(members, tw.span(done, 32), fill=-1)] = address


@tw.kernel(num_warps=1)
def assign_row_addresses(order, bounds, count, locations, cache, scratch, row_bytes, addresses):
    """For each lookup, the address of its row: in the cache or, at location -1, in a scratch pad.

    `order[bounds[g] : bounds[g + 1]]` are the lookups of one row, which is at `locations[g]`. Only
    the device knows `count[0]`, the number of such groups. The scratch pad has a row for each.
    """
    for group in tw.grid(locations.shape[0]):
        if group >= count[0]:
            continue
        location = locations[group]
        address = scratch + group * row_bytes if location == -1 else cache + location * row_bytes
        set_group(addresses, order[bounds[group] : bounds[group + 1]], address)


@tw.kernel(num_warps=1)
def move_row_addresses(
    order, bounds, count, moves, locations, cache, scratch, row_bytes, addresses
):
    """Points this step's scratch rows at the places where the next step will look for them.

    `moves[g]` is the group that has g's row in the next step, or -1. `locations` and `scratch` are
    the next step's.
    """
    for group in tw.grid(moves.shape[0]):
        successor = moves[group]
        if group >= count[0] or successor < 0:
            continue
        location = locations[successor]
        in_scratch = scratch + successor * row_bytes
        address = in_scratch if location == -1 else cache + location * row_bytes
        set_group(addresses, order[bounds[group] : bounds[group + 1]], address)
