"""A spool that an earlier release left is delivered. Never change `format_1/`: add a folder beside it."""

import json
import shutil
from pathlib import Path

import pytest

from ol_airflow_plugin import codec
from ol_airflow_plugin.delivery import admin, record, spool

SAMPLE = Path(__file__).with_name("format_1")


def test_each_format_has_a_sample():
    assert SAMPLE.with_name(f"format_{spool.VERSION}").is_dir()


def test_every_field_of_the_first_format_is_still_read():
    def kept(old, new):
        if isinstance(old, dict):
            return all(key in new and kept(value, new[key]) for key, value in old.items())
        return len(old) == len(new) and all(map(kept, old, new)) if isinstance(old, list) else old == new

    (path,) = SAMPLE.glob("new/*-b")
    found = record.decode(path.read_bytes())
    assert kept(found["transition"], codec.to_data(codec.transition_from(found["transition"])))
    assert kept(found["lineage"], codec.to_data(codec.lineage_from(found["lineage"])))


@pytest.mark.slow
def test_a_spool_of_the_first_format_is_delivered(rig, monkeypatch):
    # A record's marks name destinations by their place, so the path must be the same everywhere.
    monkeypatch.chdir(rig.home)
    transport = {"type": "file", "log_file_path": "events.jsonl", "append": True}
    rig.recorder(transport=transport, store=True, spool_max_age_days=36_500)
    shutil.copytree(SAMPLE, rig.spool.path)
    (reject,) = admin.list_rejects(rig.settings, 10)
    assert (reject.job, reject.reason) == ("shop.refused", "HTTP 422: no")
    assert (rig.status.backlog, rig.status.delivered) == (4, 7)

    rig.flush()
    assert admin.retry_rejects(rig.settings) == 1
    rig.flush()
    events = [json.loads(line) for line in (rig.home / "events.jsonl").read_text().splitlines()]
    assert [(one["job"]["name"], one["eventType"]) for one in events] == [
        ("shop.load", "START"),
        ("spark", "COMPLETE"),
        ("shop.load", "FAIL"),
        ("shop.refused", "START"),
    ]
    # The file had one record already, and the store two.
    assert (rig.status.delivered, rig.status.rejects, rig.status.dropped) == (7 + 4 + 3, 0, 0)
    run, (written,) = events[2]["run"]["facets"], events[2]["outputs"]
    assert (run["errorMessage"]["message"], run["parent"]["job"]["name"]) == ("boom é", "shop")
    assert (written["name"], written["outputFacets"]["outputStatistics"]["rowCount"]) == ("shop.totals", 3)
    assert written["facets"]["columnLineage"]["fields"]["total"]["inputFields"][0]["field"] == "amount"
