import contextlib
import itertools
import json
import subprocess
import sys
from collections import defaultdict

import pytest

from tests.delivery.rig import ROOT

ORDER = ["START", "RUNNING", "COMPLETE"]


@pytest.mark.slow
def test_200_kills_lose_nothing_and_reorder_nothing(rig, backend, monkeypatch):
    path = rig.home / "events.jsonl"
    members = [
        {"type": "http", "url": backend.url},
        {"type": "file", "log_file_path": str(path), "append": True},
    ]
    monkeypatch.setenv("OPENLINEAGE_TRANSPORT", json.dumps({"type": "composite", "transports": members}))
    command = [sys.executable, "-m", "tests.delivery.crash_driver", "20260101", "200"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    during_the_kills = len(backend.events)
    rig.recorder()
    rig.flush()

    recorded = [json.loads(line) for line in done.stdout.splitlines()]
    assert min(len(recorded), during_the_kills) > 20, "the kills came too early to test anything"
    in_file = []
    for line in path.read_text().splitlines():
        with contextlib.suppress(ValueError):  # A kill may leave half a line, whose event is sent again.
            in_file.append(json.loads(line))
    for events in (backend.events, in_file):
        runs = defaultdict(list)
        for event in events:
            runs[event["job"]["name"]].append(event)
        # Only a repeat of the very same event is folded.
        types = {
            job: [event["eventType"] for event, _ in itertools.groupby(run)] for job, run in runs.items()
        }
        assert {job: got for job, got in types.items() if got != ORDER[: len(got)]} == {}
        assert [(job, kind) for job, kind in recorded if kind not in types.get(job, ())] == []
    assert (rig.status.rejects, rig.status.dropped) == (0, 0)
