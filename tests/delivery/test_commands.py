"""`ol-airflow spool` and `flush`, with a real sender."""

import json
import os

import pytest

from ol_airflow_plugin import cli
from tests.delivery.rig import WHOLE, until

pytestmark = pytest.mark.slow


def test_the_commands_show_drain_retry_and_purge(rig, backend, monkeypatch, capsys):
    def command(*arguments):
        status = cli.main(list(arguments))
        out = capsys.readouterr()
        return status, json.loads(out.out) if "--json" in arguments else out.out + out.err

    assert command("flush") == (0, "The spool is empty.\n")
    assert (command("spool")[0], os.listdir(rig.home)) == (0, [])
    monkeypatch.setenv("OPENLINEAGE_URL", backend.url)
    backend.answer = lambda _: 503
    rig.run(rig.recorder(), "good", "bad", "worse")
    rig.await_error()
    status, shown = command("spool", "--json")
    assert (status, shown["backlog"], shown["oldest_age"] > 0) == (1, 6, True)
    status, text = command("flush", "--timeout", "0.1")
    assert (status, "6 events still waiting" in text, "HTTP 503" in text) == (1, True, True)

    rig.kill_sender()
    with monkeypatch.context() as shell:
        shell.delenv("OPENLINEAGE_URL")
        status, text = command("flush")
    assert (status, "none is configured" in text) == (3, True)

    backend.answer = lambda request: 200 if request.jobs == ["good"] else (422, {}, "[red]no\x1b[2J")
    status, shown = command("flush", "--json", "--timeout", "90")
    assert (status, shown["drained"], shown["backlog"]) == (0, True, 0)
    until("the counts", lambda: rig.status.rejected == 4)
    status, text = command("spool")
    assert (status, "[red]no" in text, "\x1b" in text) == (0, True, False)

    backend.answer = lambda request: 422 if request.jobs == ["worse"] else 200
    assert command("spool", "--retry-rejects", "--json") == (0, {"retried": 4})
    rig.flush()
    assert backend.types("bad") == WHOLE
    assert command("spool", "--purge-rejects") == (0, "Purged 2 rejected events.\n")
