"""What follows from the settings for a process that records. It is worked out once, and forks inherit it."""

from __future__ import annotations

import contextlib
import os

from ol_airflow_plugin.config import Settings, client, connections
from ol_airflow_plugin.config.resolver import refreshed
from ol_airflow_plugin.delivery import record, relay, routes
from ol_airflow_plugin.delivery.launch import Launcher
from ol_airflow_plugin.delivery.spool import Spool
from ol_airflow_plugin.errors import ConfigError

_latest: tuple[Settings, Plan] | None = None


def plan_for(given: Settings) -> Plan:
    global _latest  # noqa: PLW0603
    latest = _latest
    plan = latest[1] if latest and latest[0] is given else None
    settings = refreshed(plan.settings if plan else given)
    if plan is None or settings is not plan.settings or plan.user != os.geteuid():
        plan = Plan(settings)
        _latest = given, plan
    return plan


class Plan:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.user = os.geteuid()
        self.for_backend = settings.has_transport
        self.needs_connection = client.needs_connection(settings) and not settings.transport_problem
        self.limit = min(record.MAX_BYTES, settings.spool_max_bytes // 4)
        self.spool = Spool(settings.spool_path)
        self.is_open = False
        self._looked_up_in = 0
        self._adopt(settings)
        directory = "/"
        with contextlib.suppress(OSError):
            directory = os.getcwd()
        # The sender gets the environment of this moment, and not what task code makes of it later.
        self.launcher = Launcher(self.spool, settings, os.environ.copy(), directory, self._for_sender)

    def open_spool(self) -> Spool:
        if not self.is_open:
            self.spool.open()
            self.is_open = True
        return self.spool

    def look_up(self) -> None:
        """Read the Airflow connections. Only for a caller that may use the network and the database."""
        self._looked_up_in = os.getpid()
        try:
            self._adopt(connections.connect(self.settings))
        except ConfigError as error:
            relay.warn("connection", f"events are kept until this is put right. {error}")

    def look_up_if_in_task(self) -> None:
        if self.needs_connection and self._looked_up_in != os.getpid() and connections.can_ask_supervisor():
            self.look_up()

    def _adopt(self, known: Settings) -> None:
        self.known = known
        self.secrets = known.credentials
        self.spools = bool(routes.routes_of(known))
        self.prints = routes.prints_to_console(known)
        # None: the list is in a connection that has not been read.
        self.variables = None if known.config_conn_id else client.reported_variables(known)

    def _for_sender(self) -> Settings | None:
        """Where this gives None, the sender has the connections read itself."""
        self.look_up_if_in_task()
        return None if self.known is self.settings else self.known
