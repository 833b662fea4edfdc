"""What Airflow's secrets masker knows, read without importing Airflow."""

from __future__ import annotations

import sys
from typing import Any

# From Airflow 3.1, the SDK and the core each have a masker of their own.
_MODULES = (
    "airflow.sdk._shared.secrets_masker.secrets_masker",
    "airflow._shared.secrets_masker.secrets_masker",
    "airflow.sdk.execution_time.secrets_masker",
    "airflow.utils.log.secrets_masker",
)

# A key that holds one of these names a secret. Airflow's own list is added to it.
_SENSITIVE_WORDS = frozenset(
    (
        *("access_key", "accesskey", "api_key", "apikey", "authorization", "connection_string", "credential"),
        *("keyfile_dict", "passphrase", "passwd", "password", "private_key", "privatekey", "secret", "token"),
    )
)


def _maskers() -> list[tuple[Any, Any]]:
    found = []
    for name in _MODULES:
        # Through `vars`, as some of these modules answer unknown names with a deprecation warning.
        members = vars(sys.modules[name]) if name in sys.modules else {}
        try:
            if "_secrets_masker" in members:
                found.append((members, members["_secrets_masker"]()))
        except RuntimeError:  # A custom logging set-up may have no masker.
            continue
    return found


def known_secrets() -> frozenset[str]:
    """The values that Airflow would mask in a log at this moment."""
    return frozenset(_unescape(pattern) for _, masker in _maskers() for pattern in tuple(masker.patterns))


def sensitive_words() -> frozenset[str]:
    words = _SENSITIVE_WORDS
    for members, masker in _maskers():
        listed = getattr(masker, "sensitive_variables_fields", None)
        if listed is None and "get_sensitive_variables_fields" in members:
            listed = members["get_sensitive_variables_fields"]()
        words = words.union(listed or ())
    return words - {""}


def _unescape(pattern: str) -> str:
    """Undo `re.escape`: the masker keeps its secrets in that form only."""
    return "\\".join(part.replace("\\", "") for part in pattern.split("\\\\"))
