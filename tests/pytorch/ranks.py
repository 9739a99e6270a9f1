"""Runs a function as the ranks of a job, on loopback, with one thread a rank.

Importing torch takes seconds, so the ranks are forked from a server that has done it once.
"""

import faulthandler
import multiprocessing
import multiprocessing.connection
import os
import pickle
import tempfile
import time
import traceback
from datetime import timedelta
from pathlib import Path

ENVIRONMENT = {
    "PLAIT_IFACES": "lo",
    "GLOO_SOCKET_IFNAME": "lo",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # Otherwise asking whether there is a GPU starts CUDA, which does not survive a fork.
    "PYTORCH_NVML_BASED_CUDA_CHECK": "1",
}
PRELOADED = [
    "pytest",
    "torch",
    "torch._dynamo",
    "torch.distributed.checkpoint",
    "torch.distributed.fsdp",
    "torch.distributed.optim",
    "torch.distributed.pipelining",
    "torch.distributed.tensor.parallel",
]
# The first rank to fail is not always the cause, so the others get this long to say their part.
GRACE_S = 2


def run(function, size, *args, backend="plait", timeout_s=60, init=True, expect_exit=None):
    """Returns, in rank order, what the module-level function(rank, size, *args) returns.

    The ranks get the caller's environment. With init, the function runs inside a process group of
    the backend. expect_exit maps the ranks that must die to their exit codes, which for a signal
    is minus its number; their results are None. A failure raises AssertionError, and running out
    of time raises TimeoutError; both show the ranks' tracebacks.
    """
    expected = [(expect_exit or {}).get(rank, 0) for rank in range(size)]
    os.environ.update(ENVIRONMENT)
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED)
    # Plain pickle copies tensors, where that of multiprocessing would share their memory.
    call = pickle.dumps((function, args))
    processes = []

    with tempfile.TemporaryDirectory(prefix="plait-ranks-") as name:
        folder = Path(name)
        job = (size, call, backend if init else None, timeout_s, folder, dict(os.environ))
        try:
            for rank in range(size):
                process = context.Process(target=_be_rank, args=(rank, *job))
                process.start()
                processes.append(process)
            _wait(processes, expected, time.monotonic() + timeout_s + GRACE_S)
            codes = [process.exitcode for process in processes]
        finally:
            for process in processes:
                process.kill()
                process.join()
                process.close()
        _check(codes, expected, folder)
        results = [folder / f"result.{rank}" for rank in range(size)]
        return [pickle.loads(each.read_bytes()) if each.exists() else None for each in results]


def _wait(processes, expected, deadline):
    while True:
        codes = [process.exitcode for process in processes]
        running = [each.sentinel for each, code in zip(processes, codes) if code is None]
        if any(code not in (None, wanted) for code, wanted in zip(codes, expected)):
            deadline = min(deadline, time.monotonic() + GRACE_S)
        if not running or time.monotonic() >= deadline:
            return
        multiprocessing.connection.wait(running, deadline - time.monotonic())


def _check(codes, expected, folder):
    logs = [folder / f"log.{rank}" for rank in range(len(codes))]
    logs = [log.read_text() if log.exists() else "" for log in logs]
    if codes == expected and not any(logs):
        return
    report = "\n".join(
        f"rank {rank} {'was still running' if code is None else f'exited with {code}'}, "
        f"and should have exited with {wanted}\n{log}"
        for rank, (code, wanted, log) in enumerate(zip(codes, expected, logs))
        if code != wanted or log
    )
    stuck = all(code in (None, wanted) for code, wanted in zip(codes, expected)) and None in codes
    if stuck or any(log.startswith("Timeout") for log in logs):
        raise TimeoutError(report)
    raise AssertionError(report)


def _be_rank(rank, size, call, backend, timeout_s, folder, environment):
    import torch
    import torch.distributed as dist

    os.environ.clear()
    os.environ.update(environment)
    torch.set_num_threads(1)
    with open(folder / f"log.{rank}", "w") as log:
        # This shows where a rank is stuck, and ends it even if the caller has been killed.
        faulthandler.dump_traceback_later(timeout_s, file=log, exit=True)
        try:
            function, args = pickle.loads(call)
            if backend:
                dist.init_process_group(
                    backend,
                    init_method=f"file://{folder}/store",
                    rank=rank,
                    world_size=size,
                    timeout=timedelta(seconds=timeout_s),
                )
            result = pickle.dumps(function(rank, size, *args))
            if backend and dist.is_initialized():
                dist.destroy_process_group()
            (folder / f"result.{rank}").write_bytes(result)
        except SystemExit:
            raise
        except BaseException:  # pytest's failures are not Exceptions
            traceback.print_exc(file=log)
            raise SystemExit(1) from None
