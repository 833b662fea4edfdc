"""The lineage page: its routes, and its place in Airflow's UI."""

UI_PORT = 8642
