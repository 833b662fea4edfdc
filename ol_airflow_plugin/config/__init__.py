from ol_airflow_plugin.config.settings import Settings

__all__ = ["Settings"]
