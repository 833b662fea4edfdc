"""`ol-airflow demo`: the example DAGs on a throwaway Airflow."""


class DemoError(Exception):
    """The demo cannot go on. Its arguments are the reason, and lines that explain it."""
