"""Chooses Gloo's rank order and NICs for a fabric. No input or output.

Gloo's large collectives go round one ring in rank order, and a call uses one address of each host.
So it is at its best on the cycle of hosts whose slowest step is the fastest.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

# A step costs this power of its time, so that one at half the rate outweighs 15 others.
COST_POWER = 4
# Several steps may have to share the link between two switches, and a relay carries its own too.
TRUNK_SHARE = 0.9
RELAY_SHARE = 0.7


@dataclass(frozen=True)
class Layout:
    """For each host: its rank, and its GLOO_SOCKET_IFNAME."""

    ranks: tuple[int, ...]
    nics: tuple[str, ...]

    def __str__(self) -> str:
        return " ".join(f"{rank}:{nics}" for rank, nics in zip(self.ranks, self.nics))

    @classmethod
    def parse(cls, text: str) -> Layout:
        ranks, nics = zip(*(word.split(":") for word in text.split()))
        return cls(tuple(map(int, ranks)), nics)


class Wiring:
    """From the links in a report of `plait lab`, on a generated fabric with hosts h0, h1, ..."""

    def __init__(self, links: Iterable[dict[str, Any]]) -> None:
        self.links: dict[str, dict[str, float]] = {}
        for link in links:
            for end, other in (link["ends"], reversed(link["ends"])):
                self.links.setdefault(end, {})[other] = link["fabric_bps"]
        hosts = {end.partition("/")[0] for end in self.links if "/" in end}
        self.nics = [
            sorted(end for end in self.links if end.startswith(f"h{host}/"))
            for host in range(len(hosts))
        ]
        self.reach = {nic: self.rates_from(nic) for nics in self.nics for nic in nics}
        self.slowest_bps = min(min(each.values()) for each in self.links.values())

    def rates_from(self, nic: str) -> dict[str, float]:
        """The rate to each NIC and switch of this one's network."""
        rates, waiting = {nic: float("inf")}, [nic]
        for end in waiting:
            for other, link_bps in self.links[end].items():
                share = 1 if "/" in end + other else TRUNK_SHARE
                if (rate_bps := min(rates[end], link_bps) * share) > rates.get(other, 0):
                    rates[other] = rate_bps
                    waiting.append(other)
        return rates

    def nic_bps(self, nic: str, host: int) -> float:
        return max(self.reach[nic].get(other, 0) for other in self.nics[host])

    def direct_bps(self, one: int, other: int) -> float:
        return max(self.nic_bps(nic, other) for nic in self.nics[one])

    def step_bps(self, one: int, other: int) -> float:
        """The lab's routes go through the fewest hosts."""
        relays = range(len(self.nics))
        relayed = max(min(self.direct_bps(one, via), self.direct_bps(via, other)) for via in relays)
        farther = RELAY_SHARE * self.slowest_bps
        return self.direct_bps(one, other) or RELAY_SHARE * (relayed or farther)

    @functools.cached_property
    def cycle(self) -> tuple[int, ...]:
        """The hosts in the best order, from host 0. Held and Karp's search, over sets of hosts."""
        hosts = range(len(self.nics))
        cost = [[self.step_bps(a, b) ** -COST_POWER for b in hosts] for a in hosts]

        @functools.cache
        def finish(at: int, left: frozenset[int]) -> tuple[float, tuple[int, ...]]:
            if not left:
                return cost[at][0], (at,)
            ways = (finish(host, left - {host}) for host in left)
            least, rest = min((cost[at][way[0]] + price, way) for price, way in ways)
            return least, (at, *rest)

        return finish(0, frozenset(hosts[1:]))[1]

    def neighbours(self, host: int) -> tuple[int, int]:
        place = self.cycle.index(host)
        return self.cycle[place - 1], self.cycle[(place + 1) % len(self.cycle)]

    @property
    def ring_bps(self) -> float:
        return min(self.step_bps(host, self.neighbours(host)[0]) for host in self.cycle)

    def best_nic(self, host: int) -> str:
        """A neighbour on the NIC's network has to use it. Any other is routed by its widest way."""

        def rates(nic: str) -> list[float]:
            others = self.neighbours(host)
            return sorted(self.nic_bps(nic, each) or self.step_bps(host, each) for each in others)

        return max(self.nics[host], key=rates)

    def tuned(self) -> Layout:
        hosts = range(len(self.nics))
        nics = (nic_name(self.best_nic(host)) for host in hosts)
        return Layout(tuple(map(self.cycle.index, hosts)), tuple(nics))

    def untuned(self) -> Layout:
        """The hosts' own order, and all NICs, on which Gloo's calls take turns."""
        nics = (",".join(map(nic_name, each)) for each in self.nics)
        return Layout(tuple(range(len(self.nics))), tuple(nics))


def nic_name(end: str) -> str:
    return end.partition("/")[2]
