"""When RUNNING events go out. The one thread starts when the first is due, and is joined at the end."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable

from ol_airflow_plugin.extractors.gaps import gap_from, warn

# A new dataset waits this long for others, and for the end event that makes a RUNNING one needless.
_GATHERING = 1.0


class Pulse:
    """Calls `beat(is_periodic)` each `interval`, and after `news()` at most once per `min_interval`."""

    def __init__(self, beat: Callable[[bool], bool], min_interval: float, interval: float | None) -> None:
        self._beat, self._min_interval, self._interval = beat, min_interval, interval or math.inf
        self._condition = threading.Condition()
        self._thread: threading.Thread | None = None
        self._is_stopped = False
        self._last = self._news_due = self._periodic_due = math.inf

    def begin(self) -> None:
        with self._condition:
            self._periodic_due = time.monotonic() + self._interval
            self._wake()

    def news(self) -> None:
        with self._condition:
            if self._news_due == math.inf:
                self._news_due = time.monotonic() + min(_GATHERING, self._min_interval)
                self._wake()

    def stop(self, timeout: float) -> None:
        with self._condition:
            self._is_stopped = True
            self._condition.notify()
        if self._thread and self._thread is not threading.current_thread():
            self._thread.join(timeout)

    def _wake(self) -> None:
        if self._thread is None and not self._is_stopped and self._due() < math.inf:
            thread = threading.Thread(target=self._run, name="openlineage-running", daemon=True)
            thread.start()
            self._thread = thread
        self._condition.notify()

    def _due(self) -> float:
        allowed = self._last + self._min_interval if self._last < math.inf else 0
        return min(self._periodic_due, max(self._news_due, allowed))

    def _run(self) -> None:
        while True:
            with self._condition:
                while not self._is_stopped and (wait := self._due() - time.monotonic()) > 0:
                    self._condition.wait(min(wait, threading.TIMEOUT_MAX))
                if self._is_stopped:
                    return
                now, self._news_due = time.monotonic(), math.inf
                if is_periodic := now >= self._periodic_due:
                    self._periodic_due = now + self._interval
            try:
                if self._beat(is_periodic):
                    self._last = time.monotonic()
            except Exception as error:
                warn(gap_from("RUNNING event", error))
