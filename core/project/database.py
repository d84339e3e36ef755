"""The project's SQLite file and its format version."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path

from core.errors import UserError

DATABASE_NAME = "project.sqlite"
FORMAT_VERSION = 1
_APPLICATION_ID = 0x43434450  # "CCDP"


def is_project(folder: Path) -> bool:
    return (folder / DATABASE_NAME).is_file()


def _connect(folder: Path) -> sqlite3.Connection:
    # The default rollback journal stays: WAL does not work on network shares. A connection may be opened on one
    # thread and handed to another, but is never shared.
    database = sqlite3.connect(folder / DATABASE_NAME, timeout=10, isolation_level=None, check_same_thread=False)
    database.execute("PRAGMA foreign_keys = ON")
    return database


def create_database(folder: Path) -> sqlite3.Connection:
    database = _connect(folder)
    schema = files("core.project").joinpath("schema.sql").read_text("utf-8")
    database.executescript(
        f"BEGIN; {schema} PRAGMA application_id = {_APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION}; COMMIT;"
    )
    return database


def open_database(folder: Path) -> sqlite3.Connection:
    if not is_project(folder):
        raise UserError(f"{folder} is not a CCD project. Make one with: ccd new PROJECT IMAGE_FOLDER")
    database = _connect(folder)
    try:
        application, version = database.execute("SELECT * FROM pragma_application_id, pragma_user_version").fetchone()
        if application != _APPLICATION_ID:
            raise UserError(f"{folder / DATABASE_NAME} is damaged or is not CCD's. Restore it from a copy.")
        if version > FORMAT_VERSION:
            raise UserError(f"{folder} was made by a newer CCD (format {version}). Update CCD to open it.")
    except BaseException:
        database.close()
        raise
    return database


@contextmanager
def transaction(database: sqlite3.Connection) -> Iterator[None]:
    """On disk when the block ends, or not at all."""
    database.execute("BEGIN IMMEDIATE")
    with database:
        yield


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
