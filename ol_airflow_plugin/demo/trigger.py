"""Reads the DAGs and triggers each, with Airflow's own commands but in one process: each start takes seconds."""

from __future__ import annotations

from datetime import datetime, timezone

from ol_airflow_plugin.demo.home import AIRFLOW_2


def main() -> None:
    from airflow.cli.cli_parser import get_parser
    from airflow.models.dag import DagModel
    from airflow.utils.session import create_session
    from sqlalchemy import select

    def airflow(*arguments: str) -> None:
        parsed = get_parser().parse_args(arguments)
        parsed.func(parsed)

    airflow("dags", "reserialize")
    with create_session() as session:
        dag_ids = list(session.scalars(select(DagModel.dag_id)))
    # Airflow 3 gives a run no date unless asked, and some consumers refuse a run without a data interval.
    dated = () if AIRFLOW_2 else ("--logical-date", datetime.now(timezone.utc).isoformat())
    for dag_id in dag_ids:
        airflow("dags", "trigger", dag_id, *dated)


if __name__ == "__main__":
    main()
