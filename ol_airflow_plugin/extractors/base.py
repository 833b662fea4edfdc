"""What an extractor is: the public class, and the richer one behind the built-in extractors."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from ol_airflow_plugin.config import Settings
from ol_airflow_plugin.model import Json, Lineage
from ol_airflow_plugin.policy import Controls

Step = Literal["start", "complete", "failure"]
Placement = Literal["skip", "inline", "isolated"]


class Extractor:
    """Tells what an operator reads and writes. Every step is optional; their results are merged."""

    # Operator classes, or their names or dotted paths. Subclasses match too.
    operators: ClassVar[Sequence[str | type]] = ()

    def on_start(self, operator: Any, task_instance: Any) -> Lineage | None:
        return None

    def on_complete(self, operator: Any, task_instance: Any) -> Lineage | None:
        return None

    def on_failure(self, operator: Any, task_instance: Any) -> Lineage | None:
        return None

    @classmethod
    def get_operator_classnames(cls) -> list[str]:
        # The official provider's plugin fails to load if a configured extractor lacks this.
        return []


@dataclass(frozen=True)
class Task:
    """The try that lineage is being extracted from. `instance` is None in a preview."""

    operator: Any
    instance: Any
    settings: Settings
    controls: Controls
    is_unit_test: bool = False

    @property
    def is_skipped(self) -> bool:
        """A task that skipped itself ends with the step "failure", as it has not done its work."""
        return bool(getattr(self.instance, "state", None) == "skipped")

    @property
    def remembers(self) -> bool:
        """Whether what is learnt here may be kept on disk for other tasks."""
        return self.instance is not None and not self.is_unit_test


class Source:
    """One contributor to a try's lineage. It lives as long as the try's process."""

    name: str
    # It watches the task's code, so its "complete" step also runs before a deferral or a reschedule.
    observes: bool = False
    # Where it quotes SQL that another source analysed, that source decides the tables and columns.
    defers_to_sql: bool = False
    # An isolated step of this source runs only once that source's step has ended.
    after: Source | None = None

    def __init__(self, task: Task) -> None:
        self.task = task
        # JSON data. What an isolated step leaves here returns to the task's process for the next step.
        self.memo: Json = {}

    def attach(self) -> None:
        """In the task's process, before the task's code runs."""

    def detach(self) -> None:
        """In the task's process, when the task's code has ended and before the last step."""

    def close(self) -> None:
        """In the task's process, after the last step."""

    def prepare(self, step: Step) -> Placement:
        """In the task's process: say where the step runs, and import what every child would import again."""
        raise NotImplementedError

    def extract(self, step: Step) -> Iterator[Lineage]:
        """Yield all that this source knows. Each value replaces all earlier ones, of any step.

        Yielding before slow work means that a timeout or a crash loses only the rest.
        """
        raise NotImplementedError

    def poll(self) -> Lineage | None:
        """Before a RUNNING event, on its thread: all that this source knows, if that is quick to tell."""
        return None
