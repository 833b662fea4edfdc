"""Where the provider is not installed."""

import pytest

from ol_airflow_plugin import provider
from tests.provider.probing import probe


@pytest.mark.slow
def test_our_plugin_listens_supplies_the_macros_and_loads_nothing_for_the_provider(tmp_path):
    report = probe(tmp_path, {"alone": {}})("alone")
    assert report["listeners"] == ["ours"]
    assert "lineage_root_parent_id" in report["macros"]
    assert report["messages"] == []
    assert report["status"] == [True, "The official provider is not installed."]
    unwanted = ("ol_airflow_plugin.provider.", "openlineage", "airflow.providers.openlineage")
    assert [name for name in report["modules"] if name.startswith(unwanted)] == []


@pytest.mark.slow
def test_a_folder_left_by_an_uninstall_is_no_provider(tmp_path, monkeypatch):
    import airflow.providers

    folder = tmp_path / "openlineage"
    (folder / "__pycache__").mkdir(parents=True)
    monkeypatch.setattr(airflow.providers, "__path__", [*airflow.providers.__path__, str(tmp_path)])
    assert not provider.is_installed()
    (folder / "__init__.py").touch()
    assert provider.is_installed()
