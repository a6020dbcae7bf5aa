"""The simulator finds races between programs, and results that depend on unwritten memory."""

import inspect
import re
import warnings

import numpy as np
import pytest

import tilewright as tw

SCHEDULES = pytest.mark.parametrize("options", [{}, {"max_grid": 1}, {"num_ctas": 2}], ids=str)


def in_programs(count, body):
    @tw.kernel(check=True)
    def programs(*arrays):
        for i in tw.grid(count):
            body(i, *arrays)

    return programs


def zeros(*sizes, dtype="int32"):
    return [np.zeros(size, dtype) for size in sizes]


def lost_update(i, x, _):
    x[0] += i + 1


def neighbours(i, x, y):
    y[i] = x[i + 1]
    x[i] = 1


def different_bits(i, x, _):
    x[0] = i * 256


def same_bits_at_last(i, x, _):
    if i == 3:
        x[0] = 2
    x[0] = 1


def same_bits_and_a_read(i, x, y):
    x[0] = 1
    y[i] = x[0]


def atomic_and_read(i, x, y):
    y[i] = x[0]
    tw.atomic_add(x, 0, 1, order="relaxed")


def relaxed_lock(i, x, lock):
    while tw.atomic_cas(lock, 0, 0, 1, order="relaxed") != 0:
        pass
    x[0] += 1
    tw.atomic_exchange(lock, 0, 0, order="relaxed")


def after_the_unlock(i, x, lock):
    while tw.atomic_cas(lock, 0, 0, 1) != 0:
        pass
    tw.atomic_exchange(lock, 0, 0)
    x[0] += 1


def different_locks(i, x, lock):
    while tw.atomic_cas(lock, i % 2, 0, 1) != 0:
        pass
    x[0] += 1
    tw.atomic_exchange(lock, i % 2, 0)


def relaxed_count(i, x, count):
    if i == 4:
        x[40] = 1
    if tw.atomic_add(count, 0, 1, order="relaxed") == 6:
        x[40] = 2 + i


def overlapping_tiles(i, x, _):
    x[tw.span(i * 64, 65)] = i


def one_bit_of_a_tile(i, x, _):
    x[tw.span(0, 256)] = tw.where((tw.arange(256) == 131) & (i == 3), 1 << 16, 0)


def one_element_of_a_tile(i, x, y):
    y[i] = tw.sum(x[tw.span(i * 64, 64)])
    x[tw.span(i * 64, 64)] = 1
    if i == 3:
        x[3 * 64 - 1] = 1


def two_flags_of_one_statement(i, x, flags):
    if i == 0:
        tw.atomic_add(flags, tw.span(0, 2), 1)
    elif i < 3:
        while tw.atomic_add(flags, i - 1, 0) == 0:
            pass
        x[0] += 1
        tw.atomic_add(flags, i - 1, 0)


@pytest.mark.parametrize("seed", range(4))
def test_the_fences_between_a_programs_ctas_order_no_programs(monkeypatch, target, seed):
    monkeypatch.setenv("TILEWRIGHT_SEED", str(seed))
    kernel = in_programs(7, relaxed_count).options(target=target, num_ctas=2, max_grid=2)
    with pytest.raises(tw.SimulationError, match="race between programs"):
        kernel(*zeros(41, 1))


RACES = [
    lost_update,
    neighbours,
    different_bits,
    same_bits_at_last,
    same_bits_and_a_read,
    atomic_and_read,
    relaxed_lock,
    after_the_unlock,
    different_locks,
    overlapping_tiles,
    one_bit_of_a_tile,
    one_element_of_a_tile,
    two_flags_of_one_statement,
]


@SCHEDULES
@pytest.mark.parametrize("body", RACES)
def test_a_race_is_found_on_any_schedule(monkeypatch, target, body, options):
    for seed in range(3):
        monkeypatch.setenv("TILEWRIGHT_SEED", str(seed))
        with pytest.raises(tw.SimulationError, match="race between programs on 'arrays"):
            in_programs(7, body).options(target=target, **options)(*zeros(500, 8))


def same_bits(i, x, _):
    x[tw.span(0, 40)] = 9


def locked(i, x, lock):
    while tw.atomic_cas(lock, 0, 0, 1) != 0:
        pass
    x[tw.span(0, 40)] += 1
    tw.atomic_exchange(lock, 0, 0)


def last_one_sums(i, x, count):
    x[40 + i] = 1
    if tw.atomic_add(count, 0, 1) == 8:
        x[tw.span(0, 40)] = tw.sum(x[tw.span(40, 9)])
        count[0] = 0


def last_one_reads_atomics(i, x, count):
    tw.atomic_add(x, 40, 1, order="relaxed")
    if tw.atomic_add(count, 0, 1) == 8:
        x[tw.span(0, 40)] = x[40]


def through_a_tree(i, x, count):
    x[40 + i] = 1
    if tw.atomic_add(count, 1 + i // 3, 1) == 2 and tw.atomic_add(count, 0, 1) == 2:
        x[tw.span(0, 40)] = tw.sum(x[tw.span(40, 9)])


def only_atomics(i, x, _):
    tw.atomic_add(x, tw.span(0, 40), 1)
    tw.atomic_max(x, tw.span(0, 40), 0, order="relaxed")


@SCHEDULES
@pytest.mark.parametrize(
    "body", [same_bits, locked, last_one_sums, last_one_reads_atomics, through_a_tree, only_atomics]
)
def test_ordered_programs_are_left_alone(target, body, options):
    x, other = zeros(50, 4)
    in_programs(9, body).options(target=target, **options)(x, other)
    assert x[:40].tolist() == [9] * 40


def test_a_lock_orders_holders_that_are_far_apart(target):
    def take_turns(_, x, lock):
        while tw.atomic_cas(lock, 0, 0, 1) != 0:
            pass
        x[lock[1] % len(x)] += 1
        lock[1] += 1
        tw.atomic_exchange(lock, 0, 0)

    [x], [lock] = zeros(101, dtype="int8"), zeros(2)
    in_programs(303, take_turns).options(target=target)(x, lock)
    assert x.tolist() == [3] * 101


def test_neighbouring_bytes_are_different_elements(target):
    def count_up(i, x):
        x[i] += i

    [x] = zeros(70, dtype="int8")
    in_programs(70, count_up).options(target=target)(x)
    assert x.tolist() == list(range(70))


@pytest.mark.parametrize("offset", [0, 1])
def test_stores_of_products_race_only_if_they_differ(target, offset):
    def multiply(i, a, c):
        m, acc = tw.span(0, 64), tw.zeros((64, 64), tw.float32)
        for start in range(0, len(a), 64):
            acc = tw.dot(a[tw.span(start, 64), m], a[m, m], acc)
        c[m, m] = acc + i * offset

    kernel = in_programs(3, multiply).options(target=target)
    a, c = np.ones((128, 64), "float16"), np.zeros((64, 64), "float16")
    if offset:
        with pytest.raises(tw.SimulationError, match=r"this store by program \d and the store"):
            kernel(a, c)
    else:
        kernel(a, c)
        assert (c == 128).all()


@tw.kernel
def hand_over(x, y):
    for i in tw.grid(6):
        if i == 5:
            y[0] = x[0]
        if i == 2:
            x[0] = 7
        y[1 + i] = 1


@pytest.mark.parametrize("max_grid", [None, 1, 4])
def test_the_warning_names_both_lines_and_both_programs(max_grid):
    x, y = zeros(1, 7)
    with pytest.warns(tw.RaceWarning) as caught:
        hand_over.options(max_grid=max_grid)(x, y)
    [warning] = caught
    text = str(warning.message)
    for part in "'x'", "read by program 5", "store by program 2", "y[0] = x[0]", "x[0] = 7":
        assert part in text
    assert warning.filename == __file__
    assert y[1:].all()


@pytest.mark.filterwarnings("error")
def test_a_filter_makes_the_warning_an_error():
    with pytest.raises(tw.RaceWarning):
        hand_over(*zeros(1, 7))


def test_a_loop_of_launches_warns_once():
    with warnings.catch_warnings(record=True, action="default") as caught:
        for _ in range(3):
            hand_over(*zeros(1, 7))
    assert len(caught) == 1


def test_tuning_is_checked_too():
    tuned = tw.autotune([{"num_warps": 1}, {"num_warps": 2}])(hand_over)
    with pytest.raises(tw.SimulationError, match="race between programs"):
        tuned.options(check=True)(*zeros(1, 7))


def line_of(function, fragment):
    lines, first = inspect.getsourcelines(function)
    return first + next(n for n, line in enumerate(lines) if fragment in line)


@SCHEDULES
@pytest.mark.parametrize("dtype", ["bool", "uint8", "float8_e4m3fn", "bfloat16", "float64"])
def test_a_shared_array_keeps_nothing_from_another_program(target, dtype, options):
    def forgetful(i, y):
        kept = tw.shared((3, 5), y.dtype)
        if i == 0:
            kept[tw.span(0, 3), tw.span(0, 5)] = True
        y[i] = kept[2, 4]

    with pytest.raises(tw.SimulationError, match="never written") as caught:
        in_programs(2, forgetful).options(target=target, **options)(*zeros(2, dtype=dtype))
    assert re.search(rf"line {line_of(forgetful, 'y[i] =')}\b", str(caught.value))


def test_what_is_read_and_dropped_is_no_error(target, capsys):
    def careful(i, y):
        counts, n = tw.shared((16,), tw.int32), tw.arange(16)
        counts[tw.span(0, 8)] = 3
        y[tw.span(i * 16, 16)] += tw.where(n < 8, counts[tw.span(0, 16)], 1)
        print("once")

    y = np.ones(16, "int32")
    in_programs(1, careful).options(target=target)(y)
    assert y.tolist() == [4] * 8 + [2] * 8
    assert capsys.readouterr().out == "once\n"


@tw.kernel(check=True)
def relay(y, written):
    first, second = tw.workspace((8,), tw.float32), tw.workspace((8,), tw.float32, zeroed=True)
    for i in tw.grid(written):
        first[i] = i
    for i in tw.grid(8):
        second[i] += first[i]
    for i in tw.grid(len(y)):
        if second[i] >= 0:
            y[i] += second[i] + 1


def test_a_workspace_is_followed_through_the_grids(target):
    y = np.ones(5, "float32")
    relay.options(target=target)(y, 5)
    assert y.tolist() == [2, 3, 4, 5, 6]
    with pytest.raises(tw.SimulationError, match="in 'y' depends on"):
        relay.options(target=target)(y, 4)


def test_a_later_grid_with_a_shared_array_sees_the_workspace():
    @tw.kernel(check=True)
    def staged(y):
        passed = tw.workspace((4,), tw.int32, zeroed=True)
        for i in tw.grid(4):
            passed[i] = i + 1
        for i in tw.grid(4):
            buffer = tw.shared((), tw.int32)
            buffer[()] = passed[i]
            y[i] = buffer[()]

    staged(y := np.zeros(4, "int32"))
    assert y.tolist() == [1, 2, 3, 4]


def test_unwritten_memory_does_not_change_the_schedule():
    @tw.kernel(check=True)
    def queue(order, count):
        unread = tw.workspace((64,), tw.float32)
        for i in tw.grid(64):
            tw.atomic_exchange(unread, i, 0.0)
            order[tw.atomic_add(count, 0, 1)] = i

    order, count = zeros(64, 1)
    queue(order, count)
    assert sorted(order) == list(range(64))


def test_a_sum_into_a_workspace_that_is_not_zeroed():
    @tw.kernel(check=True)
    def count(y):
        total = tw.workspace((), tw.float32)
        for _ in tw.grid(9):
            tw.atomic_add(total, (), 1.0)
        for i in tw.grid(1):
            y[i] = total[()]

    with pytest.raises(tw.SimulationError, match="never written"):
        count(np.zeros(1, "float32"))


def test_a_saved_kernel_is_the_same_with_check(tmp_path):
    @tw.kernel
    def staged(y):
        for i in tw.grid(1):
            buffer = tw.shared((), tw.int32)
            buffer[()] = 1
            y[i] = buffer[()]

    for check in False, True:
        staged.options(check=check).compile(*zeros(1)).save(tmp_path / f"{check}.twk")
    assert (tmp_path / "True.twk").read_bytes() == (tmp_path / "False.twk").read_bytes()
