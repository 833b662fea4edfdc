"""The lineage page: its routes, and its place in Airflow's UI."""
