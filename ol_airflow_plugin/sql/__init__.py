"""Table and column lineage from SQL text. No Airflow, no OpenLineage, no I/O."""

from .analysis import analyze
from .result import Analysis, Column, ColumnEdge, Gap, Statement, Table, TableInfluence, Write

__all__ = [
    "Analysis",
    "Column",
    "ColumnEdge",
    "Gap",
    "Statement",
    "Table",
    "TableInfluence",
    "Write",
    "analyze",
]
