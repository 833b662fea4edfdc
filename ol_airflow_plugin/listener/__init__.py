"""Airflow's hooks as transitions."""
