"""Races Wildfire against DDP and PeriodicModelAverager on Fashion-MNIST, with one slow learner."""

import argparse
import math
import statistics
from typing import Literal, Union, get_args

import launch
import mnist
import race
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.algorithms.model_averaging.averagers import PeriodicModelAverager
from torch.nn.parallel import DistributedDataParallel

from plait.torch import WildfireAverager

Method = Literal["ddp", "periodic", "ready", "grid", "random"]
METHODS = get_args(Method)
TUNING_SEED = 0


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    mnist.add_option(parser)
    add = parser.add_argument
    add("--methods", nargs="+", choices=METHODS, default=METHODS[:3], help="that race")
    add("--rates", nargs="+", type=float, default=[0.1], help="of learning; each takes its best")
    add("--seeds", type=launch.count, default=1, help="runs of each method")
    add("--steps", type=launch.count, default=180, help="in a run")
    add("--batch", type=launch.count, default=1536, help="images in a step, in all")
    add("--period", type=launch.count, default=2, help="steps between averages")
    add("--step-ms", type=launch.count, default=40, help="a step is padded to this time")
    add("--slowdown", type=launch.count, default=4, help="the last rank's takes this many times it")
    add("--target", type=float, default=85, help="the test accuracy to reach, in percent")
    add("--json", action="store_true", help="print each run as a line of JSON")
    return launch.parse_options(parser)


def perceptron() -> nn.Module:
    return nn.Sequential(nn.Linear(mnist.SIDE**2, 64), nn.ReLU(), nn.Linear(64, mnist.CLASSES))


def train(
    method: Method, rate: float, seed: int, data: race.Data, options: argparse.Namespace
) -> race.Result:
    rank, size = dist.get_rank(), dist.get_world_size()
    torch.manual_seed(seed)  # all learners start from the same weights
    model = perceptron()
    torch.manual_seed(seed * size + rank)
    optimizer = torch.optim.SGD(model.parameters(), lr=rate, momentum=0.9, fused=True)
    network = DistributedDataParallel(model) if method == "ddp" else model
    averager: Union[PeriodicModelAverager, WildfireAverager, None] = None
    if method == "periodic":
        averager = PeriodicModelAverager(options.period)
    elif method != "ddp":
        averager = WildfireAverager(options.period, mode=method, seed=seed)

    slowdown = options.slowdown if rank == size - 1 else 1
    # Only here may learners differ in their numbers of steps, so that they end together.
    steps = options.steps // slowdown if method == "ready" else options.steps
    watch = race.Stopwatch(model, slowdown * options.step_ms / 1000)
    for _ in range(steps):
        with watch.padded_step():
            batch = torch.randint(len(data.labels), (options.batch // size,))
            optimizer.zero_grad()
            scores = network(data.images.index_select(0, batch))
            torch.autograd.backward(nn.functional.cross_entropy(scores, data.labels[batch]))
            optimizer.step()
        if averager:
            averager.average_parameters(model.parameters())
        watch.note_weights()
    if isinstance(averager, WildfireAverager):
        averager.finish(model.parameters())

    result = watch.judge(data, options.target)
    if options.json:
        launch.say(result.as_json(method=method, rate=rate, seed=seed))
    else:
        launch.say(f"{method}, rate {rate}, seed {seed}: {result}")
    return result


def median_s(method: Method, data: race.Data, options: argparse.Namespace) -> float:
    rate = options.rates[0]
    if len(options.rates) > 1:
        trials = {each: train(method, each, TUNING_SEED, data, options) for each in options.rates}
        rate = min(trials, key=lambda each: (trials[each].seconds, -trials[each].best_percent))
    seeds = range(TUNING_SEED + 1, TUNING_SEED + 1 + options.seeds)
    return statistics.median(train(method, rate, seed, data, options).seconds for seed in seeds)


def main() -> None:
    options = parse_options()
    torch.set_num_threads(1)
    dist.init_process_group(options.backend)
    data = race.load_share(options.data)

    times_s = {method: median_s(method, data, options) for method in options.methods}
    for method, time_s in times_s.items():
        took = f"in {time_s:.2f} s" if math.isfinite(time_s) else "never; try more --steps"
        launch.say(f"{method} reaches {options.target:g}% {took}")
    launch.finish()


if __name__ == "__main__":
    main()
