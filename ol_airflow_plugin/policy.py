"""Which DAGs and tasks are reported, and in how much detail."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Controls:
    """What applies to one task, once the settings and the DAG's own wishes are weighed."""

    emit: bool = True
    extract_operator_metadata: bool = True
    hook_lineage: bool = True
    include_source_code: bool = False
    include_full_task_info: bool = False
