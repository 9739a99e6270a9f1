"""Runs tests of PyTorch's suite for backends, distributed_test, on one backend.

The suite would start a new interpreter for each rank of each test, which takes 5 s. Here the ranks
are forked instead. The tests themselves are untouched.
"""

import importlib
import multiprocessing
import os
import sys
import tempfile
import unittest
from concurrent.futures import ProcessPoolExecutor
from fnmatch import fnmatchcase
from typing import NamedTuple

from ranks import ENVIRONMENT

# torch reads these when it is imported.
os.environ.update(
    ENVIRONMENT,
    CUDA_VISIBLE_DEVICES="",
    DISTRIBUTED_TESTS_DEFAULT_TIMEOUT="120",
    TORCHINDUCTOR_COMPILE_THREADS="1",
)
common = importlib.import_module("torch.testing._internal.common_distributed")
FORK = multiprocessing.get_context("fork")


class Outcome(NamedTuple):
    verdict: str  # passed, failed, skipped, or closed: skipped by a decorator, before it started
    detail: str = ""


def run(backend, size, patterns, force=False):
    """Maps the name of each test that matches a pattern to its Outcome. force runs closed ones."""
    # The suite reads the backend and the size as it is imported, so each pair needs a process.
    with ProcessPoolExecutor(1, FORK) as pool:
        return pool.submit(_run_here, backend, size, patterns, force).result()


def _run_here(backend, size, patterns, force):
    case = _load(backend, size)
    case.setUpClass()
    outcomes = {}
    with os.fdopen(os.dup(2), "w", buffering=1) as progress:
        for name in unittest.defaultTestLoader.getTestCaseNames(case):
            if any(fnmatchcase(name, pattern) for pattern in patterns):
                if force:
                    getattr(case, name).__unittest_skip__ = False
                outcomes[name] = outcome = _run_one(case, name)
                if outcome.verdict in ("passed", "failed"):
                    print(f"{backend}, {size} ranks: {name} {outcome.verdict}", file=progress)
    return outcomes


def _load(backend, size):
    os.environ.update(BACKEND=backend, WORLD_SIZE=str(size), INIT_METHOD="file://")
    for feature in ("plugin", "ddp", "subgroup", "gpu", "cuda"):
        common.DistTestCases.backend_feature[feature].add(backend)
    suite = importlib.import_module("torch.testing._internal.distributed.distributed_test")
    # Without these the tests would pass with no look at what the profiler recorded.
    suite.PROFILING_SUPPORTED_BACKENDS.append(backend)
    suite.SEND_RECV_PROFILING_SUPPORTED_BACKENDS.append(backend)

    class Forked(suite.TestDistBackend, suite.DistributedTest._DistTestBase):
        def setUp(self):
            super().setUp()
            suite.INIT_METHOD = os.environ["INIT_METHOD"]  # as a new interpreter would find it
            self._start_processes(FORK.Process)

        def _check_return_codes(self, *args):
            super()._check_return_codes(*args)
            # The suite overlooks the crash of any rank but the first.
            self.assertEqual([each.exitcode for each in self.processes], [0] * size)

    return Forked


def _run_one(case, name):
    result = unittest.TestResult()
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
        case(name).run(result)
        for leftover in multiprocessing.active_children():
            leftover.kill()
            leftover.join()
        sys.stdout.flush()
        log.seek(0)
        output = log.read()
    if not result.wasSuccessful():
        causes = [text for _, text in result.errors + result.failures]
        return Outcome("failed", "\n".join([output[-4000:], *causes]))
    if result.skipped:
        closed = getattr(getattr(case, name), "__unittest_skip__", False)
        return Outcome("closed" if closed else "skipped", result.skipped[0][1])
    return Outcome("passed")
