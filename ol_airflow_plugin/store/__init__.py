"""Delivered runs and the graph they make, in SQLite or PostgreSQL. Nothing here imports Airflow."""

from .errors import StoreError, StoreMissingError, StoreTooNewError
from .store import Store
from .view import View

__all__ = ["Store", "StoreError", "StoreMissingError", "StoreTooNewError", "View"]
