"""Lineage that work outside the task's process hands back, through a file or through XCom."""

from __future__ import annotations

import contextlib
import json
import os
import stat
import sys
import time
from collections.abc import Iterator, Mapping
from typing import Any

from ol_airflow_plugin.extractors.base import Placement, Source, Step, Task
from ol_airflow_plugin.extractors.gaps import gap_from
from ol_airflow_plugin.extractors.hookspecs import hookimpl
from ol_airflow_plugin.model import Gap, Lineage
from ol_airflow_plugin.runtime import HANDBACK_VARIABLE, spill_folder

XCOM_KEY = "openlineage"
LARGEST_FILE = 2 * 1024 * 1024

_VERSION = 1
_MOST_BAD_LINES = 100
_FORM_KEYS = ("inputs", "outputs", "run_facets", "job_facets")
_XCOM_MODULES = ("airflow.sdk.execution_time.xcom", "airflow.models.xcom")


@hookimpl
def openlineage_sources(task: Task) -> list[Source]:
    return [] if task.instance is None else [HandBackFile(task), HandBackXCom(task)]


def _read_form(document: Any, source: str) -> Lineage:
    from ol_airflow_plugin.extractors.foreign import to_lineage

    if not isinstance(document, Mapping) or not any(key in document for key in _FORM_KEYS):
        return Lineage(gaps=(Gap(source, f"expected a JSON object with any of {', '.join(_FORM_KEYS)}"),))
    if (version := document.get("version", _VERSION)) != _VERSION:
        return Lineage(gaps=(Gap(source, f"version {version!r:.20} is not known, only {_VERSION}"),))
    return to_lineage({key: document.get(key) for key in _FORM_KEYS}, source)


class HandBackFile(Source):
    """Names a file in the environment. It exists only once the work has written it."""

    name = "hand-back file"
    observes = True

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        folder = os.path.abspath(os.environ.get("TMPDIR") or "/tmp")
        self.path = os.path.join(folder, f"openlineage-{os.urandom(12).hex()}.json")
        self._outer_path = os.environ.get(HANDBACK_VARIABLE)

    def attach(self) -> None:
        os.environ[HANDBACK_VARIABLE] = self.path
        # A command with an `env` of its own does not inherit ours.
        operator = self.task.operator
        own = getattr(operator, "env", None)
        if getattr(operator, "append_env", True) is False and isinstance(own, dict):
            operator.env = {**own, HANDBACK_VARIABLE: self.path}
        if getattr(operator, "inherit_env", True) is False and hasattr(operator, "env_vars"):
            operator.env_vars = {**(operator.env_vars or {}), HANDBACK_VARIABLE: self.path}

    def close(self) -> None:
        os.environ.pop(HANDBACK_VARIABLE, None)
        if self._outer_path:
            os.environ[HANDBACK_VARIABLE] = self._outer_path
        with contextlib.suppress(OSError):
            os.unlink(self.path)
        if os.path.lexists(folder := spill_folder(self.path)):
            import shutil

            shutil.rmtree(folder, ignore_errors=True)

    def prepare(self, step: Step) -> Placement:
        return "skip" if step == "start" else "inline"

    def extract(self, step: Step) -> Iterator[Lineage]:
        if lineage := self._read(is_final=True):
            yield lineage

    def poll(self) -> Lineage | None:
        return self._read(is_final=False)

    def _read(self, is_final: bool) -> Lineage | None:
        if not os.path.lexists(self.path):
            return None
        from ol_airflow_plugin.extractors.tally import Tally

        tally = Tally(self.name)
        until = time.monotonic() + self.task.settings.extraction_timeout / 3
        try:
            for document in self._documents():
                tally.add(_read_form(document, self.name))
                if time.monotonic() > until:
                    raise TimeoutError("it holds more objects than could be read in time")
        except (OSError, ValueError, RecursionError) as error:
            if is_final:  # Until then it may be half written.
                tally.note(Gap(self.name, gap_from(self.name, error).cause))
        return tally.lineage()

    def _documents(self) -> Iterator[Any]:
        """One JSON object, or several in a row."""
        with open(os.open(self.path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "rb") as file:
            if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                raise ValueError("it is not a regular file")
            data = file.read(LARGEST_FILE + 1)
        text, decoder = data[:LARGEST_FILE].decode("utf-8-sig", errors="replace"), json.JSONDecoder()
        position = 0
        problems: list[ValueError] = []
        while position < len(text) and len(problems) < _MOST_BAD_LINES:
            if text[position].isspace():
                position += 1
                continue
            try:
                document, position = decoder.raw_decode(text, position)
            except ValueError as error:
                problems.append(error)
                position = text.find("\n{", position) + 1 or len(text)
            else:
                yield document
        if len(data) > LARGEST_FILE:
            raise ValueError(f"only the first {LARGEST_FILE >> 20} MiB are read")
        if problems:
            raise ValueError(f"it is not valid JSON: {problems[0]}")


class HandBackXCom(Source):
    """Watches what the task pushes, by wrapping `XCom.set` while it runs.

    Airflow has no hook for a push, and pulling afterwards would cost every task a round trip.
    """

    name = "hand-back XCom"
    observes = True
    _watched: type | None = None

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self._pushed: dict[str, Any] = {}

    def attach(self) -> None:
        module = next((sys.modules[name] for name in _XCOM_MODULES if name in sys.modules), None)
        if (xcom := getattr(module, "XCom", None)) is None:
            return
        original = next(vars(cls)["set"] for cls in xcom.__mro__ if "set" in vars(cls))

        def watching(cls: type, /, *args: Any, **kwargs: Any) -> Any:
            with contextlib.suppress(Exception):
                self.notice(**{**dict(zip(("key", "value"), args, strict=False)), **kwargs})
            return original.__get__(None, cls)(*args, **kwargs)

        self._watched, self._own = xcom, vars(xcom).get("set")
        type.__setattr__(xcom, "set", classmethod(watching))  # Not through SQLAlchemy's metaclass.

    def detach(self) -> None:
        if self._watched and self._own:
            type.__setattr__(self._watched, "set", self._own)
        elif self._watched:
            type.__delattr__(self._watched, "set")

    def notice(self, key: str, value: Any, task_id: str | None = None, **_: Any) -> None:
        if key not in (XCOM_KEY, "return_value") or task_id not in (None, self.task.operator.task_id):
            return
        # A command's last line of output is text.
        if isinstance(value, (str, bytes)) and len(value) <= LARGEST_FILE:
            text = value.decode() if isinstance(value, bytes) else value
            if key == XCOM_KEY or (text.lstrip().startswith("{") and f'"{XCOM_KEY}"' in text):
                with contextlib.suppress(ValueError):
                    value = json.loads(text)
        if key == XCOM_KEY:
            self._pushed[key] = value
        elif isinstance(value, dict) and isinstance(value.get(XCOM_KEY), dict):
            self._pushed[key] = value[XCOM_KEY]

    def prepare(self, step: Step) -> Placement:
        return "inline" if self._pushed else "skip"

    def extract(self, step: Step) -> Iterator[Lineage]:
        if lineage := self.poll():
            yield lineage

    def poll(self) -> Lineage | None:
        if not self._pushed:
            return None
        from ol_airflow_plugin.extractors.merging import merge

        # With `multiple_outputs` the same form arrives under both keys, so counts do not add up.
        return merge([_read_form(document, self.name) for document in list(self._pushed.values())])
