"""The Airflow plugins that the `airflow.plugins` entry points name. Wiring only."""

from __future__ import annotations

from typing import Any

from airflow.plugins_manager import AirflowPlugin

from ol_airflow_plugin import provider
from ol_airflow_plugin.guard import guarded
from ol_airflow_plugin.listener import host
from ol_airflow_plugin.macros import MACROS


class LineagePlugin(AirflowPlugin):
    name = "ol_airflow"
    macros = MACROS

    @classmethod
    def on_load(cls, *args: Any, **kwargs: Any) -> None:
        with guarded("loading the plugin"):
            settings = host.settings()
            if not provider.take_over(settings) or settings.disabled or cls.listeners:
                return
            from ol_airflow_plugin import extractors
            from ol_airflow_plugin.explorer.mount import plugin_attributes
            from ol_airflow_plugin.listener import hooks, outside_changes

            cls.listeners = [hooks.Listener()]
            outside_changes.watch()
            cls.hook_lineage_readers = [extractors.hook_reader()]
            for attribute, value in plugin_attributes(settings).items():
                setattr(cls, attribute, value)


class ProviderMacrosPlugin(AirflowPlugin):
    """Keeps `macros.OpenLineageProviderPlugin.*` rendering where the official provider is not installed."""

    # Airflow drops plugins that share a name.
    name = "ol_airflow_provider_macros" if provider.is_installed() else "OpenLineageProviderPlugin"
    macros = MACROS
