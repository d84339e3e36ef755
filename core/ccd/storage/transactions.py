"""Transactions, and the clock that orders what they record."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime


@contextmanager
def transaction(database: sqlite3.Connection) -> Iterator[None]:
    """On disk when the block ends, or not at all. Within another, it is part of that."""
    if database.in_transaction:
        yield
        return
    database.execute("BEGIN IMMEDIATE")
    with database:
        yield
        database.execute(
            "INSERT INTO settings VALUES ('revision', 1) ON CONFLICT (name) DO UPDATE SET value = value + 1"
        )


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def next_logical_time(database: sqlite3.Connection) -> int:
    """Microseconds, but always later than all that this copy of the project knows, whatever the clock says."""
    ((latest,),) = database.execute(
        "SELECT MAX(IFNULL((SELECT MAX(logical_time) FROM edits), 0), IFNULL((SELECT MAX(merged_at) FROM concepts), 0),"
        " IFNULL((SELECT MAX(changed_at) FROM images WHERE changed_at IS NOT NULL), 0))"
    )
    return int(max(time.time_ns() // 1000, latest + 1))
