import json
import subprocess
import sys

import pytest

from ol_airflow_plugin.cli.dispatch import COMMANDS
from tests.support.deployment import AIRFLOW_2

pytestmark = pytest.mark.skipif(AIRFLOW_2, reason="It does not depend on Airflow's version")

EVERY_HELP = """
import contextlib, io, json, sys
from ol_airflow_plugin.cli import main
helps = {}
for command in sys.argv[1:]:
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.suppress(SystemExit):
        main([command, "--help"])
    helps[command] = out.getvalue()
print(json.dumps([helps, list({name.partition(".")[0] for name in sys.modules})]))
"""


@pytest.mark.slow
def test_help_imports_nothing_slow_and_every_command_has_json():
    done = subprocess.run(
        [sys.executable, "-c", EVERY_HELP, *COMMANDS], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    helps, packages = json.loads(done.stdout)
    assert [command for command, text in helps.items() if "--json" not in text] == []
    assert not {"airflow", "sqlalchemy", "sqlglot", "openlineage", "fastapi"} & set(packages)


def test_the_overview_lists_the_commands(cli):
    overview = cli("--help")
    assert (overview.status, all(f"\n  {command} " in overview.out for command in COMMANDS)) == (0, True)
    assert (cli("help"), cli("help", "runs")) == (overview, cli("runs", "--help"))
    assert (cli().status, "the command comes first" in cli("--json", "runs").err) == (2, True)
    typo = cli("docter")
    assert (typo.status, "Did you mean doctor?" in typo.err) == (2, True)
