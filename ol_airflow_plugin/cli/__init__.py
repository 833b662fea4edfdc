"""The `ol-airflow` command. A command's module is imported only when it is chosen."""

from .dispatch import main

__all__ = ["main"]
