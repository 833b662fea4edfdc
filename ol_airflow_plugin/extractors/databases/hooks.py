"""What is needed of an Airflow hook in the task's own process. Nothing here reads a connection."""

from __future__ import annotations

import copy
from typing import Any

# The attributes with which hooks override where their connection leads.
_PLACE = ("database", "schema", "catalog", "options", "init_command", "account", "role", "region_name")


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
    """The hook as it is now, less its hold on `resource`, which must be neither kept alive nor reused."""
    twin = copy.copy(hook)
    for name, value in list(vars(twin).items()):
        if value is resource and value is not None:
            if hasattr(type(twin), name):
                del vars(twin)[name]
            else:
                vars(twin)[name] = None
    return twin
