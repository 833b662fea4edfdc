"""What is needed of an Airflow hook in the task's own process. Nothing here reads a connection."""

from __future__ import annotations

from typing import Any

# The attributes with which hooks override where their connection leads.
_PLACE = ("database", "schema", "catalog", "options", "init_command", "account", "role", "region_name")
# Connections and sessions have the first, cursors the second.
_LIVE_MARKS = ("commit", "fetchone")


def conn_id_of(hook: Any) -> str | None:
    found = getattr(hook, getattr(hook, "conn_name_attr", ""), None)
    return found if isinstance(found, str) else None


def hook_key(hook: Any) -> str:
    """Equal for hooks that reach the same place in the same way."""
    attributes = vars(hook)
    key = [type(hook).__qualname__, conn_id_of(hook), *(attributes.get(name) for name in _PLACE)]
    given: Any = attributes.get("_connection")
    if given is not None and given.conn_id != conn_id_of(hook):
        key += [given.host, given.port, given.schema]
    return repr(key)


def detached_copy(hook: Any, resource: Any) -> Any:
    """The hook as it is now, less `resource` and any other connection or cursor that it holds.

    One that the task has let go of must end at once: its open transaction would block the task's next DDL.
    """
    twin = object.__new__(type(hook))
    for name, value in list(vars(hook).items()):
        if not _is_live(value, resource):
            vars(twin)[name] = _without_live(value, resource)
        elif not hasattr(type(twin), name):
            vars(twin)[name] = None
    return twin


def _is_live(value: Any, resource: Any) -> bool:
    kind = type(value)
    return (value is resource and value is not None) or any(hasattr(kind, name) for name in _LIVE_MARKS)


def _without_live(value: Any, resource: Any) -> Any:
    """A hook may keep its connections in a list, or by name."""
    if type(value) is list:
        return [item for item in list(value) if not _is_live(item, resource)]
    if type(value) is dict:
        return {key: item for key, item in list(value.items()) if not _is_live(item, resource)}
    return value
