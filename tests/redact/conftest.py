import pytest

from ol_airflow_plugin.redact.masker import _maskers


@pytest.fixture(autouse=True)
def no_secrets_of_earlier_tests(monkeypatch):
    """Airflow's masker keeps the password of every connection that this process has read."""
    for _, masker in _maskers():
        monkeypatch.setattr(masker, "patterns", set())
