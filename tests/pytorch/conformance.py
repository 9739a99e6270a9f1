"""Runs PyTorch's own distributed_test on Gloo and on plait, on the CPU, and compares them.

Exits with 1 if a test that Gloo passes, and that admits plait, does not pass on plait.
"""

import argparse
import sys
from collections import defaultdict

# Most tests run on three ranks. Those that ask for another number get the next that suits them.
SIZES = (3, 8, 4)
# One or two of each kind: collectives, messages, groups, objects, the profiler and DDP.
SAMPLE = (
    "test_all_gather",
    "test_all_gather_coalesced_simple",
    "test_all_gather_object_subgroup",
    "test_all_reduce_group_max",
    "test_all_reduce_product",
    "test_all_reduce_sum_async",
    "test_all_reduce_sum_complex",
    "test_barrier",
    "test_broadcast_full_group",
    "test_ddp_logging_data_cpu",
    "test_destroy_group",
    "test_DistributedDataParallelCPU",
    "test_gather",
    "test_gather_object_subgroup",
    "test_irecv",
    "test_isend_torch_profiler",
    "test_reduce_min",
    "test_scatter",
    "test_send_recv_any_source",
    "test_send_recv_with_tag",
    "test_static_graph_api_cpu",
)


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tests", nargs="*", help="names, or patterns such as '*gather*' (all)")
    parser.add_argument("--sample", action="store_true", help="run the fixed sample")
    parser.add_argument(
        "--force",
        action="store_true",
        help="also try plait on the tests for Gloo or MPI alone; the exit status ignores them",
    )
    options = parser.parse_args()
    options.tests += SAMPLE if options.sample else ()
    return options


def run_on(backend, patterns, force=False):
    import torch_suite  # takes seconds, which --help should not

    outcomes = {}
    for size in SIZES:
        if patterns:
            outcomes.update(torch_suite.run(backend, size, patterns, force))
        patterns = [name for name, each in outcomes.items() if wants_other_size(each)]
    return outcomes


def wants_other_size(outcome):
    return outcome.verdict in ("skipped", "closed") and "world size" in outcome.detail


def named(outcomes, *verdicts):
    return [name for name, outcome in outcomes.items() if outcome.verdict in verdicts]


def by_reason(outcomes, names):
    groups = defaultdict(list)
    for name in names:
        detail = outcomes[name].detail
        reason = "Disabled by PyTorch, with a link to a bug" if "https://" in detail else detail
        groups[reason].append(name)
    return sorted(groups.items(), key=lambda group: -len(group[1]))


def show(names, what, listed=False):
    print(f"{len(names):4} {what}")
    for name in names if listed else ():
        print(f"         {name}")


def show_failures(backend, outcomes, names):
    for name in names:
        print(f"==== {name} on {backend}: {outcomes[name].verdict}\n{outcomes[name].detail}")


def main():
    options = parse_options()
    gloo = run_on("gloo", options.tests or ["*"])
    if not named(gloo, "passed"):
        show_failures("Gloo", gloo, gloo)
        sys.exit(f"{len(gloo)} tests match and Gloo passes none, so there is nothing to compare")
    plait = run_on("plait", named(gloo, "passed"))
    closed = named(plait, "closed")
    failed = named(plait, "failed", "skipped")
    for_mpi = [name for name, outcome in gloo.items() if outcome.detail.startswith("Only MPI")]
    forced = run_on("plait", closed + for_mpi, force=True) if options.force else {}

    show_failures("Gloo", gloo, named(gloo, "failed"))
    show_failures("plait, forced", forced, named(forced, "failed"))
    show_failures("plait", plait, failed)
    show(gloo, f"tests of torch {sys.modules['torch'].__version__}")
    show(named(gloo, "skipped", "closed"), "skipped on Gloo")
    for reason, names in by_reason(gloo, named(gloo, "skipped", "closed")):
        print(f"    {len(names):4} {reason}")
    show(named(gloo, "failed"), "failed on Gloo", listed=True)
    show(closed, "passed on Gloo, and closed to plait because they name their backends")
    for reason, names in by_reason(plait, closed):
        print(end="    ")
        show(names, reason, listed=True)
    show(named(plait, "passed"), "passed on both")
    show(failed, "passed on Gloo and failed on plait", listed=True)
    if options.force:
        print(f"Forced on plait: the {len(closed)} closed tests, and {len(for_mpi)} for MPI alone")
        show(named(forced, "passed"), "passed")
        show(named(forced, "failed", "skipped"), "did not", listed=True)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
