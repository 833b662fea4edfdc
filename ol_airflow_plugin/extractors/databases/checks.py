"""The results of common-sql's check operators, as `dataQualityAssertions` and as the run's `test` facet."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from ol_airflow_plugin.config import Settings
from ol_airflow_plugin.model import Json, Lineage

from .operators import bases

_SINGLE_CHECKS = {
    "SQLCheckOperator": "expression_is_true",
    "SQLValueCheckOperator": "accepted_values",
    "SQLThresholdCheckOperator": "accepted_range",
    "SQLIntervalCheckOperator": "accepted_range",
}
_DETAILS = ("severity", "column", "name", "description", "expected", "actual", "content")
_TEST_DETAILS = ("name", "severity", "description", "expected", "actual", "content", "contentType", "params")
_SQL_PARAMS = ("partition_clause", "check_partition_clause", "min_threshold", "max_threshold")


def with_checks(
    lineage: Lineage,
    operator: Any,
    settings: Settings,
    checked: Collection[tuple[str, str]],
    passed: bool | None,
) -> Lineage:
    """`checked` are the inputs of the checking query. `passed` is None where that query never answered."""
    results = list(_recorded(operator, settings)) or [(None, it) for it in _inferred(operator, passed)]
    by_dataset: dict[tuple[str, str], list[Json]] = {}
    tests = []
    for stated, assertion in results:
        table = stated or getattr(operator, "table", None)
        named = [key for key in checked if table and _is_named(key[1], table)]
        # A branch's condition says nothing of the data's quality.
        for key in () if assertion.get("severity") == "info" else named or checked:
            by_dataset.setdefault(key, []).append(assertion)
        if not named:
            test = {"type": assertion["assertion"], "status": "pass" if assertion["success"] else "fail"}
            tests.append(test | {name: assertion[name] for name in _TEST_DETAILS if name in assertion})
    inputs = tuple(
        replace(it, io_facets={**it.io_facets, "dataQualityAssertions": {"assertions": by_dataset[it.key]}})
        if it.key in by_dataset
        else it
        for it in lineage.inputs
    )
    run_facets = {**lineage.run_facets, "test": {"tests": tests}} if tests else lineage.run_facets
    return replace(lineage, inputs=inputs, run_facets=run_facets)


def _is_named(dataset: str, table: str) -> bool:
    written = table.translate(dict.fromkeys(map(ord, '"`[]'))).strip().lower()
    pairs = zip(reversed(dataset.lower().split(".")), reversed(written.split(".")), strict=False)
    return all(ours == theirs for ours, theirs in pairs)


def _recorded(operator: Any, settings: Settings) -> Iterator[tuple[str | None, Json]]:
    hidden = {*(() if settings.include_parameters else ("parameters",))}
    hidden |= {*(("content", *_SQL_PARAMS) if settings.redact_sql_literals else ())}
    for result in getattr(operator, "check_results", None) or ():
        assertion = {name: getattr(result, name, None) for name in _DETAILS if name not in hidden}
        assertion["contentType"] = "sql" if assertion.get("content") else None
        assertion["params"] = {
            key: value for key, value in (result.params or {}).items() if key not in hidden
        } or None
        details = {name: value for name, value in assertion.items() if value is not None}
        yield result.table, {"assertion": result.check_type, "success": bool(result.success), **details}


def _inferred(operator: Any, passed: bool | None) -> Iterator[Json]:
    """Older releases of common-sql, subclasses with their own execute(), and a query with no rows."""
    kinds = bases(operator)
    if "SQLColumnCheckOperator" in kinds:
        for column, checks in operator.column_mapping.items():
            for name, check in checks.items():
                yield from _evaluated(check, assertion=name, name=f"{column}.{name}", column=column)
    elif "SQLTableCheckOperator" in kinds:
        for name, check in operator.checks.items():
            yield from _evaluated(check, assertion="expression_is_true", name=name)
    elif passed is not None:
        for kind in kinds & _SINGLE_CHECKS.keys():
            yield {"assertion": _SINGLE_CHECKS[kind], "success": passed, "name": operator.task_id}


def _evaluated(check: Json, **details: str) -> Iterator[Json]:
    if "success" in check:
        actual = {"actual": str(check["result"])} if "result" in check else {}
        yield {**details, "success": bool(check["success"]), **actual}
