"""What a Python user sees of the simulator: its reports, its seed and Ctrl-C."""

import inspect
import signal

import numpy as np
import pytest

import tilewright as tw

pytestmark = [pytest.mark.simulator, pytest.mark.targets("sm_90a", "gfx942")]


def take_tickets(counter, tickets):
    for i in tw.grid(tickets.shape[0]):
        tickets[i] = tw.atomic_add(counter, 0, 1)


@tw.kernel(num_warps=1)
def count_under_a_lock(lock, total, programs):
    for _ in tw.grid(programs):
        while tw.atomic_cas(lock, 0, 0, 1) != 0:
            pass
        total[0] = total[0] + 1
        tw.atomic_exchange(lock, 0, 0)


def test_programs_that_wait_for_a_lock_all_get_it(run):
    lock, total = np.zeros(1, "int32"), np.zeros(1, "int32")
    run(count_under_a_lock, lock, total, 200, num_warps=2)
    assert (lock[0], total[0]) == (0, 200)


def test_a_deadlock_is_reported_at_its_line_and_the_next_launch_runs(run):
    lock, total = np.ones(1, "int32"), np.zeros(1, "int32")
    with pytest.raises(tw.SimulationError, match="deadlock") as report:
        run(count_under_a_lock, lock, total, 2)
    _, first_line = inspect.getsourcelines(count_under_a_lock.__wrapped__)
    assert f'test_simulator.py", line {first_line + 3}' in str(report.value)

    lock[0] = 0
    run(count_under_a_lock, lock, total, 2)
    assert total[0] == 2


def test_the_seed_fixes_the_order_of_programs(run, monkeypatch):
    def get_order(seed):
        monkeypatch.setenv("TILEWRIGHT_SEED", str(seed))
        tickets = np.zeros(50, "int32")
        run(tw.kernel(take_tickets), np.zeros(1, "int32"), tickets, num_warps=1)
        assert sorted(tickets) == list(range(50))
        return tickets.tolist()

    assert get_order(1) == get_order(1) != get_order(2)


def test_a_signal_ends_an_endless_loop(run):
    @tw.kernel(num_warps=1)
    def wander(x):
        for _ in tw.grid(1):
            at = 0
            while x[at] != 0:
                at = x[at]
            x[0] = at

    x = np.zeros(2, "int64")
    run(wander, x)
    x[:] = 1
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.1)
        with pytest.raises(KeyboardInterrupt):
            run(wander, x)
    finally:
        signal.signal(signal.SIGVTALRM, before)
