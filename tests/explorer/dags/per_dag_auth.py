"""Airflow's simple auth manager has no permissions per DAG, so this one adds some."""

from airflow.api_fastapi.auth.managers.simple.simple_auth_manager import SimpleAuthManager


class PerDagAuthManager(SimpleAuthManager):
    def is_authorized_dag(self, *, method, user, access_entity=None, details=None):
        if user.get_name() == "analyst" and details and details.id == "payroll":
            return False
        if user.get_name() == "guest" and access_entity is not None:
            return False
        return super().is_authorized_dag(
            method=method, user=user, access_entity=access_entity, details=details
        )
