"""The one DuckDB instance, which parses all text."""

from functools import cache
from threading import Lock

import duckdb
import pyarrow as pa

_LOCK = Lock()


@cache
def _database() -> duckdb.DuckDBPyConnection:
    database = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "threads": 1,  # Callers read several files at once.
            "temp_directory": "",
        }
    )
    database.execute("SET GLOBAL TimeZone = 'UTC'")
    return database


def connect() -> duckdb.DuckDBPyConnection:
    """A connection for one thread, with temporary tables of its own."""
    with _LOCK:
        return _database().cursor()


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def query(sql: str, texts: pa.Array) -> pa.Table:
    """Runs `sql` on a table `texts`, whose one column is `text`. Rows keep their order."""
    with connect() as connection:
        connection.register("texts", pa.table({"text": texts}))
        return connection.sql(sql).to_arrow_table()
