import dataclasses
import datetime
import decimal
import enum
import importlib
import json
import logging
import pathlib
import uuid
from urllib.parse import quote, quote_plus

import hypothesis
import pytest
from hypothesis import strategies as st

from ol_airflow_plugin import codec
from ol_airflow_plugin.config import Settings
from ol_airflow_plugin.model import ColumnLink, Dataset, Field, Gap, Lineage, RunRef, Transition
from ol_airflow_plugin.redact import (
    redact_event,
    redact_lineage,
    redact_text,
    redact_transition,
    redact_value,
)
from ol_airflow_plugin.redact.text import Scrubber
from ol_airflow_plugin.redact.values import Cleaner

SETTINGS = Settings()
SECRET = "c0rrect/h0rse battery"


@pytest.fixture
def mask():
    """Airflow's own `mask_secret`, in the version that is installed."""
    importlib.import_module("airflow")
    for name in (
        "airflow.sdk._shared.secrets_masker.secrets_masker",
        "airflow.sdk.execution_time.secrets_masker",
        "airflow.utils.log.secrets_masker",
    ):
        try:
            module = importlib.import_module(name)
            break
        except ImportError:
            continue
    logger, spare = logging.getLogger("airflow.task"), module.SecretsMasker()
    logger.addFilter(spare)  # Where older versions look for the masker.
    masker = module._secrets_masker()
    before = set(masker.patterns), masker.replacer
    yield masker.add_mask
    masker.patterns, masker.replacer = before
    logger.removeFilter(spare)


def transition(**more):
    return Transition("FAIL", "2026-01-01T00:00:00Z", RunRef("ns", "d.t", "id"), "TASK", "3.3.2", **more)


@pytest.mark.slow
def test_what_airflow_knows_at_that_moment_is_masked_everywhere(mask):
    assert redact_text(SECRET) == SECRET
    mask(SECRET)
    deep = {"name": SECRET, SECRET: 1}
    for _ in range(20):
        deep = {"level": [deep]}
    facets = {"mine": deep, "schema": {"fields": [{"name": "a", "description": SECRET}]}}
    link = ColumnLink("a", "db", "t", "b", description=SECRET)
    dataset = Dataset(
        "db", f"in/{SECRET}", (Field("a", "text", SECRET),), (link,), facets=facets, io_facets=facets
    )
    gaps = (Gap(SECRET, SECRET, SECRET),)
    lineage = Lineage((dataset,), (dataset,), (f"SELECT '{SECRET}'",), None, facets, facets, gaps)
    change = transition(
        error=SECRET,
        stack_trace="GET /?p=c0rrect%2Fh0rse+battery",
        documentation=SECRET,
        tags=(SECRET,),
        summary={"note": SECRET},
        airflow_run_facets={"airflow": {"dagRun": {"conf": deep}}},
    )
    event = {"run": {"facets": facets}, "inputs": [{"name": "t", "inputFacets": facets}], "extra": deep}
    clean = redact_lineage(lineage, SETTINGS)
    everything = [clean, redact_transition(change, SETTINGS), redact_event(event, SETTINGS)]
    assert "h0rse" not in json.dumps(codec.to_data(everything))
    assert redact_lineage(clean, SETTINGS) == clean


@pytest.mark.slow
def test_names_survive_a_password_that_is_a_word_and_a_column_called_password(mask):
    mask("postgres")
    mask("orders_2024")
    name, space = "shop.public.orders_2024", "postgres://db:5432"
    source = {"namespace": space, "name": name, "field": "password"}
    facets = {
        "columnLineage": {"fields": {"password": {"inputFields": [source]}}},
        "schema": {"fields": [{"name": "token", "type": "text"}]},
        "dataSource": {"name": space, "uri": space},
    }
    link = ColumnLink("password", space, name, "secret")
    dataset = Dataset(
        space, name, (Field("password", "text"),), (link,), fed_by=((space, name),), facets=facets
    )
    lineage = Lineage(outputs=(dataset,), dialect="postgres")
    assert redact_lineage(lineage, SETTINGS) == lineage
    event = {
        "job": {"name": "orders_2024.load"},
        "outputs": [{"namespace": space, "name": name, "facets": facets}],
    }
    assert redact_event(event, SETTINGS) == event
    change = transition(
        summary={"dagId": "orders_2024", "failedTasks": ["postgres"]},
        airflow_run_facets={"airflowState": {"tasksState": {"refresh_token": "success"}}},
    )
    assert redact_transition(change, SETTINGS) == change


def test_a_password_in_a_datasets_uri_is_masked():
    lineage = Lineage(inputs=(Dataset("sftp://app:s3cr3t@host", "file?token=abc&day=1"),))
    assert redact_lineage(lineage, SETTINGS).inputs[0].key == ("sftp://app:***@host", "file?token=***&day=1")


def test_values_under_sensitive_keys_are_masked():
    data = {
        "API-Key": "abc",
        "db": {"password": 1234, "credentials": {"user": ["a"]}},
        "token_count": 12,
        "env": [{"name": "MY_SECRET", "value": "abc"}, {"name": "REGION", "value": "eu"}],
    }
    assert redact_value(data) == {
        "API-Key": "***",
        "db": {"password": "***", "credentials": {"user": ["***"]}},
        "token_count": 12,
        "env": [{"name": "MY_SECRET", "value": "***"}, {"name": "REGION", "value": "eu"}],
    }


def test_the_backends_own_key_is_masked():
    lineage = Lineage(gaps=(Gap("x", "saw k3y-0f-the-backend"),))
    assert redact_lineage(lineage, Settings(api_key="k3y-0f-the-backend")).gaps[0].cause == "saw ***"


class Colour(str, enum.Enum):
    RED = "red"


@dataclasses.dataclass
class Point:
    x: float


class Hostile:
    def __str__(self):
        raise RuntimeError


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (datetime.datetime(2026, 1, 2, 3, tzinfo=datetime.timezone.utc), "2026-01-02T03:00:00+00:00"),
        (datetime.date(2026, 1, 2), "2026-01-02"),
        (datetime.timedelta(minutes=1), 60.0),
        ([decimal.Decimal(text) for text in ("1.50", "3", "NaN")], [1.5, 3, None]),
        (decimal.Decimal("0.12345678901234567890123"), "0.12345678901234567890123"),
        ({10, 9, "a"}, [9, 10, "a"]),
        ((float("nan"), float("-inf")), [None, None]),
        ({1: b"a\0\xff", None: Colour.RED, (1, 2): 0}, {"1": "a\ufffd\ufffd", "None": "red", "(1, 2)": 0}),
        ([uuid.UUID(int=0), pathlib.PurePosixPath("/a")], [str(uuid.UUID(int=0)), "/a"]),
        (Point(float("nan")), {"x": None}),
        ([object(), Hostile()], ["<object>", "<unreadable Hostile>"]),
        pytest.param(10**5000, "<too large>", id="huge"),
    ],
)
def test_any_value_becomes_valid_json(value, expected):
    assert json.loads(json.dumps(redact_value(value), allow_nan=False)) == expected


def test_cycles_and_bottomless_data_end():
    loop = {}
    loop["self"] = loop
    assert redact_value(loop) == {"self": "<circular reference>"}
    deep = []
    for _ in range(5000):
        deep = [deep]
    assert "too deep" in json.dumps(redact_value(deep))


def test_bind_parameters_in_an_error_are_sent_only_on_request():
    change = transition(error="failed\n[SQL: INSERT INTO t VALUES (?)]\n[parameters: ('ann',)]\n(Background)")
    assert "ann" not in redact_transition(change, SETTINGS).error
    assert redact_transition(change, Settings(include_parameters=True)) == change


def test_a_setting_replaces_literals_wherever_sql_appears():
    sql = "SELECT 1 FROM t WHERE mail = 'ann'"
    settings = Settings(redact_sql_literals=True)
    lineage = Lineage(
        sql=(sql,), job_facets={"sql": {"query": sql}}, gaps=(Gap("sql", f"cannot parse {sql}"),)
    )
    clean = redact_lineage(lineage, settings)
    assert clean.sql == ("SELECT ? FROM t WHERE mail = ?",)
    event = redact_event({"job": {"facets": {"sql": {"query": sql}}}}, settings)
    assert "'ann'" not in repr([clean, event, redact_transition(transition(error=f"[SQL: {sql}]"), settings)])
    assert redact_lineage(lineage, SETTINGS) == lineage


PIECES = [
    *"'\"\\ +=@?\0\udc80é-",
    "://u:p",
    "pass",
    "word",
    "api",
    "_key",
    "dsn",
    "%22",
    "%C3%A9",
    "plain",
    "1",
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=4).map("".join)


@hypothesis.settings(derandomize=True, deadline=None, max_examples=200)
@hypothesis.given(
    TEXTS, TEXTS, TEXTS, TEXTS.filter(bool), st.sampled_from([str, repr, quote, quote_plus, None])
)
def test_the_quick_look_never_passes_what_the_walk_would_change(key, before, after, secret, spell):
    secret = secret.replace("\udc80", "x")
    data = {key: [before + (spell(secret) if spell else "") + after]}
    cleaner = Cleaner(Scrubber([secret]))
    assert not cleaner.is_plain(data) or cleaner.clean(data) == data


def test_an_ordinary_transition_needs_no_walk():
    summary = {"logUrl": "http://airflow:8080/dags/d?run=2026-01-01T00%3A00", "actor": "ann@example.com"}
    change = transition(
        summary=summary, documentation="Café\nmenu", airflow_run_facets={"a": {"partition_key": 1}}
    )
    assert redact_transition(change, Settings(api_key="k3y-0f-the-backend")) is change
