import itertools

import pytest

from tests.databases.shops import FileShop, ServerShop

_numbers = itertools.count()


@pytest.fixture
def connect(monkeypatch):
    """Define an Airflow connection for this test."""
    from tests.databases.running import connection_variable

    def define(conn_id, **fields):
        for name, value in connection_variable(conn_id, **fields).items():
            monkeypatch.setenv(name, value)

    return define


@pytest.fixture
def open_shop(request, tmp_path, connect):
    """A fresh shop, which is also the Airflow connection `conn_id`."""

    def make(product, conn_id="shop", **extra):
        if product in ("sqlite", "duckdb"):
            shop = FileShop(tmp_path / f"{conn_id}.{product}", product)
        else:
            server = request.getfixturevalue("postgres" if product == "postgres" else "mariadb")
            shop = ServerShop(server, product, f"shop_{next(_numbers)}")
        connect(conn_id, **shop.connection, extra=extra)
        return shop

    return make
