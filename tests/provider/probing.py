import json
import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent


def probe(home, cases, shared=()):
    """Run probe.py in an Airflow home of its own, and return a function that gives a case's report."""
    env = {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.defpath]),
        "HOME": str(home),
        "AIRFLOW_HOME": str(home),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
        "AIRFLOW__CORE__FERNET_KEY": "",
        "AIRFLOW__CORE__HOSTNAME_CALLABLE": "socket.gethostname",
        "AIRFLOW__CORE__DAGS_FOLDER": str(home / "dags"),
        "OPENLINEAGE_SENDER_IDLE_TIMEOUT": "1",
        "PYTHONPATH": str(home / "dags"),
    }
    options = {"env": env, "cwd": home, "capture_output": True, "text": True, "timeout": 600}
    done = subprocess.run(
        [sys.executable, HERE / "probe.py", *shared], input=json.dumps(cases), check=False, **options
    )
    (home / "output.log").write_text(done.stdout + done.stderr)
    assert done.returncode == 0, done.stderr[-3000:]

    def report(case):
        found = json.loads((home / f"{case}.json").read_text())
        assert "error" not in found, found["error"]
        return found

    return report
