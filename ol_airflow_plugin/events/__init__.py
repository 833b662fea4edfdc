"""Spool records as OpenLineage events. Only the sender imports this: the client's models are slow to load."""

from ol_airflow_plugin.events.budget import fit
from ol_airflow_plugin.events.run_event import build_event, complete_foreign

__all__ = ["build_event", "complete_foreign", "fit"]
