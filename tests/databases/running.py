"""Runs an operator or a function in this process, through the real extraction session and its forks."""

import json

from airflow.providers.common.compat.sdk import BaseOperator

from ol_airflow_plugin.testing import operator_events


class Call(BaseOperator):
    def __init__(self, *, function, **arguments):
        super().__init__(**arguments)
        self.function = function

    def execute(self, context):
        self.function()


def events_of(work, **settings):
    settings.setdefault("extraction_timeout", 120)
    return operator_events(
        work if isinstance(work, BaseOperator) else Call(task_id="call", function=work),
        execute=True,
        **settings,
    )


def completed(work, **settings):
    end = events_of(work, **settings)[-1]
    assert end["eventType"] == "COMPLETE", end["run"]["facets"]["errorMessage"]["message"]
    return end


def failed(work, error="", **settings):
    end = events_of(work, **settings)[-1]
    assert end["eventType"] == "FAIL"
    assert error in end["run"]["facets"]["errorMessage"]["message"]
    return end


def connection_variable(conn_id, **fields):
    return {f"AIRFLOW_CONN_{conn_id.upper()}": json.dumps(fields)}
