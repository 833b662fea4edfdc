"""What the task's other Python processes report. Each keeps one file in a folder that the task reads."""

from __future__ import annotations

import contextlib
import json
import os
import threading

from ol_airflow_plugin import codec
from ol_airflow_plugin.extractors.tally import Tally
from ol_airflow_plugin.model import Lineage

_VERSION = 1
_LINES_BEFORE_SUMMING_UP = 500


class Spill:
    """Writes through, as pool workers end without notice."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._path = os.path.join(folder, f"{os.getpid()}-{os.urandom(4).hex()}.jsonl")
        self._lock = threading.RLock()
        self._tally = Tally("current_run")
        self._lines = 0

    def add(self, lineage: Lineage) -> None:
        with self._lock:
            if not self._lines:
                os.makedirs(self._folder, 0o700, exist_ok=True)
            self._tally.add(lineage)
            self._lines += 1
            if self._lines % _LINES_BEFORE_SUMMING_UP:
                _append(self._path, lineage)
            else:
                _append(f"{self._path}.new", self._tally.lineage())
                os.replace(f"{self._path}.new", self._path)


def _append(path: str, lineage: Lineage) -> None:
    with open(path, "a", encoding="ascii") as file:
        file.write(json.dumps({"version": _VERSION, "lineage": codec.to_data(lineage)}) + "\n")


def collect(folder: str, tally: Tally) -> None:
    if os.lstat(folder).st_uid != os.geteuid():
        raise PermissionError(f"{folder} belongs to another user")
    for name in sorted(os.listdir(folder)):
        if name.endswith(".jsonl"):
            with contextlib.suppress(FileNotFoundError), open(os.path.join(folder, name), "rb") as file:
                for line in file:
                    # The last line may be half written.
                    if line.endswith(b"\n") and (record := json.loads(line))["version"] == _VERSION:
                        tally.add(codec.lineage_from(record["lineage"]))
