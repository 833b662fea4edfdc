"""The explorer's routes: the page, its files, and the JSON that the page asks for."""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import cache
from pathlib import Path
from typing import Any

from ol_airflow_plugin.config import Settings
from ol_airflow_plugin.explorer import details, graphs
from ol_airflow_plugin.explorer.address import Address
from ol_airflow_plugin.explorer.responses import Problem, Response, json_response
from ol_airflow_plugin.explorer.source import Source
from ol_airflow_plugin.store import StoreError, View

_STATIC = Path(__file__).with_name("static")
_CONTENT_TYPES = {
    ".html": "text/html; charset=utf-8",
    ".css": "text/css; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".svg": "image/svg+xml",
}
_API: dict[str, Callable[[View, Address], dict[str, Any]]] = {
    "api/graph": graphs.scene,
    "api/neighbours": graphs.neighbours,
    "api/trace": graphs.trace,
    "api/details": details.describe,
    "api/events": details.events,
    "api/search": details.search,
}


class Explorer:
    def __init__(self, settings: Settings) -> None:
        self._source = Source(settings)

    def respond(self, path: str, query: str, readable_dags: Callable[[], Collection[str] | None]) -> Response:
        """Answer a GET of `path`, which is relative to the page. `readable_dags` gives None for all."""
        if file := _files().get(path):
            return Response(file.read_bytes(), _CONTENT_TYPES[file.suffix])
        if path not in _API:
            return Problem(404, "Not found", "The explorer has no such page.").as_text()
        try:
            return json_response(self._read(path, Address.parse(query), readable_dags()))
        except Problem as problem:
            return problem.as_json()

    def close(self) -> None:
        self._source.close()

    def _read(self, path: str, address: Address, dags: Collection[str] | None) -> dict[str, Any]:
        try:
            view = self._source.store().view(dags)
            if path == "api/graph" and not view.runs(limit=1):
                raise self._source.nothing_yet()
            return _API[path](view, address) | {"recording": self._source.is_recording}
        except StoreError as error:
            raise self._source.explain(error, with_cause=dags is None) from None


@cache
def _files() -> dict[str, Path]:
    """A request can only pick from this list, so no path of its own reaches the file system."""
    served = (file for file in _STATIC.rglob("*") if file.suffix in _CONTENT_TYPES.keys() - {".html"})
    return {"": _STATIC / "index.html"} | {
        file.relative_to(_STATIC.parent).as_posix(): file for file in served
    }
