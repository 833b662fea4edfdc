"""The life of an isolated child: cut loose from the task's process, then run the sources it is told to."""

from __future__ import annotations

import contextlib
import faulthandler
import gc
import json
import os
import resource
import signal
import sys
import time
from collections.abc import Sequence
from typing import NoReturn

from ol_airflow_plugin import codec
from ol_airflow_plugin.extractors import airflow_access
from ol_airflow_plugin.extractors.base import Source, Step
from ol_airflow_plugin.extractors.channel import Channel
from ol_airflow_plugin.extractors.gaps import gap_from
from ol_airflow_plugin.redact import redact_lineage

# A child whose parent was killed ends itself this long after the deadline.
_ORPHAN_GRACE = 1.0

# Whether this process is such a child, and no worker of the task's own.
is_isolated = False


def serve(channel: Channel, sources: Sequence[Source], step: Step, deadline: float) -> NoReturn:
    global is_isolated  # noqa: PLW0603
    is_isolated = True
    try:
        _cut_loose(deadline)
        airflow_access.enter_child(channel)
        pid = os.getpid()
        while os.getpid() == pid:
            (index,) = channel.receive()
            _run(channel, sources[index], step)
    finally:
        os._exit(1)


def _cut_loose(deadline: float) -> None:
    os.setpgid(0, 0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # On Airflow 3, standard input is the supervisor's socket.
    gc.freeze()  # Collecting the parent's garbage could close the parent's connections.
    faulthandler.disable()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.set_wakeup_fd(-1)
    # Airflow's handlers would stop the task's work from here, or make a segmentation fault spin.
    for number in signal.valid_signals():
        if callable(signal.getsignal(number)) or number == signal.SIGALRM:
            signal.signal(number, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_REAL, max(deadline - time.monotonic(), 0) + _ORPHAN_GRACE)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())


def _run(channel: Channel, source: Source, step: Step) -> None:
    gap = None
    memo = json.dumps(source.memo)
    try:
        for lineage in source.extract(step):
            # Secrets that were first met here may be unknown to the parent.
            data = json.dumps(codec.to_data(redact_lineage(lineage, source.task.settings)))
            channel.send("lineage", data, json.dumps(source.memo))
        memo = json.dumps(source.memo)
    except BaseException as error:
        gap = gap_from(source.name, error)
        with contextlib.suppress(Exception):
            memo = json.dumps(source.memo)
    flush_output()
    channel.send("done", gap, memo)


def flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()
