"""Which DAGs and tasks are reported, and in how much detail.

The include and exclude patterns decide first, and nothing overrides them. Then the official provider's
emission policy applies, with the meaning that it has there.
"""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from fnmatch import fnmatchcase
from typing import Any

from ol_airflow_plugin.config.settings import Settings

log = logging.getLogger(__name__)

# The params that the provider's functions leave on a DAG or task. They work without the provider.
_OVERRIDES_PARAM = "_openlineage_emission_policy"
_OPT_IN_PARAM = "_selective_enable_ol"


@dataclass(frozen=True)
class Controls:
    """What applies to one task, once the settings and the DAG's own wishes are weighed."""

    emit: bool = True
    extract_operator_metadata: bool = True
    hook_lineage: bool = True
    include_source_code: bool = False
    include_full_task_info: bool = False


_SILENT = Controls(emit=False, extract_operator_metadata=False, hook_lineage=False)
_DETAILS = tuple(field.name for field in fields(Controls) if field.name != "emit")
_CONTROL_KEYS = {"emit", "emit_task_events", "emit_dag_events", *_DETAILS}

# The scopes that a rule may have. A rule of a later one beats a rule of an earlier one.
_TIERS: tuple[set[str], ...] = (set(), {"operator"}, {"dag_id"}, {"dag_id", "task_id"})
_GLOBAL, _OPERATOR, _DAG, _TASK = range(len(_TIERS))


@dataclass(frozen=True)
class _Rule:
    tier: int
    controls: Mapping[str, bool]
    scope: tuple[tuple[str, Callable[[str], object]], ...] = ()
    locked: bool = False

    def covers(self, subject: Mapping[str, str]) -> bool:
        return all(key in subject and matches(subject[key]) for key, matches in self.scope)


def task_controls(settings: Settings, dag_id: str, task_id: str, operator: Any, dag: Any) -> Controls:
    """The operator may be real, mapped, serialized or None; without it, it is looked up in the DAG."""
    if operator is None:
        operator = getattr(dag, "task_dict", {}).get(task_id)
    names = _operator_names(operator)
    if not (
        _is_selected((dag_id,), settings.include_dags, settings.exclude_dags)
        and _is_selected((task_id, f"{dag_id}.{task_id}"), settings.include_tasks, settings.exclude_tasks)
        and _is_selected(names, settings.include_operators, settings.exclude_operators)
    ):
        return _SILENT

    subject = {"dag_id": dag_id, "task_id": task_id}
    older_forms = []
    if names:
        subject["operator"] = names[0]
        if names[0] in settings.disabled_for_operators:
            older_forms.append(_Rule(_OPERATOR, {"emit": False}))
    if settings.selective_enable:
        older_forms.append(_opt_in_rule(_TASK, _param(operator, _OPT_IN_PARAM) is True))

    rules = [*older_forms, *(rule for rule in _parsed(settings)[0] if rule.covers(subject))]
    decided = {
        "include_source_code": settings.include_source_code,
        "include_full_task_info": settings.include_full_task_info or settings.include_arguments,
        **_decide(rules, _param(operator, _OVERRIDES_PARAM), "emit_task_events"),
    }
    if not decided.get("emit", True):
        return _SILENT
    if not decided.get("extract_operator_metadata", True):
        decided.update(hook_lineage=False, include_source_code=False)
    return Controls(**decided)


def dag_is_reported(settings: Settings, dag_id: str, dag: Any) -> bool:
    """Whether the DAG run's own events are sent. Its tasks can be reported even when they are not."""
    if not _is_selected((dag_id,), settings.include_dags, settings.exclude_dags):
        return False
    rules = []
    if settings.selective_enable:
        holders = (dag, *getattr(dag, "tasks", ()))
        rules.append(_opt_in_rule(_DAG, any(_param(holder, _OPT_IN_PARAM) is True for holder in holders)))
    rules += (rule for rule in _parsed(settings)[0] if rule.covers({"dag_id": dag_id}))
    return _decide(rules, _param(dag, _OVERRIDES_PARAM), "emit_dag_events").get("emit", True)


def problems(settings: Settings) -> tuple[str, ...]:
    """Why each ignored rule of the emission policy is ignored."""
    return _parsed(settings)[1]


def _is_selected(names: Sequence[str], include: Sequence[str], exclude: Sequence[str]) -> bool:
    def matches(patterns: Sequence[str]) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in patterns for name in names)

    return (not include or matches(include)) and not matches(exclude)


def _operator_names(operator: Any) -> tuple[str, ...]:
    """The class path, the class name, and the name that Airflow shows (`@task` for a decorator)."""
    if operator is None:
        return ()
    # Mapped and serialized operators stand in for their class, and remember its module.
    module = getattr(operator, "_task_module", None)
    name = operator.task_type if module else type(operator).__name__
    shown = getattr(operator, "operator_name", None)
    return f"{module or type(operator).__module__}.{name}", name, shown if isinstance(shown, str) else name


def _param(holder: Any, name: str) -> Any:
    params: Any = getattr(holder, "params", None)
    if not isinstance(params, Mapping) or name not in params:
        return None
    # Indexing Airflow's own mapping would validate the value, which imports jsonschema and can raise.
    value = params.get_param(name) if hasattr(params, "get_param") else params[name]
    return getattr(value, "value", value)


def _opt_in_rule(tier: int, opted_in: bool) -> _Rule:
    return _Rule(tier, {"emit": True}) if opted_in else _Rule(_GLOBAL, {"emit": False})


def _decide(rules: Iterable[_Rule], overrides: Any, emit_key: str) -> dict[str, bool]:
    decided: dict[str, bool] = {}
    locked: set[str] = set()
    for rule in sorted(rules, key=lambda rule: rule.tier):
        controls = _relevant(rule.controls, emit_key)
        decided.update(controls)
        if rule.locked:
            locked.update(controls)
    if isinstance(overrides, Mapping):
        decided.update(item for item in _relevant(overrides, emit_key).items() if item[0] not in locked)
    return decided


def _relevant(controls: Mapping[str, Any], emit_key: str) -> dict[str, bool]:
    values = {key: controls.get(key) for key in _DETAILS}
    values["emit"] = controls.get(emit_key, controls.get("emit"))
    return {key: value for key, value in values.items() if isinstance(value, bool)}


_Parsed = tuple[tuple[_Rule, ...], tuple[str, ...]]
_last_parsed: list[tuple[object, _Parsed]] = [((), ((), ()))]


def _parsed(settings: Settings) -> _Parsed:
    """Parse a policy once per process, so that a bad rule is also reported once."""
    source, parsed = _last_parsed[0]
    if source is settings.emission_policy or source == settings.emission_policy:
        return parsed
    rules, faults = [], []
    for number, raw in enumerate(settings.emission_policy, 1):
        try:
            rules.append(_parse_rule(raw))
        except ValueError as error:
            faults.append(f"Rule {number} of the emission policy is ignored: {error}")
            log.warning("%s", faults[-1])
    parsed = tuple(rules), tuple(faults)
    _last_parsed[0] = settings.emission_policy, parsed
    return parsed


def _parse_rule(raw: Any) -> _Rule:
    rule = _object("the rule", raw, {"scope", "controls", "match_mode", "locked"})
    scope = _object("`scope`", rule.get("scope"), {"operator", "dag_id", "task_id"})
    controls = _object("`controls`", rule.get("controls"), _CONTROL_KEYS)
    if set(scope) not in _TIERS:
        raise ValueError("`scope` must be empty, or have `operator`, `dag_id`, or `dag_id` and `task_id`")
    tier = _TIERS.index(set(scope))
    if not controls:
        raise ValueError("`controls` is empty")
    locked = rule.get("locked", False)
    for key, value in {**controls, "locked": locked}.items():
        if not isinstance(value, bool):
            raise ValueError(f"`{key}` must be true or false, not {value!r}")
    if "emit_dag_events" in controls and tier in (_OPERATOR, _TASK):
        raise ValueError("`emit_dag_events` has no meaning for an operator or a task")
    mode = rule.get("match_mode", "exact")
    if mode not in ("exact", "regex"):
        raise ValueError(f"`match_mode` must be exact or regex, not {mode!r}")
    return _Rule(tier, controls, tuple((key, _matcher(key, scope[key], mode)) for key in scope), locked)


def _object(what: str, value: Any, allowed: set[str]) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise ValueError(f"{what} must be a JSON object")
    if unknown := set(value) - allowed:
        raise ValueError(f"{what} has the unknown key {min(map(repr, unknown))}; known are {sorted(allowed)}")
    return value


def _matcher(key: str, pattern: Any, mode: str) -> Callable[[str], object]:
    if not isinstance(pattern, str):
        raise ValueError(f"`{key}` must be a string, not {pattern!r}")
    if mode == "exact":
        return pattern.__eq__
    try:
        return re.compile(pattern).fullmatch
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"`{key}` is not a regular expression: {error}") from error
