"""The recorder with a real, detached sender."""

import contextlib
import json
import logging
import os
import shutil
import signal
import stat
import subprocess
import threading
from pathlib import Path

import psutil
import pytest

from ol_airflow_plugin import cli, delivery
from ol_airflow_plugin.config import load_settings
from ol_airflow_plugin.delivery import launch, relay
from ol_airflow_plugin.model import Dataset, Lineage
from ol_airflow_plugin.recording import Recorder
from ol_airflow_plugin.store import Store
from tests.delivery.backend import HANG
from tests.delivery.rig import event, transition, until
from tests.support.waiting import HOST, free_port, program

pytestmark = pytest.mark.slow

WHOLE = ["START", "COMPLETE"]
KEY = "k3y-0f-the-backend"


@pytest.fixture(autouse=True)
def _forget_warnings(monkeypatch):
    monkeypatch.setattr(relay, "_said", {})


def nowhere():
    return f"http://{HOST}:{free_port()}"


def stored(settings):
    with Store.open(settings.resolved_store_url) as store:
        return store.status().events


def unshare(*options):
    command = [program("unshare"), *(() if os.geteuid() == 0 else ("--user", "--map-root-user")), *options]
    if subprocess.run([*command, "true"], capture_output=True, check=False).returncode:
        pytest.skip("this machine does not allow namespaces")
    return command


def test_the_sender_is_detached_clean_and_leaves_when_idle(rig, backend):
    (rig.home / "json.py").write_text("raise SystemExit('the working directory was on the import path')")
    script = (
        "os.chdir(os.environ['AIRFLOW_HOME']); recorder = Recorder(load_settings())\n"
        "os.environ['SET_BY_THE_TASK'] = '1'\n"
        "import socket; kept = socket.socket(); kept.set_inheritable(True)\n"
        "recorder.record(transition('a'))\n"
        "print([name for name in ('airflow', 'openlineage', 'requests', 'sqlalchemy') if name in sys.modules])\n"
        "with recorder.hold(transition('a', 'COMPLETE')): pass"
    )
    env = {"OPENLINEAGE_URL": backend.url, "OPENLINEAGE_API_KEY": KEY, "OPENLINEAGE_SENDER_IDLE_TIMEOUT": "0"}
    env |= {"AIRFLOW_CTX_DAG_ID": "d", "OPENLINEAGE_PARENT_ID": "n/j/r", "PYTHONPATH": ":", "REGION": "north"}
    release = threading.Event()
    backend.answer = lambda _: release.wait(60) and 200
    done = rig.python(script, env, cwd="/")  # It returns only if the sender holds none of its pipes.
    assert (done.stdout, done.stderr) == ("[]\n", "")

    sender = psutil.Process(until("the sender", lambda: rig.sender_pid))
    assert os.getsid(sender.pid) != os.getsid(0)
    assert sender.environ()["REGION"] == "north"
    assert not {"AIRFLOW_CTX_DAG_ID", "OPENLINEAGE_PARENT_ID", "SET_BY_THE_TASK"} & sender.environ().keys()
    assert all(link.raddr for link in sender.net_connections())
    assert KEY not in " ".join(sender.cmdline())
    release.set()
    until("the sender to leave", lambda: backend.types("a") == WHOLE and not rig.spool.has_sender())
    assert stat.S_IMODE(os.stat(rig.spool.path).st_mode) == 0o700
    assert not [path for path in rig.home.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]


def test_a_transport_in_airflows_folders_is_found_and_airflow_is_not_imported(rig):
    (rig.home / "plugins").mkdir()
    (rig.home / "plugins/ours.py").write_text(
        "import os, sys\n"
        "from openlineage.client.transport import Transport\n"
        "class Own(Transport):\n"
        "    def __init__(self, config): pass\n"
        "    def emit(self, event):\n"
        "        with open(os.environ['AIRFLOW_HOME'] + '/got', 'a') as got:\n"
        "            print(event.eventType.value, 'airflow' in sys.modules, file=got)\n"
    )
    rig.run(rig.recorder(transport={"type": "ours.Own"}, store=True), "a")
    rig.flush()
    assert (rig.home / "got").read_text() == "START False\nCOMPLETE False\n"


def test_destinations_are_independent_also_across_a_kill(rig, backend):
    backend.answer = lambda _: HANG
    path = rig.home / "events.jsonl"
    members = {"file": {"type": "file", "log_file_path": str(path), "append": True}}
    recorder = rig.recorder(
        transport={"type": "composite", "transports": members}, url=backend.url, store=True
    )
    rig.run(recorder, "a", "b")
    until("file and store", lambda: [one.waiting for one in rig.status.destinations] == [4, 0, 0])
    assert stored(rig.settings) == 4
    rig.kill_sender()
    backend.answer = lambda _: 200
    recorder.prepare()
    until("the backlog", lambda: backend.types("a") == backend.types("b") == WHOLE)
    assert len(path.read_text().splitlines()) == 4


def test_a_store_that_is_down_does_not_hold_up_the_backend(rig, backend):
    (rig.home / "store.db").write_text("This is not a database. " * 100)
    rig.run(rig.recorder(url=backend.url, store_url=f"sqlite:///{rig.home}/store.db"), "a")
    assert rig.await_error().name == "store"
    until("the backend", lambda: backend.types("a") == WHOLE)
    (rig.home / "store.db").unlink()
    rig.flush()
    assert (stored(rig.settings), backend.types("a")) == (2, WHOLE)


def test_a_task_killed_in_its_last_hook_still_gets_its_end(rig, backend):
    script = (
        "recorder.record(transition('a'))\n"
        "with recorder.hold(transition('a', 'COMPLETE')):\n"
        "    if not (child := os.fork()):\n"
        "        os.closerange(0, 3); time.sleep(100); os._exit(0)\n"
        "    print(child, flush=True); os.kill(os.getpid(), 9)"
    )
    child = int(rig.python(script, {"OPENLINEAGE_URL": backend.url}).stdout)
    try:
        until("the minimal record", lambda: backend.types("a") == WHOLE)
    finally:
        os.kill(child, signal.SIGKILL)


def test_threads_and_forks_share_one_recorder_and_one_sender(rig, backend):
    script = (
        "import threading\n"
        "def run(job):\n"
        "    recorder.record(transition(job))\n"
        "    with recorder.hold(transition(job, 'FAIL')) as held: held.replace(transition(job, 'COMPLETE'))\n"
        "threads = [threading.Thread(target=run, args=(f'thread{n}',)) for n in range(8)]\n"
        "for thread in threads: thread.start()\n"
        "for n in range(8):\n"
        "    if not os.fork(): run(f'fork{n}'); os._exit(0)\n"
        "for n in range(8): os.wait()"
    )
    assert rig.python(script, {"OPENLINEAGE_URL": backend.url}).returncode == 0
    jobs = [f"{kind}{n}" for kind in ("thread", "fork") for n in range(8)]
    until("every run", lambda: all(backend.types(job) == WHOLE for job in jobs))
    assert rig.log.count("Started") == 1


def test_a_refused_key_is_said_and_a_corrected_file_takes_over_the_backlog(rig, backend, caplog):
    backend.answer = lambda request: 200 if request.headers["Authorization"] == f"Bearer {KEY}" else 401
    path = rig.home / "openlineage.yml"
    text = f"transport: {{type: http, url: '{backend.url}', auth: {{type: api_key, apiKey: %s}}}}"
    path.write_text(text % "wrong")
    recorder = rig.recorder(config=path)
    rig.run(recorder, "a")
    assert rig.await_error().error_kind == "auth"
    rig.run(recorder, "b")
    assert "are kept" in caplog.text
    assert "refuses the credentials" in caplog.text
    path.write_text(text % KEY)
    rig.run(recorder, "c")
    until("the backlog", lambda: all(backend.types(job) == WHOLE for job in "abc"))


def test_different_settings_do_not_keep_restarting_the_sender(rig, backend):
    recorders = [rig.recorder(url=backend.url, timeout_ms=30_000 + n) for n in range(2)] + [rig.recorder()]
    for number in range(12):
        rig.run(recorders[number % 3], f"job{number}")
        until("delivery", lambda number=number: backend.types(f"job{number}")[-1:] == ["COMPLETE"])
    assert 1 <= rig.log.count("Started") <= 2


def test_a_sender_without_a_backend_keeps_what_was_meant_for_one(rig, backend):
    rig.run(rig.recorder(url=nowhere()), "a")
    assert delivery.stop_sender(rig.settings, timeout=60)
    rig.run(rig.recorder(), "local")
    until("the store", lambda: rig.status.delivered == 4)
    assert rig.status.backlog == 2
    rig.run(rig.recorder(url=backend.url), "b")
    until("the backlog", lambda: backend.types("a") == backend.types("b") == WHOLE)


def test_a_spool_that_is_removed_is_made_again(rig, backend):
    recorder = rig.recorder(url=backend.url)
    rig.run(recorder, "a")
    rig.flush()
    first = psutil.Process(rig.sender_pid)
    shutil.rmtree(rig.spool.path)
    rig.run(recorder, "b")
    until("delivery", lambda: backend.types("b") == WHOLE)
    until(
        "the first sender to leave", lambda: not first.is_running() or first.status() == psutil.STATUS_ZOMBIE
    )


def test_monsters_and_bad_data_never_cost_a_run_its_state(rig, backend, monkeypatch):
    monkeypatch.setenv("OPENLINEAGE__FACETS__ENVIRONMENT_VARIABLES", '["STEP", "MY_TOKEN"]')
    recorder = rig.recorder(url=backend.url, spool_max_bytes="1MB")
    monkeypatch.setenv("STEP", "late")
    monkeypatch.setenv("MY_TOKEN", "t0ken")
    recorder.record(transition("huge"), Lineage(inputs=(Dataset("db", "t"),), sql=("x" * 300_000,)))
    recorder.record(transition("malformed"), Lineage(inputs=(None,)))
    recorder.record_event({"run": 5})
    foreign = event("foreign")
    foreign["run"]["facets"] = {"own": {"where": "db://u:hunter2@h", "nan": float("nan")}}
    recorder.record_event(foreign)
    rig.flush()
    huge, malformed, sent = (one["run"]["facets"] for one in backend.events)
    assert backend.events[0]["inputs"][0]["name"] == "t"
    assert "over the limit" in huge["extractionError"]["errors"][0]["errorMessage"]
    assert "malformed" in malformed["extractionError"]["errors"][0]["errorMessage"]
    assert (sent["own"]["where"], sent["processing_engine"]["name"]) == ("db://u:***@h", "Airflow")
    variables = {one["name"]: one["value"] for one in huge["environmentVariables"]["environmentVariables"]}
    assert (variables, rig.status.rejects) == ({"STEP": "late", "MY_TOKEN": "***"}, 1)


def test_console_prints_in_the_recording_process_and_needs_no_sender(rig, caplog):
    caplog.set_level(logging.INFO)
    recorder = rig.recorder(transport={"type": "console"})
    with recorder.hold(transition("a", "FAIL")) as held:
        held.replace(transition("a", "COMPLETE"))
    assert [json.loads(one.message) for one in caplog.records if "console" in one.name] == [
        event("a", "COMPLETE")
    ]
    assert not os.path.exists(rig.spool.path)


def test_disabled_records_nothing(rig):
    recorder = Recorder(load_settings(disabled=True))
    recorder.prepare()
    rig.run(recorder, "a")
    recorder.finish()
    assert os.listdir(rig.home) == []


def test_on_a_full_disk_the_task_carries_on_and_drops_are_counted(rig, backend):
    script = (
        "import subprocess; from ol_airflow_plugin import delivery\n"
        "base = os.environ['OPENLINEAGE_SPOOL_DIR']\n"
        "subprocess.run(['mount', '-t', 'tmpfs', '-o', 'size=256k', 'small', base], check=True)\n"
        "recorder.record(transition('before')); assert delivery.flush(load_settings(), 60)\n"
        "subprocess.run(f'cat /dev/zero > {base}/filler', shell=True, capture_output=True)\n"
        "recorder.record(transition('lost'))\n"
        "with recorder.hold(transition('lost', 'FAIL')) as held: held.replace(transition('lost', 'FAIL'))\n"
        "status = delivery.spool_status(load_settings()); print(status.dropped, status.problem)\n"
        "os.unlink(f'{base}/filler')\n"
        "recorder.record(transition('after')); assert delivery.flush(load_settings(), 60)"
    )
    (rig.home / "small").mkdir()
    env = {"OPENLINEAGE_URL": backend.url, "OPENLINEAGE_SPOOL_DIR": str(rig.home / "small")}
    done = rig.python(script, env, unshare("--mount", "--pid", "--fork"))
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("2 The disk of")
    assert "No space left on device" in done.stderr
    assert [one["job"]["name"] for one in backend.events] == ["before", "after"]


POD_TASK = (
    "recorder.record(transition('a'))\n"
    "with recorder.hold(transition('a', 'COMPLETE')): pass\n"
    "recorder.finish()"
)


@pytest.mark.parametrize("marker", ["AIRFLOW_IS_K8S_EXECUTOR_POD", "OPENLINEAGE_ONE_SHOT"])
def test_a_pod_delivers_before_it_ends(rig, backend, marker):
    env = {"OPENLINEAGE_URL": backend.url, marker: "True", "OPENLINEAGE_ONE_SHOT_TIMEOUT": "60"}
    done = rig.python(POD_TASK, env, unshare("--pid", "--fork"))
    assert (done.stderr, backend.types("a"), rig.spool.has_sender()) == ("", WHOLE, False)


def test_a_pod_stops_at_the_first_failure_and_a_later_one_on_its_volume_delivers(rig, backend):
    env = {
        "OPENLINEAGE_URL": backend.url,
        "AWS_LAMBDA_FUNCTION_NAME": "f",
        "OPENLINEAGE_ONE_SHOT_TIMEOUT": "60",
    }
    backend.answer = lambda _: 503
    done = rig.python(POD_TASK, env, unshare("--pid", "--fork"))
    assert "2 events were not delivered" in done.stderr
    assert "HTTP 503" in done.stderr
    assert len(backend.requests) <= 3
    backend.answer = lambda _: 200
    done = rig.python(POD_TASK.replace("'a'", "'b'"), env, unshare("--pid", "--fork"))
    assert (done.stderr, backend.types("a"), backend.types("b")) == ("", WHOLE, WHOLE)


def test_a_pods_wait_is_bounded(rig, backend):
    backend.answer = lambda _: HANG
    env = {"OPENLINEAGE_URL": backend.url, "OPENLINEAGE_TIMEOUT_MS": "600000", "OPENLINEAGE_ONE_SHOT": "1"}
    done = rig.python(POD_TASK, env | {"OPENLINEAGE_ONE_SHOT_TIMEOUT": "0.3"}, unshare("--pid", "--fork"))
    assert "0.3 s passed" in done.stderr


def test_zombies_do_not_pile_up_under_a_pid_1_that_reaps_nothing(rig, backend):
    script = (
        "import glob; from ol_airflow_plugin import delivery\n"
        "def zombies(): return sum(') Z ' in open(path).read() for path in glob.glob('/proc/[0-9]*/stat'))\n"
        "for n in range(4):\n"
        "    recorder.record(transition(str(n))); assert delivery.flush(load_settings(), 60)\n"
        "    while not zombies(): time.sleep(0.05)\n"
        "    time.sleep(0.3)\n"
        "print(zombies())"
    )
    env = {"OPENLINEAGE_URL": backend.url, "OPENLINEAGE_SENDER_IDLE_TIMEOUT": "0"}
    done = rig.python(script, env, unshare("--pid", "--fork", "--mount-proc"))
    assert (done.stdout, len(backend.events)) == ("1\n", 4), done.stderr


def test_a_spool_that_belongs_to_somebody_else_is_refused(rig, caplog):
    if os.geteuid():
        pytest.skip("only root can make a folder for another user")
    recorder = rig.recorder(url=nowhere())
    os.makedirs(rig.spool.path)
    os.chown(rig.spool.path, 65534, 65534)
    rig.run(recorder, "a")
    assert (os.listdir(rig.spool.path), "not a folder of this user" in caplog.text) == ([], True)
    assert "cannot be used" in rig.status.problem


def test_a_home_that_cannot_be_written_gives_a_spool_in_the_temporary_folder(rig, backend):
    (rig.home / "file").touch()
    rig.run(rig.recorder(url=backend.url, spool_dir=rig.home / "file/below"), "a")
    try:
        rig.flush()
        assert (backend.types("a"), "temporary folder" in rig.status.problem) == (WHOLE, True)
    finally:
        delivery.stop_sender(rig.settings, timeout=60)
        shutil.rmtree(Path(rig.spool.path).parent)


def test_a_key_is_read_from_an_airflow_connection_and_never_written(rig, backend, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_LINEAGE", json.dumps({"conn_type": "http", "password": KEY}))
    auth = {"type": "airflow_connection_api_key", "conn_id": "lineage"}
    rig.run(rig.recorder(transport={"type": "http", "url": backend.url, "auth": auth}), "a")
    rig.flush()
    assert {request.headers["Authorization"] for request in backend.requests} == {f"Bearer {KEY}"}
    assert not [path for path in rig.home.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]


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
    assert (status, "6 events still wait" in text, "HTTP 503" in text) == (1, True, True)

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


def test_a_sender_that_cannot_start_is_said_and_the_spool_stays_bounded(rig, monkeypatch, caplog):
    monkeypatch.setattr(launch, "python_command", lambda _: [program("false")])
    monkeypatch.setattr(launch, "TRIM_INTERVAL", 0)
    recorder = rig.recorder(url=nowhere(), spool_max_bytes="64KiB")
    until("drops", lambda: rig.run(recorder, "a") or rig.status.dropped > 4)
    assert rig.status.backlog <= 18
    assert "did not come up" in caplog.text


def test_a_transport_that_never_returns_gets_a_new_sender(rig, backend):
    backend.answer = lambda _: 200 if backend.requests else HANG
    script = (
        "from ol_airflow_plugin.delivery import launch, sender\n"
        "from ol_airflow_plugin.delivery.locks import FileLock\n"
        "from ol_airflow_plugin.delivery.spool import Spool\n"
        "settings = load_settings(); spool = Spool(settings.spool_path).open()\n"
        "lock = FileLock(spool.file('sender.lock')); assert lock.acquire()\n"
        "recorder.record(transition('a'))\n"
        "sender.STUCK_AFTER, sender.HOUSEKEEPING_INTERVAL, sender.LEAVING_GRACE = 2 - 600, 0, 0\n"
        "sender.Sender(spool, lock, settings, settings).run(); os._exit(0)"
    )
    done = rig.python(script, {"OPENLINEAGE_URL": backend.url, "OPENLINEAGE_TIMEOUT_MS": "600000"})
    assert "has not returned" in done.stderr
    until("delivery", lambda: backend.types("a"))


def test_kafka_gets_a_backlog_in_order_once_its_broker_is_named_rightly(rig, kafka):
    from confluent_kafka import Consumer, TopicPartition

    transport = {
        "type": "kafka",
        "topic": "lineage",
        "config": {"bootstrap.servers": f"{HOST}:{free_port()}"},
    }
    rig.run(rig.recorder(transport=transport, timeout_ms=100), "a", "b")
    assert "Kafka" in rig.await_error().error
    assert "pydantic" not in Path(f"/proc/{rig.sender_pid}/maps").read_text(), "the sender imported Airflow"
    rig.recorder(transport=transport | {"config": kafka}, timeout_ms=60_000)
    rig.flush()
    with contextlib.closing(Consumer(kafka | {"group.id": "test"})) as consumer:
        partitions = consumer.list_topics("lineage", timeout=30).topics["lineage"].partitions
        consumer.assign([TopicPartition("lineage", number, 0) for number in partitions])
        messages = sorted(consumer.consume(4, 60), key=lambda message: message.key())
    got = [(message.key(), json.loads(message.value())["eventType"]) for message in messages]
    assert got == [(key, kind) for key in (b"run:ns/a", b"run:ns/b") for kind in WHOLE]
