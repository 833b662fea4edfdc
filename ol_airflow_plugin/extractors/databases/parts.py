"""Several texts as one analysis. Each is read on its own."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

from ol_airflow_plugin import sql


@dataclass(frozen=True)
class Part:
    text: str
    undone: bool = False
    new_session: bool = False


def analyze(parts: Sequence[Part], **options: Any) -> Any:
    whole = sql.Analysis()
    for number, part in enumerate(parts):
        one = sql.analyze(part.text, **options)
        fields = ("index", "kind", "reads", "writes", "rolled_back")
        statements: Any = [SimpleNamespace(part=number, **{n: getattr(it, n) for n in fields}) for it in one.statements]
        if part.undone:
            one = replace(one, writes=(), column_edges=(), table_influences=())
        one = replace(one, statements=tuple(statements))
        whole = sql.Analysis(*(getattr(whole, name) + getattr(one, name) for name in whole.__dataclass_fields__))
    return whole
