"""Airflow inside a command: its noise kept out of the output, and its DAGs loaded from their files."""

from __future__ import annotations

import importlib
import inspect
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from .failure import UNAVAILABLE, CommandError


@contextmanager
def hushed(*, verbose: bool) -> Iterator[None]:
    """Airflow and DAG files write to stdout, also from child processes. `verbose` sends it to stderr."""
    streams = sys.stdout, sys.stderr
    for stream in streams:
        stream.flush()
    saved = {number: os.dup(number) for number in (1, 2)}
    with tempfile.TemporaryFile() as sink:
        for number in saved:
            os.dup2(saved[2] if verbose else sink.fileno(), number)
        try:
            yield
        finally:
            sys.stdout, sys.stderr = streams
            for stream in streams:
                stream.flush()
            for number, original in saved.items():
                os.dup2(original, number)
                os.close(original)


def load_dag(dag_id: str, file: str | None) -> Any:
    """Unlike Airflow's own commands, this writes nothing to Airflow's database."""
    if file and not os.path.exists(file):
        raise CommandError(f"{file} does not exist", status=UNAVAILABLE)
    places = [Path(file).absolute()] if file else _dag_folders()
    known: list[str] = []
    errors: dict[str, str] = {}
    for place in places:
        sys.path.append(str(place if place.is_dir() else place.parent))
        # Files that name the DAG are tried first, as a large folder can take minutes.
        for path in [*_naming(dag_id, place), place]:
            bag = _dag_bag(path, is_named=path.is_file() and bool(file))
            if dag_id in bag.dags:
                return bag.dags[dag_id]
        known += bag.dags
        errors |= bag.import_errors
    details = [f"Did you mean {name}?" for name in get_close_matches(dag_id, known, 1)]
    for name, error in list(errors.items())[:10]:
        last_line = str(error).strip().rpartition("\n")[2]
        details.append(f"{name} cannot be imported: {last_line}")
    where = ", ".join(map(str, places))
    raise CommandError(f"There is no DAG {dag_id} in {where}", *details or ["Name its file with --file."])


def _dag_folders() -> list[Path]:
    try:
        bundles = importlib.import_module("airflow.dag_processing.bundles.manager")
    except ImportError:  # Airflow 2.
        return [Path(importlib.import_module("airflow.settings").DAGS_FOLDER)]
    # A bundle that has not been fetched here has no folder, and fetching one is not a preview's business.
    paths = [Path(bundle.path) for bundle in bundles.DagBundlesManager().get_all_dag_bundles()]
    return [path for path in paths if path.exists()] or paths


def _naming(dag_id: str, place: Path) -> list[Path]:
    """The DAG files that hold this text, of those that `.airflowignore` leaves."""
    if not place.is_dir():
        return []
    files = importlib.import_module("airflow.utils.file")
    paths = sorted(
        Path(name) for name in files.list_py_file_paths(place, **_no_examples(files.list_py_file_paths))
    )
    return [path for path in paths if path.suffix == ".py" and dag_id.encode() in path.read_bytes()]


def _dag_bag(path: Path, *, is_named: bool) -> Any:
    try:
        bag = importlib.import_module("airflow.dag_processing.dagbag").DagBag
    except ImportError:  # Before Airflow 3.2.
        bag = importlib.import_module("airflow.models.dagbag").DagBag
    return bag(str(path), **_no_examples(bag), **({"safe_mode": False} if is_named else {}))


def _no_examples(function: Any) -> dict[str, bool]:
    return {"include_examples": False} if "include_examples" in inspect.signature(function).parameters else {}
