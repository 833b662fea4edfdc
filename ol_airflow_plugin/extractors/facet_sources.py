"""Sources of facets alone: custom run facet functions, and the task's source code."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ol_airflow_plugin.extractors.base import Placement, Source, Step, Task
from ol_airflow_plugin.extractors.hookspecs import hookimpl
from ol_airflow_plugin.extractors.registration import import_path
from ol_airflow_plugin.model import Lineage

_STATES = {"start": "running", "complete": "success", "failure": "failed"}


@hookimpl
def openlineage_sources(task: Task) -> list[Source]:
    # As with the official provider, the function listed last wins a key.
    paths = dict.fromkeys(reversed(task.settings.custom_run_facets)) if task.instance is not None else {}
    sources: list[Source] = [RunFacetFunction(task, path) for path in paths]
    if task.controls.include_source_code and task.controls.extract_operator_metadata:
        sources.append(SourceCode(task))
    return sources


class FunctionCheck(Source):
    """Only loads a custom run facet function."""

    def __init__(self, task: Task, path: str) -> None:
        super().__init__(task)
        self.name = path

    def prepare(self, step: Step) -> Placement:
        return "isolated"

    def load(self) -> Any:
        function = import_path(self.name)
        if not callable(function):
            raise TypeError(f"{self.name} is not a function")
        return function

    def extract(self, step: Step) -> Iterator[Lineage]:
        self.load()
        return iter(())


class RunFacetFunction(FunctionCheck):
    def extract(self, step: Step) -> Iterator[Lineage]:
        from ol_airflow_plugin.extractors.foreign import to_lineage

        # What it said about a running task must not pass for its word on the outcome.
        yield Lineage()
        word = "skipped" if step == "failure" and self.task.is_skipped else _STATES[step]
        state = import_path("airflow.utils.state.TaskInstanceState")(word)
        yield to_lineage({"run_facets": self.load()(self.task.instance, state)}, self.name)


class SourceCode(Source):
    name = "sourceCode"
    _is_read = False

    def prepare(self, step: Step) -> Placement:
        return "skip" if self._is_read else "inline"

    def extract(self, step: Step) -> Iterator[Lineage]:
        self._is_read = True
        if callable(function := getattr(self.task.operator, "python_callable", None)):
            language, code = "python", _python_source(function)
        else:
            language, code = "bash", getattr(self.task.operator, "bash_command", None)
        if isinstance(code, str):
            yield Lineage(job_facets={"sourceCode": {"language": language, "sourceCode": code}})


def _python_source(function: Any) -> str | None:
    import functools
    import inspect
    import textwrap

    while isinstance(function, functools.partial):
        function = function.func
    try:
        is_plain = inspect.isroutine(function) or inspect.isclass(function)
        return textwrap.dedent(inspect.getsource(function if is_plain else type(function)))
    except (OSError, TypeError):  # Built in, or made at run time.
        return None
