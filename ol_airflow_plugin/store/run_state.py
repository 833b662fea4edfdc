"""All that a run's events say, folded so that their order of arrival does not matter.

Each value keeps the stamp of the event that gave it, and only a higher stamp replaces it. Datasets add up.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from .encoding import canonical, compress, digest, unpack
from .intake import END_PHASE, Arrival, Json

_SHAPING = ("fields", "links", "sources", "type")


class Weight(IntEnum):
    """What a run may do to its job's lineage."""

    SILENT = 0
    ADDS = 1
    REPLACES = 2


@dataclass(slots=True)
class RunState:
    started: int
    facts: dict[str, list[Any]] = field(default_factory=dict)
    datasets: dict[str, dict[str, list[Any]]] = field(default_factory=dict)
    refused: list[str] = field(default_factory=list)

    @classmethod
    def load(cls, blob: bytes) -> RunState:
        return cls(*unpack(blob))

    def dump(self) -> bytes:
        return compress(canonical([self.started, self.facts, self.datasets, self.refused]).encode())

    def absorb(self, event: Arrival) -> None:
        # An end event outranks the others even if its host's clock is behind. The digest breaks ties.
        is_end = event.phase == END_PHASE
        stamp = ((is_end << 60) + event.time << 34) + (event.phase << 32) + (event.digest & 0xFFFFFFFF)
        self.started = min(self.started, event.time)
        _merge(self.facts, event.facts, stamp)
        if is_end:
            _merge(self.facts, {"end": [event.type, event.outcome, event.time]}, stamp)
        for slot, said in event.datasets.items():
            _merge(self.datasets.setdefault(slot, {}), said, stamp)

    def fact(self, name: str) -> Any:
        stamped = self.facts.get(name)
        return stamped[1] if stamped else None

    @property
    def outcome(self) -> str:
        end = self.fact("end")
        return str(end[1]) if end else "running"

    def each_dataset(self) -> Iterator[tuple[int, bool, Json]]:
        """The id of each dataset, whether it is an output, and what is known of it."""
        for slot, aspects in sorted(self.datasets.items()):
            yield int(slot[1:]), slot[0] == "o", {name: stamped[1] for name, stamped in aspects.items()}

    @property
    def weight(self) -> Weight:
        reporter = self.fact("reporter")
        succeeded = self.outcome == "completed" and reporter != "server"
        if self.datasets:
            return Weight.REPLACES if succeeded else Weight.ADDS
        # Only a task of ours that looked, and met no gap, is evidence that it now touches nothing.
        return Weight.REPLACES if succeeded and reporter and not self.fact("partial") else Weight.SILENT

    @property
    def shape(self) -> int:
        """Equal for runs that give the graph the same edges, links and schemas."""
        shaping = {
            slot: [aspects[name][1] if name in aspects else None for name in _SHAPING]
            for slot, aspects in self.datasets.items()
        }
        return digest(canonical(shaping).encode())

    def feeds(self) -> dict[int, set[int]]:
        """For each output, the inputs that feed it."""
        inputs: set[int] = set()
        named: dict[int, set[int]] = {}
        complete: set[int] = set()
        for id_, is_output, known in self.each_dataset():
            if not is_output:
                inputs.add(id_)
                continue
            named[id_] = {link[1] for link in known.get("links", ())}.union(known.get("sources", ()))
            if "sources" in known:
                complete.add(id_)
        # Column lineage can leave out a table that only filters rows. An input that no output claims
        # may therefore feed any output whose sources were not listed outright.
        unclaimed = inputs.difference(*named.values())
        return {
            id_: sources if id_ in complete else sources | unclaimed if sources else inputs
            for id_, sources in named.items()
        }


def _merge(known: dict[str, list[Any]], said: Json, stamp: int) -> None:
    for name, value in said.items():
        if name not in known or known[name][0] < stamp:
            known[name] = [stamp, value]
