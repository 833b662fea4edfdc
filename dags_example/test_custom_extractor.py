"""Run with `pytest dags_example/test_custom_extractor.py`. It needs no running Airflow."""

import runpy
from pathlib import Path

from ol_airflow_plugin.testing import operator_events

# Loading the DAG file registers its extractor.
example = runpy.run_path(str(Path(__file__).with_name("custom_extractor.py")))


def export_to(path):
    return example["ExportPriceListOperator"](task_id="export", supplier="teaware", path=str(path))


def test_the_export_names_its_datasets_and_counts_its_rows(tmp_path):
    start, complete = operator_events(export_to(tmp_path / "prices.csv"), execute=True)

    assert [(source["namespace"], source["name"]) for source in start["inputs"]] == [
        ("suppliers://teaware", "prices")
    ]
    (output,) = complete["outputs"]
    assert output["name"] == str(tmp_path / "prices.csv")
    assert output["outputFacets"]["outputStatistics"]["rowCount"] == 3
    assert output["facets"]["columnLineage"]["fields"]["price"]["inputFields"][0]["field"] == "cents"
    assert "extractionError" not in complete["run"]["facets"]


def test_a_failed_export_counts_no_rows(tmp_path):
    _, failure = operator_events(export_to(tmp_path / "no such folder" / "prices.csv"), execute=True)

    assert failure["eventType"] == "FAIL"
    assert not failure["outputs"][0].get("outputFacets")
