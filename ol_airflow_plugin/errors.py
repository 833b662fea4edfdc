"""The errors that this package raises. No message or `repr` holds a credential."""

from __future__ import annotations

from ol_airflow_plugin.redact.text import redact_text


class OpenLineageError(Exception):
    """The base of every error of this package."""

    def __init__(self, message: str) -> None:
        super().__init__(redact_text(message))


class ConfigError(OpenLineageError):
    """A setting is wrong, or names something that cannot be used."""


class ValidationError(OpenLineageError):
    """An event or a record is malformed."""


class TransportError(OpenLineageError):
    """A destination did not acknowledge an event.

    `retriable` is false when it refused that event for good. `retry_after` is the pause that it
    asked for, in seconds.
    """

    def __init__(self, message: str, *, retriable: bool = True, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retriable = retriable
        self.retry_after = retry_after


class HttpError(TransportError):
    """The backend answered with a `status` that is not a success."""

    def __init__(
        self, message: str, status: int = 0, *, retriable: bool = True, retry_after: float | None = None
    ) -> None:
        super().__init__(message, retriable=retriable, retry_after=retry_after)
        self.status = status


class AuthError(HttpError):
    """The destination refused the credentials. `status` is 401 or 403, or 0 outside HTTP."""
