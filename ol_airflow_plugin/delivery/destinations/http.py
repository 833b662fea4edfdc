"""`http`, `async_http` and `datadog`: the client's configuration and auth, and our own request."""

from __future__ import annotations

import email.utils
import gzip
import json
import logging
import os
import re
import time
from collections.abc import Sequence
from typing import Any
from urllib.parse import parse_qsl, urljoin, urlsplit

import requests
from openlineage.client.transport import HttpTransport

from ol_airflow_plugin.config.client import MIN_SECRET_LENGTH
from ol_airflow_plugin.delivery.destinations.base import (
    Destination,
    Failure,
    UnexplainedError,
    excerpt,
    to_bytes,
)
from ol_airflow_plugin.errors import AuthError, ConfigError, HttpError, TransportError
from ol_airflow_plugin.model import Json
from ol_airflow_plugin.redact.text import Scrubber
from ol_airflow_plugin.version import __version__

log = logging.getLogger(__name__)

# These say that the event is at fault. Any other status is about the backend or our settings.
_REFUSALS = (400, 409, 413, 422)
_NO_SUCH_ROUTE = (404, 405, 501)
_MAX_ANSWER_BYTES = 1 << 20
_WEB_PAGE = re.compile(rb"\s*<(?:!doctype html|html)", re.IGNORECASE)


class HttpDestination(Destination):
    def __init__(self, transport: HttpTransport, batch_size: int = 1) -> None:
        self.batch_size = batch_size
        self._config = transport.config
        self._url = event_url(transport.url, transport.endpoint)
        self._shown = self._url.partition("?")[0]
        if isinstance(transport.verify, str) and not os.path.exists(transport.verify):
            raise ConfigError(f"The CA bundle {transport.verify} does not exist.")
        # A new session has no retries of its own, and keeps its connection open.
        self._session = requests.Session()
        self._options: Any = self._session.merge_environment_settings(
            self._url, {}, True, transport.verify, transport.cert
        )
        self._session.auth = requests.utils.get_netrc_auth(self._url) if not self._has_auth() else None
        self._session.trust_env = False  # It has been read once, which is enough.
        self._session.headers["User-Agent"] = f"ol-airflow-plugin/{__version__}"
        self._templates: dict[str, requests.PreparedRequest] = {}

    def _has_auth(self) -> bool:
        return type(self._config.auth).__name__ != "TokenProvider" or "@" in self._url

    def send(self, events: Sequence[Json]) -> list[Failure | None]:
        if len(events) > 1 and self.batch_size > 1:
            try:
                return self._send_batch(events)
            except HttpError as error:
                if error.status in _NO_SUCH_ROUTE:
                    log.warning("%s has no batch route. Sending events one by one.", self._shown)
                    self.batch_size = 1
                elif error.retriable and error.status != 500:
                    raise
        # One by one, also to find out which event a batch was refused for.
        results: list[Failure | None] = []
        for event in events:
            try:
                self._post(self._url, to_bytes(event))
                results.append(None)
            except TransportError as error:
                results.append(error)
                if error.retriable:
                    untried = TransportError(str(error), retry_after=error.retry_after)
                    return results + [untried] * (len(events) - len(results))
        return results

    def check(self) -> str:
        """An empty body is no event, but it passes the same routing and authentication."""
        try:
            self._post(self._url, b"")
        except HttpError as error:
            if error.retriable and error.status not in (411, 500):
                raise
            return f"it answers, and did not refuse the credentials (HTTP {error.status} to an empty request)"
        return "it answers, and accepts the credentials"

    def close(self) -> None:
        self._session.close()

    def _send_batch(self, events: Sequence[Json]) -> list[Failure | None]:
        parts = urlsplit(self._url)
        url = parts._replace(path=f"{parts.path.rstrip('/')}/batch").geturl()
        answer = self._post(url, b"[" + b",".join(map(to_bytes, events)) + b"]")
        results: list[Failure | None] = [None] * len(events)
        try:
            reply = json.loads(answer)
        except ValueError:
            return results
        if not isinstance(reply, dict):
            return results
        try:
            for failed in reply.get("failed_events") or ():
                message = f"{self._shown} refused it in a batch: {excerpt(failed.get('reason'))}"
                final = failed.get("retriable") is False
                if failed["index"] not in range(len(events)):
                    raise IndexError
                results[failed["index"]] = (
                    TransportError(message, retriable=False) if final else UnexplainedError(message)
                )
            failures = max(
                (reply.get("summary") or {}).get("failed", 0), reply.get("status") == "partial_success"
            )
            if failures > len(events) - results.count(None):
                raise IndexError
        except (AttributeError, LookupError, TypeError):
            raise HttpError(
                "The batch reply does not say which events failed.", 200, retriable=False
            ) from None
        return results

    def _post(self, url: str, body: bytes) -> bytes:
        headers = {"Content-Type": "application/json", **self._authorization(), **self._config.custom_headers}
        if self._config.compression and body:
            body = gzip.compress(body, compresslevel=3, mtime=0)
            headers["Content-Encoding"] = "gzip"
        for _ in range(4):
            response, answer = self._request(url, body, headers)
            target = urljoin(url, response.headers.get("Location", ""))
            # Only these two repeat the POST, and credentials stay with the host that they are for.
            if response.status_code not in (307, 308):
                break
            if self._session.should_strip_auth(url, target):  # type: ignore[no-untyped-call]
                break
            url = target
        if not 200 <= response.status_code < 300:
            raise self._failure(response, answer)
        if _WEB_PAGE.match(answer):  # A login page or a web app, which says 200 to anything.
            message = f"{self._shown} answered with a web page. Set the URL of the backend's API."
            raise HttpError(message, response.status_code)
        return answer

    def _authorization(self) -> dict[str, str]:
        try:
            bearer = self._config.auth.get_bearer()
        except Exception as error:
            raise AuthError(f"No token could be obtained for {self._shown}: {excerpt(error)}") from None
        return {"Authorization": bearer} if bearer else {}

    def _request(self, url: str, body: bytes, headers: dict[str, str]) -> tuple[requests.Response, bytes]:
        try:
            if url not in self._templates:
                if len(self._templates) > 8:
                    self._templates.clear()
                self._templates[url] = self._session.prepare_request(requests.Request("POST", url))
            request = self._templates[url].copy()
            request.headers.update(headers)
            request.prepare_body(body, None)
            deadline = time.monotonic() + 2 * self._config.timeout
            adapter = self._session.get_adapter(url)
            with adapter.send(request, timeout=self._config.timeout, **self._options) as response:
                answer = b""
                for chunk in response.iter_content(65_536):
                    answer += chunk
                    if len(answer) > _MAX_ANSWER_BYTES or time.monotonic() > deadline:
                        break
                return response, answer
        except requests.Timeout:
            raise TransportError(f"{self._shown} did not answer within {self._config.timeout:g} s.") from None
        except requests.exceptions.SSLError as error:
            raise TransportError(
                f"TLS with {self._shown} failed: {_root_cause(error)}. "
                "If it has a private CA, name that in OPENLINEAGE_CA_BUNDLE."
            ) from None
        except OSError as error:
            raise TransportError(f"{self._shown} cannot be reached: {_root_cause(error)}") from None
        except ValueError:  # Its message would quote the header.
            raise ConfigError("The API key or a header holds a character that HTTP does not allow.") from None

    def _failure(self, response: requests.Response, answer: bytes) -> HttpError:
        status = response.status_code
        message = f"{self._shown} answered HTTP {status}"
        if status in (401, 403):
            return AuthError(f"{message}: it refuses the credentials. Check the API key.", status)
        if 300 <= status < 400:
            target = excerpt(response.headers.get("Location", "").partition("?")[0])
            return HttpError(f"{message}, a redirect to {target}. Set the URL that takes events.", status)
        if status in _NO_SUCH_ROUTE:
            return HttpError(f"{message}. Check the URL and the endpoint.", status)
        detail = excerpt(self._without_own_secrets(answer[:8192].decode("utf-8", "replace")))
        return HttpError(
            f"{message}: {detail}" if detail else f"{message}.",
            status,
            retriable=status not in _REFUSALS,
            retry_after=retry_after(response.headers.get("Retry-After")),
        )

    def _without_own_secrets(self, answer: str) -> str:
        """A backend may quote the request, in which any header or query value may be a credential."""
        sent = [*self._config.custom_headers.values(), *dict(parse_qsl(urlsplit(self._url).query)).values()]
        return Scrubber(value for value in map(str, sent) if len(value) >= MIN_SECRET_LENGTH).text(answer)


def event_url(url: str, endpoint: str) -> str:
    """The URL's own path stays in front of the endpoint, unless one already holds the other."""
    if "://" in endpoint:
        return endpoint
    parts = urlsplit(url)
    route, _, query = endpoint.partition("?")
    prefix, route = parts.path.rstrip("/"), f"/{route.lstrip('/')}"
    if prefix.endswith(route.rstrip("/")):
        path = parts.path
    elif route.startswith(f"{prefix}/"):
        path = route
    else:
        path = prefix + route
    return parts._replace(path=path, query="&".join(filter(None, (parts.query, query)))).geturl()


def retry_after(header: str | None) -> float | None:
    """The header's pause in seconds. It holds either that or a date."""
    if not header:
        return None
    try:
        return max(0.0, float(header))
    except ValueError:
        date = email.utils.parsedate_tz(header)
        return date and max(0.0, email.utils.mktime_tz(date) - time.time())


def _root_cause(error: BaseException) -> str:
    for _ in range(10):
        error = error.__cause__ or error.__context__ or error
    return excerpt(getattr(error, "strerror", None) or error)
