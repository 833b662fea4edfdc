"""The release, and the URI by which events name it."""

__version__ = "0.1.0"

PRODUCER = f"pkg:pypi/ol-airflow-plugin@{__version__}"
