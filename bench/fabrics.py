#!/usr/bin/env python3
"""Runs the experiments on emulated fabrics: rates, spraying, faults, the pool and diagnosis.

The exit status is 1 if a target is missed, a value is wrong or a job fails.
"""

from __future__ import annotations

import importlib.util
import sys

import cli
import host
import lab_diagnosis
import lab_faults
import lab_pool
import lab_rates
import lab_spraying
import suites
from lab import Lab

SUITES = {
    suite.__name__: suite
    for suite in (
        *(lab_rates.regular, lab_rates.irregular, lab_rates.bml, lab_rates.torus),
        *(lab_rates.simulator, lab_rates.training, lab_rates.ddp),
        *(lab_spraying.spraying, lab_spraying.classes),
        *(lab_faults.stalls, lab_faults.faults, lab_faults.long_outage),
        *(lab_faults.deaths, lab_faults.failures, lab_faults.elastic),
        *(lab_pool.aggregation, lab_pool.sharing, lab_pool.pool_faults),
        *(lab_diagnosis.doctor, lab_diagnosis.report),
    )
}
MPI_SUITES = ("regular", "irregular")
TORCH_SUITES = ("regular", "irregular", "ddp", "classes")
# The longest job, of 575 MB on one rail, takes 90 s.
TIMEOUT_S = 200


def main() -> int:
    parser = cli.make_parser(__doc__)
    cli.add_only(parser, list(SUITES))
    arguments = parser.parse_args()
    lab = Lab(arguments.build.resolve() / "bin", TIMEOUT_S)
    has_mpi = (lab.programs / host.PROGRAMS["openmpi"]).exists()
    if set(arguments.only) & set(MPI_SUITES) and not has_mpi:
        parser.error(f"{arguments.build} was not built with -DPLAIT_BENCH=ON")
    if set(arguments.only) & set(TORCH_SUITES) and not importlib.util.find_spec("torch"):
        parser.error(f"{sys.executable} has no torch, which {', '.join(TORCH_SUITES)} need")

    print("Seconds a call on elements of 4 bytes, measured on emulated links.")
    chosen = {name: SUITES[name] for name in arguments.only}
    return suites.run(chosen, lambda _: lab, arguments.build)


if __name__ == "__main__":
    cli.stop_on_signals()
    sys.exit(main())
