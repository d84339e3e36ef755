"""The project's SQLite file and its format version."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path

from ccd.base.errors import DamagedProject, UserError

DATABASE_NAME = "project.sqlite"
FORMAT_VERSION = 1
_APPLICATION_ID = 0x43434450  # "CCDP"


def is_project(folder: Path) -> bool:
    return (folder / DATABASE_NAME).is_file() or (
        (folder / "backups").is_dir() and any(folder.glob("backups/2*.sqlite"))
    )


def _connect(folder: Path) -> sqlite3.Connection:
    # The default rollback journal stays: WAL does not work on network shares. A connection may be opened on one
    # thread and handed to another, but is never shared.
    database = sqlite3.connect(folder / DATABASE_NAME, timeout=10, isolation_level=None, check_same_thread=False)
    database.execute("PRAGMA foreign_keys = ON")
    return database


def create_database(folder: Path) -> sqlite3.Connection:
    database = _connect(folder)
    schema = files("ccd.storage").joinpath("schema.sql").read_text("utf-8")
    database.executescript(
        f"BEGIN; {schema} PRAGMA application_id = {_APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION}; COMMIT;"
    )
    return database


def open_database(folder: Path) -> sqlite3.Connection:
    if not (folder / DATABASE_NAME).is_file():
        if is_project(folder):
            raise DamagedProject
        raise UserError(f"{folder} is not a CCD project. Make one with: ccd new PROJECT IMAGE_FOLDER")
    database = _connect(folder)
    try:
        application, version = database.execute("SELECT * FROM pragma_application_id, pragma_user_version").fetchone()
        if application != _APPLICATION_ID:
            raise DamagedProject
        if version > FORMAT_VERSION:
            raise UserError(f"{folder} was made by a newer CCD (format {version}). Update CCD to open it.")
    except BaseException:
        database.close()
        raise
    return database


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
    ((latest,),) = database.execute(
        "SELECT MAX(IFNULL((SELECT MAX(tick) FROM edits), 0), IFNULL((SELECT MAX(merged_at) FROM concepts), 0),"
        " IFNULL((SELECT MAX(changed_at) FROM images WHERE changed_at IS NOT NULL), 0))"
    )
    return int(max(time.time_ns() // 1000, latest + 1))
