"""The same small shop in each database."""

import sqlite3
from contextlib import closing
from importlib.util import find_spec

from tests.support.waiting import HOST, missing

TABLES = [
    "CREATE TABLE customers (id integer PRIMARY KEY, name varchar(40), email varchar(80))",
    "CREATE TABLE orders (id integer PRIMARY KEY, customer_id integer, amount integer)",
    "CREATE TABLE totals (name varchar(40), total integer)",
    "CREATE TABLE audit (id integer PRIMARY KEY, note varchar(80))",
    "INSERT INTO customers VALUES (1, 'ada', 'a@example.org'), (2, 'bo', 'b@example.org')",
    "INSERT INTO orders VALUES (1, 1, 10), (2, 1, 20), (3, 2, 5)",
]


class ServerShop:
    def __init__(self, server, product, database="shop"):
        if product == "mysql" and not find_spec("airflow.providers.mysql"):
            missing("apache-airflow-providers-mysql is not installed")
        self.server, self.product, self.database = server, product, database
        self.namespace = f"{product}://{HOST}:{server.port}"
        self.prefix = f"{database}.public." if product == "postgres" else f"{database}."
        self.url = server.url(database)
        login = "postgres" if product == "postgres" else "root"
        self.connection = {
            "conn_type": product,
            "host": HOST,
            "port": server.port,
            "login": login,
            "schema": database,
        }
        server.execute(f"CREATE DATABASE {database}")
        for statement in TABLES:
            self.execute(statement)

    def execute(self, sql):
        return self.server.execute(sql, self.database)


class FileShop:
    def __init__(self, path, product):
        self.path, self.product = path, product
        self.namespace = f"{product}://{path}"
        self.prefix = "" if product == "sqlite" else f"{path.stem}.main."
        self.url = f"{product}:///{path}"
        self.connection = {"conn_type": product, "host": str(path)}
        self.execute(*TABLES)

    def execute(self, *statements):
        if self.product == "duckdb":
            import duckdb

            connection = duckdb.connect(self.path)
        else:
            connection = sqlite3.connect(self.path, isolation_level=None)
            connection.execute("PRAGMA synchronous = OFF")
        with closing(connection):
            return [connection.execute(sql).fetchall() for sql in statements][-1]
