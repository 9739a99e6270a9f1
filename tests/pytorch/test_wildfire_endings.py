"""WildfireAverager: learners that die, are interrupted or leave. The others go on."""

import atexit
import os
import signal
import sys
import threading
import time
import traceback

import pytest
import torch
import torch.distributed as dist
from ranks import run

from plait.torch import WildfireAverager


def begun(rank, mode, **options):
    weights = [torch.full((1000,), float(rank))]
    averager = WildfireAverager(period=1, group_size=2, mode=mode, **options)
    averager.spread(weights)
    return averager, weights


def go_on(averager, weights):
    for _ in range(4):
        averager.average_parameters(weights)
    averager.finish(weights)
    return averager.members, weights[0].unique().tolist()


def dying(rank, size):
    averagers = [begun(rank, mode, max_staleness=1) for mode in ("ready", "grid", "random")]
    if rank == 0:
        for other in range(1, size):
            dist.recv(torch.ones(1), other)
        os.kill(os.getpid(), signal.SIGKILL)
    dist.isend(torch.ones(1), 0)
    return [go_on(*each) for each in averagers]


def test_a_killed_learner_is_left_out():
    results = run(dying, 4, expect_exit={0: -signal.SIGKILL})
    assert results[1:] == [[([1, 2, 3], [2.0])] * 3] * 3


def press_ctrl_c_in_the_wait():
    """It needs the GIL. An earlier signal would leave the learner in the Wildfire."""
    waits = ("self._learner.average()", "self._learner.finish()")
    main = threading.main_thread().ident
    while traceback.extract_stack(sys._current_frames()[main], 1)[0].line not in waits:
        time.sleep(0.01)
    os.kill(os.getpid(), signal.SIGINT)


def interrupted(rank, size):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    results = []
    for wait in ("average_parameters", "finish"):
        averager, weights = begun(rank, "grid")
        if rank == 0:
            threading.Thread(target=press_ctrl_c_in_the_wait, daemon=True).start()
            with pytest.raises(KeyboardInterrupt):
                getattr(averager, wait)(weights)
            assert weights[0].eq(0).all()
        dist.barrier()
        if rank != 0:
            results.append(go_on(averager, weights))
    return results


def test_ctrl_c_ends_a_wait_and_only_that_learner():
    assert run(interrupted, 3)[1:] == [[([1, 2], [1.5])] * 2] * 2


def destroying(rank, size):
    group = dist.new_group()
    averager, weights = begun(rank, "grid", process_group=group)
    if rank == 0:
        threading.Timer(0.2, dist.destroy_process_group, (group,)).start()
        for _ in range(2):
            with pytest.raises(dist.DistBackendError):
                averager.average_parameters(weights)
    dist.barrier()
    result = go_on(averager, weights) if rank != 0 else None
    dist.barrier()
    return result


def test_destroying_its_group_ends_a_learner_even_in_a_wait():
    assert run(destroying, 3)[1:] == [([1, 2], [1.5])] * 2


def leaving(rank, size):
    averager, weights = begun(rank, "grid", overlap=True)
    if rank == 2:
        # The others come to this round only after it has left.
        averager.average_parameters(weights)
        atexit._run_exitfuncs()  # which the ranks of these tests would skip
        with pytest.raises(dist.DistBackendError):
            averager.finish(weights)
        del averager
        return None
    with pytest.raises(dist.DistBackendError):
        dist.recv(torch.ones(1), 2)
    return go_on(averager, weights)


def test_a_learner_may_exit_in_the_middle_of_a_round():
    assert run(leaving, 3)[:2] == [([0, 1], [0.5])] * 2
