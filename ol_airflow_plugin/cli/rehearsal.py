"""Makes an operator look as it would at the start of a run: mapped, and with its templates rendered."""

from __future__ import annotations

import contextlib
import copy
import importlib
import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from ol_airflow_plugin.listener import host

MAX_INSTANCES = 10
_MAPPED_AT_RUN_TIME = "It is mapped over values that only a run can give."
_STAND_IN = re.compile(r"__unknown_(\w+?)__")


@dataclass
class Rehearsal:
    operators: list[Any] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def unknown_names(text: str) -> list[str]:
    return sorted(set(_STAND_IN.findall(text)))


def rehearse(task: Any, date: datetime) -> Rehearsal:
    result = Rehearsal()
    result.operators = (
        _instances(task, result.notes) if hasattr(task, "unmap") and _is_mapped(task) else [copy.copy(task)]
    )
    for operator in result.operators:
        if not _is_mapped(operator):
            _render(operator, _context(task, date), result.notes)
    result.notes = list(dict.fromkeys(result.notes))
    return result


def is_never_run(task: Any) -> bool:
    """The scheduler's own rule for an `EmptyOperator` that has nothing to do."""
    duties = [
        "on_execute_callback",
        "on_success_callback",
        "outlets",
        *(() if host.AIRFLOW_2 else ["inlets"]),
    ]
    is_empty = any(getattr(task, name, False) for name in ("inherits_from_empty_operator", "_is_empty"))
    return is_empty and not any(getattr(task, duty, None) for duty in duties)


def _is_mapped(task: Any) -> bool:
    return hasattr(task, "partial_kwargs")


def _instances(task: Any, notes: list[str]) -> list[Any]:
    try:
        choices = list(
            itertools.islice(_expansions(task._get_specified_expand_input().value), MAX_INSTANCES + 1)
        )
        if len(choices) > MAX_INSTANCES:
            notes.append(f"Only its first {MAX_INSTANCES} mapped instances were looked at.")
        if unknown_names(repr(choices)):
            notes.append(_MAPPED_AT_RUN_TIME)
        is_decorated = task._expand_input_attr == "op_kwargs_expand_input"
        return [
            task.unmap({"op_kwargs": kwargs} if is_decorated else kwargs)
            for kwargs in choices[:MAX_INSTANCES]
        ]
    except Exception:
        notes.append(_MAPPED_AT_RUN_TIME)
        return [task]


def _expansions(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, list):  # From `expand_kwargs`.
        return map(dict, value)
    if not isinstance(value, dict):
        raise TypeError("not a literal")
    lists = [
        list(given.items())
        if isinstance(given, dict)
        else given
        if isinstance(given, (list, tuple))
        else [f"__unknown_{name}__"]
        for name, given in value.items()
    ]
    return (dict(zip(value, chosen, strict=True)) for chosen in itertools.product(*lists))


def _render(operator: Any, context: Mapping[str, Any], notes: list[str]) -> None:
    environment = operator.get_template_env().overlay(undefined=_unknown_type())
    for name in operator.template_fields:
        value = getattr(operator, name, None)
        if value is None or name in ("op_args", "op_kwargs"):
            continue
        try:
            setattr(operator, name, operator.render_template(_without_xcom(value), context, environment))
        except Exception as error:
            notes.append(f"Its `{name}` cannot be rendered outside a run: {type(error).__name__}: {error}")


def _without_xcom(value: Any) -> Any:
    if any(base.__name__ == "XComArg" for base in type(value).__mro__):
        return "__unknown_xcom__"
    if type(value) in (list, tuple):
        return type(value)(map(_without_xcom, value))
    return {key: _without_xcom(item) for key, item in value.items()} if type(value) is dict else value


def _unknown_type() -> Any:
    import jinja2

    class Unknown(jinja2.ChainableUndefined):
        """What only a run knows, such as `ti.xcom_pull(...)`. It prints as a name that SQL accepts."""

        def __call__(self, *_args: Any, **_kwargs: Any) -> Any:
            return self

        def __str__(self) -> str:
            name = re.sub(r"\W+", "_", str(self._undefined_name or "value")).strip("_")
            return f"__unknown_{name}__"

    return Unknown


def _context(task: Any, date: datetime) -> Any:
    import pendulum

    moment = pendulum.instance(date)
    params = {}
    for holder in (task.dag, task):
        for name in holder.params or ():
            with contextlib.suppress(Exception):  # A parameter without a default.
                params[name] = holder.params[name]
    if host.AIRFLOW_2:
        accessors = importlib.import_module("airflow.utils.context")
        macros = importlib.import_module("airflow.macros")
    else:
        accessors = importlib.import_module("airflow.sdk.execution_time.context")
        macros = importlib.import_module("airflow.sdk.execution_time.macros")
    values = {
        "dag": task.dag,
        "task": task,
        "params": params,
        "macros": macros,
        "inlets": task.inlets,
        "outlets": task.outlets,
        "var": {
            kind: accessors.VariableAccessor(deserialize_json=kind == "json") for kind in ("json", "value")
        },
        "conn": accessors.ConnectionAccessor(),
        "ds": moment.strftime("%Y-%m-%d"),
        "ds_nodash": moment.strftime("%Y%m%d"),
        "ts": moment.isoformat(),
        "ts_nodash": moment.strftime("%Y%m%dT%H%M%S"),
        "ts_nodash_with_tz": moment.strftime("%Y%m%dT%H%M%S%z"),
        **dict.fromkeys(("logical_date", "data_interval_start", "data_interval_end"), moment),
    }
    # Airflow 2 renders templates only with its own class of context.
    return accessors.Context(values | {"execution_date": moment}) if host.AIRFLOW_2 else values
