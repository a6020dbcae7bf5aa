"""The index kernels in examples/ agree with NumPy, with or without a loop over the grid."""

import embedding_indices as kernels
import numpy as np
import pytest

pytestmark = [
    pytest.mark.targets("sm_90a", "gfx942"),
    pytest.mark.parametrize("max_grid", [None, 3]),
]

TABLES, BATCH = 5, 15
CACHE, SCRATCH, ROW_BYTES = 1 << 45, 1 << 46, 1 << 14


def make_bags(lowest):
    """The arguments that both linearisations start with, and the bag of each lookup."""
    rng = np.random.default_rng(0)
    lengths = rng.integers(0, 40, TABLES * BATCH)
    lengths[BATCH : 2 * BATCH] = 0
    offsets = np.cumulative_sum(lengths, include_initial=True).astype(np.int32)
    indices = rng.integers(lowest, 2**31, offsets[-1], np.int32)
    first_rows = np.arange(TABLES + 1) << 31
    return (first_rows, indices, offsets, BATCH), np.repeat(np.arange(len(lengths)), lengths)


def test_linearize_bags(run, max_grid):
    arguments, bag = make_bags(0)
    first_rows, indices = arguments[:2]
    rows, bags = np.full((2, len(indices)), -1)
    run(kernels.linearize_bags, *arguments, rows, bags, max_grid=max_grid)
    np.testing.assert_array_equal(rows, first_rows[bag // BATCH] + indices)
    np.testing.assert_array_equal(bags, bag)


def test_linearize_chunks(run, max_grid):
    arguments, bag = make_bags(-(2**29))
    first_rows, indices = arguments[:2]
    rows = np.full(len(indices), -1)
    run(kernels.linearize_chunks, *arguments, rows, 128, max_grid=max_grid)
    expected = np.where(indices >= 0, first_rows[bag // BATCH] + indices, first_rows[-1])
    np.testing.assert_array_equal(rows, expected)


def make_groups():
    """Seven groups of equal lookups, of which six count, and the group of each lookup."""
    sizes = [3, 70, 1, 33, 2, 32, 4]
    group = np.random.default_rng(0).permutation(np.repeat(np.arange(len(sizes)), sizes))
    order = np.argsort(group, kind="stable").astype(np.int32)
    bounds = np.cumulative_sum(sizes, include_initial=True).astype(np.int32)
    return (order, bounds, np.array([6], np.int32)), group


def row_addresses(locations):
    own_rows = np.arange(len(locations))
    wide = locations.astype(np.int64)
    return np.where(wide == -1, SCRATCH + own_rows * ROW_BYTES, CACHE + wide * ROW_BYTES)


def test_assign_row_addresses(run, max_grid):
    groups, group = make_groups()
    locations = np.array([0, -1, 2**31 - 1, 2**18, -1, 9, 1], np.int32)
    addresses = np.zeros(len(group), np.int64)
    memory = CACHE, SCRATCH, ROW_BYTES
    run(kernels.assign_row_addresses, *groups, locations, *memory, addresses, max_grid=max_grid)
    np.testing.assert_array_equal(
        addresses, np.where(group < 6, row_addresses(locations)[group], 0)
    )


def test_move_row_addresses(run, max_grid):
    groups, group = make_groups()
    locations = np.full(2**18 + 1, -1, np.int32)
    locations[:2] = 2**30, 5
    moves = np.array([-1, 2**18, 0, -1, 1, 2, 0], np.int32)
    addresses = np.arange(len(group))
    expected = np.where(
        (group < 6) & (moves[group] >= 0), row_addresses(locations)[moves[group]], addresses
    )
    memory = CACHE, SCRATCH, ROW_BYTES
    run(
        kernels.move_row_addresses, *groups, moves, locations, *memory, addresses, max_grid=max_grid
    )
    np.testing.assert_array_equal(addresses, expected)
