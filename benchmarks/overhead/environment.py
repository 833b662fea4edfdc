"""One Airflow for every arm. Each plugin lies in a folder of its own, which only its arm has on the path."""

from __future__ import annotations

import shutil
import subprocess
import sys
from pathlib import Path

AIRFLOW = "apache-airflow==3.3.2"
PROVIDER = "apache-airflow-providers-openlineage==2.20.3"
CHECKOUT = Path(__file__).resolve().parents[2]


def build(folder: Path) -> Path:
    """Return the virtual environment. All but the checkout is installed once and kept."""
    venv = folder / "venv"
    python = str(venv / "bin/python")

    def pip(*arguments: str | Path) -> None:
        if shutil.which("uv"):
            compiled = ["--compile-bytecode"] if arguments[0] == "install" else []
            command = ["uv", "pip", *arguments, "--quiet", "--python", python, *compiled]
        else:
            confirmed = ["--yes"] if arguments[0] == "uninstall" else []
            command = [python, "-m", "pip", *arguments, "--quiet", *confirmed]
        subprocess.run(command, check=True)

    if not (folder / "provider").exists():
        print(f"Installing Airflow in {folder}", flush=True)
        subprocess.run([sys.executable, "-m", "venv", "--clear", venv], check=True)
        database = "apache-airflow-providers-postgres", "psycopg2-binary", "asyncpg"
        pip("install", AIRFLOW, PROVIDER, CHECKOUT, *database)
        pip("uninstall", "ol-airflow-plugin", PROVIDER.partition("=")[0])
        pip("install", "--no-deps", "--target", folder / "provider", PROVIDER)
    shutil.rmtree(folder / "ours", ignore_errors=True)
    fresh = "--no-cache" if shutil.which("uv") else "--no-cache-dir"
    pip("install", "--no-deps", fresh, "--target", folder / "ours", CHECKOUT)
    return venv
