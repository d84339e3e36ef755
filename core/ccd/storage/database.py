"""The project's SQLite file and its format version."""

import sqlite3
from contextlib import closing
from importlib.resources import files
from pathlib import Path

from ccd.base.errors import DamagedProject, UserError
from ccd.base.versions import check_format
from ccd.storage.migrations import FORMAT_VERSION, migrate

DATABASE_NAME = "project.sqlite"
_APPLICATION_ID = 0x43434450  # "CCDP"


def is_project(folder: Path) -> bool:
    return (folder / DATABASE_NAME).is_file() or (
        (folder / "backups").is_dir() and any(folder.glob("backups/2*.sqlite"))
    )


def _connect(file: Path | str) -> sqlite3.Connection:
    # The default rollback journal stays: WAL does not work on network shares. A connection may be opened on one
    # thread and handed to another, but is never shared.
    database = sqlite3.connect(file, timeout=10, isolation_level=None, check_same_thread=False)
    database.execute("PRAGMA foreign_keys = ON")
    return database


def create_database(folder: Path) -> sqlite3.Connection:
    database = _connect(folder / DATABASE_NAME)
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
    database = _connect(folder / DATABASE_NAME)
    try:
        application, version = database.execute("SELECT * FROM pragma_application_id, pragma_user_version").fetchone()
        if application != _APPLICATION_ID:
            raise DamagedProject
        check_format(folder, version, FORMAT_VERSION)
        if version < FORMAT_VERSION:
            return _upgraded(database, folder)
    except BaseException:
        database.close()
        raise
    return database


def _upgraded(database: sqlite3.Connection, folder: Path) -> sqlite3.Connection:
    """A project that cannot be written, such as an archived one, is upgraded in a temporary copy that is read-only."""
    try:
        migrate(database, folder)
    except sqlite3.OperationalError as error:
        if not error.sqlite_errorname.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN")):
            raise
        with closing(database):
            database.backup(copy := _connect(""))
        migrate(copy, folder)
        copy.execute("PRAGMA query_only = ON")
        return copy
    return database
