import http.client
import json
import signal
import socket
import subprocess
import sys
import threading
from urllib.parse import urlsplit

import psutil
import pytest

from ol_airflow_plugin.cli import main
from ol_airflow_plugin.explorer.routes import Explorer
from ol_airflow_plugin.explorer.standalone import LoopbackServer
from tests.explorer.browsing import serving
from tests.support.waiting import HOST


def get(url, path="/", host=None):
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)
    try:
        connection.request("GET", path, headers={} if host is None else {"Host": host})
        response = connection.getresponse()
        return response.status, response.headers, response.read().decode()
    finally:
        connection.close()


def test_it_serves_the_store_on_loopback_until_interrupted(sample_settings):
    command = [
        "-m",
        "ol_airflow_plugin.cli",
        "ui",
        "--store",
        sample_settings.store_url,
        "--port",
        "0",
        "--json",
    ]
    with subprocess.Popen(
        [sys.executable, *command],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        # A shell ignores SIGINT for what it starts in the background, and children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509
    ) as process:
        try:
            url = json.loads(process.stdout.readline())["url"]
            assert {each.laddr.ip for each in psutil.Process(process.pid).net_connections()} == {HOST}
            assert "shop.mart.revenue" in get(url, "/api/graph")[2]
            process.send_signal(signal.SIGINT)
            assert (process.wait(60), process.stderr.read()) == (0, b"")
        finally:
            process.kill()


def test_only_loopback_host_names_are_answered(sample_settings):
    answered = ["127.0.0.1:8642", "localhost:9000", "LOCALHOST", "[::1]:1", "[::1]"]
    refused = ["site.example", "site.example:8642", "localhost.site.example", "127.0.0.1:1@site.example", ""]
    with serving(sample_settings) as url:
        statuses = {host: get(url, "/api/graph", host)[0] for host in answered + refused}
    assert statuses == dict.fromkeys(answered, 200) | dict.fromkeys(refused, 403)


def test_every_answer_forbids_foreign_and_inline_code(sample_settings):
    with serving(sample_settings) as url:
        for path in ("/", "/static/vendor/dagre/dagre.esm.js", "/api/graph", "/api/graph?job=x", "/nothing"):
            headers = get(url, path)[1]
            assert headers["Content-Security-Policy"].startswith("default-src 'none'; script-src 'self';")
            assert "unsafe" not in headers["Content-Security-Policy"]
            assert (headers["X-Content-Type-Options"], headers["Cache-Control"]) == ("nosniff", "no-store")


def test_a_bug_is_answered_and_logged(sample_settings, monkeypatch, caplog):
    monkeypatch.setattr(Explorer, "respond", lambda *_, **__: 1 / 0)
    with serving(sample_settings) as url:
        assert get(url, "/api/graph")[0] == 500
    assert "ZeroDivisionError" in caplog.text


def test_a_port_in_use_is_named(capsys):
    with socket.create_server((HOST, 0)) as taken:
        port = str(taken.getsockname()[1])
        assert main(["ui", "--port", port]) == 3
    assert f"port {port}: it is in use" in capsys.readouterr().err


def test_a_home_comes_before_the_shells_store(sample_settings, tmp_path, monkeypatch):
    (tmp_path / "openlineage").mkdir()
    (tmp_path / "openlineage/lineage.db").symlink_to(sample_settings.store_url)
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path))  # So that it is put back.
    monkeypatch.setenv("OPENLINEAGE_STORE_URL", str(tmp_path / "other.db"))
    answers = []

    def serve_once(server):
        thread = threading.Thread(target=server.handle_request)
        thread.start()
        answers.append(get(server.url, "/api/graph")[2])
        thread.join()

    monkeypatch.setattr(LoopbackServer, "serve_forever", serve_once)
    assert main(["ui", "--home", str(tmp_path), "--port", "0"]) == 0
    assert "shop.mart.revenue" in answers[0]


def test_a_mistyped_store_is_an_error(tmp_path, capsys):
    assert main(["ui", "--store", str(tmp_path / "typo.db"), "--port", "0"]) == 3
    assert "no store at" in capsys.readouterr().err


@pytest.mark.parametrize("port", ["70000", "-1", "http"])
def test_a_bad_port_is_a_usage_error(port, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["ui", "--port", port])
    assert "is not a port" in capsys.readouterr().err
