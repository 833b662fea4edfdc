"""The model as JSON data and back, for the spool and for the pipe from an isolated extractor."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from ol_airflow_plugin.model import ColumnLink, Dataset, Field, Gap, Json, Lineage, RunRef, Transition

T = TypeVar("T")

_MODELS = (ColumnLink, Dataset, Field, Gap, Lineage, RunRef, Transition)


def to_data(value: Any) -> Any:
    """Model objects as dicts and lists. Facet bodies are passed on as they are."""
    if isinstance(value, _MODELS):
        return {name: to_data(item) for name, item in vars(value).items()}
    if isinstance(value, (tuple, list)):
        return [to_data(item) for item in value]
    return value


def _build(model: type[T], data: Mapping[str, Any], **nested: Callable[[Any], Any]) -> T:
    # Unknown keys are skipped, so that a sender of this release can read a later release's additions.
    known = model.__dataclass_fields__  # type: ignore[attr-defined]
    return model(
        **{
            name: nested[name](value) if name in nested and value is not None else value
            for name, value in data.items()
            if name in known
        }
    )


def _each(read: Callable[[Any], T]) -> Callable[[Any], tuple[T, ...]]:
    return lambda items: tuple(map(read, items))


def _field(data: Json) -> Field:
    return _build(Field, data, fields=_each(_field))


def _dataset(data: Json) -> Dataset:
    links = _each(lambda link: _build(ColumnLink, link))
    return _build(Dataset, data, schema=_each(_field), column_lineage=links, fed_by=_each(tuple))


def _run(data: Json) -> RunRef:
    return _build(RunRef, data)


def lineage_from(data: Json) -> Lineage:
    gaps = _each(lambda gap: _build(Gap, gap))
    return _build(Lineage, data, inputs=_each(_dataset), outputs=_each(_dataset), sql=tuple, gaps=gaps)


def transition_from(data: Json) -> Transition:
    return _build(
        Transition, data, run=_run, parent=_run, root=_run, depends_on=_each(_run), owners=tuple, tags=tuple
    )
