"""Every setting, read from arguments, Airflow's configuration, `openlineage.yml` and the environment."""

from ol_airflow_plugin.config.report import describe
from ol_airflow_plugin.config.resolver import load_settings
from ol_airflow_plugin.config.settings import Settings

__all__ = ["Settings", "describe", "load_settings"]
