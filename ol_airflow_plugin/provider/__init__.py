"""All contact with apache-airflow-providers-openlineage. Where it is absent, only this file is loaded."""

from __future__ import annotations

from importlib.util import find_spec

from ol_airflow_plugin.config.settings import Settings


def is_installed() -> bool:
    """Whether the provider can be imported. It is not imported to find out."""
    try:
        spec = find_spec("airflow.providers.openlineage")
    except (ImportError, ValueError):
        return False
    # A folder that an uninstall left behind is found too, but has no origin.
    return spec is not None and spec.origin is not None


def take_over(settings: Settings) -> bool:
    """Make this plugin the only one that sends events. False: the provider goes on, and we must be silent."""
    if not is_installed():
        return True
    from ol_airflow_plugin.provider import takeover

    return takeover.take_over(settings)


def status(settings: Settings) -> tuple[bool, str]:
    """Whether the provider can be taken over as it is installed, and a sentence about it. Changes nothing."""
    if not is_installed():
        return True, "The official provider is not installed."
    from ol_airflow_plugin.provider import takeover

    return takeover.status(settings)
