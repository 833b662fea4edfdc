"""OpenLineage events for Apache Airflow."""
