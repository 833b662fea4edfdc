"""What the sender needs of a destination."""

from __future__ import annotations

import abc
import json
from collections.abc import Sequence

from ol_airflow_plugin.errors import OpenLineageError, TransportError, ValidationError
from ol_airflow_plugin.model import Json

Failure = OpenLineageError

_ENCODER = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, check_circular=False)


class UnexplainedError(TransportError):
    """A failure that may be the destination's or may be this one event's."""


class Destination(abc.ABC):
    # The most events that `send` takes at once. No two of them belong to one run.
    batch_size = 1

    @abc.abstractmethod
    def send(self, events: Sequence[Json]) -> list[Failure | None]:
        """For each event, None once it is acknowledged. What is raised counts for all of them."""

    def check(self) -> str:
        """Find out what can be known without sending an event, and say so. Raises like `send`."""
        return "it is configured; only sending an event would show more"

    def close(self) -> None:  # noqa: B027
        pass


def is_final(error: BaseException) -> bool:
    """Whether sending the same event again is pointless."""
    return isinstance(error, ValidationError) or (isinstance(error, TransportError) and not error.retriable)


def to_bytes(event: Json) -> bytes:
    return _ENCODER.encode(event).encode("utf-8", "replace")


def excerpt(text: object, limit: int = 400) -> str:
    line = " ".join(str(text)[: limit * 4].split())
    # Cut at a space, so that no half of a secret escapes being masked.
    return line if len(line) <= limit else f"{line[:limit].rpartition(' ')[0]} ..."
