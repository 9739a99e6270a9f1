"""An mpi4py script that all-reduces until the pool's status shows sums. It needs `plait lab`."""

import json
import subprocess
import sys

import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD
ramp = np.arange(1 << 18, dtype=np.float64)


def pool_has_summed():
    """A busy machine may leave the controller silent for long enough that a call gives up."""
    done = subprocess.run([sys.argv[2], "pool", "status", "--json"], stdout=subprocess.PIPE)
    aggregators = [] if done.returncode else json.loads(done.stdout)["aggregators"]
    return any(each["summed_bytes"] for each in aggregators)


has_summed = False
while not has_summed:
    data = ramp * world.rank
    world.Allreduce(MPI.IN_PLACE, data)
    assert np.array_equal(data, ramp * sum(range(world.size)))
    has_summed = world.bcast(world.rank == 0 and pool_has_summed())
