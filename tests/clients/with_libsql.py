"""The same calls on Python's own sqlite3 and on Standby give the same answers."""

import os
import sqlite3
from typing import Any

import libsql
import libsql_client


def tour(db: Any) -> list[object]:
    db.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, v UNIQUE)")
    values = [None, 1.5, "é'🔑", 2**62, b"\x00\xff"]
    db.executemany("INSERT INTO t (v) VALUES (?)", [(value,) for value in values])
    db.commit()
    last = db.execute("INSERT INTO t (v) VALUES ('kept')").lastrowid
    db.commit()
    deleted = db.execute("DELETE FROM t WHERE id > 2").rowcount
    db.rollback()
    return [last, deleted, db.in_transaction, db.execute("SELECT * FROM t").fetchall()]


url, token = os.environ["DATABASE_URL"], os.environ["DATABASE_TOKEN"]
ours = tour(libsql.connect(url, auth_token=token))
assert ours == tour(sqlite3.connect(":memory:")), ours

# The older client speaks version 1.
with libsql_client.create_client_sync(url, auth_token=token) as old:
    old.batch([("INSERT INTO t (v) VALUES (?)", [b"\x01"]), "DELETE FROM t WHERE id < 7"])
    assert old.execute("SELECT v FROM t").rows[0][0] == b"\x01"
