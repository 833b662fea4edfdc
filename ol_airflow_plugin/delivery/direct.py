"""Talks to the backend without the spool: for a diagnosis, and for replaying stored events."""

from __future__ import annotations

import contextlib
import datetime
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ol_airflow_plugin.config import Settings
from ol_airflow_plugin.delivery import credentials, lane, process, routes
from ol_airflow_plugin.delivery.destinations import connect
from ol_airflow_plugin.delivery.destinations.base import Destination, Failure, is_final
from ol_airflow_plugin.errors import AuthError, ConfigError, HttpError, OpenLineageError, TransportError
from ol_airflow_plugin.model import Json
from ol_airflow_plugin.redact.text import Scrubber
from ol_airflow_plugin.version import PRODUCER

ATTEMPTS = 5


class Sent(NamedTuple):
    delivered: int
    # The events that a destination refused for good: their position from 0, and the reason.
    rejected: list[tuple[int, str]]


def probe(settings: Settings, send_event: bool = False) -> list[tuple[str, str]]:
    """Each destination but the store, and what was found. Raises the first failure."""
    settings = credentials.connected(settings)
    with _destinations(settings) as destinations:
        from ol_airflow_plugin.delivery.additions import ClientAdditions

        if problems := ClientAdditions(settings.client_config).problems:
            raise ConfigError(problems[0])
        if not send_event:
            return [(label, destination.check()) for label, destination in destinations]
        for event in _test_run(settings):
            for _, destination in destinations:
                if failure := destination.send([event])[0]:
                    raise failure
        return [(label, "it accepted a test run") for label, _ in destinations]


def send_events(settings: Settings, events: Iterable[Json]) -> Sent:
    """Send events in order to each destination but the store. Raises if one stays unavailable."""
    total = 0
    rejected: dict[int, str] = {}
    settings = credentials.connected(settings)
    with _destinations(settings) as destinations:
        couriers = [_Courier(destination) for _, destination in destinations]
        for batch in _batches(events, max(destination.batch_size for _, destination in destinations)):
            for courier in couriers:
                step = courier.destination.batch_size
                for start in range(0, len(batch), step):
                    rejected |= courier.send(dict(enumerate(batch[start : start + step], total + start)))
            total += len(batch)
    scrub = Scrubber(settings.credentials).text
    return Sent(total - len(rejected), [(index, scrub(rejected[index])) for index in sorted(rejected)])


@contextlib.contextmanager
def _destinations(settings: Settings) -> Iterator[list[tuple[str, Destination]]]:
    if settings.transport_problem:
        raise ConfigError(settings.transport_problem)
    members = routes.members_of(settings)
    if not members:
        raise ConfigError("No backend is configured. Set OPENLINEAGE_URL, or a transport.")
    process.add_import_paths(settings.import_paths)
    destinations: list[tuple[str, Destination]] = []
    try:
        for member in members:
            destinations.append((routes.route_to(member).label, connect(member, settings)))
        yield destinations
    except OpenLineageError as error:  # A backend may quote the key that it was sent.
        error.args = (Scrubber(settings.credentials).text(str(error)),)
        raise
    finally:
        for _, destination in destinations:
            destination.close()


def _batches(events: Iterable[Json], size: int) -> Iterator[list[Json]]:
    batch: dict[object, Json] = {}
    for event in events:
        run = (event.get("run") or {}).get("runId")
        if run in batch or len(batch) == size:
            yield list(batch.values())
            batch = {}
        batch[run] = event
    if batch:
        yield list(batch.values())


class _Courier:
    """Sends to one destination, with a few attempts for each event."""

    def __init__(self, destination: Destination) -> None:
        self.destination = destination
        self._last_accepted: Json | None = None

    def send(self, events: dict[int, Json]) -> dict[int, str]:
        """The reason for each event that is rejected. Raises if the destination stays unavailable."""
        rejected: dict[int, str] = {}
        attempt = 0
        while failures := self._attempt(events):
            rejected |= {index: str(failure) for index, failure in failures.items() if is_final(failure)}
            events = {index: events[index] for index in failures if index not in rejected}
            if not events:
                break
            first = next(iter(events))
            failure, attempt = failures[first], attempt + 1
            if attempt < ATTEMPTS and not _needs_other_settings(failure):
                time.sleep(min(getattr(failure, "retry_after", None) or lane.pause(attempt), 60))
            elif lane.may_be_the_record(failure) and self._still_works():
                rejected[first], attempt = str(failure), 0
                del events[first]
            else:
                raise failure
        return rejected

    def _attempt(self, events: dict[int, Json]) -> dict[int, Failure]:
        results: Sequence[Failure | None]
        try:
            results = self.destination.send(list(events.values())) if events else []
        except TransportError as error:
            results = [error] * len(events)
        for event, result in zip(events.values(), results, strict=True):
            self._last_accepted = self._last_accepted if result else event
        return {index: result for index, result in zip(events, results, strict=True) if result}

    def _still_works(self) -> bool:
        """Repeating the last accepted event cannot disturb the order of its run."""
        return self._last_accepted is not None and not self._attempt({0: self._last_accepted})


def _needs_other_settings(failure: Failure) -> bool:
    misdirected = isinstance(failure, HttpError) and failure.status < 500 and failure.status not in (408, 429)
    return misdirected or isinstance(failure, (AuthError, ConfigError))


def _test_run(settings: Settings) -> list[Json]:
    from importlib.metadata import version

    from openlineage.client.event_v2 import RunEvent
    from openlineage.client.uuid import generate_new_uuid

    from ol_airflow_plugin.events import complete_foreign

    event = {
        "eventTime": datetime.datetime.now(datetime.timezone.utc).isoformat(),
        "producer": PRODUCER,
        "schemaURL": RunEvent._get_schema(),
        "run": {"runId": str(generate_new_uuid())},
        "job": {"namespace": settings.namespace, "name": "ol-airflow.doctor"},
        "inputs": [],
        "outputs": [],
    }
    return [
        complete_foreign(event | {"eventType": kind}, version("apache-airflow"))
        for kind in ("START", "COMPLETE")
    ]
