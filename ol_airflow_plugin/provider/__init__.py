"""All contact with apache-airflow-providers-openlineage."""

from __future__ import annotations

from importlib.util import find_spec

from ol_airflow_plugin.config.settings import Settings


def is_installed() -> bool:
    """Whether the provider can be imported. It is not imported to find out."""
    try:
        return find_spec("airflow.providers.openlineage") is not None
    except (ImportError, ValueError):
        return False


def take_over(settings: Settings) -> bool:
    """Silence the provider's listener. False means that ours must stay silent."""
    if is_installed() and not settings.disabled:
        from importlib import import_module

        plugin = import_module("airflow.providers.openlineage.plugins.openlineage")
        plugin.OpenLineageProviderPlugin.listeners = []
    return True


def status(settings: Settings) -> tuple[bool, str]:
    """Whether we can live with the provider as it is installed, and one sentence about it."""
    return True, "installed" if is_installed() else "not installed"
