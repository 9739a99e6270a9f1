"""An ordinary mpi4py script. Each rank writes its results, as JSON, into the given folder."""

import json
import sys
from pathlib import Path

import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD
rank, size = world.rank, world.size
last = size - 1
random = np.random.default_rng(rank)
counts = [2 * other + 1 for other in range(size)]
results = {}


def keep(name, call, send, length, *more, layout=()):
    """Calls with a new buffer of that length to receive in."""
    recv = np.zeros(length)
    call(send, [recv, *layout] if layout else recv, *more)
    results[name] = recv.tolist()


def move():
    data = random.random(size * counts[last])
    places = [sum(counts[other + 1 :]) for other in range(size)]
    uneven, own = (counts, places, MPI.DOUBLE), data[: counts[rank]]
    pairs = [rank + other for other in range(size)]
    in_bytes = [16 * size * other for other in range(size)], [MPI.DOUBLE] * size

    keep("gather", world.Gather, data[:3], 3 * size, last)
    keep("gatherv", world.Gatherv, own, sum(counts), last, layout=uneven)
    keep("scatter", world.Scatter, data[: 2 * size], 2, last)
    keep("scatterv", world.Scatterv, [data, *uneven], counts[rank], last)
    keep("allgather", world.Allgather, data[:3], 3 * size)
    keep("allgatherv", world.Allgatherv, own, sum(counts), layout=uneven)
    keep("alltoall", world.Alltoall, data, len(data))
    keep("alltoallv", world.Alltoallv, [data, pairs], sum(pairs), layout=[pairs])
    wide = random.random(2 * size * size)
    keep(
        "alltoallw", world.Alltoallw, [wide, pairs, *in_bytes], len(wide), layout=[pairs, *in_bytes]
    )
    world.Alltoallv(MPI.IN_PLACE, [data, pairs])
    results["alltoallv in place"] = data.tolist()

    # Under MPICH these are made by the large-count constructors.
    for name, made in {
        "strided": MPI.DOUBLE.Create_vector(2, 1, 2),
        "in order": MPI.DOUBLE.Create_indexed([1, 2], [1, 2]),
        "out of order": MPI.DOUBLE.Create_indexed([2, 1], [1, 0]),
    }.items():
        data = random.random(4)
        world.Bcast([data, 1, made.Commit()] if rank else [data, made.size // 8, MPI.DOUBLE])
        results[name] = data.tolist()
        made.Free()


def reduce():
    data = random.random(size * 10_000)
    keep("allreduce", world.Allreduce, data, len(data))
    keep("reduce", world.Reduce, data[:5], 5, MPI.MAX, last)
    keep("reduce_scatter", world.Reduce_scatter, data[: sum(counts)], counts[rank], counts)
    keep("reduce_scatter_block", world.Reduce_scatter_block, data[: 4 * size], 4)
    for dtype, op in (("f4", MPI.PROD), ("c16", MPI.SUM), ("i2", MPI.BXOR), ("?", MPI.LAND)):
        values = (random.random(6) * 20 // 3 / 2).astype(dtype)
        world.Allreduce(MPI.IN_PLACE, values, op)
        results[dtype] = values.real.astype(float).tolist()


def use_objects_and_communicators():
    duplicate, request = world.Idup(MPI.INFO_ENV)
    request.Wait()
    reverse = duplicate.Split(0, -rank)
    results["objects"] = reverse.allgather(reverse.bcast(rank) + rank)
    duplicate.Barrier()
    reverse.Free()
    duplicate.Free()


move()
reduce()
use_objects_and_communicators()
Path(sys.argv[1], str(rank)).write_text(json.dumps(results))
